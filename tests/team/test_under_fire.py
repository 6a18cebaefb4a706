"""Two servers and two workers answer many conversations, while workers and a server are killed."""

import asyncio
import random
import re
import signal
from collections import Counter
from contextlib import suppress

import httpx2
from support.fleet import Fleet
from support.scripted import call
from temporalio.client import Client

AT_ONCE = 24
ENDINGS = ("final", "error", "cancelled")


def model_for(ledger):
    """Each message is answered by one command, which leaves a line where no rollback reaches, and makes a file."""

    def reply_to(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return "Done."
        mark = re.findall(r"private-words-[\w-]+", last["content"])[-1]
        held = f"while [ -e {ledger.with_name('hold')} ]; do sleep 0.1; done"
        return call("shell_run", command=f"echo {mark} >> {ledger}; {held}; cat given.txt > {mark}.txt")

    return reply_to


class Trial:
    def __init__(self, fleet, servers, count):
        self.fleet, self.servers, self.count = fleet, servers, count
        self.random, self.places = random.Random(7), asyncio.Semaphore(AT_ONCE)
        self.talks, self.finished = [], set()

    async def request(self, method, path, **options):
        """As behind a load balancer: any server, and again if that one has gone."""
        while True:
            with suppress(httpx2.TransportError):
                url = self.random.choice(self.servers).url
                return (await self.fleet.client.request(method, url + path, **options)).raise_for_status()
            await asyncio.sleep(0.1)

    async def converse(self, number):
        async with self.places:
            path = "/api/conversations/" + (await self.request("POST", "/api/conversations")).json()["id"]
            upload = await self.request("POST", f"{path}/attachments?name=given.txt", content=f"given {number}")
            # Every fourth gets a second message while its first turn runs.
            marks = [f"private-words-{number}-{turn}" for turn in range(1 if number % 4 else 2)]
            for mark in marks:
                files = [upload.json()["id"]] if mark == marks[0] else []
                await self.request("POST", f"{path}/messages", json={"id": mark, "text": mark, "attachments": files})
            while (await self.request("GET", path)).json()["state"] != "idle":
                await asyncio.sleep(0.5)
            self.finished.add(number)
            return number, path, marks

    def begin(self, share):
        """Starts conversations, up to this share of all."""
        numbers = range(len(self.talks), round(share * self.count))
        self.talks += [asyncio.create_task(self.converse(number)) for number in numbers]

    async def reached(self, share):
        while len(self.finished) < share * self.count:
            await asyncio.sleep(0.05)


async def signal_in_mid_command(trial, share, worker, ledger, sign):
    """Holds new commands until this worker has begun a conversation's first, and gives that conversation."""
    (hold := ledger.with_name("hold")).touch()
    size = ledger.stat().st_size
    trial.begin(share)
    while True:
        begun = {int(mark.split("-")[2]) for mark in ledger.read_text()[size:].split() if mark.endswith("-0")}
        for file in worker.home.glob("conversations/*/workspace/given.txt"):
            with suppress(FileNotFoundError):
                if (number := int(file.read_text().removeprefix("given ") or -1)) in begun:
                    worker.process.send_signal(sign)
                    hold.unlink()
                    return trial.talks[number]
        await asyncio.sleep(0.05)


async def wreak_havoc(trial, workers, ledger):
    trial.begin(0.1)
    await trial.reached(0.1)
    await signal_in_mid_command(trial, 0.55, workers[0], ledger, signal.SIGKILL)
    workers[0] = await trial.fleet.worker()

    await trial.reached(0.2)
    await trial.servers[0].end()
    trial.servers[0] = await trial.fleet.server()

    await trial.reached(0.3)
    frozen = await signal_in_mid_command(trial, 1, workers[1], ledger, signal.SIGSTOP)
    await frozen  # The other worker has taken it over, so this one comes back late.
    workers[1].process.send_signal(signal.SIGCONT)

    await workers[0].end()
    workers[0] = await trial.fleet.worker()


async def test_every_accepted_message_is_answered_once_and_no_command_runs_twice(backend, server, tmp_path, trials):
    (tmp_path / "outside").mkdir()
    (ledger := tmp_path / "outside" / "ledger").touch()
    server.reply_to = model_for(ledger)
    async with asyncio.timeout(900), Fleet(tmp_path, f'[grants]\n"-" = ["folder_write:{ledger.parent}"]') as fleet:
        started = await asyncio.gather(fleet.server(), fleet.server(), fleet.worker(), fleet.worker())
        trial = Trial(fleet, started[:2], trials(40, 200))
        await wreak_havoc(trial, started[2:], ledger)
        held = await asyncio.gather(*trial.talks)

        runs, outcomes = Counter(ledger.read_text().split()), Counter()
        assert max(runs.values()) == 1
        for number, path, marks in held:
            events = (await trial.request("GET", f"{path}/transcript")).json()
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            turns = [event.get("messageId", event["type"]) for event in events if event["type"] in ("user", *ENDINGS)]
            assert turns == [step for mark in marks for step in (mark, "final")]
            results = [event for event in events if event["type"] == "tool_result"]
            assert [r["toolCallId"] for r in results] == [e["toolCallId"] for e in events if e["type"] == "tool_use"]
            for mark, result in zip(marks, results, strict=True):
                outcomes[outcome := (result["result"]["error"] or {"code": "ok"})["code"]] += 1
                for one in trial.servers if outcome == "ok" else ():
                    made = await fleet.client.get(f"{one.url}{path}/artifacts/{result['toolCallId']}/0")
                    assert (runs[mark], made.text) == (1, f"given {number}")
        assert set(outcomes) == {"ok", "interrupted"}

    temporal = await Client.connect(backend["SKILLSEAM_TEMPORAL_ADDRESS"])
    runs = temporal.list_workflows(f"TaskQueue = '{backend['SKILLSEAM_TEMPORAL_QUEUE']}'")
    histories = [b"".join(event.SerializeToString() for event in one.events) async for one in runs.map_histories()]
    assert len(histories) >= trial.count
    assert not any(b"private-words" in history for history in histories)
