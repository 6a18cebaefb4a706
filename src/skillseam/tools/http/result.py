"""An HTTP response as a result: its status, and its record, text or file."""

import json
import mimetypes
import re
import secrets
from collections.abc import Collection, Iterator
from dataclasses import replace
from http.client import responses
from itertools import islice
from typing import Any

from skillseam.net.fetch import Request, Response, target_of
from skillseam.net.keys import save_command
from skillseam.net.untrusted import mark, mark_data
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext
from skillseam.seams.masking import Masker

INLINE_BYTES = 200_000
EXCERPT_CHARACTERS = 6_000
DIGEST_CHARACTERS = 900
# Those that a caller acts on. Cookies are keys, and stay out.
_TELLING_HEADER = re.compile(r"location|link|etag|retry-after|www-authenticate|allow|.*(ratelimit|total|next|cursor).*")
_TEXT_TYPE = re.compile(r"text/.*|.*(json|[/+]xml|yaml|javascript|urlencoded|graphql)")


def result_of(
    context: CallContext, request: Request, response: Response, keys: Collection[str], masker: Masker
) -> ToolResult:
    data: JsonObject = {
        "method": request.method,
        "url": response.url,
        "status": response.status,
        "contentType": response.media_type[:100],
        "headers": {name: value for name, value in response.headers.items() if _TELLING_HEADER.fullmatch(name)},
    }
    is_text, received = _is_text(response), response
    # Now, since every skill can read a saved file, and an excerpt could end in the middle of a key.
    response = replace(response, body=_masked(response.body, masker)) if is_text else response
    artifacts, warnings = [], []
    if response.body and (not is_text or len(response.body) > INLINE_BYTES):
        artifacts.append(_saved(context, response))
        data |= {"file": artifacts[0].path, "size": len(response.body)}
        warnings += [msg("Secrets are masked in the saved file too.")] if response.body != received.body else []
        data |= {"text": response.text[:EXCERPT_CHARACTERS]} if is_text else {}
        warnings += [msg("The text is only the start of the reply. The rest is in its file.")] if is_text else []
    elif (record := response.json()) is not None:
        data["json"] = record
    elif response.body:
        data["text"] = response.text
    if response.truncated:
        warnings.append(msg("The reply is over the size limit, and its end is missing. Ask for less, or page by page."))
    summary = msg(
        "{host} answered {method} with {status}.", target_of(response.url).host, request.method, _status(response)
    )
    error = _error(context, response, summary, keys)
    facts = "\n".join(islice(_facts(data["json"]), 100)) if "json" in data else data.get("text", "")
    return ToolResult(
        ok=error is None,
        summary=summary,
        structured_data=mark_data(data | ({"warnings": warnings} if warnings else {})),
        artifacts=artifacts,
        error=error,
        retryable=response.status in (408, 429, 502, 503, 504),
        render_hints=RenderHints(card="generic", view="response"),
        digest=mark(facts[:DIGEST_CHARACTERS]) if facts else summary,
    )


def _status(response: Response) -> str:
    """In the standard's words, as the server's own would stand unmarked in our sentence."""
    return f"{response.status} {responses.get(response.status, '')}".strip()


def _error(context: CallContext, response: Response, message: str, keys: Collection[str]) -> ErrorInfo | None:
    status, wait = response.status, response.retry_after
    if 200 <= status < 300 or status == 304:
        return None
    if status == 401 and keys and context.skill:
        command = save_command(context.skill.skill_key, min(keys, key=_keys_first))
        fix = msg("Check how the key is sent. If that is right, save a valid one with `{command}`.", command)
        fix = on_page(fix, msg("Check how the key is sent. If that is right, save a valid one on the skill's page."))
        return ErrorInfo(kind="auth", code="key_invalid", message=message, fix=fix)
    if status == 401:
        fix = msg("Send the skill's key as its instructions say, written as ${{NAME}}.")
        return ErrorInfo(kind="auth", code="key_missing", message=message, fix=fix)
    if status == 429 or status >= 500:
        code = "rate_limited" if status == 429 else "provider_failed"
        fix = msg("Try again in {n:.0f} seconds.", wait) if wait else msg("Try again later.")
        return ErrorInfo(kind="provider", code=code, message=message, fix=fix)
    if status < 400 and "location" in response.headers:
        fix = msg(
            "The redirect was not followed, as it would take a key to another site. Request that address by itself."
        )
        return ErrorInfo(kind="tool", code="permission_denied", message=message, fix=fix)
    fix = msg("Read the reply, and correct the request.")
    return ErrorInfo(kind="provider", code="request_refused", message=message, fix=fix)


def _keys_first(name: str) -> tuple[bool, str]:
    return not re.search("KEY|TOKEN|SECRET|PASS", name), name


def _is_text(response: Response) -> bool:
    if _TEXT_TYPE.fullmatch(response.media_type):
        return True
    return not response.media_type and b"\0" not in response.body[:1000]


def _masked(body: bytes, masker: Masker) -> bytes:
    """All else stays byte for byte, in whatever encoding."""
    return masker.text(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _saved(context: CallContext, response: Response) -> Artifact:
    media_type = response.media_type if mimetypes.guess_extension(response.media_type) else "application/octet-stream"
    path = context.workspace.outputs / f"response-{secrets.token_hex(4)}{mimetypes.guess_extension(media_type)}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(response.body)
    return Artifact(name=path.name, media_type=media_type, path=str(path))


def _facts(value: Any, label: str = "") -> Iterator[str]:
    """A line for each value, which a small model reads more surely than nested JSON."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _facts(item, f"{label} {key}".strip())
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for number, item in enumerate(value, 1):
            yield from _facts(item, f"{label} {number}".strip())
    elif value not in (None, "", []):
        text = one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 200)
        yield f"{label}: {text}" if label else text
