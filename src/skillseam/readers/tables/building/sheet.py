"""From a grid of text to a typed table, with a warning for everything that was skipped, retyped or guessed."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import counted, one_line
from skillseam.readers.tables.building.asides import MAX_SUSPECTS, Asides, find_asides, find_totals
from skillseam.readers.tables.building.body import Body
from skillseam.readers.tables.engine import Connection, sheet_data
from skillseam.readers.tables.formats.grid import Grid, Stage
from skillseam.readers.tables.formats.spool import Guess
from skillseam.readers.tables.layout.beside import table_starts
from skillseam.readers.tables.layout.derived import find_derived
from skillseam.readers.tables.layout.extent import main_header, next_table, trailing_notes
from skillseam.readers.tables.layout.header import Header, find_header
from skillseam.readers.tables.layout.totals import Verdict, total_label
from skillseam.readers.tables.layout.unlabelled import find_unlabelled
from skillseam.readers.tables.model import Column, Sheet, Source
from skillseam.readers.tables.phrases import listed, rows_named
from skillseam.readers.tables.values.cells import ERROR, Row, filled, row_text, typed_columns
from skillseam.readers.tables.values.columns import Habits, Reading, read_column
from skillseam.readers.tables.values.lanes import CELL, day_value
from skillseam.readers.tables.values.numbers import parse_number
from skillseam.readers.tables.values.roles import may_identify, names_a_currency, names_unconverted_money

TAIL_ROWS = 200
_SERIAL_SAMPLE_ROWS = 2000
MIN_VALUES = 20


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
    header = main_header(grid) if header_row is None else find_header(grid, header_row)
    sheet.unit = header.unit
    last, typed, tail, ending = _extent(stage, grid, header)
    asides = find_asides(stage, grid, header, last, typed, tail) if last > header.body else Asides()
    names = [name or f"column{k + 1}" for k, name in enumerate(header.names)]
    habits = habits_of(source, grid, header.unit)

    def body_without(totals: Mapping[int, object]) -> Body:
        body = Body(stage, grid, header.body + 1, last, {*asides.repeats, *asides.headings, *totals})
        body.read(names, habits)
        return body

    body = body_without(asides.suspects)
    complete = last <= len(grid.head)
    known = dict(enumerate(grid.head[header.body : last if complete else header.body + TAIL_ROWS], header.body + 1))
    apart = {*asides.repeats, *asides.headings, *asides.suspects}
    rows = {n: row for n, row in (known | tail).items() if n <= last and n not in apart and any(row)}
    asides.unlabelled = find_unlabelled(rows, body.readings, complete=complete)
    if asides.unlabelled.totals:
        asides.suspects |= {n: rows[n] for n in asides.unlabelled.totals}
        body = body_without(asides.suspects)
    totals = find_totals(stage, body, asides) if asides.suspects else {}
    if len(totals) < len(asides.suspects):
        body = body_without(totals)

    derived = find_derived({n: row for n, row in rows.items() if n not in totals}, body.readings)
    kept = [k for k in range(grid.width) if header.names[k] or k in body.readings]
    totalled = {k for verdict in totals.values() for k in verdict.adds_up}
    for k, name in zip(kept, _distinct([names[k] for k in kept]), strict=True):
        reading = body.readings.get(k, Reading())
        measurable = not reading.mixed_units and k not in derived.columns
        sheet.columns.append(Column(name, reading.type, reading.unit, k in totalled, measurable))
    if kept:
        body.save(kept, sheet, target)
        sheet.warnings += _mark_unmeasurable(stage.connection, sheet, sheet_data(target.parent, sheet))
    # What could make a figure wrong comes first, since a short digest keeps only the first few.
    if lines := {n: rows[n] for n in derived.rows}:
        text = msg("Some rows may be worked out from others, which a total would count twice. See {rows}.")
        if derived.columns:
            text = msg("Some rows are worked out from others, so pick rows by name; do not total a column. See {rows}.")
        sheet.warnings.append(text.format(_quoting(lines)))
    if doubts := {n: rows[n] for n in asides.unlabelled.doubts if not derived.columns}:
        warning = msg("Rows that may be totals of the others were kept as data, in {quoting}.", _quoting(doubts))
        sheet.warnings.append(warning)
    sheet.warnings += _about_values(body, names)
    sheet.warnings += _about_asides(asides, totals)
    sheet.warnings += ending
    sheet.warnings += _about_neighbours(grid, header, names)
    sheet.warnings += _about_header(grid, header, sheet, [header.names[k] for k in kept], header_row)
    sheet.warnings += _about_retyping(grid, body, names)
    return sheet


def _extent(stage: Stage, grid: Grid, header: Header) -> tuple[int, set[int], dict[int, list[str]], list[str]]:
    """The last row's number, the columns of numbers and dates, the last rows, and what lies below."""
    last, warnings = grid.height, []
    if other := next_table(grid, header):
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


