"""Calls from one MCP host: the executor of chat, in one workspace, with the acting skill carried from call to call."""

import asyncio
import shlex
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skillseam.chat.executor import Asking
from skillseam.chat.turn import skills_in_use
from skillseam.conversations.calls import Calls, OpenCall
from skillseam.protocol.events import ToolFinished, ToolUse
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.permission import Ask
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import DEFAULT_USER, CallContext, ListedTool
from skillseam.store.stores import make_folders
from skillseam.system.folders import remove_folder
from skillseam.system.tasks import stop
from skillseam.tools.files.outside import folder_question, outside_path
from skillseam.tools.processes.process import STOPPED

RESULTS_KEPT = 50
HOST_MODEL = ModelTraits(vision=True, context_tokens=128_000)
_OFFERED = ("skills_search", "skill_use", "shell_run", "process", "result_read", "file_", "document_", "table_")
# A missing key is mended by saving it, and a missing sandbox by mending that.
_OWN_FIX = ("waiver", "unsandboxed")


class Workbench:
    def __init__(self, calls: Calls, scope: str, folder: Path | None, yes: bool) -> None:
        self._calls, self._scope, self._yes = calls, scope, yes
        self.workspace = calls.scratch_workspace(folder)
        if not self.workspace.bound:
            # Never the current folder unasked: hosts start servers in `/`, the user's home or a stranger's project.
            self.workspace = replace(self.workspace, root=calls.stores.home / "mcp" / "workspace")
        make_folders(self.workspace)
        self.masker = calls.stores.masker(DEFAULT_USER, self.workspace)
        self._session = f"mcp-{self.workspace.private.name}"
        self._acting: str | None = None
        self._results: deque[ToolFinished] = deque(maxlen=RESULTS_KEPT)
        self._running: set[asyncio.Task[ToolResult]] = set()

    @property
    def tools(self) -> list[ListedTool]:
        return [tool for tool in self._calls.seams.freeze_tools(self._scope) if tool.name.startswith(_OFFERED)]

    async def context(self) -> CallContext:
        """Made for each call, so that a new skill or grant counts at once."""
        events = tuple(self._results)
        return await self._calls.context(
            DEFAULT_USER, self._scope, self.workspace, model=HOST_MODEL, events=events, conversation=self._session
        )

    async def begin(self, name: str, args: JsonObject) -> OpenCall:
        context = await self.context()
        last = self._acting if self._acting and context.skills.find(self._acting) else None
        return OpenCall(context, name, args, Asking(yes=self._yes), last)

    async def advance(self, call: OpenCall, on_status: Callable[[str], None]) -> ToolResult:
        """Run the call to its result or its next question."""
        # A task of its own: the SDK cancels again and again, which would break off a command's clean-up.
        task = asyncio.create_task(_run(call, on_status))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return await asyncio.shield(task)
        finally:
            task.cancel()

    def finish(self, call: OpenCall, result: ToolResult) -> ToolFinished:
        use = call.use
        if result.ask:
            result = _unasked(result, result.ask)
        finished = ToolFinished(
            tool_call_id=use.tool_call_id, tool_name=use.tool_name, status=result.status, result=result
        )
        self._results.append(finished)
        self._acting = next(iter(skills_in_use([ToolUse(**dict(use)), finished])), self._acting)
        return finished

    def news(self) -> list[str]:
        """Of the processes that have ended since the last call."""
        return [end.result.summary for end in self._calls.processes.news.pop(self._session, ())]

    async def aclose(self) -> None:
        await stop(self._running)
        await self._calls.processes.end_all(STOPPED, self._session)
        await asyncio.to_thread(remove_folder, self.workspace.private)


async def _run(call: OpenCall, on_status: Callable[[str], None]) -> ToolResult:
    result = await call.run(on_status)
    refused = result.error and result.error.code == "permission_denied" and not result.ask
    use, context = call.use, call.context
    # A host cannot attach a file, so one outside the workspace is asked for, as a command's would be.
    if refused and not call.exchanges and context.workspace.state and (path := outside_path(use.tool_name, use.input)):
        acting = replace(context, skill=context.skills.find(use.skill_key or ""))
        return folder_question(acting, path, context.workspace.state) or result
    return result


def _unasked(result: ToolResult, ask: Ask) -> ToolResult:
    """Nobody could be asked, so the fix is the command that grants it."""
    error = result.error
    if error and ask.permissions and not ask.once_only and all(p.kind not in _OWN_FIX for p in ask.permissions):
        wanted = (permission.written for permission in ask.permissions)
        command = shlex.join(["skillseam", "skills", "grant", ask.skill_key or "-", *wanted])
        fix = f"This host cannot ask for approval. Ask the user to run `{command}`, then call again."
        error = error.model_copy(update={"fix": fix})
    return result.model_copy(update={"ask": None, "error": error})
