import asyncio
import os
import signal
import subprocess
import sys
import uuid
from dataclasses import replace

import pytest

from skillseam.protocol.errors import SkillseamError
from skillseam.sandbox.limits import Limits
from skillseam.sandbox.protocol import Outcome
from skillseam.sandbox.supervisor import tree

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="macOS has no subreaper")

DAEMON = """
import os, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        open("started", "w").close()
        print("started", flush=True)
        time.sleep(300)
    os._exit(0)
time.sleep(300)
"""
RUNTIME = """
import asyncio, os, sys
from pathlib import Path
from skillseam.sandbox.native import NativeSandbox
from skillseam.sandbox.protocol import Access, Command

mode, state, interactive, *argv = sys.argv[1:]
command = Command(argv, Path.cwd(), {"PATH": os.defpath}, Access(write=[Path.cwd()]), interactive=bool(interactive))
print("exit", asyncio.run(NativeSandbox(Path(state), modes=[mode]).run(command, print)).exit_code)
"""


@pytest.fixture
def marker():
    return f"mark{uuid.uuid4().hex}"


def running(marker):
    return marker in subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout


def children(parent):
    rows = subprocess.run(["ps", "-e", "-o", "pid=,ppid="], capture_output=True, text=True).stdout.splitlines()
    return [int(row.split()[0]) for row in rows if int(row.split()[1]) == parent]


async def test_streams_and_exit_codes_come_back(bench):
    ran = await bench.run(r"printf 'out\377'; echo err >&2; exit 3")
    assert (ran.stdout, ran.stderr, ran.outcome) == ("out\ufffd", "err\n", Outcome(3))
    assert (await bench.run("kill -TERM $$")).outcome == Outcome(143)
    assert (await bench.run("kill -KILL $$")).outcome == Outcome(137)
    missing = await bench.run(["no-such-program"])
    assert (missing.outcome.exit_code, missing.stderr) == (127, "no-such-program: command not found\n")


async def test_output_arrives_while_the_command_runs(bench):
    command = bench.command("echo first; until [ -e go ]; do sleep 0.01; done")
    assert await bench.sandbox.run(command, lambda *_: (bench.workspace / "go").touch()) == Outcome(0)


async def test_input_is_at_its_end_with_no_terminal_and_no_stray_descriptor(bench):
    attempts = {"read": "assert os.read(0, 1) == b''", "terminal": "open('/dev/tty')"}
    attempts |= {f"descriptor-{number}": f"os.fstat({number})" for number in range(3, 30)}
    assert await bench.succeeding(attempts) == ["read"]


async def test_only_the_given_variables_arrive(bench, monkeypatch):
    monkeypatch.setenv("VENDOR_KEY", "ours")
    ran = await bench.run(["env"], env={"GIVEN": "值"})
    names = {line.partition("=")[0] for line in ran.stdout.splitlines()}
    assert {name for name in names if not name.upper().endswith("_PROXY")} == {"PATH", "HOME", "GIVEN", "TMPDIR"}
    assert "GIVEN=值" in ran.stdout


async def test_other_processes_cannot_be_read_or_signalled(bench):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath, "KEY": "theirs"}) as other:
        attempts = {name: f"open('/proc/{other.pid}/{name}', 'rb').read(1)" for name in ("environ", "maps")}
        attempts["through-its-root"] = f"open('/proc/{other.pid}/root{bench.diary}')"
        attempts["keeper"] = "open(f'/proc/{os.getppid()}/environ', 'rb').read(1)"
        if "signals_open" not in [weakness.code for weakness in (await bench.sandbox.report()).weaknesses]:
            attempts["signal"] = f"os.kill({other.pid}, 0)"
        assert await bench.succeeding(attempts) == []


async def test_a_background_child_neither_delays_the_end_nor_outlives_it(bench, marker):
    ran = await bench.run(f"(exec -a {marker} sleep 300) & echo done", timeout=200)
    assert (ran.stdout, ran.outcome) == ("done\n", Outcome(0))
    assert not running(marker)


@linux_only
@pytest.mark.parametrize("unconfined", [False, True])
async def test_a_cancel_ends_the_whole_tree(bench, marker, eventually, unconfined):
    task = asyncio.create_task(bench.run([sys.executable, "-c", DAEMON, marker], unconfined=unconfined))
    await eventually((bench.workspace / "started").exists)
    assert running(marker)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(marker)


@linux_only
async def test_a_time_out_ends_the_whole_tree(bench, marker):
    ran = await bench.run(f"(setsid bash -c 'exec -a {marker} sleep 300' &); sleep 300", timeout=0.3)
    assert ran.outcome == Outcome(137, "timeout")
    assert not running(marker)


