# The imported fixtures come back as arguments.
# ruff: noqa: F811

import asyncio
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tools.shell_bench import bench, sandboxes, with_sandbox, write  # noqa: F401

from skillseam.seams.context import Workspace
from skillseam.tools.shell.paths import with_skill_paths, with_tmp_folder

ARGUMENTS = {"scripts/run.py": "import sys\nprint(sys.argv[1:])"}


async def test_a_failure_keeps_its_output_and_names_the_cause(bench):
    result = await bench.run("echo partly; echo 'ValueError: bad port' >&2; exit 3")
    assert result.structured_data == {"exitCode": 3, "stdout": "partly\n", "stderr": "ValueError: bad port\n"}
    assert (result.status, result.error.code, result.render_hints.card) == ("failed", "runtime_failed", "command")
    assert result.summary == "The command exited with code 3: ValueError: bad port"


async def test_a_slow_command_times_out_with_what_it_printed(bench):
    # On a busy machine the time can run out before the command has printed.
    for timeout in (0.5, 5, 30):
        result = await bench.run("echo begun; sleep 300", timeout=timeout)
        if result.structured_data["stdout"]:
            break
    assert (result.error.code, result.structured_data["stdout"]) == ("timeout", "begun\n")


async def test_input_ends_at_once_children_are_not_awaited_and_bad_bytes_are_kept_readable(bench):
    assert await bench.stdout(r"read reply; sleep 300 & printf 'a\377b \033[31mred\033[0m'") == "a\ufffdb red"


@pytest.mark.parametrize(
    "args",
    [
        {"command": " "},
        {"command": "a\0"},
        {"command": "x" * 200_000},
        {"command": "$(" * 9000 + ")" * 9000},
        {"timeout": 0},
    ],
)
async def test_bad_input_is_refused(bench, args):
    assert (await bench.call("shell_run", **{"command": "true"} | args)).error.code == "invalid_input"


async def test_a_long_output_keeps_both_ends_and_the_whole_can_be_read(bench):
    result = await bench.run("seq 200000; echo careful >&2")
    data = result.structured_data
    assert data["stdout"].startswith("1\n2\n") and data["stdout"].endswith("199999\n200000\n")
    assert len(data["stdout"]) < 8_400 and data["stdoutFile"] in data["stdout"] and data["stderr"] == "careful\n"
    assert len(result.digest) < 650 and not result.artifacts
    page = await bench.call("file_read", path=data["stdoutFile"], offset=100_000, limit=2)
    assert page.structured_data["text"] == "100000\n100001\n"
    assert await bench.stdout(f"wc -l < {data['stdoutFile']}") == "200000\n"
    streamed = [line for status in bench.statuses for line in status.split("\n")]
    assert len(streamed) < 20_000 and all(line.isdigit() or line == "careful" for line in streamed)


async def test_output_streams_in_whole_lines_while_the_command_runs(bench):
    def release(text):
        bench.statuses.append(text)
        (bench.root / "go").touch()

    bench.vary(on_status=release)
    await bench.stdout("printf 'one\\ntw'; until [ -e go ]; do sleep 0.02; done; echo o", timeout=30)
    assert bench.statuses == ["one", "two"]


@pytest.mark.parametrize(
    "script",
    [
        "python3 $SKILL_DIR/scripts/run.py",
        "python3 ${SKILL_DIR}/scripts/run.py",
        'python3 "$SKILL_DIR/scripts/run.py"',
        "python3 {baseDir}/scripts/run.py",
        "python3 SKILL_DIR/scripts/run.py",
        "python3 <skill-path>/scripts/run.py",
        "python3 ~/.claude/skills/demo/scripts/run.py",
        "python3 scripts/run.py",
        "python3 -u run.py",
        "./scripts/run.py",
        "cd $SKILL_DIR/scripts && python3 run.py",
    ],
)
async def test_every_name_for_the_skills_script_finds_it(bench, script):
    bench.skill(files=ARGUMENTS)
    assert await bench.stdout(f"{script} 'a; b' '$SKILL_DIR' '{{baseDir}}'") == "['a; b', '$SKILL_DIR', '{baseDir}']\n"


