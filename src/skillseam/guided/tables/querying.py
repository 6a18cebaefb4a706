"""Has the model write a question's query twice, in two ways, and keeps what is left of each after mending."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from skillseam.chat.guide import Aside
from skillseam.guided.tables import asking, sql
from skillseam.guided.tables.asking import Way
from skillseam.guided.tables.conditions import certain_in
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import created
from skillseam.guided.tables.trying import Reading, tried
from skillseam.guided.wording import language_of
from skillseam.seams.context import CallContext


@dataclass
class Querying:
    context: CallContext
    question: Question
    earlier: tuple[str, str] | None
    """The last question and its query."""
    ask: Aside
    verdicts: dict[str, bool] = field(default_factory=dict)

    async def reply_to(self, way: Way, check: str = "") -> str:
        text = self.question.text
        schema = "\n".join(created(table, text) for table in self.question.tables)
        notes = [] if check else self.question.notes
        return await self.ask(asking.request(schema, self.earlier, text + check, notes), *way)

    async def readings(self, reply: str) -> list[Reading]:
        """Of the model's first reply and of a second, the likelier first. One that cannot be run is left out.

        A condition that it writes twice and then disowns makes two readings: one with it, and one without.
        """
        replies = [reply, await self.reply_to(self._second_way(asking.query_in(reply)))]
        found = [(await tried(self.context, self.question, one, self._is_meant), one) for one in replies]
        readings = sorted((one for one, _ in found if one), key=_weakness)
        dropped = {condition: reply for one, reply in found if one for condition in one.dropped}
        is_repeated = len(dropped) < sum(len(one.dropped) for one in readings)
        # Across languages it disowns true conditions more often than it makes them up.
        is_foreign = any(one.isascii() == bool(language_of(self.question.text)) for one in dropped)
        doubted = next(iter(dropped.values())) if is_repeated or is_foreign else ""
        if not (doubted and (kept := await tried(self.context, self.question, doubted, _always))):
            return readings
        if (readings[0], doubted) in found and agree(readings[0].rows, kept.rows):
            return readings  # The condition changes nothing, and a query cannot confirm itself.
        return [kept, readings[0]] if is_repeated and is_foreign else [readings[0], kept]

    def _second_way(self, first: str) -> Way:
        question, tree = self.question, sql.tree_of(first) or {}
        table, source = question.table_of(first), sql.clauses(first).get("FROM", "")
        has_sides = any(len(sql.calls(call, *sql.AGGREGATES)) > 1 for call in sql.calls(tree, "-", "/"))
        compares, joins = has_sides or question.asks("share", "difference"), " JOIN " in source
        certain = [] if compares or joins or " OR " in first else certain_in(question.about(table))
        may_narrow = not compares or bool(tree.get("where_clause"))
        source = source if joins else table.short
        return asking.rows_first(question, source, certain, may_narrow=may_narrow, compares=compares)

    async def _is_meant(self, condition: str) -> bool:
        if condition not in self.verdicts:
            self.verdicts[condition] = asking.NO not in await self.reply_to(asking.VERDICT, asking.check_of(condition))
        return self.verdicts[condition]


def _weakness(reading: Reading) -> tuple[int, bool, int]:
    return len(reading.slips), not any(map(any, reading.rows)), -len(reading.confirmed)


async def _always(condition: str) -> bool:
    return True


def agree(one: Sequence[Sequence[Any]], other: Sequence[Sequence[Any]]) -> bool:
    """Whether one result says all that the other does, in any order."""

    def columns(rows: Sequence[Sequence[Any]]) -> list[set[str]]:
        cells = [[f"{cell:.9g}" if isinstance(cell, int | float) else str(cell) for cell in row] for row in rows]
        return [set(row) for row in cells]

    fewer, more = sorted((columns(one), columns(other)), key=lambda rows: max(map(len, rows), default=0))
    for row in fewer:
        if (same := next((fuller for fuller in more if row <= fuller), None)) is None:
            return False
        more.remove(same)  # Each row stands for only one.
    return not more
