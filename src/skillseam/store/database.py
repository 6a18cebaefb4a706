"""Opens the database, a SQLite file or PostgreSQL, and brings it up to date.

The stores are plain code that waits for its queries. A coroutine calls them through `Database.run`.
"""

import asyncio
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from filelock import FileLock
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Row,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.store.frequent import EitherConnection, Frequent
from skillseam.store.reserve import Reserve, lacks_room
from skillseam.store.tables import REVISION
from skillseam.system.tasks import whole

DATABASE_FILE = "skillseam.db"
BUSY_SECONDS = 30
DROP_LOG_MILLISECONDS = 200
CONNECT_SECONDS = 10
CONNECTIONS = 10
MIGRATIONS = Path(__file__).with_name("migrations")
# A server that vanishes, as in a failover, closes nothing. A query would wait for minutes, and a listener for hours.
_DEAD_PEER = {"keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "3", "tcp_user_timeout": "25000"}

P = ParamSpec("P")
T = TypeVar("T")
Values = Mapping[str, Any] | None


class Database:
    def __init__(self, place: Path | str, reserve: Reserve | None = None) -> None:
        """`place` is a SQLite file, or a `postgresql://` address."""
        self.path = place if isinstance(place, Path) else None
        self._engine = _sqlite(place) if isinstance(place, Path) else _postgres(place)
        self._name = str(self.path or self._engine.url.set(drivername="postgresql", query={}))
        self._reserve = reserve
        self._idle: list[sqlite3.Connection] = []
        self.threads = ThreadPoolExecutor(2 * CONNECTIONS, "database")
        """One for each connection, and apart from asyncio's, so that queries and files never wait for each other."""
        self.was_upgraded = self.insist(self._open) not in (None, REVISION)

    @property
    def address(self) -> str:
        """With its password."""
        return self._engine.url.set(drivername="postgresql").render_as_string(hide_password=False)

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that makes queries. With either database it is never cut short: a cancel comes at the next wait."""
        if self.path:
            return work(*args, **kwargs)  # SQLite answers in less time than a thread costs.
        context = copy_context()
        return await whole(asyncio.wrap_future(self.threads.submit(lambda: context.run(work, *args, **kwargs))))

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[Connection]:
        """A `durable` one outlasts a power cut, as all do in PostgreSQL. It waits for the disk, so few are."""
        try:
            with (
                self._engine.connect() as connection,
                _pragma(connection, "synchronous", "full") if durable and self.path else nullcontext(),
                connection.begin(),
            ):
                yield connection
        except IntegrityError:
            raise
        except (DBAPIError, sqlite3.DatabaseError) as fault:
            raise self._unusable(fault) from fault

    def rows(self, query: Executable | Frequent, values: Values = None) -> Sequence[Row[*tuple[Any, ...]]]:
        """This and the next three are each a transaction of one statement."""
        if isinstance(query, Frequent):
            with self.frequent_transaction() as either:
                return query.rows(either, values or {})
        with self.transaction() as connection:
            return connection.execute(query, values).all()

    def column(self, query: Executable | Frequent, values: Values = None) -> list[Any]:
        return [row[0] for row in self.rows(query, values)]

    def value(self, query: Executable | Frequent, values: Values = None) -> Any:
        return next(iter(self.column(query, values)), None)

    def change(self, statement: Executable, values: Values = None) -> int:
        """Gives the number of rows that it changed."""
        with self.transaction() as connection:
            return connection.execute(statement, values).rowcount

    def frequent_transaction(self, *, durable: bool = False) -> AbstractContextManager[EitherConnection]:
        """For the statements of `frequent.py`."""
        return self.sqlite_transaction() if self.path and not durable else self.transaction(durable=durable)

    @contextmanager
    def sqlite_transaction(self) -> Iterator[sqlite3.Connection]:
        """On the driver's own connection, for what is so frequent that SQLAlchemy's share matters."""
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = _configured(sqlite3.connect(str(self.path), BUSY_SECONDS, check_same_thread=False))
            try:
                with connection:
                    yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as fault:
            raise self._unusable(fault) from fault

    def drop_log(self) -> None:
        """SQLite's log holds deleted text until it is emptied, and its search index until it is merged.

        A long reader, such as a backup, is not waited for.
        """
        if self.path:
            with suppress(SkillseamError):
                self.change(text("insert into said_index (said_index) values ('optimize')"))
            with (
                suppress(SkillseamError),
                self.transaction() as connection,
                _pragma(connection, "busy_timeout", str(DROP_LOG_MILLISECONDS)),
            ):
                connection.exec_driver_sql("pragma wal_checkpoint(truncate)").all()

    def insist(self, work: Callable[[], T]) -> T:
        """For the few writes that a full disk must not stop: those that end a turn, or lead to freeing room."""
        try:
            done = work()
        except (SkillseamError, OSError) as fault:
            if not lacks_room(fault):
                raise
            with self.in_reserve():
                return work()
        self.keep_reserve()
        return done

    def keep_reserve(self) -> None:
        """Emptying SQLite's log can grow the database by as much as the log holds."""
        if self._reserve:
            try:
                self._reserve.keep(Path(f"{self.path}-wal").stat().st_size if self.path else 0)
            except FileNotFoundError:
                self._reserve.keep()

    @contextmanager
    def in_reserve(self) -> Iterator[None]:
        with self._reserve.spent() if self._reserve else nullcontext():
            if self.path:
                # SQLite then writes its log from the start again, in room that it already has.
                with suppress(SkillseamError), self.sqlite_transaction() as connection:
                    connection.execute("pragma wal_checkpoint(passive)").fetchall()
            yield

    @contextmanager
    def alone(self, purpose: str) -> Iterator[None]:
        """Waits for every other process that holds this purpose. The lock dies with its holder."""
        if self.path:
            with FileLock(f"{self.path}.{purpose}.lock", thread_local=False):
                yield
            return
        with self._own_connection() as connection:
            connection.execute(select(func.pg_advisory_lock(zlib.crc32(purpose.encode()))))
            yield

    @contextmanager
    def sole(self, purpose: str) -> Iterator[bool]:
        """As `alone` across machines, but it says whether it got the lock, and does not wait."""
        if self.path:
            yield True
            return
        with self._own_connection() as connection:
            yield bool(connection.scalar(select(func.pg_try_advisory_lock(zlib.crc32(purpose.encode())))))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._engine.dispose()
        self.keep_reserve()

    def _open(self) -> str | None:
        """Gives the revision that it found."""
        # Two first runs at once must not both switch to WAL or create the tables.
        with self.alone("schema"), self.transaction() as connection:
            if self.path:
                connection.execute(text("pragma journal_mode = wal"))
            if (found := _revision(connection)) != REVISION:
                self._migrate(connection)
        return found

    @contextmanager
    def _own_connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.detach()  # So that it is really closed, which frees its locks.
                yield connection
        except DBAPIError as fault:
            raise self._unusable(fault) from fault

    def _unusable(self, fault: Exception) -> SkillseamError:
        why = one_line(str(getattr(fault, "orig", fault)), 300)
        message = msg("The database {name} cannot be used: {why}.", self._name, why)
        if self.path is None:
            return SkillseamError("config", "store_failed", message, msg("Check database_url, and the server."), True)
        fix = msg("Check the disk's free space and the file's permissions. If the file is damaged, move it away.")
        return SkillseamError("config", "store_failed", message, fix)

    def _migrate(self, connection: Connection) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if _revision(connection) not in {None, *known}:
            message = msg("{name} was written by a newer skillseam.", self._name)
            raise SkillseamError("config", "store_too_new", message, msg("Upgrade skillseam, or set SKILLSEAM_HOME."))
        if self.path:
            # Python's driver starts no transaction for DDL, and a half-made schema could never be opened again.
            connection.execute(text("begin immediate"))
        command.upgrade(config, "head")


@contextmanager
def _pragma(connection: Connection, name: str, value: str) -> Iterator[None]:
    driver = cast("sqlite3.Connection", connection.connection.driver_connection)
    (usual,) = driver.execute(f"pragma {name}").fetchone()
    driver.execute(f"pragma {name} = {value}")
    try:
        yield
    finally:
        driver.execute(f"pragma {name} = {usual}")


def _configured(connection: sqlite3.Connection, _record: Any = None) -> sqlite3.Connection:
    connection.execute("pragma foreign_keys = on")
    connection.execute("pragma synchronous = normal")
    connection.execute("pragma secure_delete = on")
    return connection


def _sqlite(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": BUSY_SECONDS})
    event.listen(engine, "connect", _configured)
    return engine


def _postgres(address: str) -> Engine:
    def configure(connection: Any, _record: Any) -> None:
        # A process that freezes in mid-transaction must not keep its conversation from the one that takes over.
        connection.execute(f"set idle_in_transaction_session_timeout = '{BUSY_SECONDS}s'")
        connection.commit()

    try:
        url = make_url(address)
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError(url.drivername)
    except (ArgumentError, ValueError):
        fix = msg("Write it as postgresql://USER:PASSWORD@HOST/NAME, or unset it for SQLite.")
        message = msg("database_url is not a PostgreSQL address.")
        raise SkillseamError("config", "config_invalid", message, fix) from None
    with team_extra("database_url"):
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**_DEAD_PEER, **url.query}),
            pool_size=CONNECTIONS,
            max_overflow=CONNECTIONS,
            pool_pre_ping=True,
            connect_args={"connect_timeout": CONNECT_SECONDS},
        )
    event.listen(engine, "connect", configure)
    return engine


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("select version_num from alembic_version"))
    return revision


@contextmanager
def team_extra(setting: str) -> Iterator[None]:
    """A setting whose library is not installed gets the command that installs it."""
    try:
        yield
    except ImportError as fault:
        message = msg("The setting {setting} needs the package {name}, which is not installed.", setting, fault.name)
        fix = msg("In skillseam's folder, run `uv sync --inexact --extra team`, or `pip install '.[team]'`.")
        raise SkillseamError("config", "dependency_missing", message, fix) from None
