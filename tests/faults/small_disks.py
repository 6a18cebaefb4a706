"""Run by `test_kills_and_full_disks.py` in a mount namespace, where it may mount small disks and fill them."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from support.gate import Gate
from support.scripted import call

from skillseam import SkillseamError
from skillseam.observing import health
from skillseam.packages.build import Build
from skillseam.sandbox.native import NativeSandbox
from skillseam.sandbox.protocol import Access, Command

WRITERS = {
    "cat /dev/zero > big": "disk",
    "for n in {1..9000}; do head -c 60000 /dev/zero > $n; done": "disk",
    "for n in {1..9000}; do : > $n; done": "files",
    "fallocate -l 15M big": "disk",
    "exec 3> gone; rm gone; cat /dev/zero >&3; sleep 50": "disk",
}


@pytest.fixture
def mount():
    mounted = []

    def mount(folder):
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=800", "small", folder], check=True)
        mounted.append(folder)
        return folder

    yield mount
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def home(bench, mount):
    return mount(bench.home)


@pytest.fixture(params=["namespaces", "bubblewrap", "landlock"])
async def sandbox(request, tmp_path):
    sandbox = NativeSandbox(tmp_path / "state", modes=[request.param])
    try:
        if not (report := await sandbox.report()).enforced:
            pytest.skip(report.weaknesses[0].message)
        yield sandbox
    finally:
        await sandbox.aclose()


def fill(disk, *, files=True, leaving=0):
    """As another program would."""
    assert shutil.disk_usage(disk).total <= 2**24, "This would fill a real disk."
    (ballast := disk / "ballast").mkdir(exist_ok=True)
    with suppress(OSError), (ballast / "bytes").open("ab", buffering=0) as file:
        while shutil.disk_usage(disk).free > leaving:
            file.write(bytes(4096))
    with suppress(OSError):
        for number in range(1000 if files else 0):
            (ballast / str(number)).touch()


async def run(sandbox, folder, line):
    command = Command(["bash", "-c", line], folder, {"PATH": os.defpath}, Access(write=[folder]))
    return await sandbox.run(command, lambda *_: None)


async def test_a_command_never_leaves_a_disk_full(sandbox, mount, tmp_path):
    disk = mount(tmp_path / "disk")
    for line, kind in WRITERS.items():
        outcome = await run(sandbox, disk, line)
        assert outcome.shortage and (outcome.shortage["of"], outcome.shortage["folder"]) == (kind, str(disk)), line
        assert os.statvfs(disk).f_bavail and os.statvfs(disk).f_favail, line
        outcome = await run(sandbox, disk, "find . -type f -exec cat {} + > /dev/null && rm -f *")
        assert (outcome.exit_code, outcome.stopped_by) == (0, None), line


async def test_a_disk_that_is_mounted_inside_a_folder_is_watched_too(sandbox, mount, tmp_path):
    inner = mount(mount(tmp_path / "disk") / "in ner")
    assert (await run(sandbox, inner.parent, "cat /dev/zero > 'in ner/big'")).shortage["folder"] == str(inner)


async def test_a_command_reads_and_deletes_on_a_disk_that_another_program_filled(sandbox, mount, tmp_path):
    fill(disk := mount(tmp_path / "disk"))
    outcome = await run(sandbox, disk, "wc -c ballast/bytes && rm -r ballast")
    assert (outcome.exit_code, outcome.stopped_by) == (0, None)


async def test_an_install_is_stopped_and_says_why(sandbox, mount, tmp_path):
    disk = mount(tmp_path / "disk")
    (folder := disk / "build").mkdir()
    build = Build(sandbox, folder, disk / "scratch", disk / "cache", tmp_path / "state", print, confined=True)
    with pytest.raises(SkillseamError, match=r"The install was stopped.* 2 MB must stay free"):
        await build.run(["sh", "-c", "cat /dev/zero > wheel"], None, trusted=True)


async def is_ready(site):
    return (await site.client.get("/healthz?ready")).status_code == 200


async def test_a_server_goes_on_after_a_command_that_would_fill_its_disk(home, bench, serve):
    site = await serve()
    bench.model.steps = [call("shell_run", command=line) for line in ("cat /dev/zero > big", "rm big")]
    await site.send(path := await site.new(), "Go")
    events = await site.stored(path)
    stopped, removed = (event["result"] for event in events if event["type"] == "tool_result")
    assert stopped["error"]["code"] == "disk_full" and "2 MB must stay free" in stopped["error"]["message"]
    assert removed["ok"] and events[-1]["type"] == "final" and await is_ready(site)


@pytest.mark.parametrize("files", [False, True])
async def test_stop_and_delete_work_on_a_full_disk(home, bench, serve, monkeypatch, files):
    monkeypatch.setattr(health, "FRESH_SECONDS", 0)
    site = await serve()
    paths = [await site.new() for _ in range(3)]
    bench.model.steps = [gate := Gate(), Gate()]
    await site.send(paths[0], "One")
    await gate.reached.wait()
    await site.send(paths[0], "Two " * 5000)
    fill(home, files=files)
    assert not await is_ready(site)
    for turns in (1, 2):
        assert (await site.client.post(f"{paths[0]}/cancel")).status_code == 204
        assert (await site.stored(paths[0], turns))[-1]["type"] in ("cancelled", "error")
        fill(home, files=files)
    assert (await site.client.get(paths[0])).json()["state"] == "idle"
    spare_files = []
    for path in paths:
        assert (await site.client.delete(path)).status_code == 204
        fill(home, files=files)
        spare_files.append(len(list((home / "reserve").iterdir())))
    assert spare_files[-1] >= spare_files[0]
    shutil.rmtree(home / "ballast")
    assert await is_ready(site)


async def test_a_browser_signs_in_on_a_full_disk(home, serve):
    site = await serve()
    fill(home)
    async with site.client_with(None) as browser:
        assert (await browser.post("/sign-in", data={"token": site.token}, headers={"Origin": site.url})).cookies


async def test_a_turn_ends_by_itself_when_another_program_fills_the_disk(home, bench, serve):
    site = await serve()

    async def fill_and_call(request):
        fill(home)
        yield call("shell_run", command="ls")

    bench.model.steps = [fill_and_call]
    await site.send(path := await site.new(), "Go")
    assert "space" in (await site.stored(path))[-1]["error"]["fix"]


async def test_the_command_deletes_on_a_full_disk_also_a_transcript_larger_than_the_reserve(home, bench):
    runtime = bench.runtime()
    await bench.turn(runtime.conversation("short"), "Hello")
    for _ in range(16):
        await bench.turn(runtime.conversation("long"), "Go on", "word " * 50_000)
    await runtime.aclose()
    for words in (["list"], ["delete", "short"], ["delete", "long"]):
        fill(home)
        done = await asyncio.to_thread(bench.command, "conversations", *words)
        assert done.returncode == 0, done.stderr
    assert bench.runtime().conversations() == []
