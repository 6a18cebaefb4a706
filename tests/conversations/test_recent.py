"""A runtime keeps a conversation's history between turns, and the transcript stays the only truth."""

import re

import pytest
from support.scripted import call, text_of

from skillseam import ModelTraits, tool
from skillseam.chat import history
from skillseam.conversations import recent
from skillseam.protocol.model import Usage
from skillseam.store import transcript
from skillseam.store.conversations import ConversationSpec


@tool
def report(lines: int):
    return "a line of the report\n" * lines


@pytest.fixture
def calls_of(monkeypatch):
    def watch(owner, name):
        original, made = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *args, **named: made.append(args) or original(*args, **named))
        return made

    return watch


async def test_a_later_turn_neither_reads_nor_words_the_earlier_ones(bench, calls_of):
    chat = bench.runtime(tools=[report]).conversation()
    await bench.turn(chat, "First", call("report", lines=2))
    await bench.turn(chat, "Second")
    read, worded = calls_of(transcript, "parse_event"), calls_of(history, "budgeted_view")
    await bench.turn(chat, "Third")
    assert (read, worded) == ([], [])
    assert "a line of the report" in text_of(bench.model.requests[0])


async def test_a_kept_history_gives_the_requests_that_a_fresh_reading_does(bench):
    bench.skill("tides")
    kept, other = bench.runtime(tools=[report]), bench.runtime(tools=[report])
    for number, window in enumerate([9000] * 8 + [32_000, 32_000, 8000, 8000]):
        bench.model.model_traits = ModelTraits(context_tokens=window)
        sent = []
        for runtime, name in ((kept, "kept"), (other, "read")):
            other.turns.recent.forget(ConversationSpec("local", "read").key)
            await bench.turn(runtime.conversation(name), f"Question {number}", call("report", lines=120))
            sent.append([re.sub(r"call_\w+", "ID", text_of(request)) for request in bench.model.requests])
        assert sent[0] == sent[1]
    assert "<earlier>" in sent[0][0]


async def test_a_turn_that_another_process_ran_is_seen(bench):
    ours, theirs = bench.runtime().conversation("c"), bench.runtime().conversation("c")
    await bench.turn(ours, "First")
    await bench.turn(theirs, "From elsewhere")
    await bench.turn(ours, "Third")
    assert "From elsewhere" in text_of(bench.model.requests[0])


async def test_a_conversation_deleted_and_begun_again_elsewhere_keeps_nothing_of_the_old_one(bench):
    ours, theirs = bench.runtime().conversation("c"), bench.runtime().conversation("c")
    await bench.turn(ours, "To be forgotten")
    await theirs.delete()
    await bench.turn(theirs, "Begun again")
    await bench.turn(ours, "Go on")
    sent = text_of(bench.model.requests[0])
    assert "Begun again" in sent and "To be forgotten" not in sent


@pytest.mark.parametrize(("limit", "value"), [("MOST_KEPT", 1), ("MOST_CHARACTERS", 30_000)])
async def test_the_least_recent_history_goes_first(bench, calls_of, monkeypatch, limit, value):
    monkeypatch.setattr(recent, limit, value)
    runtime = bench.runtime()
    older, newer = runtime.conversation(), runtime.conversation()
    for chat in (older, newer):
        await bench.turn(chat, "word " * 3000)
    read = calls_of(transcript, "parse_event")
    await bench.turn(newer, "More")
    assert not read
    await bench.turn(older, "More")
    assert read


async def test_events_that_follow_at_once_share_a_write(bench, calls_of):
    writes = calls_of(transcript.SqlTranscript, "append")
    chat = bench.runtime(tools=[report]).conversation()
    await bench.turn(chat, "Go", [call("report", lines=1), Usage(9, 1)], ["Done.", Usage(9, 1)])
    assert [[event.type for event in events] for _, events in writes] == [
        ["user"],
        ["thinking"],
        ["usage", "tool_use", "tool_started"],
        ["tool_result"],
        ["usage", "final"],
    ]
