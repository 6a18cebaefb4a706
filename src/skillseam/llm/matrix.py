"""The capability matrix: what the server has answered, over the user's settings, over the tables.

Its answers are kept on disk as lessons, so that each refusal costs one request, once.
"""

import hashlib
import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from skillseam.llm.endpoint import Endpoint, chosen_traits, find_endpoint
from skillseam.llm.families import Family, family_of
from skillseam.llm.prices import Pricer, chosen_price, listed
from skillseam.protocol.model import ModelTraits, name_of
from skillseam.settings import Rung, Settings
from skillseam.system.atomic import write_atomically

KEPT_SECONDS = 7 * 24 * 3600
"""Servers get upgraded and restarted, so every lesson is put to the test again."""
SMALL_CONTEXT_TOKENS = 4096
"""A window this small cannot hold the full prompt and tool list with room to work."""

Source = Literal["server", "config", "table", "assumed"]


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


@dataclass(frozen=True)
class Profile:
    """One row of the matrix. None means unknown."""

    tools: Rung
    parallel_calls: bool | None
    vision: bool | None
    reasoning: bool | None
    context_tokens: int
    sources: dict[str, Source]
    """Where each of the above, and the price, came from."""
    price: Pricer | None
    output_tokens: int | None
    one_call_asked: bool
    refused_options: tuple[str, ...]
    family: Family

    @property
    def traits(self) -> ModelTraits:
        small = self.context_tokens <= SMALL_CONTEXT_TOKENS
        return ModelTraits(self.tools != "none", bool(self.vision), self.context_tokens, small)


class ServedModel:
    """One model at one address. Making it may load the price library, so do that in a thread."""

    def __init__(self, model: str, settings: Settings) -> None:
        self.model = model
        self.endpoint: Endpoint = find_endpoint(model, settings)
        self._chosen = chosen_traits(model, settings)
        preset, name = self.endpoint.preset, name_of(model)
        # On the user's own server a name promises nothing: the context and the features depend on how it was started.
        self._family = family_of(name) if preset.key_variable else Family()
        self._listing = listed(preset.price_list, name) if preset.price_list else None
        # With the settings in its subject, a change to them outranks what was learned before it.
        said = self._chosen.model_dump_json(include=set(Lessons.model_fields))
        subject = f"{self.endpoint.base_url} {self.endpoint.wire} {model} {said}"
        self.lessons = LessonFile(settings.cache / "models", subject)
        self._built: tuple[Lessons, Profile] | None = None

    def matches(self, settings: Settings) -> bool:
        """False once the settings give this model another address, key or trait."""
        now = find_endpoint(self.model, settings), chosen_traits(self.model, settings)
        return (self.endpoint, self._chosen) == now

    @property
    def profile(self) -> Profile:
        lessons = self.lessons.read()
        if self._built is None or self._built[0] is not lessons:
            self._built = lessons, self._build(lessons)
        return self._built[1]

    def _build(self, lessons: Lessons) -> Profile:
        chosen, family, listing = self._chosen, self._family, self._listing
        sources: dict[str, Source] = {}

        def pick(name: str, table: object, assumed: object = None) -> Any:
            offers: dict[Source, object] = {
                "server": getattr(lessons, name, None),
                "config": chosen_price(chosen) if name == "price" else getattr(chosen, name),
                "table": table,
            }
            sources[name] = next((source for source, value in offers.items() if value is not None), "assumed")
            return offers.get(sources[name], assumed)

        window = (listing and listing.context_tokens) or family.context_tokens
        return Profile(
            tools=pick("tools", ("native" if family.tools else "none") if family.pattern else None, "native"),
            parallel_calls=pick("parallel_calls", family.parallel_calls),
            vision=pick("vision", family.vision),
            reasoning=pick("reasoning", family.reasoning),
            context_tokens=pick("context_tokens", window, self.endpoint.preset.context_tokens),
            price=pick("price", listing.price if listing and self.endpoint.is_vendors else None),
            sources=sources,
            output_tokens=chosen.output_tokens,
            one_call_asked=chosen.parallel_calls is False,
            refused_options=lessons.refused_options,
            family=family,
        )
