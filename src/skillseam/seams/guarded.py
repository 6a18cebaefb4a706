"""The steps that every call to a provider takes, whoever makes it: policy, run, normalise."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from skillseam.protocol.errors import ErrorInfo, ErrorKind, SkillseamError
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext
    from skillseam.seams.definitions import SeamProvider

log = logging.getLogger(__name__)


def is_available(provider: SeamProvider, scope: str) -> bool:
    check = getattr(provider, "is_available", None)
    try:
        return check is None or bool(check(scope))
    except Exception:
        log.warning("%s failed to say whether it is available", provider.id, exc_info=True)
        return False


async def run_guarded(
    provider: SeamProvider,
    kind: ErrorKind,
    context: CallContext,
    name: str,
    args: JsonObject,
    run: Callable[[], Awaitable[ToolResult]],
) -> ToolResult:
    """Whatever the provider does, give a result that can be stored, with an error if it is not ok."""
    report = f"Report it to the author of {provider.id}."
    try:
        result: object = None
        if policy := getattr(provider, "apply_policy", None):
            result = policy(context, name, args)
            if inspect.isawaitable(result):
                result = await result
        if result is None:
            result = await run()
        if not isinstance(result, ToolResult):
            message = f"{name} returned a {type(result).__name__}, not a ToolResult."
            return ToolResult.failure(kind, "runtime_failed", message, report)
        result = ToolResult.model_validate_json(result.model_dump_json())
    except SkillseamError as fault:
        return ToolResult.from_error(fault)
    except (Exception, SystemExit) as fault:
        log.debug("%s failed", name, exc_info=True)
        message = f"{name} failed: {type(fault).__name__}: {fault}".encode(errors="replace").decode()
        return ToolResult.failure(kind, "runtime_failed", message, f"Check its input. If that is right: {report}")
    if not result.ok and result.error is None:
        return result.model_copy(update={"error": ErrorInfo(kind=kind, code="runtime_failed", message=result.summary)})
    return result
