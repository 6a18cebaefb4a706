"""What a server or a worker keeps doing beside its requests and turns."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager

from skillseam.conversations.elsewhere import watch_other_processes
from skillseam.conversations.host import Host
from skillseam.conversations.schedules.runs import start_due
from skillseam.manage.home.retention import follow_erasures, sweep_copies, tidy
from skillseam.manage.skills.watch import watch_skills
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.runtime import Runtime
from skillseam.system.tasks import Chore, doing, every
from skillseam.team.skills import pull_skills

WAKE_SECONDS = 10
LOCAL_WAKE_SECONDS = 2
OTHERS_PROCESSES_SECONDS = 1
PULL_SKILLS_SECONDS = 2
SWEEP_SECONDS = 600
TIDY_SECONDS = 3_600


@asynccontextmanager
async def server_chores(runtime: Runtime, host: Host) -> AsyncIterator[None]:
    settings, stores = runtime.settings, runtime.stores
    chores = [
        *_of_every_machine(runtime, listening=True, has_copies=bool(settings.temporal_address)),
        watch_other_processes(stores, runtime.live, runtime.turns.running),
        *watch_skills(runtime.skill_index, runtime.library, runtime.model_admin, runtime.live),
        every(TIDY_SECONDS, tidy, stores, runtime.turns, settings.retention_days),
        # A command may have ended the turn that a message waits behind, or a server died before it told Temporal.
        every(WAKE_SECONDS if settings.temporal_address else LOCAL_WAKE_SECONDS, host.wake_waiting),
        every(SWEEP_SECONDS, runtime.clock.catch_up) if runtime.clock else every(LOCAL_WAKE_SECONDS, start_due, host),
    ]
    if stores.database.path:
        chores.append(every(OTHERS_PROCESSES_SECONDS, runtime.turns.processes.show_others))
    async with doing(chores):
        await host.take_up_open_turns()
        try:
            yield
        finally:
            await host.dispatcher.aclose()
            await runtime.jobs.aclose()


def worker_chores(runtime: Runtime) -> AbstractAsyncContextManager[None]:
    return doing(_of_every_machine(runtime, listening=False, has_copies=bool(runtime.stores.files)))


async def as_only_server(runtime: Runtime) -> ExitStack:
    """Without Temporal, a server takes every open turn for its own."""
    held, stores = ExitStack(), runtime.stores
    if runtime.settings.temporal_address:
        return held
    if not await stores.run(held.enter_context, stores.database.sole("server")):
        held.close()
        message = msg("Another server already runs the turns in this database.")
        raise SkillseamError("config", "config_invalid", message, msg("For several servers, set temporal_address."))
    return held


def _of_every_machine(runtime: Runtime, *, listening: bool, has_copies: bool) -> list[Chore]:
    stores = runtime.stores
    chores = [every(SWEEP_SECONDS, follow_erasures, stores)]
    if has_copies:
        chores.append(every(SWEEP_SECONDS, sweep_copies, stores))
    if stores.files:
        chores.append(every(PULL_SKILLS_SECONDS, pull_skills, stores))
    if not stores.database.path:
        from skillseam.team.relay import Relay

        relay = Relay(stores.database, runtime.live)
        chores += [relay.send(), relay.listen()] if listening else [relay.send()]
    return chores
