"""Clears a worker's copies of the conversations that are in the file store."""

import asyncio
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from skillseam.store.database import DATABASE_FILE
from skillseam.store.folders import remove_folder
from skillseam.store.stores import Stores

COPIES_KEPT_SECONDS = 3_600


async def sweep_copies(stores: Stores) -> None:
    """A worker's copy of a conversation goes once it has lain idle, or the conversation is deleted."""
    if (stores.home / DATABASE_FILE).exists():
        return  # A SQLite home, whose folders are originals.
    for private in (stores.home / "conversations").glob("*"):
        deleted = stores.conversations.spec(private.name) is None
        with suppress(Timeout, FileNotFoundError):
            used = max(folder.stat().st_mtime for folder in (private, *private.glob("uploads")))
            idle = time.time() - used > COPIES_KEPT_SECONDS
            if stores.files and (deleted or (idle and stores.files.listing_of(private))):
                with FileLock(private / "turn.lock", blocking=False, thread_local=False):
                    await asyncio.to_thread(remove_folder, private)
