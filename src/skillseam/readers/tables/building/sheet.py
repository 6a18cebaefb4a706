"""From a grid of text to a typed table, with a warning for everything that was skipped, retyped or guessed."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import counted, one_line
from skillseam.readers.tables.building.asides import Asides, find_asides, find_totals
from skillseam.readers.tables.building.body import Body
from skillseam.readers.tables.engine import sheet_data
from skillseam.readers.tables.evidence.survey import Doubt, Layout, Survey
from skillseam.readers.tables.evidence.verdict import weigh
from skillseam.readers.tables.formats.grid import Grid, Stage
from skillseam.readers.tables.formats.spool import Guess
from skillseam.readers.tables.layout.beside import table_starts
from skillseam.readers.tables.layout.extent import heads_another_table, main_header, next_table, trailing_notes
from skillseam.readers.tables.layout.header import Header, find_header
from skillseam.readers.tables.layout.totals import MEAN, row_label
from skillseam.readers.tables.model import Column, Role, Sheet, Source
from skillseam.readers.tables.phrases import listed, rows_named
from skillseam.readers.tables.values.cells import ERROR, WITHHELD, Row, filled, row_text, typed_columns
from skillseam.readers.tables.values.columns import Habits, Reading, read_column
from skillseam.readers.tables.values.lanes import CELL, day_value
from skillseam.readers.tables.values.names import PERIOD, is_familiar, says
from skillseam.readers.tables.values.numbers import parse_number

_NO_FIGURE = re.compile("tb[acd]|pending|unknown|free|waived|absent|待定|免费", re.I)
TAIL_ROWS = 200
SHORT_ROWS, SHORT_CHARACTERS = 60, 4000
MIN_VALUES, GUESSED_FROM = 20, 500


def read_sheet(stage: Stage, grid: Grid, source: Source, header_row: int | None, target: Path) -> Sheet:
    sheet = Sheet(grid.name, grid.hidden, warnings=grid.warnings)
    if not any(map(any, grid.head)):
        sheet.warnings.append(msg("The sheet is empty."))
        return sheet
    if header_row and header_row > len(grid.head):
        grid.head += stage.rows(f"n BETWEEN {len(grid.head) + 1} AND {header_row + TAIL_ROWS}").values()
    if header_row and not any(map(any, grid.head[header_row - 1 : header_row])):
        message = msg("Row {header_row} of {name} is empty, so it cannot be the header.", header_row, source.name)
        raise SkillseamError("tool", "invalid_input", message, msg("Count rows from 1, as the spreadsheet shows them."))
    given = grid.header_row if header_row is None else header_row
    header = main_header(grid) if given is None else find_header(grid, given)
    sheet.unit = header.unit
    names = [name or f"column{k + 1}" for k, name in enumerate(header.names)]
    table = _table(stage, grid, header, names, habits_of(source, grid, header.unit), next_table(grid, header))
    body, asides, totals, ending = table
    kept = [k for k in range(grid.width) if header.names[k] or k in body.readings]
    totalled = {k for adds_up in totals.values() for k in adds_up}
    for k, name in zip(kept, _distinct([names[k] for k in kept]), strict=True):
        reading = body.readings.get(k, Reading())
        role: Role = "amount" if k in totalled and not says(PERIOD, name) else "label"
        sheet.columns.append(Column(name, reading.type, reading.unit, role, parts=reading.by_unit))
    carried = _written_once(grid, header, table, names)
    if kept:
        body.save(kept, carried, sheet, target)
    if sheet.rows:
        title = " ".join([Path(source.name).stem, grid.name, *map(row_text, grid.head[: min(header.rows, default=0)])])
        weigh(Survey(stage.connection, sheet, sheet_data(target.parent, sheet), _layout(title, table, kept)))
    lines = [f"{n}: {' | '.join(row).rstrip(' |')}" for n, row in enumerate(grid.head, 1) if any(row)]
    if grid.height == len(grid.head) and len(lines) <= SHORT_ROWS and sum(map(len, lines)) <= SHORT_CHARACTERS:
        sheet.whole = lines
    # What could make a figure wrong comes first, since a short digest keeps only the first few.
    sheet.warnings += _about_values(body, names)
    if carried:
        warning = msg("Labels in {items} are written once for each group, and were carried down to its other rows.")
        sheet.warnings.append(warning.format(listed([names[k] for k in carried])))
    sheet.warnings += _about_asides(asides, totals)
    sheet.warnings += ending
    for start in itertools.chain(*table_starts(grid, header)):
        warning = msg("The columns from {names} on may be a second table, side by side with the first.", names[start])
        sheet.warnings.append(warning)
    sheet.warnings += _about_header(grid, header, sheet, [header.names[k] for k in kept], given)
    sheet.warnings += _about_retyping(grid, body, names)
    return sheet


class _Table(NamedTuple):
    body: Body
    asides: Asides
    totals: Mapping[int, list[int]]
    ending: list[str]


def _table(
    stage: Stage, grid: Grid, header: Header, names: list[str], habits: Habits, other: tuple[int, int] | None
) -> _Table:
    last, typed, tail, ending = _extent(stage, grid, header, other)
    asides = find_asides(stage, grid, header, last, typed, tail) if last > header.body else Asides()

    def body_without(totals: Mapping[int, object]) -> Body:
        body = Body(stage, grid, header.body + 1, last, {*asides.repeats, *asides.headings, *totals})
        body.read(names, habits)
        return body

    body = body_without(asides.suspects)
    # With no gap before it, or far down, another table shows as words in a column of figures.
    words = {k: list(filter(is_familiar, reading.misfits)) for k, reading in body.readings.items()}
    for n in sorted({n for k, texts in words.items() if texts for n in body.rows_with(k, texts)[1]}):
        if header.body + 1 < n < last and heads_another_table(stage.rows(f"n = {n}")[n], typed):
            return _table(stage, grid, header, names, habits, (n - 1, n - 1))
    totals = find_totals(stage, body, asides) if asides.suspects else {}
    return _Table(body_without(totals) if len(totals) < len(asides.suspects) else body, asides, totals, ending)


def _layout(title: str, table: _Table, kept: list[int]) -> Layout:
    body, asides, totals, _ = table
    rows = {n: [row[k] for k in kept] for n, row in sorted((asides.suspects | asides.marked).items())}
    own = {n: rows[n] for n in totals}
    layout = Layout(title, own, {}, {}, asides.sections, bool(asides.repeats), body.indented(), body.runs)
    for n, row in rows.items():
        kind = row_label(row)
        if kind and n not in totals and (kind != "statistic" or re.search(MEAN, row_text(row), re.I)):
            layout.marked.setdefault(kind, {})[n] = row
    for place, k in enumerate(kept):
        if (reading := body.readings.get(k, Reading())).type not in ("integer", "number"):
            continue
        stated = {n: reading.number(row[place]) for n, row in own.items() if row_label(row) != "statistic"}
        layout.stated[place] = {n: value for n, value in stated.items() if value is not None}
        lost = [text for text in reading.misfits if not _NO_FIGURE.fullmatch(text.strip())]
        lost += [text for text in reading.missing if ERROR.fullmatch(text) or WITHHELD.fullmatch(text)]
        whys = [msg("it has cells that are not figures, such as {text!r}", one_line(text, 20)) for text in lost[:1]]
        if reading.by_unit:
            whys.append(msg("it mixes units ({items})", listed([unit for unit, _ in reading.by_unit])))
        whys += [msg("too many rows look like totals to check them all")] * asides.too_many
        layout.doubts[place] = list(map(Doubt, whys))
    return layout


def _written_once(grid: Grid, header: Header, table: _Table, names: list[str]) -> list[int]:
    """The first columns, if they name each group on its first row alone, as a pivot table does."""
    apart = {*table.asides.repeats, *table.asides.headings, *table.totals}
    rows = [row for n, row in enumerate(grid.head, 1) if header.body < n <= table.body.last and n not in apart]
    rows, carried = [row for row in rows if any(row)], list[int]()
    for k, reading in table.body.readings.items():
        written = [row[k] for row in rows if row[k]]
        is_label = reading.type in ("text", "date") or says(PERIOD, names[k])
        if is_label and len(written) == len(rows):
            return carried
        if carried:
            starts = all(row[k] for row in rows if row[carried[-1]])
        else:
            often = len(table.totals) > 1 or 3 * len(written) <= 2 * len(rows)
            starts = bool(rows and rows[0][k]) and often and len(set(written)) == len(written) > 1
        if not (is_label and starts):
            break
        carried.append(k)
    return []


def _extent(
    stage: Stage, grid: Grid, header: Header, other: tuple[int, int] | None
) -> tuple[int, set[int], dict[int, list[str]], list[str]]:
    """The last row's number, the columns of numbers and dates, the last rows, and what lies below."""
    last, warnings = grid.height, []
    if other:
        last, found = other
        warning = msg("Another table starts at row {n} and was not read. Set headerRow to {n} for it.", found + 1)
        warnings.append(warning)
    usual = [row for row in grid.head[header.body : last][:TAIL_ROWS] if any(row)]
    width = max((len(filled(row)) for row in usual), default=0)
    typed = typed_columns([row for row in usual if 2 * len(filled(row)) > width]) | typed_columns(usual)
    tail = stage.last_rows(grid, header.body + 1, last, TAIL_ROWS)
    end = max(tail, default=header.body)
    if notes := trailing_notes(grid, tail, typed, usual):
        warnings.append(msg("Skipped notes below the table, in {quoting}.", _quoting({n: tail[n] for n in notes})))
        end = notes[0] - 1
    return max((n for n in tail if n <= end), default=end), typed, tail, warnings


