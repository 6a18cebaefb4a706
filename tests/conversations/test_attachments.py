import errno
import os
import shutil
from pathlib import Path

import pytest
from support.scripted import call

from skillseam import SkillseamError


async def test_a_second_file_with_one_name_gets_its_own_and_the_same_file_does_not(bench):
    chat = bench.runtime().conversation()
    first, second = bench.file("a/季度 收入.csv", "x\n1\n"), bench.file("b/季度 收入.csv", "x\n2\n")
    files = (await bench.turn(chat, "Here", attachments=[first, second, first]))[0].attachments
    assert [file.name for file in files] == ["季度 收入.csv", "季度 收入-2.csv", "季度 收入.csv"]
    assert (files[1].media_type, files[1].size, Path(files[1].path).read_text()) == ("text/csv", 4, "x\n2\n")


async def test_a_copy_that_is_cut_short_leaves_nothing_under_the_files_name(bench, monkeypatch):
    chat, seen = bench.runtime().conversation(), []

    def copy_half(*_):
        seen.extend(path.name for path in chat.workspace.glob("[!.]*"))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", copy_half)
    with pytest.raises(SkillseamError, match="No space left"):
        await bench.turn(chat, "Here", attachments=[bench.file("notes.txt", "mine")])
    assert seen == list(chat.workspace.iterdir()) == []


async def test_the_original_is_never_altered(bench):
    original = bench.file("notes.txt", "mine")
    events = await bench.ask("Go", call("shell_run", command="echo theirs > notes.txt"), attachments=[original])
    assert (events.statuses, original.read_text()) == (["ok"], "mine")


async def test_a_link_left_in_the_workspace_is_not_written_through(bench):
    chat, outside = bench.runtime().conversation(), bench.root / "outside.txt"
    await bench.turn(chat, "Hello")
    (chat.workspace / "notes.txt").symlink_to(outside)
    events = await bench.turn(chat, "Here", attachments=[bench.file("notes.txt", "x")])
    assert events[0].attachments[0].name == "notes-2.txt" and not outside.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.csv", "does not exist"), ("skills", "is a folder"), ("pipe", "not a regular")]
)
async def test_a_bad_attachment_stops_the_message_before_anything_is_stored(bench, name, cause):
    os.mkfifo(bench.root / "pipe")
    runtime = bench.runtime()
    with pytest.raises(SkillseamError, match=cause):
        await bench.turn(runtime.conversation(), "Go", attachments=[bench.file("fine.txt", "x"), bench.root / name])
    assert not runtime.conversations()


async def test_results_and_files_carry_over_a_restart_and_a_moved_home(bench):
    query = call("table_query", file="rain.csv", sql="select sum(mm) from t")
    runtime = bench.runtime()
    await bench.turn(runtime.conversation("c"), "Total?", query, attachments=[bench.file("rain.csv", "mm\n700\n71\n")])
    await runtime.aclose()
    moved = shutil.move(bench.home, bench.root / "moved")
    events = await bench.turn(bench.runtime(home=moved).conversation("c"), "Again", query)
    assert "771" in bench.model.requests[0].messages[3].text
    assert events.results[0].structured_data["rows"] == [[771]]


async def test_a_bound_folder_is_remembered_undone_and_never_deleted(bench):
    notes = bench.file("project/notes.txt", "one\n")
    await bench.turn(bench.runtime().conversation("c", workspace=notes.parent), "Hello", attachments=[notes])
    chat = bench.runtime().conversation("c")
    await bench.turn(chat, "Edit", call("shell_run", command="echo two > notes.txt"))
    assert notes.read_text() == "two\n"
    assert (await chat.undo()).restored == ("notes.txt",)
    await chat.delete()
    assert [(path.name, path.read_text()) for path in notes.parent.iterdir()] == [("notes.txt", "one\n")]
    assert not list((bench.home / "conversations").iterdir())


def test_a_folder_that_holds_the_users_keys_cannot_be_a_workspace(bench, scratch_home):
    runtime = bench.runtime()
    for folder in (scratch_home, bench.home, "/"):
        with pytest.raises(SkillseamError, match="cannot be a workspace"):
            runtime.conversation(workspace=folder)


async def test_a_name_that_starts_with_a_tilde_is_an_ordinary_name(bench, monkeypatch):
    monkeypatch.chdir(bench.file("~$budget.txt", "x").parent)
    events = await bench.ask("Look", attachments=["~$budget.txt"])
    assert [file.name for file in events[0].attachments] == ["~$budget.txt"]
