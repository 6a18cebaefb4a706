"""A tool that is to read a folder of the user's own asks for it, as a command does."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.events import Steer, User
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext
from skillseam.seams.workspace import real_path
from skillseam.tools.shell.access import folders_to_ask_for, may_offer

_READERS = ("file_read", "document_read", "table_profile", "table_query", "skill_use")


@dataclass(frozen=True)
class NamedFolders:
    """Implements `CallWrapper`. It asks only about a place that the user has named: any other stays refused."""

    state: Path
    id: str = "skillseam:named-folders"

    async def around(
        self,
        context: CallContext,
        tool_name: str,
        args: JsonObject,
        run: Callable[[CallContext], Awaitable[ToolResult]],
    ) -> ToolResult:
        result = await run(context)
        if result.ask or not (result.error and result.error.code == "permission_denied"):
            return result
        path = outside_path(tool_name, args)
        if path and self._is_named(context, path):
            return folder_question(context, path, self.state) or result
        return result

    def _is_named(self, context: CallContext, path: Path) -> bool:
        said = "\n".join(event.text for event in context.events if isinstance(event, User | Steer))
        said = said.replace("~/", f"{Path.home()}/")
        return any(str(place) in said and may_offer(place, self.state) for place in (path, *path.parents))


def outside_path(tool_name: str, args: JsonObject) -> Path | None:
    """The existing file or folder that this call reads by its whole path, if any."""
    given = args.get("input") if tool_name == "skill_use" else args
    name = given.get("file") or given.get("path") if isinstance(given, dict) else None
    if tool_name not in _READERS or not isinstance(name, str):
        return None
    path = Path.home() / name[2:] if name.startswith("~/") else Path(name)
    return path if path.is_absolute() and os.path.exists(path) else None  # noqa: PTH110


def folder_question(context: CallContext, path: Path, state: Path) -> ToolResult | None:
    wanted = [one for one in folders_to_ask_for(context, [(real_path(path), "")], state) if one.kind == "folder"]
    skill_key = context.skill.skill_key if context.skill else None
    return ToolResult.needs_approval(skill_key, wanted, listed=False) if wanted else None
