"""Small pieces of wording that warnings and digests share."""

import math
from collections.abc import Sequence

from skillseam.protocol.messages import joined, msg, plural


def listed(items: Sequence[object], most: int = 5, separator: str = ", ") -> str:
    shown = joined(separator, items[:most])
    return shown if len(items) <= most else msg("{items} and {n:,} more", shown, len(items) - most)


def rows_named(numbers: Sequence[int]) -> str:
    return plural("row {numbers}", "rows {numbers}", len(numbers), listed(numbers))


def figure(value: float) -> str:
    """Thousands marks and two decimals, or four significant digits for a small fraction."""
    if value == round(value):
        return f"{round(value):,}"
    if abs(value) >= 1:
        return f"{value:,.2f}"
    return f"{value:.{3 - math.floor(math.log10(abs(value)))}f}".rstrip("0").rstrip(".")


def cell_name(row: int, column: int) -> str:
    """B3 for row 2 and column 1, which count from 0."""
    return f"{column_letters(column)}{row + 1}"


def column_letters(column: int) -> str:
    letters = ""
    column += 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return letters
