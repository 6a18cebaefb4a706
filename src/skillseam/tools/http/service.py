"""The HTTP tool: `http_request`."""

import asyncio
import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from skillseam.net.fetch import HostRefused, Request, Response, fetch, same_site, target_of, without_credentials
from skillseam.net.hosts import Rule, private_warning
from skillseam.net.keys import Keys
from skillseam.net.permissions import ask_for_hosts, lists_host, rule_for
from skillseam.net.untrusted import mark_data
from skillseam.protocol.capability import HTTP_METHODS
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import well_formed
from skillseam.seams.adapters import adapters_token
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.ports import Secrets, secrets_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.tools.http.adapter import HTTP_TOOL, ApiAdapter
from skillseam.tools.http.result import result_of

MAX_REPLY_BYTES = 10_000_000
MAX_WAIT_SECONDS = 30
CALL_SECONDS = 120
_ATTEMPTS = 3
_READING = ("GET", "HEAD", "OPTIONS")

_TEXT: JsonObject = {"type": "string"}
_SCHEMA = function_schema(
    HTTP_TOOL,
    "Call an HTTP API. Write a skill's key as ${NAME} in the url, a header or the body.",
    {
        "url": _TEXT,
        "method": _TEXT,
        "headers": {"type": "object"},
        "body": {"description": "JSON or text"},
        "skill": _TEXT,
    },
    ["url"],
)


class HttpToolService:
    id = "skillseam:http"
    description = "Calls HTTP APIs with a skill's keys"

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def schema(self, scope: str) -> list[ToolSchema]:
        return [_SCHEMA]

    def runs_alone(self, tool_name: str) -> bool:
        """One request may depend on what another changed."""
        return True

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        if "skill" in args:
            context.skills.require(args["skill"])
        keys, rule = Keys(context, self._secrets), rule_for(context)
        request = _request(args, keys)
        if keys.unallowed and context.skill:
            wanted = [Permission(kind="env", target=name) for name in sorted(keys.unallowed)]
            return ToolResult.needs_approval(context.skill.skill_key, wanted, listed=False)
        target = target_of(request.url)
        grant = None if rule.admits_name(target) else target.grant
        if grant or keys.approval_for(request.url):
            return _question(context, keys, request, grant)
        try:
            response = await _send(context, request, rule, keys)
        except HostRefused as refused:
            return _refusal(context, keys, request, refused)
        except SkillseamError as fault:
            if request.method in _READING or not fault.retryable:
                raise
            fix = msg("The request may have taken effect. Check that before you send it again.")
            return ToolResult.failure(fault.error.kind, fault.error.code, fault.error.message, fix)
        masker = self._secrets.masker(context.user)
        return await asyncio.to_thread(result_of, context, request, response, keys.used, masker)


def _request(args: JsonObject, keys: Keys) -> Request:
    body: Any = None if args.get("body") == "" else args.get("body")
    method = args.get("method", "").upper() or ("GET" if body is None else "POST")
    if method not in HTTP_METHODS:
        message = msg("{method!r} is not an HTTP method.", method[:20])
        fix = msg("Use one of: {http_methods}.", ", ".join(HTTP_METHODS))
        raise SkillseamError("tool", "invalid_input", message, fix)
    headers = {name.lower(): keys.in_header(str(value).strip()) for name, value in args.get("headers", {}).items()}
    url = keys.in_url(well_formed(args["url"]).strip())
    if body is None:
        return Request(url, method, headers)
    is_text = isinstance(body, str)
    is_plain = is_text and not re.match(r"\s*[{\[]", body)
    media_type = headers.setdefault("content-type", "text/plain; charset=utf-8" if is_plain else "application/json")
    body = keys.in_body(body, media_type)
    if isinstance(body, dict) and "urlencoded" in media_type:
        body = urlencode(body, doseq=True)
    elif not is_text:
        body = json.dumps(body, ensure_ascii=False)
    return Request(url, method, headers, well_formed(body).encode())


def _question(context: CallContext, keys: Keys, request: Request, grant: str | None) -> ToolResult:
    """One question for all that is lacking, which says whether a key would go there."""
    skill, approval, host = context.skill, keys.approval_for(request.url), target_of(request.url).host
    wanted = [Permission(kind="network", target=grant)] if grant else []
    sentences = [private_warning([grant] if grant else [])]
    if approval:
        wanted.append(approval)
        if request.url.startswith("http:") and not target_of(request.url).looks_private:
            sentences.append(msg("The connection is not encrypted, so others on the way could read the key."))
        else:
            message = msg("{host} is not among the skill's hosts, so approve only if you trust it with that key.", host)
            sentences.append(message)
    elif keys.used:
        sentences.append(msg("The request carries {sorted}.", ", ".join(sorted(keys.used))))
    listed = not approval and grant is not None and lists_host(skill, grant)
    why = joined(" ", filter(None, sentences))
    return ToolResult.needs_approval(skill.skill_key if skill else None, wanted, listed=listed, why=why)


def _refusal(context: CallContext, keys: Keys, request: Request, refused: HostRefused) -> ToolResult:
    if not refused.redirected:
        return _question(context, keys, request, refused.grant)
    if request.method in _READING:
        why = msg("{host} redirects there.", target_of(request.url).host)
        return ask_for_hosts(context, [refused.grant], why)
    # An approval would run the call again, and so repeat what it changed.
    message = msg("The {method} request was sent. Its answer redirects to {grant}, which is not granted.")
    message = message.format(request.method, refused.grant)
    fix = msg("Do not send it again unchecked. The address that it led to is in `location`.")
    data = mark_data({"location": refused.url})
    return ToolResult.failure("tool", "permission_denied", message, fix, structured_data=data)


async def _send(context: CallContext, request: Request, rule: Rule, keys: Keys) -> Response:
    def redirect(hop: Request, url: str) -> Request | None:
        if same_site(hop.url, url) or (keys.used and not keys.approval_for(url)):
            return replace(hop, url=url)
        return None if keys.are_in(url.encode()) or keys.are_in(hop.body or b"") else without_credentials(hop, url)

    waited = 0.0
    for attempts_left in reversed(range(_ATTEMPTS)):
        response = await fetch(request, rule, max_bytes=MAX_REPLY_BYTES, timeout=CALL_SECONDS, redirect=redirect)
        # Only a 429 from the first hop says that a request which changes things was not acted on.
        untouched = request.method in _READING or (response.status == 429 and response.url == request.url)
        wait = response.retry_after if response.status in (429, 503) and untouched else None
        if wait is None or not attempts_left or (waited := waited + wait) > MAX_WAIT_SECONDS:
            break
        context.emit(msg("{host} asks for a wait of {n:.0f} s.", target_of(response.url).host, wait))
        await asyncio.sleep(wait)
    return response


def plugin(resources: Resources) -> None:
    resources.use(seam_integration_token).register_tool_service(GLOBAL, HttpToolService(resources.use(secrets_token)))
    resources.use(adapters_token).register(GLOBAL, ApiAdapter())
