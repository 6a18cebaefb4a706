"""The loop. It keeps no state beyond the transcript, so any process can take up a turn that another left."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from skillseam.chat.deliverables import deliverables_of
from skillseam.chat.executor import Executor
from skillseam.chat.journal import Journal
from skillseam.chat.planner import Planner
from skillseam.chat.turn import Call, Turn
from skillseam.protocol.events import (
    Assistant,
    Cancelled,
    Failed,
    Final,
    Question,
    StoredEvent,
    Thinking,
    ToolFinished,
    ToolStarted,
    ToolStatus,
    ToolUse,
)
from skillseam.protocol.messages import msg
from skillseam.protocol.planning import PlannerDecision
from skillseam.protocol.result import ToolResult


class Paused(BaseException):
    """Leaves a call that `resumes` unfinished, so that a question beside it need not wait for its end."""


async def advance(
    journal: Journal, planner: Planner, executor: Executor, catch_up: Callable[[], Awaitable[None]]
) -> None:
    """Take the open turn to its answer, or to a question that must be answered first.

    `catch_up` is called before each step, to record what has happened beside the turn.
    """
    for call in journal.turn.calls if journal.turn else ():
        for question, answer in call.exchanges:
            await executor.take_approval(question, answer, lasting=False)
        if call.state == "started" and executor.resumes(call.use):
            call.state = "ready"
    while turn := journal.turn:
        if interrupted := [call for call in turn.calls if call.state == "started"]:
            await journal.record(*(_finished(call, _INTERRUPTED) for call in interrupted))
        elif answers := turn.implied_answers:
            await journal.record(*answers)
        elif batch := _next_batch(turn, executor):
            async with asyncio.TaskGroup() as group:
                for call in batch:
                    group.create_task(_run(call, journal, executor, planner))
            if any(call.state == "started" for call in batch):  # It has paused.
                return
        elif turn.question:
            return
        elif turn.shortlist is None:
            await journal.record(await planner.shortlist(turn))
        else:
            await catch_up()
            if (decision := await planner.decide(turn)).calls:
                journal.record_with_next(*_events_of(decision))  # The first call's `tool_started`.
            else:
                await journal.record(*_events_of(decision), await _final(decision.answer or "", turn, executor))


async def close_turn(journal: Journal, ending: Cancelled | Failed, *, after_crash: bool = False) -> None:
    """End the open turn, if any: every call gets its one result, and half a reply is kept."""
    if turn := journal.turn:
        if journal.before_closing:
            await journal.before_closing(turn, ending, after_crash)
        results = [
            _finished(call, _INTERRUPTED if after_crash and call.state == "started" else _CANCELLED)
            for call in turn.calls
            if call.state != "done"
        ]
        said = [Assistant(text=journal.unsaved_text)] if journal.unsaved_text else []
        await journal.record(*results, *said, ending)


def _next_batch(turn: Turn, executor: Executor) -> list[Call]:
    """The leading calls that may run together. One that runs alone waits for those before it, and holds up the rest."""
    batch: list[Call] = []
    for position, call in enumerate(call for call in turn.calls if call.state != "done"):
        if executor.runs_alone(call.use):
            return [call] if position == 0 and call.state == "ready" else batch
        if call.state == "ready":
            batch.append(call)
    return batch


async def _run(call: Call, journal: Journal, executor: Executor, planner: Planner) -> None:
    use = call.use

    def show_status(text: str) -> None:
        journal.announce(ToolStatus(tool_call_id=use.tool_call_id, text=text))

    def keep(so_far: ToolResult) -> None:
        call.so_far = so_far

    await journal.record(ToolStarted(**{name: getattr(use, name) for name in _STARTED_FIELDS}))
    started = time.monotonic()
    try:
        result = await executor.run(
            use,
            call.exchanges,
            show_status,
            events=journal.events,
            keep=keep,
            all_events=journal.whole,
            **planner.call_fields,
        )
    except Paused:
        return
    if ask := result.ask:
        so_far = result.model_copy(update={"ask": None}) if ask.begun else None
        await journal.record(Question(tool_call_id=use.tool_call_id, so_far=so_far, **dict(ask)))
    else:
        await journal.record(_finished(call, result, round((time.monotonic() - started) * 1000)))


def _events_of(decision: PlannerDecision) -> list[StoredEvent]:
    source = decision.calls[0].started_by if decision.calls else "model"
    events: list[StoredEvent] = [Thinking(text=decision.reasoning, source=source)] if decision.reasoning else []
    events += [Assistant(text=decision.remark)] if decision.remark else []
    return events + [ToolUse(**dict(call)) for call in decision.calls]


async def _final(answer: str, turn: Turn, executor: Executor) -> Final:
    if "]" in answer or any(call.finished and call.finished.result.artifacts for call in turn.calls):
        return Final(text=answer, artifacts=await asyncio.to_thread(deliverables_of, executor.context, turn, answer))
    return Final(text=answer)


def _finished(call: Call, result: ToolResult, ms: int = 0) -> ToolFinished:
    call_id, name, result = call.use.tool_call_id, call.use.tool_name, result.with_work_of(call.so_far)
    return ToolFinished(tool_call_id=call_id, tool_name=name, status=result.status, duration_ms=ms, result=result)


_STARTED_FIELDS = ("tool_call_id", "tool_name", "input", "skill_key")
_CANCELLED = ToolResult.failure("tool", "cancelled", msg("The turn was stopped before this call finished."))
_INTERRUPTED = ToolResult.failure(
    "tool",
    "interrupted",
    msg("This call was interrupted, and may or may not have taken effect."),
    msg("Check what it did before you run it again."),
)
