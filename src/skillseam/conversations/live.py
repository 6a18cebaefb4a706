"""Brings each reader a conversation's events: the stored ones, then the live ones, with none lost or repeated."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self, TypeVar
from weakref import WeakValueDictionary

from skillseam.protocol.capability import Capability
from skillseam.protocol.events import (
    ConversationsChanged,
    Delta,
    Ending,
    Event,
    LiveEvent,
    ModelsChanged,
    ModelUsage,
    Notice,
    ProcessesChanged,
    ProcessInfo,
    Progress,
    Queued,
    SkillsChanged,
    Stored,
    StoredEvent,
    Synced,
    ToolStatus,
)
from skillseam.protocol.shape import Shape
from skillseam.store.conversations import ConversationSpec
from skillseam.store.inbox import Inbox
from skillseam.store.stores import Stores
from skillseam.system.tasks import running_loop

EVERYONE = "everyone"
MOST_UNREAD = 5_000
STATUS_LINES_KEPT = 200
MOST_IN_PROGRESS = 10_000
"""Some turns' ends are never heard: a question that nobody answers, or a turn that another worker takes up."""


class Appended(Shape):
    """Events are stored up to `seq`. It stands for them between processes, which read them from the transcript."""

    type: Literal["appended"] = "appended"
    seq: int
    in_order: bool = False
    """It comes among the turn's live events, and was not found by looking."""
    ends: bool = False
    voids: bool = False
    """It takes the place of the text streamed so far."""

    @classmethod
    def of(cls, event: StoredEvent) -> Self:
        keeps_text = isinstance(event, ModelUsage) or (isinstance(event, Notice) and not event.restart)
        return cls(seq=event.seq, in_order=True, ends=isinstance(event, Ending), voids=not keeps_text)


Published = Event | Appended
State = TypeVar("State", Queued, ProcessesChanged)


def topic_of(user: str) -> str:
    """A conversation's topic is its key."""
    return f"user:{user}"


def skills_changed(before: Mapping[str, Capability], now: Mapping[str, Capability]) -> SkillsChanged:
    return SkillsChanged(
        added=tuple(key for key in now if key not in before),
        removed=tuple(key for key in before if key not in now),
        # Of thousands, nearly all are the very same object, and that test is quick.
        changed=tuple(
            key for key, skill in now.items() if (old := before.get(key, skill)) is not skill and old != skill
        ),
    )


class Subscription:
    def __init__(self) -> None:
        self._unread: deque[Published] = deque()
        self._ready = asyncio.Event()
        self._behind = False
        self._list_change_unread = False
        self.closed = False

    def put(self, event: Published) -> None:
        if len(self._unread) >= MOST_UNREAD:
            self.lose()
        if type(event) is ConversationsChanged:
            # One is as good as many, and every turn of a user sends these to each of that user's readers.
            if self._list_change_unread:
                return
            self._list_change_unread = True
        self._unread.append(event)
        self._ready.set()

    def lose(self) -> None:
        self.reset()
        self._behind = True
        self._ready.set()

    def reset(self) -> None:
        self._unread.clear()
        self._list_change_unread = False
        self._behind = self.closed

    async def get(self) -> Published | None:
        """None when events were lost, as to a slow reader. Unless it is `closed`, `reset` and read the transcript."""
        while not (self._unread or self._behind):
            self._ready.clear()
            await self._ready.wait()
        event = None if self._behind else self._unread.popleft()
        if type(event) is ConversationsChanged:
            self._list_change_unread = False
        return event


@dataclass
class _InProgress:
    deltas: list[Delta] = field(default_factory=list)
    statuses: deque[ToolStatus] = field(default_factory=lambda: deque(maxlen=STATUS_LINES_KEPT))
    progress: Progress | None = None
    seq: int | None = None


@dataclass
class _Readings:
    begun: int = 0
    published: int = 0


