"""Whose request this is: by the server's own token, by a user's, or on a trusted proxy's word."""

import hmac
import ipaddress
import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from filelock import FileLock
from starlette.requests import Request

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import DEFAULT_USER
from skillseam.settings import Settings
from skillseam.store.sealed_secrets import MAKE_SECRET_KEY, derived
from skillseam.store.sessions import Session
from skillseam.store.users import UserStore
from skillseam.system.atomic import write_private

SIGN_IN = "/sign-in"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visitor:
    user: str
    by: Literal["own_token", "token", "proxy"]
    name: str = ""
    token_hash: str | None = None
    session: Session | None = None
    """A browser's, which was opened with that token."""


class Link:
    """Signs in whoever runs the server, once. A new one then takes its place, and none outlasts the process."""

    def __init__(self) -> None:
        self._code = secrets.token_urlsafe(32)
        self.on_spent: Callable[[], None] = lambda: None

    @property
    def address(self) -> str:
        return f"{SIGN_IN}?code={self._code}"

    def spend(self, code: str) -> Visitor | None:
        if not hmac.compare_digest(code.encode(errors="replace"), self._code.encode()):
            return None
        self._code = secrets.token_urlsafe(32)
        self.on_spent()
        return Visitor(DEFAULT_USER, "own_token")


class Tokens:
    def __init__(self, settings: Settings, users: UserStore) -> None:
        self._settings, self._users = settings, users
        self.own = _own_token(settings)
        """The token of whoever runs the server. It acts as `local`, who is always an admin."""
        self.link = Link()

    def holder_of(self, token: str) -> Visitor | None:
        if hmac.compare_digest(token.encode(errors="replace"), self.own.encode()):
            return Visitor(DEFAULT_USER, "own_token")
        account = self._users.with_token(token) if token else None
        return Visitor(account.id, "token", account.name, account.token_hash) if account else None

    def named_by_proxy(self, request: Request, peer: str | None) -> Visitor | None:
        """`peer` is the socket's other end, never what a header claims."""
        header = self._settings.user_header
        names = request.headers.getlist(header) if header and self._is_proxy(peer) else []
        if not any(names):
            return None
        if len(names) > 1:  # One of them may be the client's own.
            fix = msg("Set the proxy to replace {header}, and not to add to it.", header)
            raise SkillseamError("auth", "token_invalid", msg("The request names more than one user."), fix)
        if account := self._users.vouched_for(names[0].encode("latin-1").decode(errors="replace")):
            return Visitor(account.id, "proxy", account.name)
        message = msg("You have been removed from this server.")
        raise SkillseamError("auth", "user_removed", message, msg("Ask one of its admins."))

    def _is_proxy(self, peer: str | None) -> bool:
        try:
            address = ipaddress.ip_address(peer or "")
        except ValueError:
            return False
        plain = getattr(address, "ipv4_mapped", None) or address
        return any(plain in network for network in self._settings.trusted_proxies)


@contextmanager
def for_a_stranger() -> Iterator[None]:
    """The database's own error names its address and its user."""
    try:
        yield
    except SkillseamError as fault:
        if fault.error.code != "store_failed":
            raise
        log.warning("%s", fault.error)
        message = msg("The server cannot check tokens just now.")
        raise SkillseamError("config", "store_failed", message, msg("Try again.")) from None


def _own_token(settings: Settings) -> str:
    if settings.token:
        return settings.token.get_secret_value()
    if not settings.temporal_address:
        return _saved_token(settings)
    # Each server has a home of its own, and all must take one token.
    if settings.secret_key:
        return derived(settings.secret_key.get_secret_value(), "server token").hex()
    message = msg("Several servers need a secret_key to agree on a token.")
    raise SkillseamError("config", "config_invalid", message, MAKE_SECRET_KEY)


def _saved_token(settings: Settings) -> str:
    """It is kept, so that a restart signs nobody out."""
    path = settings.home / "token"
    with FileLock(settings.home / "config.lock"):
        if not (path.is_file() and path.read_text().strip()):
            write_private(path, secrets.token_urlsafe(32))
        return path.read_text().strip()
