"""What Stop and delete share. A turn is named by the `seq` of its `user` event."""

from collections.abc import Awaitable, Callable

from skillseam.chat.turn import Turn
from skillseam.conversations.parts import Parts
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import User
from skillseam.protocol.messages import msg
from skillseam.store.conversations import ConversationSpec
from skillseam.store.reserve import lacks_room


async def open_turn(parts: Parts, spec: ConversationSpec) -> User | None:
    turn = Turn.open_in((await parts.transcript(spec).read())[0])
    return turn.user if turn else None


def check_turn(parts: Parts, spec: ConversationSpec, turn: int) -> None:
    """A wrong number must not pass for a turn that has ended, while the one that was meant runs on."""
    if not any(isinstance(event, User) and event.seq == turn for event in parts.transcript(spec).after(turn - 1)[0]):
        message, fix = (
            msg("This conversation has no turn {turn}.", turn),
            msg("Give the `seq` of the turn's `user` event."),
        )
        raise SkillseamError("conversation", "invalid_input", message, fix)


async def with_room(parts: Parts, work: Callable[[], Awaitable[None]]) -> None:
    """If the disk is too full for this work, it is done again in the home's reserve."""
    try:
        await work()
    except (SkillseamError, OSError) as fault:
        if not lacks_room(fault):
            raise
        with parts.database.in_reserve():
            await work()
