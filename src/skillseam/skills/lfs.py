"""Git LFS keeps a large file elsewhere, and leaves a few lines of text under its name."""

import re
from typing import NamedTuple

MAX_POINTER_BYTES = 1024
_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\s*"
)


class Pointer(NamedTuple):
    oid: str
    """The SHA-256 of the content."""
    size: int


def pointer_in(content: bytes) -> Pointer | None:
    found = _POINTER.fullmatch(content) if len(content) <= MAX_POINTER_BYTES else None
    return Pointer(found[1].decode(), int(found[2])) if found else None
