"""DuckDB connections, and the way names and values go in and out of SQL."""

import datetime
import decimal
import glob
import math
import os
from pathlib import Path
from typing import Any

import duckdb

from skillseam.readers.tables.model import Sheet

Connection = duckdb.DuckDBPyConnection
WORKING_MEMORY = "400MB"
SAMPLE_ROWS = 2000


def connect(spill: Path | None, memory: str = WORKING_MEMORY) -> Connection:
    """An empty database that never fetches an extension. Past `memory` it spills, or fails if it has nowhere to."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": memory,
            "temp_directory": str(spill or ""),
            "threads": min(4, os.cpu_count() or 1),  # Each thread has buffers of its own.
        }
    )
    connection.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    return connection


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """Bound parameters are not used, because the first one makes DuckDB import pandas where that is installed."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet(path: Path, options: str = "") -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false{options})"


def file_literal(path: Path) -> str:
    """DuckDB takes every path that it reads for a pattern."""
    return literal(glob.escape(str(path)))


def sheet_data(folder: Path, sheet: Sheet) -> str:
    if not sheet.view:
        return parquet(folder / sheet.data)
    # As a WITH clause, it would keep a condition on the row number from reaching the file.
    stored = parquet(folder / sheet.data, ", file_row_number = true")
    return f"({sheet.view.replace('FROM stored', f'FROM {stored}', 1)})"


def stretches(first: int, last: int) -> list[str]:
    """SQL over n for a sample: every row of a short table, and four runs of rows of a long one."""
    run, room = SAMPLE_ROWS // 4, last - first - SAMPLE_ROWS // 4 + 1
    starts = [first + room * part // 3 for part in range(4)]
    return [f"n BETWEEN {start} AND {start + run - 1}" for start in starts] if last - first >= SAMPLE_ROWS else ["true"]


def write_parquet(connection: Connection, query: str, path: Path) -> int:
    """Set for speed: nothing here pays for a smaller file."""
    options = "COMPRESSION uncompressed, ROW_GROUP_SIZE 61440, DICTIONARY_SIZE_LIMIT 2000, WRITE_BLOOM_FILTER false"
    count: int = one_row(connection, f"COPY ({query}) TO {literal(path)} (FORMAT parquet, {options})")[0]
    return count


def one_row(connection: Connection, sql: str) -> tuple[Any, ...]:
    return connection.execute(sql).fetchall()[0]


def to_json(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | decimal.Decimal():
            # Fifteen digits, as a spreadsheet shows: 0.1 + 0.2 is 0.3.
            return float(f"{value:.15g}") if math.isfinite(value) else None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case list() | tuple():
            return [to_json(item) for item in value]
        case dict():
            return {str(key): to_json(item) for key, item in value.items()}
    return str(value)
