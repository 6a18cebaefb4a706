"""One user's schedules, as the page, the command, the tool and programs hold them."""

import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from pydantic import Field

from skillseam.chat.naming import check_slash_command
from skillseam.conversations.checks import checked_text
from skillseam.conversations.conversation import Conversation
from skillseam.conversations.dispatch import Dispatcher
from skillseam.conversations.host import Host
from skillseam.conversations.rules import Rules
from skillseam.conversations.schedules import timing
from skillseam.conversations.schedules.runs import ScheduleRun, is_held, runs_of, send
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.shape import Prose
from skillseam.seams.context import SkillCatalog
from skillseam.store.attachments import FileName
from skillseam.store.conversations import ConversationSpec
from skillseam.store.schedules import Schedule, ScheduleStore

MOST_SCHEDULES = 100
"""Of a user who is no admin."""
JUST_PASSED = timedelta(minutes=1)
SPENT_KEPT = timedelta(days=30)


class Clock(Protocol):
    """Keeps the time for a team. One machine has none: its server looks at what is stored."""

    async def set(self, schedule: Schedule) -> None: ...

    async def clear(self, key: str) -> None: ...

    async def next_run(self, schedule: Schedule) -> datetime | None: ...

    async def catch_up(self) -> None:
        """Take on those that were stored without it."""

    async def dispatcher(self) -> Dispatcher: ...


class ScheduleInfo(Schedule):
    when: Prose = Field(description="The timing in words.")
    held: bool = Field(description="It is due, and waits for earlier runs to end or to be answered.")
    runs: Sequence[ScheduleRun] = Field(description="The last ten, latest first.")


class Book:
    def __init__(self, owner: str, rules: Rules, clock: Clock | None) -> None:
        self.owner, self.clock, self._rules = owner, clock, rules
        self.stores, self._store = rules.stores, ScheduleStore(rules.stores.database)

    async def list(self) -> Sequence[ScheduleInfo]:
        return [await self._info(schedule) for schedule in await self._stored()]

    async def names(self) -> Sequence[str]:
        return [schedule.name for schedule in await self._stored()]

    async def remove(self, name: str) -> None:
        key = (await self.known(name)).key
        await self.stores.run(self._store.delete, key)
        if self.clock:
            await self.clock.clear(key)

    async def start(self, name: str, host: Host) -> Conversation:
        schedule = await self.known(name)
        conversation = await self.stores.run(host.open, self.owner, (await self.new_run(schedule)).id)
        await send(self.stores, schedule, conversation)
        return conversation

    async def new_run(self, schedule: Schedule) -> ConversationSpec:
        await self.stores.run(self.stores.conversations.create, spec := schedule.spec_of(secrets.token_hex()))
        return spec

    def checked(
        self,
        name: str,
        text: str,
        cron: str | None,
        at: str | datetime | None,
        zone: str,
        choices: ConversationSpec,
        *,
        may_be_late: bool = False,
    ) -> Schedule:
        if len(name) > 50 or not re.fullmatch(r"[\w-]+( [\w-]+)*", name):
            message = msg("{name!r} cannot name a schedule.", name[:60])
            raise SkillseamError(
                "config", "invalid_input", message, msg("Use 1 to 50 letters, digits, spaces, _ or -.")
            )
        if bool(cron) == bool(at):
            fix = msg("Give `cron` to repeat it, or `at` to run it once.")
            raise SkillseamError("config", "invalid_input", msg("A schedule needs exactly one timing."), fix)
        self._rules.settings.scope_of(choices.agent)
        self._rules.check_choices(choices)
        self._check_room(name)
        schedule = Schedule(
            owner=self.owner,
            name=name,
            cron=" ".join((cron or "").split()),
            at=timing.moment_of(at, zone) if at else None,
            time_zone=timing.zone_of(zone).key,
            text=self.stores.masker(self.owner).text(checked_text(text.replace("\0", " "))),
            agent=choices.agent,
            workspace=None if choices.workspace is None else self.stores.checked_folder(choices.workspace),
            model=choices.model,
            read_only=choices.read_only,
        )
        if schedule.at and schedule.at < timing.now() - JUST_PASSED and not may_be_late:
            raise SkillseamError("config", "invalid_input", msg("That time has passed."), timing.give_a_time(zone))
        return schedule.model_copy(update={"next_run": schedule.at or timing.next_after(schedule, timing.now())})

    def _check_room(self, name: str) -> None:
        if self.stores.is_admin(self.owner):
            return
        others = [one for one in self._store.where(owner=self.owner) if one.name != name and not _is_spent(one)]
        if len(others) >= MOST_SCHEDULES:
            message = msg("You have {most} schedules, which is the limit.", MOST_SCHEDULES)
            raise SkillseamError("config", "too_large", message, msg("Remove one first."))

    async def save(self, schedule: Schedule) -> ScheduleInfo:
        before = await self.stores.run(self._store.get, schedule.key)
        await self.stores.run(self._store.save, schedule)  # First, since the clock may strike at once.
        try:
            if self.clock:
                await self.clock.set(schedule)
        except SkillseamError:
            await (
                self.stores.run(self._store.save, before)
                if before
                else self.stores.run(self._store.delete, schedule.key)
            )
            raise
        for one in await self._stored():
            if one.at and _is_spent(one) and one.at < timing.now() - SPENT_KEPT:
                await self.stores.run(self._store.delete, one.key)
        return await self._info(schedule)

    async def _stored(self) -> Sequence[Schedule]:
        return await self.stores.run(self._store.where, owner=self.owner)

    async def _info(self, schedule: Schedule) -> ScheduleInfo:
        runs = await runs_of(self.stores, schedule)
        held = bool(schedule.next_run and schedule.next_run <= timing.now() and is_held(runs))
        next_run = await self.clock.next_run(schedule) if self.clock and schedule.cron else schedule.next_run
        fields = dict(schedule) | {"next_run": next_run}
        return ScheduleInfo(**fields, when=timing.in_words(schedule), held=held, runs=runs)

    async def known(self, name: str) -> Schedule:
        if found := next((one for one in await self._stored() if one.name == name), None):
            return found
        message = msg("There is no schedule named {name!r}.", name[:100])
        fix = on_page(msg("`skillseam schedules list` shows them."), msg("The Schedules page lists them."))
        raise SkillseamError("config", "schedule_missing", message, fix)


