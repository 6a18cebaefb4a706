"""Code writes the part of a call's input that the model cannot. The transcript keeps what the model wrote."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from skillseam.guided.offers import browser, http, skills
from skillseam.protocol.result import ToolResult
from skillseam.seams.context import ToolCatalog
from skillseam.tools.browser.service import BrowserToolService
from skillseam.tools.http.service import HttpToolService
from skillseam.tools.skills.service import SkillToolService

Execute = Callable[..., Awaitable[ToolResult]]
"""Takes the service, and then what its own `execute` takes."""

FOR_READING: dict[type, Execute] = {BrowserToolService: browser.execute}
FOR_SMALL: dict[type, Execute] = {**FOR_READING, HttpToolService: http.execute, SkillToolService: skills.execute}


def completing(tools: ToolCatalog, ways: Mapping[type, Execute]) -> ToolCatalog:
    listed = {tool.name: tool for tool in tools}
    for tool in tools:
        if execute := ways.get(type(tool.service)):
            service: Any = _Completing(tool.service, execute)
            listed[tool.name] = replace(tool, service=service)
    return ToolCatalog(listed)


class _Completing:
    """The service in all but `execute`, so its input is checked and its policy consulted first, as ever."""

    def __init__(self, service: object, execute: Execute) -> None:
        self._service = service
        self.execute = partial(execute, service)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)
