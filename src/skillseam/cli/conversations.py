"""`skillseam conversations`: what is stored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import AsJson, User, Yes
from skillseam.cli.terminal import at_terminal, print_json, print_table, printable

if TYPE_CHECKING:
    from skillseam.conversations.conversation import Conversation
    from skillseam.runtime import Runtime

app = typer.Typer(help="List, read, change and delete conversations.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(metavar="ID", help="As `conversations list` shows it.")]


@app.command("list")
def list_conversations(as_json: AsJson = False, user: User = None) -> None:
    """List them, latest first."""

    async def job(runtime: Runtime) -> None:
        found = runtime.conversations(user=common.owner_of(runtime, user))
        if as_json:
            return print_json([info.to_json() for info in found])
        rows = [[info.id, f"{info.updated_at.astimezone():%Y-%m-%d %H:%M}", info.title] for info in found]
        return print_table(
            ["ID", "Last used", "Title"], rows, if_empty="No conversations yet. `skillseam chat` starts one."
        )

    common.run(job)


@app.command()
def show(conversation_id: Id, as_json: AsJson = False, user: User = None) -> None:
    """Show one as it happened."""
    if as_json:
        return export(conversation_id, user)

    async def job(runtime: Runtime) -> None:
        from skillseam.cli.turn_view import TurnView

        view = TurnView(replay=True)
        for event in await _stored(runtime, conversation_id, user).events():
            view.show(event)

    return common.run(job)


@app.command()
def export(conversation_id: Id, user: User = None) -> None:
    """Print its stored events as JSON, one a line."""

    async def job(runtime: Runtime) -> None:
        for event in await _stored(runtime, conversation_id, user).events():
            print_json(event.to_json())

    common.run(job)


@app.command()
def undo(
    conversation_id: Id,
    force: Annotated[bool, typer.Option("--force", help="Also undo files that were changed since.")] = False,
    user: User = None,
) -> None:
    """Take back its latest turn's changes to a bound folder."""

    async def job(runtime: Runtime) -> int:
        report = await _stored(runtime, conversation_id, user).undo(force=force)
        print(printable(str(report)))
        return common.EXIT_FAILED if report.skipped else 0

    common.run(job)


@app.command()
def retry(
    conversation_id: Id,
    call: Annotated[str, typer.Option(metavar="ID", help="Run this call again first.", show_default=False)] = "turn",
    yes: Yes = False,
) -> None:
    """Send its last message again."""
    from skillseam.cli.driving import drive

    async def job(runtime: Runtime) -> int:
        chat = _stored(runtime, conversation_id, None)
        return await drive(chat, chat.retry(call, can_ask=at_terminal(), yes=yes), yes=yes)

    common.run(job, conversation=conversation_id)


@app.command()
def withdraw(conversation_id: Id, user: User = None) -> None:
    """Take back its latest message that still waits for its turn."""

    async def job(runtime: Runtime) -> None:
        chat = _stored(runtime, conversation_id, user)
        latest = chat.waiting()[-1:]
        chat.withdraw(latest[0].id if latest else "")
        print(printable(f"Withdrew: {latest[0].text}"))

    common.run(job)


@app.command()
def rename(conversation_id: Id, title: Annotated[str, typer.Argument(metavar="TITLE")], user: User = None) -> None:
    """Give one another title."""

    async def job(runtime: Runtime) -> None:
        _stored(runtime, conversation_id, user).rename(title)

    common.run(job)


@app.command()
def delete(conversation_id: Id, user: User = None) -> None:
    """Delete one, with its attachments and outputs. A bound folder is left as it is."""

    async def job(runtime: Runtime) -> None:
        await _stored(runtime, conversation_id, user).delete()
        print(f"Deleted {conversation_id}.")

    common.run(job)


def _stored(runtime: Runtime, conversation_id: str, user: str | None) -> Conversation:
    from skillseam.protocol.errors import SkillseamError

    if not common.stored_conversation(runtime, conversation_id, user):
        message, fix = f"There is no conversation {conversation_id!r}.", "`skillseam conversations list` shows them."
        raise SkillseamError("conversation", "conversation_missing", message, fix)
    return runtime.conversation(conversation_id, user=common.owner_of(runtime, user))
