"""Tests skills where they would run, stage by stage."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from skillseam.conversations.calls import Calls
from skillseam.conversations.turns import Turns
from skillseam.manage.skills.admin import SkillStatus
from skillseam.manage.skills.testing_cases import CaseRunner
from skillseam.manage.skills.testing_scripts import ScriptTrial
from skillseam.packages.manager import SkillEnvironments
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.preflight import Preflight, Problem
from skillseam.protocol.result import ToolResult
from skillseam.sandbox.protocol import Sandbox
from skillseam.settings import Settings
from skillseam.skills.testing.lint import lint
from skillseam.skills.testing.report import STAGES, Check, SkillReport, Stage, Status


@dataclass(frozen=True)
class SkillTester:
    settings: Settings
    calls: Calls
    turns: Turns
    sandbox: Sandbox
    environments: SkillEnvironments
    user: str
    agent: str | None = None
    stages: Collection[Stage] = STAGES
    yes: bool = False
    """Approve, for this test alone, what the skill's capability lists."""
    on_check: Callable[[Check], None] = lambda _: None
    on_status: Callable[[str], None] = lambda _: None
    live: bool = False
    """Run the cases as the user: with their keys, grants and each skill's real $HOME."""

    async def test(self, status: SkillStatus) -> SkillReport:
        skill, checks = status.capability, list[Check]()

        def add(*found: Check) -> None:
            for check in found:
                checks.append(check)
                self.on_check(check)

        if "lint" in self.stages:
            try:
                add(*await asyncio.to_thread(lint, skill))
            except SkillseamError as fault:
                add(Check(stage="lint", status="failed", message=fault.error.message, fix=fault.error.fix))
        if "preflight" in self.stages:
            add(*self._preflight(status))
        if "entrypoints" in self.stages:
            choices, environments = self.calls.stores.choices(self.user), self.environments.of(self.user)
            trial = ScriptTrial(self.settings, choices, self.sandbox, environments, skill, self.yes, self.on_status)
            async for check in trial.checks():
                add(check)
        if "cases" in self.stages:
            runner = CaseRunner(
                self.calls, self.turns, self.user, self.agent, skill, self.yes, self.on_status, self.live
            )
            blocked = any(not self._is_approved(status, problem) for problem in status.preflight.blockers)
            async for check in runner.checks(enabled=status.enabled, blocked=blocked):
                add(check)
        ran = any(check.stage == "cases" and check.status != "skipped" for check in checks)
        model = self.settings.model_of(self.agent) if ran else None
        return SkillReport(skill_key=skill.skill_key, path=skill.path, model=model, checks=tuple(checks))

    def _preflight(self, status: SkillStatus) -> Iterator[Check]:
        key = status.capability.skill_key
        problems = [problem for problem in status.preflight.problems if not self._is_approved(status, problem)]
        if not status.enabled:
            fix = f"Run `skillseam skills enable {key}`."
            yield Check(stage="preflight", status="warning", name="disabled", message=f"{key} is disabled.", fix=fix)
        for problem in problems:
            outcome: Status = "failed" if problem.blocking else "warning"
            fix = status.fix_for(problem)
            yield Check(stage="preflight", status=outcome, name=problem.status, message=problem.message, fix=fix)
        if not problems:
            message = "It is ready, with what --yes approves." if status.preflight.problems else "It is ready."
            yield Check(stage="preflight", status="passed", message=message)

    def _is_approved(self, status: SkillStatus, problem: Problem) -> bool:
        if not self.yes:
            return False
        alone = Preflight.of([problem.model_copy(update={"blocking": True})])
        ask = ToolResult.blocked(status.capability.skill_key, alone).ask
        return ask is not None and ask.listed
