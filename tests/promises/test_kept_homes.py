"""Each release's home, as `make_home.py` left it, opens whole from wherever it is copied, and so does a team's."""

import hashlib
import json
import lzma
import re
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import product
import pytest
from alembic import command
from alembic.config import Config
from promises.keeping import ARCHIVES, HOMES, SECRET_KEY, team_of, unpack
from sqlalchemy import create_engine
from support.scripted import call, text_of

from skillseam import Runtime
from skillseam.manage.home.backup import copy_in
from skillseam.protocol.events import Stored
from skillseam.store.database import MIGRATIONS
from skillseam.store.tables import REVISION

FIRST_HOME = 0
FEES, LOG, PASSAGE, BOBS = "What do the fees come to?", "Keep this log", "Plan the passage", "Bob's own question"
RUN = call("shell_run", command="python3 scripts/main.py", skill="tides")
OLDER = [name[:4] for path in sorted(MIGRATIONS.glob("versions/*.py")) if (name := path.name)[:4] != REVISION]


def holds(now, then, home):
    """All that was stored is there. Fields may be added, and a file's path may follow the home."""
    if isinstance(then, dict):
        shown = then.keys() - {"_templates"}  # Those only say how to translate the text beside them.
        return all(key in now and holds(now[key], then[key], home) for key in shown)
    if isinstance(then, list):
        return len(now) == len(then) and all(holds(*pair, home) for pair in zip(now, then, strict=True))
    return now == then or (isinstance(then, str) and now == then.replace("/former/home", str(home)))


def of_the_first_release(kept, entries, count):
    """A later home has more before these, which `test_kept_long_jobs.py` looks at."""
    return entries if kept.archive == ARCHIVES[0] else entries[-count:]


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()[:8]


async def got(client, path):
    response = await client.get(path)
    assert response.status_code == 200, response.text
    return response


async def next_turn(site, bench, kept, title, text, *steps):
    bench.model.steps = list(steps)
    await site.send(kept.paths[title], text)
    events = await site.stored(kept.paths[title], after=len(kept.events[title]))
    assert events[-1]["type"] == "final", events[-1]
    return [event["result"] for event in events if event["type"] == "tool_result"]


def test_this_release_has_a_home_and_none_holds_a_path_of_its_maker():
    assert (HOMES / f"{version('skillseam')}.tar.xz").exists(), "Make it as make_home.py says."
    for archive in (*ARCHIVES, *map(team_of, ARCHIVES)):
        content = lzma.decompress(archive.read_bytes())
        assert not re.findall(rb"""["'\s\0]/(?:home|root|Users|tmp/tmp|var|private|work)\b\S*""", content), archive


@pytest.mark.parametrize("kept", [(ARCHIVES[-1], "sqlite")], indirect=True)
def test_the_latest_home_has_every_kind_of_event(kept):
    kinds = {kind for kind, shape in product.events().items() if issubclass(shape, Stored)}
    lacking = kinds - {event["type"] for events in kept.events.values() for event in events}
    # A new kind enters the home of the release that brings it, and until then the changelog names it.
    unreleased = (Path(__file__).parents[2] / "CHANGELOG.md").read_text().partition("## Unreleased")[2]
    assert [kind for kind in lacking if f"`{kind}`" not in unreleased.partition("\n## ")[0]] == []


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
async def test_a_teams_backup_is_restored_with_its_keys(archive, bench, monkeypatch):
    unpack(team_of(archive), bench.root)
    monkeypatch.setenv("SKILLSEAM_SECRET_KEY", SECRET_KEY)
    runtime = bench.runtime()
    await copy_in(runtime.settings, runtime.stores, bench.root / "backup")
    keys = [saved["installed:tides"]["TIDES_KEY"] for saved in runtime.stores.secrets.everything().values()]
    assert sorted(keys) == ["the-key-of-ada", "the-key-of-bob"]
    assert {FEES, LOG, PASSAGE} <= {info.title for info in runtime.conversations()}