def _distinct(names: list[str]) -> list[str]:
    """SQL ignores case, so names that differ only by it are duplicates too."""
    taken, seen, distinct = {name.lower() for name in names}, set(), []
    for name in names:
        if name.lower() in seen:
            name = next(f"{name}_{n}" for n in itertools.count(2) if f"{name}_{n}".lower() not in taken)
            taken.add(name.lower())
        seen.add(name.lower())
        distinct.append(name)
    return distinct


def _quoting(rows: Mapping[int, Row]) -> str:
    texts = [repr(one_line(row_text(row), 60)) for row in rows.values()]
    return msg("{rows}: {texts}", rows_named(sorted(rows)), listed(texts, 2))


def _about_values(body: Body, names: list[str]) -> Iterator[str]:
    for k, reading in body.readings.items():
        errors = [text for text in reading.missing if ERROR.fullmatch(text.strip())]
        kind = msg("number") if reading.type == "integer" else reading.type
        for texts, what in (
            (reading.misfits, msg("text that is not a {kind}", kind)),
            (errors, msg("an error")),
            ([text for text in reading.missing if text not in errors], msg("a mark for no value")),
        ):
            if texts:
                count, rows = body.rows_with(k, texts)
                where = rows_named(rows) + (", ..." if count > len(rows) else "")
                examples = listed([repr(one_line(text, 20)) for text in texts], 3)
                warning = msg("Column {name} has {cells} with {what}, read as empty: {examples} ({where}).")
                yield warning.format(names[k], counted(count, "cell"), what, examples, where)
        yield from reading.warnings
    if doubts := {names[k]: reading.doubt for k, reading in body.readings.items() if reading.doubt}:
        example, where = next(iter(doubts.values())), listed([one_line(name, 40) for name in doubts], 3)
        yield msg(
            "The decimal mark is ambiguous, and {example}, in {where}. Set decimal to change that.", example, where
        )


