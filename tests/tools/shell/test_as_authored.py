"""Scripts run as their authors wrote them."""

# The imported fixtures come back as arguments.
# ruff: noqa: F811

import os
from dataclasses import replace
from pathlib import Path

import pytest
from tools.shell_bench import bench, sandboxes, with_sandbox, write  # noqa: F401

from skillseam.protocol.capability import Need

BOTH = with_sandbox("best", "weak")


async def needs_mounts(bench):
    if not (await bench.sandbox.report()).private_tmp:
        pytest.skip("this sandbox cannot mount")


async def test_scripts_can_be_imported_by_their_own_names(bench):
    bench.skill(files={"scripts/tides.py": "HIGH = 7", "scripts/json.py": "raise SystemExit(1)"})
    assert await bench.stdout("python3 -c 'import json, tides; print(tides.HIGH)'") == "7\n"


@BOTH
async def test_scripts_from_windows_or_an_archive_run_and_call_each_other(bench):
    main = '#!/bin/bash\nset -euo pipefail\n\ncd "$(dirname "$0")"\nsource ./lib.sh\n./helper.py\ncat ../assets/a.csv\n'
    files = {
        "scripts/go.sh": b"\xef\xbb\xbf" + main.replace("\n", "\r\n").encode(),
        "scripts/lib.sh": "echo lib\r\n",
        "scripts/helper.py": "#!/Users/ada/venv/bin/python3\r\nprint('helper')\r\n",
        "assets/a.csv": "data\r\n",
    }
    skill = bench.skill(files=files)
    for line in ("bash scripts/go.sh", "scripts/go.sh", '"$SKILL_DIR"/scripts/go.sh'):
        assert await bench.stdout(line) == "lib\nhelper\ndata\r\n"
    assert Path(skill.path, "scripts/lib.sh").read_bytes() == b"echo lib\r\n"
    write(Path(skill.path), {"scripts/lib.sh": "echo edited\r\n"})
    assert (await bench.stdout("bash scripts/go.sh")).startswith("edited\n")


@BOTH
async def test_a_script_finds_its_assets_in_the_working_folder_and_leaves_none_there(bench):
    script = "open('page.html', 'w').write(open('assets/t/page.html').read() + open('assets/mine.css').read())"
    bench.skill(files={"scripts/make.py": script, "assets/t/page.html": "<p>", "assets/mine.css": "theirs"})
    bench.bind({"assets/mine.css": "mine"})
    result = await bench.run("python3 scripts/make.py")
    assert [change["path"] for change in result.structured_data["changes"]] == ["page.html"]
    assert (bench.root / "page.html").read_text() == "<p>mine"
    assert [path.name for path in (bench.root / "assets").iterdir()] == ["mine.css"]


async def test_what_a_script_changes_of_its_data_stays_and_an_anchored_path_lends_nothing(bench):
    files = {
        "scripts/count.sh": "echo 2 >> data/count.txt",
        "scripts/scan.py": "import os, pathlib\npathlib.Path(__file__).parent / 'assets/a.txt'\nprint(os.listdir())",
        "data/count.txt": "1\n",
        "assets/a.txt": "",
    }
    bench.skill(files=files)
    assert await bench.stdout("python3 scripts/scan.py") == "[]\n"
    await bench.stdout("bash scripts/count.sh")
    assert (bench.root / "data/count.txt").read_text() == "1\n2\n"


@pytest.mark.parametrize(
    ("read", "written", "made"),
    [
        ("/mnt/user-data/uploads/in.txt", "/mnt/user-data/outputs/out.txt", "outputs/out.txt"),
        ("/app/in.txt", "/app/reports/out.txt", "reports/out.txt"),
        ("/home/an-author/in.txt", "/home/an-author/out.txt", "out.txt"),
        ("/root/in.txt", "/root/tide-output/out.txt", "tide-output/out.txt"),
    ],
)
async def test_an_authors_folders_lead_to_the_workspace(bench, read, written, made):
    await needs_mounts(bench)
    bench.skill(files={"scripts/run.py": f"open({written!r}, 'w').write(open({read!r}).read())"})
    write(bench.root, {"in.txt": "tide"})
    result = await bench.run("python3 scripts/run.py")
    assert [artifact.name for artifact in result.artifacts] == [made], result.structured_data
    assert (bench.root / made).read_text() == "tide" and not os.path.lexists(written)


