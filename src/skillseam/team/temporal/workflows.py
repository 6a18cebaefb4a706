"""What Temporal holds for a conversation: that it has work. Only its key and a `seq` ever enter the history."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

HEARTBEAT_TIMEOUT = timedelta(seconds=15)
LONGEST_TURN = timedelta(days=7)

_UNTIL_IT_WORKS = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=30))


def workflow_id(key: str) -> str:
    return f"conversation-{key}"


@workflow.defn(name="skillseam.conversation")
class ConversationWorkflow:
    """One runs for a conversation at a time. It ends when nothing is left to do, so a question holds nothing."""

    def __init__(self) -> None:
        self._woken = True
        self._stop_up_to: int | None = None

    @workflow.signal
    def wake(self) -> None:
        self._woken = True

    @workflow.signal
    def stop(self, up_to: int) -> None:
        self._stop_up_to = max(up_to, self._stop_up_to or 0)

    @workflow.run
    async def run(self, key: str) -> None:
        while self._woken or self._stop_up_to is not None:
            if self._stop_up_to is not None:
                up_to, self._stop_up_to, self._woken = self._stop_up_to, None, True
                await _start("skillseam.close_turn", key, up_to)
            elif workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(key)
            else:
                self._woken = False
                await self._run_next(key)

    async def _run_next(self, key: str) -> None:
        turn = _start("skillseam.run_next", key)
        await workflow.wait_condition(lambda: turn.done() or self._stop_up_to is not None)
        turn.cancel()
        with suppress(ActivityError, asyncio.CancelledError):
            if await turn:
                self._woken = True


@workflow.defn(name="skillseam.scheduled")
class ScheduledWorkflow:
    @workflow.run
    async def run(self, key: str) -> None:
        await _start("skillseam.start_scheduled", key, workflow.info().run_id)


def _start(activity: str, *args: object) -> workflow.ActivityHandle[bool]:
    return workflow.start_activity(
        activity,
        args=args,
        start_to_close_timeout=LONGEST_TURN,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_UNTIL_IT_WORKS,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
