"""The one way out for a turn's events: masked, stored, and only then shown."""

import asyncio
from collections.abc import Callable, Collection

from skillseam.chat.masking import masked
from skillseam.chat.turn import Turn
from skillseam.protocol.events import Compaction, Delta, Event, LiveEvent, Notice, StoredEvent
from skillseam.seams.ports import Transcript


class Journal:
    def __init__(
        self, transcript: Transcript, show: Callable[[Event], None], secrets: Callable[[], Collection[str]]
    ) -> None:
        self._transcript = transcript
        self._show = show
        self._secrets = secrets
        self._appending = asyncio.Lock()
        self._last_seq = 0
        self._streamed: list[str] = []
        self.events: list[StoredEvent] = []
        """From the first turn that the last compaction kept."""

    async def load(self) -> None:
        self.events, self._last_seq = await self._transcript.read()

    @property
    def turn(self) -> Turn | None:
        """The open turn, if there is one."""
        return Turn.open_in(self.events)

    @property
    def unsaved_text(self) -> str:
        """What has streamed of a reply that is not finished."""
        return "".join(self._streamed)

    async def record(self, *events: StoredEvent) -> None:
        async with self._appending:
            secrets = self._secrets()
            numbered = [
                masked(event, secrets).model_copy(update={"seq": seq})
                for seq, event in enumerate(events, self._last_seq + 1)
            ]
            await self._transcript.append(numbered)
            self._last_seq += len(numbered)
            self.events += numbered
        for event in numbered:
            if isinstance(event, Compaction):
                self.events[:] = [kept for kept in self.events if kept.seq >= event.kept_from]
            if not isinstance(event, Notice) or event.restart:
                self._streamed.clear()
            self._show(event)

    def stream(self, delta: Delta) -> None:
        """A model is never sent a key, so its tokens skip the masking."""
        if delta.channel == "answer":
            self._streamed.append(delta.text)
        self._show(delta)

    def announce(self, event: LiveEvent) -> None:
        self._show(masked(event, self._secrets()))
