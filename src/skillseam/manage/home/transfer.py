"""Copies all that one home holds but its keys into another, whatever stores each has, while the first may be in use."""

import asyncio
import os
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from filelock import AsyncFileLock

from skillseam.manage.home.retention import stored_uploads
from skillseam.protocol.errors import SkillseamError
from skillseam.store import copying, sparse, tables
from skillseam.store.database import DATABASE_FILE, Database
from skillseam.store.folders import Only, copy_folder, remove_folder
from skillseam.store.inbox import Inbox
from skillseam.store.reserve import RESERVE_FOLDER
from skillseam.store.secrets import KEYS_FILE
from skillseam.store.shared_files import Mirror
from skillseam.store.stores import CONVERSATION_FOLDERS, Stores
from skillseam.team.skills import push_skills, take_lock_file

TRIES = 3
PAUSE_SECONDS = 0.5

# Rebuilt, short-lived, or copied in another way.
_NOT_PLAIN = ("cache", "runs", "conversations", "skills", RESERVE_FOLDER, KEYS_FILE, f"{DATABASE_FILE}*", "?*.lock")

T = TypeVar("T")


@dataclass(frozen=True)
class SqliteHome:
    """One that is opened without its settings, such as a backup."""

    home: Path
    database: Database
    files: None = None


@dataclass
class Transfer:
    source: Stores | SqliteHome
    target: Stores | SqliteHome
    conversations: int = 0
    unreadable: set[Path] = field(default_factory=set)

    async def run(self) -> None:
        """The rows that belong to no conversation go last, so a target that has none of them can be resumed."""
        uploads = defaultdict[str, set[str]](set)
        for folder in stored_uploads(self.source.home, self.source.files):
            uploads[folder.parent.parent.name].add(folder.name)
        for key in copying.changed_at(self.source.database):
            await self._conversation(key, uploads[key])
        await self._skills()
        for path in self.source.home.iterdir():
            if not any(map(path.match, _NOT_PLAIN)):
                await self._plain(path.name)
        copying.copy_shared_rows(self.source.database, self.target.database)

    async def _conversation(self, key: str, uploads: set[str]) -> None:
        """Its files are copied between two of its events, and so are as a crash at that moment would leave them."""
        name, database = f"conversations/{key}", self.source.database

        async def copy() -> copying.Rows:
            rows = copying.read_conversation(database, key)
            await self._folder(name, CONVERSATION_FOLDERS if self.target.files else (*CONVERSATION_FOLDERS, "undone"))
            attached = {file.id for message in Inbox(database, key).messages() for file in message.attachments}
            for upload in uploads | attached:
                await self._folder(f"{name}/uploads/{upload}")
            return rows

        rows = await _while_still(copy, partial(copying.last_seq, database, key))
        if rows[tables.conversations]:
            copying.write_conversation(self.target.database, key, rows)
            self.conversations += 1
        elif self.target.home != self.source.home:  # It was deleted meanwhile.
            remove_folder(self.target.home / name)

    async def _skills(self) -> None:
        shared, here = self.source.files, self.source.home / "skills"
        # A lock that does not exist has never been held, and making it would change the source.
        installing = self.source.home / ".installing.lock"
        async with AsyncFileLock(installing) if installing.exists() else nullcontext():
            if shared and shared.version_of(here):
                await _while_still(partial(self._folder, "skills"), partial(shared.version_of, here))
                take_lock_file(self.target.home)
            else:
                for skill in here.glob("*"):
                    await self._plain(f"skills/{skill.name}", keep_link=True)
            await self._plain("skills.lock")
        if self.target.files:
            await push_skills(self.target.files, self.target.home)

    async def _folder(self, name: str, only: Only = None) -> None:
        here, there = self.source.home / name, self.target.home / name
        if self.target.files:
            await Mirror(self.target.files, name, here.resolve(), only).push()
        elif self.source.files and self.source.files.version_of(here):
            await Mirror(self.source.files, name, there, only).pull()
        elif here != there:
            self.unreadable.update(await asyncio.to_thread(copy_folder, here, there, only))

    async def _plain(self, name: str, *, keep_link: bool = False) -> None:
        """Whole or not at all. What the target has under this name is its own, and stays."""
        here, there = self.source.home / name, self.target.home / name
        if os.path.lexists(there) or not (here.is_dir() or here.is_file()):
            return
        there.parent.mkdir(exist_ok=True)
        unfinished = there.with_name(f".{there.name}.partial")
        if keep_link and here.is_symlink():
            unfinished.symlink_to(here.resolve())
        elif here.is_dir():
            self.unreadable.update(await asyncio.to_thread(copy_folder, here, unfinished))
        else:
            with here.open("rb") as original, unfinished.open("wb") as copy:
                shutil.copymode(here, unfinished)
                await asyncio.to_thread(sparse.copy, original, copy)
            shutil.copystat(here, unfinished)
        unfinished.rename(there)


async def _while_still(copy: Callable[[], Awaitable[T]], state: Callable[[], object]) -> T:
    """A later try copies only what has changed, so it soon fits between two changes."""
    faults = 0
    while True:
        before = state()
        try:
            result = await copy()
        except SkillseamError:
            # A blob may have been deleted since it was listed, and its row be about to go too.
            if state() == before:
                if (faults := faults + 1) == TRIES:
                    raise
                await asyncio.sleep(faults * PAUSE_SECONDS)
        else:
            if state() == before:
                return result
