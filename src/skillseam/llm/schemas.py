"""Tools' schemas in a form that every server takes, since one that is refused fails the whole request."""

import hashlib
import itertools
import re
from collections.abc import Sequence, Set
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from skillseam.llm.retry import Chunks
from skillseam.protocol.model import ModelCall, ModelRequest, ToolSchema
from skillseam.protocol.shape import JsonObject

_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_HOLD_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf")
_NAME_SCHEMAS = ("properties", "$defs", "definitions")
_SIMPLE_TYPES = ("string", "number", "integer", "boolean", "object", "array")
_MOST_WRITTEN_OUT = 500

Renames = dict[str, dict[str, str]]
"""By tool, the new name of each parameter that has one."""


class Mender:
    """A turn's requests share one list of tools, which is therefore mended once."""

    def __init__(self) -> None:
        self._given: tuple[Sequence[ToolSchema], Set[str]] | None = None
        self._made: tuple[list[ToolSchema], Renames] = [], {}

    def __call__(self, request: ModelRequest, refused: Set[str] = frozenset()) -> tuple[ModelRequest, Renames]:
        """A tool in `refused` keeps only its parameters' names, types and descriptions."""
        if not (self._given and self._given[0] is request.tools and self._given[1] == refused):
            self._given, self._made = (request.tools, refused), _mended_tools(request.tools, refused)
        tools, renames = self._made
        messages = request.messages
        if renames:
            messages = [replace(one, calls=[_renamed(call, renames) for call in one.calls]) for one in messages]
        return replace(request, tools=tools, messages=messages), renames


def _mended_tools(given: Sequence[ToolSchema], refused: Set[str]) -> tuple[list[ToolSchema], Renames]:
    tools: list[ToolSchema] = []
    renames: Renames = {}
    for tool in given:
        function = tool["function"]
        if parameters := function.get("parameters"):
            parameters, names = _mended(to_json(parameters), function["name"] in refused)
            if names:
                renames[function["name"]] = names
            tool = tool | {"function": function | {"parameters": parameters}}
        tools.append(tool)
    return tools, renames


@lru_cache(maxsize=1024)
def _mended(schema: bytes, is_refused: bool) -> tuple[JsonObject, dict[str, str]]:
    """Remembered, since most turns have the same tools."""
    parameters = from_json(schema)
    parameters = _written_out(_loose(parameters) if is_refused else parameters)
    names = {name: _key_for(name) for name in parameters.get("properties", ()) if not _KEY.fullmatch(name)}
    return _with_keys(parameters, names) if names else parameters, names


async def with_own_names(chunks: Chunks, renames: Renames) -> Chunks:
    back = {tool: {new: old for old, new in names.items()} for tool, names in renames.items()}
    async with aclosing(chunks):
        async for chunk in chunks:
            yield _renamed(chunk, back) if isinstance(chunk, ModelCall) else chunk


def without_references(tool: ToolSchema) -> ToolSchema:
    """A schema that refers to itself, or to its parts ever more often, cannot be written out, and stays as it is."""
    parameters = dict(tool["function"].get("parameters") or {})
    groups = {group: parameters.pop(group) for group in ("$defs", "definitions") if group in parameters}
    targets = {f"#/{group}/{name}": shape for group, shapes in groups.items() for name, shape in shapes.items()}
    references = itertools.count()

    def inline(schema: Any, left: JsonObject) -> Any:
        if isinstance(schema, list):
            return [inline(item, left) for item in schema]
        if not isinstance(schema, dict):
            return schema
        if isinstance(reference := schema.get("$ref"), str):
            if next(references) == _MOST_WRITTEN_OUT:
                raise KeyError(reference)
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            return inline(left[reference] | beside, {name: left[name] for name in left if name != reference})
        return {key: inline(value, left) for key, value in schema.items()}

    try:
        return tool | {"function": tool["function"] | {"parameters": inline(parameters, targets)}} if targets else tool
    except (KeyError, TypeError):
        return tool


def _written_out(schema: Any) -> Any:
    """Ollama refuses a schema of `true` or `false`, and OpenAI an array with no `items`."""
    if isinstance(schema, list):
        return [_written_out(item) for item in schema if item is not False]
    if not isinstance(schema, dict):
        return {}
    written = {"items": {}} | schema if "array" in str(schema.get("type")) and "items" not in schema else dict(schema)
    for key in _HOLD_SCHEMAS:
        if key in schema:
            written[key] = _written_out(schema[key])
            if written[key] == [] and key != "items":  # Such a list must hold a schema.
                del written[key]
    for key in _NAME_SCHEMAS:
        if isinstance(schema.get(key), dict):
            written[key] = {name: _written_out(one) for name, one in schema[key].items() if one is not False}
    return written


def _loose(parameters: JsonObject) -> JsonObject:
    properties: JsonObject = {}
    for name, about in _written_out(parameters).get("properties", {}).items():
        properties[name] = {"description": str(about.get("description", ""))}
        if about.get("type") in _SIMPLE_TYPES:
            properties[name]["type"] = about["type"]
    required = [name for name in properties if name in parameters.get("required", ())]
    return {"type": "object", "properties": properties, "required": required}


def _key_for(name: str) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return f"{re.sub(r'[^a-zA-Z0-9_.-]+', '_', name)[:56].rstrip('_')}_{digest[:6]}"


def _with_keys(parameters: JsonObject, names: dict[str, str]) -> JsonObject:
    """The old name may be all that says what a parameter means, so it opens the description."""
    properties = dict(parameters["properties"])
    for old, new in names.items():
        about = properties.pop(old)
        properties[new] = about | {"description": f"`{old}`. {about.get('description', '')}".strip()}
    required = [names.get(name, name) for name in parameters.get("required", ())]
    return parameters | {"properties": properties, "required": required}


def _renamed(call: ModelCall, renames: Renames) -> ModelCall:
    names = renames.get(call.name, {})
    return replace(call, arguments={names.get(name, name): value for name, value in call.arguments.items()})
