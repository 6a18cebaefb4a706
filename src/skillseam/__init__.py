"""Run any Agent Skill in chat: with any model, in a sandbox, with an exact reason when it cannot run.

Only the names here are public. They load on first use, so that `skillseam --help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillseam._public import *  # noqa: F403
else:  # Out of a type checker's sight, so that it reports a misspelt name.

    def __getattr__(name: str) -> object:
        public = import_module("skillseam._public") if name == "__all__" or not name.startswith("_") else None
        if public is None or not hasattr(public, name):
            raise AttributeError(f"module 'skillseam' has no attribute {name!r}")
        return getattr(public, name)

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
