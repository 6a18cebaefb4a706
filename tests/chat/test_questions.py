import asyncio

import pytest
from support.bench import collect
from support.scripted import call, text_of

from skillseam import CallContext, SkillseamError, ToolResult, tool
from skillseam.protocol.events import ToolStarted, ToolUse, User
from skillseam.protocol.permission import Permission
from skillseam.store.conversations import ConversationSpec

HOST = Permission(kind="network", target="tides.example")


@pytest.fixture
def fetches():
    return []


@pytest.fixture
def fetch(fetches):
    @tool
    async def fetch(context: CallContext, listed: bool = True):
        if not context.grants.allows(context.skill, HOST):
            return ToolResult.needs_approval(context.skill and context.skill.skill_key, [HOST], listed=listed)
        fetches.append(context.call_id)
        return "High tide at six."

    return fetch


async def test_ask_user_survives_a_restart(bench):
    question = call("ask_user", question="Which port?", options=["Brest", "Cork"])
    events = await bench.turn(bench.runtime().conversation("c"), "Tides?", question)
    assert (events[-1].type, events[-1].options) == ("question", ("Brest", "Cork"))

    chat = bench.runtime().conversation("c")
    assert (await chat.question()).text == "Which port?"
    events = await collect(chat.answer("Cork"))
    assert events.kinds == ["answer", "tool_started", "tool_result", "final"]
    assert "The user answered: Cork" in text_of(bench.model.requests[-1])
    with pytest.raises(SkillseamError, match="No question is waiting"):
        await collect(chat.answer("Brest"))


async def test_the_next_message_answers_a_question_in_words(bench):
    chat = bench.runtime().conversation()
    await bench.turn(chat, "Tides?", [call("ask_user", question="Port?"), call("ask_user", question="Day?")])
    assert (await bench.turn(chat, "Cork")).kinds == ["answer", "tool_started", "tool_result"]
    assert (await chat.question()).text == "Day?"
    assert (await bench.turn(chat, "Friday"))[-1].type == "final"


async def test_with_nobody_to_ask_the_turn_goes_on(bench, fetch, fetches):
    chat = bench.runtime(tools=[fetch]).conversation()
    events = await bench.turn(chat, "Go", call("ask_user", question="Port?"), call("fetch"), can_ask=False)
    assert events.statuses == ["failed", "blocked_missing_permission"]
    assert events[-1].type == "final" and not fetches


@pytest.mark.parametrize(
    ("answer", "status", "asks_again"),
    [("once", "ok", True), ("always", "ok", False), ("no", "blocked_missing_permission", True)],
)
async def test_an_approval_holds_for_as_long_as_was_said(bench, fetch, fetches, answer, status, asks_again):
    await bench.turn(bench.runtime(tools=[fetch]).conversation("c"), "Go", call("fetch"))
    assert not fetches
    chat = bench.runtime(tools=[fetch]).conversation("c")
    assert (await collect(chat.answer(answer))).statuses == [status]
    assert len(fetches) == (status == "ok")
    assert bool((await bench.turn(chat, "Again", call("fetch"))).of("question")) == asks_again


async def test_once_lasts_to_the_end_of_its_turn_across_restarts(bench, fetch):
    def chat():
        return bench.runtime(tools=[fetch]).conversation("c")

    await bench.turn(chat(), "Go", call("fetch"), call("ask_user", question="More?"), call("fetch"))
    await collect(chat().answer("once"))
    assert (await collect(chat().answer("Yes, more"))).statuses == ["ok", "ok"]


async def test_yes_approves_only_what_is_listed_and_stores_nothing(bench, fetch):
    chat = bench.runtime(tools=[fetch]).conversation()
    options = {"yes": True, "can_ask": False}
    assert (await bench.turn(chat, "Go", call("fetch", listed=False), **options)).codes == ["permission_denied"]
    assert (await bench.turn(chat, "Go", call("fetch"), **options)).statuses == ["ok"]
    assert (await bench.turn(chat, "Go", call("fetch"), can_ask=False)).codes == ["permission_denied"]


async def test_a_new_message_is_never_taken_for_an_approval(bench, fetch, fetches):
    chat = bench.runtime(tools=[fetch]).conversation()
    await bench.turn(chat, "Go", call("fetch"))
    with pytest.raises(SkillseamError, match="once, always or no"):
        await collect(chat.answer("perhaps"))
    assert (await bench.turn(chat, "yes")).kinds[:3] == ["tool_result", "cancelled", "user"]
    assert not fetches


async def test_an_answer_after_a_cancel_runs_nothing(bench, fetch, fetches):
    chat = bench.runtime(tools=[fetch]).conversation()
    await bench.turn(chat, "Go", call("fetch"))
    await chat.cancel()
    with pytest.raises(SkillseamError, match="No question is waiting"):
        await collect(chat.answer("always"))
    assert not fetches and (await chat.events())[-1].type == "cancelled"


async def test_a_grant_is_one_skills_and_lapses_when_its_code_changes(bench, fetch):
    bench.skill("tides", script="import sys\nprint(sys.argv)")
    bench.skill("other")
    chat = bench.runtime(tools=[fetch]).conversation()

    async def allowed(skill):
        return (await bench.turn(chat, f"/{skill}", call("fetch"), can_ask=False)).statuses[-1] == "ok"

    await bench.turn(chat, "/tides", call("fetch"))
    await collect(chat.answer("always"))
    assert await allowed("tides") and not await allowed("other")
    bench.skill("tides", script="import sys\nprint(sys.argv, 'changed')")
    assert not await allowed("tides")


@pytest.mark.parametrize("config", ["own_skills = [{skills!r}]", "[grants]\ntides = ['network:Tides.example']"])
async def test_own_folders_and_the_config_keep_a_grant_through_edits(bench, fetch, config):
    bench.config(config.format(skills=str(bench.skills)))
    bench.skill("tides")
    chat = bench.runtime(tools=[fetch]).conversation()
    if (await bench.turn(chat, "/tides", call("fetch"))).of("question"):
        await collect(chat.answer("always"))
    bench.skill("tides", "Edited.")
    assert (await bench.turn(chat, "/tides", call("fetch"), can_ask=False)).statuses == ["ok", "ok"]


async def test_a_turn_left_by_a_crash_is_taken_up_without_running_a_started_call_again(bench):
    runs = []

    @tool
    def pay(to: str) -> None:
        runs.append(to)

    runtime = bench.runtime(tools=[pay])
    first, second = ({"tool_call_id": to, "tool_name": "pay", "input": {"to": to}} for to in "ab")
    left = [
        User(seq=1, text="Pay both"),
        ToolUse(seq=2, **first),
        ToolUse(seq=3, **second),
        ToolStarted(seq=4, **first),
    ]
    await runtime.stores.transcript(ConversationSpec("local", "c")).append(left)
    events = await collect(runtime.conversation("c").resume())
    assert (runs, events.codes, events[-1].type) == (["b"], ["interrupted"], "final")


async def test_cancel_leaves_another_runtimes_turn_to_it(bench):
    asked, go_on = asyncio.Event(), asyncio.Event()

    async def slow(request):
        asked.set()
        await go_on.wait()
        yield call("ask_user", question="Port?")

    ours, theirs = (bench.runtime().conversation("c") for _ in range(2))
    turn = asyncio.create_task(bench.turn(theirs, "Go", slow))
    await asked.wait()
    await asyncio.wait_for(ours.cancel(), 30)
    go_on.set()
    await turn
    assert (await theirs.question()).text == "Port?"
