"""`shell_run`: a command in the workspace, in the sandbox, as one skill."""

import re
import shutil
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillseam.packages.manager import SkillEnvironments, environments_token
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.sandbox.protocol import Command, Sandbox, sandbox_token
from skillseam.seams.adapters import adapters_token
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.ports import Secrets, secrets_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.settings import Settings, settings_token
from skillseam.tools.changes.guard import GitGuard
from skillseam.tools.changes.tracking import CLOCK_TICK_NS, artifact_at, track_changes
from skillseam.tools.masking import masker_for
from skillseam.tools.shell.access import access_for, link_granted_folders, protects_paths
from skillseam.tools.shell.adapter import CommandAdapter
from skillseam.tools.shell.approval import Clearance, Gate
from skillseam.tools.shell.key_files import KeyFiles
from skillseam.tools.shell.keys import with_keys
from skillseam.tools.shell.output import Output
from skillseam.tools.shell.paths import borrowed_files, is_argument_vector, with_skill_paths, with_tmp_folder
from skillseam.tools.shell.result import MAX_TIMEOUT, MAX_TMP_ARTIFACTS, Run, named_tmp_files, result_of

DEFAULT_TIMEOUT = 120
MAX_COMMAND_BYTES = 100_000
_REFUSED_IN_TMP = re.compile(r"""(?im)^(?=.*(?:denied|no such file|not permitted)).*[\s'"‘]/tmp/""")


