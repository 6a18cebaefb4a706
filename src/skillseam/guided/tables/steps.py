"""The two steps of a question about a table: finding its queries, and answering from their results."""

import re
from collections.abc import Sequence
from typing import Any

from skillseam.chat.guide import Aside, Step
from skillseam.chat.turn import Call, Timeline, Turn
from skillseam.guided.tables import answers, asking, sql
from skillseam.guided.tables.asking import OTHER, OVERVIEW, SAME
from skillseam.guided.tables.draft import Draft
from skillseam.guided.tables.querying import Querying, agree
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import SHEET_BY_PLACE, Table, is_named, meant, tables_in
from skillseam.guided.tables.trying import slips_of
from skillseam.guided.wording import saying, unsure
from skillseam.protocol.events import Thinking
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.readers.tables.engine import literal
from skillseam.readers.tables.phrases import listed
from skillseam.seams.context import CallContext

QUESTION_CHARACTERS = 600
AGREED = msg("Two differently asked queries give the same result.")

_CHART = re.compile(
    r"\b(?:chart|plot|graph|visuali[sz]e)\b|[画作绘做成].{0,12}图|[柱条线点]\w?图|图表|可视化", re.I | re.A
)
_CHART_KINDS = {"line": r"\bline\b|trend|折线|趋势", "scatter": "scatter|散点", "bar": ""}
_SAVE = re.compile(
    r"\b(?:(?:save|export) (?:it|th\w+|all|as|to)|as (?:an? )?(?:new )?(?:workbook|spreadsheet|excel|xlsx|csv))\b"
    r"|保存|导出|另存|存为|存成|匯出",
    re.I | re.A,
)
_THAT_ONE = re.compile(r"\b(?:its?|they|their|s?he|his|her|that \w+|there)\b|(?<!其)[他她它]|该|[这那][个家位]", re.I)
_FILE_NAME = re.compile(r"[\w-]+\.(?:xlsx|csv)", re.I | re.A)


async def question_about(context: CallContext, turn: Turn, files: Sequence[str]) -> Question | None:
    text = one_line(turn.said[-1].text, QUESTION_CHARACTERS)
    tables = [table for file in files for table in await tables_in(context, file, text)]
    if not tables:
        return None
    asked, last = _last_query(context, turn)
    given = last.use.input if last else {}
    shown = meant(tables, text, (given["file"], given.get("sheet", "")) if last else None)
    if not (last and any((table.file, table.sheet) == (given["file"], given.get("sheet")) for table in shown)):
        return Question(text, shown)
    return Question(text, shown, asked, _conditions_behind(_as_shown(given, shown), _data(last)["rows"], text))


def _conditions_behind(query: str, rows: list[list[Any]], text: str) -> list[str]:
    """Those of an earlier answer. After "Which shop is best?", "it" is that shop."""
    if not (draft := Draft.of(query)):
        return []
    is_of_one = draft.limit and len(rows) == 1 and draft.labels and rows[0][0] is not None
    if is_of_one and draft.listed[0] == draft.labels[0] != draft.order and _THAT_ONE.search(text):
        value = rows[0][0]
        return [*draft.conditions, f"{draft.listed[0]} = {literal(value) if isinstance(value, str) else value}"]
    return draft.conditions


def _last_query(context: CallContext, turn: Turn) -> tuple[str, Call | None]:
    """The latest message before this one that a query answered, and that query."""
    for earlier in reversed(Timeline(context.events).turns):
        for group in reversed(earlier.groups):
            use = group.calls[0].use
            if use.tool_name == "table_query" and _data(group.calls[0]) and use.seq < turn.said[-1].seq:
                said = [one.text for one in earlier.said if one.seq < use.seq][-1]
                return one_line(said, QUESTION_CHARACTERS), group.calls[0]
    return "", None


async def find(context: CallContext, turn: Turn, question: Question, ask: Aside) -> Step | None:
    """The calls that answer the message. None if the model says that it is about something else."""
    text, tables = question.text, question.tables
    last = _last_query(context, turn)[1] if question.earlier else None
    earlier = (question.earlier, _as_shown(last.use.input, tables)) if last else None
    querying, extras = Querying(context, question, earlier, ask), _extras(text, tables)

    # The table itself rules out some replies: a value, a split, or a column with another or a period is no overview.
    named = sum(2 * bool(column.named) + is_named(name, text) for name, column in question.columns.items())
    others = [] if named + bool(question.periods) > 1 or question.split else [OVERVIEW]
    others += [] if turn.user.attachments and any(table.mentions(text) for table in tables) else [OTHER]
    subject = await ask(*asking.subject_of(text)) if extras and not named else ""
    if OTHER in subject:
        return None
    if SAME in subject and last and not (question.periods or question.split):
        return _again(context, last, extras)
    reply = await querying.reply_to(asking.plainly(question, [] if extras else others)) if text else OVERVIEW
    if not asking.query_in(reply):
        return _overview(turn, question) if OVERVIEW in reply else None

    if not (readings := await querying.readings(reply)):
        names = listed([column.name for table in tables for column in table.columns if not column.formula], 12)
        reason = msg("No query could be written for this. Ask again with the columns' names: {names}.", names)
        return unsure(saying(text), [reason])
    agreed = len(readings) == 2 and agree(readings[0].rows, readings[1].rows)
    # One that is known to have slipped is no rival to one that is not.
    best, *rivals = [one.call for one in readings[: 1 if agreed else 2] if readings[0].slips or not one.slips]
    return Step([("table_query", call) for call in (best | extras, *rivals)], AGREED if agreed else "")


