"""Where a turn stands, worked out from its events alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from skillseam.protocol.attachment import Attachment
from skillseam.protocol.events import (
    Answer,
    Assistant,
    Compaction,
    Ending,
    Failed,
    Notice,
    ProcessEnded,
    Question,
    Steer,
    StoredEvent,
    Thinking,
    ToolFinished,
    ToolStarted,
    ToolUse,
    Undone,
    User,
)
from skillseam.protocol.result import ToolResult

SKILL_TOOL = "skill_use"


@dataclass
class Call:
    use: ToolUse
    state: Literal["ready", "started", "waiting", "done"] = "ready"
    question: Question | None = None
    settled_by: str | None = None
    """The answer to another call's question, if that allowed all that this one waits for."""
    exchanges: list[tuple[Question, str]] = field(default_factory=list)
    finished: ToolFinished | None = None
    so_far: ToolResult | None = None
    """What it had done when it asked, or when it was stopped."""


@dataclass
class CallGroup:
    """The calls that were decided together."""

    remark: str = ""
    calls: list[Call] = field(default_factory=list)
    news: list[ProcessEnded] = field(default_factory=list)
    """What came before the next step."""
    steers: list[Steer] = field(default_factory=list)

    @property
    def by_planner(self) -> bool:
        return self.calls[0].use.started_by == "planner"


@dataclass
class Turn:
    user: User
    shortlist: Thinking | None = None
    groups: list[CallGroup] = field(default_factory=list)
    unfinished_text: str = ""
    ending: Ending | None = None
    met_limit: bool = False
    news: list[ProcessEnded] = field(default_factory=list)
    """What came since the turn before, and before the model's first step."""
    steers: list[Steer] = field(default_factory=list)
    """Likewise."""
    undos: list[tuple[Undone, User | None]] = field(default_factory=list)
    """Those made just before its message, each with the message of the turn that it names, if that is still held."""
    is_undone: bool = False

    @classmethod
    def open_in(cls, events: Sequence[StoredEvent]) -> "Turn | None":
        for start in range(len(events) - 1, -1, -1):
            if isinstance(events[start], Ending):
                return None
            if isinstance(events[start], User):
                return Timeline(events[start:]).open_turn
        return None

    @property
    def calls(self) -> list[Call]:
        return [call for group in self.groups for call in group.calls]

    @property
    def latest_step(self) -> "CallGroup | Turn":
        """Or the turn itself, before the model's first."""
        return self.groups[-1] if self.groups and not self.groups[-1].by_planner else self

    @property
    def said(self) -> list[User | Steer]:
        return [self.user, *self.steers, *(steer for group in self.groups for steer in group.steers)]

    @property
    def model_steps(self) -> int:
        return sum(not group.by_planner for group in self.groups)

    @property
    def questions(self) -> list[Question]:
        """Those that still wait for an answer."""
        return [call.question for call in self.calls if call.question and call.state == "waiting"]

    @property
    def question(self) -> Question | None:
        return next(iter(self.questions), None)

    @property
    def implied_answers(self) -> list[Answer]:
        """To the waiting questions that the user has answered in answering another."""
        waiting = (call for call in self.calls if call.state == "waiting")
        return [Answer(tool_call_id=one.use.tool_call_id, text=one.settled_by) for one in waiting if one.settled_by]

    @property
    def can_go_on(self) -> bool:
        """It ended with its work half done."""
        has_worked = self.user.goes_on or any(call.finished for call in self.calls)
        return self.met_limit or (isinstance(self.ending, Failed) and has_worked)

    @property
    def is_suspended(self) -> bool:
        """Nothing can happen until a question is answered."""
        return {call.state for call in self.calls} - {"done"} == {"waiting"}


