# The imported fixtures come back as arguments.
# ruff: noqa: F811

import asyncio
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pytest
from tools.shell_bench import bench, sandboxes, with_sandbox, write  # noqa: F401

from skillseam.protocol.errors import SkillseamError
from skillseam.seams.context import Keeping
from skillseam.store.contents import Contents
from skillseam.tools.changes import index, tracking, unkept, writers
from skillseam.tools.changes.lasting import LastingChanges
from skillseam.tools.changes.restoring import Restoring
from skillseam.tools.changes.tracking import track_changes
from skillseam.tools.changes.undo import undo_turn
from skillseam.tools.changes.upkeep import recover

COMMIT = "git add -A && git -c user.name=t -c user.email=t@example.org commit -qm"


def tree(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()

    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


def undo(bench, *args, **options):
    return undo_turn(bench.context.workspace, *args, **options)


def within(bench, most_bytes):
    bench.vary(workspace=replace(bench.context.workspace, keeping=Keeping(most_bytes=most_bytes)))


def as_user(bench, line):
    return subprocess.run(line, shell=True, cwd=bench.root, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def killed(monkeypatch):
    """A call leaves on the disk what its process's death would."""
    monkeypatch.setattr(tracking._Tracker, "finish", lambda self: None)


def test_random_turns_with_kills_are_undone_byte_for_byte(tmp_path, trials):
    program = Path(__file__).with_name("random_turns.py")
    subprocess.run([sys.executable, program, tmp_path, "0", str(trials(15, 400))], check=True)


async def test_undo_puts_back_a_whole_turn(bench):
    bench.bind({"a.txt": "1", "run.sh": "x", "src/deep/b.bin": b"\0\1", "swap": "file", "dir/c": "c", "to/d": "d"})
    (bench.root / "link").symlink_to("a.txt")
    before = tree(bench.root)
    await bench.stdout(
        "echo 2 > a.txt; chmod +x run.sh; rm -r src swap; mkdir -p new/deep swap; touch new/deep/n swap/s"
    )
    await bench.stdout(r"ln -sf run.sh link; rm -r dir; echo f > dir; mv to moved; ln -s moved to; touch $'bad\377'")
    await bench.call("file_edit", path="a.txt", old="2", new="3")
    await bench.call("file_write", path="docs/new.md", content="text")
    report = undo(bench)
    assert tree(bench.root) == before and not report.skipped
    assert "a.txt" in report.restored and "docs/new.md" in report.removed
    assert Path(report.set_aside, "docs/new.md").read_text() == "text"


@pytest.mark.parametrize("step", ["_make_folder", "_write", "replace"])
async def test_an_undo_that_died_is_finished_with_no_force(bench, monkeypatch, step):
    bench.bind({"swap": "file", "deep/er/gone": "x", "edited": "1"})
    before = tree(bench.root)
    await bench.stdout("rm -r swap deep; mkdir swap; touch swap/s; echo 2 > edited")
    each = Restoring._each

    def die_after(self, changes, act):
        if step == "_write" and act == self._write:
            raise KeyboardInterrupt
        each(self, changes, act)
        if step == "_make_folder" and act == self._make_folder:
            raise KeyboardInterrupt

    def die_at_a_draft(draft, target):
        if target.name == "edited":
            draft.rename(draft.with_name("kept"))
            raise KeyboardInterrupt
        os.replace(draft, target)  # noqa: PTH105

    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(Restoring, "__exit__", lambda *_: None)
        dying.setattr(Restoring, "_each", die_after)
        if step == "replace":
            dying.setattr(Path, "replace", die_at_a_draft)
        undo(bench)
    if step == "replace":
        (bench.root / "kept").rename(bench.root / ".skillseam-undo")  # A kill does not clear it away.
    assert not undo(bench).skipped and tree(bench.root) == before


async def test_turns_are_undone_latest_first(bench):
    bench.bind({"a.txt": "0\n"})
    for turn in (1, 5):
        bench.vary(turn=turn)
        await bench.stdout(f"echo {turn} > a.txt")
    assert list(undo(bench, 1).skipped) == ["a.txt"]
    assert [(undo(bench).turn, (bench.root / "a.txt").read_text()) for _ in range(2)] == [(5, "1\n"), (1, "0\n")]
    with pytest.raises(SkillseamError, match="no changes to undo"):
        undo(bench)


async def test_undo_leaves_what_the_user_changed_since(bench):
    bench.bind({"a": "old", "b": "old", "between": "old", "gone": "old"})
    await bench.stdout("echo new | tee a b between made; rm gone")
    write(bench.root, {"between": "mine"})
    await bench.stdout("echo more >> between")
    write(bench.root, {"a": "mine", "made": "mine", "gone": "mine"})
    report = undo(bench)
    assert (report.restored, sorted(report.skipped)) == (("b", "between"), ["a", "between", "gone", "made"])
    assert (bench.root / "a").read_text() == (bench.root / "between").read_text() == "mine"
    forced = undo(bench, force=True)
    assert {path.name: path.read_text() for path in bench.root.iterdir()} == dict.fromkeys(
        ("a", "b", "between", "gone"), "old"
    )
    assert Path(forced.set_aside, "a").read_text() == Path(forced.set_aside, "between").read_text() == "mine"


async def test_undo_never_writes_through_a_link(bench):
    bench.bind({"sub/a": "old"})
    await bench.stdout("rm -r sub")
    (bench.folder / "outside").mkdir()
    (bench.root / "sub").symlink_to(bench.folder / "outside")
    assert "sub/a" in undo(bench).skipped and not any((bench.folder / "outside").iterdir())


async def test_a_cancelled_command_can_be_undone(bench):
    bench.bind({"a": "old"})
    task = asyncio.create_task(bench.run("echo new > a; echo ready; sleep 60"))
    bench.vary(on_status=lambda text: task.cancel())
    await asyncio.wait([task])
    assert task.cancelled() and undo(bench).restored == ("a",)


async def test_another_tool_can_record_a_file_even_an_ignored_one(bench):
    bench.bind({".gitignore": "*.csv", "out.csv": "old\n"})
    await bench.stdout("true")
    async with track_changes(bench.context, [bench.root / "out.csv"]) as changes:
        write(bench.root, {"out.csv": "new\n"})
        with pytest.raises(SkillseamError, match="is running"):
            undo(bench)
    assert changes.diffs[0]["diff"].endswith("-old\n+new\n") and undo(bench).restored == ("out.csv",)


@with_sandbox("best", "weak")
async def test_git_works_but_its_hooks_and_config_stay(bench):
    bench.bind({"a.txt": "1", ".husky/pre-push": "true"})
    subprocess.run("git init -q . && git config core.hooksPath .husky", shell=True, cwd=bench.root, check=True)
    config = (bench.root / ".git/config").read_text()
    await bench.stdout("git add a.txt && git -c user.name=t -c user.email=t@example.org commit -qm one")
    await bench.run("git config core.pager x; echo x | tee .git/hooks/post-commit .husky/pre-push .git/commondir")
    assert (bench.root / ".git/config").read_text() == config and (bench.root / ".husky/pre-push").read_text() == "true"
    assert not any(os.path.lexists(bench.root / ".git" / name) for name in ("hooks/post-commit", "commondir"))
    for name in (".git/config", ".husky/pre-push", ".husky/new"):
        assert (await bench.call("file_write", path=name, content="x")).status == "blocked_missing_permission"


async def test_ignored_and_large_files_and_the_history_come_back_and_go_again(bench):
    big = os.urandom(1 << 20) * 12
    bench.bind({".gitignore": ".env\ndata/\n", ".env": "A=1", "data/survey.csv": "id\n"})
    as_user(bench, f"git init -q --template= . && mkdir .git/hooks && {COMMIT} first")
    write(bench.root, {"big.csv": big})
    before = tree(bench.root)
    result = await bench.run("git clean -fdXq; head -c 9 big.csv > big.gz; rm big.csv; rm -rf .git; true")
    after = tree(bench.root)
    assert result.summary.startswith("The command succeeded. It deleted .env, .git/, big.csv, data/survey.csv.")
    assert undo(bench).restored == (".env", ".git/", "big.csv", "data/survey.csv") and tree(bench.root) == before
    assert undo(bench, redo=True).redo and tree(bench.root) == after
    assert not undo(bench).skipped and "first" in as_user(bench, "git log")


async def test_a_commit_is_undone_whole_unless_the_user_has_built_on_it(bench):
    bench.bind({"a": "1"})
    as_user(bench, f"git init -q . && {COMMIT} first")
    before = tree(bench.root)
    await bench.stdout(f"echo 2 > a; {COMMIT} second")
    bench.vary(turn=2)
    assert "changes" not in (await bench.run("touch a; git status")).structured_data
    assert undo(bench).turn == 1 and tree(bench.root) == before
    undo(bench, redo=True)
    as_user(bench, f"git checkout -qb mine && echo 3 > b && {COMMIT} third")
    assert undo(bench).changed_since == (".git/",) and as_user(bench, "git log --format=%s") == "third\nsecond\nfirst\n"
    undo(bench, force=True)
    assert as_user(bench, "git fsck --no-dangling; git log --format=%s mine") == "third\nsecond\nfirst\n"


async def test_what_the_user_has_staged_since_stays_staged(bench):
    bench.bind({"a": "1"})
    as_user(bench, f"git init -q . && {COMMIT} first")
    await bench.stdout("echo 2 > a; git add a")
    as_user(bench, "echo mine > b; git add b")
    assert undo(bench).restored == ("a",) and "A  b" in as_user(bench, "git status -s")


async def test_the_users_commit_beside_a_lasting_process_stays(bench):
    bench.bind({"a": "1"})
    as_user(bench, f"git init -q . && {COMMIT} first")
    async with track_changes(bench.context):
        watch = LastingChanges(bench.context.workspace)
    as_user(bench, f"echo 2 > a; {COMMIT} mine")
    await watch.close()
    assert undo(bench).changed_since == (".git/",) and as_user(bench, "git log --format=%s") == "mine\nfirst\n"


def bind_beside_a_repository(bench, place):
    bench.bind({"main/docs/a": "1"})
    as_user(bench, f"cd main && git init -qb main . && {COMMIT} first && git branch old && git worktree add -q ../side")
    bench.vary(workspace=replace(bench.context.workspace, root=bench.root / place))
    return bench.root / "main/.git"


@pytest.mark.parametrize(("place", "shown"), [("side", "../main/.git/"), ("main/docs", "../.git/")])
async def test_a_repository_outside_the_folder_comes_back(bench, place, shown):
    before = tree(git := bind_beside_a_repository(bench, place))
    result = await bench.run(f"echo 2 > b; {COMMIT} second; git branch -D old; git gc -q; rm -r {git}/objects/*")
    assert shown in [change["path"] for change in result.structured_data["changes"]]
    report = undo(bench)
    assert not report.skipped and report.restored == (shown,) and tree(git) == before
    assert list(Path(report.set_aside).rglob("packed-refs"))


async def test_a_repository_outside_the_folder_comes_back_after_a_crash(bench, killed):
    before = tree(git := bind_beside_a_repository(bench, "side"))
    await bench.stdout("git branch -D old")
    assert not undo(bench).skipped and tree(git) == before


@pytest.mark.parametrize("runs_git", [True, False])
async def test_a_commit_in_another_work_tree_during_a_command_stays(bench, runs_git):
    git = bind_beside_a_repository(bench, "side")
    await bench.stdout("git log")
    async with track_changes(bench.context, outer=[git] * runs_git):
        as_user(bench, f"touch side/made; cd main; touch b; {COMMIT} theirs")
    assert undo(bench).removed == ("made",) and "theirs" in as_user(bench, "git -C main log")


@pytest.mark.parametrize("fault", ["damaged", "in the way"])
async def test_a_moved_file_that_cannot_come_back_is_set_aside(bench, fault):
    bench.bind({"data/survey": "only"})
    await bench.stdout("mv data archive")
    if fault == "damaged":
        (copy := bench.context.workspace.private / "history/contents" / sha256(b"only").hexdigest()).unlink()
        copy.write_text("odd!")
    else:
        write(bench.root, {"data": "mine"})
    assert Path(undo(bench).set_aside, "archive/survey").read_text() == "only"


async def test_packages_have_no_copy_but_move_back(bench):
    bench.bind({"app/node_modules/x/index.js": "x", "app/main.js": "y", ".venv/bin/python": "z"})
    result = await bench.run("mv app web; rm -r .venv; mkdir __pycache__; touch __pycache__/a.pyc")
    assert "It deleted .venv/." in result.summary
    assert list(undo(bench).skipped) == [".venv"]
    assert sorted(tree(bench.root)) == [
        "app",
        "app/main.js",
        *(f"app/node_modules{end}" for end in ("", "/x", "/x/index.js")),
    ]


async def test_what_has_no_copy_is_read_only_until_the_user_agrees(bench):
    bench.bind({"big": "x" * 101, "moved": "y" * 101, "small": "z"})
    within(bench, 100)
    assert await bench.stdout("wc -c < big; rm small") == "101\n"
    for refused in (await bench.call("file_write", path="big", content=""), await bench.run("gzip big")):
        assert refused.ask.permissions[0].written == f"no_undo:{bench.root}" and not refused.ask.listed
        assert (bench.root / "big").read_text() == "x" * 101
    bench.approve(refused)
    result = await bench.run("gzip -f big; mv moved renamed")
    assert "may not restore them: big" in result.structured_data["warnings"][0]
    assert list(undo(bench).skipped) == ["big", "big.gz"]
    assert sorted(tree(bench.root)) == ["big.gz", "moved", "small"]


@with_sandbox("weak")
async def test_where_it_cannot_be_read_only_the_user_is_asked_first(bench):
    bench.bind({"big": "x" * 101})
    within(bench, 100)
    assert "no copy of 1 file: big" in (await bench.run("rm big")).ask.text and (bench.root / "big").exists()


async def test_many_files_with_no_copy_are_protected_by_their_folder(bench, monkeypatch):
    monkeypatch.setattr(unkept, "MOST_MOUNTS", 2)
    bench.bind({f"photos/{number}": "x" * 101 for number in range(3)} | {"film": "x" * 101})
    within(bench, 100)
    assert (await bench.run("touch notes; rm -r photos film")).ask
    assert sorted(tree(bench.root)) == ["film", "notes", "photos", "photos/0", "photos/1", "photos/2"]


async def test_a_workspace_with_too_many_entries_is_asked_about(bench, monkeypatch):
    monkeypatch.setattr(index, "MAX_ENTRIES", 2)
    bench.bind({"a": "", "b": "", "c": ""})
    bench.approve(await bench.run("rm a"))
    result = await bench.run("rm a")
    assert result.ok and "cannot be undone" in result.structured_data["warnings"][0]


async def test_what_a_command_deleted_comes_back_though_it_made_too_many_entries(bench, monkeypatch):
    monkeypatch.setattr(index, "MAX_ENTRIES", 2)
    bench.bind({"thesis": "only"})
    await bench.stdout("rm thesis; touch a b c")
    assert undo(bench).restored == ("thesis",)


async def test_a_link_has_a_copy_on_a_nearly_full_disk(bench, monkeypatch):
    bench.bind({})
    (bench.root / "link").symlink_to("elsewhere")
    monkeypatch.setattr(Contents, "room", lambda self, room=Contents.room: min(room(self), -1))
    await bench.stdout("rm link")
    assert undo(bench).restored == ("link",)


async def test_while_no_copies_can_be_kept_commands_run_only_in_a_private_workspace(bench):
    write(bench.context.workspace.private, {"history/history.db": "damaged" * 100})
    result = await bench.run("echo old > a")
    assert [file.name for file in result.artifacts] == ["a"]
    assert "cannot be undone" in result.structured_data["warnings"][0]
    bench.bind({})
    assert (await bench.run("rm a")).error.code == "store_failed" and (bench.root / "a").exists()


async def test_a_damaged_copy_replaces_nothing(bench):
    bench.bind({"a": "old"})
    await bench.stdout("echo new > a")
    copy = bench.context.workspace.private / "history/contents" / sha256(b"old").hexdigest()
    copy.unlink()
    copy.write_text("odd")
    assert undo(bench).skipped == {"a": "its copy is damaged"} and tree(bench.root).keys() == {"a"}


async def test_what_the_user_wrote_after_a_crash_stays(bench, killed, monkeypatch):
    bench.bind({"thesis": "only", "mine": "old"})
    await bench.stdout("rm thesis; touch made")
    monkeypatch.setattr(writers, "LATE_NS", 0)
    (marker,) = bench.context.workspace.private.glob("*.open/*.call")
    os.utime(marker, ns=(died := (bench.root / "made").stat().st_ctime_ns, died))
    while (bench.root / "mine").stat().st_ctime_ns <= died:
        write(bench.root, {"mine": "new"})
    report = undo(bench)
    assert (report.restored, report.removed, report.changed_since) == (("thesis",), ("made",), ("mine",))


@with_sandbox("weak")
async def test_a_hook_does_not_outlast_a_crash(bench, killed):
    bench.bind({})
    as_user(bench, "git init -q --template= .")
    await bench.stdout("echo 'echo hi' > .git/hooks/pre-commit")
    assert "pre-commit were moved" in recover(bench.context.workspace)[0]
    assert not any((bench.root / ".git/hooks").iterdir())


async def test_a_lasting_process_changes_files_for_the_latest_turn_before(bench):
    bench.bind({"a": "old", "b": "old"})
    async with track_changes(bench.context):
        watch = LastingChanges(bench.context.workspace)
    as_user(bench, "rm a; echo result > out")
    first = bench.context
    bench.vary(turn=2)
    assert [change["path"] for change in (await bench.run("echo new > b")).structured_data["changes"]] == ["b"]
    changes = await watch.collect(first)
    assert changes.counts == {"deleted": 1, "created": 1} and [file.name for file in changes.artifacts] == ["out"]
    assert not (await watch.collect(first)).diffs
    assert undo(bench).restored == ("b",)
    report = undo(bench)
    assert report.between_calls == ("out",) and Path(report.set_aside, "out").read_text() == "result\n"
    await watch.close()
    write(bench.root, {"a": "the user's, now"})
    with pytest.raises(SkillseamError, match="no changes to undo"):
        undo(bench)


async def test_an_edit_beside_a_lasting_process_is_set_aside_though_a_call_replaced_it(bench):
    bench.bind({"a": "old"})
    async with track_changes(bench.context):
        watch = LastingChanges(bench.context.workspace)
    write(bench.root, {"a": "mine"})
    await bench.stdout("printf new > a")
    report = undo(bench)
    await watch.close()
    assert (bench.root / "a").read_text() == "old"
    assert sorted(path.read_text() for path in Path(report.set_aside).rglob("a")) == ["mine", "new"]


async def test_a_large_workspace_is_scanned_once_for_a_call(bench, monkeypatch):
    monkeypatch.setattr(tracking, "SCANNED_TWICE", 0)
    bench.bind({f"{folder}/file": "old" for folder in "abcd"})
    listed, list_folder = [], index.list_folder
    async with track_changes(bench.context) as changes:
        monkeypatch.setattr(index, "list_folder", lambda path, inode: listed.append(path) or list_folder(path, inode))
        write(bench.root, {"b/file": "new"})
    assert changes.counts == {"modified": 1}
    assert listed == [f"{bench.root}/b"] or sys.platform != "linux"


async def test_a_write_through_a_hard_link_that_is_gone_again_is_found(bench, monkeypatch):
    monkeypatch.setattr(tracking, "SCANNED_TWICE", 0)
    bench.bind({"a/file": "old", "b/other": ""})
    await bench.stdout("ln a/file b/link; echo new > b/link; mv b/link b/moved; rm b/moved")
    assert undo(bench).restored == ("a/file",)


async def test_a_journal_of_the_first_release_still_undoes(bench):
    bench.bind({"edited": "new", "made/file": "new"})
    old, new = (sha256(text).hexdigest() for text in (b"old", b"new"))
    file, folder = "[33188, 3, 1700000000000000000, 1700000000000000000, 7]", "[16877, 0, 0, 0, 0]"
    with closing(sqlite3.connect(path := bench.context.workspace.private / "changes.db")) as journal, journal:
        journal.executescript("""
            create table contents (digest text primary key, data blob not null);
            create table copies (name blob primary key, stamp text not null, digest text not null);
            create table changes (
                turn integer, name blob, before text, after text, before_digest text, after_digest text, mixed integer,
                primary key (turn, name)
            );""")
        journal.execute("insert into contents values (?, ?)", (old, b"old"))
        rows = [(1, b"gone", file, None, old, None), (5, b"edited", file, file, old, new)]
        rows += [(5, b"made", None, folder, None, None), (5, b"made/file", None, file, None, new)]
        journal.executemany("insert into changes values (?, ?, ?, ?, ?, ?, 0)", rows)
    assert [undo(bench).turn for _ in range(2)] == [5, 1] and not path.exists()
    assert tree(bench.root) == dict.fromkeys(("edited", "gone"), (33188, b"old"))


async def test_a_repository_is_reported_as_removed_only_when_it_is_gone(bench):
    bench.bind({"a": "1"})
    await bench.stdout(f"git init -q . && {COMMIT} first")
    bench.vary(turn=2)
    await bench.stdout(f"echo 2 > b; {COMMIT} second")
    commit, start = undo(bench), undo(bench)
    assert (commit.restored, commit.removed) == ((".git/",), ("b",))
    assert (start.restored, start.removed) == ((), (".git/",)) and not (bench.root / ".git").exists()
