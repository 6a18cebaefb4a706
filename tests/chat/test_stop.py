import asyncio

import pytest
from support.bench import collect
from support.gate import Gate

from skillseam import SkillseamError


async def test_a_cancel_for_an_ended_turn_spares_the_next(bench):
    chat = bench.runtime().conversation()
    await bench.turn(chat, "First")
    bench.model.steps = [gate := Gate()]
    second = asyncio.create_task(collect(chat.send("Second")))
    await gate.reached.wait()
    await chat.cancel(turn=1)
    with pytest.raises(SkillseamError, match="has no turn 2"):
        await chat.cancel(turn=2)
    gate.open.set()
    assert (await second).kinds[-1] == "final"


async def test_a_cancel_leaves_the_message_that_waits_behind_its_turn(bench):
    chat = bench.runtime().conversation()
    bench.model.steps = [gate := Gate()]
    first = asyncio.create_task(collect(chat.send("First")))
    await gate.reached.wait()
    second = chat.send("Second")
    assert (await anext(second)).type == "progress"
    await chat.cancel(turn=1)
    assert [(await first).kinds[-1], (await collect(second)).kinds[-1]] == ["cancelled", "final"]
