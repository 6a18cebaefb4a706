import sqlite3
from contextlib import closing

import pytest

from skillseam.conversations.parts import parts_token
from skillseam.packages.manager import _name_for, folders_of
from skillseam.protocol.permission import Permission
from skillseam.skills.service import library_token


@pytest.mark.parametrize("way", ["in place", "copied"])
async def test_what_was_saved_under_an_installed_skills_path_stays_its_own(bench, monkeypatch, way):
    def skill_in(runtime):
        return next(one for one in runtime.resources.use(library_token).scan().skills if one.skill_key == "mail")

    (bench.home / "skills").mkdir(parents=True)
    folder = bench.skill("mail").rename(bench.home / "skills" / "mail")
    parts = (runtime := bench.runtime()).resources.use(parts_token)
    old, wanted = skill_in(runtime).model_copy(update={"origin": str(folder)}), Permission(kind="browser")
    parts.secrets.save("local", old, "MAIL_TOKEN", "the-saved-value")
    parts.choices("local").grant(old, [wanted])
    parts.choices("local").set_enabled(old, False)
    (bench.home / "homes" / "someone" / _name_for(old.origin) / "login").mkdir(parents=True)
    await runtime.aclose()
    with closing(sqlite3.connect(bench.home / "skillseam.db")) as database:
        database.executescript("drop table users; drop table sealed_keys; drop table audit; drop table sessions")
        database.executescript("update alembic_version set version_num = '0004'")

    home = bench.home
    if way == "copied":
        monkeypatch.setenv("SKILLSEAM_HOME", str(home := bench.root / "new"))
        assert bench.command("home", "copy", "--from", bench.home).returncode == 0
    parts = (runtime := bench.runtime()).resources.use(parts_token)
    assert parts.secrets.for_skill("local", skill_in(runtime)) == {"MAIL_TOKEN": "the-saved-value"}
    assert parts.secrets.for_skill("local", old) == {}
    assert parts.choices("local").granted(skill_in(runtime)) == [wanted]
    assert parts.choices("local").disabled_origins() == {"installed:mail"}
    assert [path.name for one in folders_of(home, "installed:mail") for path in one.iterdir()] == ["login"]
