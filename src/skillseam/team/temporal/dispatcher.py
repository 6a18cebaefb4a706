"""Hands a server's turns to the workers."""

import asyncio
import logging
from contextlib import aclosing, suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from skillseam.chat.turn import Turn
from skillseam.conversations.live import LiveEvents, watch
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Ending
from skillseam.settings import Settings
from skillseam.store.conversations import ConversationSpec
from skillseam.store.stores import Stores
from skillseam.team.temporal.connection import check, explained
from skillseam.team.temporal.workflows import ConversationWorkflow, workflow_id

SIGNAL_TIMEOUT = timedelta(seconds=5)
STOP_SECONDS = 10
"""How long a cancel waits to see the turn end. It holds, however long that takes."""

log = logging.getLogger(__name__)


class TemporalDispatcher:
    def __init__(self, settings: Settings, stores: Stores, live: LiveEvents, client: Client) -> None:
        self._settings, self._stores, self._live, self._client = settings, stores, live, client

    async def wake(self, key: str) -> None:
        try:
            await self._signal(key, "wake")
        except SkillseamError as fault:
            # The message is stored, so it is accepted. The next look at what waits wakes it.
            log.warning("%s", fault)

    async def revive(self, key: str) -> None:
        # With no signal, since a workflow takes only so many, and one that runs will look at what waits anyway.
        await self._signal(key, None)

    async def cancel(self, spec: ConversationSpec, turn: int) -> None:
        events, last_seq = await self._stores.transcript(spec).read()
        if (found := Turn.open_in(events)) is None or found.user.seq != turn:
            return
        if found.user.message_id:  # By this the worker knows which turn the signal means.
            await self._stores.run(self._stores.conversations.inbox(spec).stop, found.user.message_id)
        await self._signal(spec.key, "stop", last_seq)
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(STOP_SECONDS),
                aclosing(watch(self._stores, self._live, spec, last_seq)) as coming,
            ):
                async for event in coming:
                    if isinstance(event, Ending):
                        break

    async def check(self) -> None:
        await check(self._settings, self._client)

    def drain(self) -> None:
        pass

    async def aclose(self) -> None:
        pass

    async def _signal(self, key: str, signal: str | None, *args: int) -> None:
        with explained(self._settings):
            await self._client.start_workflow(
                ConversationWorkflow.run,
                key,
                id=workflow_id(key),
                task_queue=self._settings.temporal_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=signal,
                start_signal_args=args,
                rpc_timeout=SIGNAL_TIMEOUT,
            )
