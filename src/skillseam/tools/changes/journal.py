"""Copies of a bound workspace's files, and each turn's changes to them."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import Workspace
from skillseam.system.atomic import write_atomically
from skillseam.tools.changes.scan import Stamp, content_at

MAX_FILE_BYTES = 10 << 20
MAX_COPY_BYTES = 256 << 20
KEPT_TURNS = 20

# Names are blobs, since a file's name need not be UTF-8.
_TABLES = """
create table if not exists contents (digest text primary key, data blob not null);
create table if not exists copies (name blob primary key, stamp text not null, digest text not null);
create table if not exists changes (
    turn integer, name blob, before text, after text, before_digest text, after_digest text, mixed integer,
    primary key (turn, name)
);
"""


class Version(NamedTuple):
    stamp: Stamp
    digest: str | None = None
    """None for a folder, and for content past the limits."""

    def same_as(self, other: Version | None) -> bool:
        if other is None or self.stamp.mode != other.stamp.mode:
            return False
        if self.digest and other.digest:
            return self.digest == other.digest
        return (self.stamp.size, self.stamp.modified) == (other.stamp.size, other.stamp.modified)


def same(one: Version | None, other: Version | None) -> bool:
    return one.same_as(other) if one else other is None


def version_at(path: Path, stamp: Stamp | None) -> Version | None:
    if stamp is None:
        return None
    content = content_at(path, MAX_FILE_BYTES)
    return Version(stamp, None if content is None else _digest(content))


def put_back(path: Path, mode: int, content: bytes) -> None:
    """A file or a link, as `content_at` read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if Stamp(mode).is_link:
        path.symlink_to(os.fsdecode(content))
    else:
        write_atomically(path, content, mode)


@dataclass(frozen=True)
class Change:
    name: str
    before: Version | None
    after: Version | None
    mixed: bool = False
    """Someone else changed it between two of the turn's calls."""


class Journal:
    def __init__(self, database: sqlite3.Connection, root: Path) -> None:
        self._database = database
        self._root = root

    def keep_copies(self, entries: Mapping[str, Stamp], *, whole: bool) -> dict[str, str]:
        """Copy what has changed since the last time, smallest first, and give each copied name's digest."""
        rows = self._database.execute("select name, stamp, digest from copies")
        known = {os.fsdecode(name): (stamp, digest) for name, stamp, digest in rows}
        digests, room = {}, MAX_COPY_BYTES
        for name, stamp in sorted(entries.items(), key=lambda entry: entry[1].size):
            if stamp.size > min(room, MAX_FILE_BYTES):
                break
            room -= stamp.size
            if name in known and known[name][0] == _text(stamp):
                digests[name] = known[name][1]
            elif (content := content_at(self._root / name, MAX_FILE_BYTES)) is not None:
                digests[name] = digest = _digest(content)
                self._database.execute("insert or ignore into contents values (?, ?)", (digest, content))
                row = (os.fsencode(name), _text(stamp), digest)
                self._database.execute("replace into copies values (?, ?, ?)", row)
        if whole:
            stale = [name for name, (_, digest) in known.items() if digests.get(name) != digest]
            gone = [(os.fsencode(name),) for name in stale if name not in digests]
            self._database.executemany("delete from copies where name = ?", gone)
            if stale:
                self._drop_unused_contents()
        return digests

    def content(self, digest: str | None) -> bytes | None:
        row = self._database.execute("select data from contents where digest = ?", (digest,)).fetchone()
        return bytes(row[0]) if row else None

    def copy_of(self, name: str) -> bytes | None:
        """The file as it was before the latest call."""
        row = self._database.execute("select digest from copies where name = ?", (os.fsencode(name),)).fetchone()
        return self.content(row[0]) if row else None

    def record(self, turn: int, changes: list[Change]) -> None:
        """Fold one call's changes into its turn's."""
        earlier = {change.name: change for change in self.changes(turn)}
        for change in changes:
            if first := earlier.get(change.name):
                mixed = first.mixed or not same(first.after, change.before)
                change = Change(change.name, first.before, change.after, mixed)
            if same(change.before, change.after):
                self.forget(turn, change.name)
                continue
            versions = (change.before, change.after)
            stamps = [version and _text(version.stamp) for version in versions]
            digests = [version and version.digest for version in versions]
            row = (turn, os.fsencode(change.name), *stamps, *digests, change.mixed)
            self._database.execute("replace into changes values (?, ?, ?, ?, ?, ?, ?)", row)
        if old := self.turns()[KEPT_TURNS:]:
            self._database.executemany("delete from changes where turn = ?", [(turn,) for turn in old])
            self._drop_unused_contents()

    def turns(self) -> list[int]:
        """Those with changes, latest first."""
        rows = self._database.execute("select turn from changes group by 1 order by max(rowid) desc")
        return [row[0] for row in rows]

    def changes(self, turn: int) -> list[Change]:
        query = "select name, before, before_digest, after, after_digest, mixed from changes where turn = ? order by 1"
        return [
            Change(os.fsdecode(row[0]), _version(row[1], row[2]), _version(row[3], row[4]), bool(row[5]))
            for row in self._database.execute(query, (turn,))
        ]

    def forget(self, turn: int, name: str) -> None:
        self._database.execute("delete from changes where turn = ? and name = ?", (turn, os.fsencode(name)))

    def _drop_unused_contents(self) -> None:
        used = "select digest from copies union select before_digest from changes where before_digest is not null"
        self._database.execute(f"delete from contents where digest not in ({used})")


@contextmanager
def open_journal(workspace: Workspace) -> Iterator[Journal]:
    """One transaction. The caller holds the workspace's lock."""
    path = workspace.private / "changes.db"
    try:
        workspace.private.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_TABLES)
            yield Journal(database, workspace.root.resolve())
    except (sqlite3.Error, OSError) as fault:
        message = msg("The copies that undo needs cannot be kept in {path}: {fault}.", path, fault)
        raise SkillseamError("tool", "store_failed", message, msg("Free some space, or delete that file.")) from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _text(stamp: Stamp) -> str:
    return str(list(stamp))


def _version(stamp: str | None, digest: str | None) -> Version | None:
    return Version(Stamp(*json.loads(stamp)), digest) if stamp else None
