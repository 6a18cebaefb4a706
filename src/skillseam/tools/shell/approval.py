"""Everything that must be in place or approved before a command runs. Nothing here has a side effect."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from skillseam.net.hosts import private_warning
from skillseam.net.keys import is_own_address, may_ask_for
from skillseam.packages.inside.project import Project
from skillseam.packages.manager import SkillEnvironments
from skillseam.packages.project import is_synced, permissions_of, project_in
from skillseam.packages.usage import usage_of
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.preflight import Preflight
from skillseam.protocol.result import ToolResult
from skillseam.sandbox.bash.exact import ShellLine, parse_line
from skillseam.sandbox.protocol import SandboxReport
from skillseam.seams.context import CallContext
from skillseam.seams.ports import Secrets
from skillseam.seams.skill_calls import preflight_skill
from skillseam.seams.workspace import read_only_refusal
from skillseam.tools.shell.access import is_allowed, listed_folders, protects_paths
from skillseam.tools.shell.curl import is_plain_request
from skillseam.tools.shell.keys import SkillCommand
from skillseam.tools.shell.wanted_keys import key_missing, sent_empty

_SET_BY_US = ("HOME", "PATH", "TMPDIR", "SKILL_DIR")


@dataclass
class Clearance:
    """What a command runs with."""

    installs: list[Permission] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    project: Project | None = None
    registries: set[str] = field(default_factory=set)
    """The ecosystems whose registries the project's own installers may reach."""


@dataclass(frozen=True)
class Gate:
    environments: SkillEnvironments
    secrets: Secrets
    state: Path

    async def clear(self, context: CallContext, line: ShellLine, report: SandboxReport) -> Clearance | ToolResult:
        """Give what the command runs with, or the result that blocks it and asks for all that it lacks at once."""
        skill, workspace = context.skill, context.workspace
        waived = context.grants.targets(skill, "waiver")
        command = SkillCommand(line, skill, workspace, protected=protects_paths(report)) if skill else None
        runs_own_code = bool(command and command.runs_own_code)
        project = project_in(workspace.root.resolve(), skill, runs_own_code=runs_own_code) if workspace.bound else None
        installs = await self.environments.needed(skill, line.text, workspace.root, workspace.tmp, waived, project)
        earlier = self.environments.last_attempted(skill)
        installs += [one for one in earlier if one not in installs and is_allowed(context, one)]
        clearance = Clearance(installs, project=project)
        wanted = [*installs, *_projects_installs(context, line, clearance)]
        if not report.enforced:
            if workspace.read_only:  # Nothing would hold it to that.
                raise read_only_refusal()
            wanted.append(Permission(kind="unsandboxed", target=line.text))
        if skill and command:
            if missing := command.missing_scripts():
                return _no_script(skill, missing[0])
            wanted += self._declared_places(skill, command) + self._keys(context, skill, command, line, clearance)
            if need := sent_empty(context, line, clearance.keys):
                lack = key_missing(context, need)
                return ToolResult(ok=False, summary=lack.message, error=lack)
            if runs_own_code and (blocked := await _unmet_needs(context, skill, line, wanted)):
                return blocked
            if not clearance.installs and (error := self._absent_program(skill, command)):
                return ToolResult(ok=False, summary=error.message, error=error)
        wanted = [permission for permission in dict.fromkeys(wanted) if not is_allowed(context, permission)]
        if not wanted:
            return clearance
        # A package that only the command names is not the skill's, so `--yes` does not cover it.
        declared = [one for one in wanted if one.kind in ("network", "folder") and one not in clearance.installs]
        listed = all(permission in declared or self.environments.lists(skill, permission) for permission in wanted)
        why = private_warning(permission.target for permission in wanted if permission.kind == "network")
        why = joined(" ", filter(None, [await self.environments.sizes(skill, wanted), why]))
        return ToolResult.needs_approval(skill.skill_key if skill else None, wanted, listed=listed, why=why)

    def _absent_program(self, skill: Capability, command: SkillCommand) -> ErrorInfo | None:
        """Found beforehand, since in a pipe its failure would pass for success."""
        name = command.first_listed_program()
        if name is None or self.environments.which(skill, name):
            return None
        return self.environments.diagnose(skill, 127, f"bash: line 1: {name}: command not found")

    def _declared_places(self, skill: Capability, command: SkillCommand) -> list[Permission]:
        hosts = [need.name for need in skill.needs_of("host") if need.declared and not need.optional]
        places = [Permission(kind="network", target=host) for host in hosts]
        folders = listed_folders(skill, self.state, declared_only=True)
        places += [Permission(kind="folder", target=str(folder)) for folder in folders]
        return places if command.uses_skill else [place for place in places if command.mentions(place.target)]

    def _keys(
        self, context: CallContext, skill: Capability, command: SkillCommand, line: ShellLine, clearance: Clearance
    ) -> list[Permission]:
        """Put the keys that the command is to hold in `clearance`, and give the approvals that this takes."""
        saved = self.secrets.for_skill(context.user, skill)
        from_host = _host_variables(context, skill, command, saved)
        names = [*saved, *from_host]
        if not command.runs_own_code:
            names = [name for name in names if command.mentions(name)]
        clearance.keys = {name: saved[name] if name in saved else os.environ[name] for name in names}
        wanted = [Permission(kind="env", target=name) for name in names if name not in saved]
        if not names or (command.only_own_code and not any(map(command.mentions, names))):
            return wanted
        if not _only_calls_own_api(context, skill, line, clearance.keys, saved):
            wanted.append(Permission(kind="env", target=f"{', '.join(sorted(names))} in this command: {line.text}"))
        return wanted


