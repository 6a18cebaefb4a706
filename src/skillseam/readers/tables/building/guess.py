"""Guesses from a long sheet's first rows how its columns will be read. A wrong guess costs only time."""

from collections import Counter

from skillseam.readers.tables.formats.grid import Grid
from skillseam.readers.tables.formats.spool import Guess
from skillseam.readers.tables.layout.header import find_header
from skillseam.readers.tables.model import Source
from skillseam.readers.tables.values.columns import Habits, read_column
from skillseam.readers.tables.values.lanes import CELL, day_value
from skillseam.readers.tables.values.numbers import parse_number

MIN_VALUES = 20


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
