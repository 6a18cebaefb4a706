"""`skillseam schedules`: messages that are sent again and again, by a team's workers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import Agent, AsJson, User
from skillseam.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from skillseam.runtime import Runtime
    from skillseam.team.temporal.schedules import Schedules

app = typer.Typer(help="Run a skill on a schedule, through Temporal.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(
    name: Name,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message, such as '/report for last week'.")],
    cron: Annotated[str, typer.Option(metavar="WHEN", help="Such as '0 9 * * MON', or @daily.")],
    time_zone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Asia/Shanghai.")] = "UTC",
    agent: Agent = None,
    user: User = None,
) -> None:
    """Add one, or replace the one of this name. Each run is a new conversation."""

    async def job(schedules: Schedules, owner: str) -> None:
        from skillseam.store.schedules import Schedule

        await schedules.save(Schedule(owner=owner, name=name, cron=cron, time_zone=time_zone, text=text, agent=agent))
        print(f"Scheduled {name}. `skillseam schedules run {name}` tries it now.")

    _run(job, user)


@app.command("list")
def list_schedules(as_json: AsJson = False, user: User = None) -> None:
    """List them, with their next runs."""

    async def job(schedules: Schedules, owner: str) -> None:
        found = await schedules.of(owner)
        if as_json:
            return print_json([one.to_json() | {"nextRun": at and at.isoformat()} for one, at in found])
        rows = [[one.name, one.cron, f"{at:%Y-%m-%d %H:%M} UTC" if at else "never", one.text] for one, at in found]
        return print_table(
            ["Name", "When", "Next run", "Message"],
            rows,
            if_empty="No schedules yet. `skillseam schedules add` makes one.",
        )

    _run(job, user)


@app.command()
def run(name: Name, user: User = None) -> None:
    """Start a run now."""

    async def job(schedules: Schedules, owner: str) -> None:
        await schedules.trigger(owner, name)
        print(f"Started {name}. It appears among the conversations.")

    _run(job, user)


@app.command()
def remove(name: Name, user: User = None) -> None:
    """Remove one. Its conversations stay."""

    async def job(schedules: Schedules, owner: str) -> None:
        await schedules.remove(owner, name)
        print(f"Removed {name}.")

    _run(job, user)


def _run(work: Callable[[Schedules, str], Awaitable[None]], user: str | None) -> None:
    async def job(runtime: Runtime) -> None:
        client = await common.temporal_client(runtime)
        from skillseam.team.temporal.schedules import Schedules

        await work(Schedules(runtime.settings, runtime.stores, client), common.owner_of(runtime, user))

    common.run(job)
