"""Serves an HTML file with its scripts running, and the files of its folder, past all of our own routes.

What runs there is a stranger's code. It gets a ticket in its address, which reads that folder and nothing else, and
an origin of its own: a name beside the processes' links, or where there is none, the browser's sandbox. Every answer
carries the policy that keeps it off the network, since a page could open any other as a way round.
"""

import asyncio
import base64
import hmac
import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skillseam.conversations.files import ConversationFiles
from skillseam.conversations.given import no_file, present_file
from skillseam.conversations.host import Host
from skillseam.net.hosts import Target
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import StoredEvent, User, unwrapped
from skillseam.protocol.messages import msg
from skillseam.readers.limits import MAX_TEXT_BYTES, check_size
from skillseam.seams.context import DEFAULT_USER
from skillseam.seams.workspace import real_path
from skillseam.server.api.files import opened_response
from skillseam.server.previews.subject import Subject, subject_at
from skillseam.server.rendering.assets import STATIC
from skillseam.server.rendering.language import language_of, translate
from skillseam.server.tokens import Tokens, Visitor
from skillseam.store.conversations import ConversationSpec
from skillseam.store.sealed_secrets import derived
from skillseam.store.sessions import SessionStore
from skillseam.store.versions import files_in
from skillseam.system.encoding import decode_text

TICKET_SECONDS = 12 * 3600
MOST_HOSTS = 20
ALLOWED = "allow-scripts allow-forms allow-modals allow-downloads allow-pointer-lock"
"""No pop-ups, and no navigation of the page around it."""

OWN_NAME = re.compile(r"page-[0-9a-f]{32}\.")
TICKETED = re.compile(r"/_/([\w-]+\.[0-9a-f]{32})/", re.ASCII)
_DOCTYPE = re.compile(r"(?>\s|<!--.*?-->)*+<!doctype[^>]*>|", re.I | re.S)
_FROM_THE_ROOT = re.compile(r"""(<(?:script|link|a)\s[^<>]{0,500}?\b(?:src|href)=["']?)/(?!/)""", re.I)
_CLOSED = msg("This preview has ended. Open the file again from its conversation.")


@dataclass(frozen=True)
class Ticket:
    conversation: str
    address: str
    authority: str
    """The one `Host` at which it counts."""
    hosts: Sequence[str]
    session: str
    until: float


class Artifacts:
    def __init__(self, host: Host, tokens: Tokens) -> None:
        self._host, self._stores = host, host.stores
        self._secret = derived(tokens.own, "previews")

    def address(
        self, request: Request, pattern: str, spec: ConversationSpec, subject: Subject, hosts: Sequence[str]
    ) -> str:
        """`pattern` is that of the processes' links, if this browser has any."""
        visitor: Visitor = request.state.visitor
        # The hosts are part of the name, so that a page cannot keep an earlier ticket for one that was taken away.
        name = "page-" + self._signature(ascii((spec.key, str(subject.place), sorted(hosts))))
        origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", pattern.replace("*", name).rstrip("/").lower())
        authority = urlsplit(origin).netloc or request.headers["host"].lower()
        session = visitor.session.cookie_hash if visitor.session else ""
        ticket = Ticket(spec.key, subject.address, authority, hosts, session, int(time.time()) + TICKET_SECONDS)
        said = base64.urlsafe_b64encode(json.dumps(astuple(ticket)).encode()).decode().rstrip("=")
        return f"{origin}/_/{said}.{self._signature(said)}/{quote(subject.name, errors='replace')}"

    def before(self, app: ASGIApp) -> ASGIApp:
        async def sort(scope: Scope, receive: Receive, send: Send) -> None:
            is_own = scope["type"] == "http" and OWN_NAME.match(Headers(scope=scope).get("host", "").lower())
            if not (is_own or scope.get("path", "").startswith("/_/")):
                return await app(scope, receive, send)
            request = Request(scope)
            try:
                response = await self._answer(request)
            except SkillseamError as fault:
                response = PlainTextResponse(translate(fault.error.message, language_of(request)), 404)
            response.headers.setdefault("Content-Security-Policy", "sandbox; default-src 'none'")
            response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-cache"})
            return await response(scope, receive, send)

        return sort

    async def _answer(self, request: Request) -> Response:
        path, headers = request.scope["path"], request.headers
        # In a tab of its own it could navigate anywhere, and a service worker could answer without our policy.
        if request.method != "GET" or headers.get("sec-fetch-dest") == "document" or "service-worker" in headers:
            raise _closed()
        if not (found := TICKETED.match(path)):
            if referred := TICKETED.search(headers.get("referer", "")):  # It took its folder for the site's root.
                return RedirectResponse(referred[0] + quote(path[1:], errors="replace"))
            raise _closed()
        ticket, spec = await self._stores.run(self._checked, found[1], headers.get("host", "").lower())
        files = self._host.files_of(await self._stores.run(self._host.open, spec.owner, spec.id))
        page = await subject_at(files, self._stores.workspace_of(spec), ticket.address)
        name = path[found.end() :]
        subject = page if name in ("", page.name) else await self._sibling(files, spec, page, name)
        if subject.kind == "artifact":
            response: Response = HTMLResponse(await asyncio.to_thread(_with_our_script, subject, found[0]))
        else:
            response = opened_response(subject.name, subject.content, subject.media_type, {})
        response.headers.update(_policy(ticket, found[0]))
        return response

    def _checked(self, written: str, authority: str) -> tuple[Ticket, ConversationSpec]:
        said, _, signature = written.partition(".")
        if not hmac.compare_digest(signature, self._signature(said)):
            raise _closed()
        ticket, stores = Ticket(*json.loads(base64.urlsafe_b64decode(said + "=="))), self._stores
        spec = stores.conversations.spec(ticket.conversation)
        if (
            spec is None
            or ticket.authority != authority
            or ticket.until < time.time()
            or (ticket.session and not SessionStore(stores.database).live([ticket.session]))
            or (spec.owner != DEFAULT_USER and not stores.users.present([spec.owner]))
        ):
            raise _closed()
        return ticket, spec

    async def _sibling(self, files: ConversationFiles, spec: ConversationSpec, page: Subject, name: str) -> Subject:
        """As it is now; but for a page that a later version has replaced, as that page's turn left it."""
        workspace, relative = self._stores.workspace_of(spec), PurePosixPath(name + "index.html" * name.endswith("/"))
        if relative.is_absolute() or "\0" in name or any(part.startswith(".") for part in relative.parts):
            raise no_file(name)
        place = page.place.parent / relative
        if page.given:
            events, _ = await self._stores.transcript(spec).read(whole=True)
            if version := _version_then(events, workspace.root, page, place):
                with suppress(SkillseamError):  # It is no longer kept.
                    return Subject("", place, (await files.given(*version))[1])
        folder, real = real_path(page.place.parent), real_path(place)
        if not real.is_relative_to(folder) or any(part.startswith(".") for part in real.relative_to(folder).parts):
            raise no_file(name)
        return Subject("", place, await present_file(self._stores, workspace, place, name))

    def _signature(self, text: str) -> str:
        return hmac.digest(self._secret, text.encode(), "sha256")[:16].hex()


