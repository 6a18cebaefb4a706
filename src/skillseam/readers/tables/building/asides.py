"""Rows inside a table that are not data: totals, repeated headers and section headings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from skillseam.readers.tables.building.body import Body, among_rows, rows_between
from skillseam.readers.tables.engine import literal, one_row
from skillseam.readers.tables.formats.grid import HEAD_ROWS, Grid, Stage, blank_sql
from skillseam.readers.tables.layout.extent import is_note
from skillseam.readers.tables.layout.header import Header
from skillseam.readers.tables.layout.totals import HINT, Suspect, judge, row_label, total_label
from skillseam.readers.tables.values.cells import Row, filled, kind_of

MAX_SUSPECTS = 100_000


@dataclass
class Asides:
    """By row number from 1."""

    repeats: dict[int, Row] = field(default_factory=dict)
    headings: dict[int, Row] = field(default_factory=dict)
    suspects: dict[int, Row] = field(default_factory=dict)
    """Those that may be totals."""
    marked: dict[int, Row] = field(default_factory=dict)
    """Those that say that they are part of another, a balance or a statistic."""
    sections: dict[int, str] = field(default_factory=dict)
    """The headings that part the rows."""
    too_many: bool = False


def find_asides(
    stage: Stage, grid: Grid, header: Header, last: int, typed: set[int], tail: Mapping[int, Row]
) -> Asides:
    usual = [row for row in grid.head[header.body : header.body + 200] if any(row)]
    used = sorted({k for row in usual for k in filled(row)})
    if len(used) < 2:
        return Asides()
    labelled = [k for k in range(grid.width) if k not in typed or k in used[:2]][:30]
    inside = rows_between(header.body + 1, last)
    tests = {k: _hint_test(k, usual[-1][k] if grid.height > HEAD_ROWS else "") for k in labelled}
    cheaply_tried = {k for k in labelled if grid.height > HEAD_ROWS and grid.repeats_values(k)}
    signs = [test for k, test in tests.items() if k not in cheaply_tried or stage.holds(grid, k, test, inside)]
    for n in header.rows:
        signs += [f"contains(c{k}, {literal(grid.head[n][k])})" for k in filled(grid.head[n])[:1]]
    texts = [k for k in used if k not in typed]
    for columns in filter(None, (used[1:], texts and sorted({used[0], *texts}))) if typed else ():
        if all(stage.holds(grid, k, blank_sql([k]), inside) for k in cheaply_tried.intersection(columns)):
            signs.append(blank_sql(columns))
    # Row numbers first, because fetching whole rows reads every column.
    sql = f"SELECT min(n, {MAX_SUSPECTS}) FROM raw WHERE {inside} AND ({' OR '.join(signs) or 'false'})"
    numbers = one_row(stage.connection, sql)[0]
    rows = stage.rows(among_rows(numbers)) if numbers else {}
    asides = Asides(too_many=len(rows) == MAX_SUSPECTS)
    rows = {n: row for n, row in rows.items() if any(row)}
    ending = [n for n in sorted(tail) if n <= last][-8:]
    lone: dict[int, Row] = {}
    for n, row in sorted({**rows, **{n: tail[n] for n in ending}}.items()):
        label = row_label(row)
        if any(list(row) == grid.head[own] for own in header.rows):
            asides.repeats[n] = row
        elif label in ("part", "balance") or (label == "statistic" and n not in ending):
            asides.marked[n] = row
        elif (label and (label != "statistic" or n in ending)) or (not row[used[0]] and set(filled(row)) <= typed):
            asides.suspects[n] = row
        elif typed and filled(row) == used[:1] and kind_of(row[used[0]]) == "text":
            lone[n] = row
    merged = {top + 1 for (top, left), (_, right) in grid.merges if right > left}
    breaks = {header.body, *asides.suspects, *asides.repeats} | {
        n for n, row in enumerate(grid.head, 1) if not any(row)
    }
    sections = len(lone) > 1 and all(n < last and (n - 1 in breaks or n + 1 in asides.repeats) for n in lone)
    sections |= (
        len(lone) > 1 and len(used) > 2 and min(lone) == header.body + 1 and not any(n + 1 in lone for n in lone)
    )
    marks = merged | {n - 1 for n in asides.repeats}
    asides.headings = {n: row for n, row in lone.items() if sections or used[0] in typed or n in marks or is_note(row)}
    titles = dict(_page_titles(grid, header, asides.repeats))
    parting = {n: row[used[0]] for n, row in asides.headings.items() if n not in titles and not is_note(row)}
    asides.sections = parting if max(parting, default=0) > header.body + 1 else {}
    asides.headings |= titles
    if header.rows and _describes_columns(usual[0], usual[1:], typed):
        n = grid.head.index(usual[0], header.body) + 1
        asides.headings[n] = usual[0]
        asides.suspects.pop(n, None)
    return asides


def _hint_test(k: int, example: str) -> str:
    """A comparison is far quicker than the pattern, and passes over codes such as SO-123."""
    test = f"regexp_matches(c{k}, {literal(HINT)})"
    if not (stem := re.match(r"[A-Z]+-?(?=\d{3,}$)", example)):
        return test
    is_code = f"c{k} BETWEEN '{stem[0]}0' AND '{stem[0]}:' AND strlen(c{k}) <= {len(example) + 4}"
    return f"CASE WHEN {is_code} AND NOT contains(c{k}, ' ') THEN false ELSE {test} END"


def _page_titles(grid: Grid, header: Header, repeats: Mapping[int, Row]) -> Iterator[tuple[int, Row]]:
    """The titles above the header, where they come again above a repeat of it."""
    top = header.rows[0] if header.rows else 0
    titles = {row[filled(row)[0]] for row in grid.head[:top] if any(row)}
    for repeat in repeats:
        for n in range(max(header.body + 1, repeat - top), min(repeat, len(grid.head))):
            if any(row := grid.head[n - 1]) and row[filled(row)[0]] in titles:
                yield n, row


def _describes_columns(row: Row, below: list[list[str]], typed: set[int]) -> bool:
    """Under the header, a form numbers its columns, and a survey gives their internal names."""
    if len(typed) > 2 and below and all(row) and all(kind_of(cell) == "text" for cell in row):
        return True
    numbered = {k: found for k in filled(row) if (found := re.fullmatch(r"([(（]?)(\d+)[)）]?", row[k]))}
    if len(numbered) < 2 or [int(found[2]) for found in numbered.values()] != list(range(1, len(numbered) + 1)):
        return False
    bracketed = all(found[1] for found in numbered.values())
    worded = len(below) > 2 and any(all(kind_of(other[k]) != "number" for other in below) for k in numbered)
    over_text = len(numbered) == len(filled(row)) > 2 and worded and not set(numbered) <= typed
    return bracketed or over_text or any(re.fullmatch(r"[栏欄]\s*[次目]", cell) for cell in row)


def find_totals(stage: Stage, body: Body, asides: Asides) -> Mapping[int, list[int]]:
    """The suspects that are totals, and the columns that each adds up. `body` leaves all suspects out."""
    suspects = asides.suspects
    numeric = [k for k, reading in body.readings.items() if reading.type in ("integer", "number")][:60]
    sums = "".join(f", fsum({body.value(k)})" for k in numeric)
    stage.connection.execute(f"CREATE OR REPLACE TABLE suspects AS SELECT unnest({sorted(suspects)}) AS below")
    joined = f"(FROM raw WHERE {body.where}) ASOF LEFT JOIN suspects ON n < below"
    sql = f"SELECT below, count(*){sums} FROM {joined} GROUP BY 1"
    spans = {below: (count, rest) for below, count, *rest in stage.connection.execute(sql).fetchall()}
    nothing = (0, [None] * len(numeric))
    texts = [k for k, reading in body.readings.items() if k not in numeric]
    judged = []
    for n, row in sorted(suspects.items()):
        count, before = spans.get(n, nothing)
        values = [body.readings[k].number(row[k]) for k in numeric]
        others = [k for k in texts if kind_of(row[k]) not in ("empty", "missing") and not total_label(row[k])]
        described = bool(others) and len(others) >= len(texts) - 1
        judged.append(Suspect(n, row_label(row), values, before, count, described))
    count, after = spans.get(None, nothing)
    return {n: [numeric[k] for k in adds_up] for n, adds_up in judge(judged, after, count).items()}
