"""A user's storage limit, and /dev/shm. Whole disks are filled in `faults/small_disks.py`."""

import asyncio
import os
import secrets
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from skillseam.sandbox.limits import Limits
from skillseam.sandbox.supervisor.files import Survey

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and seccomp")
LIMIT = 4 << 20
# Each ends by itself, so that a fault here cannot fill the disk.
WRITERS = {
    "fast": "head -c 50M /dev/zero > big",
    "in tmp": "head -c 50M /dev/zero > $TMPDIR/big",
    "small files": "for n in {1..9000}; do echo > $n; done",
    "empty files": "for n in {1..9000}; do : > $n; done",
    "deleted but open": "exec 3> gone; rm gone; head -c 50M /dev/zero >&3",
}


class Storage:
    def __init__(self, *folders):
        self.folders = [str(folder) for folder in folders]

    async def allowance(self, user, written):
        return {"limit": LIMIT, "used": Survey(self.folders).size, "folders": self.folders, "elsewhere": 0}

    def note(self, user, added):
        pass


@pytest.fixture
def run(bench, monkeypatch):
    monkeypatch.setattr(bench.sandbox, "storage", Storage(bench.workspace, bench.tmp))

    async def run(line, on_output=lambda *_: None, **options):
        return await bench.sandbox.run(replace(bench.command(line, **options), user="ada"), on_output)

    return run


@pytest.mark.parametrize("writer", WRITERS)
async def test_a_writer_is_stopped_at_the_limit(bench, run, writer):
    outcome = await run(f"{WRITERS[writer]}; sleep 50")
    assert (outcome.stopped_by, outcome.shortage["of"], outcome.shortage["limit"]) == ("room", "storage", LIMIT)


async def test_fallocate_is_judged_before_it_takes_anything(bench, run):
    assert (await run("fallocate -l 3M fits && fallocate -l 3M fits")).exit_code == 0
    assert (await run("fallocate -l 50M big")).shortage["of"] == "storage"
    assert (bench.workspace / "big").stat().st_blocks == 0


async def test_holes_links_and_the_user_s_own_folders_do_not_count(bench, run):
    line = f"head -c 3M /dev/zero > a; ln a b; truncate -s 9G holes; cd {bench.outside}"
    outcome = await run(f"{line}; head -c 9M /dev/zero > c; fallocate -l 9M d", write=[bench.workspace, bench.outside])
    assert (outcome.exit_code, outcome.stopped_by) == (0, None)


async def test_a_command_is_not_blamed_for_what_another_writes(bench, run):
    os.mkfifo(pipe := bench.workspace / "pipe")
    (other := bench.root / "other").mkdir()
    bench.sandbox.storage.folders.append(str(other))
    started = asyncio.Event()
    reading = asyncio.create_task(run("echo started; cat pipe", lambda *_: started.set()))
    await started.wait()
    (other / "big").write_bytes(bytes(2 * LIMIT))
    await asyncio.to_thread(pipe.write_text, "done")
    outcome = await reading
    assert (outcome.exit_code, outcome.stopped_by) == (0, None)


async def test_files_in_shared_memory_count_as_memory(new_bench, mode):
    bench, file = new_bench(modes=[mode], limits=Limits(memory=40 << 20)), Path(f"/dev/shm/{secrets.token_hex(8)}")
    try:
        ran = await bench.run(f"head -c 60M /dev/zero > {file} && sleep 50")
    finally:
        file.unlink(missing_ok=True)
    assert ran.outcome.stopped_by == "memory"
