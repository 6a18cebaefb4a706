"""The probe tells the truth, and where no sandbox holds, nothing runs unasked."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from skillseam.protocol.errors import SkillseamError
from skillseam.sandbox import layout
from skillseam.sandbox.limits import CappedOutput
from skillseam.sandbox.plain import run_plainly
from skillseam.sandbox.protocol import Outcome


async def test_the_report_names_the_mode_and_what_it_leaves_open(bench, mode):
    report = await bench.sandbox.report()
    isolated = mode in ("namespaces", "bubblewrap")
    assert (report.enforced, report.backend, report.private_tmp) == (True, mode, isolated)
    assert ("tmp_not_private" in [weakness.code for weakness in report.weaknesses]) is not isolated
    assert all(weakness.fix for weakness in report.weaknesses)


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's modes")
@pytest.mark.parametrize("wanted", ["namespaces", "landlock"])
async def test_a_mode_holds_wherever_the_machine_offers_it(new_bench, wanted):
    """The other tests skip a mode that does not hold, and would skip one that we had broken."""
    from skillseam.sandbox.supervisor.kernel import landlock_version

    if wanted == "landlock":
        offered = landlock_version() >= 3 and "Seccomp:\t0" in Path("/proc/self/status").read_text()
    else:
        trial = subprocess.run("unshare -Urnpf --mount-proc true", shell=True, capture_output=True)
        offered = trial.returncode == 0 and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 12)
    if not offered:
        pytest.skip("not offered here")
    report = await new_bench(modes=[wanted]).sandbox.report()
    assert report.enforced, report.weaknesses


async def test_the_mode_does_not_depend_on_how_our_python_was_spelled(new_bench, mode, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", f"{tmp_path}/{os.path.relpath(sys.executable, tmp_path)}")
    assert (await new_bench(modes=[mode]).sandbox.report()).backend == mode


async def test_the_next_mode_is_used_when_one_cannot_be_set_up(new_bench, mode):
    impossible = "landlock" if sys.platform == "darwin" else "seatbelt"
    assert (await new_bench(modes=[impossible, mode]).sandbox.report()).backend == mode


async def test_a_sandbox_that_leaks_is_not_trusted(new_bench, mode, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    add = layout.Layout.add
    monkeypatch.setattr(
        layout.Layout, "add", lambda self, paths, rule: add(self, [*paths, *[tmp_path] * (rule == "read")], rule)
    )
    report = await new_bench(modes=[mode]).sandbox.report()
    assert not report.enforced and "reading" in report.weaknesses[0].message


async def test_with_no_sandbox_only_an_approved_command_runs(new_bench):
    bench = new_bench(modes=[])
    assert not (await bench.sandbox.report()).enforced
    with pytest.raises(SkillseamError) as refusal:
        await bench.run("touch ran")
    assert refusal.value.error.code == "sandbox_unavailable" and not (bench.workspace / "ran").exists()
    assert (await bench.run(f"sleep 300 & cat {bench.diary}", unconfined=True)).stdout == "private"
    assert (await bench.run("sleep 300", timeout=0.1, unconfined=True)).outcome == Outcome(137, "timeout")


@pytest.mark.parametrize(
    ("line", "timeout", "ending", "said"),
    [
        ("read x; sleep 300 & echo done; exit 2", 60, {"exit_code": 2}, b"done\n"),
        ("sleep 300", 0.1, {"exit_code": 137, "stopped_by": "timeout"}, b""),
        ("yes", 60, {"exit_code": 137}, b"y\n" * 4),
    ],
)
async def test_the_runner_for_windows_streams_and_stops(new_bench, line, timeout, ending, said):
    got = bytearray()
    command, output = new_bench().command(line, timeout=timeout), CappedOutput(lambda _, data: got.extend(data), 8)
    assert (await run_plainly(command, {"PATH": os.defpath}, output), got) == (ending, said)


def test_making_a_sandbox_starts_and_loads_nothing(tmp_path):
    code = (
        "import os, pathlib, sys\n"
        "from skillseam.sandbox.native import NativeSandbox\n"
        "NativeSandbox(pathlib.Path('state')).system_path()\n"
        "assert not [name for name in sys.modules if 'nono' in name]\n"
        "try: os.wait()\n"
        "except ChildProcessError: print('no child')\n"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "no child\n"
    assert list(tmp_path.iterdir()) == []


def test_the_supervisor_stays_small():
    code = "import sys, skillseam.sandbox.supervisor.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "asyncio"} & set(loaded)
