"""A program's messages pass through the inbox, as a server's do."""

import asyncio

import pytest
from support.bench import collect
from support.scripted import call

from skillseam import SkillseamError, Text
from skillseam.protocol.events import Waiting
from skillseam.store.inbox import Accepted


def held_until(go):
    async def reply(request):
        await go.wait()
        yield Text("First.")

    return reply


async def said_in(chat):
    return [event.text for event in await chat.events() if event.type in ("user", "final")]


async def test_posted_messages_run_in_order_and_one_that_waits_can_be_withdrawn(bench):
    chat, go = bench.runtime().conversation(), asyncio.Event()
    bench.model.steps = [held_until(go), "Last."]
    one, two, three = [await chat.post(text) for text in ("One", "Two", "Three")]
    chat.withdraw(two)
    assert [message.text for message in chat.waiting()][-1:] == ["Three"]
    go.set()
    assert (await collect(chat.follow(three)))[-1].text == "Last."
    assert (await collect(chat.follow(one)))[-1].text == "First."
    assert (await collect(chat.follow(two))).kinds == []
    assert await said_in(chat) == ["One", "First.", "Three", "Last."]
    with pytest.raises(SkillseamError, match="no longer waiting"):
        chat.withdraw(one)


async def test_a_turn_and_a_call_can_be_tried_again(bench):
    tries = []

    def knock():
        tries.append(1)
        return "Nobody."

    chat = bench.runtime(tools=[knock]).conversation()
    first = await bench.turn(chat, "Knock.", call("knock"))
    assert (await collect(chat.retry(first.of("tool_use")[0].tool_call_id))).statuses == ["ok"] and len(tries) == 2
    assert (await collect(chat.retry()))[0].text == "Knock." and len(tries) == 2


async def test_a_title_given_before_the_first_message_stays(bench):
    runtime = bench.runtime()
    (chat := runtime.conversation()).rename("Tides")
    assert runtime.conversations() == []
    await bench.turn(chat, "Hello")
    assert [info.title for info in runtime.conversations()] == ["Tides"]


async def test_a_server_never_runs_a_programs_message_and_drops_it_once_that_program_is_gone(bench, site):
    path = await site.new()
    program = bench.runtime()
    chat = program.conversation(path.rpartition("/")[2])
    left = Accepted(message=Waiting(id=program.turns.senders.new_id(), text="Mine"), seen_seq=0)
    program.stores.conversations.inbox(chat.spec).add(left)
    await site.send(path, "One")
    await site.stored(path)
    assert [message.text for message in chat.waiting()] == ["Mine"]
    program.turns.senders.close()
    await site.send(path, "Two")
    await site.stored(path, turns=2)
    assert await said_in(chat) == ["One", "Done.", "Two", "Done."] and chat.waiting() == ()