class LiveEvents:
    def __init__(self) -> None:
        self._subscribers: dict[str, set[Subscription]] = {}
        self._in_progress: dict[str, _InProgress] = {}
        self._readings: WeakValueDictionary[tuple[str, type], _Readings] = WeakValueDictionary()
        self._beginning = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        """That of its readers, once it has any."""
        self.relay: Callable[[str, Published], None] | None = None
        """Takes what is published here to other processes, which `deliver` it."""

    def publish(self, topic: str, event: Published) -> None:
        self.deliver(topic, event)
        if self.relay:
            self.relay(topic, event)

    def conversations_changed(self, owner: str) -> None:
        """From any thread."""
        self._on_loop(partial(self.publish, topic_of(owner), ConversationsChanged()))

    def publish_state(self, topic: str, kind: type[State], read: Callable[[], State]) -> None:
        """From any thread. Of readings that overlap, one that began earlier never follows one that began later."""
        with self._beginning:
            readings = self._readings.setdefault((topic, kind), _Readings())
            number = readings.begun = readings.begun + 1
        event = read()

        def publish_if_latest() -> None:
            if number > readings.published:
                readings.published = number
                self.publish(topic, event)

        self._on_loop(publish_if_latest)

    def show_queue(self, key: str, inbox: Inbox) -> None:
        self.publish_state(key, Queued, lambda: Queued(messages=inbox.messages()))

    def _on_loop(self, work: Callable[[], None]) -> None:
        if self.loop and self.loop.is_running() and running_loop() is not self.loop:
            self.loop.call_soon_threadsafe(work)
        else:
            work()

    def deliver(self, topic: str, event: Published) -> None:
        self._remember(topic, event)
        for subscription in self._subscribers.get(topic, ()):
            subscription.put(event)

    def lose_all(self) -> None:
        """After a break in the relay, every reader goes back to the transcript."""
        self._in_progress.clear()
        for subscriptions in self._subscribers.values():
            for subscription in subscriptions:
                subscription.lose()

    def end_subscriptions(self) -> None:
        for subscriptions in self._subscribers.values():
            for subscription in subscriptions:
                subscription.closed = True
                subscription.lose()

    @contextmanager
    def subscribe(self, *topics: str) -> Iterator[Subscription]:
        subscription, self.loop = Subscription(), asyncio.get_running_loop()
        for topic in topics:
            self._subscribers.setdefault(topic, set()).add(subscription)
        try:
            yield subscription
        finally:
            for topic in topics:
                self._subscribers[topic].discard(subscription)
                if not self._subscribers[topic]:
                    del self._subscribers[topic]

    def heard(self, topic: str) -> int | None:
        """The last stored event that has come in order. A reader of the transcript may be ahead of it."""
        return self._in_progress[topic].seq if topic in self._in_progress else None

    def in_progress(self, topic: str) -> list[LiveEvent]:
        """The live events that no stored one has replaced yet."""
        if (state := self._in_progress.get(topic)) is None:
            return []
        said = [
            Delta(text=text, channel=channel)
            for channel in ("reasoning", "answer")
            if (text := "".join(delta.text for delta in state.deltas if delta.channel == channel))
        ]
        return [*state.statuses, *([state.progress] if state.progress else []), *said]

    def _remember(self, topic: str, event: Published) -> None:
        if isinstance(event, Delta):
            state = self._state(topic)
            state.deltas.append(event)
            state.progress = None
        elif isinstance(event, ToolStatus):
            self._state(topic).statuses.append(event)
        elif isinstance(event, Progress):
            self._state(topic).progress = event
        elif isinstance(event, Stored | Appended):
            stored = event if isinstance(event, Appended) else Appended.of(event)
            if stored.ends:
                self._in_progress.pop(topic, None)
            elif stored.in_order:
                state = self._state(topic)
                state.seq = stored.seq
                if stored.voids:
                    state.deltas, state.progress = [], None

    def _state(self, topic: str) -> _InProgress:
        if (state := self._in_progress.get(topic)) is None:
            if len(self._in_progress) >= MOST_IN_PROGRESS:
                del self._in_progress[next(iter(self._in_progress))]
            state = self._in_progress[topic] = _InProgress()
        return state


async def watch(
    stores: Stores,
    live: LiveEvents,
    spec: ConversationSpec,
    after: int = 0,
    processes: Callable[[], tuple[ProcessInfo, ...]] = tuple,
) -> AsyncGenerator[Event]:
    """Ends only with the server. It also carries what `watch_user` gives the owner."""
    transcript, inbox = stores.transcript(spec), stores.conversations.inbox(spec)
    with live.subscribe(spec.key, topic_of(spec.owner), EVERYONE) as subscription:
        while not subscription.closed:
            # No await between these two, so that what was live so far and what is then delivered fit together.
            subscription.reset()
            last_heard, so_far = live.heard(spec.key), live.in_progress(spec.key)
            stored, after = await stores.run(transcript.after, after)
            heard = last_heard or after
            opening: list[Event] = [Synced(last_seq=after), Queued(messages=await stores.run(inbox.messages))]
            opening += so_far if heard >= after else []
            opening += [ProcessesChanged(processes=running)] if (running := await stores.run(processes)) else []
            for known in (*stored, *opening):
                yield known
            while (event := await subscription.get()) is not None:
                if isinstance(event, Stored) or (isinstance(event, Appended) and event.in_order):
                    heard = event.seq
                if isinstance(event, Delta | ToolStatus | Progress) and heard < after:
                    continue  # Still on its way from another process when we read what replaced it.
                if not isinstance(event, Stored | Appended):
                    yield event
                elif isinstance(event, Stored) and event.seq == after + 1:
                    after = event.seq
                    yield event
                elif event.seq > after:
                    since, _ = await stores.run(transcript.after, after)
                    missed = [known for known in since if known.seq <= event.seq]
                    after = event.seq
                    for known in missed:
                        yield known


async def watch_user(live: LiveEvents, user: str) -> AsyncGenerator[Event]:
    """For a screen with no conversation open."""
    with live.subscribe(topic_of(user), EVERYONE) as subscription:
        yield Synced(last_seq=0)
        while not subscription.closed:
            event = await subscription.get()
            if event is None:
                subscription.reset()
                yield SkillsChanged()
                yield ConversationsChanged()
                yield ModelsChanged()
            elif not isinstance(event, Appended):
                yield event