async def test_the_users_own_relative_paths_come_first(bench):
    bench.skill(files={"scripts/run.py": "print('skill')", "assets/a.txt": "bundled", "report.md": "sample"})
    assert await bench.stdout("cat assets/a.txt; echo report.md; echo new > report.md; cat report.md") == (
        "bundledreport.md\nnew\n"
    )
    write(bench.root, {"scripts/run.py": "print('user')"})
    assert await bench.stdout("python3 scripts/run.py") == "user\n"


async def test_a_script_is_found_from_the_folder_above_the_skills(bench):
    folder = bench.skill(files={"scripts/run.py": "print('skill')"}).path.rpartition("/")[2]
    assert await bench.stdout(f"python3 {folder}/scripts/run.py") == "skill\n"
    write(bench.root, {f"{folder}/notes.txt": ""})
    assert not (await bench.run(f"python3 {folder}/scripts/run.py")).ok


@pytest.mark.parametrize("name", ["data/sales.csv", "README.md", "notes.txt", "templates/index.html"])
async def test_a_missing_file_of_the_users_is_not_replaced_by_the_skills(bench, name):
    bench.skill(files={"SKILL.md": "Read the project's README.md and my-notes.txt.", name: "the skill's"})
    write(bench.root, {"templates/base.html": ""})
    for line in (f"cp {name} copy", f"cat {name}", f"awk 1 {name}", f"python3 {name}"):
        assert "No such file" in (await bench.run(line)).structured_data["stderr"]
    error = (await bench.call("file_read", path=name)).error
    assert error.code == "file_missing" and f"$SKILL_DIR/{name}" in error.fix
    assert await bench.stdout(f"cat $SKILL_DIR/{name}") == "the skill's"


@pytest.mark.parametrize("name", ["assets/logo.png", "forms.md", "themes/ocean.txt", "data/rates.csv", "scripts/a.txt"])
async def test_a_file_that_the_instructions_point_to_is_the_skills(bench, name):
    guides = {"SKILL.md": "Use `assets/logo.png`, FORMS.md and one of `themes/`.", "docs/a.md": "See data/rates.csv."}
    bench.skill(files=guides | {name: "the skill's"})
    write(bench.root, {"assets/mine.png": "", "data/mine.csv": ""})
    assert await bench.stdout(f"cat {name}") == "the skill's"
    assert (await bench.call("file_read", path=name)).structured_data["text"] == "the skill's"


async def test_a_result_says_when_it_used_a_sample_that_the_instructions_name(bench):
    bench.skill(files={"SKILL.md": "Try data/sales.csv.", "data/sales.csv": "1", "assets/logo.png": ""})
    (warning,) = (await bench.run("cat data/sales.csv assets/logo.png")).structured_data["warnings"]
    assert warning == "The workspace has no data/sales.csv, so the skill's own was used."


@with_sandbox("weak")
async def test_a_script_that_names_tmp_is_told_what_to_use(bench):
    result = await bench.run("cat > run.sh <<'E'\ncat /tmp/skillseam-absent/x\nE\nsh run.sh")
    assert not result.ok and "$TMPDIR" in result.structured_data["warnings"][0]


async def test_a_pattern_finds_the_skills_files_unless_the_user_has_that_folder(bench):
    bench.skill(files={"assets/a.md": "a", "assets/b.md": "b"})
    assert await bench.stdout("cp assets/*.md ./ && cat a.md b.md") == "ab"
    write(bench.root, {"assets/mine.md": "mine"})
    assert await bench.stdout("cat assets/*.md") == "mine"


def test_quoted_text_and_output_names_are_left_alone(bench):
    skill = bench.skill(files={"assets/a.png": "", **ARGUMENTS})
    for line in ("cat > n.md <<'E'\n{baseDir}/x 结果\nE", "draw -o assets/a.png", "cp x assets/a.png", "mkdir assets/"):
        assert with_skill_paths(line, skill, bench.root, literal=False).text == line


