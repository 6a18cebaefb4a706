"""A team's users. Each has an id for life, which owns their data, so a name that is used again inherits nothing."""

import hashlib
import re
import secrets
import string
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, or_, select, update

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import DEFAULT_USER
from skillseam.store.audit import Action, note
from skillseam.store.database import Database
from skillseam.store.tables import users

_ID = re.compile(rf"{DEFAULT_USER}|u_[0-9a-f]{{16}}")
_NAME = re.compile(r"\w[\w.@+'-]{0,99}")
# Only ASCII's case is ignored. Unicode's rules would make one name of two that a sign-on service keeps apart.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_PRESENT = users.c.removed_at.is_(None)


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    admin: bool
    created_at: datetime
    removed: bool
    token_hash: str | None = field(repr=False)

    @property
    def role(self) -> str:
        return "removed" if self.removed else "admin" if self.admin else "user"


class UserStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, *, admin: bool = False) -> tuple[Account, str]:
        """With its token. The first to be added as an admin takes over the id, and so the data, of the single user."""
        name, token = checked_name(name), _new_token()
        with self._changing() as connection:
            _check_free(connection, name)
            first = admin and not _select(connection, or_(users.c.admin, users.c.id == DEFAULT_USER))
            return _insert(connection, DEFAULT_USER if first else _new_id(), name, admin, hashed(token)), token

    def vouched_for(self, name: str) -> Account | None:
        """The user that a trusted proxy names. A new name becomes a user with no token; a removed one stays out."""
        named = users.c.name == (name := checked_name(name))
        if not (known := self._where(named)):
            with self._changing() as connection:
                known = _select(connection, named) or [_insert(connection, _new_id(), name, False, None)]
        return next((account for account in known if not account.removed), None)

    def with_token(self, token: str) -> Account | None:
        return next(iter(self._where(users.c.token_hash == hashed(token))), None)

    def present(self, ids: Collection[str]) -> dict[str, Account]:
        return {account.id: account for account in self._where(users.c.id.in_(ids), _PRESENT)}

    def is_removed(self, user: str) -> bool:
        """The single user's id never is, since the server's own token and the command act as it."""
        return user != DEFAULT_USER and bool(self._where(users.c.id == user, ~_PRESENT))

    def name_of(self, user: str) -> str:
        return account.name if (account := self.present([user]).get(user)) else user

    def everyone(self) -> list[Account]:
        """The removed too."""
        return self._where()

    def find(self, name: str, *, removed: bool = False) -> Account:
        """By name or by id. A name means its present holder, or else, with `removed`, its last."""
        wanted = name if _ID.fullmatch(name) else checked_name(name)
        found = self._where(or_(users.c.id == wanted, users.c.name == wanted), *([] if removed else [_PRESENT]))
        if not found:
            message = msg("There is no user named {name!r}.", name)
            raise SkillseamError("config", "user_unknown", message, msg("`skillseam users list` shows them."))
        return max(found, key=lambda account: (not account.removed, account.created_at))

    def id_of(self, name: str) -> str:
        return name if name == DEFAULT_USER else self.find(name, removed=True).id

    def replace_token(self, account: Account) -> str:
        token = _new_token()
        with self._changing() as connection:
            _update(connection, account, _PRESENT, "token_replaced", token_hash=hashed(token))
        return token

    def set_admin(self, account: Account, admin: bool) -> None:
        if account.id == DEFAULT_USER and not admin:
            message = msg("{name} holds this home's own data, and so stays an admin.", account.name)
            fix = msg("Run `skillseam users remove {name}`, and add the name again as a new user.", account.name)
            raise SkillseamError("config", "invalid_input", message, fix)
        if admin != account.admin:
            with self._changing() as connection:
                _update(connection, account, _PRESENT, "admin_given" if admin else "admin_taken", admin=admin)

    def remove(self, account: Account) -> None:
        with self._changing() as connection:
            _update(connection, account, _PRESENT, "user_removed", removed_at=time.time(), token_hash=None)

    def restore(self, account: Account) -> str:
        """Gives a new token."""
        token = _new_token()
        with self._changing() as connection:
            _check_free(connection, account.name)
            _update(connection, account, ~_PRESENT, "user_restored", removed_at=None, token_hash=hashed(token))
        return token

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._database.alone("users"), self._database.transaction() as connection:
            yield connection

    def _where(self, *conditions: ColumnElement[bool]) -> list[Account]:
        with self._database.transaction() as connection:
            return _select(connection, *conditions)


def checked_name(name: str) -> str:
    plain = name.translate(_LOWER)
    if not _NAME.fullmatch(plain) or _ID.fullmatch(plain):
        fix = msg("Use an email address, or up to 100 letters, digits, dots and dashes. The name local is taken.")
        raise SkillseamError("config", "invalid_input", msg("{name!r} cannot name a user.", name[:100]), fix)
    return plain


def _check_free(connection: Connection, name: str) -> None:
    if _select(connection, users.c.name == name, _PRESENT):
        fix = msg("Choose another name, or give that user a new token with `skillseam users token {name}`.", name)
        raise SkillseamError("config", "user_exists", msg("There is already a user named {name}.", name), fix)


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Account]:
    return list(map(_account, connection.execute(select(users).where(*conditions).order_by(users.c.created_at))))


def _insert(connection: Connection, user: str, name: str, admin: bool, token_hash: str | None) -> Account:
    row = {"id": user, "name": name, "admin": admin, "token_hash": token_hash, "created_at": time.time()}
    connection.execute(insert(users), row)
    note(connection, "user_added", owner=user, detail="admin" if admin else "")
    return _select(connection, users.c.id == user)[0]


def _update(
    connection: Connection, account: Account, state: ColumnElement[bool], action: Action, **values: Any
) -> None:
    if not connection.execute(update(users).where(users.c.id == account.id, state).values(values)).rowcount:
        message = msg("The user {name} was changed by someone else meanwhile.", account.name)
        raise SkillseamError("config", "user_unknown", message, msg("`skillseam users list` shows them."))
    note(connection, action, owner=account.id)


def _account(row: Row[Any]) -> Account:
    created = datetime.fromtimestamp(row.created_at, UTC)
    return Account(row.id, row.name, row.admin, created, row.removed_at is not None, row.token_hash)


def _new_id() -> str:
    return f"u_{secrets.token_hex(8)}"


def _new_token() -> str:
    """The prefix lets a scanner for leaked secrets know it."""
    return f"seam_{secrets.token_urlsafe(32)}"


def hashed(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
