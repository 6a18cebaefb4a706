"""Which steps of a small model's turn code takes: questions about files, and telling of a call that was blocked."""

import asyncio
import threading
from contextlib import suppress

from skillseam.chat.guide import Aside, Step
from skillseam.chat.turn import Call, Turn
from skillseam.guided import documents
from skillseam.guided.offers.workspace import is_document, names_pages
from skillseam.guided.tables import asking
from skillseam.guided.tables import steps as tables
from skillseam.guided.tables.schema import Table, created, tables_in
from skillseam.guided.wording import saying
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message
from skillseam.readers.tables.model import PACKED_SUFFIXES, TABLE_SUFFIXES
from skillseam.seams.context import CallContext

FILES_ASKED = 3
AHEAD_BYTES = 2_000_000
"""A larger file takes too long to open before it is asked about."""
AHEAD_SECONDS = 10
"""A small file may unpack to a huge one."""
_opening_ahead = threading.Lock()
_TABLE_SUFFIXES = (*TABLE_SUFFIXES, *PACKED_SUFFIXES, ".json")
_READERS = ("table_query", "table_profile", "document_read")


async def openings(context: CallContext) -> list[list[Message]]:
    """Reading a table's columns takes such a model longer than writing a query, and it can be done first."""
    sheets = [file for file in context.attachments if file.suffix in _TABLE_SUFFIXES and file.size < AHEAD_BYTES]
    found = await _opened_ahead(context, sheets[-1].name) if sheets else []
    return [asking.OPENING, documents.SORTING, *(asking.request(created(one, ""), None, "") for one in found[:1])]


async def _opened_ahead(context: CallContext, file: str) -> list[Table]:
    """One at a time, since every user's turns need the same few readers."""
    if _opening_ahead.acquire(blocking=False):
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(AHEAD_SECONDS):
                    return await tables_in(context, file, "")
        finally:
            _opening_ahead.release()
    return []


async def next_step(context: CallContext, turn: Turn, ask: Aside) -> Step | None:
    text = turn.said[-1].text
    calls = [call for call in turn.groups[-1].calls if call.use.seq > turn.said[-1].seq] if turn.groups else []
    if failure := _failure(text, calls):
        return failure
    results = [call.finished.result for call in calls if call.finished and call.finished.result.ok]
    if turn.model_steps or (results and not any(one.render_hints.card in ("table", "document") for one in results)):
        return None
    calls = [call for call in calls if call.finished and call.finished.result.ok]
    done = calls[0].use.tool_name if calls else ""
    if done == "table_profile":
        return tables.of_profiles(turn, calls)
    if done == "document_read":
        return await documents.answer(text, calls, ask) if "search" in calls[0].use.input else None

    files = list(reversed(context.attachments))
    files = [file for file in files if file.name in text] or list(turn.user.attachments) or files
    texts = [file.name for file in files if is_document(file) and context.tools.get("document_read")][:FILES_ASKED]
    sheets = [file.name for file in files if file.suffix in _TABLE_SUFFIXES][:FILES_ASKED]
    question = await tables.question_about(context, turn, sheets)
    if done == "table_query":
        return tables.of_queries(context, turn, question, calls) if question else None
    is_about_table = question and (files[0].name in sheets or any(table.mentions(text) for table in question.tables))
    if question and (is_about_table or not texts) and (step := await tables.find(context, turn, question, ask)):
        return step
    return await documents.find(text, texts, ask) if texts and not names_pages(text) else None


def _failure(text: str, calls: list[Call]) -> Step | None:
    """A fault that the model cannot mend is told as it is written, with its fix."""
    faults = []
    for call in calls:
        result = call.finished and call.finished.result
        is_final = call.use.started_by == "planner" and call.use.tool_name in _READERS
        is_blocked = result and result.status.startswith("blocked_missing")
        if not (result and result.error and (is_final or is_blocked)):
            return None
        faults.append(msg("That could not be done. {message} {fix}", result.error.message, result.error.fix))
    return Step(answer="\n\n".join(map(saying(text), faults)).strip()) if faults else None
