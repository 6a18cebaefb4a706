"""Finds the tables among a page's rows, and puts each cell under its heading, though cells before it are empty."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from skillseam.readers.documents.document import table_text

FIGURE = re.compile(r"\W*\d[\d\W]*\w{0,3}")
_LIST_MARK = re.compile(r"[^\w\s]|o|\(?(\d{1,3}|[a-zA-Z]|[ivx]+)[.)]|\[\d+]|\d+(\.\d+)+\.?")


@dataclass(slots=True)
class Run:
    """Words on one line with no wide gap between them. `y` grows down the page."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    spaced: bool = False
    """A space comes before it."""
    drawn: int = 0

    @property
    def top(self) -> float:
        return self.baseline - 0.7 * self.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.1 * self.size

    @property
    def is_table(self) -> bool:
        return self.text.startswith("\n")

    def is_level_with(self, other: "Run") -> bool:
        return not (self.is_table or other.is_table) and abs(self.baseline - other.baseline) < 0.5 * max(
            self.size, other.size
        )


class Cell(list[Run]):
    """Lines that were drawn one under another."""

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__(runs)
        self.left, self.right = min(run.left for run in runs), max(run.right for run in runs)
        self.top, self.bottom = runs[0].top, runs[-1].bottom


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


T = TypeVar("T", Run, Cell, Box)
Row = list[Cell]
Columns = list[tuple[float, float]]


def bands_of(items: Iterable[T], least_gap: float = 0) -> list[list[T]]:
    """Groups that a horizontal line can be drawn between, from the top."""
    bands: list[list[T]] = []
    bottom = float("-inf")
    for item in sorted(items, key=lambda item: item.top):
        if item.top >= bottom + least_gap:
            bands.append([])
        bands[-1].append(item)
        bottom = max(bottom, item.bottom)
    return bands


def with_tables(rows: list[Row], carried: Columns) -> Iterator[Run]:
    """Each table comes as one run. `carried` holds the columns of the last one, which may go on over the page."""
    start = 0
    while start < len(rows):
        table = rows[start : _end_of_table(rows, start)]
        start += len(table)
        runs = [run for row in table for cell in row for run in cell]
        split = [row for row in table if len(row) > 1]
        if len(split) < 2 or all(len(row) == 2 and _LIST_MARK.fullmatch(row[0][0].text) for row in split):
            yield from runs
            continue
        columns = _columns(table)
        places = [at for left, right in columns for at in _under(left, right, carried)]
        # A column that is empty on all of this page is kept, where the page has no headings of its own.
        headless = any(FIGURE.fullmatch(cell[0].text) for cell in table[0][1:]) and table[0][0].left < columns[0][1]
        if not (headless and len(set(places)) == len(places) == len(columns) > 2):
            carried[:], places = columns, list(range(len(columns)))
        texts = [[""] * len(carried) for _ in table]
        for line, cell in ((line, cell) for line, row in zip(texts, table, strict=True) for cell in row):
            distances = [max(left - cell.right, cell.left - right, 0) for left, right in columns]
            line[places[distances.index(min(distances))]] += " " + "\n".join(run.text for run in cell)
        yield replace(runs[-1], text=f"\n\n{table_text(texts)}\n\n")


def _end_of_table(rows: list[Row], start: int) -> int:
    """After a gap or a line that stands alone, it goes on only if the next row keeps to its columns."""
    end = start + 1
    for at in range(end, len(rows) if len(rows[start]) > 1 else 0):
        row, size = rows[at], rows[at][0][0].size
        gap = min(cell.top for cell in row) - max(cell.bottom for cell in rows[at - 1])
        if any(cell[0].is_table for cell in (*row, *rows[start])):
            break
        if len(row) > 1 and at == end and gap < 1.5 * size:
            end = at + 1
            continue
        columns = _columns([*rows[start:end][:5], *rows[start:end][5:][-20:]])
        places = [_under(cell.left, cell.right, columns) for cell in row]
        astray = sum(len(place) != 1 for place in places)
        if gap > 4 * size or at - end > 5 or (len(places[0]) > 1 if len(row) == 1 else astray > len(row) / 2):
            break
        end = at + 1 if len(row) > 1 or (places[0] > [0] and gap < size and at == end) else end
    return end


def _under(left: float, right: float, columns: Columns) -> list[int]:
    return [at for at, (start, end) in enumerate(columns) if start < right and left < end]


def _columns(table: list[Row]) -> Columns:
    """The fullest rows say where they are, and narrow cells before wide ones, which may span several."""
    columns: Columns = []
    for _, _, left, right in sorted((-len(row), c.right - c.left, c.left, c.right) for row in table for c in row):
        if not (under := _under(left, right, columns)):
            columns = sorted([*columns, (left, right)])
        elif len(under) == 1:
            columns[under[0]] = (min(left, columns[under[0]][0]), max(right, columns[under[0]][1]))
    merged: list[tuple[float, float, dict[int, Cell]]] = []
    for start, end in columns:
        cells = {at: cell for at, row in enumerate(table) for cell in row if cell.left < end and start < cell.right}
        if merged and _are_one(merged[-1][2], cells):
            start, _, earlier = merged.pop()
            cells |= earlier
        merged.append((start, end, cells))
    return [(start, end) for start, end, _ in merged]


def _are_one(left: dict[int, Cell], right: dict[int, Cell]) -> bool:
    """No row has a cell in each, and one holds just a heading that is set apart, or a long figure reaches over both."""
    shared = [left[at] is right[at] and FIGURE.fullmatch(left[at][0].text) for at in left.keys() & right.keys()]
    return all(shared) and (bool(shared) or {0} in (left.keys(), right.keys()))
