"""What a server holds its users to. A program that has the library in its own process is trusted."""

from dataclasses import dataclass

from skillseam.conversations.quotas import Quotas
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.settings import Settings
from skillseam.settings.models import check_on_offer
from skillseam.store.conversations import ConversationSpec
from skillseam.store.stores import Stores

MOST_WAITING = 50


@dataclass(frozen=True)
class Rules:
    settings: Settings
    stores: Stores
    quotas: Quotas

    async def check_message(self, spec: ConversationSpec) -> None:
        if len(self.stores.conversations.inbox(spec).waiting()) >= MOST_WAITING:
            message = msg("{most_waiting} messages already wait in this conversation.", MOST_WAITING)
            raise SkillseamError("conversation", "rate_limited", message, msg("Wait for a turn to end."), True)
        await self.quotas.check_storage(spec.owner)

    def check_turn(self, spec: ConversationSpec) -> None:
        """Its choices are checked each time, since its owner may have been an admin when they were made."""
        self.check_choices(spec)
        self.quotas.check_turns(spec)

    def check_choices(self, spec: ConversationSpec) -> None:
        if spec.model is not None and not self.stores.is_admin(spec.owner):
            check_on_offer(self.settings, spec.model)
        self.check_folder(spec)

    def check_folder(self, spec: ConversationSpec) -> None:
        if spec.workspace is not None and not self.stores.is_admin(spec.owner):
            message = msg("Only an admin can work in a folder of the server's.")
            raise SkillseamError("auth", "admin_only", message, msg("Attach the files instead."))
