"""A server's tools under names and schemas that every model's API accepts, and the search among them."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from skillseam.protocol.model import ToolSchema
from skillseam.protocol.shape import JsonObject, Shape
from skillseam.protocol.text import one_line
from skillseam.readers.terms import rarity, stem, words

MAX_NAME = 64
MAX_DESCRIPTION = 1024
_SERVER_CHARACTERS = 24
_COMBINERS = ("allOf", "anyOf", "oneOf")
_SIMPLE_TYPES = ("string", "number", "integer", "boolean", "object")


class RemoteTool(Shape):
    server: str
    name: str
    """As the server spells it."""
    description: str
    parameters: JsonObject
    read_only: bool

    @property
    def target(self) -> str:
        """What a grant names. No tool's name can make it pass for another server's, or for `server/*`."""
        return "/".join(re.sub("[%/*]", lambda m: f"%{ord(m[0]):X}", part) for part in (self.server, self.name))

    @cached_property
    def terms(self) -> tuple[set[str], set[str]]:
        return _terms(f"{self.server} {self.name}"), _terms(self.description)

    def listed_as(self, alias: str) -> ToolSchema:
        function = {"name": alias, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def remote_tool(server: str, name: str, description: str, schema: JsonObject, *, read_only: bool) -> RemoteTool:
    return RemoteTool(
        server=server,
        name=name,
        description=one_line(description or name, MAX_DESCRIPTION),
        parameters=_acceptable(schema),
        read_only=read_only,
    )


def by_alias(tools: Sequence[RemoteTool]) -> dict[str, RemoteTool]:
    """`mcp__SERVER__TOOL`, as skills spell it. A name that cannot stand so, or not alone, ends in a hash."""
    distinct = {tool.target: tool for tool in tools}.values()
    plain = {tool.target: f"mcp__{tool.server}__{tool.name}" for tool in distinct}
    uses = Counter(plain.values())
    named = {}
    for tool in distinct:
        alias = plain[tool.target]
        if uses[alias] > 1 or not re.fullmatch(rf"[A-Za-z0-9_-]{{1,{MAX_NAME}}}", alias):
            words = _plain(f"mcp__{tool.server[:_SERVER_CHARACTERS]}__{tool.name}")
            alias = f"{words[: MAX_NAME - 9]}_{hashlib.sha256(tool.target.encode()).hexdigest()[:8]}"
        named[alias] = tool
    return named


def may_match(pattern: str, server: str) -> bool:
    """Whether a pattern could match an alias of this server's, whatever its tools are."""
    literal = re.split(r"[*?\[]", pattern)[0]
    prefixes = (_plain(f"mcp__{name}__") for name in (server, server[:_SERVER_CHARACTERS]))
    return any(literal.startswith(prefix) or (literal != pattern and prefix.startswith(literal)) for prefix in prefixes)


def matches(text: str, tools: dict[str, RemoteTool]) -> list[str]:
    """The aliases of tools that share words with the text, best first. Rare words, and those of a name, weigh most."""
    scores: dict[str, float] = {alias: 1000 for alias, tool in tools.items() if text.strip() in (alias, tool.name)}
    for term in _terms(text):
        holders = {
            alias: 3 if term in tool.terms[0] else 1
            for alias, tool in tools.items()
            if any(term in terms for terms in tool.terms)
        }
        for alias, weight in holders.items():
            scores[alias] = scores.get(alias, 0) + weight * rarity(len(holders), len(tools))
    return sorted(scores, key=lambda alias: (-scores[alias], len(alias), alias))


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _terms(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return set(map(stem, words(f"{text} {spaced}")))


def _acceptable(schema: JsonObject) -> JsonObject:
    """One schema that a hosted API refuses would fail every request. The server still checks what is dropped here."""
    from jsonschema import Draft202012Validator

    properties: JsonObject = {}
    branches = [branch for key in _COMBINERS if isinstance(schema.get(key), list) for branch in schema[key]]
    for part in (*branches, schema):
        if isinstance(part, dict) and isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    dropped = (*_COMBINERS, "not", "enum", "$schema", "title")
    kept = {key: value for key, value in schema.items() if key not in dropped}
    kept |= {"type": "object", "properties": properties}
    try:
        Draft202012Validator.check_schema(kept)
        if _refers_only_to_itself(kept):
            return kept
    except Exception:
        pass
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    loose = {name: _loose(about) if isinstance(about, dict) else {} for name, about in properties.items()}
    return {"type": "object", "properties": loose, "required": [name for name in properties if name in required]}


def _refers_only_to_itself(schema: JsonObject) -> bool:
    pending: list[object] = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and isinstance(node.get("$ref"), str) and not node["$ref"].startswith("#"):
            return False
        pending += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return True


def _loose(about: JsonObject) -> JsonObject:
    loose: JsonObject = {"description": about["description"]} if isinstance(about.get("description"), str) else {}
    if about.get("type") == "array":
        return loose | {"type": "array", "items": {}}
    return loose | {"type": about["type"]} if about.get("type") in _SIMPLE_TYPES else loose
