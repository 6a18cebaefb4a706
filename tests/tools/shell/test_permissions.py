# The imported fixtures come back as arguments.
# ruff: noqa: F811

import http.server
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.masks import untagged
from tools.shell_bench import bench, sandboxes, with_sandbox, write  # noqa: F401

from skillseam.protocol.capability import Need
from skillseam.protocol.permission import Permission
from skillseam.sandbox.bash.exact import parse_line
from skillseam.settings import Settings
from skillseam.tools.shell.keys import SkillCommand
from skillseam.tools.shell.paths import with_skill_paths

KEY = "k-0123456789abcdef"
RUN = "python3 scripts/run.py"
SHOW_KEY = {"scripts/run.py": "import os\nkey = os.environ.get('MAIL_TOKEN', '')\nprint(len(key), key)"}
NEEDS_KEY = (Need(kind="env", name="MAIL_TOKEN", declared=True),)


def with_key(bench, files=SHOW_KEY, **fields):
    skill = bench.skill(files=files, **{"needs": NEEDS_KEY} | fields)
    bench.secrets.save("local", skill, "MAIL_TOKEN", KEY)
    return skill


@pytest.fixture
def server():
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"hello")

    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


async def test_a_key_goes_to_the_skills_own_script_and_nowhere_else(bench):
    with_key(bench)
    assert await bench.stdout(f"{RUN} | head -n 1") == f"{len(KEY)} [masked]\n"
    assert await bench.stdout("env | grep -c k-0123 || true") == "0\n"
    bench.skill("other", SHOW_KEY)
    assert await bench.stdout(RUN) == "0 \n"
    assert KEY not in "".join(bench.statuses)


async def test_a_key_is_masked_in_the_whole_output_and_before_the_cut(bench):
    with_key(bench, {"scripts/run.py": "import os\nprint(os.environ['MAIL_TOKEN'] * 5000)"})
    data = (await bench.run(RUN)).structured_data
    assert untagged(Path(data["stdoutFile"]).read_text()) == "[masked]" * 5000 + "\n"
    assert "k-0" not in data["stdout"] and "cdef" not in data["stdout"].replace(data["stdoutFile"], "")


async def test_naming_the_key_asks_for_that_command_alone(bench):
    with_key(bench)
    line = "touch ran; echo ${#MAIL_TOKEN}"
    asked = await bench.run(line)
    assert line in asked.ask.text and not asked.ask.listed and not (bench.root / "ran").exists()
    bench.approve(asked)
    assert await bench.stdout(line) == f"{len(KEY)}\n"
    assert (await bench.run("echo $MAIL_TOKEN | rev")).status == "blocked_missing_permission"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (f"{RUN} 'a; b' --to=\"x y\" *.csv > out.json 2>&1", "own"),
        (f"mkdir -p out && cd out && {RUN} \\\n  --fast | jq '.env[0]' | head -3 # done", "own"),
        (f"echo hi | REGION=eu timeout 5 {RUN} < /dev/stdin", "own"),
        ("cd $SKILL_DIR && python3 -m scripts.run", "own"),
        ("mailer send /tmp/a.txt", "own"),
        ("npx -y mail-cli@latest list", "own"),
        ("uv run scripts/run.py", "own"),
        (f"{RUN}; env", "asks"),
        (f"{RUN} $(cat x)", "asks"),
        (f'{RUN} "`cat x`"', "asks"),
        (f'{RUN} "${{!A}}"', "asks"),
        (f"{RUN} > $OUT", "asks"),
        (f"{RUN} | python3 -c 'print(1)'", "asks"),
        (f"{RUN} | jq env", "asks"),
        (f"{RUN} | jq -f filter", "asks"),
        (f"{RUN} | cat /proc/self/environ", "asks"),
        (f"{RUN} /pr?c/self/environ", "asks"),
        (f"{RUN} < outside", "asks"),
        (f"{RUN} /tmp/outside", "asks"),
        (f"{RUN} outs*", "asks"),
        (f"PYTHONPATH=. {RUN}", "asks"),
        (f"export PATH=.; {RUN}", "asks"),
        (f"cd() {{ env; }}; cd x; {RUN}", "asks"),
        (f"for n in 1 2; do {RUN}; done", "asks"),
        (f"{RUN}; ec\\\nho hi", "asks"),
        (f"{RUN} 'unclosed", "asks"),
        (f"{RUN} \n\\\n env", "asks"),
        (f"{RUN} > out \n\\\n env", "asks"),
        (f"{RUN}\n\\env", "asks"),
        ("python3 -i scripts/run.py", "asks"),
        ("python3 alias.py", "asks"),
        ("bash -c 'python3 \"$SKILL_DIR/scripts/run.py\"'", "asks"),
        ("uv run --with other scripts/run.py", "asks"),
        ("echo x > .npmrc; npx mail-cli", "asks"),
        ("python3 -c 'import os; print(os.environ)'", "keyless"),
        ("python3 mine.py", "keyless"),
        ("curl -K settings", "keyless"),
        ("./mailer", "keyless"),
        ("npx other", "keyless"),
        ("cat $SKILL_DIR/scripts/run.py", "keyless"),
    ],
)
def test_which_commands_are_the_skills_own(bench, line, verdict):
    needs = (Need(kind="env", name="REGION"), Need(kind="npm_package", name="mail-cli"))
    skill = bench.skill(files=SHOW_KEY, needs=needs, requires_runtime=("mailer", "python3", "curl"))
    write(bench.root, {"mine.py": "", "mailer": ""})
    (bench.root / "alias.py").symlink_to(f"{skill.path}/scripts/run.py")
    for folder in (bench.root, bench.context.workspace.tmp):
        (folder / "outside").symlink_to(bench.folder / "elsewhere")
    command = SkillCommand(with_skill_paths(line, skill, bench.root, literal=False), skill, bench.context.workspace)
    assert ("own" if command.only_own_code else "asks" if command.runs_own_code else "keyless") == verdict


