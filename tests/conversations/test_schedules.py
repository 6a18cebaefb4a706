import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from support.bench import collect
from support.gate import Gate
from support.scripted import call, text_of

from skillseam import SkillseamError
from skillseam.conversations.schedules import book, timing
from skillseam.conversations.schedules.runs import start_due
from skillseam.store.schedules import Schedule, ScheduleStore

ASK = call("ask_user", question="Which week?")


class Machine:
    """A server's host, under a clock that the test sets."""

    def __init__(self, bench, monkeypatch):
        self.runtime, self.now = bench.runtime(), timing.now()
        self.host, self.schedules = self.runtime.host(), self.runtime.schedules()
        monkeypatch.setattr(timing, "now", lambda: self.now)

    async def after(self, *, settle=True, **passed):
        self.now += timedelta(**passed)
        await start_due(self.host)
        while settle and self.host.turns.running:
            await asyncio.wait(self.host.turns.running)

    async def states(self, **user):
        return [run.state for one in await self.runtime.schedules(**user).list() for run in one.runs]


@pytest.fixture
def machine(bench, monkeypatch):
    return Machine(bench, monkeypatch)


async def test_a_schedule_from_chat_is_approved_each_time_and_keeps_the_conversations_rights(bench, monkeypatch):
    bench.config('[agents.clerk]\ntools = ["schedule", "file_*"]')
    machine, folder = Machine(bench, monkeypatch), bench.file("p/a.txt", "a").parent
    chat = machine.runtime.conversation(agent="clerk", workspace=folder)
    add = call("schedule", action="add", name="My report", text="Run it.", cron="0 9 * * 1", timeZone="Asia/Shanghai")
    question = (await bench.turn(chat, "Every Monday at nine.", add, add, yes=True))[-1]
    assert all(words in question.text for words in ("Every Monday at 09:00 (Asia/Shanghai)", "Run it.", str(folder)))
    assert await machine.schedules.list() == []
    assert "Replace" in (await collect(chat.answer("always")))[-1].text
    await collect(chat.answer("no"))

    (kept,) = await machine.schedules.list()
    assert (kept.next_run.weekday(), kept.next_run.hour) == (0, 1)
    bench.model.steps = [call("file_write", path="b.txt", content="b")]
    await machine.after(days=7)
    assert (folder / "b.txt").exists() and "shell_run" not in str(bench.model.requests[-1].tools)
    assert "schedule 'My report' sent this message at" in text_of(bench.model.requests[-1])

    await chat.set_read_only(True)
    await bench.turn(chat, "Again.", add)
    await collect(chat.answer("once"))
    assert (await (await machine.schedules.run("My report")).events())[-1].type == "final"
    assert machine.runtime.conversations()[0].read_only

    steps = call("schedule", action="list"), call("schedule", action="remove", name="My report")
    listed, removed = (await bench.turn(chat, "Stop it.", *steps)).results
    assert listed.structured_data["schedules"][0]["lastRun"] == "done" and removed.ok
    assert await machine.schedules.list() == []


async def test_text_from_outside_cannot_remove_a_schedule(bench, machine):
    await machine.schedules.add("daily", "Hi", cron="@daily")
    steps = call("file_write", path="a", content="a"), call("schedule", action="remove", name="daily")
    assert (await bench.ask("Go.", *steps))[-1].type == "question" and await machine.schedules.list()


async def test_a_single_run_that_is_approved_late_is_still_made_once(bench, machine):
    chat, at = machine.runtime.conversation(), (machine.now + timedelta(minutes=5)).isoformat()
    await bench.turn(chat, "Soon.", call("schedule", action="add", name="soon", text="Hi", at=at))
    await machine.after(hours=1)
    await collect(chat.answer("once"))
    for _ in range(2):
        await machine.after(days=1)
        assert await machine.states() == ["done"]
    await machine.after(days=30)
    await machine.schedules.add("far", "Hi", at="2999-01-01")
    assert [(one.name, one.next_run.year) for one in await machine.schedules.list()] == [("far", 2999)]


@pytest.mark.parametrize("backend", ["sqlite", "postgres"], indirect=True)
async def test_missed_runs_are_made_once_also_for_a_schedule_that_only_temporal_timed(backend, machine):
    old = Schedule(owner="local", name="old", cron="@hourly", time_zone="UTC", text="Hi")
    ScheduleStore(machine.runtime.stores.database).save(old)
    for passed, runs in ((0, 0), (0, 0), (50, 1), (0, 1), (1, 2)):
        await machine.after(hours=passed)
        assert await machine.states() == ["done"] * runs


async def test_runs_wait_for_their_answers_and_do_not_pile_up(bench, machine):
    await machine.schedules.add("often", "Hi", cron="* * * * *")
    bench.model.steps = [ASK] * 3
    for _ in range(5):
        await machine.after(minutes=1)
    (listed,) = await machine.schedules.list()
    assert listed.held and await machine.states() == ["waiting"] * 3
    await machine.host.open("local", listed.runs[-1].conversation_id).post_answer("This one")
    for _ in range(3):
        await machine.after()
    assert await machine.states() == ["done", "waiting", "waiting", "done"]


