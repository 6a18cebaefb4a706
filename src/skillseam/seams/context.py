"""What one call may know and do, and the tools and skills in its view.

They share a module because each refers to the other: a service is handed a context, which lists the services.
"""

from __future__ import annotations

import difflib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, Protocol

from skillseam.protocol.attachment import Attachment
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import Remedy, SkillseamError
from skillseam.protocol.events import StoredEvent
from skillseam.protocol.messages import joined, msg, on_page
from skillseam.protocol.model import ModelTraits, ToolSchema
from skillseam.protocol.permission import Ask
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.definitions import SeamProvider, Signature
from skillseam.seams.guarded import is_available, run_guarded
from skillseam.seams.masking import ANY_MASK, Masker, mask_refused, masks_in
from skillseam.seams.ports import Grants, PassingGrants, Ports
from skillseam.seams.registry import GLOBAL

DEFAULT_USER = "local"
MAX_CALL_DEPTH = 8
NeedCheck = Callable[["CallContext", Capability], Iterable[Problem]]


@dataclass(frozen=True)
class Keeping:
    """Where and within what limits the earlier versions of a user's files are kept."""

    folder: Path | None = None
    """The user's own, which their conversations share. With none, a conversation keeps all by itself."""
    set_aside: Path | None = None
    """For what an undo takes out of a bound folder."""
    most_bytes: int = 2048 << 20
    seconds: float = 30 * 86_400


@dataclass(frozen=True)
class Workspace:
    root: Path
    """The working folder."""
    private: Path
    """Our own state for this conversation. No command can reach it, but for `tmp`."""
    bound: bool = False
    """The root is the user's own folder, and not one that we made."""
    state: Path | None = None
    """All our own state. It stays out of reach even where a bound or granted folder holds it."""
    read_only: bool = False
    """Tools and commands change no file but in `tmp` and a skill's own home."""
    keeping: Keeping = field(default_factory=Keeping)

    @cached_property
    def tmp(self) -> Path:
        """What the conversation's commands see as `/tmp`."""
        return self.private / "tmp"

    @property
    def outputs(self) -> Path:
        """The whole of each long output. Tools and commands can read it, but not change it."""
        return self.private / "outputs"

    @property
    def pictures(self) -> Path:
        """Pages and figures that were drawn from documents, for a model that can see."""
        return self.private / "pictures"

    def __fspath__(self) -> str:
        return str(self.root)


class ToolService(SeamProvider, Protocol):
    """Optional:

    - `apply_policy(context, tool_name, args)`, plain or async: None lets the call run; a ToolResult takes its place.
    - async `prepare(scope)`: runs before a turn's tools are frozen, for a service that must fetch its list. Each
      ErrorInfo that it returns is shown to the user as a notice.
    - `for_user(user) -> ToolService`: the service to list and call for this user, where users have different tools.
    - `why_absent(tool_name) -> ErrorInfo | None`: why it does not list a tool that it otherwise would.
    - `runs_alone(tool_name) -> bool`: true for a tool with effects that a neighbouring call may depend on.
    - `resumes(context, tool_name, args) -> bool`: true for a call that repeats nothing if made again after a crash.
    - `acts_as(context, tool_name, args)`: the skill for a call to act as, or None; the last one used is in `context`.
    - `resolves_masks(tool_name) -> bool`: true for a tool that deals with masks in its input. Any other is refused one.
    - `small_schema(scope, situation)`, plain or async: the few short schemas that a plugin offers a small model now.
    """

    def schema(self, scope: str) -> Sequence[ToolSchema]: ...

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult: ...


class CallWrapper(Protocol):
    """Stands around every call but those that a tool makes itself."""

    @property
    def id(self) -> str: ...

    async def around(
        self,
        context: CallContext,
        tool_name: str,
        args: JsonObject,
        run: Callable[[CallContext], Awaitable[ToolResult]],
    ) -> ToolResult: ...


@dataclass(frozen=True)
class SkillRequest:
    skill_id: str
    """The key under which the service itself listed the skill."""
    capability: Capability
    input: JsonObject = field(default_factory=dict)
    """The adapter's input. `arguments` holds the user's words after `/name`."""
    named_only: bool = False
    """The user only named the skill; no model chose this input."""
    blockers_only: bool = False
    """A preflight may leave out the problems that do not block."""


class SkillService(SeamProvider, Protocol):
    """Optional: async `preflight(context, request) -> Preflight`, and `apply_policy` as on a ToolService.

    With `edition(capability, arguments) -> Edition`, and its name as `skillEdition` in what `invoke` gives, a chat
    that has loaded a skill is given its instructions again when they change.
    """

    async def catalog(self, scope: str) -> Sequence[Capability]: ...

    async def describe(self, scope: str, skill_id: str) -> str | None:
        """The skill's full instructions."""

    async def invoke(self, context: CallContext, request: SkillRequest) -> ToolResult: ...