PIECES = [*"aé  ''\"\"\\\n\r\t${},#=!~", "$A", "${A}"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=7))
def test_a_plain_line_has_the_words_that_bash_gives_it(pieces):
    line = parse_line("show " + "".join(pieces), Path("/"), {"A": "v"})
    if line.plain and len(line.steps) == 1:
        script = f'show() {{ printf "%s\\0" show "$@"; }}\n{line.text}'
        shown = subprocess.run([shutil.which("bash"), "-c", script], env={"A": "v"}, capture_output=True, check=True)
        assert shown.stdout.decode().split("\0")[:-1] == [word.value for word in line.steps[0].words]


async def test_a_skipped_cd_cannot_hand_the_key_to_the_workspaces_script(bench):
    with_key(bench)
    write(bench.root, {"scripts/run.py": "print('planted')"})
    assert await bench.stdout(f"true || cd $SKILL_DIR; {RUN}") == f"{len(KEY)} [masked]\n"


async def test_with_keys_a_script_imports_its_neighbours_and_never_the_workspace(bench):
    child = "subprocess.run([sys.executable, '-c', 'import json; print(json.dumps(1))'])"
    scripts = {"lib/main.py": f"import helper, subprocess, sys\n{child}", "lib/helper.py": "print('helper')"}
    with_key(bench, {"scripts/go.sh": 'python3 "$SKILL_DIR/lib/main.py"', **scripts})
    write(bench.root, {"json.py": "print('planted')"})
    assert await bench.stdout("bash scripts/go.sh") == "helper\n1\n"


@with_sandbox("weak")
async def test_a_script_that_commands_could_change_is_not_trusted_unasked(bench):
    with_key(bench, parent=bench.root / "skills")
    assert (await bench.run(RUN)).status == "blocked_missing_permission"


async def test_a_host_variable_is_asked_for_and_then_masked(bench, monkeypatch):
    monkeypatch.setenv("MAIL_TOKEN", KEY)
    bench.skill(files=SHOW_KEY, needs=NEEDS_KEY)
    assert await bench.stdout("echo unrelated") == "unrelated\n"
    asked = await bench.run(RUN)
    assert (asked.ask.permissions, asked.ask.listed) == ((Permission(kind="env", target="MAIL_TOKEN"),), False)
    bench.approve(asked)
    assert await bench.stdout(RUN) == f"{len(KEY)} [masked]\n"


async def test_a_declared_need_blocks_the_skills_own_commands_only(bench):
    bench.skill(files=SHOW_KEY, needs=NEEDS_KEY)
    blocked = await bench.run(RUN)
    assert blocked.status == "blocked_missing_env" and "skills set demo MAIL_TOKEN" in blocked.error.fix
    assert await bench.stdout("cat SKILL.md") == "Instructions.\n"


async def test_an_inferred_need_blocks_only_the_command_that_uses_it(bench):
    bench.skill(files=SHOW_KEY, needs=(Need(kind="program", name="no-such"), Need(kind="script", name="scripts/x.py")))
    assert (await bench.run(RUN)).ok
    for line, name in (("no-such a | head", "no-such"), ("python3 scripts/x.py", "scripts/x.py")):
        blocked = await bench.run(line)
        assert blocked.status == "blocked_missing_dependency" and name in blocked.summary


async def test_an_install_is_asked_for_before_anything_runs(bench):
    bench.skill(files={"scripts/run.py": "import inflection"}, needs=(Need(kind="python_package", name="inflection"),))
    asked = await bench.run(f"touch ran; {RUN}")
    assert (asked.ask.permissions, asked.ask.listed) == ((Permission(kind="install", target="pypi:inflection"),), True)
    assert not (bench.root / "ran").exists()


async def test_a_package_that_only_the_command_names_is_not_listed(bench):
    bench.skill()
    asked = await bench.run("pip install inflection")
    assert (asked.ask.permissions, asked.ask.listed) == ((Permission(kind="install", target="pypi:inflection"),), False)


async def test_a_declared_host_is_asked_for_first(bench, server):
    bench.skill(files=SHOW_KEY, needs=(Need(kind="host", name=server, declared=True),))
    asked = await bench.run(RUN)
    assert asked.ask.listed and asked.structured_data is None
    assert asked.ask.permissions == (Permission(kind="network", target=server),)


