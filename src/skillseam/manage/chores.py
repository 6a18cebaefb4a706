"""What a server or a worker keeps doing beside its requests and turns."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager
from functools import partial

from skillseam.conversations.following import watch_other_processes
from skillseam.conversations.hosted import Host
from skillseam.conversations.parts import Parts
from skillseam.conversations.turns import stop
from skillseam.manage.home.erasure import follow_erasures
from skillseam.manage.home.retention import tidy
from skillseam.manage.jobs import jobs_of
from skillseam.manage.skills.watch import watch_skills
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.resources import Resources
from skillseam.team.folders import sweep_copies
from skillseam.team.skills import pull_skills

WAKE_SECONDS = 10
PULL_SKILLS_SECONDS = 2
SWEEP_SECONDS = 600
TIDY_SECONDS = 3_600

Chore = Coroutine[None, None, None]

log = logging.getLogger(__name__)


@asynccontextmanager
async def server_chores(host: Host, resources: Resources) -> AsyncIterator[None]:
    parts = host.parts
    chores = [watch_other_processes(parts), watch_skills(resources), *_relaying(parts, listening=True)]
    chores += [every(TIDY_SECONDS, partial(tidy, parts)), every(SWEEP_SECONDS, partial(follow_erasures, parts))]
    if parts.settings.temporal_address:
        chores.append(every(SWEEP_SECONDS, partial(sweep_copies, parts)))
        # A server may die between storing a message and telling Temporal.
        chores.append(every(WAKE_SECONDS, host.wake_waiting))
    if parts.files:
        chores.append(every(PULL_SKILLS_SECONDS, partial(pull_skills, parts)))
    async with _doing(chores):
        await host.take_up_open_turns()
        try:
            yield
        finally:
            await host.dispatcher.aclose()
            await jobs_of(resources).aclose()


@asynccontextmanager
async def worker_chores(parts: Parts) -> AsyncIterator[None]:
    chores = [every(SWEEP_SECONDS, partial(follow_erasures, parts)), *_relaying(parts, listening=False)]
    if parts.files:
        chores.append(every(SWEEP_SECONDS, partial(sweep_copies, parts)))
        chores.append(every(PULL_SKILLS_SECONDS, partial(pull_skills, parts)))
    async with _doing(chores):
        yield


def as_only_server(parts: Parts) -> ExitStack:
    """Without Temporal, a server takes every open turn for its own."""
    held = ExitStack()
    if not (parts.settings.temporal_address or held.enter_context(parts.database.sole("server"))):
        held.close()
        message = msg("Another server already runs the turns in this database.")
        raise SkillseamError("config", "config_invalid", message, msg("For several servers, set temporal_address."))
    return held


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await chore()
        except (SkillseamError, OSError) as fault:
            log.warning("%s", fault)
        await asyncio.sleep(seconds)


def _relaying(parts: Parts, *, listening: bool) -> list[Chore]:
    if parts.database.path:
        return []
    from skillseam.team.relay import Relay

    relay = Relay(parts.database, parts.live)
    return [relay.send(), relay.listen()] if listening else [relay.send()]


@asynccontextmanager
async def _doing(chores: list[Chore]) -> AsyncIterator[None]:
    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (fault := task.exception()):
            log.error("Background work has stopped: %r", fault, exc_info=fault)

    tasks = [asyncio.create_task(chore) for chore in chores]
    for task in tasks:
        task.add_done_callback(report)
    try:
        yield
    finally:
        await stop(tasks)
