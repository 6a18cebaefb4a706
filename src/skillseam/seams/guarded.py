"""The steps that every call to a provider takes, whoever makes it: policy, run, normalise."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar, cast

from skillseam.protocol.errors import ErrorInfo, ErrorKind, SkillseamError, full_disk
from skillseam.protocol.messages import msg
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.stored_messages import dump_with_messages, load_with_messages
from skillseam.protocol.text import well_formed
from skillseam.seams.definitions import SeamProvider

T = TypeVar("T")

log = logging.getLogger(__name__)


async def settled(value: Awaitable[T]) -> T:
    """What an async member gave, also where its author wrote it as a plain function."""
    return await value if inspect.isawaitable(value) else cast("T", value)


def is_available(provider: SeamProvider, scope: str) -> bool:
    """A provider that cannot say is taken to be away."""
    try:
        answer = getattr(provider, "is_available", True)
        if inspect.iscoroutinefunction(answer):
            raise TypeError(msg("is_available must be a plain function, not an async one"))
        if callable(answer):
            answer = answer(scope) if inspect.signature(answer).parameters else answer()
        return bool(answer)
    except Exception as fault:
        log.warning("%s is left out, since it cannot say whether it is available: %r", provider.id, fault)
        return False


def as_result(value: object, provider: SeamProvider, kind: ErrorKind, name: str) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if isinstance(value, Mapping) and "ok" in value:
        return ToolResult.model_validate(value)
    message = msg("{name} returned a {name2}, not a ToolResult.", name, type(value).__name__)
    return ToolResult.failure(kind, "runtime_failed", message, report_to(provider))


def report_to(provider: SeamProvider) -> str:
    return msg("Report it to the author of {id}.", provider.id)


async def run_guarded(
    provider: SeamProvider,
    kind: ErrorKind,
    context: object,
    name: str,
    args: JsonObject,
    run: Callable[[], Awaitable[ToolResult]],
) -> ToolResult:
    """Whatever the provider does, give a result that can be stored, with an error if it is not ok."""
    try:
        result = await _verdict(provider, kind, context, name, args)
        if result is None:
            result = as_result(await settled(run()), provider, kind, name)
        result = load_with_messages(ToolResult.model_validate_json, dump_with_messages(result))
    except SkillseamError as fault:
        return ToolResult.from_error(fault)
    except (Exception, SystemExit) as fault:
        if error := full_disk(fault):
            return ToolResult.failure(kind, error.code, error.message, error.fix)
        log.debug("%s failed", name, exc_info=True)
        message = well_formed(msg("{name} failed: {name2}: {fault}", name, type(fault).__name__, fault))
        fix = msg("Check its input. If that is right: {report_to}", report_to(provider))
        return ToolResult.failure(kind, "runtime_failed", message, fix)
    if not result.ok and result.error is None:
        return result.model_copy(update={"error": ErrorInfo(kind=kind, code="runtime_failed", message=result.summary)})
    return result


async def _verdict(
    provider: SeamProvider, kind: ErrorKind, context: object, name: str, args: JsonObject
) -> ToolResult | None:
    """What the provider's policy puts in the call's place, or None to let it run."""
    policy = getattr(provider, "apply_policy", None)
    verdict = await settled(policy(context, name, args)) if policy else None
    if verdict is None or verdict is True:
        return None
    if verdict is False:
        message = msg("The policy of {id} does not allow this call to {name}.", provider.id, name)
        return ToolResult.failure(kind, "permission_denied", message, msg("Go on without it."))
    return as_result(verdict, provider, kind, "apply_policy")
