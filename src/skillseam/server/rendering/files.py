"""Where the page finds a conversation's files."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from urllib.parse import quote

from skillseam.protocol.attachment import Artifact

sign_address: ContextVar[Callable[[str], str]] = ContextVar("sign_address", default=str)
"""Makes a plain address one that this request's browser can load."""


@dataclass
class FileLinks:
    conversation_id: str
    root: Path
    made: dict[str, str] = field(default_factory=dict)
    """By an artifact's name and by its path, its address."""
    sign: Callable[[str], str] = field(default_factory=sign_address.get)

    @property
    def api(self) -> str:
        return f"/api/conversations/{quote(self.conversation_id, safe='')}"

    def workspace(self, name: str) -> str:
        return self.sign(f"{self.api}/files/{quote(name, errors='replace')}")

    def artifact(self, tool_call_id: str, index: int) -> str:
        return self.sign(f"{self.api}/artifacts/{quote(tool_call_id, safe='')}/{index}")

    def result(self, seq: int) -> str:
        return self.sign(f"/c/{quote(self.conversation_id, safe='')}/results/{seq}")

    def remember(self, tool_call_id: str, index: int, artifact: Artifact) -> None:
        if artifact.path:
            self.made |= dict.fromkeys((artifact.name, artifact.path), self.artifact(tool_call_id, index))

    def find(self, written: str) -> str | None:
        """The address of a file that a text names, if there is such a file."""
        path = PurePath(written)
        if known := self.made.get(str(path)):
            return known
        name = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        if name.is_absolute() or ".." in name.parts:
            return self.made.get(path.name)
        try:
            return self.workspace(name.as_posix()) if (self.root / name).is_file() else None
        except OSError:
            return None
