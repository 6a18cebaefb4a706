"""A program's messages pass through the inbox, as a server's do."""

import asyncio

import pytest
from support.bench import collect
from support.scripted import call
from support.waiting import until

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
    assert "taken back" in (await collect(chat.follow(two)))[-1].reason
    go.set()
    assert (await collect(chat.follow(three)))[-1].text == "Last."
    assert (await collect(chat.follow(one)))[-1].text == "First."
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
    (alive,) = (program.settings.cache / "senders").iterdir()
    program.turns.senders.close()
    await site.send(path, "Two")
    await site.stored(path, turns=2)
    assert [message.text for message in chat.waiting()] == ["Mine"]  # No file proves nothing: the cache may be new.
    alive.touch()  # As a kill leaves it.
    await until(lambda: not chat.waiting())
    assert await said_in(chat) == ["One", "Done.", "Two", "Done."]


async def test_a_servers_message_goes_on_when_a_program_ends_the_turn_ahead_of_it(bench, site):
    path, go = await site.new(), asyncio.Event()

    async def asks(request):
        await go.wait()
        yield call("ask_user", question="Which?")

    bench.model.steps = [asks, "First.", "Second."]
    await site.send(path, "One")
    await site.send(path, "Two")
    go.set()
    chat = bench.runtime().conversation(path.rpartition("/")[2])
    await until(lambda: bench.model.requests)
    assert (await collect(chat.answer("That one.")))[-1].text == "First."
    await site.stored(path, turns=3)  # The question counts as one.
    assert await said_in(chat) == ["One", "First.", "Two", "Second."]


async def test_cancel_stops_a_programs_waiting_messages_too_and_each_says_so(bench):
    chat = bench.runtime().conversation()
    bench.model.steps = [held_until(asyncio.Event())]
    posted = [await chat.post(text) for text in ("One", "Two")]
    await until(lambda: bench.model.requests)
    await chat.cancel()
    assert [(await collect(chat.follow(one))).kinds[-1] for one in posted] == ["cancelled", "cancelled"]
    assert await said_in(chat) == ["One"] and chat.waiting() == ()


async def test_of_two_answers_at_once_the_second_is_refused(bench):
    chat = bench.runtime().conversation()
    await bench.turn(chat, "Go.", call("ask_user", question="Which?"))
    first, second = await asyncio.gather(*(collect(chat.answer(text)) for text in "ab"), return_exceptions=True)
    assert first[-1].type == "final" and "No question is waiting" in str(second)
