"""What follows each look at a command: tidying after it, and finding what it lacked."""

import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from skillseam.packages.manager import SkillEnvironments
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import ToolResult
from skillseam.seams.context import CallContext
from skillseam.tools.changes.index import CLOCK_TICK_NS
from skillseam.tools.changes.report import Changes, artifact_at
from skillseam.tools.changes.unkept import Unkept
from skillseam.tools.processes.process import Process
from skillseam.tools.shell.access import is_allowed, is_listed, refused_folders
from skillseam.tools.shell.key_files import KeyFiles
from skillseam.tools.shell.named import paths_in_home, taken_for_the_users
from skillseam.tools.shell.result import Look, result_of
from skillseam.tools.shell.stage import Stage
from skillseam.tools.shell.wanted_keys import complained_of, own_variable

MAX_TMP_ARTIFACTS = 5
MAX_EXAMINED_CHARS = 20_000
_REFUSED_IN_TMP = re.compile(r"""(?im)^(?=.*(?:denied|no such file|not permitted)).*[\s'"‘]/tmp/""")


@dataclass
class Run:
    """Implements `Reporter`. Make it just before the command starts."""

    context: CallContext
    line: str
    text: str
    """The line as bash gets it."""
    environments: SkillEnvironments
    stage: Stage
    state: Path
    key_files: KeyFiles
    unkept: Unkept
    _since: int = field(default_factory=lambda: time.time_ns() - CLOCK_TICK_NS)
    _has_asked: bool = False
    _installs: list[Permission] | None = None
    _sizes: str = ""

    def __post_init__(self) -> None:
        self._in_tmp = _named_tmp_files(self.context.workspace.tmp, self.text)

    async def tidy(self, process: Process) -> list[str]:
        ended = not process.running
        warnings = [*await self.stage.tidy(ended=ended), *await self.key_files.set_apart(ended=ended)]
        if process.exit_code is not None and self._installs is None and not process.ended_because:
            to_ask = [one for one in self._lacked_installs(process) if not is_allowed(self.context, one)]
            self._sizes = await self.environments.sizes(self.context.skill, to_ask)
        return warnings

    def result(self, process: Process, changes: Changes) -> ToolResult:
        look = Look(process, process.output.unread(), changes, self.state, self._sizes)
        changes.add(Changes(self._made_in_tmp(look.printed.stdout)))
        changes.artifacts = [made for made in changes.artifacts if made.path not in self.key_files.found]
        if process.exit_code and not self.stage.report.private_tmp and _REFUSED_IN_TMP.search(look.printed.stderr):
            warning = msg("In this sandbox a script cannot use /tmp by that name. Have it use $TMPDIR.")
            changes.add(Changes(warnings=[warning]))
        if process.exit_code is not None:
            home = self.stage.environment.home
            changes.add(Changes(warnings=taken_for_the_users(self.context, self.line, home, self.state)))
        diagnosis = None
        if process.exit_code:
            changes.add(Changes(warnings=self.stage.advice()))
            skill, root = self.context.skill, self.context.workspace.root
            diagnosis = self.environments.diagnose(skill, process.exit_code, look.text, root)
            diagnosis = diagnosis or self.stage.diagnose(look.text)
        if process.exit_code is not None and not (self._has_asked or process.ended_because):
            self._has_asked = True
            lacked = (one for one in self._lacked(look, diagnosis) if not is_allowed(self.context, one))
            process.approvals.wanted |= dict.fromkeys(lacked)
        if process.exit_code is not None and not (diagnosis or process.ended_because):
            diagnosis = self._cause_in_scripts(look)
        return result_of(look, diagnosis, self._is_listed)

    def _cause_in_scripts(self, look: Look) -> ErrorInfo | None:
        if not (scripts := self.stage.scripts):
            return None
        has_failed = bool(look.process.exit_code)
        look.changes.add(Changes(warnings=scripts.written_apart(self._since)))
        if has_failed and (fault := scripts.own_fault(look.text[-MAX_EXAMINED_CHARS:])):
            return fault
        if not (unseen := scripts.other_home(self.state)):
            return None
        if has_failed and (str(scripts.home) in look.text or "~/" in look.text):
            return unseen
        # A script that finds nothing there often just says so, and succeeds.
        look.changes.add(Changes(warnings=[joined(" ", (unseen.message, unseen.fix))]))
        return None

    def _lacked(self, look: Look, diagnosis: ErrorInfo | None) -> list[Permission]:
        """What no connection waited for."""
        process, installs = look.process, self._lacked_installs(look.process)
        # One that is approved already needs no question, only another run.
        approved = [install for install in installs if is_allowed(self.context, install)]
        process.approvals.wanted |= dict.fromkeys(approved)
        process.approvals.answers |= dict.fromkeys(approved, "yes")
        hosts = process.outcome.refused_hosts if process.outcome and not process.has_held else ()
        lacked = [*(Permission(kind="network", target=host) for host in hosts), *installs]
        if self.unkept.were_refused(look.text):
            look.changes.unkept = self.unkept
            return [*lacked, self.unkept.permission]
        if process.exit_code and (need := complained_of(self.context, look.text, self.stage.clearance.keys)):
            lacked += filter(None, [own_variable(self.context, need)])
        if process.exit_code and not (diagnosis or (process.outcome and process.outcome.stopped_by)):
            lacked += refused_folders(self.context, look.text, self.stage.environment.home, self.state)
        elif not process.exit_code:
            # A pipe or a later step hides the failure. A program's idle warning about another folder asks nothing.
            named = " ".join([self.line.replace('"', ""), *map(str, paths_in_home(self.line))])
            refused = refused_folders(self.context, look.printed.stderr, self.stage.environment.home, self.state)
            lacked += [folder for folder in refused if folder.target in named]
        return lacked

    def _lacked_installs(self, process: Process) -> list[Permission]:
        if self._installs is None:
            printed, context = process.output.unread(), self.context
            failure = f"{printed.stdout}\n{printed.stderr}" if process.exit_code else ""
            failure = "" if self.stage.is_the_projects(failure) else failure
            self._installs = self.environments.note_attempts(context.skill, self.line, context.workspace.tmp, failure)
        return self._installs

    def _is_listed(self, permission: Permission) -> bool:
        skill = self.context.skill
        return self.environments.lists(skill, permission) or is_listed(skill, permission, self.state)

    def _made_in_tmp(self, printed: str) -> list[Artifact]:
        named = _named_tmp_files(self.context.workspace.tmp, f"{self.text}\n{printed}")
        written = [path for path, when in named.items() if when >= self._since and when != self._in_tmp.get(path)]
        self._in_tmp |= named
        return [made for path in written[:MAX_TMP_ARTIFACTS] if path.suffix and (made := artifact_at(path.name, path))]


def _named_tmp_files(tmp: Path, text: str) -> dict[Path, int]:
    """The files in /tmp that this text names, with their times. The rest of /tmp is scratch, and never offered."""
    tmp = tmp.resolve()
    folder = rf"(?:{re.escape(str(tmp))}|/tmp)"
    names = re.findall(rf"""['"]{folder}/([^'"\n]+)['"]|{folder}/([^\s'";|&<>)]*[^\s'";|&<>).,:])""", text)
    paths = [Path(os.path.normpath(tmp / (quoted or bare))) for quoted, bare in names[:100]]
    return {path: path.stat().st_mtime_ns for path in paths if tmp in path.parents and artifact_at("", path)}
