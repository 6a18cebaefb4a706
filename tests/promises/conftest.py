import hashlib
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from promises.keeping import ARCHIVES, SECRET_KEY, team_of, unpack
from support.team import settings_for
from support.web import Site

from skillseam import Runtime


def pytest_generate_tests(metafunc):
    """A module's tests open its `FIRST_HOME`, alone and as a team's. The full trials open each later one too."""
    if "kept" in metafunc.fixturenames and "kept" not in str(list(metafunc.definition.iter_markers("parametrize"))):
        archives = ARCHIVES[metafunc.module.FIRST_HOME :][: None if metafunc.config.getoption("--full-trials") else 1]
        places = [(archive, stores) for archive in archives for stores in ("sqlite", "files")]
        metafunc.parametrize("kept", places, indirect=True, ids=lambda place: f"{place[0].name[:-7]}-{place[1]}")


class Kept:
    """A copy of a release's home, and what its database held before this release opened it."""

    def __init__(self, archive, folder):
        unpack(archive, folder)
        self.archive, self.home = archive, folder / "home"
        self.tokens = json.loads((folder / "tokens.json").read_text())
        self.paths, self.events = {}, {}
        """By title: the conversation's route, and its events."""
        query = "select title, id, body from events join conversations on key = conversation order by seq"
        with closing(sqlite3.connect(self.home / "skillseam.db")) as database:
            for title, conversation, body in database.execute(query):
                self.paths[title] = f"/api/conversations/{conversation}"
                self.events.setdefault(title, []).append(json.loads(body))
            self.project = folder / "project"
            with database:
                database.execute("update conversations set workspace = ? where workspace not null", [str(self.project)])
        # A bound folder's history goes by its path, which a test cannot keep.
        for history in self.home.glob("history/*/folders/*"):
            history.rename(history.with_stem(hashlib.sha256(os.fsencode(self.project)).hexdigest()[:16]))

    def become_a_team(self, variables):
        """Only what each machine has of its own stays in the home."""
        import psycopg
        from obstore.store import S3Store

        unpack(team_of(self.archive), folder := self.home.parent)
        for name in ("skillseam.db", "keys.json"):
            (self.home / name).unlink()
        for name in ("conversations", "skills"):
            shutil.rmtree(self.home / name)
        with psycopg.connect(variables["SKILLSEAM_DATABASE_URL"]) as database:
            database.execute((folder / "database.sql").read_text())
            database.execute("update public.conversations set workspace = %s where workspace > ''", [str(self.project)])
        bucket = S3Store.from_url(variables["SKILLSEAM_FILES_URL"])
        for blob in filter(Path.is_file, (folder / "bucket").rglob("*")):
            bucket.put(blob.relative_to(folder / "bucket").as_posix(), blob.read_bytes())


@pytest.fixture
def kept(request, bench, monkeypatch):
    archive, stores = request.param
    kept = Kept(archive, bench.root / "moved 到 here")
    tools = [{"name": "entry", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]
    monkeypatch.setenv("SKILLSEAM_HOME", str(kept.home))
    monkeypatch.setenv("KEPT_PYTHON", sys.executable)
    monkeypatch.setenv("KEPT_SERVER", str(Path(__file__).parents[1] / "tools" / "mcp" / "plain_server.py"))
    monkeypatch.setenv("KEPT_TOOLS", str(bench.file("tools.json", json.dumps(tools))))
    monkeypatch.setenv("SKILLSEAM_HISTORY_DAYS", "36500")
    with settings_for(stores) as variables:
        if stores == "files":
            for name, value in (variables | {"SKILLSEAM_SECRET_KEY": SECRET_KEY}).items():
                monkeypatch.setenv(name, value)
            kept.become_a_team(variables)
        yield kept


@pytest.fixture
async def opened(kept, bench):
    """The server on that home, with nothing but the home's own settings."""
    async with Runtime(project=bench.root) as runtime:
        runtime.seams.register_llm_service("global", bench.model)
        site = await Site(runtime).start()
        yield site
        await site.stop()
