import asyncio

import pytest
from support.scripted import call, text_of
from support.waiting import until

from skillseam import CallContext, ModelCall, ModelTraits, Reasoning, SkillseamError, Text, tool
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.model import Recovered, Usage


@tool
def add(a: int, b: int) -> str:
    """Add two numbers."""
    return f"The sum is {a + b}."


async def test_a_turn_that_needs_no_tool_is_just_an_answer(bench):
    events = await bench.ask("Hello", [Reasoning("A greeting."), "Good ", "day."])
    assert events.kinds == ["user", "thinking", "thinking", "final"]
    assert [event.text for event in events.of("delta") if event.channel == "answer"] == ["Good ", "day."]
    assert (events.of("thinking")[1].text, events[-1].text) == ("A greeting.", "Good day.")


async def test_a_call_is_stored_before_it_runs_and_every_event_before_it_is_shown(bench):
    seen_by_tool = []

    @tool
    async def look() -> str:
        seen_by_tool.extend(event.type for event in await chat.events())
        return "Seen."

    chat = bench.runtime(tools=[look]).conversation()
    bench.model.steps = [["Looking.", call("look")]]
    async for event in chat.send("Look"):
        assert not hasattr(event, "seq") or event in await chat.events()
    assert seen_by_tool[-3:] == ["assistant", "tool_use", "tool_started"]
    assert [event.seq for event in await chat.events()] == list(range(1, 8))
    assert [(m.role, m.text) for m in bench.model.requests[1].messages[-2:]] == [
        ("assistant", "Looking."),
        ("tool", "Seen."),
    ]


async def test_independent_calls_run_at_the_same_time(bench):
    both_started = asyncio.Barrier(2)

    @tool
    async def meet(name: str) -> str:
        await asyncio.wait_for(both_started.wait(), 30)
        return name

    chat = bench.runtime(tools=[meet]).conversation()
    events = await bench.turn(chat, "Go", [call("meet", name="a"), call("meet", name="b")])
    assert events.statuses == ["ok", "ok"]
    assert len({event.tool_call_id for event in events.of("tool_use")}) == 2
    assert [message.text for message in bench.model.requests[1].messages[-2:]] == ["a", "b"]


async def test_a_call_with_effects_keeps_its_place_in_the_order(bench):
    steps = [call("file_write", path="a.txt", content="one"), call("file_read", path="a.txt")]
    events = await bench.ask("Go", steps)
    assert events.kinds[4:8] == ["tool_started", "tool_result", "tool_started", "tool_result"]
    assert events.statuses == ["ok", "ok"]


async def test_bad_and_unknown_calls_go_back_to_the_model(bench):
    bench.skill("pdf")
    cut = ModelCall("x", "add", fault="Its arguments were cut short.")
    chat = bench.runtime(tools=[add]).conversation()
    events = await bench.turn(chat, "Go", call("add", a="x"), call("ad d!"), call("pdf"), cut, call("add", a=1, b=2))
    assert events.statuses == ["failed"] * 4 + ["ok"]
    assert events.codes == ["invalid_input", "tool_unknown", "tool_unknown", "invalid_input"]
    assert '{"skill": "pdf"}' in text_of(bench.model.requests[-1])
    assert events.of("tool_use")[1].tool_name == "ad_d_"


async def test_the_step_limit_still_ends_in_an_answer(bench):
    bench.config("max_steps = 2")
    chat = bench.runtime(tools=[add]).conversation()
    events = await bench.turn(chat, "Go", call("add", a=1, b=1), call("add", a=2, b=2), "So far, 4.")
    assert (events.of("notice")[0].error.code, events[-1].text) == ("step_limit", "So far, 4.")
    assert [request.answer_only for request in bench.model.requests] == [False, False, True]

    events = await bench.turn(chat, "Again", *(call("add", a=n, b=n) for n in range(3)))
    assert len(events.results) == 2
    assert events[-1].type == "final" and "The sum is 2." in events[-1].text


async def test_a_model_that_repeats_a_failing_call_is_stopped(bench):
    events = await bench.ask("Go", *[call("file_read", path="gone.txt")] * 3, "It is not there.")
    assert events.of("notice")[0].error.code == "repeated_failure"
    assert bench.model.requests[-1].answer_only


async def test_cancel_gives_every_call_one_result_and_the_next_turn_works(bench):
    stopped = asyncio.Event()

    @tool
    async def wait(context: CallContext) -> str:
        try:
            context.emit("waiting")
            await asyncio.Event().wait()
        finally:
            stopped.set()

    chat = bench.runtime(tools=[wait]).conversation()
    bench.model.steps = [[call("wait"), call("file_write", path="late.txt", content="x")]]
    async for event in chat.send("Go"):
        if event.type == "tool_status":
            await chat.cancel()
    assert event.type == "cancelled" and stopped.is_set()
    assert [e.status for e in await chat.events() if e.type == "tool_result"] == ["cancelled", "cancelled"]
    assert not (chat.workspace / "late.txt").exists()
    assert (await bench.turn(chat, "Hello"))[-1].type == "final"


