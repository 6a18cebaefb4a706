"""Playwright's names. It is optional and slow to import, so it is loaded when one is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_"):  # Tools that look modules over ask for such names.
            raise AttributeError(name)
        return getattr(importlib.import_module("playwright.async_api"), name)
