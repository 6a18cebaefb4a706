"""What is put in place around one command, so that a skill's scripts and a project's tools run as they were written."""

import asyncio
import hashlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from skillseam.net.hosts import PRIVATE
from skillseam.packages.disk import Hold
from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.project import Project
from skillseam.packages.manager import Environment
from skillseam.packages.project import OwnInstallers, is_the_projects, python_of
from skillseam.packages.usage import Usage, usage_of
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.sandbox.bash.exact import ShellLine
from skillseam.sandbox.protocol import Access, SandboxReport
from skillseam.seams.context import DEFAULT_USER, CallContext
from skillseam.seams.workspace import git_settings, real_path
from skillseam.store.env_files import env_files_in
from skillseam.store.folders import pinned
from skillseam.system.atomic import write_atomically
from skillseam.tools.changes.guard import work_tree_links
from skillseam.tools.shell import git
from skillseam.tools.shell.access import is_allowed
from skillseam.tools.shell.acting import runs_script_of, script_steps, skills_in_view
from skillseam.tools.shell.approval import Clearance
from skillseam.tools.shell.authored import Authored, authored, runnable, shared_copy
from skillseam.tools.shell.causes import Scripts
from skillseam.tools.shell.fixed_paths import Redirects, fixed_path_fault, paths_in, redirects
from skillseam.tools.shell.lending import Loan
from skillseam.tools.shell.own_copy import OwnCopy
from skillseam.tools.shell.paths import with_folder_moved
from skillseam.tools.shell.wanted_keys import complained_of, key_missing

_WRITE_REFUSED = re.compile(r"(?i)read-only file system|permission denied")
_CONFIG_REFUSED = re.compile(r"could not (?:write|lock) config file|could not set '|unable to write upstream branch")
_WORK_TREE_KEPT = re.compile(r"failed to delete '[^'\n]*\.git/worktrees/[^'\n]*': Device or resource busy")