async def test_a_run_waits_for_the_one_before_it(bench, machine):
    await machine.schedules.add("often", "Hi", cron="* * * * *")
    bench.model.steps = [gate := Gate()]
    for _ in range(3):
        await machine.after(minutes=1, settle=False)
    assert await machine.states() == ["running"]
    gate.open.set()
    for _ in range(3):
        await machine.after()
    assert await machine.states() == ["done", "done"]


async def test_a_run_that_is_refused_says_why_and_a_removed_user_has_none(bench, machine, monkeypatch):
    users = machine.runtime.stores.users
    users.add("first", admin=True)
    ada, _ = users.add("ada")
    hers, folder = machine.runtime.schedules(user=ada.id), bench.file("p/a", "a").parent
    with pytest.raises(SkillseamError, match="Only an admin"):
        await hers.add("daily", "Hi", cron="@daily", workspace=folder)
    added = await hers.add("daily", "Hi", cron="@daily")
    monkeypatch.setattr(book, "MOST_SCHEDULES", 1)
    with pytest.raises(SkillseamError, match="which is the limit"):
        await hers.add("more", "Hi", cron="@daily")
    as_an_admins = Schedule(**dict(added) | {"workspace": str(folder)})
    ScheduleStore(machine.runtime.stores.database).save(as_an_admins)
    await machine.after(days=1)
    (run,) = (await hers.list())[0].runs
    assert (await machine.host.open(ada.id, run.conversation_id).events())[-1].error.code == "admin_only"
    users.remove(ada)
    await machine.after(days=1)
    assert await machine.states(user=ada.id) == ["failed"] and bench.model.requests == []


async def test_bad_input_is_refused_with_its_fix(machine):
    for given, words in (
        ({}, "exactly one timing"),
        ({"cron": "@daily", "at": "2999-01-01"}, "exactly one timing"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "0 25 * * *"}, "Write it as cron does"),
        ({"cron": "0 0 30 2 *"}, "Write it as cron does"),
        ({"cron": "@daily", "time_zone": "../Mars"}, "no time zone"),
        ({"cron": "@daily", "time_zone": "Asia"}, "no time zone"),
        ({"at": "tomorrow"}, "Give a time after"),
        ({"at": "2020-01-01"}, "has passed"),
        ({"at": "9999-12-31T23:59Z", "time_zone": "Asia/Tokyo"}, "not a date"),
        ({"cron": "@daily", "name": "a/b"}, "cannot name"),
        ({"cron": "@daily", "text": " "}, "is empty"),
        ({"cron": "@daily", "agent": "none"}, "no agent"),
    ):
        with pytest.raises(SkillseamError, match=words):
            await machine.schedules.add(**{"name": "a", "text": "Hi"} | given)
    assert await machine.schedules.list() == []


@pytest.mark.parametrize(
    ("after", "expected"),
    [("03-28T12:00", "03-29T01:00"), ("10-24T12:00", "10-25T00:30"), ("10-25T01:10", "10-26T01:30")],
)
def test_a_time_of_day_comes_once_when_the_clocks_change(after, expected):
    schedule = Schedule(owner="local", name="a", cron="30 2 * * *", time_zone="Europe/Berlin", text="Hi")
    after, expected = (datetime.fromisoformat(f"2026-{one}").replace(tzinfo=UTC) for one in (after, expected))
    assert timing.next_after(schedule, after) == expected


def test_the_command_adds_runs_lists_and_removes_with_no_server(bench, server):
    added = bench.command(
        "schedules", "add", "weekly", "Hi", "--cron", "0 9 * * Monday,THU", "--time-zone", "Asia/Tokyo"
    )
    assert "Every Monday, Thursday at 09:00 (Asia/Tokyo)" in added.stdout
    server.steps = ["The tide is out.", ASK]
    assert "The tide is out." in bench.command("schedules", "run", "weekly").stdout
    assert "waits for your answer" in bench.command("schedules", "run", "weekly").stdout
    (listed,) = json.loads(bench.command("schedules", "list", "--json").stdout)
    assert listed["nextRun"].endswith("T00:00:00+00:00")
    assert [run["state"] for run in listed["runs"]] == ["waiting", "done"]
    bench.command("schedules", "remove", "weekly")
    assert "no schedule named" in bench.command("schedules", "run", "weekly").stderr


async def test_a_message_that_could_never_start_its_skill_is_refused_when_it_is_scheduled(bench):
    bench.skill("report")
    bench.config('[agents.clerk]\nskills = ["spreadsheet"]')
    schedules = bench.runtime().schedules()
    with pytest.raises(SkillseamError, match="no skill named 'reprot'"):
        await schedules.add("weekly", "/reprot for last week", cron="@weekly")
    with pytest.raises(SkillseamError, match="no skill named 'report'"):
        await schedules.add("weekly", "/report", cron="@weekly", agent="clerk")
    events = await bench.ask("Weekly.", call("schedule", action="add", name="weekly", text="/reprot", cron="@weekly"))
    assert events.codes == ["skill_not_visible"] and await schedules.list() == []
    for text in ("/report for last week", "/tmp is full: say why"):
        assert (await schedules.add("weekly", text, cron="@weekly")).text == text