@dataclass(frozen=True)
class ListedTool(Signature):
    service: ToolService

    @property
    def runs_alone(self) -> bool:
        check = getattr(self.service, "runs_alone", None)
        return bool(check and check(self.name))

    def resumes(self, context: CallContext, args: JsonObject) -> bool:
        check = getattr(self.service, "resumes", None)
        return bool(check and check(context, self.name, args))

    @property
    def resolves_masks(self) -> bool:
        check = getattr(self.service, "resolves_masks", None)
        return bool(check and check(self.name))


class ToolCatalog:
    def __init__(self, tools: Mapping[str, ListedTool] | None = None, services: Sequence[ToolService] = ()) -> None:
        self._explainers = [explain for service in services if (explain := getattr(service, "why_absent", None))]
        # In name order, so that the list that a model sees does not depend on the order of registration.
        self._tools = dict(sorted((tools or {}).items()))

    def __iter__(self) -> Iterator[ListedTool]:
        return iter(self._tools.values())

    @cached_property
    def schemas(self) -> list[ToolSchema]:
        return [tool.schema for tool in self]

    def get(self, name: str) -> ListedTool | None:
        return self._tools.get(name)

    async def execute(self, context: CallContext, name: str, args: JsonObject) -> ToolResult:
        tool = self._tools.get(name)
        if tool is None or not is_available(tool.service, context.scope):
            return self._unknown(context, name)

        try:
            given = tool.given(args)
        except SkillseamError as fault:
            return ToolResult.from_error(fault)
        if not tool.resolves_masks and (mask := _mask_in(given, context)):
            return ToolResult.from_error(mask_refused(mask))
        return await _within(() if context.depth else context.wrappers, tool, given, context)

    def _unknown(self, context: CallContext, name: str) -> ToolResult:
        if fault := next(filter(None, (explain(name) for explain in self._explainers)), None):
            return ToolResult(ok=False, summary=fault.message, error=fault)
        if skill := context.skills.find(name):
            fix = msg('{name} is a skill. Call skill_use with {{"skill": "{skill_key}"}}.', name, skill.skill_key)
        else:
            others = [other for other in self._tools if other != name]
            close = difflib.get_close_matches(name, others) or others
            fix = msg("Use one of: {matches}.", ", ".join(close) or msg("none"))
        return ToolResult.failure("tool", "tool_unknown", msg("There is no tool named {name!r} here.", name), fix)


async def _within(wrappers: Sequence[CallWrapper], tool: ListedTool, args: JsonObject, own: CallContext) -> ToolResult:
    if wrappers:
        return await wrappers[0].around(own, tool.name, args, partial(_within, wrappers[1:], tool, args))
    return await run_guarded(
        tool.service, "tool", own, tool.name, args, lambda: tool.service.execute(own, tool.name, args)
    )


def _mask_in(args: JsonObject, context: CallContext) -> str | None:
    """`[masked]` alone is ordinary text, until the model has seen a mask that it could be short for."""
    masks = masks_in(args, ANY_MASK)
    return masks[0] if masks and (masks_in(args) or masks_in(context.events)) else None


@dataclass(frozen=True, slots=True)
class ListedSkill:
    capability: Capability
    service: SkillService
    skill_id: str
    enabled: bool = True