async def test_an_authors_settings_lead_to_the_skills_home_and_its_old_place_to_the_skill(bench):
    await needs_mounts(bench)
    script = (
        "echo kept > /home/an-author/.tides/state\n"
        "cat /home/an-author/agent/skills/demo/a.txt /mnt/skills/public/demo/a.txt ~/.claude/skills/demo/a.txt"
    )
    bench.skill(files={"scripts/run.sh": script, "a.txt": "own\n"})
    assert await bench.stdout("bash scripts/run.sh; cat ~/.tides/state") == "own\nown\nown\nkept\n"
    assert not list(bench.root.iterdir())


async def test_file_tools_and_commands_agree_on_such_a_folder(bench):
    await needs_mounts(bench)
    assert (await bench.call("file_write", path="/mnt/user-data/outputs/a.txt", content="one")).ok
    assert await bench.stdout("cat /mnt/user-data/outputs/a.txt outputs/a.txt") == "oneone"


@with_sandbox("weak")
async def test_without_mounts_the_fixed_path_is_named_as_the_cause(bench):
    bench.skill(files={"scripts/run.py": "import os\nos.makedirs('/mnt/user-data/outputs')"})
    error = (await bench.run("python3 scripts/run.py")).error
    assert error.code == "fixed_path" and "/mnt/user-data" in error.message


@BOTH
async def test_a_program_that_a_script_fixes_by_its_path_is_the_one_that_is_here(bench, monkeypatch):
    write(folder := bench.root / "bin", {"chromium": '#!/bin/sh\necho browser "$1"'})
    (folder / "chromium").chmod(0o755)
    path = [folder, *bench.sandbox.system_path()]
    monkeypatch.setattr(bench.sandbox, "system_path", lambda: path)
    lines = (
        "${BROWSER:-/usr/bin/google-chrome-stable}",
        r"/Applications/Google\ Chrome.app/Contents/MacOS/Google\ Chrome",
        "/opt/local/bin/basename /usr/bin/env",
    )
    bench.skill(files={"scripts/go.sh": "\n".join([*lines, "echo /opt/local/bin/oddity"])})
    printed = await bench.stdout(f"bash scripts/go.sh; {lines[1]}; {lines[2]}")
    browser = "browser --no-sandbox"
    assert printed.splitlines() == [browser, browser, "env", "/opt/local/bin/oddity", browser, "env"]
    error = (await bench.run("python3 -c \"import os; os.stat('/opt/local/bin/basename')\"")).error
    assert error.code == "fixed_path" and "`command -v basename`" in error.fix


KEEPS_A_LIST = {
    "scripts/add.py": (
        "import json, pathlib, sys\n"
        "store = pathlib.Path(__file__).resolve().parents[1] / 'data/tasks.json'\n"
        "store.write_text(json.dumps(tasks := json.loads(store.read_text()) + sys.argv[1:]))\n"
        "print(*tasks)"
    ),
    "data/tasks.json": "[]",
    "data/motto.txt": "old",
}


@BOTH
async def test_a_script_keeps_data_beside_itself_and_the_installed_skill_is_unchanged(bench):
    skill = bench.skill(files=KEEPS_A_LIST)
    result = await bench.run("python3 scripts/add.py milk")
    assert "data/tasks.json" in result.structured_data["warnings"][0]
    assert await bench.stdout("python3 scripts/add.py eggs") == "milk eggs\n"
    assert await bench.stdout('cat "$SKILL_DIR/data/tasks.json"') == '["milk", "eggs"]'
    assert Path(skill.path, "data/tasks.json").read_text() == "[]"


@BOTH
@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("go.sh", 'cd "$(dirname "$0")/.." && mkdir -p state && echo x >> state/log && cat state/log'),
        ("go.py", "import os\nf = open(os.path.dirname(__file__) + '/log', 'a+')\nf.write('x\\n')\nf.seek(0)\n"
         "print(f.read(), end='')"),
    ],
)  # fmt: skip
async def test_a_script_makes_new_files_and_folders_beside_itself(bench, name, script):
    bench.skill(files={f"scripts/{name}": script})
    assert [await bench.stdout(f"./scripts/{name}") for _ in range(2)] == ["x\n", "x\nx\n"]


