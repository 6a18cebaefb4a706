"""What an analyst looks at first, computed in DuckDB."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.readers.tables.answers.quantities import is_quantity
from skillseam.readers.tables.engine import Connection, literal, one_row, sheet_data, to_json
from skillseam.readers.tables.model import Book, Sheet
from skillseam.readers.tables.phrases import listed
from skillseam.readers.tables.values.names import CODE, importance, says
from skillseam.readers.tables.values.numbers import plain

DETAILED_COLUMNS = 40
MAX_CATEGORIES = 500
SHOWN_GROUPS = 8
SHOWN_PERIODS = 24
MIN_ROWS_FOR_OUTLIERS = 12
SAMPLE_ROWS = 3


def outline(connection: Connection, book: Book, sheet: Sheet) -> JsonObject:
    """A sheet's shape, gaps and totals."""
    columns: list[JsonObject] = [{"name": column.name, "type": column.type} for column in sheet.columns]
    facts: JsonObject = {"name": sheet.name, "rows": sheet.rows, "columns": columns}
    facts |= {key: value for key, value in (("hidden", sheet.hidden), ("unit", sheet.unit)) if value}
    if not sheet.rows:
        return facts
    cells = [
        f"[count(c{n}), {f'fsum(c{n})' if column.role == 'amount' and not column.doubt else 'NULL'}]"
        for n, column in enumerate(sheet.columns)
    ]
    figures = one_row(connection, f"SELECT {', '.join(cells)} FROM {sheet_data(book.folder, sheet)}")
    for shown, column, (filled, total) in zip(columns, sheet.columns, figures, strict=True):
        if column.unit:
            shown["unit"] = column.unit
        if filled < sheet.rows:
            shown["gaps"] = sheet.rows - int(filled)
        if column.doubt:
            shown["onlyBy"] = column.by
        elif total is not None:
            shown["sum"] = round(total) if column.type == "integer" else to_json(total)
            shown |= {"across": column.across} if column.across else {}
    return facts


def in_depth(connection: Connection, book: Book, sheet: Sheet) -> JsonObject:
    """The outline, and then ranges, outliers, categories, duplicates and the main measure's splits."""
    facts = outline(connection, book, sheet)
    if not sheet.rows:
        return facts
    connection.execute(f"CREATE OR REPLACE VIEW t AS SELECT * EXCLUDE n FROM {sheet_data(book.folder, sheet)}")
    columns = facts["columns"]
    roles = {n: c.role for n, c in enumerate(sheet.columns) if columns[n].get("gaps", 0) < sheet.rows}
    measures = [n for n, role in roles.items() if role in ("amount", "rate", "measure")]
    main = min(
        measures,
        key=lambda n: (roles[n] != "amount", importance(sheet.columns[n].name), "onlyBy" in columns[n]),
        default=None,
    )

    def details(n: int) -> JsonObject:
        with connection.cursor() as cursor:
            if n in measures and not sheet.columns[n].doubt:
                return _spread(cursor, f"c{n}", net=roles[n] == "amount")
            if roles[n] == "label" or sheet.columns[n].type == "text":
                return _commonest(cursor, f"c{n}", sheet.rows)
            least, most = to_json(one_row(cursor, f"SELECT min(c{n}), max(c{n}) FROM t"))
            return {"min": least, "max": most}

    detailed = [n for n in roles if n < DETAILED_COLUMNS or n == main]
    with ThreadPoolExecutor(2) as threads:  # A column is sorted on one core.
        duplicates = threads.submit(_duplicate_rows, connection)
        for n, found in zip(detailed, threads.map(details, detailed), strict=True):
            columns[n] |= found
    facts["duplicateRows"] = duplicates.result()
    facts["quantities"] = [column.name for column in sheet.columns if is_quantity(column)]

    first_rows = connection.execute(f"FROM t LIMIT {SAMPLE_ROWS}").fetchall()
    facts["firstRows"] = [[_short(cell) for cell in row[:DETAILED_COLUMNS]] for row in first_rows]
    facts |= {key: value for key, value in (("statedTotals", sheet.totals), ("wholeSheet", sheet.whole)) if value}

    how, value = "count", "count(*)"
    if main is not None:
        how, value = ("sum", f"fsum(c{main})") if roles[main] == "amount" else ("average", f"avg(c{main})")
    facts["measure"] = {"column": None if main is None else sheet.columns[main].name, "aggregate": how}
    if main is not None and (column := sheet.columns[main]).doubt:
        # Any other split would add up what must stay apart. Of periods, the latest matter most.
        timed = any(other.role == "time" and other.name in column.by for other in sheet.columns)
        shown = sorted(column.parts)[-SHOWN_GROUPS:] if timed else column.parts[:SHOWN_GROUPS]
        split = {"column": " / ".join(column.by), "groups": len(column.parts), "values": shown}
        return facts | {"byCategory": [split | _extremes(column.parts)] if shown else []}
    labels = [n for n, role in roles.items() if role == "label"]
    splits = _categories(columns, labels, sheet.rows, main is not None)
    across = [] if main is None else sheet.columns[main].across
    splits += [n for n in labels if columns[n]["name"] in across and columns[n].get("distinct") and n not in splits]
    facts["byCategory"] = [{"column": columns[n]["name"]} | _by_category(connection, f"c{n}", value) for n in splits]
    times = sorted((n for n, role in roles.items() if role == "time"), key=lambda n: "date" not in columns[n]["type"])
    for n in times[:3]:
        if periods := _over_time(connection, f"c{n}", columns[n]["type"], value):
            facts["overTime"] = {"column": columns[n]["name"]} | periods
            break
    return facts


