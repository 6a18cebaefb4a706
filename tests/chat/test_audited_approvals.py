"""Each approval leaves exactly one entry in the audit trail."""

import asyncio

import pytest
from support.bench import collect
from support.scripted import call

from skillseam import CallContext, Permission, ToolResult, tool
from skillseam.protocol.permission import parse_permission

WANTED = [Permission(kind="network", target="tides.example"), Permission(kind="folder", target="/charts")]
ONCE = ("granted_once", "network:tides.example, folder:/charts")


@tool
async def fetch(context: CallContext, wanted: list[Permission] = WANTED):
    if all(context.grants.allows(context.skill, permission) for permission in wanted):
        return "High tide at six."
    await asyncio.sleep(0)  # So that a call beside this one asks too.
    return ToolResult.needs_approval(context.skill and context.skill.skill_key, wanted, listed=True)


def audited(bench):
    entries = bench.runtime().stores.audit.latest_first(20)
    return [(entry.action, entry.detail) for entry in reversed(entries)]


@pytest.mark.parametrize(
    ("answer", "entries"),
    [("once", [ONCE]), ("always", [("granted", one.written) for one in WANTED]), ("no", [])],
)
async def test_an_answer_is_audited_once_however_often_its_turn_resumes(bench, answer, entries):
    def chat():
        return bench.runtime(tools=[fetch]).conversation("c")

    await bench.turn(chat(), "Go", call("fetch"), *[call("ask_user", question="More?")] * 2)
    for reply in (answer, "More", "Enough"):
        events = await collect(chat().answer(reply))
    assert (events[-1].type, audited(bench)) == ("final", entries)


async def test_yes_is_audited_once_for_all_the_calls_that_it_lets_through(bench):
    chat = bench.runtime(tools=[fetch]).conversation()
    events = await bench.turn(chat, "Go", [call("fetch"), call("fetch")], call("fetch"), yes=True)
    assert (events.statuses, audited(bench)) == (["ok"] * 3, [ONCE])


async def test_a_call_outside_chat_is_audited_without_its_command(bench):
    async def once(_):
        return "once"

    runtime = bench.runtime(tools=[fetch])
    held = [
        {"kind": "env", "target": "KEY in this command: echo private"},
        {"kind": "unsandboxed", "target": "private"},
    ]
    assert (await runtime.run_tool("fetch", {}, yes=True)).ok
    assert (await runtime.run_tool("fetch", {"wanted": held}, ask=once)).ok
    assert audited(bench) == [ONCE, ("granted_once", "env:KEY in this command, unsandboxed")]


@pytest.mark.parametrize(
    ("answer", "entries"), [("once", [ONCE]), ("always", [("granted", one.written) for one in WANTED])]
)
async def test_one_answer_lets_through_every_waiting_call_that_asks_no_more(bench, answer, entries):
    chat = bench.runtime(tools=[fetch]).conversation()
    await bench.turn(chat, "Go", [call("fetch"), call("fetch"), call("fetch", wanted=[WANTED[0].to_json()])])
    events = await collect(bench.runtime(tools=[fetch]).conversation(chat.id).answer(answer))
    assert (events.statuses, events[-1].type, audited(bench)) == (["ok"] * 3, "final", entries)


@pytest.mark.parametrize(
    ("first", "second", "answer"),
    [
        ("network:a.example", "network:b.example", "always"),
        ("network:a.example", "network:a.example", "no"),
        ("tool:shop/buy", "tool:shop/buy", "once"),
    ],
)
async def test_a_call_is_still_asked_for_what_an_answer_did_not_allow_it(bench, first, second, answer):
    chat = bench.runtime(tools=[fetch]).conversation()
    await bench.turn(chat, "Go", [call("fetch", wanted=[parse_permission(one).to_json()]) for one in (first, second)])
    assert len((await collect(chat.answer(answer))).results) == 1
    assert [one.written for one in (await chat.question()).permissions] == [second]


async def test_one_answer_serves_subagents_that_ask_alike(bench):
    chat = bench.runtime(tools=[fetch]).conversation()
    await bench.turn(chat, "Go", [call("agent_run", task="Fetch.")] * 2, call("fetch"), call("fetch"))
    assert len((await chat.open_turn()).questions) == 2
    events = await collect(chat.answer("once"))
    assert (events.statuses, events[-1].type) == (["ok", "ok"], "final")
