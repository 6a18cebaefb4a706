"""What an extractor is, and how a plugin adds one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from skillseam.seams.registry import GLOBAL, SeamProviderRegistry
from skillseam.seams.resources import Token


class Extractor(Protocol):
    @property
    def id(self) -> str: ...

    def extract(self, skill: Any) -> Iterable[Any]: ...


BUILTIN_EXTRACTORS: tuple[Extractor, ...] = ()
extractors_token: Token[SeamProviderRegistry[Extractor]] = Token("extractors")


def builtin_extractors() -> SeamProviderRegistry[Extractor]:
    registry = SeamProviderRegistry[Extractor]()
    for extractor in BUILTIN_EXTRACTORS:
        registry.register(GLOBAL, extractor)
    return registry