def doubts_about(sheet: Sheet) -> list[str]:
    """The main columns' reasons for having no total, each told once."""
    reasons: dict[str, list[str]] = {}
    for column in sorted(sheet.columns, key=lambda column: (column.role != "amount", importance(column.name))):
        if column.doubt:
            reasons.setdefault(column.doubt, []).append(column.name)
    return [msg("No single total of {names}: {why}.", listed(names, 3), why) for why, names in reasons.items()][:3]


def _short(value: Any) -> Any:
    return one_line(value, 60) if isinstance(value, str) else to_json(value)


def _sorted(connection: Connection, value: str) -> np.ndarray:
    """numpy sorts numbers several times faster than DuckDB finds their quartiles, or counts the different ones."""
    values = connection.execute(f"SELECT {value} AS v FROM t").fetchnumpy()["v"]
    values = values.compressed() if isinstance(values, np.ma.MaskedArray) else values
    values.sort()
    return values


def _duplicate_rows(connection: Connection) -> int:
    """There are none if the first column tells all rows apart, as an ID does, and that is quicker to see."""
    with connection.cursor() as cursor:
        keyed = one_row(cursor, "SELECT count(DISTINCT c0) = count(*) FROM (SELECT c0 FROM t LIMIT 2000)")[0]
        for cells in ("c0", "*COLUMNS(*)")[not keyed :]:
            hashes = _sorted(cursor, f"hash({cells})")
            if not (repeats := int(np.count_nonzero(hashes[1:] == hashes[:-1]))):
                break
    return repeats


def _spread(connection: Connection, column: str, *, net: bool) -> JsonObject:
    values = _sorted(connection, column)
    least, most = to_json([values[0].item(), values[-1].item()])
    places = np.multiply((0.25, 0.5, 0.75), len(values) - 1)
    below, above = (values[rounded(places).astype(int)].astype(float) for rounded in (np.floor, np.ceil))
    lower, median, upper = to_json((below + (above - below) * (places % 1)).tolist())
    facts = {"min": least, "max": most, "mean": float(f"{values.mean():.10g}"), "median": median}
    if net and least < 0 < most:
        facts["negatives"] = to_json(values[values < 0].sum().item())
    low, high = lower - 3 * (upper - lower), upper + 3 * (upper - lower)
    if len(values) >= MIN_ROWS_FOR_OUTLIERS and upper > lower and (least < low or most > high):
        farthest = most if most - high > low - least else least
        facts["outliers"] = {"count": int(np.count_nonzero((values < low) | (values > high))), "farthest": farthest}
    return facts


