"""The table tools as a small model is offered them: it must query for a figure, and is shown what it can query."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

from skillseam.protocol.attachment import Attachment
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.definitions import Situation, function_schema, needed

FILES_DESCRIBED = 2
SHEETS_DESCRIBED = 4
COLUMNS_DESCRIBED = 16
VALUES_SHOWN = 3
FOLLOW_UP_CHARACTERS = 60

_CHART = re.compile(r"chart|plot|graph|visuali|图|圖|可视化", re.IGNORECASE)
_SAVE = re.compile(r"save|export|保存|导出|另存|存为|存成|匯出", re.IGNORECASE)
_ABOUT_DATA = re.compile(
    r"\b(?:sheets?|tab|table|rows?|columns?|data|file|workbook|total|sum|average)\b|表|列|行|数据|文件|合计|总|平均",
    re.I | re.A,
)
_OTHER_SHEET = re.compile(r"\b(?:sheets?|tab)\b|工作表|[个张]表", re.IGNORECASE | re.ASCII)


async def small_table_schemas(
    situation: Situation, tables: Sequence[Attachment], profile: Callable[[Attachment], Awaitable[JsonObject]]
) -> list[ToolSchema]:
    """`tables` are the conversation's, latest first."""
    text, chosen = situation.text, situation.chosen_results
    if not tables or (chosen and chosen[-1].ok and chosen[-1].render_hints.card == "table"):
        return []
    profiles: dict[str, JsonObject] = {}
    for table in sorted(tables, key=lambda table: table.name not in text)[:FILES_DESCRIBED]:
        try:
            profiles[table.name] = await profile(table)
        except SkillseamError:
            continue  # Opening it has told the user why.
    if not profiles:
        return []

    file: JsonObject = {"file": {"type": "string", "enum": list(profiles)}}
    sheets = list(dict.fromkeys(s["name"] for found in profiles.values() for s in found["sheets"] if s["columns"]))
    extras: JsonObject = (
        {"chart": {"type": "string", "enum": ["bar", "line", "scatter"]}} if _CHART.search(text) else {}
    )
    extras |= {"saveAs": {"type": "string", "description": "A new .xlsx or .csv file"}} if _SAVE.search(text) else {}
    about_data = bool(_ABOUT_DATA.search(text)) or any(name.lower() in text.lower() for name in _names(profiles))
    opened = any(result.ok and result.render_hints.card == "table" for result in situation.results)

    if not (situation.specific or extras):
        other_sheet = len(sheets) > 1 and (_OTHER_SHEET.search(text) or any(name in text for name in sheets[1:]))
        if other_sheet:
            properties = file | {"sheet": {"type": "string", "enum": sheets}}
            return [needed(function_schema("table_profile", "Analyse a sheet.", properties, list(properties)))]
        if opened:
            return []  # The facts for an overview are at hand.
    described = "\n".join(
        line for name, found in profiles.items() for line in _describe(name, found, len(profiles) > 1)
    )
    properties = file | {"sql": {"type": "string"}} | extras
    # The question again, since such a model writes better SQL right after it.
    description = f"Run one SQL SELECT. The tables:\n{described}\n-- Question: {one_line(text, 200)}"
    query = function_schema("table_query", description, properties, list(properties))
    # With no other skill in sight, a short question can only be a follow-up.
    follow_up = len(text) <= FOLLOW_UP_CHARACTERS and all(s.skill_type == "document" for s in situation.candidates)
    latest_is_table = situation.attachments[-1] in tables
    if (situation.specific or extras) and (opened or about_data or (follow_up and latest_is_table)):
        return [needed(query)]
    return [function_schema("table_profile", "Analyse a table: totals and trends.", file, ["file"]), query]


def _describe(file: str, profile: JsonObject, name_the_file: bool) -> Iterator[str]:
    sheets = [(number, sheet) for number, sheet in enumerate(profile["sheets"], 1) if sheet["columns"]]
    for number, sheet in sheets[:SHEETS_DESCRIBED]:
        name = _identifier(sheet["name"]) if len(sheets) > 1 else "t"
        columns = ", ".join(map(_column, sheet["columns"][:COLUMNS_DESCRIBED]))
        remarks = [f"in {file}"] * name_the_file + [f"sheet {number}"] * (len(sheets) > 1)
        yield f"CREATE TABLE {name} ({columns});" + (f" -- {', '.join(remarks)}" if remarks else "")


def _column(column: JsonObject) -> str:
    if column["type"].startswith("date"):
        name = _identifier(column["name"])
        example = f"'{column['min']}'; " if "min" in column else ""
        return f"{name} {column['type']} /* {example}use year({name}), month({name}) = 1 to 12 */"
    values = [f"'{one_line(str(value), 20)}'" for value, _ in column.get("top", ())[:VALUES_SHOWN]]
    more = ", ..." if column.get("distinct", 0) > len(values) else ""
    return f"{_identifier(column['name'])} {column['type']}" + (f" /* {', '.join(values)}{more} */" if values else "")


def _identifier(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) else '"' + name.replace('"', '""') + '"'


def _names(profiles: dict[str, JsonObject]) -> Iterator[str]:
    for sheet in (sheet for profile in profiles.values() for sheet in profile["sheets"]):
        yield sheet["name"]
        for column in sheet["columns"]:
            yield from (str(n) for n in (column["name"], *(v for v, _ in column.get("top", ()))) if len(str(n)) > 1)