def _about_asides(asides: Asides, totals: Mapping[int, object]) -> Iterator[str]:
    if rows := {n: asides.suspects[n] for n in totals}:
        yield msg("Set aside {totals}, in {rows}.", counted(len(rows), "total row"), _quoting(rows))
    if asides.headings:
        yield msg("Skipped headings or notes inside the table, in {quoting}.", _quoting(asides.headings))
    if asides.repeats:
        yield msg("Skipped repeats of the header, in {rows_named}.", rows_named(sorted(asides.repeats)))


def _about_header(grid: Grid, header: Header, sheet: Sheet, written: list[str], given: int | None) -> Iterator[str]:
    if header.unit:
        yield msg("The unit stated above the table is {unit}; numbers are as written, not scaled.", header.unit)
    if not sheet.rows:
        yield msg("The table has a header but no rows of data.")
    if not header.rows and given is None:
        yield msg("No header row was found, so columns are named column1, column2, ... Set headerRow if there is one.")
    top = header.rows[0] if header.rows else header.body
    if given is None and (above := {n: row for n, row in enumerate(grid.head[:top], 1) if any(row)}):
        yield msg("Skipped titles or notes above the table, in {at}. Set headerRow if that is wrong.", _quoting(above))
    if len(header.rows) > 1:
        yield msg("The header in {rows} was joined into one name a column.", rows_named([n + 1 for n in header.rows]))
    pairs = list(zip(written, sheet.columns, strict=True))
    if renamed := [column.name for name, column in pairs if name and name != column.name]:
        yield msg("Duplicate column names were numbered: {items}.", listed(renamed))
    if header.rows and (unnamed := [column.name for name, column in pairs if not name]):
        yield msg("Columns with no name in the header are called {items}.", listed(unnamed))


def _about_retyping(grid: Grid, body: Body, names: list[str]) -> Iterator[str]:
    retyped = [
        msg("{name} ({how})", names[k], reading.retyped or msg("numbers stored as text"))
        for k, reading in body.readings.items()
        if (reading.retyped and k not in grid.formatted)
        or (k in grid.digits_as_text and reading.type in ("integer", "number"))
    ]
    if retyped:
        yield msg("Text was read as numbers or dates in {items}.", listed(retyped, 8))


def habits_of(source: Source, grid: Grid, unit: str) -> Habits:
    return Habits(
        source.decimal or ("." if grid.true_numbers else ""),
        source.date_order,
        forced_mark=bool(source.decimal),
        forced_order=bool(source.date_order),
        continental=grid.continental,
        unit=unit,
    )


def guess_columns(source: Source, grid: Grid) -> dict[int, Guess]:
    """From a long sheet's first rows, how its columns will be read. A wrong guess costs only time."""
    if not any(map(any, grid.head)):
        return {}
    header = find_header(grid, None)
    # A repeat of the header is looked for by its first name, which a lane must not take for a value.
    if parse_number(next(filter(None, header.names), "")):
        return {}
    guesses, habits = {}, habits_of(source, grid, header.unit)
    for k, name in enumerate(header.names):
        counts = Counter([row[k] for row in grid.head[header.body :] if row[k]][:GUESSED_FROM])
        reading = read_column(name, counts, habits)
        if reading.type == "boolean":
            guesses[k] = Guess(reading.sql_type, CELL)
        elif reading.type == "date" and (value := day_value(reading.values)):
            guesses[k] = Guess(reading.sql_type, value)
        # Later rows could settle a doubt, but not once a lane has taken their text.
        elif reading.lane and not reading.doubt and not reading.warnings and counts.total() >= MIN_VALUES:
            guesses[k] = Guess(reading.sql_type, reading.lane.value, reading.lane, reading.applied_mark)
    return guesses
