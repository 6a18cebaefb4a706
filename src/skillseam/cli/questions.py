"""Puts a tool's question to the person at the terminal."""

import sys

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output
from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from skillseam.chat.executor import approval_in
from skillseam.cli.common import EXIT_INTERRUPTED
from skillseam.cli.terminal import drop_typing, printable
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.permission import Ask


async def put_question(ask: Ask) -> str:
    """Raises KeyboardInterrupt on Ctrl-C, and EOFError on Ctrl-D."""
    console = Console(stderr=True)
    body = Text(printable(ask.text))
    if any(str(permission) not in ask.text for permission in ask.permissions):
        for permission in ask.permissions:
            body.append(f"\n  • {printable(str(permission))}", "bold")
    for number, option in enumerate(ask.options, 1):
        body.append(f"\n  {number}. {printable(option)}")
    title = "Approval needed" if ask.permissions else "Question"
    reader: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    if ask.permissions:
        clear_typeahead(reader.input)
        drop_typing()
    console.print(Panel(body, title=title, title_align="left", border_style="yellow"))
    approval = "Allow? [y]es, [n]o: " if ask.once_only else "Allow? [o]nce, [a]lways, [n]o: "
    while True:
        reply = (await reader.prompt_async(approval if ask.permissions else "Answer: ")).strip()
        if ask.permissions:
            try:
                return approval_in(reply)
            except SkillseamError:
                continue
        if reply not in ask.options and reply.isdecimal() and 1 <= int(reply) <= len(ask.options):
            return ask.options[int(reply) - 1]
        if reply:
            return reply


async def answer_or_exit(ask: Ask) -> str:
    try:
        return await put_question(ask)
    except (EOFError, KeyboardInterrupt):
        raise typer.Exit(EXIT_INTERRUPTED) from None
