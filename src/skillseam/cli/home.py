"""`skillseam home`: all that is stored, as a whole."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.terminal import print_warning

if TYPE_CHECKING:
    from skillseam.conversations.parts import Parts
    from skillseam.manage.home.transfer import Transfer
    from skillseam.runtime import Runtime

app = typer.Typer(help="Back up, restore, move and tidy all that is stored.", no_args_is_help=True)


@app.command()
def backup(folder: Annotated[Path, typer.Argument(metavar="DIR", readable=False, help="A new folder.")]) -> None:
    """Back up everything, also while servers run. The backup is itself a home."""

    async def job(runtime: Runtime) -> None:
        from skillseam.manage.home.backup import back_up

        parts, target = common.parts_of(runtime), folder.expanduser().resolve()
        print(f"Backed up {_counted(await back_up(parts, target))} to {target}. It holds your saved keys.")
        if not parts.database.path:
            print("The skills' keys are encrypted. Restoring them takes secret_key, which is not in the backup.")

    common.run(job)


@app.command()
def copy(
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", readable=False, help="A home or a backup; else this home.")
    ] = None,
    without_keys: Annotated[
        bool, typer.Option("--without-keys", help="Leave out the skills' saved keys, as when secret_key is lost.")
    ] = False,
) -> None:
    """Copy a SQLite home into the database and file store that are set. They must be unused."""

    async def job(runtime: Runtime) -> None:
        from skillseam.manage.home.backup import copy_in

        parts = common.parts_of(runtime)
        folder = source.expanduser().resolve() if source else parts.settings.home
        transfer = await copy_in(parts, folder, with_keys=not without_keys)
        print(f"Copied {_counted(transfer)} from {folder}, whose own data is unchanged.")
        if parts.settings.temporal_address:
            await _restore_schedules(parts)

    common.run(job)


@app.command()
def tidy() -> None:
    """Delete what is past its time, as a server does each hour."""

    async def job(runtime: Runtime) -> None:
        from skillseam.manage.home.retention import tidy

        removed = ", ".join(f"{kind}: {count:,}" for kind, count in (await tidy(common.parts_of(runtime))).items())
        print(f"Deleted {removed}." if removed else "Nothing is past its time.")

    common.run(job)


async def _restore_schedules(parts: Parts) -> None:
    from skillseam.store.schedules import ScheduleStore

    if stored := ScheduleStore(parts.database).everyones():
        client = await common.temporal_client(parts)
        from skillseam.team.temporal.schedules import Schedules

        for schedule in stored:
            await Schedules(parts, client).save(schedule)


def _counted(transfer: Transfer) -> str:
    from skillseam.protocol.text import counted

    for path in sorted(transfer.unreadable):
        print_warning(f"{path} may not be read, and is left out.")
    return counted(transfer.conversations, "conversation")
