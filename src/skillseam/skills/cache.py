"""Capabilities on disk, so that a start infers only what has changed. No fault here ever costs a skill."""

import hashlib
import logging
import os
import sqlite3
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from skillseam.protocol.capability import Capability
from skillseam.protocol.stored_messages import dump_with_messages, load_with_messages
from skillseam.skills.infer.registry import Extractor
from skillseam.system.atomic import sha256_of

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent.parent
_RULES = (
    "skills/*.py",
    "skills/infer/*.py",
    "skills/manifest/*.py",
    "packages/ecosystems/*.py",
    "packages/programs.py",
    "packages/inside/*.py",
    "protocol/capability.py",
    "system/encoding.py",
)
_TABLE = """CREATE TABLE IF NOT EXISTS entries
    (slot TEXT PRIMARY KEY, version TEXT, stamp INTEGER, content TEXT, watched BLOB, body BLOB, checksum INTEGER)"""

Slot = tuple[str, str]
"""A skill's real folder, and its overlay or an empty string."""


@dataclass(frozen=True, slots=True)
class Entry:
    capability: Capability
    watched: list[str]
    stamp: int | None
    content: str
    """A digest of all that the capability was inferred from."""


def inference_version(extractors: Sequence[Extractor]) -> str:
    """Changes with our own rules, and with each extractor's `version` and source."""
    parts = [sys.platform, sys.version, str(_PACKAGE), _own_rules()]
    for extractor in sorted(extractors, key=lambda extractor: extractor.id):
        module = sys.modules.get(type(extractor).__module__)
        parts += [extractor.id, str(getattr(extractor, "version", "")), _digest(getattr(module, "__file__", None))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _own_rules() -> str:
    return "".join(_digest(path) for pattern in _RULES for path in sorted(_PACKAGE.glob(pattern)))


@cache
def _digest(path: str | Path | None) -> str:
    """Remembered, because a running process keeps the code that it loaded."""
    try:
        return sha256_of(Path(path)) if path else ""
    except OSError:
        return ""


class CapabilityCache:
    """Open for one scan. SQLite keeps two processes apart."""

    def __init__(self, folder: Path, version: str) -> None:
        self._path = folder / "capabilities.sqlite"
        self._version = version
        self._database: sqlite3.Connection | None = None
        self._readable = True

    def get(self, slot: Slot) -> Entry | None:
        try:
            row = self._row("stamp, content, watched, body, checksum", slot)
            if row is None or zlib.crc32(row[3], zlib.crc32(row[2])) != row[4]:
                return None
            capability = load_with_messages(Capability.model_validate_json, row[3])
            return Entry(capability, row[2].decode().split("\0"), row[0], row[1])
        except (ValueError, TypeError):
            return None

    def has(self, slot: Slot) -> bool:
        return self._row("1", slot) is not None

    def can_write(self) -> bool:
        self.release()
        try:
            self._connect()
        except (sqlite3.Error, OSError) as fault:
            return self._give_up(fault)
        return os.access(self._path, os.W_OK)

    def release(self) -> None:
        """Let other processes write, before slow work."""
        if self._database:
            self._database.rollback()

    def save(self, entries: Mapping[Slot, Entry], *, prune: bool) -> None:
        self.release()
        rows = []
        for slot, entry in entries.items():
            watched = "\0".join(entry.watched).encode()
            # The search for messages is slow, and only warnings can be any.
            dump = dump_with_messages if entry.capability.warnings else Capability.model_dump_json
            body = dump(entry.capability, exclude_defaults=True).encode()
            checksum = zlib.crc32(body, zlib.crc32(watched))
            rows.append((_name(slot), self._version, entry.stamp, entry.content, watched, body, checksum))
        for _ in range(2):  # The first try may find the file damaged, and remove it.
            try:
                with self._connect() as database:
                    database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
                    names = database.execute("SELECT slot FROM entries").fetchall() if prune else []
                    gone = [row for row in names if not all(map(os.path.exists, filter(None, row[0].split("\n"))))]
                    database.executemany("DELETE FROM entries WHERE slot = ?", gone)
                return
            except (sqlite3.Error, OSError) as fault:
                if not self._give_up(fault):
                    return

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _row(self, columns: str, slot: Slot) -> Any:
        if not self._readable or (self._database is None and not self._path.is_file()):
            self._readable = False
            return None
        query = f"SELECT {columns} FROM entries WHERE slot = ? AND version = ?"
        try:
            database = self._connect()
            if not database.in_transaction:
                database.execute("BEGIN")  # One lock for a run of reads, and not one for each.
            return database.execute(query, (_name(slot), self._version)).fetchone()
        except UnicodeEncodeError:  # Such a folder does not load.
            return None
        except (sqlite3.Error, OSError) as fault:
            self._give_up(fault)
            return None

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=5)
            self._database.execute("PRAGMA synchronous = OFF")  # Checksums find what a power cut spoils.
            self._database.execute(_TABLE)
        return self._database

    def _give_up(self, fault: Exception) -> bool:
        """Whether the file was damaged, and is now removed."""
        log.debug("The capability cache %s cannot be used: %s", self._path, fault)
        self.close()
        self._readable = False
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if getattr(fault, "sqlite_errorcode", 0) & 0xFF not in damage:
            return False
        with suppress(OSError):
            self._path.unlink()
        return True


def _name(slot: Slot) -> str:
    return "\n".join(slot)