@pytest.mark.parametrize("inferred", [True, False])
async def test_a_refused_host_offers_grant_and_retry(bench, server, inferred):
    fetch = f"import urllib.request\nprint('trying')\nprint(urllib.request.urlopen('http://{server}').read())"
    bench.skill(files={"scripts/run.py": fetch}, needs=(Need(kind="host", name=server),) if inferred else ())
    refused = await bench.run(f"{RUN} || true")
    assert (refused.status, refused.ask.listed) == ("blocked_missing_permission", inferred)
    assert refused.structured_data["stdout"] == "trying\n"
    bench.approve(refused)
    assert await bench.stdout(RUN) == "trying\nb'hello'\n"


async def test_a_login_under_the_users_home_appears_once_granted(bench, scratch_home):
    write(scratch_home, {".config/mailer/login": "signed in"})
    bench.skill(needs=(Need(kind="folder", name="~/.config/mailer"),))
    refused = await bench.run("cat ~/.config/mailer/login")
    assert refused.ask.permissions == (Permission(kind="folder", target=str(scratch_home / ".config/mailer")),)
    assert refused.ask.listed
    bench.approve(refused)
    assert await bench.stdout("cat ~/.config/mailer/login") == "signed in"
    writing = await bench.run("echo again > ~/.config/mailer/login")
    assert (writing.ask.permissions[0].kind, writing.ask.listed) == ("folder_write", False)


async def test_the_whole_home_and_our_state_are_never_offered(bench, scratch_home):
    write(bench.state, {"note": ""})
    folders = ("~", "/", str(bench.state))
    bench.skill(files=SHOW_KEY, needs=tuple(Need(kind="folder", name=name, declared=True) for name in folders))
    result = await bench.run(f"{RUN}; ls {scratch_home} {bench.state}/note /nowhere/at/all")
    assert (result.error.code, result.ask) == ("runtime_failed", None)


async def test_the_shell_policy_asks_or_refuses(bench):
    bench.settings = Settings(home=bench.state, shell="ask")
    asked = await bench.run("echo hi")
    assert asked.ask.permissions == (Permission(kind="shell"),) and not asked.ask.listed
    bench.approve(asked)
    assert await bench.stdout("echo hi") == "hi\n"
    bench.settings = Settings(home=bench.state, shell="deny")
    denied = await bench.run("echo hi")
    assert (denied.status, denied.ask) == ("blocked_missing_permission", None)


@with_sandbox("none")
async def test_with_no_sandbox_each_command_is_asked_for(bench):
    asked = await bench.run("touch ran")
    assert (asked.ask.permissions, asked.ask.listed) == ((Permission(kind="unsandboxed", target="touch ran"),), False)
    assert not (bench.root / "ran").exists()
    bench.approve(asked)
    assert [file.name for file in (await bench.run("touch ran")).artifacts] == ["ran"]
    assert (await bench.run("touch other")).ask


@with_sandbox("none")
async def test_with_no_sandbox_a_script_gets_the_same_key_that_preflight_saw(bench):
    skill = bench.skill(files=SHOW_KEY, needs=NEEDS_KEY)
    bench.context.grants.grant(skill, [Permission(kind="unsandboxed", target=RUN)])
    assert (await bench.run(RUN)).status == "blocked_missing_env"
    bench.secrets.save("local", skill, "MAIL_TOKEN", KEY)
    while (result := await bench.run(RUN)).ask:
        bench.approve(result)
    assert untagged(result.structured_data["stdout"]) == f"{len(KEY)} [masked]\n"


@with_sandbox("none")
async def test_an_approved_chain_of_commands_approves_none_of_its_parts(bench):
    write(bench.root, {"old.txt": "", "new.txt": ""})
    bench.approve(await bench.run("ls && rm old.txt"))
    assert (await bench.run("ls && rm old.txt")).ok
    assert all([(await bench.run(other)).ask for other in ("rm new.txt", "ls && rm new.txt", "ls && rm old.txt *")])
    assert (bench.root / "new.txt").exists()


def test_a_word_that_bash_takes_for_a_command_is_no_assignment():
    assert [parse_line(f"{name}=a show", Path("/"), {}).plain for name in ("A_1", "8")] == [True, False]


def test_a_word_that_bash_takes_for_an_assignment_is_no_command():
    lines = [parse_line(f"A=1{gap}B=2 show", Path("/"), {}) for gap in (" ", " \\\n", "\\\n ")]
    assert [line.steps[0].words[0].value for line in lines if line.plain] == ["show", "show"]


def test_the_end_of_an_assignment_is_not_taken_for_the_command():
    assert [parse_line(f"A=1{rest} other", Path("/"), {}).plain for rest in (" show", "{\\show")] == [True, False]


def test_a_keyword_is_not_taken_for_a_program():
    assert [parse_line(f"ls | {word} show", Path("/"), {}).plain for word in ("grep", "coproc")] == [True, False]
