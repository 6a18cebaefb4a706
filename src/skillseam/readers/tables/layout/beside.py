"""Tells tables that stand side by side from one wide table."""

import itertools
from collections.abc import Iterator, Sequence

from skillseam.readers.tables.formats.grid import Grid
from skillseam.readers.tables.layout.header import Header
from skillseam.readers.tables.layout.totals import is_sum, total_label
from skillseam.readers.tables.values.cells import Row, filled, kind_of, typed_columns
from skillseam.readers.tables.values.numbers import parse_number

Block = list[int]
"""Neighbouring columns that hold something."""


def table_starts(grid: Grid, header: Header) -> tuple[list[int], list[int]]:
    """The columns in which another table surely starts, and those in which one may."""
    rows = grid.head[header.rows[0] if header.rows else header.body :]
    sure: list[int] = []
    possible: list[int] = []
    blocks = list(_blocks(rows))
    for left, right in itertools.pairwise(blocks):
        if _stands_alone(rows, right):
            (sure if len(left) > 1 and _out_of_step(rows, left, right) else possible).append(right[0])
    return sorted([*sure, *(start for block in blocks for start in _seams(rows, block))]), possible


def _seams(rows: Sequence[Row], block: Block) -> Iterator[int]:
    """Where tables touch: labels follow figures, and one side's total stands beside a record of the other."""
    typed = typed_columns([row for row in rows[1:200] if any(row)])
    starts = [k for k in block[2:-1] if k - 1 in typed and k not in typed]
    parts = [list(range(*edges)) for edges in itertools.pairwise([block[0], *starts, block[-1] + 1])]
    for left, right in itertools.pairwise(parts):
        if _ends_beside_data(rows, left, right) or _ends_beside_data(rows, right, left):
            yield right[0]


def _ends_beside_data(rows: Sequence[Row], ending: Block, other: Block) -> bool:
    end = next((n for n in reversed(range(len(rows))) if any(kind_of(rows[n][k]) == "number" for k in ending[1:])), 0)
    label, beside = rows[end][ending[0]], [rows[end][k] for k in other]
    if total_label(label) != "exact" or any(map(total_label, beside)) or kind_of(beside[0]) not in ("text", "date"):
        return False
    # In one table, a category named Total comes with labels that repeat, and with rows that end together.
    labels = [row[other[0]] for row in rows[: end + 1]]
    goes_on = any(row[other[0]] and any(kind_of(row[k]) == "number" for k in other[1:]) for row in rows[end + 1 :])
    adds_up = any(is_sum(_figure(rows[end][k]), sum(_figure(row[k]) for row in rows[1:end]), end) for k in ending[1:])
    recorded = any(kind_of(cell) == "number" for cell in beside[1:])
    return recorded and (goes_on or (adds_up and len(set(labels)) == len(labels)))


def _figure(cell: str) -> float:
    return float(number.value(".")) if (number := parse_number(cell)) else 0


def _blocks(rows: Sequence[Row]) -> Iterator[Block]:
    columns = enumerate(zip(*rows, strict=True))
    for used, run in itertools.groupby(columns, key=lambda column: any(column[1])):
        if used:
            yield [k for k, _ in run]


def _stands_alone(rows: Sequence[Row], block: Block) -> bool:
    """It has figures and its own labels for them, which a report's second group of figures has not."""
    own = [cells for row in rows[:200] if any(cells := [row[k] for k in block])]
    if len(block) < 2 or len(own) < 2 or not typed_columns(own[1:]) - {0}:
        return False
    named_alike = rows[0][block[0]] and rows[0][block[0]] == rows[0][filled(rows[0])[0]]
    return bool(named_alike) or any(kind_of(cell) in ("text", "date") for row in own[-1:] for cell in row[:2])


def _out_of_step(rows: Sequence[Row], *blocks: Block) -> bool:
    """A row cannot be one record if one side of it is a total, or if one side has run out long before."""
    spans, totals = [], []
    for block in blocks:
        own = {n: cells for n, row in enumerate(rows) if len(filled(cells := [row[k] for k in block])) > 1}
        totals.append({n for n, cells in own.items() if "exact" in map(total_label, cells[:2])})
        spans.append(set(own) - totals[-1])
    labelled = [{n for n in span if rows[n][block[0]]} for span, block in zip(spans, blocks, strict=True)]
    if (totals[0] & labelled[1] or totals[1] & labelled[0]) - {0}:
        return True
    shorter, longer = sorted(spans, key=len)
    unbroken = bool(shorter) and max(shorter) - min(shorter) < len(shorter)
    return unbroken and len(longer ^ shorter) > 1
