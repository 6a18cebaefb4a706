"""The three service definitions. Optional members are listed in each docstring, and found by name."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from skillseam.protocol.capability import Capability
from skillseam.protocol.model import ModelChunk, ModelRequest, ModelTraits, ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext


class SeamProvider(Protocol):
    """Optional: `tags`, `version`, `is_available(scope) -> bool`, and async `aclose()`."""

    @property
    def id(self) -> str:
        """`namespace:name`."""

    @property
    def description(self) -> str: ...


class ToolService(SeamProvider, Protocol):
    """Optional:

    - `apply_policy(context, tool_name, args)`, plain or async: None lets the call run; a ToolResult takes its place.
    - async `prepare(scope)`: runs before a turn's tools are frozen, for a service that must fetch its list. Each
      ErrorInfo that it returns is shown to the user as a notice.
    - `runs_alone(tool_name) -> bool`: true for a tool with effects that a neighbouring call may depend on.
    - `resolves_masks(tool_name) -> bool`: true for a tool that deals with masks in its input. Any other is refused one.
    - `small_schema(scope, situation)`, plain or async: the few short schemas that a plugin offers a small model now.
    """

    def schema(self, scope: str) -> Sequence[ToolSchema]: ...

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult: ...


@dataclass(frozen=True)
class SkillRequest:
    skill_id: str
    """The key under which the service itself listed the skill."""
    capability: Capability
    input: JsonObject = field(default_factory=dict)
    """The adapter's input. `arguments` holds the user's words after `/name`."""
    named_only: bool = False
    """The user only named the skill; no model chose this input."""


class SkillService(SeamProvider, Protocol):
    """Optional: async `preflight(context, request) -> Preflight`, and `apply_policy` as on a ToolService."""

    async def catalog(self, scope: str) -> Sequence[Capability]: ...

    async def describe(self, scope: str, skill_id: str) -> str | None:
        """The skill's full instructions."""

    async def invoke(self, context: CallContext, request: SkillRequest) -> ToolResult: ...


class LLMService(SeamProvider, Protocol):
    def serves(self, model: str) -> bool:
        """Whether this service answers for a `provider:name`."""

    async def traits(self, model: str) -> ModelTraits:
        """What the model can do. Must be quick: it never downloads or loads anything."""

    def stream(self, request: ModelRequest) -> AsyncIterator[ModelChunk]:
        """Stream one reply. A refusal is a SkillseamError of kind `auth` or `provider`."""


class GuideSource(Protocol):
    @property
    def id(self) -> str: ...

    def guide_for(self, traits: ModelTraits) -> object | None:
        """The chain's `Guide` for such a model, or None to leave it to another source or to the plain one."""


def function_schema(name: str, description: str, properties: JsonObject, required: Sequence[str] = ()) -> ToolSchema:
    parameters = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
