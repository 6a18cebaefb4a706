"""The tools of every configured server: listed while they are few, and else found by one tool and called by another."""

import asyncio
import json
from collections import Counter, OrderedDict

from skillseam.net.untrusted import mark_data
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, one_line
from skillseam.seams.context import CallContext, ListedTool, ToolCatalog
from skillseam.seams.definitions import function_schema
from skillseam.seams.integration import SeamIntegration, seam_integration_token
from skillseam.seams.ports import Secrets, secrets_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.settings import Settings, settings_token
from skillseam.tools.mcp.config import ServerSpec, read_servers
from skillseam.tools.mcp.listing import RemoteTool, by_alias, matches, may_match
from skillseam.tools.mcp.server import RemoteServer, call

SEARCH_TOOL = "mcp_search"
CALL_TOOL = "mcp_call"
BUDGET_BYTES = 8_000
BUDGET_TOOLS = 30
SEARCH_RESULTS = 5
SEARCH_BYTES = 9_000
NAMES_SHOWN = 40
SCOPES_REMEMBERED = 200


class McpToolService:
    id = "skillseam:mcp"
    description = "The tools of configured MCP servers"

    def __init__(self, settings: Settings, seams: SeamIntegration, secrets: Secrets) -> None:
        self._settings, self._seams, self._secrets = settings, seams, secrets
        self._servers: dict[str, RemoteServer] = {}
        self._tools: dict[str, RemoteTool] = {}
        self._preparing = asyncio.Lock()
        self._told: OrderedDict[str, set[str]] = OrderedDict()
        self._read_config()  # So that its values are masked in the very first message.

    async def prepare(self, scope: str) -> list[ErrorInfo]:
        async with self._preparing:
            specs, faults = self._read_config()
            for name, server in list(self._servers.items()):
                if server.spec not in specs:
                    await server.aclose()
                    del self._servers[name]
            for spec in specs:
                if spec.name not in self._servers:
                    self._servers[spec.name] = RemoteServer(spec, self._settings, self._secrets.masker(None).text)
            wanted = [server for name, server in self._servers.items() if self._may_select(scope, name)]
            faults += filter(None, await asyncio.gather(*(server.prepare() for server in wanted)))
            self._tools = by_alias([tool for server in self._servers.values() for tool in server.tools])
        return self._untold(scope, faults)

    def schema(self, scope: str) -> list[ToolSchema]:
        tools = self.in_view(scope)
        if not self.by_search(scope, tools):
            return [tool.listed_as(alias) for alias, tool in tools.items()]
        counts = Counter(tool.server for tool in tools.values())
        servers = one_line(", ".join(f"{name} ({count})" for name, count in sorted(counts.items())), 400)
        about = f"Find tools by what they do, among those of: {servers}."
        return [
            function_schema(SEARCH_TOOL, about, {"query": {"type": "string"}}, ["query"]),
            call_schema(f"Call a tool that {SEARCH_TOOL} found.", {"type": "string"}, {"type": "object"}),
        ]

    def runs_alone(self, tool_name: str) -> bool:
        tool = self._tools.get(tool_name)
        return not tool.read_only if tool else tool_name == CALL_TOOL

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        tools = self.in_view(context.scope)
        if tool_name == SEARCH_TOOL:
            return await asyncio.to_thread(_search, args["query"], tools)
        alias = args["tool"] if tool_name == CALL_TOOL else tool_name
        if (tool := tools.get(alias)) is None or tool.server not in self._servers:
            close = matches(alias.removeprefix("mcp__"), tools)[:SEARCH_RESULTS]
            fix = msg("Use one of: {close}.", ", ".join(close)) if close else msg("Go on without it.")
            message = msg("No MCP server here has the tool {alias!r}.", alias[:80])
            return ToolResult.failure("tool", "tool_unknown", message, fix)
        if tool_name == CALL_TOOL:
            # Through a catalog, so that its arguments are checked as a listed tool's are.
            catalog = ToolCatalog({alias: ListedTool(alias, tool.listed_as(alias), self)})
            return await catalog.execute(context, alias, args.get("arguments", {}))
        return await call(context, self._servers[tool.server], tool, args, self._secrets.masker(None).text)

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))

    def _read_config(self) -> tuple[list[ServerSpec], list[ErrorInfo]]:
        specs, faults = read_servers(self._settings)
        for spec in specs:
            for value in spec.secrets:
                self._secrets.also_mask(value)
        return specs, faults

    def in_view(self, scope: str) -> dict[str, RemoteTool]:
        return {alias: tool for alias, tool in self._tools.items() if self._seams.selects_tool(scope, alias)}

    def by_search(self, scope: str, tools: dict[str, RemoteTool]) -> bool:
        if not (self._seams.selects_tool(scope, SEARCH_TOOL) and self._seams.selects_tool(scope, CALL_TOOL)):
            return False
        listed = [tool.listed_as(alias) for alias, tool in tools.items()]
        return len(tools) > BUDGET_TOOLS or _size(listed) > BUDGET_BYTES

    def _may_select(self, scope: str, server: str) -> bool:
        """An agent that can see none of a server's tools does not start it."""
        return all(any(may_match(p, server) for p in patterns) for patterns in self._seams.tool_patterns(scope))

    def _untold(self, scope: str, faults: list[ErrorInfo]) -> list[ErrorInfo]:
        """A conversation hears of a fault once, for as long as it lasts."""
        told = self._told.pop(scope, set())
        self._told[scope] = {fault.message for fault in faults}
        if len(self._told) > SCOPES_REMEMBERED:
            self._told.popitem(last=False)
        return [fault for fault in faults if fault.message not in told]


def call_schema(description: str, tool: JsonObject, arguments: JsonObject) -> ToolSchema:
    required = ["tool", "arguments"] if arguments.get("required") else ["tool"]
    return function_schema(CALL_TOOL, description, {"tool": tool, "arguments": arguments}, required)


def _search(query: str, tools: dict[str, RemoteTool]) -> ToolResult:
    ranked = matches(query, tools)
    found: list[JsonObject] = []
    for alias in ranked[:SEARCH_RESULTS]:
        entry = {"tool": alias, "description": tools[alias].description, "arguments": tools[alias].parameters}
        if found and _size([*found, entry]) > SEARCH_BYTES:
            break
        found.append(entry)
    others = (ranked[len(found) :] if ranked else list(tools))[:NAMES_SHOWN]
    total = counted(len(tools), "tool")
    summary = msg("Found {n} of {tools}. Search for a name to see its arguments.", len(ranked), total)
    return ToolResult(ok=True, summary=summary, structured_data=mark_data({"tools": found, "others": others}))


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def plugin(resources: Resources) -> None:
    seams = resources.use(seam_integration_token)
    service = McpToolService(resources.use(settings_token), seams, resources.use(secrets_token))
    seams.register_tool_service(GLOBAL, service)
