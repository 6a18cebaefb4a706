"""Turns the model's reply into a query that has been mended, run and checked."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from skillseam.guided.tables import asking, sql
from skillseam.guided.tables.conditions import mend_conditions, unasked
from skillseam.guided.tables.draft import Draft
from skillseam.guided.tables.figures import across_tables, mend_figures
from skillseam.guided.tables.grouping import mend_grouping
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import Table
from skillseam.guided.tables.slips import slips_in
from skillseam.protocol.shape import JsonObject
from skillseam.readers.tables.engine import quoted
from skillseam.seams.context import CallContext

TIES_SHOWN = 10

IsMeant = Callable[[str], Awaitable[bool]]
"""Whether the question asks for this condition, in words that code cannot match to it."""


@dataclass
class Reading:
    """One query that has been run."""

    call: JsonObject
    rows: list[list[Any]]
    slips: list[str]
    confirmed: list[str]
    dropped: list[str]
    """Of its conditions that have no ground in the question's words, those that the model held to, and the rest."""


async def tried(context: CallContext, question: Question, reply: str, is_meant: IsMeant) -> Reading | None:
    """None if it cannot be run."""
    confirmed: list[str] = []
    dropped: list[str] = []

    async def is_kept(condition: str) -> bool:
        (confirmed if await is_meant(condition) else dropped).append(condition)
        return condition in confirmed

    query = await mended(asking.query_in(reply), question, is_kept)
    if not (tree := sql.tree_of(query)):
        return None
    call = _call(query, tree, question.tables)
    if not (result := await context.call_tool("table_query", call)).ok:
        return None
    rows = result.structured_data["rows"]
    return Reading(await _with_ties(context, call, rows), rows, slips_of(call, question), confirmed, dropped)


async def mended(query: str, question: Question, is_meant: IsMeant) -> str:
    if not (draft := Draft.of(query)):
        return query
    written, table = str(draft), question.table_of(query)
    if across := across_tables(draft, question):
        return across
    draft.table, question = table.short, question.about(table)
    is_nested = str(draft).upper().count("SELECT ") > 1
    if not is_nested or question.asks("share", "difference"):
        mend_conditions(draft, question)
        for condition in unasked(draft, question):
            if not await is_meant(condition):
                draft.conditions.remove(condition)
        mend_figures(draft, question)
        mend_grouping(draft, question)
    # A condition that is changed outside an inner query, and not inside it, would mean something else.
    is_half_mended = is_nested and str(draft).upper().count("SELECT ") > 1
    return query if str(draft) == written or is_half_mended else str(draft)


def slips_of(call: JsonObject, question: Question) -> list[str]:
    named = {value.lower() for column in question.columns.values() for value in column.named}
    for table in question.tables:
        has_all_named = named <= table.mentions(question.text)
        if (table.file, table.sheet) == (call["file"], call.get("sheet")) and "tables" not in call and has_all_named:
            question = question.about(table)
    return slips_in(sql.tree_of(call["sql"]) or {}, question)


def _call(query: str, tree: sql.Node, tables: Sequence[Table]) -> JsonObject:
    """With the file's own names, so that the card shows a query which anyone can run."""
    names = [node["table_name"].lower() for node in sql.nodes(tree, "BASE_TABLE")]
    first, *others = [table for table in tables if table.short in names] or tables[:1]
    real = {first.short: "t"}
    for table in (*others, first):
        real |= {column.short: column.formula or quoted(column.name) for column in table.columns}
    call: JsonObject = {"file": first.file, "sheet": first.sheet, "sql": sql.renamed(query, real)}
    return call | ({"tables": {one.short: {"file": one.file, "sheet": one.sheet} for one in others}} if others else {})


async def _with_ties(context: CallContext, call: JsonObject, rows: list[list[Any]]) -> JsonObject:
    """One of two that are level is not the highest."""
    parts = sql.clauses(call["sql"])
    if not (rows and len(rows[0]) > 1 and "ORDER BY" in parts and parts.get("LIMIT") == str(len(rows))):
        return call
    longer = sql.statement(parts | {"LIMIT": str(len(rows) + TIES_SHOWN)})
    result = await context.call_tool("table_query", call | {"sql": longer})
    more = result.structured_data["rows"][len(rows) :] if result.ok else []
    level = next((n for n, row in enumerate(more) if row[-1] != rows[-1][-1]), len(more))
    return call | {"sql": sql.statement(parts | {"LIMIT": str(len(rows) + level)})}
