"""Everything that one call may know and do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillseam.protocol.attachment import Attachment
from skillseam.protocol.capability import Capability
from skillseam.protocol.events import StoredEvent
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.grants import PassingGrants
from skillseam.seams.masking import Masker
from skillseam.seams.ports import Grants
from skillseam.seams.registry import GLOBAL
from skillseam.seams.skill_catalog import SkillCatalog
from skillseam.seams.tool_catalog import ToolCatalog
from skillseam.seams.workspace import Workspace

DEFAULT_USER = "local"
MAX_CALL_DEPTH = 8


def _current_folder() -> Workspace:
    return Workspace(Path.cwd(), Path.cwd() / ".skillseam", bound=True)


@dataclass(frozen=True)
class CallContext:
    scope: str = GLOBAL
    user: str = DEFAULT_USER
    call_id: str = ""
    workspace: Workspace = field(default_factory=_current_folder)
    attachments: Sequence[Attachment] = ()
    """All of the conversation's, oldest first."""
    skill: Capability | None = None
    """The one skill that this call acts as."""
    grants: Grants = field(default_factory=PassingGrants)
    answer: str | None = None
    """The user's reply, when this call runs again after asking in words."""
    model: ModelTraits | None = None
    """None outside chat."""
    turn: int = 0
    """The `seq` of the message that began this turn; 0 outside chat."""
    events: Sequence[StoredEvent] = ()
    tools: ToolCatalog = field(default_factory=ToolCatalog)
    skills: SkillCatalog = field(default_factory=SkillCatalog)
    masker: Masker = field(default_factory=Masker)
    on_status: Callable[[str], None] | None = None
    depth: int = 0

    def emit(self, text: str) -> None:
        """Show progress while the call runs. Call it from the event loop's thread, with whole lines."""
        if self.on_status:
            self.on_status(text)

    async def call_tool(self, tool_name: str, args: JsonObject) -> ToolResult:
        """Call another tool as the same skill, under the same checks. Return a result that has an `ask` as it is."""
        if self.depth >= MAX_CALL_DEPTH:
            message = msg("Tools called each other more than {depth} deep.", MAX_CALL_DEPTH)
            return ToolResult.failure("tool", "runtime_failed", message, msg("Look for a tool that calls itself."))
        return await self.tools.execute(replace(self, depth=self.depth + 1), tool_name, args)