async def test_every_conversation_is_listed_whole_and_can_be_shown(kept, opened, bench):
    listed = (await got(opened.client, "/api/conversations")).json()
    listed = of_the_first_release(kept, listed, 3)
    assert [(one["title"], one["agent"]) for one in listed] == [(PASSAGE, "clerk"), (LOG, None), (FEES, None)]
    for title in (PASSAGE, LOG, FEES):
        events = (await got(opened.client, f"{kept.paths[title]}/transcript")).json()
        assert holds(events, kept.events[title], kept.home)
        assert title in (await got(opened.client, f"{kept.paths[title]}/export")).text
    found = await got(opened.client, "/api/conversations?q=friday+booked")
    assert [one["title"] for one in found.json()] == [FEES]
    shown = bench.command("conversations", "show", listed[-1]["id"])
    assert "Booked for Friday." in shown.stdout and str(kept.home) in shown.stdout + shown.stderr


async def test_attachments_and_artifacts_are_where_their_events_say(kept, opened, bench):
    path = kept.paths[FEES]
    assert (await got(opened.client, f"{path}/files/季度 fees.csv")).text == "Harbour,Fee\nDover,120\nCork,80\n"
    events = await opened.runtime.conversation(path.rpartition("/")[2]).events()
    [made] = [event for event in events if event.type == "tool_result" and event.result.artifacts]
    assert (await got(opened.client, f"{path}/artifacts/{made.tool_call_id}/0")).text == "High water is 6.1 m.\n"
    await next_turn(opened, bench, kept, FEES, "Thank you")  # A team's machine fetches the files for a turn.
    assert Path(made.result.artifacts[0].path).read_text() == "High water is 6.1 m.\n"
    assert Path(events[0].attachments[0].path).read_text().startswith("Harbour")


async def test_a_next_turn_has_the_history_the_files_the_settings_and_the_mcp_server(kept, opened, bench):
    attached = kept.events[FEES][0]["attachments"][0]["id"]
    query = call("table_query", file=attached, sql="select max(Fee) from t")
    fees, entry = await next_turn(opened, bench, kept, FEES, "The dearest?", query, call("mcp__log__entry"))
    assert fees["structuredData"]["rows"] == [[120]] and "entry ran" in json.dumps(entry)
    request = bench.model.requests[0]
    assert request.model == "scripted:kept"
    assert all(said in text_of(request) for said in ("Give heights in metres.", "They come to 200.", "Friday"))


async def test_a_compacted_conversation_goes_on_from_its_summary(kept, opened, bench):
    [read] = await next_turn(opened, bench, kept, LOG, "The wind?", call("file_read", path="log.txt"))
    assert "The wind is west." in json.dumps(read)
    assert all(said in bench.model.requests[0].messages[1].text for said in ("In short.", "log.txt", "notes.txt"))


async def test_the_waiting_question_is_answered_and_then_the_queued_message(kept, opened, bench):
    path = kept.paths[PASSAGE]
    assert bench.command("home", "tidy").stdout == "Nothing is past its time.\n"
    state = (await got(opened.client, path)).json()
    assert (state["state"], state["question"]["options"]) == ("waiting", ["Cork", "Dover"])
    assert [message["text"] for message in state["queued"]] == ["Then read this"]

    bench.model.steps = ["To Cork, then.", call("file_read", path="crew.txt"), "You have four."]
    assert (await opened.client.post(f"{path}/answers", json={"text": "Cork"})).status_code == 204
    events = await opened.stored(path, turns=2, after=len(kept.events[PASSAGE]))
    assert [event["text"] for event in events if event["type"] == "final"] == ["To Cork, then.", "You have four."]
    said = text_of(bench.model.requests[-1])
    assert all(text in said for text in ("harbour's clerk", "The user answered: Cork", "Four hands."))


async def test_the_installed_skill_has_its_lock_overlay_key_grants_and_own_home(kept, opened, bench):
    [locked] = of_the_first_release(kept, (await got(opened.client, "/api/installs")).json(), 1)
    assert (locked["name"], locked["source"], locked["version"]) == ("tides", "clawhub:harbour/tides", "1.0.0")
    skill = (await got(opened.client, "/api/skills/tides")).json()
    assert (skill["displayName"], skill["preflight"]["status"]) == ("Tide tables", "ready")
    assert [grant["target"] for grant in skill["grants"]] == ["api.tides.example", "charts.example"]
    assert not (await got(opened.client, "/api/skills/web-search")).json()["enabled"]

    [ran] = await next_turn(opened, bench, kept, FEES, "Once more", RUN)
    assert ran["structuredData"]["stdout"] == f"Run 2 with {digest('the-key-of-ada')}\n"


