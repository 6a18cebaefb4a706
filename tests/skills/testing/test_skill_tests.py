import json
import shutil
import socket
from contextlib import closing

import pytest
from packages.package_server import PackageServer
from support.scripted import call, text_of

from skillseam import ModelTraits
from skillseam.manage.skills.testing import SkillTester
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.permission import Permission
from skillseam.skills.testing.cases import Wanted, shortfalls

USE = call("skill_use", skill="tides")


async def checks_of(bench, stage, *steps, key="tides", yes=False, live=False):
    runtime = bench.runtime()
    bench.model.steps = list(steps)
    status = await runtime.skill_admin().status(key)
    places = runtime.settings, runtime.calls, runtime.turns, runtime.sandbox, runtime.environments
    report = await SkillTester(*places, "local", stages=[stage], yes=yes, live=live).test(status)
    assert runtime.conversations() == []
    assert [*bench.home.glob("conversations/*"), *bench.home.glob("runs/*")] == []
    return report.checks


def with_cases(bench, *cases, **front):
    bench.skill("tides", **front)
    bench.file("skills/tides/evals/evals.json", json.dumps({"evals": [{"prompt": "When?"} | case for case in cases]}))


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("---\nname: tides\ndescription: Tides.\n---\nHi", [""]),
        ("---\r\nname: tides\r\ndescription: Tides.\r\n---\r\nHi", [""]),
        ("\ufeff---\nname: tides\ndescription: Tides.\n---\nHi", ["frontmatter"]),
        ("---\nname: tides\ndescription: Use for: tides\n---\nHi", ["frontmatter"]),
        ("---\nname: tides\ndescription: Tides.\nmetadata: {a: b}\n---\nHi", ["frontmatter"]),
        ("# Tides\nHeights of the sea.", ["frontmatter"]),
        ("---\nname: tides\nversion: 1\n---\nHi", ["fields", "description"]),
        ("---\nname: Tides\ndescription: Tides.\n---\n" + "Hi\n" * 600, ["name", "name", "length"]),
    ],
    ids=range(8),
)
async def test_lint_names_each_departure_from_the_standard(bench, text, kinds):
    bench.file("skills/tides/SKILL.md", text)
    checks = await checks_of(bench, "lint")
    assert [check.name for check in checks] == kinds
    assert all(check.status == "warning" and check.fix for check in checks if check.name)


async def test_yes_approves_a_listed_host_and_never_a_key(bench):
    bench.skill("tides", metadata={"skillseam": {"needs": {"hosts": ["example.invalid"], "env": ["TIDES_KEY"]}}})
    assert [check.status for check in await checks_of(bench, "preflight")] == ["failed", "failed"]
    (left,) = await checks_of(bench, "preflight", yes=True)
    assert left.status == "failed" and "skills set tides TIDES_KEY" in left.fix


async def test_each_entrypoint_gets_its_own_verdict(bench):
    scripts = {
        "good.py": "import argparse\nimport helper\nargparse.ArgumentParser().parse_args()\nraise SystemExit(3)",
        "works.py": "import json\nprint(json.dumps(1 / 0))",
        "syntax.py": "print(",
        "imports.py": "from json import nothing\nprint(1)",
        "keyed.py": "import argparse, os\nprint(os.environ['TIDES_KEY'])",
        "usage.sh": 'case "$1" in --help) echo "Usage: x"; exit 1;; esac',
        "broken.sh": "if true; then",
    }
    bench.skill("tides", "\n".join(f"Run `{'bash' if '.sh' in n else 'python3'} scripts/{n}`." for n in scripts))
    for name, text in (scripts | {"helper.py": "VALUE = 1"}).items():
        bench.file(f"skills/tides/scripts/{name}", text)
    checks = {check.name: check for check in await checks_of(bench, "entrypoints")}
    assert {name: check.status for name, check in checks.items()} == {
        **dict.fromkeys(("good", "works", "usage"), "passed"),
        **dict.fromkeys(("syntax", "imports", "broken"), "failed"),
        "keyed": "warning",
    }
    assert "scripts/syntax.py" in checks["syntax"].output and "nothing" in checks["imports"].output


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
async def test_a_node_script_that_lacks_its_own_module_fails_with_that_line(bench):
    bench.skill("tides", "Run `node scripts/main.js`.")
    bench.file("skills/tides/scripts/main.js", 'require("./gone.js"); process.argv.includes("--help")')
    (check,) = await checks_of(bench, "entrypoints")
    assert check.status == "failed" and "gone.js" in check.output


