"""A command's output: decoded, masked, streamed, and cut to size with the whole kept in a file."""

import asyncio
import codecs
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from skillseam.sandbox.protocol import Stream
from skillseam.seams.masking import Masker

MAX_SHOWN_BYTES = 8_000
STATUS_SECONDS = 0.1
MAX_STATUS_LINES = 20
MAX_STATUS_LINE_CHARS = 400
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f]"
)


class _Capture:
    def __init__(self, file: Path, masker: Masker) -> None:
        self.file = file
        self.size = 0
        self.was_cut = self.has_masks = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._masker, self._stream = masker, masker.stream()
        self._head = self._tail = b""
        self._whole: TextIO | None = None
        self._unfinished = ""

    def add(self, data: bytes, *, final: bool = False) -> list[str]:
        """Give the lines that this completes."""
        text = self._stream.feed(self._decoder.decode(data, final), final=final)
        clean = text.encode()
        self.has_masks |= "[masked:" in text
        if self._whole or self.size + len(clean) > MAX_SHOWN_BYTES:
            self._whole_file().write(text)
        self.size += len(clean)
        self._head += clean[: MAX_SHOWN_BYTES - len(self._head)]
        self._tail = (self._tail + clean)[-MAX_SHOWN_BYTES:]
        *lines, rest = (self._unfinished + text).replace("\r", "\n").rsplit("\n", MAX_STATUS_LINES + 1)
        self._unfinished = rest[: MAX_STATUS_LINE_CHARS + 1]
        return [line for line in ([*lines, rest] if final else lines)[-MAX_STATUS_LINES:] if line]

    def shown(self, room: int) -> str:
        if self.size <= room:
            return self._clean(self._head)
        self.was_cut = True
        self._whole_file()
        head, tail = self._head[: room * 2 // 5], self._tail[-(room * 3 // 5) :]
        # Cut between lines, unless that would throw away most of what there is room for.
        if (end := head.rfind(b"\n") + 1) > len(head) // 2:
            head = head[:end]
        if (start := tail.find(b"\n") + 1) < len(tail) // 2:
            tail = tail[start:]
        note = f"[{self.size - len(head) - len(tail):,} bytes left out. The whole is in {self.file}]"
        note += "\n[That file has masks in place of secrets, so do not use it as data.]" * self.has_masks
        return "\n".join((self._clean(head).removesuffix("\n"), note, self._clean(tail)))

    def close(self) -> None:
        if self._whole:
            self._whole.close()

    def _clean(self, data: bytes) -> str:
        return self._masker.text(_TERMINAL_CODES.sub("", data.decode(errors="ignore")))

    def _whole_file(self) -> TextIO:
        if self._whole is None:
            self._whole = self.file.open("w", encoding="utf-8", newline="")
            self._whole.write(self._head.decode())
        return self._whole


class Output:
    """Pass `add` to the sandbox, and call `close` once the command has ended."""

    def __init__(self, stem: Path, masker: Masker, emit: Callable[[str], None]) -> None:
        streams: tuple[Stream, ...] = ("stdout", "stderr")
        self._captures = {name: _Capture(stem.with_name(f"{stem.name}.{name}.txt"), masker) for name in streams}
        self._emit = emit
        self._waiting: deque[str] = deque(maxlen=MAX_STATUS_LINES)
        self._pause: asyncio.TimerHandle | None = None
        self.stdout = self.stderr = ""
        self.files: dict[str, str] = {}
        """By stream, the file that holds the whole of one that was cut."""

    def add(self, stream: Stream, data: bytes) -> None:
        self._waiting += self._captures[stream].add(data)
        if self._pause is None:
            self._tick()

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
        out, err = self._captures.values()
        try:
            self._waiting += out.add(b"", final=True) + err.add(b"", final=True)
            self._flush()
            half = MAX_SHOWN_BYTES // 2
            self.stdout = out.shown(MAX_SHOWN_BYTES - min(err.size, half))
            self.stderr = err.shown(MAX_SHOWN_BYTES - min(out.size, half))
            self.files = {name: str(capture.file) for name, capture in self._captures.items() if capture.was_cut}
        finally:
            out.close()
            err.close()

    def _tick(self) -> None:
        self._pause = asyncio.get_running_loop().call_later(STATUS_SECONDS, self._tick) if self._waiting else None
        self._flush()

    def _flush(self) -> None:
        if self._waiting:
            lines = [_TERMINAL_CODES.sub("", line[:MAX_STATUS_LINE_CHARS]) for line in self._waiting]
            self._waiting.clear()
            self._emit("\n".join(lines))
