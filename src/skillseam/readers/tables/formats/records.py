"""Formats that name their own columns or tables: JSON, JSON Lines, Parquet, and documents."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import damaged
from skillseam.readers.tables.engine import literal, parquet
from skillseam.readers.tables.formats.grid import Grid, Stage
from skillseam.readers.tables.model import Source
from skillseam.system.encoding import decode_text

_BETWEEN = re.compile(r"(?>\s|```\w*|(?://|#).*)*+")


def holds_json(source: Source) -> bool:
    """Text that is JSON but for a comment or a Markdown fence before it."""
    with source.path.open("rb") as file:
        return bool(re.match(_BETWEEN.pattern + r'[\[\s]*\{\s*"', decode_text(file.read(8192))[0]))


def read_parquet(source: Source, stage: Stage) -> Iterator[Grid]:
    try:
        names = stage.connection.sql(f"FROM {parquet(source.path)}").columns
        grid = Grid("Sheet1", width=len(names), true_numbers=True, header_row=1)
        header = ", ".join(f"{literal(name)} AS c{k}" for k, name in enumerate(names))
        scan = f"(SELECT {header} UNION ALL SELECT nullif(COLUMNS(*)::VARCHAR, '') FROM {parquet(source.path)})"
        stage.put_scan(grid, scan, "file_row_number + 1")
    except duckdb.Error as fault:
        raise damaged(source.name, str(fault).replace(str(source.path), source.name)[:200]) from None
    yield grid


def read_document(source: Source, stage: Stage) -> Iterator[Grid]:
    from skillseam.readers.documents.tables import document_tables

    for n, table in enumerate(document_tables(source.path, source.name), 1):
        grid = Grid(f"Table {n}", warnings=list(table.warnings))
        stage.put_rows(grid, [[table.title]] * bool(table.title) + table.rows)
        yield grid


def read_json(source: Source, stage: Stage) -> Iterator[Grid]:
    limits.check_size(source.name, source.path.stat().st_size, limits.MAX_MARKUP_BYTES, msg("Export it as CSV."))
    text, encoding = decode_text(source.path.read_bytes(), source.encoding)
    values, end, decoder = [], 0, json.JSONDecoder()
    try:
        while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except json.JSONDecodeError as fault:
        raise damaged(source.name, msg("its JSON breaks off at line {lineno}", fault.lineno)) from None
    found = sorted(_tables(values[0] if len(values) == 1 else values, ""), key=lambda table: -len(table[1]))
    for name, rows in found or _tables(values, ""):
        grid = Grid(name or "Sheet1", warnings=list(encoding.warnings), true_numbers=True)
        if isinstance(rows[0], dict):
            records = [dict(_flat(row)) for row in rows]
            names = list(dict.fromkeys(name for record in records for name in record))
            stage.check_size(len(records), len(names))
            rows, grid.header_row = [names, *([record.get(name) for name in names] for record in records)], 1
        stage.put_rows(grid, rows)
        yield grid


def _tables(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    """Each list of records or of rows, under the keys that lead to it. An object may also hold a list a column."""
    if isinstance(value, list) and {type(item) for item in value} in ({dict}, {list}):
        yield path, value
    elif isinstance(value, dict):
        columns = list(value.values())
        if isinstance(value.get("columns"), list) and isinstance(rows := value.get("data", value.get("rows")), list):
            yield from _tables([value["columns"], *rows] if rows and isinstance(rows[0], list) else rows, path)
        elif len(columns) > 1 and all(_is_column(column) and len(column) == len(columns[0]) for column in columns):
            yield path, [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
        elif len(columns) > 1 and all(isinstance(row, dict) and _is_column(list(row.values())) for row in columns):
            if all("0" in column for column in columns):  # As pandas writes.
                yield path, [{name: column.get(key) for name, column in value.items()} for key in columns[0]]
            else:
                yield path, [{"key": key} | row for key, row in value.items()]
        else:
            yield from (table for key, item in value.items() for table in _tables(item, f"{path}.{key}".lstrip(".")))


def _is_column(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not any(isinstance(cell, dict | list) for cell in value)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """A list stays in its cell as JSON, or its record would be counted once for each item."""
    for key, value in record.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