@with_sandbox("best", "weak")
async def test_an_argument_vector_arrives_exactly(bench):
    skill = bench.skill(files=ARGUMENTS)
    bench.vary(depth=1)
    words = ["$SKILL_DIR", "a; b", "SKILL_DIR/x", "scripts/run.py", "it's {baseDir}", "see /tmp/x", "", "a\nb", "*"]
    assert await bench.stdout(shlex.join(["python3", f"{skill.path}/scripts/run.py", *words])) == f"{words}\n"


@with_sandbox("best", "weak")
async def test_tmp_lasts_within_one_conversation_only(bench, tmp_path):
    await bench.stdout("mkdir /tmp/work && echo 41 > /tmp/work/n")
    assert await bench.stdout("""python3 -c 'print(open("/tmp/work/n").read(), end="")'""") == "41\n"
    assert (await bench.call("file_read", path="/tmp/work/n")).structured_data["text"] == "41\n"
    bench.vary(workspace=Workspace(bench.root, tmp_path / "other"))
    assert (await bench.run("cat /tmp/work/n")).error.code == "runtime_failed"


def test_only_the_real_tmp_is_rewritten():
    line = """ls /tmp "/tmp/a" --o=/tmp/b /var/tmp ./tmp $X/tmp "$X"/tmp /tmpfs http://h/tmp /tmp/ws/f"""
    assert with_tmp_folder(line, Path("/s p/t"), [Path("/tmp/ws")], literal=False) == (
        """ls '/s p/t' "/s p/t/a" --o='/s p/t'/b /var/tmp ./tmp $X/tmp "$X"/tmp /tmpfs http://h/tmp /tmp/ws/f"""
    )


@pytest.mark.parametrize(
    "line",
    [
        "grep -c '/tmp' PATH/app.log",
        "grep -A 2 /tmp/a PATH/log | grep -v -e /tmp/b -f PATH/patterns; grep 404 PATH/log",
        "find PATH -type f | xargs grep -l /tmp/cache",
        "sed -i 's|/tmp/a|/var/a|' PATH/f; sed -n '/tmp/p' PATH/f; awk -F , '/tmp/' PATH/f",
        """jq --arg d /tmp/a '.dir == "/tmp/a"' PATH/f.json""",
        "cat > PATH/run.sh <<'E'\nLOG=/tmp/app.log 结果\n/tmp/x\nE",
        "cat > run.sh <<E\ncd /tmp/app\n$(cat PATH/n)\nE",
        "python3 PATH/run.py <<'E'\n'/tmp/data'\nE",
        'echo /tmp/a "LOG=/tmp/b" "$(cat PATH/n)" PATH/*.csv >> PATH/out; tee f <<< /tmp/c',
        "git commit -m '/tmp/cache is full' -m 'Clean /tmp' # in /tmp",
        "[[ $d == /tmp/a ]] || [ -f PATH/a ]; case $d in /tmp/*) ;; esac",
        "D=PATH/w; for f in PATH/*.md; do PATH/bin/tool 'PATH/a b' -oPATH/c if=PATH/d file://PATH/e -F f=@PATH/f; done",
        """python3 -c 'print(sum("/tmp/a" in l or l.startswith("/tmp/b") for l in open("PATH/log")), "/tmp")'""",
        "cd PATH && python3 - <<'E'\nout = 'PATH/c.png'\nopen(f'PATH/{n}', 'w').write('/tmp/x')\nE",
        "bash -c 'grep /tmp/a PATH/log > PATH/out'; sh <<'E'\necho /tmp/a > PATH/b\nE",
    ],
)
def test_tmp_is_rewritten_in_paths_and_never_in_data(line):
    assert with_tmp_folder(line.replace("PATH", "/tmp"), Path("/own"), [], literal=False) == line.replace(
        "PATH", "/own"
    )


@with_sandbox("best", "weak")
async def test_a_pattern_and_a_written_file_keep_their_tmp(bench):
    write(bench.root, {"app.log": "/tmp/a\n/tmp/b\n"})
    assert await bench.stdout("grep -c '/tmp' app.log; cat > run.sh <<'E'\nLOG=/tmp/app.log\nE") == "2\n"
    assert (bench.root / "run.sh").read_text() == "LOG=/tmp/app.log\n"


