"""The log of a server or a worker: every library's lines in one form, with ids, and with nothing that a user wrote."""

import json
import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.text import one_line
from skillseam.seams.masking import Masker

REPEAT_SECONDS = 60
LONGEST_TEXT = 4_000

Fields = Mapping[str, object]

_fields: ContextVar[Fields | None] = ContextVar("log_fields", default=None)


@contextmanager
def log_fields(**fields: object) -> Iterator[None]:
    """Every line logged within carries these, also from the tasks and threads that it starts."""
    before = _fields.set({**(_fields.get() or {}), **fields})
    try:
        yield
    finally:
        _fields.reset(before)


class ServiceLog(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self, *, as_json: bool, debug: bool) -> None:
        super().__init__()
        self._as_json, self._debug = as_json, debug
        self._said: dict[tuple[str, str], float] = {}
        self.masker = Masker()

    def install(self) -> None:
        # Other libraries stay at warnings, since below that they log addresses and bodies.
        logging.basicConfig(handlers=[self], level=logging.WARNING, force=True)
        logging.captureWarnings(True)
        usual = logging.INFO if self._as_json else logging.WARNING
        logging.getLogger("uvicorn.error").setLevel(usual)
        ours = logging.getLogger("skillseam")
        ours.handlers = []
        ours.setLevel(logging.DEBUG if self._debug else usual)

    def emit(self, record: logging.LogRecord) -> None:
        if not (record.levelno == logging.WARNING and self._said_lately(record)):
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        fault = record.exc_info[1] if record.exc_info else None
        message, trace = record.getMessage(), ""
        if fault is not None and self._debug:
            trace = "".join(traceback.format_exception(fault))
        elif fault is not None:
            # asyncio and others describe the exception again below their first line.
            message, trace = message.partition("\n")[0], _without_texts(fault, set())
        message, trace = one_line(self.masker.text(message), LONGEST_TEXT), self.masker.text(trace).rstrip()
        given = {**(_fields.get() or {}), **getattr(record, "fields", {})}
        fields = {name: value for name, value in given.items() if value is not None}
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self._as_json:
            line = {"time": moment, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(line | fields | ({"exception": trace} if trace else {}), default=str)
        words = [moment, record.levelname, message, *(f"{name}={value!r}" for name, value in fields.items())]
        return f"{' '.join(words)}\n{trace}".rstrip()

    def _said_lately(self, record: logging.LogRecord) -> bool:
        """While a database is down, the same warning comes twice a second."""
        self._said = {said: at for said, at in self._said.items() if record.created - at < REPEAT_SECONDS}
        warning = (record.getMessage(), str(_fields.get()))
        if warning in self._said:
            return True
        self._said[warning] = record.created
        return False


def _without_texts(fault: BaseException, seen: set[int]) -> str:
    """Types and frames alone: the text of an unforeseen exception may quote a message or a key."""
    if id(fault) in seen:
        return ""
    seen.add(id(fault))
    cause = fault.__cause__ or (None if fault.__suppress_context__ else fault.__context__)
    inner = [*([cause] if cause else []), *(fault.exceptions if isinstance(fault, BaseExceptionGroup) else ())]
    known = fault.error.code if isinstance(fault, SkillseamError) else getattr(fault, "strerror", None)
    frames = "".join(traceback.format_tb(fault.__traceback__))
    own = f"Traceback:\n{frames}{type(fault).__name__}{f': {known}' if known else ''}\n"
    return "".join(_without_texts(other, seen) for other in inner) + own
