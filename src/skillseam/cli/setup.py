"""`skillseam skills setup`: install packages ahead of time, and run a skill's login."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import Yes

if TYPE_CHECKING:
    from skillseam.protocol.capability import Capability
    from skillseam.protocol.permission import Permission
    from skillseam.runtime import Runtime
    from skillseam.sandbox.protocol import Environment, Outcome
    from skillseam.seams.context import CallContext

    Plan = list[tuple[Capability | None, list[Permission]]]

LOGIN_TIMEOUT_SECONDS = 1800


def setup(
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
) -> None:
    """Install a skill's packages ahead of time, or run its login."""
    if every and (key or packages or command):
        print("Error: --all takes no KEY, --package or --run. Fix: set up that one skill by its key.", file=sys.stderr)
        raise typer.Exit(common.EXIT_USAGE)

    async def job(runtime: Runtime) -> int:
        admin, work = common.skill_admin(runtime), _Setup(runtime, yes)
        skill = await admin.find(key) if key and key != "-" else None
        skills = [status.capability for status in await admin.statuses() if status.enabled] if every else [skill]
        plan = [(one, work.lacking(one, packages or (), command)) for one in skills]
        complete = await work.install([(one, installs) for one, installs in plan if installs])
        for one in skills:
            work.suggest_programs(one)
        if command is not None:
            return await work.run(skill, command)
        return 0 if complete else common.EXIT_FAILED

    common.run(job)


