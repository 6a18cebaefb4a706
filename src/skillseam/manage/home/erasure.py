"""Deletes everything that a removed user had."""

import asyncio
from pathlib import Path

from skillseam.conversations.turns import Turns
from skillseam.packages.manager import folders_of_user
from skillseam.packages.toolkit import digest
from skillseam.store.folders import remove_folder
from skillseam.store.owned import Owned
from skillseam.store.stores import Stores
from skillseam.team.records import KEPT_HOMES


async def erase_user(stores: Stores, turns: Turns, user: str) -> int:
    """Gives the number of conversations. If it is broken off, running it again finishes it."""
    owned = Owned(stores.database, user)
    specs = [spec for key in owned.conversation_keys() if (spec := stores.conversations.spec(key))]
    for spec in specs:
        await turns.delete(spec)
    owned.delete_choices()
    stores.secrets.forget_user(user)
    await asyncio.to_thread(_drop_folders, stores.home, user)
    stores.audit.note("user_erased", owner=user)
    return len(specs)


async def follow_erasures(stores: Stores) -> None:
    """Each machine has packages and skill homes of its own, which an erasure on another cannot reach."""
    for user in await asyncio.to_thread(stores.audit.erased_users):
        await asyncio.to_thread(_drop_folders, stores.home, user)


def _drop_folders(home: Path, user: str) -> None:
    for folder in (*folders_of_user(home, user), home / KEPT_HOMES / digest(user)):
        remove_folder(folder)