async def test_new_and_changed_files_are_offered_but_never_a_link(bench, tmp_path):
    write(bench.root, {"old.txt": "1", "same.txt": "1"})
    result = await bench.run("echo 2 > old.txt; mkdir out; echo x > 'out/结果 1.csv'; ln -s /etc/passwd link.txt")
    assert [(file.name, file.media_type) for file in result.artifacts] == [
        ("old.txt", "text/plain"),
        ("out/结果 1.csv", "text/csv"),
    ]
    assert Path(result.artifacts[1].path).read_text() == "x\n"
    many = await bench.run(r"touch f{1..100} $'bad\377'")
    assert len(many.artifacts) < 21 and "and 96 more." in many.summary


@with_sandbox("best", "weak")
async def test_a_named_result_in_tmp_is_offered_and_scratch_is_not(bench):
    result = await bench.run("cd /tmp; echo 1 > scratch.xml; echo 2 > /tmp/chart.svg; ln -s /etc/passwd /tmp/l.txt")
    assert [(file.name, Path(file.path).read_text()) for file in result.artifacts] == [("chart.svg", "2\n")]
    assert not (await bench.run("cat /tmp/chart.svg")).artifacts


@pytest.mark.parametrize("shell", ["bash", "sh"])
async def test_a_login_shell_keeps_the_python_that_was_checked(bench, shell):
    assert await bench.stdout(f"{shell} -lc 'command -v python3'") == await bench.stdout("command -v python3")


@pytest.mark.parametrize("step", ["chmod +x scripts/run.sh", "chmod 755 scripts/*.sh", "chmod u+x {baseDir}/scripts/*"])
async def test_making_a_skills_script_executable_is_a_step_that_succeeds(bench, step):
    bench.skill(files={"scripts/run.sh": "echo ran"})
    assert await bench.stdout(f"{step} && ./scripts/run.sh") == "ran\n"
    assert await bench.stdout("echo 'echo mine' > own.sh; chmod +x own.sh && ./own.sh") == "mine\n"


@with_sandbox("best", "weak")
async def test_a_write_in_the_skills_folder_is_a_refusal_that_says_where_to_write(bench):
    bench.skill(files={"scripts/run.py": "import sys\nopen(sys.argv[0] + '.log', 'w')"})
    result = await bench.run("python3 scripts/run.py")
    assert result.status == "blocked_missing_permission" and "workspace" in result.error.fix


async def test_a_program_that_starts_a_shell_gets_the_one_that_runs_commands(bench):
    assert (await bench.stdout("printenv SHELL")) == await bench.stdout('echo "$BASH"')


async def test_commands_in_one_workspace_take_turns(bench):
    line = "echo in >> log; until [ -e go ]; do sleep 0.02; done; echo out >> log"
    bench.vary(on_status=lambda text: text.startswith("Waiting") and (bench.root / "go").touch())
    await asyncio.gather(bench.stdout(line), bench.stdout(line))
    assert (bench.root / "log").read_text().split() == ["in", "out", "in", "out"]


async def test_a_command_waits_for_another_process_and_outlasts_its_death(bench):
    code = "import fcntl, os, sys; fcntl.flock(os.open('.', 0), fcntl.LOCK_EX); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code], cwd=bench.root, stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        bench.vary(on_status=lambda text: (bench.statuses.append(text), other.kill()))
        assert await bench.stdout("echo ran") == "ran\n"
    assert bench.statuses[0].startswith("Waiting")


async def test_only_a_direct_call_may_name_another_skill(bench):
    first, _ = bench.skill("first"), bench.skill("second")
    assert await bench.stdout('echo "$SKILL_DIR"', skill="first") == f"{first.path}\n"
    assert (await bench.run("true", skill="ghost")).error.code == "skill_not_visible"
    bench.vary(depth=1)
    assert (await bench.run("true", skill="first")).status == "blocked_missing_permission"
    assert (await bench.run("true", skill="second")).ok
