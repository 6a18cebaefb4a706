"""`skillseam skills setup`: install packages ahead of time, and run a skill's login."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import Yes
from skillseam.cli.terminal import at_terminal, print_aside, print_error, printable

if TYPE_CHECKING:
    from skillseam.protocol.capability import Capability
    from skillseam.protocol.permission import Permission
    from skillseam.runtime import Runtime

    Plan = list[tuple[Capability | None, list[Permission]]]


async def setup(
    runtime: Runtime,
    key: Annotated[str | None, typer.Argument(help="A skill's key. Without it, the general environment.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every enabled skill, behind one approval.")] = False,
    yes: Yes = False,
    packages: Annotated[
        list[str] | None,
        typer.Option("--package", metavar="SPEC", help="Also this: `rich>=13`, `npm:sharp`; repeatable."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--run", metavar="COMMAND", help="Then run this in the sandbox, such as a login.")
    ] = None,
) -> int:
    """Install a skill's packages ahead of time, or run its login."""
    if every and (key or packages or command):
        print_aside("Error: --all takes no KEY, --package or --run. Fix: set up that one skill by its key.")
        return common.EXIT_USAGE
    admin, work = runtime.skill_admin(), _Setup(runtime, yes)
    skill = await admin.find(key) if key and key != "-" else None
    skills = [status.capability for status in await admin.statuses() if status.enabled] if every else [skill]
    plan = [(one, work.packages.lacking(one, packages or (), command)) for one in skills]
    complete = await work.install([(one, installs) for one, installs in plan if installs])
    for one in skills:
        work.suggest_programs(one)
    if command is not None:
        from skillseam.cli.skills.login import Login

        return await Login(runtime, skill, yes).run(command)
    return 0 if complete else common.EXIT_FAILED


class _Setup:
    def __init__(self, runtime: Runtime, yes: bool) -> None:

        self._yes = yes
        self.packages = runtime.skill_setup()

    async def install(self, plan: Plan) -> bool:
        """One skill's failure does not stop the others."""
        from skillseam.protocol.errors import SkillseamError

        if not plan:
            print("No package is missing.")
        self._approve([(skill, self.packages.unapproved(skill, wanted)) for skill, wanted in plan])
        complete = True
        for skill, installs in plan:
            try:
                left = await self.packages.install(skill, installs, print_aside)
            except SkillseamError as fault:
                print_error(fault.error)
                if fault.retryable:
                    raise typer.Exit(common.EXIT_FAILED) from None
                complete = False
                continue
            outcome = f"could not install {', '.join(left)}" if left else "installed"
            print(printable(f"{_name(skill)}: {outcome}."))
            complete = complete and not left
        return complete

    def suggest_programs(self, skill: Capability | None) -> None:
        for program, fix in self.packages.absent_programs(skill).items():
            print(printable(f"{_name(skill)} also uses the program {program}. {fix}"))

    def _approve(self, plan: Plan) -> None:
        from skillseam.protocol.errors import SkillseamError

        if not (plan := [(skill, installs) for skill, installs in plan if installs]):
            return
        print_aside("To install, each skill apart and in the sandbox:")
        for skill, installs in plan:
            print_aside(f"  {_name(skill)}: {', '.join(install.target for install in installs)}")
        if not (self._yes or (at_terminal() and typer.confirm("Install these?", err=True))):
            fix = "Run again at a terminal and approve it, or add --yes."
            raise SkillseamError("skill", "permission_denied", "Nothing was installed without your approval.", fix)


def _name(skill: Capability | None) -> str:
    return skill.skill_key if skill else "The general environment"
