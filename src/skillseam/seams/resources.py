"""Plugins, and the typed tokens by which they get the seams and whatever else the runtime shares."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg

T = TypeVar("T")
Dispose = Callable[[], None]
PLUGIN_GROUP = "skillseam.plugins"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Token(Generic[T]):
    """Compared by identity, so two packages that pick one name do not collide."""

    name: str


class Resources:
    def __init__(self) -> None:
        self._values: dict[Token[Any], Any] = {}

    def provide(self, token: Token[T], value: T) -> Dispose:
        if token in self._values:
            raise ValueError(f"the resource {token.name!r} is already provided")
        self._values[token] = value

        def dispose() -> None:
            if self._values.get(token) is value:
                del self._values[token]

        return dispose

    def use(self, token: Token[T]) -> T:
        if token not in self._values:
            message = msg("Nothing provides the resource {name!r}.", token.name)
            fix = msg("Call resources.provide(token, value) first.")
            raise SkillseamError("config", "resource_missing", message, fix)
        value: T = self._values[token]
        return value


def load_plugins(resources: Resources) -> list[ErrorInfo]:
    """Ours load first, so that anyone's can build on them or replace them. One that fails harms no other."""
    faults = []
    for entry in sorted(
        entry_points(group=PLUGIN_GROUP), key=lambda e: (not e.module.startswith("skillseam."), e.name)
    ):
        try:
            entry.load()(resources)
        except Exception as fault:
            package = entry.dist.name if entry.dist else entry.module
            message = msg("The plugin {name} did not load: {name2}: {fault}.", entry.name, type(fault).__name__, fault)
            fix = msg("Update or remove {package}.", package)
            faults.append(ErrorInfo(kind="config", code="plugin_failed", message=message, fix=fix))
            log.warning("%s", faults[-1])
    return faults
