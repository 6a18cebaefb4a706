"""`skillseam chat`: a conversation at the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skillseam.cli import common
from skillseam.cli.common import Agent, Attachments, ConversationId, Model, WorkspaceFolder, Yes

if TYPE_CHECKING:
    from skillseam.runtime import Runtime


def chat(
    attachments: Attachments = None,
    conversation: ConversationId = None,
    workspace: WorkspaceFolder = None,
    agent: Agent = None,
    model: Model = None,
    yes: Yes = False,
) -> None:
    """Chat at the terminal. /help lists what you can type."""
    from skillseam.cli.chat_shell import ChatShell
    from skillseam.cli.first_run import offer_choice_of_model

    async def job(runtime: Runtime) -> None:
        await ChatShell(runtime, conversation, workspace, agent, yes).run(attachments or [])

    offer_choice_of_model(model, agent)
    common.run(job, conversation=conversation, model=model, project=workspace)