async def test_a_script_is_found_at_the_path_that_the_history_gives_it(kept, opened, bench):
    loaded = next(
        event["result"] for event in kept.events[FEES] if event.get("status") and event["toolName"] == "skill_use"
    )
    script = f"{loaded['structuredData']['skillDir']}/scripts/main.py"
    [ran] = await next_turn(opened, bench, kept, FEES, "Once more", call("shell_run", command=f"python3 {script}"))
    assert ran["ok"], ran


async def test_each_token_opens_its_own_users_data(kept, opened, bench):
    assert opened.token == kept.tokens["server"]
    async with opened.client_with(kept.tokens["ada"]) as ada, opened.client_with(kept.tokens["eve"]) as eve:
        assert (await got(ada, "/api/me")).json()["admin"] and await got(ada, kept.paths[FEES])
        assert (await ada.get(kept.paths[BOBS])).status_code == 404
        assert (await eve.get("/api/me")).status_code == 401
    await opened.client.aclose()
    opened.client = opened.client_with(kept.tokens["bob"])
    assert holds((await got(opened.client, f"{kept.paths[BOBS]}/transcript")).json(), kept.events[BOBS], kept.home)
    [ran] = await next_turn(opened, bench, kept, BOBS, "The tides?", RUN)
    assert ran["structuredData"]["stdout"] == f"Run 1 with {digest('the-key-of-bob')}\n"


async def test_the_audit_trail_is_whole(kept, opened):
    trail = [(entry["action"], entry["user"]) for entry in (await got(opened.client, "/api/audit")).json()]
    assert of_the_first_release(kept, trail, 8)[::-1] == [
        ("skill_installed", ""),
        *(("user_added", name) for name in ("ada", "bob", "eve")),
        ("user_removed", "eve"),
        *(("key_saved", name) for name in ("ada", "bob")),
        ("granted", "ada"),
    ]


def in_both(database, query):
    return [name for (name,) in database.execute(f"{query.format('main')} intersect {query.format('kept')}")]


def rows_of(database, table, columns):
    return database.execute(f"select {columns} from {table} order by {columns}").fetchall()


@pytest.mark.parametrize("kept", [(ARCHIVES[0], "sqlite")], indirect=True, ids=["first"])
@pytest.mark.parametrize("revision", OLDER)
async def test_a_database_of_an_older_revision_migrates_whole(kept, bench, revision):
    """It is built by the migrations up to that revision, and holds all of the kept rows that it has room for."""
    path, written = kept.home / "skillseam.db", {}
    full = path.rename(bench.root / "full.db")
    with (engine := create_engine(f"sqlite:///{path}")).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, revision)
    engine.dispose()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("attach ? as kept", (str(full),))
        tables = in_both(database, "select name from {}.sqlite_master where type = 'table'")
        for table in set(tables) - {"alembic_version"}:
            names = in_both(database, f"select name from pragma_table_info('{table}', '{{}}')")
            columns = ", ".join(f'"{name}"' for name in names)
            database.execute(f"insert into main.{table} ({columns}) select {columns} from kept.{table}")
            written[table, columns] = rows_of(database, f"main.{table}", columns)

    async with Runtime(project=bench.root) as runtime:
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("select * from alembic_version").fetchall() == [(REVISION,)]
            assert {place: rows_of(database, *place) for place in written} == written
        assert {table for (table, _), rows in written.items() if rows} >= {"events", "grants", "disabled_skills"}
        runtime.seams.register_llm_service("global", bench.model)
        chat = runtime.conversation(next(info.id for info in runtime.conversations() if info.title == FEES))
        assert holds([event.to_json() for event in await chat.events()], kept.events[FEES], kept.home)
        assert (await bench.turn(chat, "Thanks"))[-1].type == "final"
