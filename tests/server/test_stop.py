"""A Stop ends the turn that it names, or that is open when it arrives, and never the next."""

import asyncio
import errno

import pytest
from support.gate import Gate
from temporalio.client import Client

from skillseam.store.conversations import ConversationSpec

pytestmark = pytest.mark.usefixtures("backend")
everywhere = pytest.mark.parametrize("backend", ["sqlite", "postgres", "team"], indirect=True)


def endings(events):
    return [event["type"] for event in events if event["type"] in ("final", "error", "cancelled", "notice")]


async def second_turn_running(bench, site):
    """Gives the conversation's path, the first message's id, and what holds the second turn."""
    bench.model.steps = ["One.", gate := Gate()]
    path = await site.new()
    first = await site.send(path, "First")
    await site.send(path, "Second")
    await gate.reached.wait()
    return path, first, gate


@everywhere
async def test_a_stop_for_an_ended_turn_spares_the_next(bench, site):
    path, first, gate = await second_turn_running(bench, site)
    for named in ({"turn": 1}, {"messageId": first}):
        assert (await site.client.post(f"{path}/cancel", json=named)).status_code == 204
    gate.open.set()
    assert endings(await site.stored(path, turns=2)) == ["final", "final"]


@everywhere
@pytest.mark.parametrize("field", ["turn", "messageId"])
async def test_a_stop_ends_the_turn_that_it_names_and_the_queue_goes_on(bench, site, field):
    path, _, _ = await second_turn_running(bench, site)
    await site.send(path, "Third")
    user = [event for event in (await site.client.get(f"{path}/transcript")).json() if event["type"] == "user"][1]
    await site.client.post(f"{path}/cancel", json={field: user["seq" if field == "turn" else field]})
    assert endings(await site.stored(path, turns=3)) == ["final", "cancelled", "final"]


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
async def test_a_stop_that_names_no_turn_of_the_conversation_is_refused(bench, site):
    path, _, _ = await second_turn_running(bench, site)
    for named in ({"turn": 2}, {"turn": 99}, {"turn": 0}, {"messageId": "never-sent"}, {"turm": 1}):
        refused = await site.client.post(f"{path}/cancel", json=named)
        assert refused.json()["error"]["code"] == "invalid_input", named
    assert (await site.client.get(path)).json()["state"] == "running"


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
async def test_a_message_that_is_held_up_by_a_full_disk_can_be_stopped(site, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("skillseam.conversations.turns.make_folders", no_room)
    path = await site.new()
    async with site.stream(path) as stream:
        await site.send(path, "One")
        assert "held up" in (await stream.until("progress"))[-1]["text"]
        await site.client.post(f"{path}/cancel")
        await stream.until("cancelled")
    assert (await site.client.get(path)).json()["state"] == "idle"


@pytest.mark.parametrize("backend", ["team"], indirect=True)
async def test_a_signal_that_reaches_a_worker_late_spares_its_turn_which_can_still_be_stopped(
    backend, bench, site, monkeypatch
):
    from skillseam.team.temporal import worker

    heard, goes_on = asyncio.Event(), worker._goes_on
    monkeypatch.setattr(worker, "_goes_on", lambda *args: heard.set() or goes_on(*args))
    path, _, gate = await second_turn_running(bench, site)
    temporal = await Client.connect(backend["SKILLSEAM_TEMPORAL_ADDRESS"])
    key = ConversationSpec("local", path.rpartition("/")[2]).key
    await temporal.get_workflow_handle(f"conversation-{key}").signal("stop", 1)
    await asyncio.wait_for(heard.wait(), 60)
    await site.send(path, "Third")
    assert not gate.cancelled
    await site.client.post(f"{path}/cancel")
    assert endings(await site.stored(path, turns=3)) == ["final", "cancelled", "final"]
