"""Which turn a server's Stop means."""

from skillseam.app.hosting.conversation import Host
from skillseam.app.stopping import check_turn, open_turn
from skillseam.protocol.errors import SkillseamError
from skillseam.store.conversations import ConversationSpec


async def stop_turn(host: Host, spec: ConversationSpec, turn: int | None = None, message_id: str | None = None) -> None:
    """The turn with this `seq`; or that of this message, begun or not; or else the one that is open or due now."""
    parts = host.parts
    inbox = parts.conversations.inbox(spec)
    if turn is not None:
        check_turn(parts, spec, turn)
    elif message_id is None:
        waiting = inbox.messages()  # First, or one that begins its turn meanwhile would be found in neither place.
        if user := await open_turn(parts, spec):
            turn = user.seq
        elif waiting:
            message_id = waiting[0].id
    elif not inbox.knows(message_id):
        message = f"This conversation has no message {message_id!r}."
        raise SkillseamError("conversation", "invalid_input", message, "Give the `id` that sending it gave.")
    if turn is None and message_id is not None:
        # The intake looks for this after it opens the turn, and we for the turn after this, so one finds the other.
        inbox.stop(message_id)
        if (user := await open_turn(parts, spec)) and user.message_id == message_id:
            turn = user.seq
        else:
            await host.dispatcher.wake(spec.key)
    if turn is not None:
        await host.dispatcher.cancel(spec, turn)
