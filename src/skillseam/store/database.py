"""Opens the SQLite database, and brings it up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.exc import DatabaseError, IntegrityError

from skillseam.protocol.errors import SkillseamError
from skillseam.store.tables import REVISION

BUSY_SECONDS = 30
MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": BUSY_SECONDS})
        event.listen(self._engine, "connect", _configure)
        # Two first runs at once must not both switch to WAL or create the tables.
        with FileLock(f"{path}.lock"), self.transaction() as connection:
            connection.execute(text("pragma journal_mode = wal"))
            if _revision(connection) != REVISION:
                self._migrate(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except IntegrityError:
            raise
        except (DatabaseError, sqlite3.DatabaseError) as fault:
            message = f"The database {self._path} cannot be used: {getattr(fault, 'orig', fault)}."
            fix = "Check the disk's free space and the file's permissions. If the file is damaged, move it away."
            raise SkillseamError("config", "store_failed", message, fix) from fault

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, connection: Connection) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if _revision(connection) not in {None, *known}:
            message = f"{self._path} was written by a newer skillseam."
            raise SkillseamError("config", "store_too_new", message, "Upgrade skillseam, or set SKILLSEAM_HOME.")
        # Python's driver starts no transaction for DDL, and a half-made schema could never be opened again.
        connection.execute(text("begin immediate"))
        command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("pragma foreign_keys = on")
    connection.execute("pragma synchronous = normal")


def _revision(connection: Connection) -> str | None:
    if not connection.scalar(text("select 1 from sqlite_master where name = 'alembic_version'")):
        return None
    revision: str | None = connection.scalar(text("select version_num from alembic_version"))
    return revision
