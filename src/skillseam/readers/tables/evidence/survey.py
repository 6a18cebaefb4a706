"""A typed table as the rules look at it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from skillseam.readers.tables.engine import Connection
from skillseam.readers.tables.model import Sheet
from skillseam.readers.tables.values.cells import Row
from skillseam.readers.tables.values.names import OBSERVED, says

MAX_GROUPS = 500
MAX_KINDS = 20
MAX_LABELS = 30
NEIGHBOURS = 8


class Doubt(NamedTuple):
    why: str
    split: str = ""
    """SQL for groups of rows that are free of it. A column's own name, such as c2, also lets a query off."""


@dataclass
class Layout:
    """What reading the sheet showed. Rows go by their numbers, and have a cell for each of the table's columns."""

    title: str
    totals: Mapping[int, Row]
    """Those that were set aside."""
    stated: dict[int, dict[int, float]]
    """By column, their figures."""
    marked: dict[str, dict[int, Row]]
    """By the kind of label, rows of data that are worded as totals, as parts of another row or as balances."""
    sections: Mapping[int, str]
    header_repeats: bool
    indented: list[int]
    sampled: list[str]
    """SQL for the rows of a sample."""
    doubts: dict[int, list[Doubt]] = field(default_factory=dict)
    """By column, about its cells."""


class Survey:
    """Rules about single rows query `typed`, which has them all. How columns relate shows in a sample from all over."""

    def __init__(self, connection: Connection, sheet: Sheet, data: str, layout: Layout) -> None:
        self.connection, self.sheet, self.columns, self.layout = connection, sheet, sheet.columns, layout
        connection.execute(f"CREATE OR REPLACE VIEW typed AS FROM {data}")
        rows = [row for run in layout.sampled for row in self.rows(f"* EXCLUDE n FROM typed WHERE {run}")]
        self.sample: list[Sequence[Any]] = list(zip(*rows, strict=True)) or [()] * len(self.columns)
        self.size, self.title_words = len(rows), [layout.title, *re.findall(r"[^\W_]+", layout.title)]
        self.names = [column.name for column in self.columns]
        self.observed = any(says(OBSERVED, text) for text in (layout.title, *self.names))
        self.values = cache(self._values)
        self.distinct = cache(self._distinct)

    def _values(self, k: int) -> np.ndarray:
        return np.array([value or 0 for value in self.sample[k]], float)

    def beside(self, k: int) -> list[int]:
        return sorted(self.figures, key=lambda other: abs(other - k))[1 : NEIGHBOURS + 1]

    def labelled_by(self, pattern: re.Pattern[str]) -> bool:
        return any(says(pattern, self.names[k]) for k in self.labels)

    def is_grouped_by(self, k: int) -> bool:
        return 1 < self.distinct(k) <= min(MAX_KINDS, 0.75 * self.size)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(f"SELECT {sql}").fetchall()

    def having(self, *roles: str) -> list[int]:
        return [k for k, column in enumerate(self.columns) if column.role in roles]

    def _distinct(self, *columns: int) -> int:
        return len(set(zip(*(self.sample[k] for k in columns), strict=True))) or 1

    @cached_property
    def labels(self) -> list[int]:
        return self.having("label")[:MAX_LABELS]

    @cached_property
    def figures(self) -> list[int]:
        return self.having("amount", "rate", "measure")

    @cached_property
    def times(self) -> list[int]:
        return [k for k in self.having("time") if self.distinct(k) > 1]

    @cached_property
    def dated(self) -> bool:
        return any(self.columns[k].type in ("date", "datetime") for k in self.having("time"))

    @cached_property
    def periodic(self) -> bool:
        """The same things come again in each period."""
        return bool(self.times) and self.size not in map(self.distinct, self.labels) and self.crosses(*self.times)

    def crosses(self, *these: int, density: float = 0.75) -> bool:
        """Whether the table has a row for each of their values under most combinations of the other labels."""
        count = self.distinct(*these)
        others = [k for k in self.labels + self.times if not self.distinct(k) == self.distinct(k, *these) == count]
        others = [k for k in others if k not in these]
        return self.distinct(*these, *others) == self.size >= density * count * self.distinct(*others)

    @cached_property
    def groups(self) -> dict[int, dict[str, dict[int, float]]]:
        """By column of labels, by label in the order of the file, and by column of amounts: the sum."""
        amounts, found = self.having("amount"), {}
        sums = "".join(f", coalesce(sum(c{k}), 0)" for k in amounts)
        for k in self.labels + [k for k in self.times if self.columns[k].type == "text"]:
            if self.distinct(k) <= MAX_GROUPS:
                rows = self.rows(
                    f"c{k}::VARCHAR{sums} FROM typed GROUP BY c{k} ORDER BY min(n) LIMIT {10 * MAX_GROUPS}"
                )
                found[k] = {label: dict(zip(amounts, rest, strict=True)) for label, *rest in rows if label}
        return found


def agree(these: np.ndarray, those: np.ndarray, share: float = 0.8) -> bool:
    """To the cent in most rows that have a figure, and in two different figures at least."""
    used = (these != 0) | (those != 0)
    same = used & (np.abs(these - those) < 0.011)
    return bool(same.sum() >= share * used.sum()) and len(np.unique(these[same])) > 1