class ShellToolService:
    id = "skillseam:shell"
    description = "Runs shell commands in the sandbox"

    def __init__(self, sandbox: Sandbox, environments: SkillEnvironments, secrets: Secrets, settings: Settings) -> None:
        self._sandbox, self._environments, self._secrets, self._settings = sandbox, environments, secrets, settings

    def schema(self, scope: str) -> Sequence[ToolSchema]:
        description = (
            "Run a bash command in the sandboxed workspace. $SKILL_DIR is the skill's folder. Files and /tmp last "
            "between calls; cd and variables do not. A skill's scripts get its keys by themselves."
        )
        properties = {
            "command": {"type": "string"},
            "skill": {"type": "string", "description": "Default: the last one used"},
            "timeout": {"type": "number", "description": f"Seconds, default {DEFAULT_TIMEOUT}"},
        }
        return [function_schema("shell_run", description, properties, ["command"])]

    def runs_alone(self, tool_name: str) -> bool:
        return True

    def apply_policy(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult | None:
        if self._settings.shell == "deny":
            fix = msg(
                'Set shell = "ask" or "allow" in {config_file}, or in SKILLSEAM_SHELL.', self._settings.config_file
            )
            message = msg("Commands are switched off in the settings.")
            return ToolResult.failure("tool", "permission_denied", message, fix)
        skill, permission = _acting(context, args).skill, Permission(kind="shell")
        if self._settings.shell == "allow" or context.grants.allows(skill, permission):
            return None
        why = msg("The command is: {args}", args["command"])
        return ToolResult.needs_approval(skill.skill_key if skill else None, [permission], listed=False, why=why)

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        context = _acting(context, args)
        command, timeout = _checked(args)
        literal = context.depth > 0 and is_argument_vector(command)
        line = with_skill_paths(command, context.skill, context.workspace.root, literal=literal)
        report = await self._sandbox.report()
        environments = self._environments.of(context.user)
        clearance = await Gate(environments, self._secrets, self._settings.home).clear(context, line, report)
        if isinstance(clearance, ToolResult):
            return clearance
        run = await self._run(context, line.text, timeout, clearance, literal)
        run.changes.warnings += borrowed_files(command, line, context.skill, context.workspace.root)
        if run.outcome.exit_code and not report.private_tmp and _REFUSED_IN_TMP.search(run.output.stderr):
            warning = msg("In this sandbox a script cannot use /tmp by that name. Have it use $TMPDIR.")
            run.changes.warnings.append(warning)
        return result_of(context, run, environments, self._settings.home)

    async def _run(self, context: CallContext, line: str, timeout: float, clearance: Clearance, literal: bool) -> Run:
        workspace, skill, report = context.workspace, context.skill, await self._sandbox.report()
        bash, environments, state = self._bash(), self._environments.of(context.user), self._settings.home
        environment = await environments.prepare(skill, clearance.installs, context.emit)
        variables = dict(environment.variables) | ({"SKILL_DIR": skill.path} if skill and skill.path else {})
        if clearance.keys:
            variables = with_keys(variables, clearance.keys, [workspace.root, workspace.tmp])
        masker, key_files = await masker_for(context, self._secrets), KeyFiles(context, self._secrets, state)
        for folder in (workspace.tmp, workspace.outputs):
            folder.mkdir(parents=True, exist_ok=True)
        link_granted_folders(context, environment.home)

        output = Output(workspace.outputs / uuid.uuid4().hex[:8], masker, context.emit)
        async with track_changes(context, masker=masker) as changes:
            changes.warnings += await key_files.set_apart()
            await key_files.watch(holds_keys=bool(clearance.keys))
            access = access_for(context, environment, changes.repositories, state, key_files.folders)
            real = [*access.read, *access.write]
            text = line if report.private_tmp else with_tmp_folder(line, workspace.tmp, real, literal=literal)
            argv = [bash, "--noprofile", "--norc", "-c", text]
            command = Command(
                argv, workspace.root.resolve(), variables, access, timeout, unconfined=not report.enforced
            )
            command = replace(command, user=context.user, outputs=workspace.outputs)
            earlier, started = named_tmp_files(workspace.tmp, text), time.time_ns() - CLOCK_TICK_NS
            guard = GitGuard(workspace, changes.repositories, read_only=protects_paths(report))
            try:
                outcome = await self._sandbox.run(command, output.add)
            finally:
                changes.warnings += guard.restore()
                output.close()
                changes.warnings += await key_files.set_apart()
                installs = environments.note_attempts(skill, line, workspace.tmp)
            named = named_tmp_files(workspace.tmp, f"{text}\n{output.stdout}")
        changes.artifacts = [artifact for artifact in changes.artifacts if artifact.path not in key_files.found]
        written = [path for path, when in named.items() if when >= started and when != earlier.get(path)]
        offered = [artifact_at(path.name, path) for path in written[:MAX_TMP_ARTIFACTS] if path.suffix]
        return Run(line, timeout, outcome, output, changes, environment.home, list(filter(None, offered)), installs)

    def _bash(self) -> str:
        found = (shutil.which("bash", path=folder) for folder in (*self._sandbox.system_path(), Path("/bin")))
        if bash := next(filter(None, found), None):
            return bash
        fix = msg("Install bash with the system's package manager; on Windows, use WSL or Git for Windows.")
        raise SkillseamError("tool", "dependency_missing", msg("Commands run with bash, which is not installed."), fix)


def _acting(context: CallContext, args: JsonObject) -> CallContext:
    name, current = args.get("skill"), context.skill
    if not name or (current and name == current.skill_key):
        return context
    skill = context.skills.require(name).capability
    if context.depth > 0 and not (current and current.origin == skill.origin):
        message = msg("A call made by another tool cannot act as {skill_key}.", skill.skill_key)
        raise SkillseamError("tool", "permission_denied", message, msg("Leave out `skill`."))
    return replace(context, skill=skill)


def _checked(args: JsonObject) -> tuple[str, float]:
    command, timeout = args["command"], args.get("timeout", DEFAULT_TIMEOUT)
    size = len(command.encode(errors="replace"))
    if not command.strip() or re.search("[\0\ud800-\udfff]", command):
        message, fix = msg("The command is empty, or is not text."), msg("Give a line of bash, such as `ls`.")
    elif size > MAX_COMMAND_BYTES:
        message = msg("The command is {n:,} bytes long, and the limit is {n2:,}.", size, MAX_COMMAND_BYTES)
        fix = msg("Save it as a script with file_write, and run that.")
    elif not timeout > 0:
        message = msg("A timeout of {timeout} is not possible.", timeout)
        fix = msg("Give 1 to {max_timeout} seconds.", MAX_TIMEOUT)
    else:
        return command, min(timeout, MAX_TIMEOUT)
    raise SkillseamError("tool", "invalid_input", message, fix)


def plugin(resources: Resources) -> None:
    use = resources.use
    service = ShellToolService(use(sandbox_token), use(environments_token), use(secrets_token), use(settings_token))
    use(seam_integration_token).register_tool_service(GLOBAL, service)
    resources.use(adapters_token).register(GLOBAL, CommandAdapter())
