"""A long sheet as Parquet, typed on the way in wherever its first rows suggest how.

A guess at column k adds a column vk of typed values. If every guess then stands, this file is the finished table.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skillseam.readers.tables.engine import Connection, literal, parquet, write_parquet
from skillseam.readers.tables.values.lanes import CELL, TYPED, Lane

COVERED = "#\x01"
"""Stands in `raw` for text that a lane has read into vk, which is not stored: that would cost a second pass' time."""


class Guess(NamedTuple):
    sql_type: str
    value: str
    """SQL over CELL."""
    lane: Lane | None = None
    """With none the text is kept too, and it is for Python to check each different value."""
    mark: str = "."


class Spool:
    def __init__(self, connection: Connection, path: Path, scan: str, width: int, row_number: str) -> None:
        """`row_number` is SQL over `file_row_number`, which counts the scan's rows from 0."""
        self._connection, self._path, self._scan, self._width = connection, path, scan, width
        self._row_number = row_number
        self.guesses: Mapping[int, Guess] = {}

    def numbered(self, stored: str = "") -> str:
        """The query for `raw`, over the file or over the name given for it."""
        stored = stored or parquet(self._path, ", file_row_number = true")
        cells = [f"c{k}" for k in range(self._width)]
        for k, guess in self.guesses.items():
            cells[k] = f"if(v{k} ISNULL, c{k}, {literal(COVERED)}) AS c{k}, v{k}" if guess.lane else f"c{k}, v{k}"
        return f"SELECT {self._row_number} AS n, {', '.join(cells)} FROM {stored}"

    def opening(self, count: int) -> str:
        """A query of the first rows as they are written, which needs no file yet."""
        first = f"SELECT row_number() OVER () - 1 AS file_row_number, * FROM (FROM {self._scan} LIMIT {count})"
        return f"SELECT {self._row_number} AS n, COLUMNS('^c') FROM ({first})"

    def write(self, guesses: Mapping[int, Guess]) -> None:
        # A query for each step, or DuckDB would compute the one before again.
        casts, verified, texts = ["*"], ["*"], [f"c{k}" for k in range(self._width)]
        for k, guess in guesses.items():
            casts.append(f"try_cast({guess.value.replace(CELL, f'c{k}')} AS {guess.sql_type}) AS typed{k}")
            tests = (guess.lane.shortcut, guess.lane.test) if guess.lane else ("true",)
            cases = " ".join(f"WHEN {test} THEN {TYPED}" for test in tests if test)
            verified.append(f"CASE {cases} END AS v{k}".replace(CELL, f"c{k}").replace(TYPED, f"typed{k}"))
            texts[k] = f"if(v{k} ISNULL, c{k}, NULL) AS c{k}, v{k}" if guess.lane else f"c{k}, v{k}"
        query = self._scan
        for step in (casts, verified, texts):
            query = f"(SELECT {', '.join(step)} FROM {query})"
        write_parquet(self._connection, query, self._path)
        self.guesses = guesses

    def text(self, k: int) -> str:
        """SQL for a cell. One that a lane has read is spelled plainly, with the same value."""
        guess = self.guesses.get(k)
        if not guess or not guess.lane:
            return f"c{k}"
        return rf"coalesce(replace(regexp_replace(v{k}::VARCHAR, '\.0$', ''), '.', {literal(guess.mark)}), c{k})"

    def move(self, target: Path) -> None:
        self._path = self._path.rename(target)
