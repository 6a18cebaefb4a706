"""The tools in view of one scope, frozen, each tied to the provider that listed it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from skillseam.protocol.messages import msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.definitions import ToolService
from skillseam.seams.guarded import is_available, run_guarded
from skillseam.seams.masking import ANY_MASK, mask_refused, masks_in

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

    from skillseam.seams.context import CallContext

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every hosted API accepts.
MAX_REPORTED_FAULTS = 5


@dataclass(frozen=True)
class ListedTool:
    name: str
    schema: ToolSchema
    service: ToolService

    @property
    def parameters(self) -> JsonObject:
        parameters: JsonObject = self.schema["function"].get("parameters") or {"type": "object"}
        return parameters

    @property
    def parameter_names(self) -> list[str]:
        """An optional one ends in a question mark."""
        required = self.parameters.get("required", ())
        return [name if name in required else f"{name}?" for name in self.parameters.get("properties", ())]

    @cached_property
    def validator(self) -> Validator:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # An empty registry, so that a `$ref` in a plugin's schema is never fetched.
        return Draft202012Validator(self.parameters, registry=Registry())

    @property
    def runs_alone(self) -> bool:
        check = getattr(self.service, "runs_alone", None)
        return bool(check and check(self.name))

    @property
    def resolves_masks(self) -> bool:
        check = getattr(self.service, "resolves_masks", None)
        return bool(check and check(self.name))


class ToolCatalog:
    def __init__(self, tools: Mapping[str, ListedTool] | None = None) -> None:
        # In name order, so that the list that a model sees does not depend on the order of registration.
        self._tools = dict(sorted((tools or {}).items()))

    def __iter__(self) -> Iterator[ListedTool]:
        return iter(self._tools.values())

    def get(self, name: str) -> ListedTool | None:
        return self._tools.get(name)

    async def execute(self, context: CallContext, name: str, args: JsonObject) -> ToolResult:
        tool = self._tools.get(name)
        if tool is None or not is_available(tool.service, context.scope):
            return self._unknown(context, name)

        if not isinstance(args, Mapping):
            return _bad_arguments(tool, [msg("they are not an object")])
        # Models often send null for a parameter that they mean to leave out.
        given = {key: value for key, value in args.items() if value is not None or _takes_null(tool, key)}
        if faults := _argument_faults(tool, given):
            return _bad_arguments(tool, faults)
        if not tool.resolves_masks and (mask := _mask_in(given, context)):
            return ToolResult.from_error(mask_refused(mask))
        service = tool.service
        return await run_guarded(service, "tool", context, name, given, lambda: service.execute(context, name, given))

    def _unknown(self, context: CallContext, name: str) -> ToolResult:
        if skill := context.skills.find(name):
            fix = msg('{name} is a skill. Call skill_use with {{"skill": "{skill_key}"}}.', name, skill.skill_key)
        else:
            others = [other for other in self._tools if other != name]
            fix = msg(
                "Use one of: {matches}.", ", ".join(difflib.get_close_matches(name, others) or others) or msg("none")
            )
        return ToolResult.failure("tool", "tool_unknown", msg("There is no tool named {name!r} here.", name), fix)


def _mask_in(args: JsonObject, context: CallContext) -> str | None:
    """`[masked]` alone is ordinary text, until the model has seen a mask that it could be short for."""
    masks = masks_in(args, ANY_MASK)
    return masks[0] if masks and (masks_in(args) or masks_in(context.events)) else None


def _bad_arguments(tool: ListedTool, faults: list[str]) -> ToolResult:
    message = msg("Bad arguments for {name}: {faults}.", tool.name, "; ".join(faults))
    fix = msg("Call {name}({names}).", tool.name, ", ".join(tool.parameter_names))
    return ToolResult.failure("tool", "invalid_input", message, fix)


def _takes_null(tool: ListedTool, key: str) -> bool:
    return key in tool.parameters.get("required", ()) or "null" in str(tool.parameters.get("properties", {}).get(key))


def _argument_faults(tool: ListedTool, args: JsonObject) -> list[str]:
    validator = tool.validator
    try:
        errors = list(validator.iter_errors(args))[:MAX_REPORTED_FAULTS]
    except Exception as fault:
        return [msg("its own schema is not valid JSON Schema ({name})", type(fault).__name__)]
    return [
        msg("{path}: {message}", ".".join(map(str, e.path)), e.message[:200]) if e.path else e.message[:200]
        for e in errors
    ]