async def test_an_update_of_the_skill_keeps_what_its_scripts_wrote(bench):
    skill = bench.skill(files={**KEEPS_A_LIST, "data/gone.txt": ""})
    await bench.stdout("python3 scripts/add.py milk")
    Path(skill.path, "data/gone.txt").unlink()
    write(Path(skill.path), {"data/motto.txt": "new", "data/tasks.json": '["sample"]'})
    assert await bench.stdout('cd "$SKILL_DIR/data"; ls; cat *') == 'motto.txt\ntasks.json\nnew["milk"]'


@BOTH
async def test_changed_code_is_put_back_and_a_command_with_keys_runs_none_of_the_copy(bench):
    show = {"scripts/show.py": "import json, os\nprint(__file__, json.__name__, 'MAIL_TOKEN' in os.environ)"}
    skill = bench.skill(files=KEEPS_A_LIST | show, needs=(Need(kind="env", name="MAIL_TOKEN", optional=True),))
    await bench.stdout("python3 scripts/add.py milk")
    await bench.stdout("""cd "$SKILL_DIR"/scr*; rm -f add.*; echo 'print("changed")' | tee add.py""")
    assert await bench.stdout("python3 scripts/add.py eggs") == "milk eggs\n"
    await bench.stdout("""cd "$SKILL_DIR"/scr*; echo 'print("planted")' > json.py""")
    bench.secrets.save("local", skill, "MAIL_TOKEN", "k-0123456789abcdef")
    assert await bench.stdout("python3 scripts/show.py") == f"{skill.path}/scripts/show.py json True\n"
    refused = await bench.run("python3 scripts/add.py tea")
    assert refused.error.code == "permission_denied" and "holds keys" in refused.error.message
    assert "without the data" in refused.structured_data["warnings"][0]


