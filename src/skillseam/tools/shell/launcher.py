"""Takes a command from its approvals and installs to its process and its result."""

import asyncio
import shlex
import shutil
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from skillseam.packages.import_trial import imports_lack_more
from skillseam.packages.manager import SkillEnvironments
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.sandbox.bash.exact import ShellLine
from skillseam.sandbox.protocol import Command, Sandbox
from skillseam.sandbox.tether import Keyboard
from skillseam.seams.context import CallContext
from skillseam.seams.ports import Secrets
from skillseam.settings import Settings
from skillseam.system.tasks import to_the_end
from skillseam.tools.changes.tracking import track_changes
from skillseam.tools.masking import masker_for
from skillseam.tools.processes.process import MAX_TIMEOUT, Process, Wait
from skillseam.tools.processes.table import LONGEST_LIFE_SECONDS, Processes
from skillseam.tools.shell.access import access_for, fixed_grants, link_granted_folders, protects_paths
from skillseam.tools.shell.approval import Clearance, Gate
from skillseam.tools.shell.key_files import KeyFiles
from skillseam.tools.shell.keys import with_keys
from skillseam.tools.shell.paths import borrowed_files, is_argument_vector, with_skill_paths, with_tmp_folder
from skillseam.tools.shell.run import Run
from skillseam.tools.shell.stage import Stage

MAX_INSTALL_ROUNDS = 4


@dataclass(frozen=True)
class Launcher:
    _sandbox: Sandbox
    _environments: SkillEnvironments
    _secrets: Secrets
    _settings: Settings
    _processes: Processes

    async def launch(self, context: CallContext, command: str, args: JsonObject, wait: Wait) -> ToolResult:
        literal = context.depth > 0 and is_argument_vector(command)
        line = with_skill_paths(command, context.skill, context.workspace.root, literal=literal)
        clearance = await self._clear_and_install(context, line)
        if isinstance(clearance, ToolResult):
            return clearance
        wait.changes.warnings += borrowed_files(command, line, context.skill, context.workspace.root)
        return await self._run(context, line, args, wait, clearance, literal)

    async def _clear_and_install(self, context: CallContext, line: ShellLine) -> Clearance | ToolResult:
        """What a new library or its build then lacks is asked for too, before anything of the command has run."""
        environments, report = self._environments.of(context.user), await self._sandbox.report()
        gate = Gate(environments, self._secrets, self._settings.home)
        for _ in range(MAX_INSTALL_ROUNDS):
            clearance = await gate.clear(context, line, report)
            if isinstance(clearance, ToolResult):
                break
            if clearance.installs and await _install_awaits_hosts(environments, context, clearance.installs):
                continue
            if not await imports_lack_more(environments, self._sandbox, context.skill, line.text, context.workspace):
                break
        return clearance

    async def _run(
        self, context: CallContext, parsed: ShellLine, args: JsonObject, wait: Wait, clearance: Clearance, literal: bool
    ) -> ToolResult:
        workspace, skill, report = context.workspace, context.skill, await self._sandbox.report()
        bash, environments, state = self._bash(), self._environments.of(context.user), self._settings.home
        environment = await environments.prepare(skill, [], context.emit)
        stage = Stage(context, parsed, clearance, environment, report, self._settings.cache)
        if question := await stage.prepare():
            return question
        line, variables = stage.text, stage.variables
        variables |= {"SHELL": bash}  # A service's account has none, and tmux would close each window at once.
        variables |= {"CLAUDE_PROJECT_DIR": str(workspace.root)} if skill else {}
        variables |= {"TERM": "xterm"} if args.get("terminal") else {}
        if clearance.keys:
            variables = with_keys(variables, clearance.keys, [workspace.root, workspace.tmp])
        masker, key_files = await masker_for(context, self._secrets), KeyFiles(context, self._secrets, state)
        for folder in (workspace.tmp, workspace.outputs):
            folder.mkdir(parents=True, exist_ok=True)
        link_granted_folders(context, environment.home)
        await key_files.mend_links()

        git_writable, outer = not protects_paths(report), [stage.outer.git] if stage.outer else []
        async with AsyncExitStack() as tracking:
            changes = await tracking.enter_async_context(
                track_changes(context, masker=masker, git_writable=git_writable, outer=outer)
            )
            if (unkept := changes.unkept).must_ask(can_protect=protects_paths(report)):
                return unkept.question()
            wait.changes.add(await self._processes.changes_between_calls(context))
            changes.warnings += await key_files.set_apart()
            await key_files.watch(holds_keys=bool(clearance.keys))
            access = access_for(context, environment, changes.repositories, state, key_files.folders, unkept.read_only)
            access = stage.widen(access, changes.repositories)
            real = [*access.read, *access.write]
            text = line if report.private_tmp else with_tmp_folder(line, workspace.tmp, real, literal=literal)
            opening = f"exec <{shlex.quote(str(context.stdin))}; " if context.stdin else ""
            argv = [bash, "--noprofile", "--norc", "-c", opening + text]
            command = Command(argv, workspace.root.resolve(), variables, access, LONGEST_LIFE_SECONDS + 60)
            command = replace(command, unconfined=not report.enforced, user=context.user, outputs=workspace.outputs)
            run = Run(context, parsed.text, text, environments, stage, state, key_files, unkept)
            keyboard: Keyboard = "terminal" if args.get("terminal") else "pipe" if args.get("background") else "none"
            process = Process(
                context, parsed.text, masker, run, self._processes.localhost(context.conversation), keyboard
            )
            process.time_limit = min(args["timeout"], MAX_TIMEOUT) if "timeout" in args else None
            process.registries = stage.hosts
            process.start(self._sandbox, command, fixed_grants(context, clearance.keys))
            stopped = None
            try:
                try:
                    await self._processes.wait_for(process, context, wait)
                finally:
                    changes.warnings += await to_the_end(run.tidy(process))
                    if process.running and process.lasting:  # With no gap, in which a crash would disown its changes.
                        self._processes.watch_files(process)
                    await tracking.aclose()
            except asyncio.CancelledError as cancel:  # Also while its files are listed, or nobody would know of it.
                stopped = cancel
        wait.changes.add(changes)
        result = await self._processes.result(process, wait, may_ask=not stopped)
        await self._processes.end_needless_watch(process)
        if stopped:
            context.keep(result)
            raise stopped
        return result

    def _bash(self) -> str:
        found = (shutil.which("bash", path=folder) for folder in (*self._sandbox.system_path(), Path("/bin")))
        if bash := next(filter(None, found), None):
            return bash
        fix = msg("Install bash with the system's package manager; on Windows, use WSL or Git for Windows.")
        raise SkillseamError("tool", "dependency_missing", msg("Commands run with bash, which is not installed."), fix)


async def _install_awaits_hosts(
    environments: SkillEnvironments, context: CallContext, installs: list[Permission]
) -> bool:
    try:
        await environments.prepare(context.skill, installs, context.emit)
    except SkillseamError as fault:
        if fault.retryable or not environments.awaits_hosts(context.skill, installs):
            raise
    return environments.awaits_hosts(context.skill, installs)
