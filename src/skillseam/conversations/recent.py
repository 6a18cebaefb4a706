"""The histories of the conversations that spoke last, so that a long one is not read and worded again each turn."""

from typing import NamedTuple

from skillseam.chat.history import History
from skillseam.store.transcript import SqlTranscript, Version

MOST_KEPT = 500
MOST_CHARACTERS = 8_000_000
"""Of stored JSON in all, which takes a few times that in memory."""


class _Kept(NamedTuple):
    history: History
    version: Version
    characters: int


class RecentHistories:
    """The transcript stays the only truth: a history is used only if the last write to it is still our own."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._characters = 0

    def take(self, key: str, transcript: SqlTranscript) -> History | None:
        kept = self._kept.get(key)
        self.forget(key)
        if kept is None or kept.version != transcript.version():
            return None
        transcript.written, transcript.characters = kept.version, kept.characters
        return kept.history

    def keep(self, key: str, transcript: SqlTranscript, history: History) -> None:
        self.forget(key)
        if transcript.written and transcript.characters <= MOST_CHARACTERS:
            self._kept[key] = _Kept(history, transcript.written, transcript.characters)
            self._characters += transcript.characters
        while len(self._kept) > MOST_KEPT or self._characters > MOST_CHARACTERS:
            self.forget(next(iter(self._kept)))

    def forget(self, key: str) -> None:
        if kept := self._kept.pop(key, None):
            self._characters -= kept.characters
