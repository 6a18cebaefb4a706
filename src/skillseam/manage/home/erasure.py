"""Deletes everything that a removed user had."""

import asyncio
from pathlib import Path

from skillseam.conversations.parts import Parts
from skillseam.conversations.turns import TurnRunner
from skillseam.manage.skills.records import KEPT_HOMES
from skillseam.packages.manager import folders_of_user
from skillseam.packages.toolkit import digest
from skillseam.store.folders import remove_folder
from skillseam.store.owned import Owned


async def erase_user(parts: Parts, user: str) -> int:
    """Gives the number of conversations. If it is broken off, running it again finishes it."""
    owned = Owned(parts.database, user)
    specs = [spec for key in owned.conversation_keys() if (spec := parts.conversations.spec(key))]
    for spec in specs:
        await TurnRunner(parts, spec).delete()
    owned.delete_choices()
    parts.secrets.forget_user(user)
    await asyncio.to_thread(_drop_folders, parts.settings.home, user)
    parts.audit.note("user_erased", owner=user)
    return len(specs)


async def follow_erasures(parts: Parts) -> None:
    """Each machine has packages and skill homes of its own, which an erasure on another cannot reach."""
    for user in await asyncio.to_thread(parts.audit.erased_users):
        await asyncio.to_thread(_drop_folders, parts.settings.home, user)


def _drop_folders(home: Path, user: str) -> None:
    for folder in (*folders_of_user(home, user), home / KEPT_HOMES / digest(user)):
        remove_folder(folder)
