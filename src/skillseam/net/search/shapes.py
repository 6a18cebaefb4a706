"""A search and its outcome, the same for every back end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from skillseam.net.fetch import Request, Response
from skillseam.protocol.shape import JsonObject


@dataclass(frozen=True)
class Query:
    text: str
    count: int = 5
    time_range: str | None = None
    domains: Sequence[str] = ()
    exclude_domains: Sequence[str] = ()
    language: str | None = None

    @property
    def with_operators(self) -> str:
        """For a back end that takes its domain filters in the query."""
        only = " OR ".join(f"site:{domain}" for domain in self.domains)
        return " ".join(filter(None, (self.text, only, *(f"-site:{domain}" for domain in self.exclude_domains))))


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str = ""
    published: str = ""


@dataclass(frozen=True)
class Found:
    hits: Sequence[Hit]
    answer: str = ""
    warnings: Sequence[str] = ()


class Backend(Protocol):
    name: str
    title: str
    variables: tuple[str, ...]
    """The usual names of its key, or of its address if it has no key."""
    domain: str | None

    def request(self, service: "Service", query: Query) -> Request: ...

    def read(self, service: "Service", query: Query, response: Response, body: JsonObject) -> Found:
        """Raises the fault that the reply stands for. `body` is empty if the reply is no JSON object."""


@dataclass(frozen=True)
class Service:
    """A back end as the user has set it up."""

    backend: Backend
    url: str
    key: str | None
    save_command: str
    """The command that saves a key for it."""
    public_only: bool = False


class Busy(Exception):
    """A rate limit, with the seconds to wait if the service gave them."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
