"""Tells readers of what other processes have stored without a word to this one."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

from skillseam.conversations.live import Appended, LiveEvents, topic_of
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import ConversationsChanged
from skillseam.store.stores import Stores

POLL_SECONDS = 0.5
# A write is stamped before it can be seen, and by another machine's clock.
OVERLAP_SECONDS = 10

log = logging.getLogger(__name__)


async def watch_other_processes(
    stores: Stores, live: LiveEvents, running_here: Mapping[asyncio.Task[Any], str]
) -> None:
    """Such as a turn that the command runs, or a worker's last act before it died."""
    since, known, told = time.time(), dict[str, int](), dict[str, int]()
    while True:
        await asyncio.sleep(POLL_SECONDS)
        now = time.time()
        try:
            rows = await stores.run(stores.conversations.changed_since, since - OVERLAP_SECONDS)
        except SkillseamError as fault:
            log.warning("%s", fault)
            continue
        # One that is still changing is likely to be told of, in order with its live text.
        still = [row for row in rows if stores.database.path or known.get(row.key) == row.last_seq]
        running = set(running_here.values())
        changed = [row for row in still if told.get(row.key) != row.last_seq and row.key not in running]
        for row in changed:
            live.deliver(row.key, Appended(seq=row.last_seq))
        for owner in {row.owner for row in changed}:
            live.deliver(topic_of(owner), ConversationsChanged())
        since, known = now, {row.key: row.last_seq for row in rows}
        told = {row.key: row.last_seq for row in still}
