"""Draws any result from the common fields, then adds by card. No card knows any skill."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from skillseam.cli.common import printable
from skillseam.protocol.result import CallStatus, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, one_line

ROWS_SHOWN = 12
COLUMNS_SHOWN = 8
LINES_SHOWN = 12

STATUS_LOOKS: dict[CallStatus, tuple[str, str]] = {
    "ok": ("✓ done", "green"),
    "failed": ("✗ failed", "red"),
    "cancelled": ("■ cancelled", "bright_black"),
    "blocked_missing_dependency": ("⊘ blocked: something is not installed", "yellow"),
    "blocked_missing_env": ("⊘ blocked: a key is missing", "yellow"),
    "blocked_missing_permission": ("⊘ blocked: not permitted", "yellow"),
    "blocked_invalid_input": ("⊘ blocked: the input does not fit", "yellow"),
}


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def result_card(name: str, result: ToolResult, duration_ms: int | None = None, *, whole: bool = False) -> Panel:
    """`whole` shows every row and line, for a call that the user made directly."""
    word, colour = STATUS_LOOKS[result.status]
    title = Text.assemble((word, f"bold {colour}"), " ", plain(name))
    if duration_ms:
        title.append(f" {duration_ms / 1000:.1f} s" if duration_ms >= 1000 else f" {duration_ms} ms", "dim")
    return Panel(Group(*_body(result, whole)), title=title, title_align="left", border_style=colour)


def _body(result: ToolResult, whole: bool) -> Iterator[RenderableType]:
    data = result.structured_data if isinstance(result.structured_data, dict) else {}
    yield _excerpt(result.summary, whole)
    if result.error and result.error.message != result.summary:
        yield plain(result.error.message)
    try:
        yield from list(_DETAILS.get(result.render_hints.card, _generic)(result, data, whole))
    except (KeyError, TypeError, AttributeError):
        yield from _generic(result, data, whole)  # A plugin may ask for a card and bring other fields.
    if isinstance(instructions := data.get("instructions"), str):
        lines = counted(instructions.count("\n") + 1, "line")
        yield plain(instructions) if whole and len(data) <= 4 else Text(f"Instructions loaded: {lines}.", "dim")
    for change in data.get("changes") or () if isinstance(data.get("changes"), list) else ():
        if isinstance(change, dict) and change.get("diff"):
            yield _diff(str(change["diff"]), whole)
    for warning in data["warnings"] if isinstance(data.get("warnings"), list) else ():
        yield plain(f"! {warning}", "yellow")
    if result.logs and (whole or not result.ok):
        yield _excerpt("\n".join(result.logs), whole, "dim")
    for artifact in result.artifacts:
        yield Text.assemble(("File: ", "bold"), plain(artifact.path or artifact.url or artifact.name, "cyan"))
    if result.error and result.error.fix:
        yield Text.assemble(("Fix: ", "bold"), plain(result.error.fix))


def _table(result: ToolResult, data: JsonObject, whole: bool) -> Iterator[RenderableType]:
    if "rows" in data:
        rows = data["rows"] if whole else data["rows"][:ROWS_SHOWN]
        columns = data["columns"][: None if whole else COLUMNS_SHOWN]
        yield grid(columns, [row[: len(columns)] for row in rows])
        more = [(len(data["rows"]) - len(rows), "more row"), (len(data["columns"]) - len(columns), "more column")]
        if unseen := [counted(number, noun) for number, noun in more if number]:
            yield Text(f"… {' and '.join(unseen)}", "dim")
    elif data:
        described = [
            [sheet["name"], sheet["rows"], one_line(", ".join(column["name"] for column in sheet["columns"]), 300)]
            for sheet in data["sheets"][: None if whole else ROWS_SHOWN]
        ]
        yield grid(["Sheet", "Rows", "Columns"], described)
        if result.digest:
            yield _excerpt(result.digest, True, "dim")


def _document(result: ToolResult, data: JsonObject, whole: bool) -> Iterator[RenderableType]:
    if data.get("text"):
        yield _excerpt(data["text"], whole, "dim")


def _command(result: ToolResult, data: JsonObject, whole: bool) -> Iterator[RenderableType]:
    for stream, style in (("stdout", ""), ("stderr", "dim" if result.ok else "red")):
        if data.get(stream):
            yield _excerpt(data[stream], whole, style)


def _generic(result: ToolResult, data: JsonObject, whole: bool) -> Iterator[RenderableType]:
    drawn_elsewhere = ("instructions", "skillDir", "changes", "warnings")
    for key, value in data.items():
        if key not in drawn_elsewhere and value not in (None, "", []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield Text.assemble(plain(f"{key}: ", "dim"), _excerpt(text, whole))
    if whole and not data and result.structured_data is not None:
        yield plain(json.dumps(result.structured_data, ensure_ascii=False))


_DETAILS: dict[str, Callable[[ToolResult, JsonObject, bool], Iterator[RenderableType]]] = {
    "table": _table,
    "document": _document,
    "command": _command,
}


def grid(columns: Sequence[Any], rows: Sequence[Sequence[Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(columns):
        numeric = all(type(row[position]) in (int, float, type(None)) for row in rows if position < len(row))
        table.add_column(plain(name), justify="right" if numeric and rows else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain("" if cell is None else cell) for cell in row))
    return table


def _excerpt(text: str, whole: bool, style: str = "") -> Text:
    lines = text.rstrip().split("\n")
    if not whole:
        if len(lines) > LINES_SHOWN + 1:
            half = LINES_SHOWN // 2
            lines = [*lines[:half], f"… {len(lines) - LINES_SHOWN:,} more lines", *lines[-half:]]
        lines = [line if len(line) <= 600 else f"{line[:600]}…" for line in lines]
    return plain("\n".join(lines), style)


def _diff(diff: str, whole: bool) -> Text:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    lines = _excerpt(diff, whole or diff.count("\n") < 4 * LINES_SHOWN).plain.split("\n")
    return Text("\n").join(Text(line, colours.get(line[:1], "")) for line in lines)