def checked_host(written: str) -> str:
    """An origin, in the one form that both headers of the policy read the same way."""
    found = re.fullmatch(r"(https?)://([a-z0-9.-]+(?::[0-9]{1,5})?)", written)
    with suppress(ValueError):
        if found and Target.parse(found[2], 443):
            return written
    message = msg("{authority!r} is not a host", written[:100])
    raise SkillseamError("config", "invalid_input", message, msg("Write it as in https://cdn.example.com."))


def _policy(ticket: Ticket, start: str) -> dict[str, str]:
    has_own_name = OWN_NAME.match(ticket.authority)
    own = "'self'" if has_own_name else ticket.authority + start
    hosts = [*ticket.hosts, *(host.replace("http", "ws", 1) for host in ticket.hosts)]
    # An allowed host's own page would not be under this policy, so none is framed, and no form is sent to one.
    policy = (
        f"sandbox {ALLOWED}{' allow-same-origin' if has_own_name else ''}; "
        f"default-src {' '.join([own, *hosts])} data: blob: 'unsafe-inline' 'unsafe-eval'; "
        f"frame-src {own} data: blob:; form-action {own}; object-src 'none'"
    )
    return {
        "Content-Security-Policy": policy,
        # For what that policy does not cover: WebRTC, and look-ups and connections that are made ahead.
        "Connection-Allowlist": f"({' '.join(['response-origin', *map(json.dumps, hosts)])}); redirects=allow",
        "X-DNS-Prefetch-Control": "off",
        "Referrer-Policy": "same-origin",
    } | ({} if has_own_name else {"Access-Control-Allow-Origin": "*"})


def _version_then(events: Sequence[StoredEvent], root: Path, page: Subject, place: Path) -> tuple[int, int] | None:
    version, has_begun, has_ended = None, False, False
    for event in events:
        has_ended |= has_begun and isinstance(event, User)
        maker = unwrapped(event)
        has_begun |= page.given in (str(event.seq), getattr(maker, "tool_call_id", ""), getattr(maker, "process", ""))
        places = [root / (file.path or file.name) for file in files_in(event)]
        if has_ended and page.place in places:
            return version
        if not has_ended and place in places:
            version = event.seq, places.index(place)
    return None


def _with_our_script(subject: Subject, start: str) -> bytes:
    content, size = subject.start(MAX_TEXT_BYTES)
    check_size(subject.name, size, MAX_TEXT_BYTES)
    text = _FROM_THE_ROOT.sub(rf"\g<1>{start}", decode_text(content)[0])
    at = found.end() if (found := _DOCTYPE.match(text)) else 0
    return f"{text[:at]}<script>{_our_script()}</script>{text[at:]}".encode(errors="replace")


@cache
def _our_script() -> str:
    """On one line, so that the page's errors keep their line numbers."""
    lines = (STATIC / "previews" / "inside.js").read_text(encoding="utf-8").splitlines()
    return " ".join(line.strip() for line in lines if not line.lstrip().startswith("//"))


def _closed() -> SkillseamError:
    return SkillseamError("attachment", "file_missing", _CLOSED, "")
