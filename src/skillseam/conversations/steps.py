"""Takes the steps of one turn, be it a conversation's own or a subagent's."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from skillseam.chat.executor import Asking, Executor
from skillseam.chat.guide import Guide
from skillseam.chat.journal import Journal
from skillseam.chat.loop import advance
from skillseam.chat.model_requests import ModelRequests
from skillseam.chat.planner import Planner
from skillseam.chat.snapshot import Snapshot, take_snapshot
from skillseam.observing.turns import observed_call, observed_model
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ModelTraits
from skillseam.seams.context import CallContext
from skillseam.seams.integration import SeamIntegration
from skillseam.seams.ports import Grants, PassingGrants, Ranker
from skillseam.settings import Settings


@dataclass(frozen=True)
class Approving:
    """One for a turn and all its subagents, so that what the user has approved `once` is not asked again."""

    asking: Asking
    stored: Grants
    passing: PassingGrants


@dataclass(frozen=True)
class Steps:
    settings: Settings
    seams: SeamIntegration
    ranker: Ranker
    guide_for: Callable[[ModelTraits], Guide]
    learned_traits: dict[str, ModelTraits] = field(default_factory=dict)

    async def warm(self, scope: str, model: str, context: CallContext | None = None) -> None:
        """A message is being typed, so a model that runs here may as well get ready. It does not wait for that."""
        with suppress(SkillseamError):  # The message itself is told what is wrong.
            llm = self.seams.get_llm_service(scope, model)
            if warm := getattr(llm, "warm", None):
                warm(model, await self.guide_for(await llm.traits(model)).openings(context or CallContext()))

    async def take(
        self,
        journal: Journal,
        context: CallContext,
        model: str,
        approving: Approving,
        max_steps: int,
        catch_up: Callable[[], Awaitable[None]],
    ) -> None:
        async def snapshot_with(name: str) -> Snapshot:
            return observed_model(await take_snapshot(self.seams, context, name, self.guide_for))

        snapshot = await snapshot_with(model)
        fallbacks = [partial(snapshot_with, other) for other in self.settings.fallback_models if other != model]
        requests = ModelRequests(snapshot, journal, self.learned_traits, fallbacks)
        planner = Planner(snapshot.context, journal, requests, self.ranker, max_steps)
        granted = replace(snapshot.context, grants=approving.stored)
        await advance(journal, planner, Executor(granted, approving.asking, observed_call, approving.passing), catch_up)