def _about_asides(asides: Asides, totals: Mapping[int, Verdict]) -> Iterator[str]:
    if wrong := {n: asides.suspects[n] for n, verdict in totals.items() if verdict.differs}:
        yield msg("The file's own total does not match the sum of its rows, in {quoting}.", _quoting(wrong))
    kept = {n: row for n, row in asides.suspects.items() if n not in totals and "exact" in map(total_label, row)}
    if kept:
        yield msg("Rows that look like totals but do not add up were kept as data, in {quoting}.", _quoting(kept))
    if asides.too_many:
        yield msg(
            "Only the first {n:,} rows that look like totals were checked; later ones count as data.", MAX_SUSPECTS
        )
    if totals:
        rows = {n: asides.suspects[n] for n in totals}
        aside = counted(len(rows), "total row")
        yield msg("Set aside {totals}, so nothing is counted twice. See {rows}.", aside, _quoting(rows))
    if asides.headings:
        yield msg("Skipped headings or notes inside the table, in {quoting}.", _quoting(asides.headings))
    if asides.repeats:
        yield msg("Skipped repeats of the header, in {rows_named}.", rows_named(sorted(asides.repeats)))


def _about_neighbours(grid: Grid, header: Header, names: list[str]) -> Iterator[str]:
    for start in itertools.chain(*table_starts(grid, header)):
        yield msg("The columns from {names} on may be a second table, side by side with the first.", names[start])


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
        if reading.retyped or (k in grid.digits_as_text and reading.type in ("integer", "number"))
    ]
    if retyped:
        yield msg("Text was read as numbers or dates in {items}.", listed(retyped, 8))


def _mark_unmeasurable(connection: Connection, sheet: Sheet, data: str) -> list[str]:
    """Marks the numeric columns that it means nothing to total, and gives the warnings. `data` is SQL for the rows."""
    for n, column in enumerate(sheet.columns):
        if column.type == "integer" and not column.unit and not column.totalled and may_identify(column.name):
            values = connection.execute(f"SELECT c{n} FROM {data} LIMIT {_SERIAL_SAMPLE_ROWS}").fetchall()
            column.measurable &= not _is_serial([value for (value,) in values if value is not None])
    money = [c for c in sheet.columns if c.type in ("integer", "number") and names_unconverted_money(c.name)]
    for n, column in enumerate(sheet.columns):
        if money and column.type == "text" and names_a_currency(column.name):
            sql = f"SELECT DISTINCT upper(c{n}) FROM {data} WHERE c{n} NOTNULL ORDER BY 1 LIMIT 200"
            currencies = [one_line(name, 12) for (name,) in connection.execute(sql).fetchall()]
            if len(currencies) > 1:
                for amount in money:
                    amount.measurable = False
                units, sums = listed(currencies), listed([c.name for c in money], 3)
                message = msg("The rows are in several currencies ({units}), so total {sums} only by {name}.")
                message = message.format(units, sums, column.name)
                return [message]
    return []


def _is_serial(values: Sequence[int]) -> bool:
    """Numbers that were handed out in turn: all different, and too close together for that to be chance."""
    if len(values) < 3 or len(set(values)) < len(values) or min(values) < 0:
        return False
    spread = (max(values) - min(values) + 1) / len(values)
    steps = {after > before for before, after in itertools.pairwise(values)}
    if len(steps) == 1:
        return spread == 1 or (len(values) >= 8 and spread <= 20 and min(values) >= 1000)
    return (len(values) >= 8 and spread == 1) or (len(values) >= 100 and spread <= 10)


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
        counts = Counter(row[k] for row in grid.head[header.body :] if row[k])
        reading = read_column(name, counts, habits)
        if reading.type == "boolean":
            guesses[k] = Guess(reading.sql_type, CELL)
        elif reading.type == "date" and (value := day_value(reading.values)):
            guesses[k] = Guess(reading.sql_type, value)
        # Later rows could settle a doubt, but not once a lane has taken their text.
        elif reading.lane and not reading.doubt and not reading.warnings and counts.total() >= MIN_VALUES:
            guesses[k] = Guess(reading.sql_type, reading.lane.value, reading.lane, reading.applied_mark)
    return guesses