class SkillCatalog:
    """Iterating gives the enabled skills; `listed` has the disabled ones too."""

    def __init__(self, listed: Mapping[str, ListedSkill] | None = None, check_needs: NeedCheck | None = None) -> None:
        self.listed = dict(listed or {})
        self.check_needs = check_needs

    def __iter__(self) -> Iterator[Capability]:
        return (entry.capability for entry in self.listed.values() if entry.enabled)

    @cached_property
    def by_name(self) -> dict[str, ListedSkill]:
        """Keys and display names without case; a name that several share goes to the nearest."""
        names = {key.casefold(): entry for key, entry in reversed(self.listed.items())}
        for entry in self.listed.values():
            names.setdefault(entry.capability.display_name.casefold(), entry)
        return names

    def admit(self, entry: ListedSkill) -> None:
        """The one change that a frozen catalog takes: a skill that the user has just agreed to add or replace."""
        self.listed = self.listed | {entry.capability.skill_key: entry}
        self.__dict__.pop("by_name", None)

    def entry(self, name: str) -> ListedSkill | None:
        plain = name.strip().lstrip("/$@").casefold()
        return self.listed.get(name) or self.by_name.get(plain) or self._of_plugin(*plain.rpartition(":")[::2])

    def _of_plugin(self, plugin: str, name: str) -> ListedSkill | None:
        """Other products write `plugin:skill`. Among namesakes, it is the one in that plugin's folder."""
        if not (plugin and (nearest := self.by_name.get(name))):
            return None
        folders = ((entry, Path((entry.capability.path or "").casefold())) for entry in self.listed.values())
        return next((entry for entry, folder in folders if folder.name == name and plugin in folder.parts), nearest)

    def find(self, name: str) -> Capability | None:
        entry = self.entry(name)
        return entry.capability if entry and entry.enabled else None

    def require(self, name: str, *, even_disabled: bool = False) -> ListedSkill:
        entry = self.entry(name)
        if entry and (entry.enabled or even_disabled):
            return entry
        if entry:
            key = entry.capability.skill_key
            message, remedy = msg("The skill {key} is disabled.", key), Remedy(action="enable", skill_key=key)
            fix = on_page(msg("Run `skillseam skills enable {key}`.", key), msg("Enable it on the Skills page."))
            raise SkillseamError("skill", "skill_not_visible", message, fix, remedies=(remedy,))
        listing = msg("`skillseam skills list` shows what is found; SKILLSEAM_SKILLS_PATH says where to look.")
        fix = on_page(listing, msg("The Skills page lists what is installed."))
        if close := difflib.get_close_matches(name, [skill.skill_key for skill in self], n=3):
            fix = msg("Did you mean {name}?", joined(msg(" or "), close)) + " " + fix
        raise SkillseamError("skill", "skill_not_visible", msg("There is no skill named {name!r} here.", name), fix)


def _current_folder() -> Workspace:
    return Workspace(Path.cwd(), Path.cwd() / ".skillseam", bound=True)


@dataclass(frozen=True)
class Resumed:
    ask: Ask
    answer: Literal["yes", "no", "unasked"]
    """`unasked` if nobody could be asked, or it is not this user's to approve."""
    said: str = ""


@dataclass(frozen=True)
class Task:
    text: str
    skills: Sequence[str] | None = None
    """None for all that the parent has."""
    agent: str | None = None


class Delegate(Protocol):
    @property
    def depth(self) -> int:
        """0, but in a subagent."""

    async def run(self, context: CallContext, task: Task) -> ToolResult:
        """To the subagent's answer, or to its next question. The same call always finds the same subagent."""


@dataclass(frozen=True)
class CallContext:
    scope: str = GLOBAL
    user: str = DEFAULT_USER
    call_id: str = ""
    workspace: Workspace = field(default_factory=_current_folder)
    attachments: Sequence[Attachment] = ()
    """All of the conversation's, oldest first."""
    skill: Capability | None = None
    """The one skill that this call acts as."""
    grants: Grants = field(default_factory=PassingGrants)
    answer: str | None = None
    """The user's reply, when this call runs again after asking in words."""
    model: ModelTraits | None = None
    """None outside chat."""
    turn: int = 0
    """The `seq` of the message that began this turn; 0 outside chat."""
    events: Sequence[StoredEvent] = ()
    all_events: Callable[[], Awaitable[Sequence[StoredEvent]]] | None = None
    """Reads the compacted turns too."""
    tools: ToolCatalog = field(default_factory=ToolCatalog)
    skills: SkillCatalog = field(default_factory=SkillCatalog)
    wrappers: Sequence[CallWrapper] = ()
    stdin: Path | None = None
    """A file among the workspace's `outputs`, which a command is to read as its input."""
    masker: Masker = field(default_factory=Masker)
    on_status: Callable[[str], None] | None = None
    depth: int = 0
    conversation: str = ""
    """The key of the conversation, or of an MCP host's session. Without one, no process outlasts its call."""
    localhost: Ports | None = None
    delegate: Delegate | None = None
    """None outside chat."""
    resumed: Resumed | None = None
    """Set when this call asked with `begun`, and runs again with the answer."""
    keep: Callable[[ToolResult], None] = lambda _: None
    """A call that is being cancelled passes what it has done so far, which its result then holds."""

    def emit(self, text: str) -> None:
        """Show progress while the call runs. Call it from the event loop's thread, with whole lines."""
        if self.on_status:
            self.on_status(text)

    async def call_tool(self, tool_name: str, args: JsonObject) -> ToolResult:
        """Call another tool as the same skill, under the same checks. Return a result that has an `ask` as it is."""
        if self.depth >= MAX_CALL_DEPTH:
            message = msg("Tools called each other more than {depth} deep.", MAX_CALL_DEPTH)
            return ToolResult.failure("tool", "runtime_failed", message, msg("Look for a tool that calls itself."))
        return await self.tools.execute(replace(self, depth=self.depth + 1), tool_name, args)
