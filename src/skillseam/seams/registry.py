"""Providers by scope. Scopes nest by path: `writer/c1` lies in `writer`, and every scope lies in `global`."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from skillseam.seams.resources import Dispose

GLOBAL = "global"


class Identified(Protocol):
    @property
    def id(self) -> str:
        """`namespace:name`."""


T = TypeVar("T", bound=Identified)


def scope_chain(scope: str) -> list[str]:
    """The scope and those around it, nearest first."""
    parts = scope.split("/")
    return list(dict.fromkeys([*("/".join(parts[:end]) for end in range(len(parts), 0, -1)), GLOBAL]))


class SeamProviderRegistry(Generic[T]):
    def __init__(self) -> None:
        self._scopes: dict[str, dict[str, T]] = {}

    def register(self, scope: str, provider: T) -> Dispose:
        providers = self._scopes.setdefault(scope, {})
        if provider.id in providers:
            raise ValueError(f"{provider.id!r} is already registered in the scope {scope!r}")
        providers[provider.id] = provider

        def dispose() -> None:
            if self._scopes.get(scope, {}).get(provider.id) is provider:
                self.remove(scope, provider.id)

        return dispose

    def get_for(self, scope: str) -> list[T]:
        """Those in view, in order of precedence: nearest scope first, and within one the latest first."""
        visible: dict[str, T] = {}
        for name in scope_chain(scope):
            for provider in reversed(self._scopes.get(name, {}).values()):
                visible.setdefault(provider.id, provider)
        return list(visible.values())

    def get_by_id(self, scope: str, provider_id: str) -> T | None:
        return self.find(scope, lambda provider: provider.id == provider_id)

    def find(self, scope: str, matches: Callable[[T], bool]) -> T | None:
        return next(filter(matches, self.get_for(scope)), None)

    def remove(self, scope: str, provider_id: str) -> bool:
        providers = self._scopes.get(scope, {})
        removed = providers.pop(provider_id, None) is not None
        if not providers:
            self._scopes.pop(scope, None)
        return removed

    def everywhere(self) -> list[T]:
        return [provider for providers in self._scopes.values() for provider in providers.values()]
