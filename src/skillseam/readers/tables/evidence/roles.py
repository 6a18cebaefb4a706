"""Tells figures from labels and times, by each column's own name and values."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from skillseam.readers.tables.model import Column, Role
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import nature_of, says

_PERIOD_VALUE = re.compile(rf"(?:(?:{names.WHEN})[-/ ]?(?:\d\d\b)?){{1,2}}")


def give_first_roles(columns: Sequence[Column], sample: Sequence[Sequence[Any]]) -> None:
    for column, values in zip(columns, sample, strict=True):
        column.role = _role(column, [value for value in values if value is not None])
    # Whatever its name, if the first column counts up by one beside the table's figures.
    if columns[0].role == "measure" and any(column.role not in ("label", "time") for column in columns[1:]):
        steps = [(after or 0) - (one or 0) for one, after in itertools.pairwise(sample[0])]
        columns[0].role = "label" if steps.count(1) > max(6, 0.9 * len(steps)) else "measure"


def _role(column: Column, values: Sequence[Any]) -> Role:
    name, whole = column.name, column.type == "integer" and not column.unit
    period = column.type != "number" and says(names.PERIOD, name) and not names.names_a_quantity(name)
    is_open = not (nature_of(name) or (whole and (says(names.CODE, name) or says(names.DOCUMENT, name))))
    period |= is_open and bool(values) and all(_PERIOD_VALUE.fullmatch(str(v).lower()) for v in values)
    if period or column.type in ("date", "datetime"):
        return "time"
    if column.type not in ("integer", "number") or (whole and says(names.LABEL, name)):
        return "label"
    if column.role == "amount" and column.unit != "%":  # The file adds it up itself.
        return "amount"
    if whole and (not names.is_familiar(name) or name.lower().endswith("order")) and _is_serial(values):
        return "label"
    if whole and 1 < len(set(values)) <= len(values) / 4 and max(values) - min(values) < min(values) / 100:
        return "label"  # A few long numbers that begin alike are codes, as of grants.
    times = set(Counter(values).values())
    if whole and not nature_of(name) and len(times) == 1 and 1 < len(set(values)) <= min(12, len(values) / 3):
        return "label"  # Each value comes equally often, as a round or a zone does.
    return "rate" if column.unit == "%" or nature_of(name) == "rate" else "measure"


def _is_serial(values: Sequence[int]) -> bool:
    """Numbers that were handed out in turn: all different, and too close together for that to be chance."""
    if len(values) < 3 or len(set(values)) < len(values) or min(values) < 0:
        return False
    spread = (max(values) - min(values) + 1) / len(values)
    if len({after > before for before, after in itertools.pairwise(values)}) == 1:
        return spread == 1 or (len(values) >= 8 and spread <= 20 and min(values) >= 1000)
    return (len(values) >= 8 and spread == 1) or (len(values) >= 100 and spread <= 10)
