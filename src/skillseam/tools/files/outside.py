"""Asks for a folder that the user has named, where a call would be refused it or take another for it."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext
from skillseam.seams.ports import refusal_of
from skillseam.seams.workspace import real_path
from skillseam.store.attachments import user_path
from skillseam.tools.shell.access import folders_to_ask_for, is_allowed, is_listed
from skillseam.tools.shell.named import is_named, named_in_home

_READERS = ("file_read", "file_present", "document_read", "table_profile", "table_query", "skill_use")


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
        if tool_name == "shell_run" and not context.resumed and (question := self._before(context, args["command"])):
            return question
        result = await run(context)
        if result.ask or not (result.error and result.error.code == "permission_denied"):
            return result
        path = outside_path(tool_name, args)
        if path and is_named(context, path, self.state):
            question = folder_question(context, path, self.state)
            # One who may not grant it must not learn which of the server's paths exist.
            if question and question.ask and not refusal_of(context.grants, context.skill, question.ask.permissions):
                return question
        return result

    def _before(self, context: CallContext, command: str) -> ToolResult | None:
        """A command's `~` is its skill's home, where a write that is meant for the user's would succeed unseen."""
        paths = [real_path(path) for path in named_in_home(context, command, self.state)]
        seen = [path for path in paths if is_allowed(context, Permission(kind="folder", target=str(path)))]
        wanted = folders_to_ask_for(context, [(path, "") for path in paths if path not in seen], self.state)
        listed = all(is_listed(context.skill, one, self.state) for one in wanted)
        return ToolResult.needs_approval(_asker(context), wanted, listed=listed) if wanted else None


def outside_path(tool_name: str, args: JsonObject) -> Path | None:
    """The existing file or folder that this call reads by its whole path, if any."""
    given = args.get("input") if tool_name == "skill_use" else args
    name = given.get("file") or given.get("path") if isinstance(given, dict) else None
    if tool_name not in _READERS or not isinstance(name, str):
        return None
    path = user_path(name)
    return path if path.is_absolute() and os.path.exists(path) else None  # noqa: PTH110


def folder_question(context: CallContext, path: Path, state: Path) -> ToolResult | None:
    wanted = [one for one in folders_to_ask_for(context, [(real_path(path), "")], state) if one.kind == "folder"]
    return ToolResult.needs_approval(_asker(context), wanted, listed=False) if wanted else None


def _asker(context: CallContext) -> str | None:
    return context.skill.skill_key if context.skill else None