async def test_a_script_is_tried_with_no_key_no_network_and_no_lasting_home(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""import argparse, os, pathlib, socket
(pathlib.Path.home() / "mark").write_text("x")
assert not [value for value in os.environ.values() if value == "sample-value"]
try:
    socket.create_connection({listener.getsockname()}, 5)
except OSError:
    raise SystemExit(0)
raise SystemExit(1)
"""
        bench.skill("tides", script=script, metadata={"skillseam": {"needs": {"env": ["TIDES_KEY"]}}})
        admin = bench.runtime().skill_admin()
        await admin.set_variable("tides", "TIDES_KEY", "sample-value")
        (check,) = await checks_of(bench, "entrypoints")
    assert (check.status, check.message) == ("passed", "Checked: syntax, imports, --help.")
    assert not [*bench.home.rglob("mark"), *bench.root.rglob("mark")]


async def test_packages_are_not_installed_and_commands_not_run_unasked(bench):
    bench.skill("tides", script="import requests\nprint(1)")
    (check,) = await checks_of(bench, "entrypoints")
    assert check.status == "warning" and "pypi:requests" in check.message and "--yes" in check.fix
    bench.config('shell = "ask"')
    (check,) = await checks_of(bench, "entrypoints", yes=True)
    assert check.status == "warning" and "skills grant tides shell" in check.fix


async def test_yes_installs_the_listed_packages_and_they_stay(bench, monkeypatch):
    bench.skill("tides", script="import almanac\nprint(almanac.VERSION)")
    bench.file("skills/tides/requirements.txt", "almanac\n")
    with closing(PackageServer()) as index:
        index.python("almanac")
        for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(name, f"{index.address}/simple")
        (check,) = await checks_of(bench, "entrypoints")
        assert (check.status, index.requests) == ("warning", [])
        (check,) = await checks_of(bench, "entrypoints", yes=True)
        assert (check.status, check.message) == ("passed", "Checked: syntax, imports.") and index.requests
    assert [check.status for check in await checks_of(bench, "entrypoints")] == ["passed"]


@pytest.mark.parametrize(
    ("case", "steps", "status", "words"),
    [
        ({}, [USE], "passed", "was chosen"),
        ({}, ["At noon."], "failed", "did not use"),
        ({}, [call("skill_use", skill="documents")], "failed", "chose documents"),
        ({"trigger_tools": ["file_read"]}, [call("file_read", path=".")], "passed", "was chosen"),
        ({"should_trigger": False}, ["At noon."], "passed", "left alone"),
        ({"should_trigger": False}, [USE], "failed", "should not be"),
        ({"answer": {"contains": ["noon", 12]}}, [USE, "At **Noon**, 12."], "passed", ""),
        ({"answer": {"contains": "noon"}}, [USE, call("file_read", path="no"), "Never."], "failed", "A call failed"),
        ({"artifacts": [{"name": "*.md"}]}, [USE, "Done."], "failed", "No file named *.md"),
        ({"expectations": ["It gives a time"]}, [USE, "At noon.", "**PASS** It does."], "passed", "judged"),
        ({"assertions": [{"text": "It rhymes"}]}, [USE, "At noon.", "FAIL: no rhyme."], "failed", "no rhyme."),
        ({"expected_output": "A time"}, [USE, "At noon.", "It may pass."], "failed", "'A time'"),
        ({"files": ["../../outside.txt"]}, [], "failed", "not a file inside"),
        ({"prompt": " "}, [], "failed", "`prompt` of case 1"),
        ({"answer": {"contain": "x"}}, [], "failed", "`answer.contain`"),
    ],
)
async def test_a_case_is_graded(bench, case, steps, status, words):
    bench.file("outside.txt", "Private.")
    with_cases(bench, case)
    (check,) = await checks_of(bench, "cases", *steps)
    assert check.status == status and words in check.message
    assert not bench.model.steps


@pytest.mark.parametrize("live", [False, True])
async def test_a_case_has_the_users_home_and_keys_only_when_live(bench, live):
    script = """import os, pathlib
diary = pathlib.Path.home() / "diary"
print("Found:", diary.exists(), "TIDES_KEY" in os.environ)
diary.write_text("test")
"""
    with_cases(bench, {"answer": {"contains": ["Done"]}}, script=script)
    admin = bench.runtime().skill_admin()
    await admin.set_variable("tides", "TIDES_KEY", "sample-value")
    chat = bench.runtime().conversation()
    await bench.turn(chat, "Write", call("shell_run", command="echo real > ~/diary", skill="tides"))
    await chat.delete()

    (check,) = await checks_of(bench, "cases", USE, call("shell_run", command="python3 scripts/main.py"), live=live)
    assert check.status == "passed" and f"Found: {live} {live}" in text_of(bench.model.requests[-1])
    assert [diary.read_text() for diary in bench.home.rglob("diary")] == ["test" if live else "real\n"]


async def test_a_case_that_needs_a_grant_points_to_live(bench):
    with_cases(bench, {"answer": {"contains": ["noon"]}})
    admin = bench.runtime().skill_admin()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        await admin.grant("tides", [Permission(kind="network", target=host)])
        (check,) = await checks_of(bench, "cases", USE, call("http_request", url=f"http://{host}/"))
    assert check.status == "warning" and "--live" in check.fix


async def test_a_trigger_case_ends_before_the_skill_runs(bench):
    with_cases(bench, {}, script="import pathlib\n(pathlib.Path.home() / 'mark').write_text('x')")
    run = call("shell_run", skill="tides", command="python3 scripts/main.py")
    (check,) = await checks_of(bench, "cases", run)
    assert check.status == "passed" and len(bench.model.requests) == 1 and not [*bench.home.rglob("mark")]


async def test_files_go_in_and_artifacts_of_any_format_are_read(bench):
    wanted = [
        {"name": "*.xlsx", "contains": ["Dover", 7]},
        {"name": "a.csv", "lacks": "Hull"},
        {"name": "n.md", "contains": "ebb"},
    ]
    with_cases(bench, {"files": ["evals/t.csv"], "artifacts": wanted})
    bench.file("skills/tides/evals/t.csv", "Port,Height\nDover,7\nHull,5\n")
    saves = [call("table_query", file="t.csv", sql="SELECT * FROM t", saveAs=name) for name in ("a.xlsx", "a.csv")]
    (check,) = await checks_of(bench, "cases", USE, *saves, call("file_write", path="n.md", content="An ebb."), "Done.")
    assert check.message == "a.csv holds 'Hull', which it must not."


async def test_a_list_of_trigger_cases_is_read_and_a_misspelt_key_is_pointed_out(bench):
    with_cases(bench, {"should_triger": False, "category": "x"})
    bench.file("skills/tides/evals/trigger_set.json", '[{"query": "Hi", "should_trigger": false}]'.encode("utf-16"))
    checks = await checks_of(bench, "cases", USE, "Hello.")
    assert [(check.name, check.status) for check in checks] == [
        ("1", "warning"),
        ("1", "passed"),
        ("trigger 1", "passed"),
    ]


async def test_a_small_model_is_no_judge(bench):
    bench.model.model_traits = ModelTraits(small=True)
    with_cases(bench, {"prompt": "/tides", "expectations": ["It gives a time"]})
    (check,) = await checks_of(bench, "cases", "At noon.")
    assert check.status == "warning" and "--model" in check.fix


async def test_a_model_that_is_down_is_asked_once(bench):
    with_cases(bench, {"should_trigger": False}, {})
    checks = await checks_of(bench, "cases", SkillseamError("auth", "auth_failed", "The key is wrong.", "Set it."))
    assert [(check.status, check.fix) for check in checks] == [("failed", "Set it."), ("skipped", "")]


@pytest.mark.parametrize(
    ("phrase", "text", "holds"),
    [
        ("1200", "It is 1,200.00.", True),
        (42, "142", False),
        (42, "42.5", False),
        (5, "0.5", False),
        (1.5, "1.50", True),
        (["a b", "c"], "A\n B", True),
    ],
)
def test_a_figure_matches_by_its_value(phrase, text, holds):
    assert (not list(shortfalls(Wanted(contains=[phrase]), text, "It"))) == holds