def _again(context: CallContext, last: Call, extras: JsonObject) -> Step:
    """The last result, to be drawn or saved. It is as sure as it was."""
    call = {name: value for name, value in last.use.input.items() if name not in ("chart", "saveAs")}
    thoughts = [event.text for event in context.events if isinstance(event, Thinking) and event.seq < last.use.seq]
    return Step([("table_query", call | extras)], AGREED if thoughts[-1:] == [AGREED] else "")


def _overview(turn: Turn, question: Question) -> Step:
    table = question.tables[0]
    opened = [(call, data) for call in turn.calls if "sheets" in (data := _data(call))]
    pointed = SHEET_BY_PLACE.search(question.text) or is_named(table.sheet, question.text)
    if opened and (not pointed or any(data["sheet"] == table.sheet for _, data in opened)):
        return of_profiles(turn, [call for call, _ in opened])
    return Step([("table_profile", {"file": table.file} | ({"sheet": table.sheet} if pointed else {}))])


def of_profiles(turn: Turn, calls: Sequence[Call]) -> Step:
    say = saying(turn.said[-1].text)
    latest = next((file.name for file in reversed(turn.user.attachments)), "")
    files = [(call.use.input.get("input") or call.use.input).get("file", latest) for call in calls]
    parts = (answers.of_profile(say, file, _data(call)) for file, call in zip(files, calls, strict=True))
    return Step(answer="\n\n".join(parts))


def of_queries(context: CallContext, turn: Turn, question: Question, calls: Sequence[Call]) -> Step:
    say, parts = saying(question.text), []
    columns = [column.facts for column in question.columns.values() if not column.formula]
    for call in calls:
        assert call.finished
        given = call.use.input
        has_others = any(table.sheets > 1 for table in question.tables if table.file == given["file"])
        source = f"{given['file']} › {given['sheet']}" if has_others else given["file"]
        parts.append(answers.of_query(say, given["sql"], call.finished.result, source, columns, brief=len(calls) > 1))
    data, known = _data(calls[0]), [text for table in question.tables for text in table.warnings]
    warnings = data["warnings"][data["truncated"] :]
    usual = [text for text in warnings if any(one in text for one in known)]
    reasons = slips_of(calls[0].use.input, question)
    reasons += dict.fromkeys(_plainly(text, question) for text in warnings if text not in usual)
    thoughts = (event for event in context.events if isinstance(event, Thinking) and event.seq > turn.said[-1].seq)
    if len(parts) > 1:
        reasons.append(msg("The question was read in two ways, which give different results."))
        parts = [say(msg("First reading:")), parts[0], say(msg("Second reading:")), parts[1]]
    elif not any(thought.text == AGREED for thought in thoughts):
        reasons.append(msg("No second query confirms this result."))
    if not (reasons or any(map(any, data["rows"]))):
        reasons.append(msg("Nothing was found, so the question may have been misread."))
    parts += answers.warnings_of(say, usual)
    return unsure(say, reasons, *parts) if reasons else Step(answer="\n\n".join(parts))


def _plainly(warning: str, question: Question) -> str:
    """The reader warns of a sum that may mean nothing. The model is not told, since it would make up a condition."""
    for column in question.columns.values():
        by = [question.columns.get(name.lower()) for name in column.facts.get("onlyBy") or ()]
        if len(by) == 1 and by[0] and by[0].values and column.name in warning:
            told = msg("This takes {name} from rows with different {column} ({values}). Name one to see it alone.")
            return told.format(column.name, by[0].name, listed(by[0].values))
    return warning


def _data(call: Call) -> JsonObject:
    result = call.finished and call.finished.result
    return result.structured_data if result and result.ok and result.render_hints.card == "table" else {}


def _as_shown(call: JsonObject, tables: Sequence[Table]) -> str:
    query, short = call["sql"], {"t": next((one.short for one in tables if one.sheet == call.get("sheet")), "t")}
    for column in (column for table in tables for column in table.columns):
        query = query.replace(column.formula, column.short) if column.formula else query
        short[column.name.lower()] = column.short
    return sql.renamed(query, short)


def _extras(text: str, tables: Sequence[Table]) -> JsonObject:
    extras: JsonObject = {}
    if _CHART.search(text):
        extras["chart"] = next(kind for kind, words in _CHART_KINDS.items() if re.search(words, text, re.I))
    if _SAVE.search(text):
        names = [name for name in _FILE_NAME.findall(text) if all(name not in table.file for table in tables)]
        extras["saveAs"] = names[-1] if names else "result.csv" if "csv" in text.lower().split() else "result.xlsx"
    return extras