@dataclass
class Stage:
    context: CallContext
    line: ShellLine
    clearance: Clearance
    environment: Environment
    report: SandboxReport
    cache: Path
    text: str = ""
    """The line as it is to run."""
    variables: dict[str, str] = field(default_factory=dict)
    outer: git.Outer | None = None
    hosts: list[str] = field(default_factory=list)
    """The registries that a project's installers may reach."""
    _wanted: list[Permission] = field(default_factory=list)
    _read: list[Path] = field(default_factory=list)
    _hidden: list[Path] = field(default_factory=list)
    _fixed: set[str] = field(default_factory=set)
    _redirects: Redirects = field(default_factory=Redirects)
    _to_lend: set[str] = field(default_factory=set)
    _loan: Loan = field(default_factory=Loan)
    _own: OwnCopy | None = None
    _left_out: OwnCopy | None = None
    """One that the command does not run from, as when it holds keys."""
    _drafts: git.ConfigDrafts | None = None
    _hold: Hold = field(init=False)

    def __post_init__(self) -> None:
        self._hold = Hold(self.environment.builds)

    async def prepare(self) -> ToolResult | None:
        """Gives a question if the command cannot run yet. It changes nothing in the workspace."""
        skill = self.context.skill
        self.text, self.variables = self.line.text, dict(self.environment.variables)
        self.variables |= {"SKILL_DIR": skill.path} if skill and skill.path else {}
        self._show_other_skills()
        await asyncio.to_thread(self._as_authored)
        if self.clearance.project:
            await asyncio.to_thread(self._as_project, self.clearance.project)
        if not self._wanted:
            return None
        why = msg("Git needs the whole repository, and this sandbox cannot hide its untracked files.")
        return ToolResult.needs_approval(skill.skill_key if skill else None, self._wanted, listed=False, why=why)

    def widen(self, access: Access, repositories: Sequence[Path]) -> Access:
        """Call it just before the command starts, and `tidy` after."""
        self._lend()
        outer = [self.outer.git] if self.outer else []
        read = [*access.read, *self._read, *outer]
        if self.context.workspace.read_only:
            repositories, outer = (), []
        if self.report.overlays and (repositories or outer):
            self._drafts = git.ConfigDrafts([*repositories, *outer], self.context.workspace.private / "git-drafts")
        drafts, root = self._drafts, self.context.workspace.root.resolve()
        # For such a line they are guarded as where nothing can be mounted: put back, unless the work tree is gone.
        freed = work_tree_links(root, repositories) if any(map(git.removes_work_trees, self.line.steps)) else []
        return replace(
            access,
            read=[path for path in read if path not in outer],
            write=[*access.write, *outer, *([drafts.folder / "drafts"] if drafts else ())],
            protected=[
                *(path for path in access.protected if path not in freed),
                *(path for one in outer for path in (one / "hooks", *git_settings(one, one))),
            ],
            hidden=[*access.hidden, *self._hidden],
            hosts=[*access.hosts, *self.hosts],
            links=self._redirects.links,
            overlays=drafts.links if drafts else {},
        )

    async def tidy(self, *, ended: bool) -> list[str]:
        """Gives warnings."""
        warnings = await asyncio.to_thread(self._drafts.keep_harmless) if self._drafts else []
        if ended:
            warnings += await asyncio.to_thread(self._of_own_copy) if self._own or self._left_out else []
            self._own = self._left_out = None
            self._loan.take_back()
            self._hold.release()
            if self._drafts:
                self._drafts.close()
        return warnings

    def diagnose(self, output: str) -> ErrorInfo | None:
        """Why the command failed, if it lacked something that is known here."""
        if need := complained_of(self.context, output, self.clearance.keys):
            return key_missing(self.context, need)
        if self.clearance.project and _CONFIG_REFUSED.search(output):
            message = msg(
                "This sandbox keeps git's config read-only, since a setting there can make git run a program."
            )
            return ErrorInfo(
                kind="tool", code="permission_denied", message=message, fix=msg("Ask the user to make this change.")
            )
        if _WORK_TREE_KEPT.search(output):
            message = msg("Git has let go of the work tree, but this sandbox keeps the files that link it to git.")
            fix = msg("Go on. The user can delete its folder, and run `git worktree prune`.")
            return ErrorInfo(kind="tool", code="permission_denied", message=message, fix=fix)
        refused = "\n".join(filter(_WRITE_REFUSED.search, output.splitlines()))
        if self.clearance.keys and (scripts := self.scripts) and scripts.names and f"{scripts.folder}/" in refused:
            message = msg("The script writes in its skill's folder, which is read-only to a command that holds keys.")
            fix = msg("If an option or a variable sets that path, give one in $HOME. If not, tell the skill's author.")
            return ErrorInfo(kind="skill", code="permission_denied", message=message, fix=fix)
        provided = self._redirects.links if self.report.private_tmp else {}
        lacking = [path for path in self._fixed if not any(map(Path(path).is_relative_to, provided))]
        return fixed_path_fault(output, lacking)

    def is_the_projects(self, failure: str) -> bool:
        """What it lacked is a package for the project to add, and not one for the skill's environment."""
        project = self.clearance.project
        lacked = ((one, one.missing_module(failure, None)) for one in ECOSYSTEMS.values())
        return bool(project and any(module and is_the_projects(project, one, module) for one, module in lacked))

    def advice(self) -> list[str]:
        """For a command that failed."""
        current = self.context.skill
        others = (one for one in skills_in_view(self.context, self.line.text) if one is not current)
        if not (current and (other := next((one for one in others if runs_script_of(self.line, one)), None))):
            return []
        said = msg("A command acts as one skill, and this one acted as {skill}. Run the script of {other} by itself.")
        return [said.format(current.skill_key, other.skill_key)]

    @property
    def scripts(self) -> Scripts | None:
        if not (folder := self.variables.get("SKILL_DIR")):
            return None
        return Scripts(self.context, Path(folder), sorted(self._usage.scripts), self.environment.home)

    @cached_property
    def _usage(self) -> Usage:
        skill, workspace = self.context.skill, self.context.workspace
        folder = Path(skill.path) if skill and skill.path else None
        return usage_of(self.line.text, workspace.root, folder, workspace.tmp, self.clearance.project)

    def _show_other_skills(self) -> None:
        """The model's own code sees every skill in use, and a skill's script those that it is given."""
        is_a_script = runs_script_of(self.line, self.context.skill)
        for skill in skills_in_view(self.context, self.line.text):
            if skill.path and skill is not self.context.skill and (skill.path in self.line.text or not is_a_script):
                self._read.append(Path(skill.path))
                self._hidden += env_files_in(Path(skill.path))

    def _as_authored(self) -> None:
        skill, root = self.context.skill, self.context.workspace.root.resolve()
        found, in_line = authored(skill), paths_in(self.line.text)
        if not (found or in_line):
            return
        run = (path.relative_to(found.folder.path).as_posix() for path, _ in script_steps(self.line, skill) if found)
        ran = {*run, *self._usage.scripts}
        paths = found.paths if found else {}
        named = {path for each in paths.values() for path in each}
        used = in_line.union(*(paths.get(script, ()) for script in ran))
        self._redirects = redirects(named, used, skill, root, real_path(self.environment.home))
        self._fixed = {path for path in named | in_line if path in named or path.startswith("/mnt/")}
        if found:
            self._to_lend = {name for script in ran for name in found.relative.get(script, ())}
            with suppress(OSError):  # On a full disk, the skill's own folder may still do.
                if copy := self._copy_for(found, ran):
                    self.text = with_folder_moved(self.line, found.folder.path, copy)
                    self.variables["SKILL_DIR"] = str(copy)

    def _copy_for(self, found: Authored, ran: set[str]) -> Path | None:
        """None if the skill's own folder will do."""
        source = found.folder.path
        if not (ran or str(source) in self.line.text or "SKILL_DIR" in self.line.text):
            return None
        modules = Path(path) if (path := self.variables.get("NODE_PATH")) else None
        own = OwnCopy(real_path(self.environment.home), source)
        # The lasting copy serves every conversation, so it cannot name this one's /tmp.
        tmp = self._tmp_by_name() if ran & found.with_tmp.keys() and not own.written() else None
        # Where the folders around the skill can be read, a script may find its project by going up.
        is_in_a_project = source.is_relative_to(self.context.workspace.root.resolve()) or is_allowed(
            self.context, Permission(kind="folder", target=str(source.parent))
        )
        files = runnable(found, modules, self.variables["PATH"], tmp)
        if found.locates_itself and not (self.clearance.keys or tmp or is_in_a_project or os.name == "nt"):
            with suppress(OSError):
                if own.refresh(files):
                    self._own = own
                    return own.path
        self._left_out = OwnCopy(real_path(self.environment.home), source) if ran and found.locates_itself else None
        if not (ran and files.differs):
            return None
        self._read.append(copy := shared_copy(files, self.cache / "scripts"))
        return copy

    def _tmp_by_name(self) -> Path | None:
        """What a script must write for /tmp, if the sandbox cannot mount that. It may leave the path unquoted."""
        tmp = real_path(self.context.workspace.tmp)
        if self.report.private_tmp or not self.report.enforced:
            return None
        return tmp if shlex.quote(str(tmp)) == str(tmp) else None

    def _of_own_copy(self) -> list[str]:
        if self._own:
            return self._own.warnings()
        if not (self._left_out and self._left_out.written()):
            return []
        if self.clearance.keys:
            said = msg("This command held keys, so it ran without the data that earlier ones kept in {folder}.")
        else:
            said = msg("This command ran without the data that earlier ones kept in {folder}.")
        return [said.format(self._left_out.path)]

    def _as_project(self, project: Project) -> None:
        root = Path(project.root)
        if project.venv:
            for name in ("PATH", "SKILL_LOGIN_PATH"):
                stand_ins, *rest = self.variables[name].split(os.pathsep)
                self.variables[name] = os.pathsep.join([stand_ins, f"{project.venv}/bin", *rest])
        self._read += filter(None, (python_of(root / name) for name in (".venv", "venv")))
        with suppress(SkillseamError):  # An install says what is wrong with the user's settings.
            installers = OwnInstallers(self.variables["PATH"])
            self.variables |= installers.variables(project, self._kept(installers.files), self.environment.home)
            for ecosystem, registry in installers.registries.items():
                self._read += registry.read
                self.hosts += [PRIVATE + host for host in registry.hosts if ecosystem in self.clearance.registries]
        self._with_git(root, self._usage)

    def _with_git(self, root: Path, usage: Usage) -> None:
        needs = self.context.skill.needs_of("program") if self.context.skill else []
        starts_git = any(need.name == "git" and usage.scripts.intersection(need.used_by) for need in needs)
        # No history guards a repository outside the folder, so no other command gets it.
        if starts_git or usage.programs & {"git", "gh"} or re.search(r"""["'/]git["' ]""", self.line.text):
            self.outer = git.outer_repository(root)
        if self.outer and self.outer.top:
            self._read.append(self.outer.top)
            if not is_allowed(self.context, reading := Permission(kind="folder", target=str(self.outer.top))):
                self._hidden += self.outer.untracked
                # Only with mounts can git list a folder in which something is hidden.
                self._wanted += [reading] if self.outer.untracked and not self.report.private_tmp else []
        is_own = self.context.user == DEFAULT_USER  # On a server, git's settings are those of its own account.
        ignored = (git.users_ignore_list() if is_own else "") + (self.outer.ignored if self.outer else "")
        config = git.config_with(git.users_settings(root) if is_own else {}, self._kept({"ignore": ignored}) / "ignore")
        self.variables["GIT_CONFIG_SYSTEM"] = str(self._kept({"config": config}) / "config")

    def _kept(self, files: Mapping[str, str]) -> Path:
        """A folder that the command can read, and that never changes under another."""
        folder = self.cache / "settings" / hashlib.sha256(ascii(files).encode()).hexdigest()[:16]
        for path, text in ((folder / name, text) for name, text in files.items()):
            with suppress(OSError):
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, os.fsencode(text))
        self._read.append(folder)
        return folder

    def _lend(self) -> None:
        skill, root = self.context.skill, self.context.workspace.root.resolve()
        for link, target in self._redirects.in_home.items():
            with suppress(OSError), pinned(link.parent, make=True) as folder:
                (folder / link.name).symlink_to(target)
        read_only = self.context.workspace.read_only
        for folder in self._redirects.folders if self.report.private_tmp else ():
            if not (read_only and folder.is_relative_to(root)):
                self._loan.lend_folder(folder)
        cwd = next((real_path(cwd) for _, cwd in script_steps(self.line, skill) if cwd), root)
        if skill and skill.path and cwd.is_relative_to(root) and not (read_only or cwd.is_relative_to(skill.path)):
            self._loan.lend_files(self._to_lend, Path(skill.path), cwd)
