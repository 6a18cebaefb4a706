"""MCP tools for a small model: code does the search, and the model sees only the best matches."""

from skillseam.guided.offers.situation import Situation
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.text import one_line
from skillseam.tools.mcp.listing import RemoteTool, matches
from skillseam.tools.mcp.service import McpToolService, call_schema

MAX_TOOLS = 2
DESCRIPTION_CHARACTERS = 160


def offer(service: McpToolService, scope: str, situation: Situation) -> list[ToolSchema]:
    tools = service.in_view(scope)
    if not tools or any(result.ok for result in situation.chosen_results):
        return []
    best = {alias: _brief(tools[alias]) for alias in matches(situation.text, tools)[:MAX_TOOLS]}
    if not service.by_search(scope, tools):
        return [tool.listed_as(alias) for alias, tool in best.items()]
    return [
        call_schema(tool.description, {"type": "string", "enum": [alias]}, tool.parameters)
        for alias, tool in list(best.items())[:1]
    ]


def _brief(tool: RemoteTool) -> RemoteTool:
    """With its required parameters alone, where it has any, and few words on each."""
    required, properties = tool.parameters.get("required", []), tool.parameters["properties"]
    kept = {
        name: about | {"description": one_line(about["description"], 80)}
        if isinstance(about, dict) and "description" in about
        else about
        for name, about in properties.items()
        if name in required or not required
    }
    description = one_line(tool.description, DESCRIPTION_CHARACTERS)
    return tool.model_copy(update={"description": description, "parameters": tool.parameters | {"properties": kept}})
