import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from readers import misbehaving

from skillseam.protocol.errors import SkillseamError
from skillseam.readers.limits import MB
from skillseam.readers.worker import ReaderPool

PATIENCE = 60


@pytest.fixture
async def pool():
    pool = ReaderPool(memory_limit=512 * MB)
    yield pool
    await pool.aclose()


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z " in status.read_text()


async def all_gone(pid_file):
    await until(lambda: all(map(is_gone, pid_file.read_text().split())))


async def test_a_warm_child_is_used_again_and_ends_on_close(pool):
    pid = await pool.run(os.getpid, timeout=PATIENCE)
    assert pid != os.getpid()
    with pytest.raises(SkillseamError) as raised:
        await pool.run(misbehaving.refuse, timeout=PATIENCE)
    assert (raised.value.error.code, raised.value.error.fix) == ("file_empty", "Fill it.")
    assert await pool.run(misbehaving.chatter, timeout=PATIENCE) == ""
    assert await pool.run(bytes, b"x" * 5 * MB, timeout=PATIENCE) == b"x" * 5 * MB
    assert await pool.run(os.getpid, timeout=PATIENCE) == pid
    await pool.aclose()
    assert is_gone(pid)


@pytest.mark.parametrize(
    ("job", "code", "words"),
    [
        ((os.abort,), "reader_failed", "crashed"),
        ((int, "x"), "reader_failed", "ValueError"),
        ((sys.exit, 3), "reader_failed", "SystemExit"),
        pytest.param(
            (bytearray, 1024 * MB),
            "file_too_large",
            "512 MB of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit"),
        ),
    ],
)
async def test_a_failure_is_an_attachment_error_and_the_pool_carries_on(pool, job, code, words):
    with pytest.raises(SkillseamError, match=words) as raised:
        await pool.run(*job, timeout=PATIENCE)
    assert (raised.value.error.kind, raised.value.error.code) == ("attachment", code)
    assert await pool.run(abs, -1, timeout=PATIENCE) == 1


async def test_a_hang_times_out(pool, tmp_path):
    pid = await pool.run(os.getpid, timeout=PATIENCE)
    with pytest.raises(SkillseamError) as raised:
        await pool.run(misbehaving.hang, tmp_path / "pids", timeout=0.2)
    assert raised.value.error.code == "timeout"
    assert is_gone(pid)


async def test_a_cancel_ends_only_that_child_and_what_it_started(pool, tmp_path):
    hanging = asyncio.create_task(pool.run(misbehaving.hang, tmp_path / "pids", timeout=PATIENCE))
    other = asyncio.create_task(pool.run(misbehaving.meet, tmp_path / "a", tmp_path / "b", timeout=PATIENCE))
    await until(lambda: (tmp_path / "pids").exists() and (tmp_path / "a").exists())
    hanging.cancel()
    await all_gone(tmp_path / "pids")
    (tmp_path / "b").touch()
    assert not is_gone(await other)
    with pytest.raises(asyncio.CancelledError):
        await hanging


async def test_more_calls_than_processes_all_finish():
    pool = ReaderPool(size=2)
    pids = await asyncio.gather(*(pool.run(os.getpid, timeout=PATIENCE) for _ in range(12)))
    await pool.aclose()
    assert len(set(pids)) == 2


async def test_an_idle_child_that_was_killed_is_replaced(pool):
    pid = await pool.run(os.getpid, timeout=PATIENCE)
    os.kill(pid, signal.SIGKILL)
    await until(lambda: is_gone(pid) or sys.platform != "linux")
    assert await pool.run(os.getpid, timeout=PATIENCE) != pid


async def test_a_child_has_no_keys_and_never_imports_from_the_working_folder(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "made-up")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", ".", str(tmp_path), *sys.path])
    variables, import_path = await pool.run(misbehaving.surroundings, timeout=PATIENCE)
    assert not {"VENDOR_API_KEY", "PYTHONPATH"} & variables.keys()
    assert not {"", ".", str(tmp_path)} & set(import_path)


async def test_children_die_with_a_killed_parent_whose_script_runs_once(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(f"""
import asyncio, sys
sys.path.append({str(Path(__file__).parents[1])!r})
from readers import misbehaving
from skillseam.readers.worker import ReaderPool
with open({str(tmp_path / "runs")!r}, "a") as runs:
    runs.write("ran")
asyncio.run(ReaderPool().run(misbehaving.hang, {str(tmp_path / "pids")!r}, timeout=600))
""")
    with subprocess.Popen([sys.executable, script], cwd=tmp_path) as parent:
        try:
            await until((tmp_path / "pids").exists)
        finally:
            parent.kill()
    await all_gone(tmp_path / "pids")
    assert (tmp_path / "runs").read_text() == "ran"
