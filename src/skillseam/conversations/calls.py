"""One call outside chat: the same executor, with no model and no transcript."""

import asyncio
import logging
import os
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from skillseam.chat.executor import Asking, Exchange, Executor, acting_skill_key, approval_in
from skillseam.conversations.parts import Parts, make_folders
from skillseam.protocol.permission import Ask
from skillseam.protocol.planning import PlannedCall
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext
from skillseam.store.attachments import FileName, check_files, copy_into
from skillseam.store.folders import remove_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallOptions:
    attachments: Sequence[FileName]
    workspace: FileName | None
    agent: str | None
    user: str
    yes: bool
    ask: Callable[[Ask], Awaitable[str]] | None
    on_status: Callable[[str], None] | None


async def run_single_call(parts: Parts, name: str, args: JsonObject, options: CallOptions) -> ToolResult:
    scope, sources = parts.scope_of(options.agent), check_files(options.attachments)
    bound = None if options.workspace is None else parts.checked_folder(os.fspath(options.workspace))
    if parts.seams.freeze_tools(scope).get(name) is None:
        for fault in await parts.seams.prepare_tools(scope):
            log.warning("%s", fault)
    workspace = parts.workspace(parts.settings.home / "runs" / secrets.token_hex(6), bound)
    make_folders(workspace)
    keep = False
    try:
        choices = parts.choices(options.user)
        context = CallContext(
            scope=scope,
            user=options.user,
            workspace=workspace,
            attachments=await asyncio.to_thread(copy_into, workspace, sources),
            grants=choices,
            tools=parts.seams.freeze_tools(scope),
            skills=await parts.seams.freeze_skills(scope, choices.disabled_origins()),
            masker=parts.masker(options.user, workspace),
        )
        result = context.masker.shape(await _execute(context, name, args, options))
        # The folder outlives the call only if the result points into it.
        keep = (bool(result.artifacts) and not bound) or any([*workspace.tmp.glob("*"), *workspace.outputs.glob("*")])
        return result
    finally:
        if not keep:
            await asyncio.to_thread(remove_folder, workspace.private)


async def _execute(context: CallContext, name: str, args: JsonObject, options: CallOptions) -> ToolResult:
    def show_status(text: str) -> None:
        if options.on_status:
            options.on_status(context.masker.text(text))

    skill_key = acting_skill_key(context, name, args, None)
    call = PlannedCall(tool_call_id="call_1", tool_name=name, input=args, skill_key=skill_key, started_by="planner")
    executor = Executor(context, Asking(possible=options.ask is not None, yes=options.yes))
    exchanges: list[Exchange] = []
    while (result := await executor.run(call, exchanges, show_status)).ask and options.ask:
        reply = await options.ask(context.masker.shape(result.ask))
        exchanges.append((result.ask, approval_in(reply) if result.ask.permissions else reply))
    return result
