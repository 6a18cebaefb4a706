"""`support/faults.py` and the modules here have what the users do. FAULT_SEED chooses other steps."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from packages.package_server import PackageServer
from packages.program_servers import Archive, Channel, script

from skillseam.packages.inside.system import debian_is_here

pytestmark = pytest.mark.timeout(0)  # Each child has a limit that suits its count.

SEED = os.environ.get("FAULT_SEED", "1")
ENDINGS = ("final", "error", "cancelled")
MOUNT = 'mount -t tmpfs -o size=16m,nr_inodes=900 small "$HOME" && exec "$@"'
IN_A_NAMESPACE = ("unshare", "--user", "--map-root-user", "--mount")
ON_A_SMALL_DISK = (*IN_A_NAMESPACE, "sh", "-c", MOUNT, "sh")


def can_mount():
    try:
        return subprocess.run([*ON_A_SMALL_DISK, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


@pytest.fixture
def outcomes(trials, record_property):
    def outcomes(fault, counts, module="support.faults", *arguments):
        if not trials(*counts):
            pytest.skip("It runs with --full-trials.")
        found = run(trials(fault, "kill_in_a_row") if fault == "kill" else fault, trials(*counts), module, *arguments)
        record_property(fault, sum(place != "the end" for outcome in found for place in noted(outcome, "fault")))
        for outcome in found:
            told = noted(outcome, "told")
            assert all("space" in error and "unexpected" not in error for error in told), (place_of(outcome), told)
            assert not (told and fault == "kill"), (place_of(outcome), told)
        return found

    return outcomes


def run(fault, count, module, *arguments):
    if fault == "fill_disk" and not can_mount():
        pytest.skip("A small file system needs user namespaces.")
    wrapper = ON_A_SMALL_DISK if fault == "fill_disk" else ()
    done = subprocess.run(
        [*wrapper, sys.executable, "-m", module, fault, str(count), SEED, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        timeout=900 + 60 * count,
    )
    assert done.returncode == 0, done.stderr[-5_000:]
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(found) == count
    return found


def place_of(outcome):
    return f"after a fault at step {outcome['step']}, in {noted(outcome, 'fault')}"


def noted(outcome, kind):
    return [note[1] for note in outcome["notes"] if note[0] == kind]


def stored(outcome, field, *kinds):
    return [event[field] for event in outcome["events"] if event["type"] in kinds]


def assert_nothing_is_lost_or_doubled(outcome):
    """The model refuses a request whose calls and results are not paired, so a last `final` shows it valid."""
    where = place_of(outcome)
    assert noted(outcome, "fault")[0] == outcome["place"], "the steps differ between runs"
    assert outcome["integrity"] == "ok", where
    assert [event["seq"] for event in outcome["events"]] == list(range(1, len(outcome["events"]) + 1)), where
    assert stored(outcome, "messageId", "user") == ["first", "second", "last"], where
    turns = stored(outcome, "type", "user", *ENDINGS)
    assert turns[::2] == ["user"] * 3 and len(turns) == 6 and turns[-1] == "final", where
    if "answer" in noted(outcome, "acknowledged"):
        assert stored(outcome, "text", "answer") == ["No more"], where
    assert stored(outcome, "toolCallId", "tool_use") == stored(outcome, "toolCallId", "tool_result"), where
    ran = noted(outcome, "ran")
    assert len(ran) <= 1 and set(ran) <= set(stored(outcome, "toolCallId", "tool_started")), where
    assert {name: whole for name, whole in outcome["files"].items() if "bill" in name} in ({}, {"bill.csv": True}), (
        where
    )


def test_a_kill_at_any_step_loses_no_message_and_repeats_no_call(outcomes, trials):
    found = outcomes("kill", (26, 200))
    for outcome in found:
        assert_nothing_is_lost_or_doubled(outcome)
        assert stored(outcome, "text", "final") == ["All is done."] * 3, outcome["step"]
        assert [file["name"] for file in stored(outcome, "attachments", "user")[0]] == ["bill.csv"], outcome["step"]

    places = {outcome["place"] for outcome in found}
    everywhere = {"files.save", "conversation.post", "streaming.stream_reply", "loop._run", "conversation.post_answer"}
    assert trials({"loop._run"}, everywhere) <= places
    interrupted = Counter(
        (event["toolName"], bool(noted(outcome, "ran")))
        for outcome in found
        for event in outcome["events"]
        if event["type"] == "tool_result" and event["status"] != "ok"
    )
    assert interrupted["pay", True] and interrupted["ask_user", True]


@pytest.mark.parametrize(("fault", "counts"), [("kill", (10, 90)), ("fill_disk", (0, 40))])
def test_a_scheduled_run_is_neither_lost_nor_doubled(fault, counts, outcomes):
    found = outcomes(fault, counts, "faults.scheduled")
    for outcome in found:
        where, endings = place_of(outcome), ["final", "error"] if noted(outcome, "told") else ["final"]
        assert noted(outcome, "fault")[0] == outcome["place"], "the steps differ between runs"
        for name in ("once", "yearly"):
            assert outcome["runs"][name] in [[["user", ending]] for ending in endings], where
        assert outcome["coming"] == ["yearly"], where
        assert len(set(noted(outcome, "ran"))) == len(noted(outcome, "ran")) <= 2, where
    assert any(outcome["place"].startswith(("runs.", "schedules.")) for outcome in found)


def transcripts(events):
    """These events, and those of each subagent at any depth."""
    yield {"events": events}
    for call_id in dict.fromkeys(event["toolCallId"] for event in events if event["type"] == "subagent"):
        yield from transcripts([e["event"] for e in events if e["type"] == "subagent" and e["toolCallId"] == call_id])


def assert_each_call_has_one_result(transcript, where):
    assert [event["seq"] for event in transcript["events"]] == list(range(1, len(transcript["events"]) + 1)), where
    calls, results = (stored(transcript, "toolCallId", kind) for kind in ("tool_use", "tool_result"))
    assert sorted(calls) == sorted(results), where


def test_a_kill_at_any_step_of_a_subagent_repeats_no_call_and_gives_each_one_result(outcomes):
    for outcome in outcomes("kill", (8, 130), "faults.delegated"):
        where = place_of(outcome)
        family, paid, unsure = list(transcripts(outcome["events"])), noted(outcome, "ran"), set()
        answers = sorted(text for one in family for text in stored(one, "text", "final"))
        assert answers == [f"Paid {task}." for task in ("all", "inner", "left", "outer", "right")], where
        for one in family:
            assert_each_call_has_one_result(one, where)
            assert stored(one, "type", "user", *ENDINGS) == ["user", "final"], where
            calls = dict(zip(stored(one, "toolCallId", "tool_use"), stored(one, "input", "tool_use"), strict=True))
            for event in (event for event in one["events"] if event["type"] == "tool_result"):
                if event["status"] != "ok":
                    assert (event["toolName"], event["result"]["error"]["code"]) == ("pay", "interrupted"), where
                    unsure.add(calls[event["toolCallId"]]["bill"])
        assert len(paid) == len(set(paid)), where
        assert {*paid, *unsure} == {"left", "right", "outer", "inner", "large"}, where
        assert stored(outcome, "text", "answer") == ["once"] or "large" in unsure - set(paid), where


def test_a_full_disk_ends_each_subagent_and_repeats_no_call(outcomes):
    for outcome in outcomes("fill_disk", (0, 40), "faults.delegated"):
        where, paid = place_of(outcome), noted(outcome, "ran")
        for one in transcripts(outcome["events"]):
            assert_each_call_has_one_result(one, where)
            assert stored(one, "type", "user", *ENDINGS) in [["user", ending] for ending in ENDINGS], where
        assert len(paid) == len(set(paid)), where
        assert noted(outcome, "told") or len(paid) == 5, where


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ends the commands of a server that was killed.")
@pytest.mark.parametrize(("fault", "counts"), [("kill", (1, 40)), ("fill_disk", (0, 30))])
def test_a_process_starts_once_ends_once_and_its_changes_can_be_undone(fault, counts, outcomes):
    for outcome in outcomes(fault, counts, "faults.lasting"):
        where, ledger = place_of(outcome), outcome["ledger"]
        assert_each_call_has_one_result(outcome, where)
        assert stored(outcome, "messageId", "user") == ["first", "last"], where
        assert len(stored(outcome, "type", *ENDINGS)) == 2, where
        assert len(ledger) == len(set(ledger)), where
        said = [result.get("structuredData") or {} for result in stored(outcome, "result", "tool_result")]
        running = {data["process"] for data in said if data.get("running")}
        stopped = {data["process"] for data in said if data.get("running") is False}
        ended = stored(outcome, "process", "process_ended")
        assert running <= {*stopped, *ended} and len(ended) == len(set(ended)), where
        assert outcome["running"] == 0, where
        # In a private workspace a command runs with no room for copies, since it may be the one that makes room.
        is_warned = re.search("cannot be undone|Undo has no copy", str([data.get("warnings") for data in said]))
        is_told = is_warned or noted(outcome, "left") == [outcome["after undo"]]
        assert outcome["after undo"] == [] or (fault == "fill_disk" and is_told), where


@pytest.mark.parametrize(("fault", "counts"), [("kill", (4, 140)), ("fill_disk", (0, 60))])
def test_an_undo_that_is_cut_short_can_be_finished_and_is_told_once(fault, counts, outcomes, trials):
    found = outcomes(fault, counts, "faults.undone")
    within = trials(("undo.", "restoring."), ("restoring.", "history."))
    assert any(outcome["place"].startswith(within) for outcome in found)
    for outcome in found:
        where, (before,), (after,) = place_of(outcome), noted(outcome, "before"), noted(outcome, "after")
        files = [note[2] for note in outcome["notes"] if note[0] == "acknowledged"][1:]
        assert before != after and files == [before, after, before], where
        whole = [event["redo"] for event in outcome["events"] if event["type"] == "undo" and not event["skipped"]]
        assert whole == [False, True, False], where


@pytest.fixture(params=["conda", "apt-get"])
def installer(request, monkeypatch):
    """Its registry is on loopback, and has a program with the data that it needs."""
    for name in filter(re.compile(r"(?i)conda|mamba|\w+_proxy$").match, list(os.environ)):
        monkeypatch.delenv(name)
    with closing(PackageServer()) as server, tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", server.address)
        if request.param == "conda":
            (channel := Channel(server)).add("tides", {"share/tides": "high at six"})
            channel.add("tidetool", {"bin/tidetool": script('cat "${0%/*}/../share/tides"')}, depends=["tides"])
            yield request.param
            return
        if not (debian_is_here() and shutil.which("gpg")):
            pytest.skip("It needs apt and gpg.")
        with closing(Archive(server, Path(folder))) as archive:
            archive.add("tides", {"usr/share/tides/high": "high at six"})
            archive.add("tidetool", {"usr/bin/tidetool": script("cat /usr/share/tides/high")}, depends="tides")
            archive.publish()
            monkeypatch.setenv("APT_CONFIG", str(archive.settings))
            yield request.param


@pytest.mark.parametrize(("fault", "count"), [("kill", 6), ("fill_disk", 6)])
def test_an_install_that_is_cut_short_leaves_one_whole_build_after_the_next(installer, fault, count, outcomes):
    for outcome in outcomes(fault, (0, count), "faults.installed", installer):
        assert outcome["notes"][-1] == ["acknowledged", "use", "high at six"], place_of(outcome)
        (files,) = outcome["builds"]
        assert not [name for name in files if re.search(r"scratch|\.skillseam-|[0-9a-f]{32}", name)], place_of(outcome)


@pytest.mark.parametrize(("fault", "counts"), [("fill_disk", (10, 50)), ("forbid_writing", (4, 12))])
def test_a_full_disk_is_a_clear_error_and_all_goes_on_once_there_is_space(fault, counts, outcomes):
    for outcome in outcomes(fault, counts):
        assert_nothing_is_lost_or_doubled(outcome)
        # Near the end, the reserve is enough to finish with no error at all.
        assert noted(outcome, "told") or stored(outcome, "text", "final") == ["All is done."] * 3, outcome["step"]


def test_commands_stop_short_of_a_full_disk_and_stop_and_delete_work_on_one(tmp_path):
    if not can_mount():
        pytest.skip("A small file system needs user namespaces.")
    pytest_on = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path}",  # In there it is root, whose usual folder may be the real root's.
        Path(__file__).with_name("small_disks.py"),
    ]
    done = subprocess.run([*IN_A_NAMESPACE, *pytest_on], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-10_000:]
