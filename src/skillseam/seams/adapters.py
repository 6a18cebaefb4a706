"""What a type adapter is, and how a plugin registers one."""

from collections.abc import Sequence
from typing import Protocol

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import ToolResult
from skillseam.seams.context import CallContext, SkillRequest
from skillseam.seams.registry import Identified, SeamProviderRegistry
from skillseam.seams.resources import Token


class TypeAdapter(Identified, Protocol):
    def takes(self, request: SkillRequest) -> bool:
        """Of the adapters that take a request, the nearest and latest gets it."""

    def check(self, context: CallContext, request: SkillRequest) -> Sequence[Problem]:
        """Everything wrong with the input."""

    async def run(self, context: CallContext, request: SkillRequest) -> ToolResult | None:
        """None when the input is not at hand, and the instructions alone are the result."""


adapters_token: Token[SeamProviderRegistry[TypeAdapter]] = Token("type adapters")


def bad_input(message: str, fix: str) -> Problem:
    return Problem(status="blocked_invalid_input", kind="skill", code="invalid_input", message=message, fix=fix)


def as_problem(fault: SkillseamError) -> Problem:
    refused = fault.error.code == "permission_denied"
    return Problem(status="blocked_missing_permission" if refused else "blocked_invalid_input", **dict(fault.error))
