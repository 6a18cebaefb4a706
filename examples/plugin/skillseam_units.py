"""An example plugin: a tool that converts units, and a skill, with no folder, that composes it."""

from typing import Any

from skillseam import CallContext, Capability, Resources, SkillRequest, ToolResult, seam_integration_token

MILLILITRES = {"ml": 1.0, "l": 1000.0, "tsp": 4.92892, "tbsp": 14.7868, "cup": 236.588}


class UnitTools:
    id = "units:tools"
    description = "Converts kitchen volumes"

    def schema(self, scope: str) -> list[dict[str, Any]]:
        unit = {"type": "string", "enum": list(MILLILITRES)}
        properties = {"amount": {"type": "number"}, "unit": unit, "to": unit}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        function = {"name": "convert_volume", "description": "Convert a volume.", "parameters": parameters}
        return [{"type": "function", "function": function}]

    async def execute(self, context: CallContext, tool_name: str, args: dict[str, Any]) -> ToolResult:
        amount = round(args["amount"] * MILLILITRES[args["unit"]] / MILLILITRES[args["to"]], 1)
        summary = f"{args['amount']} {args['unit']} is {amount} {args['to']}."
        return ToolResult(ok=True, summary=summary, structured_data={"amount": amount})


class RecipeSkills:
    id = "units:skills"
    description = "Skills for recipes"

    async def catalog(self, scope: str) -> list[Capability]:
        description = "Rewrite a recipe's cups and spoons in millilitres."
        return [Capability(skill_key="metric-recipe", description=description, result_shape="table")]

    async def describe(self, scope: str, skill_id: str) -> str:
        return "Rewrite each volume in millilitres, using the table. For other amounts, call convert_volume."

    async def invoke(self, context: CallContext, request: SkillRequest) -> ToolResult:
        rows = []
        for unit in ("tsp", "tbsp", "cup"):
            result = await context.call_tool("convert_volume", {"amount": 1, "unit": unit, "to": "ml"})
            if not result.ok:
                return result
            rows.append([unit, result.structured_data["amount"]])
        data = {"columns": ["Unit", "ml"], "rows": rows}
        return ToolResult(ok=True, summary="Kitchen volumes.", structured_data=data)


def plugin(resources: Resources) -> None:
    seams = resources.use(seam_integration_token)
    seams.register_tool_service("global", UnitTools())
    seams.register_skill_service("global", RecipeSkills())
