"""Words the fault of a query that names a missing column or table, with the nearest real name."""

import difflib
import re
from collections.abc import Mapping, Sequence

from skillseam.readers.tables.engine import quoted
from skillseam.readers.tables.phrases import listed

_NO_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named|Binder Error: Column) "(.+?)"'
    r"(?: (?:was )?not found| does not exist| in \w+ list not found|$)"
)
_NO_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist|Referenced table "(.+?)" not found')
_LIKENESS = 0.6


def misnamed(fault: str, columns: Mapping[str, Sequence[str]]) -> str | None:
    """`columns` are those of each table, `t` first. None for any other fault."""
    if found := _NO_TABLE.search(fault):
        name = found[1] or found[2]
        if name.lower() in map(str.lower, columns):
            return f"The query uses {_written(name)}, which its FROM does not name, or names by an alias."
        return f"There is no table {name}. Did you mean {_written(_nearest(name, list(columns)) or 't')}?"
    if not (found := _NO_COLUMN.search(fault)):
        return None
    name = found[1]
    owners = {column: table for table, names in reversed(list(columns.items())) for column in names}
    nearest = _nearest(name, list(dict.fromkeys(column for names in columns.values() for column in names)))
    if nearest is None:
        return f"There is no column {name}. The columns of t are {listed([_written(c) for c in columns['t']], 20)}."
    where = _written(owners[nearest])
    if nearest.lower() == name.lower():
        return f"There is no column {name} in that part of the query. It is a column of {where}."
    return f"There is no column {name}. Did you mean {_written(nearest)}{'' if where == 't' else f' in {where}'}?"


def _nearest(name: str, names: Sequence[str]) -> str | None:
    best = max(names, key=lambda real: _likeness(name, real))
    return best if _likeness(name, best) >= _LIKENESS else None


def _likeness(wanted: str, real: str) -> float:
    short, long = sorted((re.sub(r"[\W_]", "", name).casefold() for name in (wanted, real)), key=len)
    ratio = difflib.SequenceMatcher(None, short, long).ratio()
    letters = iter(long)
    abbreviates = short[:1] == long[:1] and all(letter in letters for letter in short)
    # "Revenue" for "Net revenue" and "Qty" for "Quantity" are closer than a likeness of spelling says.
    return (1.4 + 0.6 * ratio) / 2 if len(short) > 1 and (short in long or abbreviates) else ratio


def _written(name: str) -> str:
    return name if name.isidentifier() else quoted(name)
