"""What any provider has, a model's members, and a tool's signature, which a call's arguments must fit.

context.py has a tool's and a skill's provider. Optional members are found by name.
"""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.model import ModelChunk, ModelRequest, ModelTraits, ToolSchema
from skillseam.protocol.shape import JsonObject
from skillseam.seams.registry import Identified

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every hosted API accepts.
MAX_REPORTED_FAULTS = 5


class SeamProvider(Identified, Protocol):
    """Optional: `tags`, `version`, `is_available(scope) -> bool`, and async `aclose()`."""

    @property
    def description(self) -> str: ...


class LLMService(SeamProvider, Protocol):
    def serves(self, model: str) -> bool:
        """Whether this service answers for a `provider:name`."""

    async def traits(self, model: str) -> ModelTraits:
        """What the model can do. Must be quick: it never downloads or loads anything."""

    def stream(self, request: ModelRequest) -> AsyncIterator[ModelChunk]:
        """Stream one reply. A refusal is a SkillseamError of kind `auth` or `provider`."""


def function_schema(name: str, description: str, properties: JsonObject, required: Sequence[str] = ()) -> ToolSchema:
    parameters = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


@dataclass(frozen=True)
class Signature:
    name: str
    schema: ToolSchema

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

    def given(self, args: object) -> JsonObject:
        """The arguments to run it with. Raises `invalid_input` unless they fit."""
        if not isinstance(args, Mapping):
            faults = [msg("they are not an object")]
        else:
            given = {key: value for key, value in args.items() if not self._is_left_out(key, value)}
            if not (faults := self._faults(given)):
                return given
        message = msg("Bad arguments for {name}: {detail}.", self.name, joined("; ", faults))
        fix = msg("Call {name}({names}).", self.name, ", ".join(self.parameter_names))
        raise SkillseamError("tool", "invalid_input", message, fix)

    def _is_left_out(self, key: str, value: object) -> bool:
        """Models often send null or an empty string for an optional parameter that they do not mean to give."""
        if (value is not None and value != "") or key in self.parameters.get("required", ()):
            return False
        shape = self.parameters.get("properties", {}).get(key)
        if value is None:
            return "null" not in str(shape)
        return not (isinstance(shape, dict) and "" in shape.get("enum", ()))

    def _faults(self, args: JsonObject) -> list[str]:
        validator = self.validator
        try:
            errors = list(validator.iter_errors(args))[:MAX_REPORTED_FAULTS]
        except Exception as fault:
            return [msg("its own schema is not valid JSON Schema ({name})", type(fault).__name__)]
        return [_explained(error) for error in errors]


def _explained(error: ValidationError) -> str:
    """The library's words open with the whole value, which may leave no room for the reason, and give no limit."""
    value = repr(error.instance)
    said = (error.message.replace(value, f"{value[:60]}…", 1) if len(value) > 60 else error.message)[:200]
    if error.validator in ("maxLength", "maxItems"):
        said += f" ({error.validator} is {error.validator_value})"  # not shown
    return f"{'.'.join(map(str, error.path))}: {said}" if error.path else said