def _projects_installs(context: CallContext, line: ShellLine, clearance: Clearance) -> list[Permission]:
    """The approvals for what a bound project's own installers are to fetch."""
    project, workspace, wanted = clearance.project, context.workspace, []
    if project is None:
        return []
    folder = Path(project.skill) if project.skill else None
    for step in usage_of(line.text, workspace.root, folder, workspace.tmp, project).own_steps:
        permissions = permissions_of(step)
        if permissions and (not is_synced(step) or all(is_allowed(context, one) for one in permissions)):
            clearance.registries.add(step.ecosystem)
            wanted += permissions
    return wanted


def _only_calls_own_api(
    context: CallContext, skill: Capability, line: ShellLine, held: Mapping[str, str], saved: Mapping[str, str]
) -> bool:
    filled = parse_line(line.text, context.workspace.root, held)
    keys, is_own = list(held.values()), partial(is_own_address, skill, {**saved, **held})
    command = SkillCommand(filled, skill, context.workspace)
    return command.only_requests(lambda step: is_plain_request(step, is_own, keys), keys)


def _host_variables(
    context: CallContext, skill: Capability, command: SkillCommand, saved: Mapping[str, str]
) -> list[str]:
    """The user's variables that are granted already, or that this command has reason to ask for."""
    names = [name for name in context.grants.targets(skill, "env") if name.isidentifier()]
    choices = {need.name: (need.names, need.optional) for need in skill.needs_of("env")}
    choices = {name: ((name,), False) for name in skill.requires_env} | choices
    for name, (options, optional) in choices.items():
        names += filter(command.mentions, options)
        at_hand = any(option in saved or (option in names and os.environ.get(option)) for option in options)
        if not (optional or at_hand or context.grants.allows(skill, Permission(kind="waiver", target=name))):
            names += [option for option in options if may_ask_for(context, skill, option)][:1]
    names = [name for name in names if name not in _SET_BY_US and name not in saved]
    return [name for name in dict.fromkeys(names) if may_ask_for(context, skill, name)]


async def _unmet_needs(
    context: CallContext, skill: Capability, line: ShellLine, wanted: list[Permission]
) -> ToolResult | None:
    if context.skills.entry(skill.skill_key) is None:
        return None
    preflight = await preflight_skill(context, skill.skill_key)
    assigned = set(re.findall(r"(?<![\w$-])(\w+)=\S", line.text))
    problems = [
        problem
        for problem in preflight.blockers
        if problem.status in ("blocked_missing_dependency", "blocked_missing_env")
        and not any(remedy.action == "save_key" and assigned.intersection(remedy.names) for remedy in problem.remedies)
        # Installs are asked for by the command that needs them.
        and not (problem.mended_by and (problem.mended_by.kind == "install" or problem.mended_by in wanted))
    ]
    return ToolResult.blocked(skill.skill_key, Preflight.of(problems)) if problems else None


def _no_script(skill: Capability, name: str) -> ToolResult:
    folder = Path(skill.path or "")
    others = sorted(path.relative_to(folder).as_posix() for path in folder.glob("scripts/*") if path.is_file())
    without = msg("Follow its instructions without it, or reinstall it.")
    fix = msg("Use one of: {others}.", ", ".join(others[:20])) if others else without
    message = msg("{skill_key} has no script {name}.", skill.skill_key, name)
    return ToolResult.failure("skill", "dependency_missing", message, fix)
