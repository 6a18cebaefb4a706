"""The index on disk: values by kind and key, shared between processes. Whatever is lost is built again."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

MAX_ROWS = 200_000
"""Three rows a skill. Past this the oldest go, which are mostly those of skills since edited."""
_KEYS_A_QUERY = 500
_TABLE = "CREATE TABLE IF NOT EXISTS entries (kind TEXT, key TEXT, crc INTEGER, value BLOB, UNIQUE (kind, key))"
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Store:
    def __init__(self, folder: Path, lock_seconds: float = 1) -> None:
        # The number rises whenever the same skill would be indexed differently.
        self.path = folder / "routing-1.sqlite"
        self._lock_seconds = lock_seconds

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, bytes]:
        """The values that are there and intact."""
        found: dict[str, bytes] = {}

        def read(database: sqlite3.Connection) -> None:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                batch = keys[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, value, crc FROM entries WHERE kind = ? AND key IN ({','.join('?' * len(batch))})"
                for key, value, crc in database.execute(query, (kind, *batch)).fetchall():
                    if isinstance(value, bytes) and zlib.crc32(value) == crc:
                        found[key] = value

        if keys:
            self._attempt(read)
        return found

    def put(self, kind: str, values: Mapping[str, bytes]) -> bool:
        """Whether they were saved."""

        def write(database: sqlite3.Connection) -> None:
            rows = [(kind, key, zlib.crc32(value), value) for key, value in values.items()]
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?", (MAX_ROWS,))
            database.commit()

        return not values or self._attempt(write)

    def remember(self, name: str, text: str) -> None:
        self.put("fact", {name: os.fsencode(text)})

    def recall(self, name: str) -> str:
        return os.fsdecode(self.get("fact", [name]).get(name, b""))

    def _attempt(self, work: Callable[[sqlite3.Connection], None]) -> bool:
        """Connects anew each time, so that the file may be deleted at any moment."""
        for _ in range(2):
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with closing(sqlite3.connect(self.path, timeout=self._lock_seconds)) as database:
                    database.execute("PRAGMA synchronous = OFF")
                    database.execute(_TABLE)
                    work(database)
                return True
            except OSError:
                return False
            except (sqlite3.Error, UnicodeDecodeError) as fault:
                if getattr(fault, "sqlite_errorcode", 0) & 0xFF in _PASSING_FAULTS:
                    return False
                with suppress(OSError):
                    self.path.unlink()
        return False
