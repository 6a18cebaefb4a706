"""One call to a server's tool: the approval that it needs, then the call itself."""

import json
from collections.abc import Callable
from fnmatch import fnmatchcase

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext
from skillseam.tools.mcp.listing import RemoteTool
from skillseam.tools.mcp.server import RemoteServer

ARGUMENTS_SHOWN = 600


async def call(
    context: CallContext, server: RemoteServer, tool: RemoteTool, args: JsonObject, mask: Callable[[str], str]
) -> ToolResult:
    if question := _approval(context, server, tool, args):
        return question
    may_repeat = True
    while True:
        connection = await server.connection(context.emit)
        from skillseam.tools.mcp.connection import NotDeliveredError
        from skillseam.tools.mcp.results import result_of

        # The turn's list may be a cached one, and the tool no longer read-only.
        current = next((listed for listed in server.tools if listed.name == tool.name), None)
        if current is None:
            message = msg("The MCP server {server} no longer has the tool {name}.", tool.server, tool.name)
            fix = msg("Ask again; the next turn has its new list.")
            return ToolResult.failure("tool", "tool_unknown", message, fix)
        if question := _approval(context, server, current, args):
            return question
        try:
            reply = await connection.call(tool.name, args, context.emit)
        except SkillseamError as fault:
            harmless = isinstance(fault, NotDeliveredError) or (current.read_only and connection.ended.is_set())
            if not (harmless and may_repeat):
                raise
            may_repeat = False
        else:
            return await result_of(current, reply, connection.client, context.workspace.outputs, mask)


def _approval(context: CallContext, server: RemoteServer, tool: RemoteTool, args: JsonObject) -> ToolResult | None:
    """A server is the user's and no skill's, so the question names none. A grant to the acting skill counts too."""
    granted = {target for holder in (None, context.skill) for target in context.grants.targets(holder, "tool")}
    if (
        tool.read_only
        or granted & {tool.target, f"{tool.target.partition('/')[0]}/*"}
        or any(fnmatchcase(tool.name, pattern) for pattern in server.spec.approved)
    ):
        return None
    shown = one_line(json.dumps(args, ensure_ascii=False), ARGUMENTS_SHOWN)
    why = msg("It is not marked read-only, and it runs outside the sandbox. Its arguments: {shown}", shown)
    return ToolResult.needs_approval(None, [Permission(kind="tool", target=tool.target)], listed=False, why=why)
