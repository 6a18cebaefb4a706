"""What a folder has brought into a turn, which its user is told once in a conversation."""

import logging
from collections.abc import Iterator, Sequence

from skillseam.chat.turn import last_compaction
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.events import Notice, StoredEvent
from skillseam.protocol.messages import msg, on_page
from skillseam.seams.context import CallContext
from skillseam.seams.integration import PromptSection

TAKEN_NAMES_EXPLAINED = 3
TAKEN_NAMES_LISTED = 20

log = logging.getLogger(__name__)


def notices_for(sections: Sequence[PromptSection], context: CallContext) -> tuple[ErrorInfo, ...]:
    passed_over = (context.grants.passed_over(skill) for skill in context.skills if skill.grant_keys)
    of_prompt = (notice for section in sections for notice in _notices_of(section, context))
    return (*_taken_names(context), *filter(None, passed_over), *of_prompt)


def told_in(events: Sequence[StoredEvent]) -> set[str]:
    compaction = last_compaction(events)
    told = {event.error.message for event in events if isinstance(event, Notice) and event.level == "info"}
    return told.union(compaction.told if compaction else ())


def _notices_of(section: PromptSection, context: CallContext) -> Sequence[ErrorInfo]:
    try:
        return section.notices(context) if section.notices else ()
    except Exception as fault:
        log.warning("The notices of the prompt section %s are left out: %s", section.id, fault)
        return ()


def _taken_names(context: CallContext) -> Iterator[ErrorInfo]:
    listed = {key: entry.capability for key, entry in context.skills.listed.items()}
    taken = [
        (taker, skill)
        for skill in listed.values()
        if skill.lasting_key and not skill.in_project and (taker := listed.get(skill.lasting_key))
    ]
    for taker, skill in taken[:TAKEN_NAMES_EXPLAINED]:
        key = taker.skill_key
        message = msg("Here {key} is the project's skill {path}, and not {other}.", key, taker.path, skill.path)
        fix = msg("Start a message with /{skill_key} for the other.", skill.skill_key)
        yield ErrorInfo(kind="skill", code="skill_name_taken", message=message, fix=fix)
    if others := [taker.skill_key for taker, _ in taken[TAKEN_NAMES_EXPLAINED:]]:
        names = ", ".join(others[:TAKEN_NAMES_LISTED]) + (", …" if others[TAKEN_NAMES_LISTED:] else "")
        message = msg("The project's skills take these names too: {names}.", names)
        fix = on_page(msg("`skillseam skills list` has them all."), msg("The Skills page lists what is installed."))
        yield ErrorInfo(kind="skill", code="skill_name_taken", message=message, fix=fix)
