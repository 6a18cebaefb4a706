"""`skillseam home`: all that is stored, as a whole."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.terminal import print_warning

if TYPE_CHECKING:
    from skillseam.manage.home.transfer import Transfer
    from skillseam.runtime import Runtime

app = typer.Typer(help="Back up, restore, move and tidy all that is stored.", no_args_is_help=True)


@app.command()
def backup(folder: Annotated[Path, typer.Argument(metavar="DIR", readable=False, help="A new folder.")]) -> None:
    """Back up everything, also while servers run. The backup is itself a home."""

    async def job(runtime: Runtime) -> None:
        from skillseam.manage.home.backup import back_up

        stores, target = runtime.stores, folder.expanduser().resolve()
        print(f"Backed up {_counted(await back_up(stores, target))} to {target}. It holds your saved keys.")
        if not stores.database.path:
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

        folder = source.expanduser().resolve() if source else runtime.settings.home
        transfer = await copy_in(runtime.settings, runtime.stores, folder, with_keys=not without_keys)
        print(f"Copied {_counted(transfer)} from {folder}, whose own data is unchanged.")
        if runtime.settings.temporal_address:
            await _restore_schedules(runtime)

    common.run(job)


@app.command()
def tidy() -> None:
    """Delete what is past its time, as a server does each hour."""

    async def job(runtime: Runtime) -> None:
        from skillseam.manage.home.retention import tidy

        counts = await tidy(runtime.stores, runtime.turns, runtime.settings.retention_days)
        removed = ", ".join(f"{kind}: {count:,}" for kind, count in counts.items())
        print(f"Deleted {removed}." if removed else "Nothing is past its time.")

    common.run(job)


async def _restore_schedules(runtime: Runtime) -> None:
    from skillseam.store.schedules import ScheduleStore

    if stored := ScheduleStore(runtime.stores.database).everyones():
        client = await common.temporal_client(runtime)
        from skillseam.team.temporal.schedules import Schedules

        for schedule in stored:
            await Schedules(runtime.settings, runtime.stores, client).save(schedule)


def _counted(transfer: Transfer) -> str:
    from skillseam.protocol.text import counted

    for path in sorted(transfer.unreadable):
        print_warning(f"{path} may not be read, and is left out.")
    return counted(transfer.conversations, "conversation")