class Timeline:
    """Events and the turns that they make, worked out once, as each event comes. Only the last turn changes."""

    def __init__(self, events: Iterable[StoredEvent] = (), last_seq: int = 0) -> None:
        self.events: list[StoredEvent] = []
        self.turns: list[Turn] = []
        self.compaction: Compaction | None = None
        self.last_seq = last_seq
        self._calls: dict[str, Call] = {}
        self._news: list[ProcessEnded] = []
        self._undos: list[tuple[Undone, User | None]] = []
        for event in events:
            self.add(event)

    @property
    def open_turn(self) -> Turn | None:
        return self.turns[-1] if self.turns and self.turns[-1].ending is None else None

    def add(self, event: StoredEvent) -> None:
        if isinstance(event, User):
            self.turns.append(Turn(event, news=self._news, undos=self._undos))
            self._calls, self._news, self._undos = {}, [], []
        elif isinstance(event, ProcessEnded):
            (turn.latest_step.news if (turn := self.open_turn) else self._news).append(event)
        elif isinstance(event, Undone):
            undone = next((turn for turn in self.turns if turn.user.seq == event.turn), None)
            self._undos.append((event, undone.user if undone else None))
            if undone:
                undone.is_undone = not event.redo
        elif isinstance(event, Compaction):
            self.compaction = event
        elif self.turns:
            self._add_to(self.turns[-1], event)
        self.events.append(event)
        self.last_seq = max(self.last_seq, event.seq)

    def forget_before(self, seq: int) -> None:
        self.events[:] = [event for event in self.events if event.seq >= seq]
        self.turns[:] = [turn for turn in self.turns if turn.user.seq >= seq]

    def _add_to(self, turn: Turn, event: StoredEvent) -> None:
        if isinstance(event, ToolUse):
            if not isinstance(self.events[-1], ToolUse):
                turn.groups.append(CallGroup(turn.unfinished_text))
                turn.unfinished_text = ""
            self._calls[event.tool_call_id] = Call(event)
            turn.groups[-1].calls.append(self._calls[event.tool_call_id])
        elif isinstance(event, ToolStarted | Question | Answer | ToolFinished):
            _advance(call := self._calls[event.tool_call_id], event)
            if isinstance(event, Answer) and call.question:
                _settle(turn.groups[-1], call.question, event.text)
        elif isinstance(event, Thinking) and event.source == "planner":
            turn.shortlist = turn.shortlist or event
        elif isinstance(event, Steer):
            turn.latest_step.steers.append(event)
        elif isinstance(event, Notice) and event.error.code == "step_limit":
            turn.met_limit = True
        elif isinstance(event, Assistant):
            turn.unfinished_text = event.text
        elif isinstance(event, Ending):
            turn.ending = event


def _advance(call: Call, event: ToolStarted | Question | Answer | ToolFinished) -> None:
    if isinstance(event, ToolStarted):
        call.state = "started"
    elif isinstance(event, Question):
        call.state, call.question, call.so_far, call.settled_by = "waiting", event, event.so_far, None
    elif isinstance(event, ToolFinished):
        call.state, call.finished = "done", event
    elif call.question:
        call.state = "ready"
        call.exchanges.append((call.question, event.text))


def _settle(group: CallGroup, answered: Question, answer: str) -> None:
    for call in group.calls:
        if call.state == "waiting" and call.question and answered.settles(call.question, answer):
            call.settled_by = answer


def skills_in_use(events: Sequence[StoredEvent]) -> list[str]:
    """The skills that calls have acted as without being blocked, latest first."""
    return list(origins_in_use(events))


def origins_in_use(events: Sequence[StoredEvent]) -> dict[str, str | None]:
    """For each of the skills in use, which skill had its key then, if the call says."""
    origins: dict[str, str | None] = {}
    ran: set[str] = set()
    for event in reversed(events):
        if isinstance(event, ToolFinished) and event.status in ("ok", "failed"):
            if not (event.result.error and event.result.error.code == "skill_not_visible"):
                ran.add(event.tool_call_id)
        elif isinstance(event, ToolUse) and event.skill_key and event.tool_call_id in ran:
            origins.setdefault(event.skill_key, event.skill_origin)
    if compaction := last_compaction(events):
        for key in compaction.skills_in_use:
            origins.setdefault(key, compaction.skill_origins.get(key))
    return origins


def skills_started_by_user(events: Sequence[StoredEvent]) -> set[str]:
    """Each by its origin, or by its key where the call names no origin."""
    compaction = last_compaction(events)
    uses = (event for event in events if isinstance(event, ToolUse) and event.started_by == "planner")
    started = {use.skill_origin or use.skill_key for use in uses if use.skill_key}
    return started.union(compaction.skills_started_by_user if compaction else ())


def attachments_in(events: Sequence[StoredEvent]) -> list[Attachment]:
    compaction = last_compaction(events)
    sent = [file for event in events if isinstance(event, User | Steer) for file in event.attachments]
    return [*(compaction.attachments if compaction else ()), *sent]


def last_compaction(events: Sequence[StoredEvent]) -> Compaction | None:
    return next((event for event in reversed(events) if isinstance(event, Compaction)), None)


def told_in(events: Sequence[StoredEvent]) -> set[str]:
    compaction = last_compaction(events)
    told = {event.error.message for event in events if isinstance(event, Notice) and event.level == "info"}
    return told.union(compaction.told if compaction else ())


def attachments_now(events: Sequence[StoredEvent], root: Path) -> list[Attachment]:
    """A file sent twice counts once, at its later place. Paths come from names, so a moved home still works."""
    files: dict[str, Attachment] = {}
    for file in attachments_in(events):
        files.pop(file.name, None)
        files[file.name] = file.model_copy(update={"path": str(root / file.name)})
    undone = {name for event in events if isinstance(event, Undone) for name in event.removed}
    return [file for name, file in files.items() if name not in undone or (root / name).exists()]
