"""Finds the lines of a statement that are worked out from others, such as a gross profit.

They stay in the table, since people ask for them by name. But a column that holds one has no meaningful total.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from skillseam.readers.tables.layout.totals import is_sum
from skillseam.readers.tables.layout.unlabelled import PROOF_DIGITS, Values, digits_in, numeric_columns, step_of
from skillseam.readers.tables.values.cells import Row
from skillseam.readers.tables.values.columns import Reading
from skillseam.readers.tables.values.numbers import plain
from skillseam.readers.tables.values.roles import names_money

SEARCHED_ROWS = 200
MAX_TERMS = 30
_RESULT = re.compile(
    r"^\W*(?:(?:gross|net|operating|pre-?tax|contribution) (?:\w+ )?(?:profit|income|margin|loss|earnings|result|sales"
    r"|revenue|pay|cash|assets)|(?:profit|income|earnings|loss).{0,10} (?:before|after|for the) |(?:closing|ending) "
    r"(?:balance|cash)|(?:profit|surplus|net|ebit(?:da)?|ebt)\W*(?:loss|deficit)?\W*$|free cash flow|working capital"
    r"|roh(?:ertrag|gewinn)|(?:betriebs|jahres)(?:ergebnis|überschuss)|gewinn$|marge brute|résultat|(?:beneficio"
    r"|utilidad|lucro) )"
    r"|毛利|[净淨純][利收损損]|(?:营业|營業|営業|経常|総)利|利[润潤](?:总额|總額|$)|[净淨]额|期末[余餘]|结余",
    re.I,
)


@dataclass
class Derived:
    rows: list[int] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    """Those in which such rows have figures. There are none where only the labels suggest it."""


def find_derived(rows: Mapping[int, Row], readings: Mapping[int, Reading]) -> Derived:
    texts = [k for k, reading in readings.items() if reading.type == "text"][:3]
    labels = {n: [plain(rows[n][k][:80]) for k in texts] for n in sorted(rows)[:SEARCHED_ROWS]}
    results = {n for n, cells in labels.items() if any(map(_RESULT.search, cells))}
    others = {cell for n, cells in labels.items() if n not in results for cell in cells}
    if len(results) == len(labels) or not (len(results) > 1 or any(map(names_money, others))):
        return Derived()
    columns = numeric_columns({n: rows[n] for n in labels}, readings)
    order = [n for n in labels if any(column[n] for column in columns.values())]
    named = results.intersection(order[2:])
    dated = any(reading.type in ("date", "datetime") for reading in readings.values())
    proven = set(_proven(order, named, columns, unnamed_too=not dated))
    if not proven or 3 * len(proven) < len(named):
        return Derived(sorted(named))
    found = sorted(proven | named)
    return Derived(found, [k for k, column in columns.items() if any(column[n] for n in found)])


def _proven(order: list[int], named: set[int], columns: Mapping[int, Values], *, unnamed_too: bool) -> Iterator[int]:
    """Rows that are some rows above them less the rest. The terms reach back no further than the last such row."""
    steps = {k: step_of(column) for k, column in columns.items()}
    start = 0
    for place, n in enumerate(order):
        terms = order[max(start, place - MAX_TERMS) : place]
        stated = {k: column for k, column in columns.items() if column[n]}
        if n in named:
            start = place
            ways = (_agreeing(n, terms[first:], stated) for first in range(len(terms) - 1))
            if any(2 * len(agreeing) >= len(stated) for way in ways for agreeing in way):
                yield n
        elif unnamed_too and 1 < place - start <= MAX_TERMS:
            agreeing = max(_agreeing(n, terms, stated), key=len)
            digits = sum(digits_in([stated[k][n]], steps[k]) for k in agreeing)
            if 2 * len(agreeing) > len(stated) and digits > PROOF_DIGITS:
                start = place
                yield n


def _agreeing(n: int, terms: Sequence[int], columns: Mapping[int, Values]) -> Iterator[list[int]]:
    """With one term added and the rest taken away, then two, and so on: the columns in which that gives row n."""
    results = {k: -sum(column[m] for m in terms) for k, column in columns.items()}
    for added in terms:
        results = {k: result + 2 * columns[k][added] for k, result in results.items()}
        yield [k for k, result in results.items() if is_sum(columns[k][n], result, len(terms))]
