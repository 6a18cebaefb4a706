"""A skill's keys typed into a page by name, so that the transcript never holds them. They go where a request's may."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from skillseam.net.browser.actions import PageAction, address_of_field
from skillseam.net.browser.profile import Profile
from skillseam.net.keys import Keys
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.seams.context import CallContext
from skillseam.seams.ports import Secrets

_ONLY_A_NAME = re.compile(r"\$\{[A-Z_][A-Z0-9_]*\}")


class TypedKeys:
    def __init__(self, context: CallContext, secrets: Secrets, profile: Profile) -> None:
        self._context, self._secrets, self._profile = context, secrets, profile

    async def question(self, steps: Sequence[PageAction]) -> ToolResult | None:
        """Asked before any step, since the answer runs them all again."""
        wanted: list[Permission] = []
        for step in steps:
            with suppress(SkillseamError):  # The step reports its own fault when its turn comes.
                wanted += (await self._prepared(step))[1]
        if not (wanted and (skill := self._context.skill)):
            return None
        why = msg("It would be typed into the page, so approve only if you trust that site with it.")
        return ToolResult.needs_approval(skill.skill_key, list(dict.fromkeys(wanted)), listed=False, why=why)

    async def filled(self, step: PageAction) -> PageAction:
        """Checked again, since an earlier step may have led to another site."""
        filled, wanted = await self._prepared(step)
        if wanted:
            message = msg("Nothing was typed, since that needs your permission to {wanted}.", joined("; ", wanted))
            fix = msg("Give this step in a call of its own, which asks.")
            raise SkillseamError("tool", "permission_denied", message, fix)
        return filled

    async def _prepared(self, step: PageAction) -> tuple[PageAction, list[Permission]]:
        if step.action != "type" or not step.text or "$" not in step.text:
            return step, []
        keys = Keys(self._context, self._secrets)
        # A name alone must be a key's. Among other words an unknown one is just text, as in code.
        text = keys.in_header(step.text) if _ONLY_A_NAME.fullmatch(step.text) else keys.in_body(step.text, "")
        wanted = [Permission(kind="env", target=name) for name in sorted(keys.unallowed)]
        if keys.used and (approval := keys.approval_for(await address_of_field(self._profile, step.ref))):
            wanted.append(approval)
        return replace(step, filled=text, holds_key=bool(keys.used)), wanted
