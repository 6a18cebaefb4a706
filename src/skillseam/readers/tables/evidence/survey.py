"""A typed table as the rules look at it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from skillseam.readers.tables.engine import Connection
from skillseam.readers.tables.evidence.roles import give_first_roles
from skillseam.readers.tables.model import Sheet
from skillseam.readers.tables.values.cells import Row
from skillseam.readers.tables.values.names import BUYER, DOCUMENT, OBSERVED, PARTY, SELLER, says

MAX_GROUPS = 500
MAX_KINDS = 20
MAX_LABELS = 30
NEIGHBOURS = 8
_OWN_PAPER = re.compile(
    r"^(?!trans|txn|entry|journal|ref|acc|che|line|item|row|rec|ser|user|ca[tr])\w{3,} (?:no|id|number)\b"
)
"""Such as Job no. The numbers of entries and cheques are no such sign, as those go both ways."""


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
        self.size, self.names = len(rows), [column.name for column in self.columns]
        self.values = cache(lambda k: np.array([value or 0 for value in self.sample[k]], float))
        self.distinct = cache(lambda *these: len(set(zip(*(self.sample[k] for k in these), strict=True))) or 1)
        self._lined_up = cache(self._line_up)
        give_first_roles(self.columns, self.sample)
        self.labels, self.figures = self.having("label")[:MAX_LABELS], self.having("amount", "rate", "measure")
        self.times = [k for k in self.having("time") if self.distinct(k) > 1]
        self.dated = any(self.columns[k].type in ("date", "datetime") for k in self.having("time"))
        self.periodic = bool(self.times) and self._is_panel()
        """The same things come again in each period."""
        self.is_log = (self.dated or self.labelled_by(DOCUMENT)) and not self.periodic
        """Each row is something that happened."""
        self.observed = any(says(OBSERVED, text) for text in (layout.title, *self.names))
        self.tied: set[int] = set()
        """The columns that are a quantity times a price, those quantities, and sums of a record's other figures."""

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(f"SELECT {sql}").fetchall()

    def having(self, *roles: str) -> list[int]:
        return [k for k, column in enumerate(self.columns) if column.role in roles]

    def beside(self, k: int) -> list[int]:
        return sorted(self.figures, key=lambda other: abs(other - k))[1 : NEIGHBOURS + 1]

    def labelled_by(self, *patterns: re.Pattern[str]) -> bool:
        return any(says(pattern, self.names[k]) for k in self.labels for pattern in patterns)

    def is_grouped_by(self, k: int) -> bool:
        return 1 < self.distinct(k) <= min(MAX_KINDS, 0.75 * self.size)

    def is_one_sided(self) -> bool:
        """The rows are things at a price, or their parties or papers are all on one side."""
        on_both = self.labelled_by(BUYER) and self.labelled_by(SELLER)
        return not on_both and (bool(self.tied) or self.labelled_by(PARTY, DOCUMENT, _OWN_PAPER))

    def in_turn(self, k: int, key: int | None) -> tuple[np.ndarray, np.ndarray]:
        """A column's figures, those of one key together and the earliest first, and which follow one of that key."""
        order, keys = self._lined_up(key)
        given = self.values(k)[order] != 0
        return self.values(k)[order][given], np.diff(keys[given]) == 0

    def _line_up(self, key: int | None) -> tuple[np.ndarray, np.ndarray]:
        # Periods in words stay as the file has them.
        times = [self.sample[k] for k in self.times[:1] if self.columns[k].type != "text" and all(self.sample[k])]
        order = np.array(sorted(range(self.size), key=(times or [range(self.size)])[0].__getitem__), int)
        keys = np.zeros(self.size) if key is None else np.array(list(map(hash, self.sample[key])))
        order = order[keys[order].argsort(kind="stable")]
        return order, keys[order]

    def _is_panel(self) -> bool:
        periods = self.distinct(*self.times)
        once_each = (k for k in self.labels if self.distinct(k, *self.times) == self.size > periods)
        is_full = any(self.size >= 0.9 * periods * self.distinct(k) for k in once_each)
        return self.size not in map(self.distinct, self.labels) and (is_full or self.crosses(*self.times))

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