@linux_only
async def test_our_own_death_ends_the_whole_tree(bench, mode, marker, eventually):
    argv = [sys.executable, "-c", RUNTIME, mode, bench.state, "", sys.executable, "-c", DAEMON, marker]
    with subprocess.Popen(argv, cwd=bench.workspace, stdout=subprocess.DEVNULL) as runtime:
        try:
            await eventually((bench.workspace / "started").exists)
        finally:
            runtime.kill()
    await eventually(lambda: not running(marker))


@linux_only
@pytest.mark.parametrize("victim", ["supervisor", "keeper"])
async def test_a_killed_helper_leaves_nothing_and_the_next_command_runs(new_bench, mode, marker, eventually, victim):
    bench = new_bench(modes=[mode])
    task = asyncio.create_task(bench.run([sys.executable, "-c", DAEMON, marker]))
    await eventually((bench.workspace / "started").exists)
    supervisor = bench.sandbox._supervisor._running[0].process.pid
    for process in [supervisor] if victim == "supervisor" else children(supervisor):
        os.kill(process, signal.SIGKILL)
    await asyncio.gather(task, return_exceptions=True)
    await eventually(lambda: not running(marker))
    assert (await bench.run("echo again")).stdout == "again\n"


async def test_a_failing_listener_ends_the_command(bench, marker):
    with pytest.raises(ZeroDivisionError):
        await bench.sandbox.run(bench.command(f"echo x; exec -a {marker} sleep 300"), lambda *_: 1 / 0)
    assert not running(marker)


async def test_25_megabytes_of_output_pass(bench):
    ran = await bench.run("head -c 25000000 /dev/zero")
    assert (len(ran.stdout), ran.outcome) == (25_000_000, Outcome(0))


async def test_output_memory_and_processes_are_limited(new_bench, mode):
    bench = new_bench(modes=[mode], limits=Limits(output=100_000, memory=60 << 20, processes=20))
    endless = await bench.run("yes")
    assert (len(endless.stdout), endless.outcome.stopped_by) == (100_000, "output")
    hungry = "import os, time; os.fork(); data = b'x' * (40 << 20); time.sleep(300)"
    assert (await bench.python(hungry)).outcome.stopped_by == "memory"
    crowd = await bench.run("for n in $(seq 30); do sleep 300 & done; wait")
    assert (crowd.outcome.exit_code, crowd.outcome.stopped_by) == (137, "processes")


@linux_only
async def test_memory_that_forked_workers_share_counts_once(new_bench, mode, eventually):
    bench, marker = new_bench(modes=[mode], limits=Limits(memory=100 << 20)), uuid.uuid4().hex
    sharing = (
        f"import os, time  # {marker}\n"
        "data = b'x' * (40 << 20); os.fork(); os.fork(); os.mkdir(f'ready-{os.getpid()}')\n"
        "while not os.path.exists('go'): time.sleep(0.01)"
    )
    running = asyncio.create_task(bench.python(sharing))
    await eventually(lambda: len(list(bench.workspace.glob("ready-*"))) == 4)
    listed = subprocess.run(["ps", "-eww", "-o", "pid=,args="], capture_output=True, text=True).stdout
    workers = [int(line.split()[0]) for line in listed.splitlines() if marker in line]
    verdicts = [tree.exceeds_memory(workers, megabytes << 20, 0) for megabytes in (30, 100)]
    (bench.workspace / "go").touch()
    assert (await running).outcome == Outcome(0)
    assert len(workers) >= 4 and verdicts == [True, False]


async def test_many_commands_run_at_once_and_leave_no_descriptor(bench):
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    line = "touch {0}; until set -- *; [ $# = 12 ]; do sleep 0.05; done; echo {0}"
    ran = await asyncio.gather(*(bench.run(line.format(number)) for number in range(12)))
    assert [int(one.stdout) for one in ran] == list(range(12))
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


def test_an_interactive_command_talks_to_the_users_terminal_and_stays_confined(bench, mode):
    import pexpect

    line = f'read -sp "Password: " word < /dev/tty; echo "got ${{#word}}"; cat {bench.diary}; exit 4'
    argv = ["-c", RUNTIME, mode, str(bench.state), "yes", "bash", "-c", line]
    with pexpect.spawn(sys.executable, argv, cwd=bench.workspace, encoding="utf-8", timeout=60) as user:
        user.expect("Password: ")
        user.sendline("hunter2")
        screen = user.read()
    assert "got 7" in screen and "exit 4" in screen
    assert "hunter2" not in screen and "private" not in screen.replace("/private/", "")


@pytest.mark.parametrize("change", [{"argv": []}, {"argv": ["a\0"]}, {"env": {"A=B": ""}}, {"timeout": 0}])
async def test_a_malformed_command_is_refused(new_bench, change):
    bench = new_bench()
    with pytest.raises(SkillseamError) as refusal:
        await bench.sandbox.run(replace(bench.command("true"), **change), print)
    assert refusal.value.error.code == "invalid_input"
