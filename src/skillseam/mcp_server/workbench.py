"""Calls from one MCP host: the executor of chat, in one workspace, with the acting skill carried from call to call."""

import asyncio
import os
import secrets
import shlex
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skillseam.chat.executor import Asking, Exchange, Executor, acting_skill_key
from skillseam.chat.turn import skills_in_use
from skillseam.conversations.parts import Parts, make_folders
from skillseam.conversations.turns import stop
from skillseam.protocol.events import ToolFinished, ToolUse
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.permission import Ask
from skillseam.protocol.planning import PlannedCall
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import DEFAULT_USER, CallContext, ListedTool
from skillseam.seams.workspace import real_path
from skillseam.store.folders import remove_folder
from skillseam.tools.shell.access import folders_to_ask_for

RESULTS_KEPT = 50
HOST_MODEL = ModelTraits(vision=True, context_tokens=128_000)
_OFFERED = ("skills_search", "skill_use", "shell_run", "result_read", "file_", "document_", "table_")
_READERS = ("file_read", "document_read", "table_profile", "table_query", "skill_use")
# A missing key is mended by saving it, and a missing sandbox by mending that.
_OWN_FIX = ("waiver", "unsandboxed")


class Workbench:
    def __init__(self, parts: Parts, folder: Path | None, agent: str | None, yes: bool) -> None:
        self._parts, self._yes = parts, yes
        self._scope = parts.scope_of(agent)
        home = parts.settings.home
        bound = None if folder is None else parts.checked_folder(folder)
        self.workspace = parts.workspace(home / "runs" / secrets.token_hex(6), bound)
        if not bound:
            # Never the current folder unasked: hosts start servers in `/`, the user's home or a stranger's project.
            self.workspace = replace(self.workspace, root=home / "mcp" / "workspace")
            self.workspace.root.mkdir(parents=True, exist_ok=True)
        make_folders(self.workspace)
        self.masker = parts.masker(DEFAULT_USER, self.workspace)
        self._acting: str | None = None
        self._results: deque[ToolFinished] = deque(maxlen=RESULTS_KEPT)
        self._running: set[asyncio.Task[ToolResult]] = set()

    @property
    def tools(self) -> list[ListedTool]:
        return [tool for tool in self._parts.seams.freeze_tools(self._scope) if tool.name.startswith(_OFFERED)]

    async def context(self) -> CallContext:
        """Made for each call, so that a new skill or grant counts at once."""
        parts, choices = self._parts, self._parts.choices(DEFAULT_USER)
        return CallContext(
            scope=self._scope,
            workspace=self.workspace,
            grants=choices,
            model=HOST_MODEL,
            events=tuple(self._results),
            tools=parts.seams.freeze_tools(self._scope),
            skills=await parts.seams.freeze_skills(self._scope, choices.disabled_origins()),
            masker=self.masker,
        )

    async def begin(self, name: str, args: JsonObject) -> "HostCall":
        context = await self.context()
        last = self._acting if self._acting and context.skills.find(self._acting) else None
        skill_key = acting_skill_key(context, name, args, last)
        use = PlannedCall(tool_call_id=f"call_{secrets.token_hex(4)}", tool_name=name, input=args, skill_key=skill_key)
        return HostCall(use, context, Executor(context, Asking(yes=self._yes)))

    async def advance(self, call: "HostCall", on_status: Callable[[str], None]) -> ToolResult:
        """Run the call to its result or its next question."""
        # A task of its own: the SDK cancels again and again, which would break off a command's clean-up.
        task = asyncio.create_task(call.run(lambda text: on_status(self.masker.text(text))))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return self.masker.shape(await asyncio.shield(task))
        finally:
            task.cancel()

    def finish(self, call: "HostCall", result: ToolResult) -> ToolFinished:
        use = call.use
        if result.ask:
            result = _unasked(result, result.ask)
        finished = ToolFinished(
            tool_call_id=use.tool_call_id, tool_name=use.tool_name, status=result.status, result=result
        )
        self._results.append(finished)
        self._acting = next(iter(skills_in_use([ToolUse(**dict(use)), finished])), self._acting)
        return finished

    async def aclose(self) -> None:
        await stop(list(self._running))  # type: ignore[arg-type]
        await asyncio.to_thread(remove_folder, self.workspace.private)


class HostCall:
    def __init__(self, use: PlannedCall, context: CallContext, executor: Executor) -> None:
        self.use, self._context, self._executor = use, context, executor
        self.exchanges: list[Exchange] = []

    async def run(self, on_status: Callable[[str], None]) -> ToolResult:
        result = await self._executor.run(self.use, self.exchanges, on_status)
        refused = result.error and result.error.code == "permission_denied" and not result.ask
        if refused and not self.exchanges and self.use.tool_name in _READERS:
            return self._ask_for_folder() or result
        return result

    def _ask_for_folder(self) -> ToolResult | None:
        """A host cannot attach a file, so one outside the workspace is asked for, as a command's would be."""
        given = self.use.input.get("input") if self.use.tool_name == "skill_use" else self.use.input
        name = given.get("file") or given.get("path") if isinstance(given, dict) else None
        path, state = os.path.expanduser(name) if isinstance(name, str) else "", self._context.workspace.state  # noqa: PTH111
        if not (state and os.path.isabs(path) and os.path.exists(path)):  # noqa: PTH110, PTH117
            return None
        context = replace(self._context, skill=self._context.skills.find(self.use.skill_key or ""))
        wanted = folders_to_ask_for(context, [(real_path(path), "")], state)
        reading = [permission for permission in wanted if permission.kind == "folder"]
        return ToolResult.needs_approval(self.use.skill_key, reading, listed=False) if reading else None


def _unasked(result: ToolResult, ask: Ask) -> ToolResult:
    """Nobody could be asked, so the fix is the command that grants it."""
    error = result.error
    if error and ask.permissions and not ask.once_only and all(p.kind not in _OWN_FIX for p in ask.permissions):
        wanted = (permission.written for permission in ask.permissions)
        command = shlex.join(["skillseam", "skills", "grant", ask.skill_key or "-", *wanted])
        fix = f"This host cannot ask for approval. Ask the user to run `{command}`, then call again."
        error = error.model_copy(update={"fix": fix})
    return result.model_copy(update={"ask": None, "error": error})
