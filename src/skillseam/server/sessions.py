"""A browser's sign-in.

A browser sends a cookie to every port of a host, so the cookie alone opens nothing. It counts only at an address that
starts with `/s/KEY`, and the page keeps that key in `localStorage`, which belongs to one port. A file can learn its own
address, as a PDF's script does, so a file's address holds not the key but a signature for that one path.
"""

import hmac
import re
import secrets
import time
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from skillseam.seams.context import DEFAULT_USER
from skillseam.server.tokens import Tokens, Visitor
from skillseam.store.sessions import Session, SessionStore
from skillseam.store.stores import Stores
from skillseam.store.users import hashed

SESSION_SECONDS = 90 * 86_400

_PREFIXED = re.compile(r"/s/([\w-]+)(/.*)", re.ASCII | re.DOTALL)
_TOKEN_COOKIE = re.compile(r"skillseam_[0-9a-f]{8}")


class Sessions:
    def __init__(self, stores: Stores, tokens: Tokens) -> None:
        self._store, self._users, self._tokens = SessionStore(stores.database), stores.users, tokens

    def start(self, request: Request, visitor: Visitor) -> tuple[str, str]:
        """Gives the cookie and the key. The session that this browser had before ends."""
        cookie, key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        seal = _signature(cookie, visitor.token_hash or self._tokens.own)
        self._store.end(_cookies(request))
        self._store.add(Session(hashed(cookie), hashed(key), visitor.user, seal, time.time() + SESSION_SECONDS))
        return cookie, key

    def end(self, request: Request, response: Response) -> None:
        if session := request.state.visitor.session:
            self._store.end([session.cookie_hash])
        response.delete_cookie(_cookie_name(request), httponly=True)

    def holder_of(self, request: Request, proof: str) -> Visitor | None:
        """`proof` is what the address began with: the key, or this path's signature."""
        cookies = _cookies(request) if proof else {}
        for session in self._store.live(cookies).values():
            is_signed = hmac.compare_digest(proof, _for_path(session, request.scope["path"]))
            if (is_signed and request.method == "GET") or is_key(session, proof):
                return self._while_its_token_lasts(session, cookies[session.cookie_hash])
        return None

    def _while_its_token_lasts(self, session: Session, cookie: str) -> Visitor | None:
        def opened_with(token: str | None) -> bool:
            return token is not None and hmac.compare_digest(session.token_seal, _signature(cookie, token))

        if session.owner == DEFAULT_USER and opened_with(self._tokens.own):
            return Visitor(DEFAULT_USER, "own_token", session=session)
        account = self._users.present([session.owner]).get(session.owner)
        if account and opened_with(account.token_hash):
            return Visitor(account.id, "token", account.name, account.token_hash, session)
        return None


def take_proof(scope: Scope) -> str:
    """Takes `/s/PROOF` off the path, so that routes see only the plain one."""
    if not (found := _PREFIXED.fullmatch(scope["path"])):
        return ""
    proof, scope["path"] = found.groups()
    scope["raw_path"] = scope["raw_path"].removeprefix(f"/s/{proof}".encode())
    return proof


def is_key(session: Session, proof: str) -> bool:
    return hmac.compare_digest(session.key_hash, hashed(proof))


def signed(session: Session | None, address: str) -> str:
    """An address that, with this session's cookie, reads that one path."""
    return f"/s/{_for_path(session, unquote(address))}{address}" if session else address


def set_cookie(request: Request, response: Response, cookie: str) -> None:
    secure = request.scope["scheme"] == "https"
    response.set_cookie(_cookie_name(request), cookie, SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)


def token_cookie_deletions(request: Request) -> list[str]:
    """The first release kept the token itself in a cookie, which the browser would go on handing to other ports."""
    return [f"{name}=; Max-Age=0; Path=/" for name in request.cookies if _TOKEN_COOKIE.fullmatch(name)]


def _cookie_name(request: Request) -> str:
    """Each port has a key of its own, and so needs a cookie of its own."""
    port = re.search(r":([0-9]+)$", request.headers.get("host", ""))
    return f"skillseam_session_{port[1]}" if port else "skillseam_session"


def _cookies(request: Request) -> dict[str, str]:
    """By hash. All of that name, since another port can add one of its own beside ours."""
    pairs = (pair.strip().partition("=") for pair in ";".join(request.headers.getlist("cookie")).split(";"))
    ours = _cookie_name(request)
    return {hashed(value): value for name, _, value in pairs if name == ours}


def _for_path(session: Session, path: str) -> str:
    return _signature(session.key_hash, path)


def _signature(secret: str, text: str) -> str:
    return hmac.digest(secret.encode(), text.encode(errors="replace"), "sha256")[:16].hex()