class _Setup:
    def __init__(self, runtime: Runtime, yes: bool) -> None:
        from skillseam.app.parts import parts_token
        from skillseam.sandbox.protocol import environments_token, sandbox_token
        from skillseam.seams.context import DEFAULT_USER
        from skillseam.seams.grants import PassingGrants

        self._yes, self._user = yes, DEFAULT_USER
        self._parts = runtime.resources.use(parts_token)
        self._sandbox = runtime.resources.use(sandbox_token)
        self._environments = runtime.resources.use(environments_token)
        self._lasting = self._parts.choices(self._user)
        self._grants = PassingGrants(self._lasting)

    def lacking(self, skill: Capability | None, specs: Sequence[str], command: str | None) -> list[Permission]:
        from skillseam.sandbox.environments.manager import install_of

        for_command = self._environments.missing(skill, command) if command else []
        return list(dict.fromkeys([*map(install_of, specs), *for_command, *self._environments.missing(skill)]))

    async def install(self, plan: Plan) -> bool:
        """One skill's failure does not stop the others."""
        from skillseam.protocol.errors import SkillseamError

        if not plan:
            print("No package is missing.")
        self._approve([(skill, [p for p in wanted if not self._grants.allows(skill, p)]) for skill, wanted in plan])
        complete = True
        for skill, installs in plan:
            try:
                await self._environments.prepare(self._user, skill, installs, _show)
            except SkillseamError as fault:
                common.print_error(fault.error)
                if fault.retryable:
                    raise typer.Exit(common.EXIT_FAILED) from None
                complete = False
                continue
            left = [one.target for one in self._environments.missing(skill) if one in installs]
            print(
                common.printable(f"{_name(skill)}: {'could not install ' + ', '.join(left) if left else 'installed'}.")
            )
            complete = complete and not left
        return complete

    def suggest_programs(self, skill: Capability | None) -> None:
        from skillseam.sandbox.environments.system_packages import program_fix

        for need in skill.needs_of("program") if skill else ():
            names = need.name, *need.alternatives
            if not need.optional and not any(self._environments.which(skill, name) for name in names):
                fix = program_fix(need.name, need.spec)
                print(common.printable(f"{_name(skill)} also uses the program {need.name}. {fix}"))

    async def run(self, skill: Capability | None, line: str) -> int:
        from skillseam.protocol.errors import SkillseamError
        from skillseam.protocol.permission import Permission
        from skillseam.seams.context import CallContext

        settings = self._parts.settings
        if settings.shell == "deny":
            fix = f'Set shell = "ask" or "allow" in {settings.config_file}.'
            raise SkillseamError("tool", "permission_denied", "Commands are switched off in the settings.", fix)
        if not (await self._sandbox.report()).enforced:
            await self._ask(skill, [Permission(kind="unsandboxed", target=line)], listed=False)
        environment = await self._environments.prepare(self._user, skill, [], _show)
        with tempfile.TemporaryDirectory(prefix="setup-", dir=settings.cache, ignore_cleanup_errors=True) as private:
            workspace = self._parts.workspace(Path(private), None)
            workspace.root.mkdir()
            context = CallContext(user=self._user, workspace=workspace, skill=skill, grants=self._grants)
            while True:
                outcome = await self._run_once(context, environment, line)
                hosts = [Permission(kind="network", target=host) for host in outcome.refused_hosts]
                if outcome.exit_code == 0 or all(self._grants.allows(skill, host) for host in hosts):
                    return outcome.exit_code
                await self._ask(skill, hosts, listed=_lists_hosts(skill, outcome.refused_hosts))

    async def _run_once(self, context: CallContext, environment: Environment, line: str) -> Outcome:
        from skillseam.sandbox.protocol import Command, Stream
        from skillseam.tools.shell_access import access_for, link_granted_folders
        from skillseam.tools.shell_paths import with_skill_paths

        def relay(stream: Stream, data: bytes) -> None:
            target = sys.stdout if stream == "stdout" else sys.stderr
            target.buffer.write(data)
            target.flush()

        skill, folder = context.skill, context.workspace.root
        # The user typed this line, so it holds the skill's keys without a question.
        keys = self._parts.secrets.for_skill(self._user, skill) if skill else {}
        variables = {**keys, **environment.variables} | ({"SKILL_DIR": skill.path} if skill and skill.path else {})
        link_granted_folders(context, environment.home)
        bash = str(self._environments.which(None, "bash") or "/bin/bash")
        command = Command(
            [bash, "--noprofile", "--norc", "-c", with_skill_paths(line, skill, folder, literal=False).text],
            folder,
            variables | _terminal_variables(),
            access_for(context, environment, (), self._parts.settings.home),
            LOGIN_TIMEOUT_SECONDS,
            interactive=common.at_terminal(),
            unconfined=not (await self._sandbox.report()).enforced,
        )
        sys.stdout.flush()
        return await self._sandbox.run(command, relay)

    def _approve(self, plan: Plan) -> None:
        from skillseam.protocol.errors import SkillseamError

        if not (plan := [(skill, installs) for skill, installs in plan if installs]):
            return
        _show("To install, each skill apart and in the sandbox:")
        for skill, installs in plan:
            _show(f"  {_name(skill)}: {', '.join(install.target for install in installs)}")
        if not (self._yes or (common.at_terminal() and typer.confirm("Install these?", err=True))):
            fix = "Run again at a terminal and approve it, or add --yes."
            raise SkillseamError("skill", "permission_denied", "Nothing was installed without your approval.", fix)
        for skill, installs in plan:
            self._lasting.grant(skill, installs)

    async def _ask(self, skill: Capability | None, permissions: list[Permission], *, listed: bool) -> None:
        from skillseam.cli.questions import put_question
        from skillseam.protocol.errors import SkillseamError
        from skillseam.protocol.result import ToolResult

        why = "If you approve, the command runs from its start."
        refusal = ToolResult.needs_approval(skill.skill_key if skill else None, permissions, listed=listed, why=why)
        assert refusal.ask and refusal.error
        answer = "once" if self._yes and listed else "no"
        if answer == "no" and common.at_terminal():
            try:
                answer = await put_question(refusal.ask)
            except EOFError:
                raise typer.Exit(common.EXIT_INTERRUPTED) from None
        if answer == "no":
            raise SkillseamError("skill", "permission_denied", refusal.error.message, refusal.error.fix)
        (self._lasting if answer == "always" else self._grants).grant(skill, permissions)


def _lists_hosts(skill: Capability | None, hosts: Sequence[str]) -> bool:
    patterns = [need.name.lower() for need in skill.needs_of("host")] if skill else []
    return all(any(fnmatchcase(host, pattern) for pattern in patterns) for host in hosts)


def _terminal_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in ("TERM", "COLORTERM") if name in os.environ}


def _name(skill: Capability | None) -> str:
    return skill.skill_key if skill else "The general environment"


def _show(text: str) -> None:
    print(common.printable(text), file=sys.stderr)
