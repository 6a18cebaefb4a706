"""Which folders go to the shared file store, and when. With no store set, all of this does nothing."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from skillseam.conversations.parts import Parts
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import Workspace
from skillseam.seams.workspace import KEY_FILES
from skillseam.store.database import DATABASE_FILE
from skillseam.store.folders import remove_folder
from skillseam.store.shared_files import Mirror
from skillseam.team.skills import pull_skills

CONVERSATION_FOLDERS = ("workspace", "tmp", "outputs", "pictures", KEY_FILES)
COPIES_KEPT_SECONDS = 3_600

log = logging.getLogger(__name__)


async def pull_conversation(parts: Parts, workspace: Workspace) -> Mirror | None:
    if parts.files is None:
        return None
    mirror = parts.files.mirror(workspace.private, CONVERSATION_FOLDERS)
    with lost_files():
        await mirror.pull()
    await pull_skills(parts)
    return mirror


@contextmanager
def lost_files() -> Iterator[None]:
    """A store that is down is waited for. One that answers without a blob will never have it."""
    try:
        yield
    except SkillseamError as fault:
        if fault.retryable:
            raise
        log.warning("%s", fault)
        message = msg("A file of this conversation is missing from the file store.")
        fix = msg("Start a new conversation, or ask an admin to check files_url and its bucket.")
        raise SkillseamError("attachment", "file_missing", message, fix) from None


async def sweep_copies(parts: Parts) -> None:
    """A worker's copy of a conversation goes once it has lain idle, or the conversation is deleted."""
    if (parts.settings.home / DATABASE_FILE).exists():
        return  # A SQLite home, whose folders are originals.
    for private in (parts.settings.home / "conversations").glob("*"):
        deleted = parts.conversations.spec(private.name) is None
        with suppress(Timeout, FileNotFoundError):
            used = max(folder.stat().st_mtime for folder in (private, *private.glob("uploads")))
            idle = time.time() - used > COPIES_KEPT_SECONDS
            if parts.files and (deleted or (idle and parts.files.listing_of(private))):
                with FileLock(private / "turn.lock", blocking=False, thread_local=False):
                    await asyncio.to_thread(remove_folder, private)
