"""The two jobs that run in a reader process. Each imports DuckDB itself, so that its caller never has to."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted
from skillseam.readers.tables.answers.digest import profile_digest, query_digest, warning_lines
from skillseam.readers.tables.cache import content_hash, open_book
from skillseam.readers.tables.model import Book, Sheet, Source

if TYPE_CHECKING:
    from skillseam.readers.tables.answers.chart import ChartKind

MAX_RESULT_CHARACTERS = 8_000_000
MAX_CHART_ROWS = 40_000
MAX_WARNINGS = 30


@dataclass(frozen=True)
class Report:
    summary: str
    data: JsonObject
    digest: str


@dataclass(frozen=True)
class Query:
    source: Source
    sql: str
    limit: int
    joined: Mapping[str, Source] = field(default_factory=dict)
    save_to: Path | None = None
    chart: ChartKind | None = None
    chart_to: Path | None = None
    title: str = ""


def profile(source: Source, cache: Path) -> Report:
    with ThreadPoolExecutor(1) as beside:
        beside.submit(content_hash, source.path, cache)  # While the libraries load. A large file's is remembered.
        from skillseam.readers.tables.answers.profile import doubts_about, in_depth, outline
        from skillseam.readers.tables.engine import connect

    book = open_book(source, cache)
    chosen = book.choose(source.sheet)
    with tempfile.TemporaryDirectory(dir=cache, prefix="parsing-") as spill, connect(Path(spill)) as connection:
        sheets = [(in_depth if sheet is chosen else outline)(connection, book, sheet) for sheet in book.sheets]
    facts = next(facts for facts in sheets if facts["name"] == chosen.name)
    others = [sheet for sheet in book.sheets if sheet is not chosen]
    for split in facts.get("byCategory", ()):
        if alike := split.pop("alike", None):
            one, other = alike[:2]
            warning = msg("Column {name} has both {one!r} and {other!r}, counted apart.", split["column"], one, other)
            chosen.warnings.append(warning)
    doubts, warnings = doubts_about(chosen), book.warnings_about(chosen)
    for sheet in book.sheets:
        sheet.warnings[:0] = doubts_about(sheet)
    data = {"sheets": sheets, "sheet": chosen.name, "warnings": _capped(book.warnings_about(chosen, *others))}
    subject = msg("{name} has {n} sheets; {name2}", source.name, len(sheets), chosen.name) if others else source.name
    rows, columns = counted(chosen.rows, "row"), counted(len(chosen.columns), "column")
    summary = msg("{subject} has {rows} and {columns}.", subject, rows, columns)
    return Report(summary, data, profile_digest(source.name, sheets, facts, doubts, warnings))


def query(request: Query, cache: Path) -> Report:
    from skillseam.readers.tables.answers.chart import draw
    from skillseam.readers.tables.answers.export import write_csv, write_xlsx
    from skillseam.readers.tables.answers.query import run_query

    tables, warnings = _tables(request, cache)
    saved, of_saving = None, list[str]()
    with run_query(request.sql, tables) as answer:
        wanted = max(request.limit, MAX_CHART_ROWS if request.chart else 0) + 1
        first = list(itertools.islice(_bounded(answer.rows), wanted))
        if request.chart and request.chart_to:
            if len(first) > MAX_CHART_ROWS:
                message = msg("The result has more than {n:,} rows, too many to chart.", MAX_CHART_ROWS)
                raise SkillseamError("tool", "invalid_input", message, msg("Aggregate it with GROUP BY."))
            picture = draw(request.chart, request.title, answer.columns, first, " ".join(answer.warnings))
            request.chart_to.write_text(picture, encoding="utf-8")
        if request.save_to:
            write = partial(write_csv, warnings=of_saving) if request.save_to.suffix.lower() == ".csv" else write_xlsx
            saved = write(request.save_to, answer.columns, itertools.chain(first, answer.rows))
    report = _report(request, answer.columns, first, saved, [*answer.warnings, *of_saving, *warnings])
    report.data["quantities"] = answer.quantities
    return report


def _report(
    request: Query, columns: list[str], first: Sequence[Sequence[Any]], saved: int | None, warnings: list[str]
) -> Report:
    from skillseam.readers.tables.engine import to_json

    rows, more = to_json(first[: request.limit]), len(first) > request.limit
    made = [msg("saved {rows} as {name}", counted(saved or 0, "row"), request.save_to.name)] if request.save_to else []
    made += [msg("drew the {chart} chart {name}", request.chart, request.chart_to.name)] if request.chart_to else []
    notes = [msg("Done: {made}.", joined(msg(" and "), made))] if made else []
    digest = query_digest(columns, rows, more, notes + warning_lines(warnings))
    if more:
        message = msg("Only the first {rows} are shown. Raise limit, or pass saveAs.", counted(len(rows), "row"))
        warnings = [message, *warnings]
    count = counted(len(rows), "row")
    if made:
        summary = msg("The query gave more than {rows}", count) if more else msg("The query gave {rows}", count)
        summary += msg("; {made}.", joined(msg(" and "), made))
    else:
        summary = msg("The query gave more than {rows}.", count) if more else msg("The query gave {rows}.", count)
    return Report(summary, {"columns": columns, "rows": rows, "truncated": more, "warnings": _capped(warnings)}, digest)


def _tables(request: Query, cache: Path) -> tuple[dict[str, tuple[Book, Sheet]], list[str]]:
    """`t`, the aliases, and the file's sheets under their own names; and the warnings of those that the SQL uses."""
    tables: dict[str, tuple[Book, Sheet]] = {}
    for alias, source in {"t": request.source, **request.joined}.items():
        book = open_book(source, cache)
        sheet = book.choose(source.sheet)
        if not sheet.columns:
            others = ", ".join(other.name for other in book.sheets if other.columns)
            fix = msg("Use one of: {others}.", others) if others else msg("Attach a file that has a table in it.")
            message = msg("Sheet {name} of {name2} is empty.", sheet.name, book.name)
            raise SkillseamError("attachment", "file_empty", message, fix)
        tables[alias] = book, sheet
    used = list(tables.values())
    book = tables["t"][0]
    for sheet in book.sheets:
        if sheet.columns and sheet.name.lower() not in map(str.lower, tables):
            tables[sheet.name] = book, sheet
            used += [(book, sheet)] if sheet.name.lower() in request.sql.lower() else []
    several = len({book.name for book, _ in used}) > 1
    found = [(book.name, text) for book, sheet in used for text in book.warnings_about(sheet)]
    warnings = [msg("{name}: {text}", name, text) if several else text for name, text in found]
    chosen, largest = tables["t"][1], max(book.sheets, key=lambda sheet: (not sheet.hidden, sheet.rows))
    if request.source.sheet is None and largest.rows > chosen.rows:
        warning = msg("t is the first sheet, {name}, but {other} has more rows. Set sheet to use it.")
        warnings.append(warning.format(chosen.name, largest.name))
    return tables, list(dict.fromkeys(warnings))


def _bounded(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    size = 0
    for row in rows:
        size += sum(len(str(cell)) for cell in row)
        if size > MAX_RESULT_CHARACTERS:
            message = msg("The result is larger than {n:,} characters.", MAX_RESULT_CHARACTERS)
            raise SkillseamError("tool", "invalid_input", message, msg("Select fewer columns, or lower limit."))
        yield row


def _capped(warnings: list[str]) -> list[str]:
    if len(warnings) <= MAX_WARNINGS:
        return warnings
    message = msg("There are {n:,} more warnings. Name a sheet for its own.", len(warnings) - MAX_WARNINGS)
    return [*warnings[:MAX_WARNINGS], message]
