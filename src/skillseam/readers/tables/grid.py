"""A sheet as untyped text: all of it in DuckDB, and its first rows in Python."""

import csv
import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillseam.readers import limits
from skillseam.readers.tables.engine import Connection, file_literal, literal, one_row, parquet
from skillseam.readers.tables.numbers import parse_number

HEAD_ROWS = 2000
MAX_COLUMNS = 2000
MAX_ROW_BYTES = 8 * limits.MB
IN_MEMORY_CELLS = 1_000_000
Merge = tuple[tuple[int, int], tuple[int, int]]
"""The first and last (row, column), from 0."""
_INVISIBLE = re.compile("[\0\u200b\ufeff]")


@dataclass
class Grid:
    name: str
    hidden: bool = False
    width: int = 0
    height: int = 0
    head: list[list[str]] = field(default_factory=list)
    merges: Sequence[Merge] = ()
    warnings: list[str] = field(default_factory=list)
    continental: bool = False
    true_numbers: bool = False
    """Numbers have a decimal point: the format stores them as numbers, and no text in it says otherwise."""
    digits_as_text: set[int] = field(default_factory=set)
    """Columns in which such a format stores plain numbers as text."""


class Stage:
    """Holds one sheet at a time as `raw`: its row number `n`, from 1, and text columns c0, c1, ..."""

    def __init__(self, connection: Connection, scratch: Path, file_name: str) -> None:
        self.connection, self.scratch, self.file_name = connection, scratch, file_name
        self._cells = 0
        self._whole = ""

    def put_rows(self, grid: Grid, rows: Iterable[Sequence[object]]) -> None:
        path = self.scratch / "rows.csv"
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            write = csv.writer(file).writerow
            for grid.height, row in enumerate(rows, 1):
                write((grid.height, *row))
                if len(row) > grid.width or not grid.height % 65_536:
                    grid.width = max(grid.width, len(row))
                    self.check_size(grid.height, grid.width)
        if grid.width:
            dialect = r"delim = ',', new_line = '\r\n', parallel = false"
            scan = self.scan(path, grid.width, dialect, "'n': 'BIGINT', ")
            if grid.width * grid.height <= IN_MEMORY_CELLS:
                self.connection.execute(f"CREATE OR REPLACE TABLE held AS FROM {scan}")
                self._finish(grid, "FROM held")
            else:
                self._finish(grid, f"FROM {parquet(self._spool(scan))}")

    def put_scan(self, grid: Grid, scan: str, row_number: str) -> None:
        """`row_number` is SQL over `file_row_number`, which counts the scan's rows from 0."""
        spooled = parquet(self._spool(scan), ", file_row_number = true")
        query = f"SELECT {row_number} AS n, * EXCLUDE (file_row_number) FROM {spooled}"
        grid.height = one_row(self.connection, f"SELECT max(n) FROM ({query})")[0]
        self.check_size(grid.height, grid.width)
        self._finish(grid, query)

    def narrow(self, grid: Grid, name: str, start: int, stop: int) -> Grid:
        """Hold only these columns of the sheet that was put last, as if they were all of it."""
        columns = ", ".join(f"c{k} AS c{k - start}" for k in range(start, stop))
        self.connection.execute(f"CREATE OR REPLACE VIEW raw AS SELECT n, {columns} FROM ({self._whole})")
        merges = [
            ((top, left - start), (bottom, min(right, stop - 1) - start))
            for (top, left), (bottom, right) in grid.merges
            if start <= left < stop
        ]
        return replace(
            grid,
            name=name,
            width=stop - start,
            head=[row[start:stop] for row in grid.head],
            merges=merges,
            warnings=list(grid.warnings),
            digits_as_text={k - start for k in grid.digits_as_text},
        )

    def scan(self, path: Path, width: int, dialect: str, leading: str = "") -> str:
        columns = leading + ", ".join(f"'c{n}': 'VARCHAR'" for n in range(width))
        return (
            f"read_csv({file_literal(path)}, columns = {{{columns}}}, {dialect}, quote = '\"', escape = '\"', "
            "header = false, auto_detect = false, null_padding = true, compression = 'none', "
            f"hive_partitioning = false, max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"
        )

    def check_size(self, height: int, width: int) -> None:
        limits.check_count(self.file_name, width, MAX_COLUMNS, "columns")
        limits.check_count(self.file_name, self._cells + height * width, limits.MAX_CELLS, "cells")

    def rows(self, where: str, then: str = "") -> dict[int, list[str]]:
        found = self.connection.execute(f"FROM raw WHERE {where} {then}").fetchall()
        return {row[0]: [tidy(cell) if cell else "" for cell in row[1:]] for row in found}

    def last_rows(self, grid: Grid, first: int, last: int, count: int) -> dict[int, list[str]]:
        """Those that are not empty, among the `count` that end with the last such."""
        holding = f"SELECT max(n) FILTER (NOT {blank_sql(range(grid.width))}) FROM raw"
        for start in (max(first, last - count), first):
            if end := one_row(self.connection, f"{holding} WHERE n BETWEEN {start} AND {last}")[0]:
                rows = self.rows(f"n BETWEEN {max(first, end - count)} AND {end}")
                return {n: row for n, row in rows.items() if any(row)}
        return {}

    def may_hold(self, grid: Grid, k: int, test: str) -> bool:
        """False if no cell of a long column of few values passes a test: cheap, as each value is tried once."""
        if grid.height <= HEAD_ROWS or len({row[k] for row in grid.head}) > 0.98 * len(grid.head):
            return True
        sql = f"SELECT bool_or({test}) FROM (SELECT c{k} FROM raw GROUP BY 1)"
        return bool(one_row(self.connection, sql)[0])

    def _spool(self, scan: str) -> Path:
        path = self.scratch / "raw.parquet"
        write_parquet(self.connection, f"FROM {scan}", path)
        return path

    def _finish(self, grid: Grid, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE VIEW raw AS {query}")
        self._whole = query
        self._cells += grid.height * grid.width
        first = self.rows("true", f"LIMIT {HEAD_ROWS}")
        if not any(map(any, first.values())):
            first = self.rows(f"NOT {blank_sql(range(grid.width))}", f"LIMIT {HEAD_ROWS}")
        empty = [""] * grid.width
        grid.head = [first.get(n, empty) for n in range(1, max(first, default=0) + 1)]


def write_parquet(connection: Connection, query: str, path: Path) -> int:
    """Set for speed: nothing here pays for a smaller file."""
    options = "COMPRESSION uncompressed, ROW_GROUP_SIZE 61440, DICTIONARY_SIZE_LIMIT 2000, WRITE_BLOOM_FILTER false"
    count: int = one_row(connection, f"COPY ({query}) TO {literal(path)} (FORMAT parquet, {options})")[0]
    return count


def tidy(cell: str) -> str:
    return _INVISIBLE.sub("", cell).strip()


def tidy_sql(column: str) -> str:
    """Text without the differences that nobody can see, which would split one category into two."""
    spaced = f"replace(nfc_normalize({column}), chr(160), ' ')"
    cleaned = rf"regexp_replace({spaced}, '^[\s\pZ\x{{feff}}]+|[\s\pZ\x00]+$|[\x00\x{{200b}}\x{{feff}}]', '', 'g')"
    not_ascii = f"strlen({column}) > length({column})"
    padded = f"{column} < '!' OR {column} LIKE '% ' OR suffix({column}, chr(9)) OR suffix({column}, chr(10))"
    return f"CASE WHEN {not_ascii} OR {padded} OR suffix({column}, chr(0)) THEN nullif({cleaned}, '') ELSE {column} END"


def blank_sql(columns: Iterable[int]) -> str:
    """The first test settles nearly every row, with no look at its other cells."""
    cells = [f"c{n}" for n in columns]
    return f"(CASE WHEN {cells[0]} BETWEEN '!' AND '~' THEN false ELSE trim(concat({', '.join(cells)})) = '' END)"


def fill_down(rows: list[list[Any]], merges: Iterable[Merge]) -> None:
    """A label that is merged over several rows belongs to each. A number does not: it would be counted again."""
    for (top, left), (bottom, _) in merges:
        if top < len(rows) and left < len(rows[top]) and bottom > top:
            value = rows[top][left]
            if isinstance(value, datetime.date) or (isinstance(value, str) and not is_quantity(value)):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = value


def is_quantity(text: str) -> bool:
    return bool(parse_number(text)) and not re.fullmatch(r"0\d+|\d{12,}|(19|20)\d\d", text.strip())
