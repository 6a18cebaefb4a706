"""`schedule`: adds a schedule once the user has seen what it sends and when, and lists and removes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skillseam.chat.naming import check_slash_command
from skillseam.conversations.schedules import timing
from skillseam.conversations.schedules.book import Book
from skillseam.net.untrusted import disarm
from skillseam.protocol.events import Answer, User
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.store.conversations import ConversationSpec
from skillseam.store.schedules import Schedule
from skillseam.tools.consent import asking, is_allowed, knows_only_the_user

LONGEST_TEXT = 8_000
"""An approval shows all of it."""

_TEXT = {"type": "string"}
_SCHEMA = function_schema(
    "schedule",
    "Send text to a new conversation on a cron, or once at an ISO time. list also gives the time now.",
    {"action": {"enum": ["add", "list", "remove"]}} | dict.fromkeys(("name", "text", "cron", "at", "timeZone"), _TEXT),
    ["action"],
)


@dataclass(eq=False)
class ScheduleToolService:
    id = "skillseam:schedules"
    description = "Keeps schedules"

    book_of: Callable[[str], Book]

    def schema(self, scope: str) -> Sequence[ToolSchema]:
        return [_SCHEMA]

    def small_schema(self, scope: str, situation: object) -> Sequence[ToolSchema]:
        """Such a model cannot be trusted to write a timing. Its user has the page and the command."""
        return []

    def runs_alone(self, tool_name: str) -> bool:
        return True

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        book, name = self.book_of(context.user), args.get("name", "").strip()
        if args["action"] == "add":
            return await self._add(context, book, name, args)
        if args["action"] == "remove":
            question = msg("Remove the schedule {name}?", (await book.known(name)).name)
            if not (knows_only_the_user(context) or is_allowed(context, tool_name)):
                return asking(tool_name, question, msg("Remove it on the Schedules page, or by the command."))
            await book.remove(name)
            return ToolResult(ok=True, summary=msg("Removed the schedule {name}.", name))
        zone = _zone(context, args)
        rows = [
            {"name": one.name, "when": one.when, "nextRun": _next(one), "text": one_line(one.text, 300)}
            | {"lastRun": one.runs[0].state if one.runs else None}
            for one in await book.list()
        ]
        now = f"{timing.now().astimezone(timing.zone_of(zone)):%a %Y-%m-%d %H:%M}"
        summary = msg("Schedules: {n}. It is now {now} ({zone}).", len(rows), now, zone)
        return ToolResult(ok=True, summary=summary, structured_data={"schedules": rows})

    async def _add(self, context: CallContext, book: Book, name: str, args: JsonObject) -> ToolResult:
        text = context.masker.text(disarm(args.get("text", "")))
        if len(text) > LONGEST_TEXT:
            message = msg("The message has {n:,} characters; the limit is {n2:,}.", len(text), LONGEST_TEXT)
            return ToolResult.failure("tool", "too_large", message, msg("Put long instructions in a skill."))
        # Its runs get this conversation's choices, and so no more than its rights.
        choices = await book.stores.run(book.stores.conversations.spec, context.conversation)
        choices = choices or ConversationSpec(context.user, "")
        was_asked = any(isinstance(one, Answer) and one.tool_call_id == context.call_id for one in context.events)
        zone = _zone(context, args)
        schedule = await book.stores.run(
            book.checked, name, text, args.get("cron"), args.get("at"), zone, choices, may_be_late=was_asked
        )
        check_slash_command(schedule.text, context.skills)
        when = timing.in_words(schedule)
        details = {"name": name, "when": when, "nextRun": _next(schedule), "text": schedule.text}
        details |= {"workspace": schedule.workspace}
        if not is_allowed(context, "schedule"):
            replaces = name in await book.names()
            lines = [
                msg("Replace the schedule {name}?", name) if replaces else msg("Add the schedule {name}?", name),
                msg("{when}. The first run is at {time}.", when, _next(schedule)),
                msg("It works in {folder}.", schedule.workspace) if schedule.workspace else "",
                msg("Each run sends: {text}", schedule.text),
            ]
            fix = msg("Add it on the Schedules page, or with `skillseam schedules add`.")
            question = joined("\n", filter(None, lines))
            return asking("schedule", question, fix, view="schedule", details=details | {"replaces": replaces})
        await book.save(schedule)
        summary = msg("Scheduled {name}. It runs while the server does.", name)
        return ToolResult(ok=True, summary=summary, structured_data=details, render_hints=RenderHints(view="schedule"))


def _zone(context: CallContext, args: JsonObject) -> str:
    said = (event.time_zone for event in reversed(context.events) if isinstance(event, User))
    return args.get("timeZone") or timing.own_zone(next(filter(None, said), None))


def _next(schedule: Schedule) -> str | None:
    return timing.shown(schedule.next_run, schedule.time_zone) if schedule.next_run else None
