"""Finds total rows that no word marks, such as a country over its regions, by arithmetic alone."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product

from skillseam.readers.tables.layout.totals import Label, is_sum
from skillseam.readers.tables.values.cells import Row
from skillseam.readers.tables.values.columns import Reading
from skillseam.readers.tables.values.roles import names_a_quantity

MAX_COLUMNS = 20
PROOF_DIGITS = 4
"""Sums that agree in this many digits are hardly ever chance."""
NEAR = 0.01
MAX_GROUP = 30
"""Totals that cover only part of a table are told from chance by being at least one row in so many."""
Values = Mapping[int, float]
"""One column, by row number."""
Groups = Mapping[int, Sequence[int]]
"""The rows that each total covers."""


@dataclass
class Unlabelled:
    totals: list[int] = field(default_factory=list)
    doubts: list[int] = field(default_factory=list)
    """These add up too, but chance or the nature of the data could explain that."""
    label: Label = "arithmetic"


def find_unlabelled(rows: Mapping[int, Row], readings: Mapping[int, Reading], *, complete: bool) -> Unlabelled:
    """`rows` are all the data rows, or else the first and the last: then the totals are still to be checked."""
    columns = list(numeric_columns(rows, readings).values())
    order = sorted(rows)
    if len(order) < 3:
        return Unlabelled()
    ends = [{order[-1]: order[:-1]}, {order[0]: order[1:]}]
    if not complete:
        outweighing = [n for end in ends for n in end if any(_outweighs(n, column) for column in columns)]
        return Unlabelled(outweighing, _scattered(order, columns))
    doubts: list[int] = []
    flat = (groups for column in columns for groups in _partitions(order, column))
    nested = (tree for tree in _trees(order, columns) if len({*tree, *chain(*tree.values())}) == len(order))
    for groups in chain(ends, flat, nested):
        agreeing = [column for column in columns if _adds_up(groups, column)]
        if agreeing and _is_proof(groups, agreeing, rows, readings):
            return Unlabelled(sorted(groups), label="proven")
        nearly = len(groups) == 1 and len(order) > 4 and sum(_adds_up(groups, c, NEAR) for c in columns) > 1
        if nearly or len(agreeing) > (len(order) == 3):
            doubts = doubts or sorted(groups)
    return Unlabelled(doubts=doubts or _scattered(order, columns))


def numeric_columns(rows: Mapping[int, Row], readings: Mapping[int, Reading]) -> dict[int, Values]:
    numeric = [k for k, reading in readings.items() if reading.type in ("integer", "number")][:MAX_COLUMNS]
    return {k: {n: readings[k].number(row[k]) or 0.0 for n, row in rows.items()} for k in numeric}


def digits_in(sums: Iterable[float], step: float = 0.01) -> int:
    return sum(len(str(round(abs(value) / step)).strip("0")) for value in sums)


def step_of(column: Values) -> float:
    """Multiples of one price add up to another by chance, however many digits the price has."""
    return max(1, math.gcd(*(round(100 * value) for value in column.values()))) / 100


def _outweighs(n: int, column: Values) -> bool:
    return 2 * abs(column[n]) > sum(map(abs, column.values()))


def _partitions(order: Sequence[int], column: Values) -> Iterator[Groups]:
    """Ways to cut the whole table into groups that each end, or each start, with their sum."""
    for rows in (order, order[::-1]):
        yield from filter(None, [_groups(rows, column)])
        for grand, rest in ((rows[-1], rows[:-1]), (rows[0], rows[1:])):
            if groups := _groups(rest, column):
                yield {**groups, grand: [n for n in rest if n not in groups]}


def _groups(order: Sequence[int], column: Values) -> Groups | None:
    groups: dict[int, list[int]] = {}
    members: list[int] = []
    total = 0.0
    for place, n in enumerate(order):
        # In 5, 5, 10 the second row is not the total of a group of one.
        doubled = len(members) == 1 and any(column[later] == 2 * total for later in order[place + 1 : place + 2])
        if members and not doubled and is_sum(column[n], total, len(members)):
            groups[n], members, total = members, [], 0.0
        else:
            members.append(n)
            total += column[n]
    return groups if len(groups) > 1 and not members else None


def _trees(order: Sequence[int], columns: Sequence[Values]) -> Iterator[Groups]:
    """Totals on any number of levels, below their rows or above. The grand total may be at the other end."""
    for column, rows, singles in product(columns[:4], (order, order[::-1]), (False, True)):
        if tree := _tree(rows, column, singles=singles):
            yield tree
            if rows[0] not in chain(*tree.values()):
                yield {**tree, rows[0]: [n for n in rows[1:] if n not in tree]}


def _tree(order: Sequence[int], column: Values, *, singles: bool) -> Groups:
    """Each row that is the sum of the last few entries takes their place. `singles` allows groups of one."""
    groups: dict[int, list[int]] = {}
    entries: list[int] = []
    cents, places = [0], {0: 0}  # The running sum before each entry, and the first entry with each such sum.
    for place, n in enumerate(order):
        value = round(100 * column[n])
        start = places.get(cents[-1] - value, len(entries)) if value else len(entries)
        single = start == len(entries) - 1
        doubled = any(column[later] == 2 * column[n] for later in order[place + 1 : place + 2])
        if start < len(entries) and not (single and (doubled or not singles)):
            groups[n] = [member for entry in entries[start:] for member in groups.get(entry, [entry])]
            for gone in cents[start + 1 :]:
                if places.get(gone, 0) > start:
                    del places[gone]
            del entries[start:], cents[start + 1 :]
        entries.append(n)
        cents.append(cents[-1] + value)
        places.setdefault(cents[-1], len(entries))
    return groups


def _scattered(order: Sequence[int], columns: Sequence[Values]) -> list[int]:
    """Rows that each add up some of their neighbours, too many and too exactly for chance."""
    for column, rows in product(columns[:4], (order, order[::-1])):
        tree = _tree(rows, column, singles=False)
        terms = {column[member] for members in tree.values() for member in members}
        step = step_of(column)
        sums = {column[n] for n in tree if digits_in([column[n]], step) > 2} - terms
        varied = len(set(column.values())) > 0.8 * sum(map(bool, column.values()))
        if (
            varied
            and len(sums) > 1
            and len(sums) * MAX_GROUP >= len(order)
            and digits_in(sums, step) >= 2 * PROOF_DIGITS
        ):
            return sorted(tree)
    return []


def _adds_up(groups: Groups, column: Values, nearly: float = 0) -> bool:
    """A row that only repeats another is no evidence, so half of the groups must have several terms."""
    several = 0
    for n, members in groups.items():
        terms = [column[member] for member in members if column[member]]
        total = math.fsum(terms)
        if not (is_sum(column[n], total, len(terms)) or math.isclose(column[n], total, rel_tol=nearly)):
            return False
        several += len(terms) > 1 and bool(column[n])
    return 2 * several >= len(groups)


def _is_proof(
    groups: Groups, agreeing: Sequence[Values], rows: Mapping[int, Row], readings: Mapping[int, Reading]
) -> bool:
    data = [row for n, row in rows.items() if n not in groups]
    always = [k for k in readings if all(row[k] for row in data)]
    has_gap = all(any(not rows[n][k] for k in always) for n in groups)
    # A payment settles the invoices above it, and has a date and a text of its own as they do.
    dated = any(readings[k].type in ("date", "datetime") and rows[n][k] for k in always for n in groups)
    described = sum(readings[k].type == "text" for k in always) > 1 and not has_gap
    # In a statement, revenue is the sum of costs and profit, and is a line of its own all the same.
    stated = any(names_a_quantity(rows[n][min(readings)]) for n in groups)
    terms = {column[m] for column in agreeing for members in groups.values() if len(members) > 1 for m in members}
    sums = {column[n] for column in agreeing for n, members in groups.items() if len(members) > 1} - terms
    if dated or stated or len(data) < 3 or len(terms) < 3 or (described and len(sums) < 2):
        return False
    return digits_in(sums) + has_gap >= PROOF_DIGITS
