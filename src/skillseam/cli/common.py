"""What every command shares: options, the runtime, and one way to fail."""

from __future__ import annotations

import json
import logging
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from skillseam.app.skill_admin import SkillAdmin
    from skillseam.protocol.errors import ErrorInfo
    from skillseam.runtime import Runtime

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

# `readable=False` leaves the check to us, which says how to mend it.
Attachments = Annotated[
    list[Path] | None, typer.Option("--attach", "-a", metavar="FILE", readable=False, help="Attach a file; repeatable.")
]
ConversationId = Annotated[
    str | None, typer.Option("--conversation", "-c", metavar="ID", help="Go on with this one; a new ID starts one.")
]
WorkspaceFolder = Annotated[
    Path | None, typer.Option("--workspace", metavar="DIR", help="Work in this folder of yours.")
]
Agent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="An agent from config.toml.")]
Model = Annotated[str | None, typer.Option("--model", "-m", metavar="PROVIDER:NAME", help="The model to use.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve what a skill's capability lists. The sandbox stays.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SkillKey = Annotated[str, typer.Argument(metavar="KEY", help="A skill's key, as `skills list` shows it.")]

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text from a model, a skill or a file must not steer the terminal, or disguise a question."""
    return _ESCAPES.sub("", text)


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def print_json(value: Any, *, indent: int | None = None) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    # Some readers split lines at these too.
    print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def print_error(error: ErrorInfo) -> None:
    print(f"Error: {' '.join(printable(str(error)).split())}", file=sys.stderr)


def run(
    job: Callable[[Runtime], Awaitable[int | None]],
    *,
    on_error: Callable[[ErrorInfo], None] = print_error,
    **runtime_options: Any,
) -> None:
    """Run a command's work in a Runtime, and exit with its code. A known fault is one line, never a traceback."""
    import asyncio

    from skillseam.protocol.errors import ErrorInfo, SkillseamError
    from skillseam.runtime import Runtime

    async def in_runtime() -> int | None:
        async with Runtime(**runtime_options) as runtime:
            return await job(runtime)

    try:
        code = asyncio.run(in_runtime())
    except SkillseamError as fault:
        on_error(fault.error)
        code = EXIT_FAILED
    except BrokenPipeError:
        raise  # The reader has gone, as `head` does; Typer ends quietly.
    except OSError as fault:
        logging.getLogger(__name__).debug("A file operation failed", exc_info=True)
        fix = "Check the path, its permissions and the disk's free space."
        on_error(ErrorInfo(kind="config", code="store_failed", message=f"{fault}.", fix=fix))
        code = EXIT_FAILED
    except KeyboardInterrupt:
        code = EXIT_INTERRUPTED
    raise typer.Exit(code or 0)


def skill_admin(runtime: Runtime, agent: str | None = None) -> SkillAdmin:
    from skillseam.app.parts import parts_token
    from skillseam.app.skill_admin import SkillAdmin
    from skillseam.seams.context import DEFAULT_USER

    return SkillAdmin(runtime.resources.use(parts_token), DEFAULT_USER, agent)


class OnceEach(logging.Filter):
    """A warning that every turn would repeat is shown once, and without its traceback."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args, record.exc_info = printable(record.getMessage()), None, None
        new = record.msg not in self._seen
        self._seen.add(record.msg)
        return new
