"""What goes to a reader process and what comes back. This module loads no parser."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    path: Path
    name: str
    max_chars: int
    pages: str = ""
    search: str = ""
    offset: int = 0
    encoding: str | None = None
    picture_folder: Path | None = None
    """Where pictures for the model go; None if it cannot see."""


@dataclass(frozen=True)
class Reading:
    summary: str
    data: dict[str, object]
    digest: str
    scanned: Sequence[int] = ()
    """The scanned pages among those shown."""
    pictures: Sequence[tuple[str, Path]] = ()
    """Each with the name to show."""
