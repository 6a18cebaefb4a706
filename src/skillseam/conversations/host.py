"""Opens conversations: for a program by any name that it likes, and for a server's users under its rules."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skillseam.chat.journal import Journal
from skillseam.conversations.checks import missing
from skillseam.conversations.conversation import Conversation, Served
from skillseam.conversations.dispatch import Dispatcher
from skillseam.conversations.files import ConversationFiles
from skillseam.conversations.live import LiveEvents
from skillseam.conversations.rules import Rules
from skillseam.conversations.turns import Turns
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Final, User
from skillseam.protocol.messages import msg
from skillseam.settings import Settings
from skillseam.store.attachments import FileName
from skillseam.store.conversations import ConversationSpec
from skillseam.store.stores import Stores

MAX_ID_LENGTH = 200


def own_spec(
    settings: Settings, stores: Stores, user: str, name: str | None, agent: str | None, folder: FileName | None
) -> ConversationSpec:
    """Of the conversation that a program names, which need not be stored yet."""
    is_new, name = name is None, secrets.token_hex(4) if name is None else name
    if not (0 < len(name) <= MAX_ID_LENGTH and name.isprintable()):
        fix = msg("Use 1 to {length} printable characters.", MAX_ID_LENGTH)
        raise SkillseamError(
            "conversation", "invalid_input", msg("{id!r} cannot be a conversation's id.", name[:40]), fix
        )
    settings.scope_of(agent)
    wanted = ConversationSpec(user, name, agent, None if folder is None else stores.checked_folder(folder))
    if is_new or (stored := stores.conversations.spec(wanted.key)) is None:
        return wanted
    if wanted.workspace not in (None, stored.workspace):
        raise _works_elsewhere(stored)
    if agent not in (None, stored.agent):
        stores.conversations.save_choices(stored := replace(stored, agent=agent))
    return replace(stored, model=None) if settings.chosen_model else stored


@dataclass(frozen=True)
class Host:
    """A server's conversations."""

    stores: Stores
    turns: Turns
    live: LiveEvents
    rules: Rules
    dispatcher: Dispatcher

    def create(self, user: str, *, read_only: bool = False, **choices: str | None) -> Conversation:
        spec = self._checked(ConversationSpec(user, secrets.token_hex(8), read_only=read_only, branch=None, **choices))
        self.stores.conversations.create(spec)
        return self._opened(spec)

    async def warm(self, user: str, agent: str | None, model: str | None) -> None:
        """Only a model that the user may choose, and only where the turns run."""
        await self._warm(ConversationSpec(user, "new", agent, model=model))

    async def read_ahead(self, spec: ConversationSpec, upload: Path) -> None:
        with suppress(SkillseamError):  # The message itself is told what is wrong.
            await self._warm(spec, upload)

    async def _warm(self, spec: ConversationSpec, file: Path | None = None) -> None:
        spec = await self.stores.run(self._checked, spec)
        if not self.rules.settings.temporal_address:
            await self.turns.warm(spec, file)

    def open(self, user: str, conversation_id: str) -> Conversation:
        """Another user's is as unknown as one that never was."""
        if spec := self.stores.conversations.spec(ConversationSpec(user, conversation_id).key):
            return self._opened(spec)
        raise missing(conversation_id)

    def files_of(self, conversation: Conversation) -> ConversationFiles:
        return ConversationFiles(conversation.spec, self.stores, self.rules)

    def choose(self, conversation: Conversation, **choices: str | None) -> None:
        """The `model` and the `agent` count from the next turn. The `workspace` is fixed by the first message."""
        spec = self._checked(replace(conversation.spec, **choices))  # type: ignore[arg-type]
        if spec.workspace != conversation.spec.workspace and (conversation.info.last_seq or conversation.waiting()):
            raise _works_elsewhere(conversation.spec)
        self.stores.conversations.save_choices(spec)
        self.live.conversations_changed(spec.owner)

    async def seed(self, conversation: Conversation, exchanges: Sequence[tuple[str, str]]) -> None:
        """Begin with messages and answers that were made elsewhere."""
        spec = conversation.spec
        journal = Journal(
            self.stores.transcript(spec), lambda _: None, await self.stores.run(self.stores.masker, spec.owner)
        )
        await journal.record(*(event for said, answer in exchanges for event in (User(text=said), Final(text=answer))))

    async def take_up_open_turns(self) -> None:
        for key in await self.stores.run(self.stores.conversations.unfinished):
            await self.dispatcher.wake(key)

    async def wake_waiting(self) -> None:
        for key in await self.stores.run(lambda: {*self.stores.conversations.due(), *self.turns.processes.with_lost()}):
            await self.dispatcher.revive(key)

    def _opened(self, spec: ConversationSpec) -> Conversation:
        return Conversation(spec, self.stores, self.turns, self.live, Served(self.dispatcher, self.rules))

    def _checked(self, spec: ConversationSpec) -> ConversationSpec:
        self.turns.scope_of(spec)
        self.rules.check_choices(spec)
        if spec.model is not None:
            self.turns.check_model(spec)
        return spec if spec.workspace is None else replace(spec, workspace=self.stores.checked_folder(spec.workspace))


def _works_elsewhere(spec: ConversationSpec) -> SkillseamError:
    folder = spec.workspace or msg("its own folder")
    message = msg("The conversation {id} already works in {workspace}.", spec.id, folder)
    return SkillseamError("conversation", "invalid_input", message, msg("Start a new one for this folder."))
