"""Finds total rows that no word marks, such as a country over its regions, by arithmetic alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from skillseam.readers.tables.cells import Row
from skillseam.readers.tables.columns import Reading
from skillseam.readers.tables.roles import names_a_quantity
from skillseam.readers.tables.totals import is_sum

MAX_COLUMNS = 20
PROOF_DIGITS = 4
"""Sums that agree in this many digits are hardly ever chance."""
NEAR = 0.01
Values = Mapping[int, float]
"""One column, by row number."""
Groups = Mapping[int, Sequence[int]]
"""The rows that each total covers."""


@dataclass
class Unlabelled:
    totals: list[int] = field(default_factory=list)
    doubts: list[int] = field(default_factory=list)
    """These add up too, but chance or the nature of the data could explain that."""


def find_unlabelled(rows: Mapping[int, Row], readings: Mapping[int, Reading], *, complete: bool) -> Unlabelled:
    """`rows` are all the data rows, or else the first and the last: then the totals are still to be checked."""
    numeric = [k for k, reading in readings.items() if reading.type in ("integer", "number")][:MAX_COLUMNS]
    columns = [{n: readings[k].number(row[k]) or 0.0 for n, row in rows.items()} for k in numeric]
    order = sorted(rows)
    if len(order) < 3:
        return Unlabelled()
    ends = [{order[-1]: order[:-1]}, {order[0]: order[1:]}]
    if not complete:
        return Unlabelled([n for end in ends for n in end if any(_outweighs(n, column) for column in columns)])
    doubts: list[int] = []
    for groups in (*ends, *(groups for column in columns for groups in _partitions(order, column))):
        agreeing = [column for column in columns if _adds_up(groups, column)]
        if agreeing and _is_proof(groups, agreeing, rows, readings):
            return Unlabelled(sorted(groups))
        nearly = len(groups) == 1 and len(order) > 4 and sum(_adds_up(groups, c, NEAR) for c in columns) > 1
        if nearly or len(agreeing) > (len(order) == 3):
            doubts = doubts or sorted(groups)
    return Unlabelled(doubts=doubts)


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
    digits = sum(len(f"{abs(value):.2f}".replace(".", "").strip("0")) for value in sums)
    if dated or stated or len(data) < 3 or len(terms) < 3 or (described and len(sums) < 2):
        return False
    return digits + has_gap >= PROOF_DIGITS
