"""A store that goes away and comes back, and turns that could otherwise never end."""

import asyncio
import logging
import random
from urllib.parse import urlsplit

import pytest
from support.relay import Relay
from support.scripted import call
from temporalio.client import Client

from skillseam import Text, tool
from skillseam.manage.home.retention import sweep_copies


def kinds(events):
    return [event["type"] for event in events if event["type"] not in ("thinking", "usage")]


def codes(events):
    return [(event["result"]["error"] or {"code": "ok"})["code"] for event in events if "result" in event]


@pytest.fixture
def relayed(backend, monkeypatch):
    """Puts a relay in front of the server that a variable names."""
    relays = []

    def start(variable):
        address = urlsplit(backend[variable])
        relays.append(relay := Relay(address.port))
        monkeypatch.setenv(variable, backend[variable].replace(f":{address.port}", f":{relay.port}"))
        return relay

    monkeypatch.setattr("skillseam.store.bucket.RETRY_SECONDS", 1)
    yield start
    for relay in relays:
        relay.close()


async def held_up(caplog, times=1):
    async with asyncio.timeout(120):
        while sum("held up" in record.message for record in caplog.get_records("call")) < times:
            await asyncio.sleep(0.05)


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "SKILLSEAM_DATABASE_URL"])
async def test_a_turn_waits_out_a_store_that_is_down_and_repeats_no_call(relayed, bench, serve, caplog, variable):
    relay, runs = relayed(variable), []

    @tool
    def work() -> str:
        """Makes a file, and loses the store."""
        runs.append(1)
        next(bench.root.glob("worker-0/conversations/*/workspace")).joinpath("made.txt").write_text("x")
        relay.down()
        return "Made."

    site = await serve(tools=[work])
    bench.model.steps = [call("work")]
    await site.send(path := await site.new(), "Go")
    await held_up(caplog, 2)
    relay.up()
    events = await site.stored(path)
    assert kinds(events) == ["user", "tool_use", "tool_started", "notice", "tool_result", "final"]
    assert (codes(events), runs) == (["interrupted"], [1])
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


async def test_a_turn_can_be_stopped_while_the_file_store_is_down(relayed, bench, serve):
    relay = relayed("AWS_ENDPOINT_URL")
    first = await serve()
    bench.model.steps = [call("file_write", path="a.txt", content="a"), call("ask_user", question="More?")]
    await first.send(path := await first.new(), "Go")
    await first.stored(path)
    await first.stop()
    second = await serve()
    relay.down()
    await second.client.post(f"{path}/cancel")
    assert (await second.stored(path, turns=2))[-1]["type"] == "cancelled"


async def test_a_blob_that_is_gone_fails_the_turn_with_the_reason(backend, bench, serve):
    first = await serve()
    bench.model.steps = [call("file_write", path="a.txt", content="a")]
    made, uploaded = await first.new(), await first.new()
    await first.send(made, "Go")
    await first.stored(made)
    upload = await first.upload(uploaded, "b.txt", b"b")
    await first.runtime.stores.files.bucket.delete_all("conversations")
    await first.stop()
    second = await serve()
    await second.send(made, "Again")
    await second.send(uploaded, "Read it", attachments=[upload])
    for events in (await second.stored(made, turns=2), await second.stored(uploaded)):
        assert kinds(events)[-2:] == ["user", "error"]
        assert "missing from the file store" in events[-1]["error"]["message"]


@pytest.mark.parametrize(
    "odd",
    [
        "touch -t 240001010000 late.txt",
        "mkdir -p " + "/".join(random.Random(level).randbytes(100).hex() for level in range(24)),
        "mkdir -p " + "d/" * 1100,
    ],
    ids=["a far date", "a long path", "a deep folder"],
)
async def test_a_file_that_the_database_cannot_list_as_it_is_holds_nothing_up(backend, bench, serve, odd):
    site = await serve()
    bench.model.steps = [call("shell_run", command=f"echo kept > plain.txt; {odd}")]
    await site.send(path := await site.new(), "Go")
    events = await site.stored(path)
    assert (codes(events), events[-1]["type"]) == (["ok"], "final")
    assert (await site.client.get(f"{path}/files/plain.txt")).text == "kept\n"
    await site.send(path, "Again")
    assert (await site.stored(path, turns=2))[-1]["type"] == "final"
    await site.client.delete(path)
    await sweep_copies(site.worker.stores)
    assert list(bench.root.glob("worker-0/conversations/*")) == []


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
async def test_a_stranger_does_not_learn_the_address_of_a_database_that_is_down(relayed, serve):
    relay = relayed("SKILLSEAM_DATABASE_URL")
    site = await serve()
    relay.down()
    refused = await site.client.get("/api/me", headers={"Authorization": "Bearer wrong"})
    relay.up()
    assert refused.status_code == 503 and "127.0.0.1" not in refused.text


async def test_looking_for_lost_wakes_adds_nothing_to_a_running_workflow(backend, bench, serve):
    reached, go = asyncio.Event(), asyncio.Event()

    async def slow(request):
        reached.set()
        await go.wait()
        yield Text("Done.")

    site = await serve()
    bench.model.steps = [slow]
    await site.send(path := await site.new(), "One")
    await reached.wait()
    await site.send(path, "Two")
    host = site.server.config.app.state.host
    for _ in range(3):
        await host.wake_waiting()
    temporal = await Client.connect(backend["SKILLSEAM_TEMPORAL_ADDRESS"])
    history = await temporal.get_workflow_handle(f"conversation-{host.stores.conversations.due()[0]}").fetch_history()
    assert sum(event.HasField("workflow_execution_signaled_event_attributes") for event in history.events) == 2
    go.set()
    assert kinds(await site.stored(path, turns=2)) == ["user", "final"] * 2
