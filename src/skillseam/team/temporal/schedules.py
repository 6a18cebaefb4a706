"""Recurring runs: Temporal keeps the time, and each run is a new conversation of the schedule's owner."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime, timedelta

from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from skillseam.conversations.conversation import checked_text
from skillseam.conversations.host import Host
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.settings import Settings
from skillseam.store.conversations import ConversationSpec
from skillseam.store.schedules import Schedule, ScheduleStore
from skillseam.store.stores import Stores
from skillseam.team.temporal.connection import explained
from skillseam.team.temporal.workflows import ScheduledWorkflow

CATCH_UP = timedelta(hours=1)
"""A run that is later than this, as after an outage, is skipped."""


class Schedules:
    def __init__(self, settings: Settings, stores: Stores, client: temporal.Client) -> None:
        self._settings, self._stores = settings, stores
        self._client = client
        self._store = ScheduleStore(stores.database)

    async def save(self, schedule: Schedule) -> None:
        """One of the same name is replaced."""
        _check(schedule)
        self._settings.scope_of(schedule.agent)
        timing = temporal.Schedule(
            action=temporal.ScheduleActionStartWorkflow(
                ScheduledWorkflow.run,
                schedule.key,
                id=self._id(schedule.key),
                task_queue=self._settings.temporal_queue,
                execution_timeout=CATCH_UP,  # One that is refused for ever would hold up all that follow.
            ),
            spec=temporal.ScheduleSpec(cron_expressions=[schedule.cron], time_zone_name=schedule.time_zone),
            policy=temporal.SchedulePolicy(catchup_window=CATCH_UP),
        )
        with explained(self._settings):
            try:
                try:
                    await self._client.create_schedule(self._id(schedule.key), timing)
                except temporal.ScheduleAlreadyRunningError:
                    await self._handle(schedule.key).update(lambda _: temporal.ScheduleUpdate(timing))
            except RPCError as fault:
                if fault.status != RPCStatusCode.INVALID_ARGUMENT:
                    raise
                raise _bad_timing(fault.message) from None
        self._store.save(self._stores.masker(schedule.owner).shape(schedule))

    async def of(self, owner: str) -> list[tuple[Schedule, datetime | None]]:
        """Each with its next run."""
        with explained(self._settings):
            return [(schedule, await self._next_run(schedule.key)) for schedule in self._store.where(owner=owner)]

    async def trigger(self, owner: str, name: str) -> None:
        key = self._known(owner, name)
        with explained(self._settings):
            await self._handle(key).trigger()

    async def remove(self, owner: str, name: str) -> None:
        key = self._known(owner, name)
        self._store.delete(key)
        await self._forget(key)

    async def start_run(self, host: Host, key: str, run: str) -> None:
        """Called twice for one `run`, it sends once."""
        if (schedule := self._store.get(key)) is None:
            return await self._forget(key)
        if self._stores.users.is_removed(schedule.owner):
            return None
        spec = ConversationSpec(schedule.owner, hashlib.sha256(run.encode()).hexdigest()[:16], schedule.agent)
        self._stores.conversations.create(spec)
        conversation = host.open(spec.owner, spec.id)
        conversation.rename(f"{schedule.name}, {conversation.info.created_at:%Y-%m-%d %H:%M} UTC")
        await conversation.post(schedule.text, message_id="scheduled")
        return None

    async def _next_run(self, key: str) -> datetime | None:
        return next(iter((await self._handle(key).describe()).info.next_action_times), None)

    async def _forget(self, key: str) -> None:
        # If this fails, the next run finds no message, and tries again.
        with suppress(RPCError):
            await self._handle(key).delete()

    def _known(self, owner: str, name: str) -> str:
        if found := self._store.where(owner=owner, name=name):
            return found[0].key
        message = msg("There is no schedule named {name!r}.", name[:100])
        raise SkillseamError("config", "invalid_input", message, msg("`skillseam schedules list` shows them."))

    def _handle(self, key: str) -> temporal.ScheduleHandle:
        return self._client.get_schedule_handle(self._id(key))

    def _id(self, key: str) -> str:
        return f"{self._settings.temporal_queue}-schedule-{key}"


def _check(schedule: Schedule) -> None:
    checked_text(schedule.text, may_be_empty=False)
    if not re.fullmatch(r"[\w-]{1,50}", schedule.name):
        message = msg("{name!r} cannot name a schedule.", schedule.name[:60])
        raise SkillseamError("config", "invalid_input", message, msg("Use 1 to 50 letters, digits, _ or -."))
    # Temporal also takes seconds, and a slip there would start a turn each second.
    if len(schedule.cron.split()) != 5 and schedule.cron not in ("@hourly", "@daily", "@weekly", "@monthly"):
        raise _bad_timing(msg("it needs five fields"))


def _bad_timing(why: str) -> SkillseamError:
    fix = msg("Write it as cron does, such as --cron '0 9 * * MON' --time-zone Asia/Shanghai.")
    return SkillseamError("config", "invalid_input", msg("That timing cannot be used: {why}.", why), fix)
