import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import assert_paired, call, text_of

from skillseam import ModelTraits, SkillseamError, ToolResult, tool
from skillseam.chat.history import build_history, estimate_tokens
from skillseam.protocol.events import Cancelled, Final, ToolFinished, ToolUse, User


@tool
def report(lines: int):
    return {"text": "".join(f"line {number} of the report\n" for number in range(lines))}


async def test_a_later_request_starts_with_the_earlier_one(bench):
    bench.skill("tides", description="Tide tables for harbours.")
    chat = bench.runtime(tools=[report]).conversation()
    await bench.turn(chat, "One", call("report", lines=3))
    earlier = bench.model.requests[-1]
    await bench.turn(chat, "Two")
    (later,) = bench.model.requests
    assert (later.messages[: len(earlier.messages)], later.tools) == (earlier.messages, earlier.tools)
    assert text_of(later).count("Tide tables for harbours.") == 1


async def test_a_long_result_is_cut_and_the_rest_can_be_read(bench):
    chat = bench.runtime(tools=[report]).conversation()
    (finished,) = (await bench.turn(chat, "Go", call("report", lines=5000))).of("tool_result")
    shown = bench.model.requests[-1].messages[-1].text
    assert len(shown) < 13_000 and "line 0 " in shown and "line 4999 " in shown and "line 500 " not in shown
    assert f'"call": "{finished.tool_call_id}", "offset": 9000' in shown
    await bench.turn(chat, "More", call("result_read", call=finished.tool_call_id, offset=9000))
    assert "line 500 " in bench.model.requests[-1].messages[-1].text


async def test_old_turns_give_way_but_their_files_and_skill_are_remembered(bench):
    bench.model.model_traits = ModelTraits(context_tokens=8000)
    bench.skill("tides")
    chat = bench.runtime(tools=[report]).conversation()
    await bench.turn(chat, "/tides", attachments=[bench.file("ports.txt", "Cork")])
    for number in range(6):
        await bench.turn(chat, f"Question {number}", call("report", lines=150))
    shown = text_of(bench.model.requests[-1])
    assert "Question 0" not in shown and "Question 5" in shown
    assert "ports.txt" in shown and "The skill in use is tides" in shown


async def test_an_overflow_shrinks_the_request_and_never_loops(bench):
    overflow = SkillseamError("provider", "context_overflow", "Too long.")
    chat = bench.runtime(tools=[report]).conversation()
    for _ in range(4):
        await bench.turn(chat, "Go", call("report", lines=300))
    assert (await bench.turn(chat, "Go", overflow))[-1].type == "final"
    assert len(text_of(bench.model.requests[1])) < len(text_of(bench.model.requests[0]))
    assert (await bench.turn(chat, "Go", *[overflow] * 50))[-1].error.code == "context_overflow"
    assert len(bench.model.requests) < 12


def test_a_message_too_long_for_the_window_says_so():
    with pytest.raises(SkillseamError, match="Attach long text as a file"):
        build_history([User(text="word " * 9000)], ModelTraits(), 2000)


steps = st.lists(st.lists(st.integers(0, 9000), min_size=1, max_size=2), max_size=2)


@given(st.lists(st.tuples(steps, st.booleans()), min_size=1, max_size=6), st.integers(1500, 9000), st.booleans())
def test_calls_stay_paired_and_within_the_budget_through_any_cut(turns, budget, tools):
    events = []
    for number, (sizes_by_step, cancelled) in enumerate(turns):
        events += [Cancelled() if cancelled else Final(text="Done.")] if number else []
        events.append(User(text=f"Question {number}"))
        for sizes in sizes_by_step:
            ids = [f"c{len(events)}-{position}" for position in range(len(sizes))]
            events += [ToolUse(tool_call_id=made, tool_name="t", input={}) for made in ids]
            for made, size in reversed(list(zip(ids, sizes, strict=True))):
                result = ToolResult(ok=True, summary="x" * size)
                events.append(ToolFinished(tool_call_id=made, tool_name="t", status="ok", result=result))
    events = [event.model_copy(update={"seq": seq}) for seq, event in enumerate(events, 1)]
    messages = build_history(events, ModelTraits(tools=tools), budget)
    assert_paired(messages)
    assert messages[0].role == "user" and any(f"Question {len(turns) - 1}" in message.text for message in messages)
    assert sum(estimate_tokens(message.text) for message in messages) <= budget