async def test_cancelling_the_reader_cancels_the_turn_and_keeps_half_a_reply(bench):
    streaming = asyncio.Event()

    async def stall(request):
        yield Text("Half a rep")
        streaming.set()
        await asyncio.Event().wait()

    chat = bench.runtime().conversation()
    reader = asyncio.create_task(bench.turn(chat, "Go", stall))
    await streaming.wait()
    reader.cancel()
    await asyncio.wait([reader])
    *_, said, ending = await chat.events()
    assert (said.text, ending.type) == ("Half a rep", "cancelled")


async def test_two_messages_at_once_are_ordered_and_never_interleaved(bench):
    async def slow(request):
        await until(lambda: len(heard) == 2)
        yield Text("First.")

    async def read(chat):
        async for _ in chat.send("Hi"):
            heard.add(id(chat))

    bench.model.steps, heard = [slow, "Second."], set()
    chats = [bench.runtime().conversation("shared") for _ in range(2)]
    await asyncio.gather(*map(read, chats))
    assert [event.type for event in await chats[0].events()] == ["user", "thinking", "final"] * 2


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (SkillseamError("auth", "key_invalid", "Bad key."), "key_invalid"),
        (RuntimeError("bug"), "internal_error"),
        ("", "empty_reply"),
    ],
)
async def test_a_model_fault_ends_the_turn_and_loses_nothing(bench, step, code):
    chat = bench.runtime().conversation()
    assert (await bench.turn(chat, "Remember 41", step))[-1].error.code == code
    await bench.turn(chat, "Again")
    assert "Remember 41" in text_of(bench.model.requests[0])


async def test_a_model_that_refuses_tools_still_gets_the_files_facts(bench):
    refusal = SkillseamError("provider", "provider_unsupported", "No tools.")
    chat = bench.runtime().conversation()
    events = await bench.turn(chat, "Sum it", refusal, attachments=[bench.file("a.csv", "town,rain\nOslo,7\n")])
    assert [event.error.code for event in events.of("notice")] == ["provider_unsupported"]
    assert not bench.model.requests[1].tools and "rain" in text_of(bench.model.requests[1])
    await bench.turn(chat, "Thanks")
    assert [request.tools for request in bench.model.requests] == [[]]


async def test_a_reply_that_starts_again_doubles_no_text_and_runs_no_call_twice(bench):
    broke = Recovered(ErrorInfo(kind="provider", code="stream_broken", message="Broke."), restart=True)
    first = ["Add", call("add", a=1, b=2), broke, "Adding.", call("add", a=1, b=2), Usage(10, 2, cost=0.5)]
    events = await bench.turn(bench.runtime(tools=[add]).conversation(), "Go", first)
    assert (events.of("assistant")[0].text, events.statuses, events.of("notice")[0].restart) == (
        "Adding.",
        ["ok"],
        True,
    )
    assert [(used.model, used.input_tokens, used.cost) for used in events.of("usage")] == [("scripted:one", 10, 0.5)]


async def test_a_fallback_model_takes_over_for_one_turn_but_not_from_a_bad_key(bench):
    bench.config('fallback_models = ["scripted:two", "scripted:three"]')
    down = SkillseamError("provider", "provider_unreachable", "Down.")
    chat = bench.runtime(tools=[add]).conversation()
    events = await bench.turn(chat, "Go", down, call("add", a=1, b=2), ["Half", down], "Three.")
    assert [request.model.removeprefix("scripted:") for request in bench.model.requests] == [
        "one",
        "two",
        "two",
        "three",
    ]
    assert ("scripted:two" in events.of("notice")[0].error.message, events[-1].text) == (True, "Three.")
    events = await bench.turn(chat, "Go", SkillseamError("auth", "key_invalid", "Bad key."))
    assert ([request.model for request in bench.model.requests], events[-1].type) == (["scripted:one"], "error")


async def test_after_a_fallback_tools_see_what_the_new_model_can_do(bench):
    @tool
    async def can_see(context: CallContext) -> bool:
        return context.model.vision

    async def traits(model):
        return ModelTraits(vision=model == "scripted:one")

    bench.config('fallback_models = ["scripted:two"]')
    bench.model.traits = traits
    down = SkillseamError("provider", "provider_unreachable", "Down.")
    events = await bench.turn(
        bench.runtime(tools=[can_see]).conversation(), "Go", call("can_see"), down, call("can_see")
    )
    assert [result.structured_data for result in events.results] == [True, False]


async def test_text_that_is_not_valid_unicode_is_stored(bench):
    chat = bench.runtime(tools=[add]).conversation()
    events = await bench.turn(chat, "caf\udce9", call("add", a="\ud83d"), ["\ud83d", "\ude00"])
    assert (events[0].text, events[-1].text) == ("caf\ufffd", "😀")
