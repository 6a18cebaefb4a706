"""The two guides: one for a model that cannot fetch facts, and one for a model that can only choose and word."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from skillseam.chat.guide import Aside, Cue, Guide, SkillStart, Step
from skillseam.chat.history import View
from skillseam.chat.result_view import assemble, clipped, full_view
from skillseam.chat.shortlist import ShortlistSize
from skillseam.chat.streaming import Reply
from skillseam.chat.turn import Call, CallGroup, Turn
from skillseam.guided import documents, own_steps
from skillseam.guided.offers import browser, http, skills
from skillseam.guided.offers.choosing import tools_for
from skillseam.guided.offers.situation import SKILL_DESCRIPTION, shortlisted
from skillseam.guided.wording import checked, figures_in, how_to_answer
from skillseam.protocol.attachment import Attachment
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.events import ToolFinished
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message, ModelTraits
from skillseam.protocol.result import ToolResult
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext, ToolCatalog
from skillseam.seams.integration import PromptSection
from skillseam.seams.skill_calls import preflight_skill
from skillseam.tools.browser.service import BrowserToolService
from skillseam.tools.documents.service import DocumentToolService
from skillseam.tools.http.service import HttpToolService
from skillseam.tools.skills.service import SkillToolService

MAX_FILES_OPENED = 3
Execute = Callable[..., Awaitable[ToolResult]]
"""Takes the service, and then what its own `execute` takes."""

FOR_READING: dict[type, Execute] = {BrowserToolService: browser.execute}
FOR_SMALL: dict[type, Execute] = {
    **FOR_READING,
    DocumentToolService: documents.execute,
    HttpToolService: http.execute,
    SkillToolService: skills.execute,
}
RESULT_CHARACTERS = 2_000
FIX_CHARACTERS = 100
# A small model on a processor reads some 30 tokens a second, so its history is kept well under its window.
HISTORY_TOKENS = 2_000


class ReadingGuide(Guide):
    """Opens the message's files, and adds the passages that fit its words: the model cannot read on."""

    async def starts(self, context: CallContext, turn: Turn, named: list[SkillStart]) -> list[SkillStart]:
        return named or await _files_to_open(context, turn)

    async def step(self, context: CallContext, turn: Turn, ask: Aside) -> Step | None:
        results = [call.finished.result for call in turn.calls if call.finished] if len(turn.groups) == 1 else []
        read = [one.structured_data for one in results if one.ok and one.render_hints.card == "document"]
        words = one_line(turn.user.text, documents.QUESTION_CHARACTERS)
        calls = [("document_read", {"file": data["file"], "search": words}) for data in read if "next" in data]
        return Step(calls) if calls and words else None

    def tools(self, tools: ToolCatalog) -> ToolCatalog:
        return completing(tools, FOR_READING)


class SmallGuide(ReadingGuide):
    max_steps = 4
    same_failures = 2
    shortlist_size = ShortlistSize(3, SKILL_DESCRIPTION)
    summarises = False  # Too slow at it, and its summary could not be trusted with figures.

    def section(self, section: PromptSection) -> PromptSection:
        return section if section.small_text is None else replace(section, text=section.small_text)

    def view(self, budget: int) -> View:
        return SmallView.within(self.traits, budget)

    async def step(self, context: CallContext, turn: Turn, ask: Aside) -> Step | None:
        return await own_steps.next_step(context, turn, ask)

    async def openings(self, context: CallContext) -> list[list[Message]]:
        return await own_steps.openings(context)

    async def cue(self, context: CallContext, turn: Turn, stop: ErrorInfo | None) -> Cue:
        tools, must_call = await tools_for(context, turn) if self.traits.tools else ([], False)
        if must_call and not stop:
            return Cue(tools, must_call=True)
        return Cue(tools, how_to_answer(turn, may_call=bool(tools) and not stop))

    def tools(self, tools: ToolCatalog) -> ToolCatalog:
        return completing(tools, FOR_SMALL)

    def answer(self, context: CallContext, reply: Reply) -> tuple[str, ErrorInfo | None]:
        """A wrong total is worse than none, and a small model cannot calculate."""
        has_data = context.attachments or any(isinstance(event, ToolFinished) for event in context.events)
        has_figures = figures_in(reply.request.messages[-1].text)
        return checked(reply) if has_data or has_figures else (reply.text, None)


async def _files_to_open(context: CallContext, turn: Turn) -> list[SkillStart]:
    """For each new attachment, the best document skill that takes it and is ready."""
    in_order = (*shortlisted(context, turn), *context.skills)
    skills = [skill for skill in in_order if skill.model_invocable and skill.skill_type == "document"]
    starts = []
    for file in turn.user.attachments[:MAX_FILES_OPENED]:
        for key in (skill.skill_key for skill in skills if file.suffix in skill.supported_file_types):
            if not (await preflight_skill(context, key, {"file": file.name})).blockers:
                why = msg("it reads {name}, so the model gets facts that code computed", file.name)
                starts.append(SkillStart(key, {"file": file.name}, why))
                break
    return starts


def completing(tools: ToolCatalog, ways: Mapping[type, Execute]) -> ToolCatalog:
    listed = {tool.name: tool for tool in tools}
    for tool in tools:
        if execute := ways.get(type(tool.service)):
            service: Any = _Completing(tool.service, execute)
            listed[tool.name] = replace(tool, service=service)
    return ToolCatalog(listed)


class _Completing:
    """The service in all but `execute`, so its input is checked and its policy consulted first, as ever."""

    def __init__(self, service: object, execute: Execute) -> None:
        self._service = service
        self.execute = partial(execute, service)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)


class SmallView(View):
    """History as a small model reads it: digests for results, and none of its own bad arguments."""

    @classmethod
    def within(cls, traits: ModelTraits, budget: int) -> View:
        size = min(RESULT_CHARACTERS, budget)
        return cls(traits, budget, min(HISTORY_TOKENS, budget), size, instruction_limit=None, recap_size=size)

    def result(self, finished: ToolFinished, limit: int) -> str:
        return clipped(_brief(finished.result), limit)

    def _chosen(self, turn: Turn) -> list[CallGroup]:
        """It would dwell on a bad call that it has since mended."""
        groups = super()._chosen(turn)
        kept = [group for group in groups if group is groups[-1] or not all(map(_was_refused, group.calls))]
        return [replace(group, calls=list(map(_shown, group.calls))) for group in kept] if self.traits.tools else kept

    def _file(self, attachment: Attachment) -> str:
        return attachment.name

    def _offer(self, turn: Turn, seen: dict[str, str]) -> str:
        """It reads of skills in its tool list."""
        return ""


def _brief(result: ToolResult) -> str:
    if result.digest is not None:
        # A digest says what the summary does, and such a model pays for every word.
        return assemble(result.model_copy(update={"summary": ""}) if result.digest else result, result.digest)
    if result.error and result.error.code == "invalid_input" and len(result.error.fix) > FIX_CHARACTERS:
        return f"{result.status}: {result.error.message}"  # It would copy from a long fix, and invent the rest.
    return full_view(result)


def _shown(call: Call) -> Call:
    """Shown its own bad arguments, it sends them again."""
    return replace(call, use=call.use.model_copy(update={"input": {}})) if _was_refused(call) else call


def _was_refused(call: Call) -> bool:
    error = call.finished.result.error if call.finished else None
    return error is not None and error.code == "invalid_input"
