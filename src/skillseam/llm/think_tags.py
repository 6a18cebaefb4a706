"""Separates a leading <think> block from the answer, however the stream cuts the tags."""

from skillseam.protocol.model import ModelChunk, Reasoning, Text

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkSplitter:
    def __init__(self) -> None:
        self.answering = False
        """Once true, every further piece is plain answer and need not be fed."""
        self.thought: list[str] = []
        self._thinking = False
        self._held = ""

    def feed(self, piece: str) -> list[ModelChunk]:
        held = self._held + piece
        if self._thinking:
            thought, closed, rest = held.partition(_CLOSE)
            if closed:
                self._thinking, self._held = False, ""
                self.thought.append(thought)
                return ([Reasoning(thought)] if thought.strip() else []) + self.feed(rest)
            start = held.rfind("<")
            sure = held[:start] if start >= 0 and _CLOSE.startswith(held[start:]) else held
            if not sure.strip():
                sure = ""
            self._held = held[len(sure) :]
            self.thought.append(sure)
            return [Reasoning(sure)] if sure else []
        opening = held.lstrip()
        if opening.startswith(_OPEN):
            self._thinking, self._held = True, ""
            return self.feed(opening[len(_OPEN) :])
        if _OPEN.startswith(opening):
            self._held = held
            return []
        self.answering, self._held = True, ""
        return [Text(held.lstrip("\r\n"))]

    def finish(self) -> list[ModelChunk]:
        if not self._held.strip():
            return []
        return [Reasoning(self._held) if self._thinking else Text(self._held)]