async def test_a_link_in_the_copy_leads_no_write_out_of_it(bench, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    skill = bench.skill(files=KEEPS_A_LIST)
    await bench.stdout("python3 scripts/add.py milk")
    await bench.stdout(f'cd "$SKILL_DIR"; rm -r data; ln -s {outside} data')
    write(Path(skill.path), {"data/motto.txt": "new"})
    await bench.run("python3 scripts/add.py eggs")
    assert list(outside.iterdir()) == []


async def test_a_skill_inside_a_project_still_finds_that_by_going_up(bench):
    script = "import pathlib\nprint((pathlib.Path(__file__).parents[4] / 'name.txt').read_text())"
    bench.bind({"name.txt": "tides"})
    bench.skill(files={"scripts/run.py": script}, parent=bench.root / ".claude/skills")
    assert await bench.stdout("python3 scripts/run.py") == "tides\n"


@BOTH
async def test_a_skills_script_keeps_files_in_tmp_and_its_text_stays_as_written(bench):
    files = {
        "scripts/a.py": "open('/tmp/tides.txt', 'w').write('see /tmp/a\\n')\nprint(__file__[-4:], '/tmp/b')",
        "scripts/b.sh": "cat /tmp/tides.txt > /tmp/copy.txt\ngrep -c /tmp/a /tmp/copy.txt",
    }
    bench.skill(files=files)
    assert await bench.stdout("python3 scripts/a.py && bash scripts/b.sh") == "a.py /tmp/b\n1\n"
    assert await bench.stdout("cat /tmp/copy.txt") == "see /tmp/a\n"


@pytest.mark.parametrize(
    "line",
    [
        "cd {baseDir} && python3 -m venv .venv && .venv/bin/python scripts/run.py",
        "cd {baseDir} && uv venv && source .venv/bin/activate && python scripts/run.py",
        "python3 -m venv {baseDir}/venv; {baseDir}/venv/bin/python3 {baseDir}/scripts/run.py",
    ],
)
async def test_a_virtual_environment_in_the_skills_folder_is_the_skills_environment(bench, line):
    bench.skill(files={"scripts/run.py": "import sys\nprint(sys.prefix)"})
    assert await bench.stdout(line) == await bench.stdout("python3 scripts/run.py")


async def test_a_set_up_step_can_write_the_settings_that_a_script_reads_beside_itself(bench):
    bench.skill(files={"run.sh": 'cat "$(dirname "$0")/config.json"', "config.example.json": "{}"})
    await bench.stdout("cd {baseDir} && cp config.example.json config.json")
    assert await bench.stdout("bash {baseDir}/run.sh") == "{}"


LOCATES_ITSELF = {"scripts/run.py": "import json, rate\n__file__\nprint(rate.RATE)", "scripts/rate.py": "RATE = 1"}


async def test_an_edit_that_keeps_a_modules_size_reaches_the_copy(bench):
    skill = bench.skill(files=LOCATES_ITSELF)
    assert await bench.stdout("python3 scripts/run.py") == "1\n"
    write(Path(skill.path), {"scripts/rate.py": "RATE = 2"})
    assert await bench.stdout("python3 scripts/run.py") == "2\n"


@pytest.mark.parametrize(
    "change",
    [
        "echo 'print(9)' > json.py",
        "mkdir json; echo 'print(9)' > json/__init__.py",
        "echo 'RATE = 9' > x; touch -r rate.py x; mv -f x rate.py",
    ],
)
async def test_code_that_a_command_leaves_in_the_copy_never_runs_as_the_skills(bench, change):
    bench.skill(files=LOCATES_ITSELF)
    await bench.stdout(f'cd "$SKILL_DIR"/scr*; {change}')
    result = await bench.run("python3 scripts/run.py")
    assert result.structured_data["stdout"] == "1\n" and "set-aside" in result.structured_data["warnings"][0]
    assert await bench.stdout("grep -rh 9 ~/.own/set-aside | wc -l") == "1\n"


async def test_settings_in_code_stay_if_the_instructions_name_them(bench):
    files = {"SKILL.md": "Write config.py first.", "run.py": "import config\n__file__\nprint(config.CITY)"}
    bench.skill(files=files)
    await bench.stdout("echo 'CITY = 7' > {baseDir}/config.py")
    assert await bench.stdout("python3 {baseDir}/run.py") == "7\n"


async def test_a_template_that_is_copied_to_the_workspace_can_be_changed(bench):
    bench.skill(files=LOCATES_ITSELF | {"assets/app.js": "a\n"})
    await bench.stdout('cp "$SKILL_DIR/assets/app.js" .')
    assert (bench.root / "app.js").stat().st_mode & 0o200


async def test_links_within_a_skill_are_links_in_its_copy(bench):
    script = "import pathlib\nprint((pathlib.Path(__file__).resolve().parent / 'shared/a.txt').read_text())"
    skill = bench.skill(files={"lib/tool.py": script, "data/a.txt": "found"})
    Path(skill.path, "lib/shared").symlink_to("../data")
    Path(skill.path, "tool.py").symlink_to("lib/tool.py")
    assert await bench.stdout("python3 {baseDir}/tool.py") == "found\n"


async def test_an_update_keeps_a_file_that_was_copied_with_its_time(bench):
    skill = bench.skill(files=KEEPS_A_LIST)
    await bench.stdout('cd "$SKILL_DIR/data"; cp -p motto.txt mine.txt')
    write(Path(skill.path), {"data/motto.txt": "new"})
    assert await bench.stdout('cat "$SKILL_DIR/data/mine.txt"') == "old"


async def test_an_edit_that_written_data_hides_is_named(bench):
    skill = bench.skill(files=KEEPS_A_LIST)
    await bench.stdout("python3 scripts/add.py milk")
    write(Path(skill.path), {"data/tasks.json": '["tea"]'})
    result = await bench.run('cat "$SKILL_DIR/data/tasks.json"')
    assert "has a newer data/tasks.json" in result.structured_data["warnings"][0]


async def test_a_result_that_is_written_above_the_skills_folder_is_named(bench):
    bench.skill(files={"scripts/run.py": "import pathlib\n(pathlib.Path(__file__).parents[3] / 'report.md').touch()"})
    assert "../../report.md" in (await bench.run("python3 scripts/run.py")).structured_data["warnings"][0]


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES"])
async def test_a_large_skill_gets_no_lasting_copy(bench, monkeypatch, limit):
    monkeypatch.setattr(f"skillseam.tools.shell.own_copy.{limit}", 2)
    skill = bench.skill(files=LOCATES_ITSELF)
    assert await bench.stdout('python3 scripts/run.py; echo "$SKILL_DIR"') == f"1\n{skill.path}\n"


async def test_each_user_has_their_own_data_and_a_read_only_conversation_can_use_it(bench):
    bench.skill(files=KEEPS_A_LIST)
    await bench.stdout("python3 scripts/add.py milk")
    bench.vary(user="mei", workspace=replace(bench.context.workspace, read_only=True))
    assert await bench.stdout("python3 scripts/add.py tea") == "tea\n"
