"""Typed tokens: how a plugin gets the seams, and whatever else the runtime shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

T = TypeVar("T")
Dispose = Callable[[], None]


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
