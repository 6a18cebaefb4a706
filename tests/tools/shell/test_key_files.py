"""A file in which a command left its key stays that skill's own."""
# ruff: noqa: F811

import asyncio
from dataclasses import replace

import pytest
from support.waiting import until
from tools.shell_bench import bench, sandboxes, with_sandbox  # noqa: F401

from skillseam.protocol.capability import Need
from skillseam.tools.shell.key_files import KeyFiles

KEY = "made+up/key-4711"
SCRIPT = """import os, sys, time, urllib.parse
for name in sys.argv[1:]:
    if name == "wait":
        time.sleep(60)
    with open(name, "a") as file:
        file.write("plain" if "plain" in name else urllib.parse.quote_plus(os.environ["MAIL_TOKEN"]))
"""
RUN = "python3 scripts/run.py"


@pytest.fixture
def mail(bench):
    bench.vary(workspace=replace(bench.context.workspace, state=bench.state))
    skill = bench.skill("mail", {"scripts/run.py": SCRIPT}, needs=(Need(kind="env", name="MAIL_TOKEN", declared=True),))
    bench.secrets.save("local", skill, "MAIL_TOKEN", KEY)
    return skill


async def reads(bench, name):
    return "1174" in (await bench.run(f"rev {name}")).structured_data["stdout"]


@with_sandbox("best", "weak")
@pytest.mark.parametrize("bound", [False, True])
async def test_no_other_skill_reads_it_and_it_is_not_offered(bench, mail, bound):
    if bound:
        bench.bind({".gitignore": "ignored.log\n"})
    result = await bench.run(f"{RUN} session.json plain.txt ignored.log /tmp/session.json")
    assert [artifact.name for artifact in result.artifacts] == ["plain.txt"]
    assert len(result.structured_data["warnings"]) == 3
    assert (await bench.run(f"{RUN} session.json")).ok and await reads(bench, "session.json")
    assert not (await bench.run("cp session.json copy.json")).artifacts
    assert (bench.root / "session.json").read_text().count("4711") == 2

    for other in (bench.skill("other"), None):
        bench.vary(skill=other)
        assert not await reads(bench, "session.json ignored.log copy.json /tmp/session.json")
        assert "holds a skill's key" in (await bench.call("file_read", path="session.json")).summary
        assert await bench.stdout("echo new > new.txt; cat plain.txt") == "plain"


async def test_a_file_in_which_the_user_keeps_the_key_stays_theirs(bench, mail):
    bench.bind({"settings.yaml": f"token: {KEY}\n"})
    await bench.run(f"{RUN} settings.yaml")
    bench.bind({".gitignore": ".env\n", ".env": f"MAIL_TOKEN={KEY}\n"})
    await bench.run(f"{RUN} .env")
    assert not any(path.is_symlink() for path in bench.root.iterdir())


async def test_the_projects_env_file_stays_in_place_when_a_script_adds_its_key(bench, mail):
    bench.bind({".env": "PORT=80\nMAIL_TOKEN="})
    result = await bench.run(f"{RUN} .env")
    assert not result.artifacts and "every command" in result.structured_data["warnings"][0]
    assert not (bench.root / ".env").is_symlink()


async def test_a_saved_setting_moves_no_file(bench):
    bench.skill("deploy", {"scripts/run.py": "import os\nopen('a.txt', 'w').write(os.environ['CLUSTER'])"})
    bench.secrets.save("local", bench.context.skill, "CLUSTER", "prod-eu-west")
    assert [artifact.name for artifact in (await bench.run(RUN)).artifacts] == ["a.txt"]


async def test_it_is_set_apart_when_its_command_is_stopped(bench, mail):
    running = asyncio.create_task(bench.run(f"{RUN} session.json plain.txt wait"))
    await until((bench.root / "plain.txt").exists)
    running.cancel()
    await asyncio.wait([running])
    assert (bench.root / "session.json").is_symlink()


async def test_after_a_crash_it_is_set_apart_before_the_next_command(bench, mail):
    await KeyFiles(bench.context, bench.secrets, bench.state).watch(holds_keys=True)
    (bench.root / "session.json").write_text(KEY)
    bench.skill("other")
    assert not await reads(bench, "session.json")
    bench.vary(skill=mail)
    assert await reads(bench, "session.json")
