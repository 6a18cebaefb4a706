# The imported fixtures come back as arguments.
# ruff: noqa: F811

import asyncio
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tools.shell_bench import bench, sandboxes, with_sandbox, write  # noqa: F401

from skillseam.protocol.errors import SkillseamError
from skillseam.tools.changes import journal, scan
from skillseam.tools.changes.diff import unified_diff
from skillseam.tools.changes.tracking import track_changes
from skillseam.tools.changes.undo import undo_turn


def tree(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()

    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


def undo(bench, *args, **options):
    return undo_turn(bench.context.workspace, *args, **options)


async def test_changes_show_as_diffs(bench):
    bench.bind({"a.txt": "one\ntwo\n", "gone.txt": "bye", "touched.txt": "same"})
    result = await bench.run(r"echo three >> a.txt; rm gone.txt; printf '\0\1\2\3' > b.bin; touch touched.txt")
    assert result.structured_data["changes"] == [
        {
            "path": "a.txt",
            "change": "modified",
            "diff": "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,3 @@\n one\n two\n+three\n",
        },
        {"path": "b.bin", "change": "created", "diff": "Binary file; no diff.\n"},
        {
            "path": "gone.txt",
            "change": "deleted",
            "diff": "--- a/gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n\\ No newline at end of file\n",
        },
    ]
    assert [file.name for file in result.artifacts] == ["a.txt", "b.bin"]


LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d"]), max_size=30).map(b"".join)


@given(LINES, LINES, LINES)
def test_git_can_apply_every_diff(tmp_path_factory, start, old, new):
    folder = tmp_path_factory.mktemp("patch")
    write(folder, {"f": start + old + start})
    if diff := unified_diff("f", start + old + start, start + new + start, str):
        subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff.encode(), cwd=folder, check=True)
    assert (folder / "f").read_bytes() == start + new + start


async def test_the_scan_honours_ignore_files_as_they_were(bench):
    ignores = {".gitignore": "\ufeff*.log\r\nbuild/\r\n.env\r\n", "app/.gitignore": "!keep.log\n/local\n"}
    bench.bind({**ignores, ".git/info/exclude": "notes\n", ".env": "mine"})
    made = "touch a.log build/x notes app/{keep.log,b.log,local} local; : > .gitignore"
    result = await bench.run(f"mkdir build; {made}")
    assert [file.name for file in result.artifacts] == ["local", "app/keep.log", ".gitignore"]
    undo(bench)
    assert (bench.root / ".env").read_text() == "mine"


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
    assert (report.restored, sorted(report.skipped)) == (("b",), ["a", "between", "gone", "made"])
    assert (bench.root / "a").read_text() == "mine"
    forced = undo(bench, force=True)
    assert {path.name: path.read_text() for path in bench.root.iterdir()} == dict.fromkeys(
        ("a", "b", "between", "gone"), "old"
    )
    assert Path(forced.set_aside, "a").read_text() == "mine"


async def test_undo_never_writes_through_a_link(bench):
    bench.bind({"sub/a": "old"})
    await bench.stdout("rm -r sub")
    (bench.folder / "outside").mkdir()
    (bench.root / "sub").symlink_to(bench.folder / "outside")
    assert "sub/a" in undo(bench).skipped and not any((bench.folder / "outside").iterdir())


async def test_a_file_past_the_limit_is_reported_and_not_lost(bench, monkeypatch):
    monkeypatch.setattr(journal, "MAX_FILE_BYTES", 10)
    bench.bind({"big": "x" * 11, "moved": "y" * 11})
    result = await bench.run("echo short > big; mv moved renamed")
    assert "may not restore: big, moved" in result.structured_data["warnings"][0]
    assert list(undo(bench).skipped) == ["big"]
    assert {path.name: path.read_text() for path in bench.root.iterdir()} == {"big": "short\n", "moved": "y" * 11}


async def test_a_workspace_past_the_limit_says_so(bench, monkeypatch):
    monkeypatch.setattr(scan, "MAX_ENTRIES", 2)
    bench.bind({"a": "", "b": "", "c": ""})
    result = await bench.run("touch d")
    assert result.ok and "cannot be undone" in result.structured_data["warnings"][0]


async def test_nothing_runs_while_no_copies_can_be_kept(bench):
    bench.bind({"a": "old"})
    write(bench.context.workspace.private, {"changes.db": "damaged" * 100})
    result = await bench.run("rm a")
    assert result.error.code == "store_failed" and (bench.root / "a").exists()


async def test_a_cancelled_command_can_be_undone(bench):
    bench.bind({"a": "old"})
    task = asyncio.create_task(bench.run("echo new > a; echo ready; sleep 60"))
    bench.vary(on_status=lambda text: task.cancel())
    await asyncio.wait([task])
    assert task.cancelled() and undo(bench).restored == ("a",)


async def test_another_tool_can_record_a_file_even_an_ignored_one(bench):
    bench.bind({".gitignore": "*.csv", "out.csv": "old\n"})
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
    await bench.run("git config user.name x; echo x | tee .git/hooks/post-commit .husky/pre-push .git/commondir")
    assert (bench.root / ".git/config").read_text() == config and (bench.root / ".husky/pre-push").read_text() == "true"
    assert not any(os.path.lexists(bench.root / ".git" / name) for name in ("hooks/post-commit", "commondir"))
    for name in (".git/config", ".husky/pre-push", ".husky/new"):
        assert (await bench.call("file_write", path=name, content="x")).status == "blocked_missing_permission"
