"""The API adapter: sends a request, or a manifest's request template, with the skill's key."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from skillseam.protocol.capability import HTTP_METHODS, Entrypoint
from skillseam.protocol.messages import msg
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.adapters import bad_input
from skillseam.seams.context import CallContext, SkillRequest
from skillseam.tools.shell.adapter import CommandAdapter, as_text, entrypoint_of, values_for

HTTP_TOOL = "http_request"
_SLOT = re.compile(r"(?<!\$)\{([\w-]+)\}")
_HEADER = re.compile(r"([\w-]+):\s*(.*)")
_WITH_BODY = ("POST", "PUT", "PATCH")
_USAGE = msg('Give it as "GET https://…" or as {{method, url, headers, body}}, and `parameters` as an object.')


def is_request(entrypoint: Entrypoint) -> bool:
    return entrypoint.command[0] in HTTP_METHODS and len(entrypoint.command) > 1


class ApiAdapter:
    id = "skillseam:api"

    def takes(self, request: SkillRequest) -> bool:
        entrypoint = entrypoint_of(request)
        return request.capability.skill_type == "api" or bool(entrypoint and is_request(entrypoint))

    def check(self, context: CallContext, request: SkillRequest) -> list[Problem]:
        if script := _as_script(request):
            return CommandAdapter().check(context, script)
        return _plan(context, request)[1]

    async def run(self, context: CallContext, request: SkillRequest) -> ToolResult | None:
        if script := _as_script(request):
            return await CommandAdapter().run(context, script)
        call, _ = _plan(context, request)
        if not call:
            return None
        result = await context.call_tool(HTTP_TOOL, call)
        # With no digest, a small model would be given the instructions beside the fault.
        return result if result.digest is not None else result.model_copy(update={"digest": ""})


def _as_script(request: SkillRequest) -> SkillRequest | None:
    """The request for the command adapter, if an entrypoint is to run that is no request template."""
    given, entrypoint = request.input, entrypoint_of(request)
    told = "entrypoint" in given or (given.get("run") and request.capability.entrypoints)
    if not told or "request" in given or (entrypoint and is_request(entrypoint)):
        return None
    return replace(request, input=given | {"arguments": given.get("parameters", given.get("arguments"))})


def _plan(context: CallContext, request: SkillRequest) -> tuple[JsonObject | None, list[Problem]]:
    given, entrypoint = request.input, entrypoint_of(request)
    arguments = given.get("parameters", given.get("arguments"))
    if "request" in given:
        call = _spelled_out(given["request"], given.get("parameters") or {})
        return call, [] if call else [bad_input(msg("`request` is not an HTTP request."), _USAGE)]
    if not (entrypoint and is_request(entrypoint)):
        return None, []
    values, _, problems = values_for(context, entrypoint, arguments)
    if not ("entrypoint" in given or given.get("run") or isinstance(arguments, dict)):
        # On naming alone, only a request that reads is sent, and only if the user's words fit it.
        fits = not problems and entrypoint.command[0] == "GET" and bool(entrypoint.parameters) == bool(arguments)
        return _from_template(entrypoint, values) if fits else None, []
    return None if problems else _from_template(entrypoint, values), problems


def _spelled_out(written: Any, parameters: Any) -> JsonObject | None:
    if isinstance(written, str) and written.strip():
        first, _, rest = written.strip().partition(" ")
        written = {"method": first, "url": rest.strip()} if first.upper() in HTTP_METHODS else {"url": written}
    if not (isinstance(written, dict) and isinstance(written.get("url"), str) and isinstance(parameters, dict)):
        return None
    slots = _SLOT.findall(written["url"])
    fields = {name: value for name, value in parameters.items() if name not in slots}
    return _with_fields(written | {"url": _in_url(written["url"], parameters)}, fields)


def _from_template(entrypoint: Entrypoint, values: JsonObject) -> JsonObject:
    """After the method and the address, `Name: text` is a header, and `name=text` a field."""
    method, url, *words = entrypoint.command
    typed = {each.name for each in entrypoint.parameters if each.type in ("integer", "number")}
    headers, fields = {}, {}
    for word in words:
        if any(values.get(name, "") is None for name in _SLOT.findall(word)):
            continue
        if header := _HEADER.fullmatch(word):
            headers[header[1]] = _in_text(header[2], values)
            continue
        name, _, text = word.partition("=")
        if (slot := _SLOT.fullmatch(text)) and slot[1] in values:
            fields[name] = _number(values[slot[1]]) if slot[1] in typed else values[slot[1]]
        else:
            fields[name] = _in_text(text, values)
    return _with_fields({"method": method, "url": _in_url(url, values), "headers": headers}, fields)


def _with_fields(call: JsonObject, fields: JsonObject) -> JsonObject:
    fields = {name: value for name, value in fields.items() if value is not None}
    if not fields:
        return call
    if str(call.get("method")).upper() in _WITH_BODY and call.get("body") is None:
        return call | {"body": fields}
    pairs = [(name, as_text(item)) for name, v in fields.items() for item in (v if isinstance(v, list) else [v])]
    # `$` and braces stay, so that a key can still be named.
    return call | {"url": f"{call['url']}{'&' if '?' in call['url'] else '?'}{urlencode(pairs, safe='${}')}"}


def _in_url(url: str, values: JsonObject) -> str:
    """A value stays inside its own part of the address."""

    def encoded(value: Any) -> str:
        text = "" if value is None else quote(as_text(value), safe="")
        return text.replace(".", "%2E") if text in (".", "..") else text

    return _SLOT.sub(lambda slot: encoded(values[slot[1]]) if slot[1] in values else slot[0], url)


def _in_text(text: str, values: JsonObject) -> str:
    return _SLOT.sub(lambda slot: as_text(values[slot[1]]) if slot[1] in values else slot[0], text)


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)
