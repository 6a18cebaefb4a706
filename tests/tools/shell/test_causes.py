"""A failure names its cause where that is the skill's own fault, or the home that it has to itself."""

# The imported fixtures come back as arguments.
# ruff: noqa: F811

from pathlib import Path

import pytest
from tools.shell_bench import bench, sandboxes, write  # noqa: F401

from skillseam.protocol.permission import Permission

PARSES = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--days')\nparser.parse_args()"
LISTS = """import pathlib, sys
# Set "~/.other" up first.
folder = pathlib.Path.home() / ".tides" / "ports"
print([path.name for path in folder.glob("*")] if folder.is_dir() else sys.exit(sys.argv[1:] and f"No {folder}" or 0))
"""


@pytest.mark.parametrize(
    ("script", "arguments", "cause"),
    [
        (PARSES, "--json", "instructions show `--json`, and its script does not take that"),
        ("print(1)\nprint(tide)", "", "own scripts/a.py fails at line 2: NameError"),
        ("if True print(1)", "", "own scripts/a.py fails at line 1: SyntaxError"),
        ("import os\nopen(os.path.dirname(__file__) + '/ports.csv')", "", "needs scripts/ports.csv in the skill's"),
        ("import json\njson.dumps({1})", "", "own scripts/a.py fails at line 2: TypeError"),
        ("", "; python3 -c 'import json; json.parse'", "instructions use `parse`, and the installed json has no"),
        ("", "; python3 -c 'import json; json.invented'", None),
        (PARSES, "--invented", None),
        ("open('ports.csv')", "", None),
        ("open('a.py')", "", "looked for a.py in the current folder, and the skill has it as"),
    ],
)
async def test_a_fault_of_the_skill_is_told_from_one_of_the_command(bench, script, arguments, cause):
    bench.skill(files={"SKILL.md": "`python3 scripts/a.py --json`, or `json.parse`", "scripts/a.py": script})
    error = (await bench.run(f"python3 scripts/a.py {arguments}")).error
    assert (cause or "exited with code") in error.message and ("correct the command" in error.fix) == (not cause)


async def test_an_option_that_the_installed_program_has_dropped_is_named(bench):
    bench.skill(files={"SKILL.md": "```sh\nsort a.txt --by-tide\n```"})
    assert "show `--by-tide`, and the installed sort" in (await bench.run("sort --by-tide")).error.message
    assert "exited with code" in (await bench.run("sort --invented")).error.message


async def test_an_argument_that_the_installed_library_has_dropped_is_named(bench):
    bench.skill(files={"SKILL.md": "`json.loads(text, tidy=1)`"})
    line = "python3 -c 'import json; json.loads(str(), {}=1)'"
    assert "instructions pass `tidy`, and the installed" in (await bench.run(line.format("tidy"))).error.message
    assert "exited with code" in (await bench.run(line.format("invented"))).error.message


async def test_a_refused_folder_is_asked_for_though_a_pipe_hides_the_failure(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ada"))
    write(home, {"photos/a.jpg": ""})
    assert [one.target for one in (await bench.run("ls ~/photos | head")).ask.permissions] == [str(home / "photos")]
    assert (await bench.run("ls ~/$(echo photos) | head")).ok


async def test_a_script_that_sets_up_the_users_settings_is_not_taken_to_have_changed_them(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ada"))
    bench.skill(files={"install.sh": 'mkdir -p "$HOME/.tides"; echo new > "$HOME/.tides/settings"'})
    assert "warnings" not in (await bench.run("bash {baseDir}/install.sh")).structured_data
    write(home, {".tides/settings": "old"})
    (warning,) = (await bench.run("bash {baseDir}/install.sh")).structured_data["warnings"]
    assert "Yours is unchanged" in warning and (home / ".tides/settings").read_text() == "old"


async def test_a_folder_of_the_users_home_is_named_until_it_is_granted(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ada"))
    skill = bench.skill(files={"scripts/a.py": LISTS})
    assert "warnings" not in (await bench.run("python3 scripts/a.py")).structured_data
    write(home, {".tides/ports/cork": "", ".other/file": ""})
    (warning,) = (await bench.run("python3 scripts/a.py")).structured_data["warnings"]
    error = (await bench.run("python3 scripts/a.py --strict")).error
    assert error.code == "permission_denied" and warning == f"{error.message} {error.fix}"
    assert "~/.tides/ports" in error.message and f"grant demo folder:{home}/.tides/ports`" in error.fix
    bench.context.grants.grant(skill, [Permission(kind="folder", target=str(home / ".tides/ports"))])
    granted = (await bench.run("python3 scripts/a.py")).structured_data
    assert granted["stdout"] == "['cork']\n" and "warnings" not in granted


async def test_a_script_that_uses_the_skill_beside_it_names_that_skill(bench):
    code = "import pathlib\nprint((pathlib.Path(__file__).parents[2] / 'ports' / 'scripts' / 'b.py').read_text())"
    folder = Path((skill := bench.skill(files={"scripts/a.py": code})).path).parent
    error = (await bench.run("python3 scripts/a.py")).error
    assert error.code == "dependency_missing" and "the skill ports" in error.message and str(folder) in error.fix
    write(folder, {"ports/scripts/b.py": "Oslo"})
    bench.context.grants.grant(skill, [Permission(kind="folder", target=str(folder))])
    assert await bench.stdout("python3 scripts/a.py") == "Oslo\n"