class Schedules:
    """Get it from `Runtime.schedules()`. They run while a server does, or a team's workers."""

    def __init__(
        self,
        book: Book,
        host: Callable[[Dispatcher], Host],
        conversation: Callable[[ConversationSpec], Conversation],
        skills_of: Callable[[str | None], Awaitable[SkillCatalog]],
    ) -> None:
        """`skills_of` gives those that an agent has for this user."""
        self._book, self._host, self._own, self._skills_of = book, host, conversation, skills_of

    async def add(
        self,
        name: str,
        text: str,
        *,
        cron: str | None = None,
        at: str | datetime | None = None,
        time_zone: str = "UTC",
        agent: str | None = None,
        workspace: FileName | None = None,
        model: str | None = None,
        read_only: bool = False,
    ) -> ScheduleInfo:
        """Give `cron` to repeat it, or `at` to run it once. One of the same name is replaced."""
        folder = None if workspace is None else str(workspace)
        choices = ConversationSpec(self._book.owner, "", agent, folder, model, read_only)
        schedule = await self._book.stores.run(self._book.checked, name, text, cron, at, time_zone, choices)
        check_slash_command(schedule.text, await self._skills_of(agent))
        return await self._book.save(schedule)

    async def list(self) -> Sequence[ScheduleInfo]:
        """By name, each with its next run and its last ones."""
        return await self._book.list()

    async def remove(self, name: str) -> None:
        """Its conversations stay."""
        await self._book.remove(name)

    async def run(self, name: str) -> Conversation:
        """Make a run now: in this program, until it ends or asks. A team's is only handed to the workers."""
        if self._book.clock:
            return await self._book.start(name, self._host(await self._book.clock.dispatcher()))
        schedule = await self._book.known(name)
        conversation = self._own(await self._book.new_run(schedule))
        async for _ in conversation.follow(await send(self._book.stores, schedule, conversation)):
            pass
        return conversation


def _is_spent(schedule: Schedule) -> bool:
    return schedule.at is not None and schedule.next_run is None