def _commonest(connection: Connection, column: str, rows: int) -> JsonObject:
    varied = f"SELECT count(DISTINCT {column}) > 1950 FROM (SELECT {column} FROM t LIMIT 2000)"
    if rows > 100_000 and one_row(connection, varied)[0]:
        # Counting millions of different strings exactly costs more than the rest of the profile.
        estimate = one_row(connection, f"SELECT approx_count_distinct({column}) FROM t")[0]
        if estimate > 50_000:
            return {"distinctAbout": min(rows, int(float(f"{estimate:.2g}")))}
    sql = f"SELECT {column}, count(*), count(*) OVER () FROM t WHERE {column} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    top = connection.execute(f"{sql} LIMIT 3").fetchall()
    repeated = [[_short(value), count] for value, count, _ in top if count > 1]
    return {"distinct": top[0][2]} | ({"top": repeated} if repeated else {})


def _categories(columns: list[JsonObject], labels: list[int], rows: int, measured: bool) -> list[int]:
    """Up to two columns that group the rows, or else the one that names them."""
    named = [n for n in labels if columns[n].get("distinct", 0) > 1 and columns[n].get("gaps", 0) <= rows / 2]
    named.sort(key=lambda n: (says(CODE, columns[n]["name"]), columns[n]["type"] != "text"))
    grouping = [n for n in named if columns[n]["distinct"] <= min(MAX_CATEGORIES, rows * 0.75)]
    grouping.sort(key=lambda n: columns[n]["distinct"] > 30)
    return grouping[:2] or (named[:1] if measured else [])


def _by_category(connection: Connection, column: str, value: str) -> JsonObject:
    sql = f"SELECT coalesce({column}::VARCHAR, '(blank)') AS label, {value} AS v FROM t GROUP BY 1 HAVING v IS NOT NULL"
    groups = [[_short(label), to_json(v)] for label, v in connection.execute(f"{sql} ORDER BY 2 DESC, 1").fetchall()]
    return {"groups": len(groups), "values": groups[:SHOWN_GROUPS]} | _extremes(groups) | _alike(groups)


def _alike(groups: list[list[Any]]) -> JsonObject:
    """Two labels that differ only in case, width, spacing or a full stop."""
    seen: dict[str, str] = {}
    for label, _ in groups[:MAX_CATEGORIES]:
        if (other := seen.setdefault(plain(label).casefold().replace(" ", "").rstrip(".。"), label)) != label:
            return {"alike": [other, label]}
    return {}


def _extremes(groups: list[list[Any]]) -> JsonObject:
    def extreme(value: Any) -> JsonObject:
        labels = [label for label, other in groups if other == value]
        return {"label": labels[0], "value": value} | ({"tiedWith": len(labels) - 1} if len(labels) > 1 else {})

    values = [value for _, value in groups]
    return {"highest": extreme(max(values)), "lowest": extreme(min(values))} if groups else {}


def _over_time(connection: Connection, column: str, kind: str, value: str) -> JsonObject | None:
    period, label, partial = "period", column, []
    if kind in ("date", "datetime"):
        each_day = f"SELECT DISTINCT {column}::DATE AS day FROM t"
        first, last, days = one_row(connection, f"SELECT min(day), max(day), count(day) FROM ({each_day})")
        span = (last - first).days
        period, form = ("day", "%Y-%m-%d") if span <= 45 else ("month", "%Y-%m") if span <= 1100 else ("year", "%Y")
        label = f"date_trunc('{period}', {column})"
        # A period that the data enters late or leaves early looks worse than it was.
        slack = datetime.timedelta(days=max(7, 3 * span // days))
        edges = ((first, -slack), (last, slack)) if span < 100 * 365 and last.year < 9000 else ()  # 9999 means "never".
        partial = [day.strftime(form) for day, step in edges if day.strftime(form) == (day + step).strftime(form)]
    shown = "period::VARCHAR" if period == "period" else f"strftime(period, {literal(form)})"
    grouped = f"SELECT {label} AS period, {value} AS v FROM t WHERE {column} IS NOT NULL GROUP BY 1"
    order = "try_cast(regexp_extract(period, '^\\d+') AS BIGINT), period" if kind == "text" else "period"
    sql = f"SELECT {shown}, v FROM ({grouped}) WHERE v IS NOT NULL ORDER BY {order}"
    periods = [[_short(name), to_json(v)] for name, v in connection.execute(sql).fetchall()]
    if len(periods) < 2:
        return None
    facts = {"period": period, "periods": len(periods), "values": periods[-SHOWN_PERIODS:]} | _extremes(periods)
    return facts | ({"partial": partial} if partial else {})
