"""Runs the turns that Temporal hands out."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import cast

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from skillseam.conversations.dispatch import held_up
from skillseam.conversations.intake import run_next
from skillseam.conversations.parts import Parts
from skillseam.conversations.stopping import with_room
from skillseam.conversations.turns import Handover, TurnRunner, stop
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Progress
from skillseam.store.inbox import Inbox
from skillseam.team.temporal.schedules import Schedules
from skillseam.team.temporal.workflows import ConversationWorkflow, ScheduledWorkflow

# A cancel reaches a turn in the answer to a heartbeat.
HEARTBEAT = timedelta(seconds=1)

log = logging.getLogger(__name__)


def make_worker(parts: Parts, client: Client, turns: int) -> Worker:
    activities = _Activities(parts, Schedules(parts, client))
    return Worker(
        client,
        task_queue=parts.settings.temporal_queue,
        workflows=[ConversationWorkflow, ScheduledWorkflow],
        activities=[activities.run_next, activities.close_turn, activities.start_scheduled],
        # The workflow is a few lines that import nothing else, and Temporal's sandbox would import them for each run.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=turns,
        max_heartbeat_throttle_interval=HEARTBEAT,
        graceful_shutdown_timeout=timedelta(seconds=parts.settings.drain_seconds),
    )


class _Activities:
    def __init__(self, parts: Parts, schedules: Schedules) -> None:
        self._parts = parts
        self._schedules = schedules

    @activity.defn(name="skillseam.run_next")
    async def run_next(self, key: str) -> bool:
        async with _attending(self._parts, key) as handover:
            # A worker that is stopping, or that Temporal has given up on, leaves the turn to the next.
            handover = replace(handover, leave_open=lambda: not _is_stopped(self._parts, key))
            return await _unless_stopped(self._parts, key, asyncio.create_task(run_next(self._parts, key, handover)))

    @activity.defn(name="skillseam.close_turn")
    async def close_turn(self, key: str, up_to: int) -> None:
        async with _attending(self._parts, key) as handover:
            if spec := self._parts.conversations.spec(key):
                await with_room(self._parts, partial(TurnRunner(self._parts, spec).close, up_to, handover))

    @activity.defn(name="skillseam.start_scheduled")
    async def start_scheduled(self, key: str, run: str) -> None:
        async with _attending(self._parts, key):
            await self._schedules.start_run(key, run)


async def _unless_stopped(parts: Parts, key: str, turn: asyncio.Task[bool]) -> bool:
    """A Stop cancels whichever activity runs when its signal arrives, and that may have the next turn by then."""
    try:
        await asyncio.wait([turn])
    except asyncio.CancelledError:
        why = activity.cancellation_details()
        if not (why and why.cancel_requested):
            raise
        cast("asyncio.Task[bool]", asyncio.current_task()).uncancel()
        # Temporal cancels an activity once, so from here on we look for this turn's own Stop.
        while not turn.done() and _goes_on(parts, key):
            await asyncio.wait([turn], timeout=HEARTBEAT.total_seconds())
    finally:
        await stop([cast("asyncio.Task[None]", turn)])
    return turn.result()


def _goes_on(parts: Parts, key: str) -> bool:
    """A task that has stored nothing yet can be cancelled without harm."""
    return key in parts.holders and not activity.is_worker_shutdown() and not _is_stopped(parts, key)


def _is_stopped(parts: Parts, key: str) -> bool:
    user = holder.user if (holder := parts.holders.get(key)) else None
    with suppress(SkillseamError):
        return bool(user and user.message_id and Inbox(parts.database, key).is_stopped(user.message_id))
    return False


@asynccontextmanager
async def _attending(parts: Parts, key: str) -> AsyncIterator[Handover]:
    async def beat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(HEARTBEAT.total_seconds())

    heart, task = asyncio.create_task(beat()), cast("asyncio.Task[None]", asyncio.current_task())
    parts.running[task] = key
    try:
        # Temporal's own clock orders the attempts, so the workers' clocks need not agree.
        yield Handover(writer=round(activity.info().started_time.timestamp() * 1e6))
    except asyncio.CancelledError:
        if (why := activity.cancellation_details()) and not why.worker_shutdown:
            raise
        raise ApplicationError("handed_over", category=ApplicationErrorCategory.BENIGN) from None
    except Exception as fault:
        if isinstance(fault, SkillseamError):
            log.warning("A turn is held up: %s", fault)
            parts.live.publish(key, Progress(text=held_up(fault)))
        else:
            log.exception("A turn is held up by an unexpected fault.")
        # A fault's text may quote a message, and would be kept in the history. Benign: it is logged already.
        code = fault.error.code if isinstance(fault, SkillseamError) else "internal_error"
        raise ApplicationError(code, category=ApplicationErrorCategory.BENIGN) from None
    finally:
        heart.cancel()
        del parts.running[task]
