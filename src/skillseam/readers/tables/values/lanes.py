"""A column's commonest spelling as SQL, so that Python parses only the values that differ from it."""

import datetime
import itertools
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from skillseam.readers.tables.engine import literal
from skillseam.readers.tables.values.numbers import Number

CELL = "\0"
TYPED = "\2"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y")
_CLOCKS = (" %H:%M:%S", " %H:%M", "T%H:%M:%S", "T%H:%M:%SZ", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3]):[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?)?"
_PLAIN_INTEGER = f"{TYPED}::VARCHAR = {CELL} AND strlen({CELL}) <= 15"
# A cast also takes leading zeros, underscores, and long codes that a spreadsheet has shortened to 1.2E+11.
_PLAIN_DECIMAL = (
    f"abs({TYPED}) < 1e11 AND NOT contains({CELL}, '_') AND ({CELL} >= '1' OR {CELL} = '0' OR prefix({CELL}, '0.'))"
)


class Lane(NamedTuple):
    """Two expressions over CELL. The value is right wherever the test is true."""

    test: str
    value: str
    shortcut: str = ""
    """A cheaper test that most of the same cells pass, once the value has been cast as TYPED."""


def for_numbers(
    numbers: Mapping[str, Number], counts: Mapping[str, int], mark: str, unit_scale: int, *, whole: bool
) -> Lane | None:
    spellings: Counter[tuple[str, str, int]] = Counter()
    for text, number in itertools.islice(numbers.items(), 500):
        before, found, after = re.sub("[\u00a0\u202f]", " ", text).partition(number.digits)
        if (
            found
            and not number.footnoted
            and number.negative == ("-" in before)
            and not re.search("[0-9.,]", before + after)
        ):
            power = number.power + (number.scale - unit_scale if number.scale else 0)
            spellings[text[: len(before)].replace("-", ""), text[len(text) - len(after) :], power] += counts[text]
    if not spellings:
        return None
    before, after, power = spellings.most_common(1)[0][0]
    group = next((c for number in numbers.values() for c in number.digits if not c.isdigit() and c != mark), "")
    group = " \u00a0\u202f" if group == " " else group
    integer = "0|[1-9][0-9]{0,14}" + (f"|[1-9][0-9]{{0,2}}([{group}][0-9]{{3}}){{1,4}}" if group else "")
    fraction = f"([{mark}][0-9]+)?" if not whole else f"([{mark}]0{{1,2}})?" if mark == "." else ""
    if whole and power:
        return None
    sign = f"(-{_verbatim(before)}|{_verbatim(before)}-?)" if before else "-?"
    pattern = f"{sign}({integer}){fraction}{_verbatim(after)}"
    value = CELL
    for old, new in ((before, ""), (after, ""), *((c, "") for c in group), (mark, ".")):
        if old and old != new:
            value = f"replace({value}, {literal(old)}, {literal(new)})"
    shortcut = "" if value != CELL else _PLAIN_INTEGER if whole else _PLAIN_DECIMAL
    value = f"{value} || 'e{power}'" if power else value
    return Lane(f"regexp_full_match({CELL}, {literal(pattern)})", value, "" if power else shortcut)


def day_value(values: Mapping[str, str]) -> str | None:
    """SQL over CELL that reads the first of these dates as they were read."""
    some = list(itertools.islice(values.items(), 50))
    if all(text == day for text, day in some):
        return CELL
    fitting = (form for form in _DAYS if all(str(_strptime(text, form)).startswith(day) for text, day in some))
    return next((f"try_strptime({CELL}, {literal(form)})" for form in fitting), None)


def for_timestamps(values: Mapping[str, datetime.datetime]) -> Lane | None:
    some = list(itertools.islice(values.items(), 50))
    zones = Counter(found[2] or "" for text, _ in some if (found := re.fullmatch(r"(.*?)(Z|[+-]\d\d:\d\d)?", text)))
    zone = zones.most_common(1)[0][0] if zones else ""
    if 2 * sum(bool(re.fullmatch(_ISO + re.escape(zone), text)) for text, _ in some) > len(some):
        value = f"replace({CELL}, {literal(zone)}, '')" if zone else CELL
        pattern = literal(_ISO + _verbatim(zone))
        return Lane(f"regexp_full_match({CELL}, {pattern}) AND try_cast({value} AS TIMESTAMP) IS NOT NULL", value)
    for form in map("".join, itertools.product(_DAYS, _CLOCKS)):
        read = [(_strptime(text, form), value) for text, value in some]
        if 2 * sum(got == value for got, value in read) > len(some) and all(got in (None, v) for got, v in read):
            value = f"try_strptime({CELL}, {literal(form)})"
            return Lane(f"year({value}) >= 1000", value)
    return None


def _strptime(text: str, form: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.strptime(text, form)
    except ValueError:
        return None


def _verbatim(text: str) -> str:
    return rf"\Q{text}\E" if text else ""
