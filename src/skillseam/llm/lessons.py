"""What a server has shown of a model, kept on disk so that each refusal costs one request, once."""

import hashlib
import logging
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from skillseam.settings import Rung
from skillseam.system.atomic import write_atomically

KEPT_SECONDS = 7 * 24 * 3600
"""Servers get upgraded and restarted, so every lesson is put to the test again."""


class Lessons(BaseModel):
    tools: Rung | None = None
    parallel_calls: bool | None = None
    vision: bool | None = None
    reasoning: bool | None = None
    context_tokens: int | None = Field(default=None, gt=0)
    refused_options: tuple[str, ...] = ()


class LessonFile:
    def __init__(self, folder: Path, subject: str) -> None:
        self._path = folder / f"{hashlib.sha256(subject.encode(errors='replace')).hexdigest()[:32]}.json"
        self._lessons = Lessons()
        self._read_at: int | None = None

    def read(self) -> Lessons:
        """Follows what other processes write, and gives the same object while nothing has changed."""
        try:
            written = self._path.stat().st_mtime_ns
        except OSError:
            written = None
        if written and time.time() - written / 1e9 > KEPT_SECONDS:
            written = None
        if written != self._read_at:
            self._read_at = written
            try:
                self._lessons = Lessons.model_validate_json(self._path.read_bytes()) if written else Lessons()
            except (OSError, ValueError):
                self._lessons = Lessons()
        return self._lessons

    def learn(self, **lessons: Any) -> None:
        self._write(self.read().model_copy(update=lessons))

    def forget(self) -> None:
        self.read()
        self._write(Lessons())

    def _write(self, lessons: Lessons) -> None:
        self._lessons = lessons
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, lessons.model_dump_json(exclude_defaults=True).encode())
        except OSError as fault:
            logging.getLogger(__name__).warning("What the model can do is remembered only until exit: %s", fault)
