"""Logs each request, and knows which are still open."""

import logging
import time

from anyio import BrokenResourceError
from fastapi.sse import EventSourceResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)


class OpenRequests:
    def __init__(self) -> None:
        self.began: dict[int, tuple[Scope, float]] = {}

    def any_from_before(self, moment: float) -> bool:
        """An event stream does not count: it never ends, and its reader resumes it elsewhere."""
        return any(at <= moment and not _is_stream(scope) for scope, at in self.began.values())


class RequestLog:
    def __init__(self, app: ASGIApp, requests: OpenRequests) -> None:
        self._app = app
        self._began = requests.began

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/healthz":
            return await self._app(scope, receive, send)
        status, started, level = 500, time.monotonic(), logging.INFO

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        self._began[id(scope)] = scope, started
        try:
            try:
                await self._app(scope, receive, noting_status)
            except* BrokenResourceError:
                # FastAPI raises this when a reader hangs up while events are still on their way to it.
                if not _is_stream(scope):
                    raise
        except Exception:
            level = logging.ERROR  # uvicorn logs the traceback next.
            raise
        finally:
            del self._began[id(scope)]
            if log.isEnabledFor(level):
                took = round((time.monotonic() - started) * 1000)
                log.log(level, "request", extra={"fields": _fields(scope) | {"status": status, "durationMs": took}})


def _fields(scope: Scope) -> dict[str, object]:
    """The route's pattern and not its address, which may hold a token, a file's name or words searched for."""
    route, named = getattr(scope.get("route"), "path", None), scope.get("path_params", {})
    return {
        "method": scope["method"],
        "route": route,
        "user": getattr(scope.get("state", {}).get("visitor"), "user", None),
        "conversationId": named.get("id") if route and route.startswith(("/api/conversations/", "/c/")) else None,
        "toolCallId": named.get("toolCallId"),
    }


def _is_stream(scope: Scope) -> bool:
    return getattr(scope.get("route"), "response_class", None) is EventSourceResponse
