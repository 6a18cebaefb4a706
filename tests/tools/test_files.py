# The imported fixtures come back as arguments.
# ruff: noqa: F811

import os
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from tools.shell_bench import bench, sandboxes, write  # noqa: F401

from skillseam.protocol.permission import Permission

TEXT = "第一季度的销售收入\n北京的数量: 12\n上海的数量: 30\n"
SAVED = [
    (codec, mark, end)
    for codec, mark in [
        ("utf-8", ""),
        ("utf-8", "\ufeff"),
        ("utf-16-le", "\ufeff"),
        ("utf-16-be", "\ufeff"),
        ("gbk", ""),
    ]
    for end in ("\n", "\r\n", "\r")
]


async def text_of(bench, path, **args):
    result = await bench.call("file_read", path=str(path), **args)
    assert result.ok, result.error
    return result.structured_data["text"]


@pytest.mark.parametrize(("codec", "mark", "end"), SAVED)
async def test_a_file_reads_the_same_and_keeps_its_form_when_edited(bench, codec, mark, end):
    def saved(text):
        return (mark + text.replace("\n", end)).encode(codec)

    write(bench.root, {"a.txt": saved(TEXT)})
    (bench.root / "a.txt").chmod(0o750)
    assert await text_of(bench, "a.txt") == TEXT
    assert (await bench.call("file_edit", path="a.txt", old="12\n上海", new="13\n天津\n上海")).ok
    assert (bench.root / "a.txt").read_bytes() == saved(TEXT.replace("12\n", "13\n天津\n"))
    assert (bench.root / "a.txt").stat().st_mode & 0o777 == 0o750 and len(list(bench.root.iterdir())) == 1


async def test_an_edit_leaves_mixed_line_ends_and_stray_bytes(bench):
    write(bench.root, {"a": "é è à ü\r\nb\n".encode() + b"\xff\r\n"})
    assert (await bench.call("file_edit", path="a", old="b", new="c\nd")).ok
    assert (bench.root / "a").read_bytes() == "é è à ü\r\nc\nd\n".encode() + b"\xff\r\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("total", "x", "lines 1 and 2"),
        ("total =  2", "x", "Line 2 is close"),
        ("", "x", "empty"),
        ("1", "雪", "cp1252"),
    ],
)
async def test_a_refused_edit_says_why_and_changes_nothing(bench, old, new, said):
    content = "total = 1\ntotal = 2\ncafé crème\n".encode("cp1252")
    write(bench.root, {"a": content})
    assert said in str((await bench.call("file_edit", path="a", old=old, new=new)).error)
    assert (bench.root / "a").read_bytes() == content


async def test_a_long_file_is_read_in_pages_that_miss_nothing(bench):
    content = "".join(f"line {number} {'x' * 50}\n" for number in range(500))
    write(bench.root, {"a": content, "empty": "", "wide": "y" * 50_000 + "\nnext"})
    pages, last = [], 0
    while last < 500:
        data = (await bench.call("file_read", path="a", offset=last + 1)).structured_data
        pages, last = [*pages, data["text"]], data["lastLine"]
    assert len(pages) > 1 and "".join(pages) == content
    assert "only 500 lines" in (await bench.call("file_read", path="a", offset=501)).summary
    assert "is cut" in (await bench.call("file_read", path="wide")).structured_data["warnings"][0]
    assert (await text_of(bench, "empty"), await text_of(bench, "wide", offset=2)) == ("", "next")


async def test_folders_are_listed_and_other_files_pointed_to_their_tool(bench):
    write(bench.root, {"d/b.pdf": b"%PDF-1.4\n", "d/sub/x": "", "d/c.bin": bytes(range(256))})
    assert await text_of(bench, "d") == "b.pdf (9 bytes)\nc.bin (256 bytes)\nsub/\n"
    openpyxl.Workbook().save(bench.root / "a.xlsx")
    for name, fix in (("a.xlsx", "table_profile"), ("d/b.pdf", "document_read"), ("d/c.bin", "shell_run")):
        assert fix in (await bench.call("file_read", path=name)).error.fix
    missing = await bench.call("file_read", path="d/b.pfd")
    assert (missing.error.code, missing.error.fix) == ("file_missing", "Did you mean d/b.pdf?")


async def test_a_written_file_is_offered(bench):
    for name in ("out/结果.md", "/tmp/note.txt"):
        (made,) = (await bench.call("file_write", path=name, content="好\r\n")).artifacts
        assert Path(made.path).read_bytes() == "好\r\n".encode()
    os.mkfifo(bench.root / "pipe")
    for name in ("out", "new/", "a.xlsx", "out/结果.md/x", "pipe", "", "n" * 300):
        assert (await bench.call("file_write", path=name, content="x")).error.code == "invalid_input", name


async def test_nothing_outside_is_read_or_written_by_any_name(bench, scratch_home):
    write(bench.folder, {"outside/secret": "mine", "private/changes.db": ""})
    write(scratch_home, {"secret": "mine"})
    (bench.root / "file").symlink_to(bench.folder / "outside/secret")
    (bench.root / "folder").symlink_to(bench.folder / "outside")
    (bench.root / "dangling").symlink_to(bench.folder / "outside/new")
    for name in ("../outside/secret", "file", "folder/secret", "dangling", "~/secret", "/tmp/../changes.db"):
        for tool, args in (("read", {}), ("write", {"content": "x"}), ("edit", {"old": "mine", "new": "x"})):
            result = await bench.call(f"file_{tool}", path=name, **args)
            assert result.status == "blocked_missing_permission", (tool, name)
    assert [path.read_text() for path in (bench.folder / "outside").iterdir()] == ["mine"]


async def test_a_granted_folder_opens_only_as_far_as_its_grant(bench):
    write(bench.folder, {"outside/a": "mine"})
    folder = bench.folder / "outside"
    bench.context.grants.grant(None, [Permission(kind="folder", target=str(folder))])
    assert await text_of(bench, folder / "a") == "mine"
    assert not (await bench.call("file_write", path=str(folder / "a"), content="x")).ok
    bench.context.grants.grant(None, [Permission(kind="folder_write", target=str(folder))])
    assert (await bench.call("file_write", path=str(folder / "a"), content="x")).ok
    folder.rename(bench.folder / "other")
    folder.symlink_to(bench.folder / "other")
    assert not (await bench.call("file_read", path=str(folder / "a"))).ok


async def test_our_state_stays_closed_inside_a_bound_folder(bench):
    bench.state = bench.root / "state"
    bench.bind({"state/secrets.json": "{}"})
    bench.vary(workspace=replace(bench.context.workspace, private=bench.state / "c1"))
    assert (await bench.call("file_read", path="state/secrets.json")).status == "blocked_missing_permission"
    assert (await bench.call("file_write", path="state/config.toml", content="")).status == "blocked_missing_permission"
    assert (await bench.call("file_write", path="/tmp/a", content="")).ok


async def test_a_skills_files_can_be_read_but_not_changed_even_in_the_workspace(bench):
    bench.skill(files={"references/a.md": "notes"}, parent=bench.root / "skills")
    for name in ("references/a.md", "$SKILL_DIR/references/a.md", "skills/demo/references/a.md"):
        assert await text_of(bench, name) == "notes"
        assert "read-only" in (await bench.call("file_edit", path=name, old="notes", new="x")).summary
    if (await bench.sandbox.report()).private_tmp:
        assert not (await bench.run("echo x > skills/demo/references/a.md")).ok
