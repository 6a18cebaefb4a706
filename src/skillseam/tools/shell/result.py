"""A finished command as a result: what it printed and made, and exactly why it failed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillseam.net.hosts import private_warning
from skillseam.packages.manager import SkillEnvironments
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import ErrorInfo, ErrorKind
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.permission import Permission
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.sandbox.limits import explain
from skillseam.sandbox.protocol import Outcome
from skillseam.sandbox.supervisor.job import KILLED
from skillseam.seams.context import CallContext
from skillseam.tools.changes.tracking import Changes, artifact_at
from skillseam.tools.shell.access import is_allowed, is_listed, listed_folders, refused_folders
from skillseam.tools.shell.output import Output

MAX_TIMEOUT = 3600
DIGEST_CHARS = 600
MAX_OFFERED_HOSTS = 10
MAX_TMP_ARTIFACTS = 5
_CANNOT_RUN = 126
_HOST = re.compile(r"(private:)?[\w.-]+(:\d+)?|\[[\da-fA-F:]+\](:\d+)?")


@dataclass(frozen=True)
class Run:
    command: str
    timeout: float
    outcome: Outcome
    output: Output
    changes: Changes
    home: Path
    tmp_artifacts: Sequence[Artifact]
    installs: Sequence[Permission]
    """What its scripts tried to install by themselves."""


def result_of(context: CallContext, run: Run, environments: SkillEnvironments, state: Path) -> ToolResult:
    skill, outcome, output = context.skill, run.outcome, run.output
    artifacts = [*run.changes.artifacts, *run.tmp_artifacts]
    data = {"exitCode": outcome.exit_code, "stdout": output.stdout, "stderr": output.stderr}
    data |= {f"{stream}File": path for stream, path in output.files.items()} | run.changes.to_json()
    fields: dict[str, Any] = {
        "structured_data": data,
        "artifacts": artifacts,
        "render_hints": RenderHints(card="command"),
        "digest": _digest(run, artifacts),
    }
    hosts = [host for host in dict.fromkeys(outcome.refused_hosts) if _HOST.fullmatch(host)][:MAX_OFFERED_HOSTS]
    if outcome.exit_code == 0 and not outcome.stopped_by and not hosts and not run.installs:
        summary = msg("The command succeeded.{sentence}", _files_sentence(artifacts))
        return ToolResult(ok=True, summary=summary, **fields)

    text = f"{output.stdout}\n{output.stderr}"
    wanted = [*(Permission(kind="network", target=host) for host in hosts), *run.installs]
    error = _stopped(run) or environments.diagnose(skill, outcome.exit_code, text, run.command)
    if not error and outcome.exit_code:
        wanted += refused_folders(context, text, run.home, state)
    if wanted := [permission for permission in wanted if not is_allowed(context, permission)]:
        own_packages = environments.missing(skill) if run.installs else []
        listed = all(permission in own_packages or is_listed(skill, permission, state) for permission in wanted)
        warning = private_warning(permission.target for permission in wanted if permission.kind == "network")
        why = msg("The sandbox refused that. If you approve, the command runs again from its start. {warning}", warning)
        return ToolResult.needs_approval(skill.skill_key if skill else None, wanted, listed=listed, why=why, **fields)
    if run.installs and not outcome.stopped_by:
        message = msg("The command went without {value}.", ", ".join(install.target for install in run.installs))
        fix = msg("Run the same command again: that is approved, and is now installed first.")
        kind: ErrorKind = "skill" if skill else "tool"
        return ToolResult.failure(kind, "dependency_missing", message, fix, retryable=True, **fields)
    error = error or (_unreachable(hosts) if hosts else _read_only(context, run) or _failed(context, run, state))
    return ToolResult(ok=False, summary=error.message, error=error, retryable=error.code == "timeout", **fields)


def named_tmp_files(tmp: Path, text: str) -> dict[Path, int]:
    """The files in /tmp that this text names, with their times. The rest of /tmp is scratch, and never offered."""
    tmp = tmp.resolve()
    folder = rf"(?:{re.escape(str(tmp))}|/tmp)"
    names = re.findall(rf"""['"]{folder}/([^'"\n]+)['"]|{folder}/([^\s'";|&<>)]*[^\s'";|&<>).,:])""", text)
    paths = [Path(os.path.normpath(tmp / (quoted or bare))) for quoted, bare in names[:100]]
    return {path: path.stat().st_mtime_ns for path in paths if tmp in path.parents and artifact_at("", path)}


def _stopped(run: Run) -> ErrorInfo | None:
    match run.outcome.stopped_by:
        case "timeout":
            message = msg("The command was stopped after {n:g} seconds.", run.timeout)
            fix = msg("Give a longer timeout (up to {max_timeout} seconds), or do less in one command.", MAX_TIMEOUT)
            return ErrorInfo(kind="tool", code="timeout", message=message, fix=fix)
        case "output":
            message = msg("The command was stopped for printing too much.")
            fix = msg("Send its output to a file, or filter it.")
        case "memory":
            message, fix = msg("The command was stopped for using too much memory."), msg("Work on the data in parts.")
            fix += msg(" Files in /dev/shm count as memory.")
        case "processes":
            message, fix = msg("The command was stopped for starting too many processes."), msg("Run fewer at a time.")
        case _:
            if not run.outcome.shortage:
                return None
            error = explain(run.outcome.shortage)
            was_killed = run.outcome.exit_code == KILLED
            start = msg("The command was stopped.") if was_killed else msg("The command ran out of room.")
            return error.model_copy(update={"message": msg("{start} {message}", start, error.message)})
    return ErrorInfo(kind="tool", code="runtime_failed", message=message, fix=fix)


def _unreachable(hosts: Sequence[str]) -> ErrorInfo:
    message = msg("The sandbox refused {hosts}, though it is granted now.", ", ".join(hosts))
    return ErrorInfo(kind="tool", code="permission_denied", message=message, fix=msg("Run the command again."))


def _read_only(context: CallContext, run: Run) -> ErrorInfo | None:
    """A last write that failed where no grant would help. Landlock says only that permission was denied."""
    last, folder = run.output.stderr.strip().rpartition("\n")[2], context.skill and context.skill.path
    in_skill = folder and f"{folder}/" in last and "Permission denied" in last and run.outcome.exit_code != _CANNOT_RUN
    if not (in_skill or "Read-only file system" in last):
        return None
    message = msg("The sandbox refused a write: {last}", last[-200:])
    fix = msg(
        "Work from the workspace, and write there or in /tmp. Skills, git's settings and the system are read-only."
    )
    return ErrorInfo(kind="skill" if context.skill else "tool", code="permission_denied", message=message, fix=fix)


def _failed(context: CallContext, run: Run, state: Path) -> ErrorInfo:
    skill = context.skill
    lines = (run.output.stderr.strip() or run.output.stdout.strip()).splitlines()
    telling = [line for line in lines if re.search(r"(?i)error|fatal|denied", line)] or lines
    fix = msg("Read its output, correct the command or its input, and run it again.")
    folders = [Permission(kind="folder", target=str(folder)) for folder in listed_folders(skill, state)]
    if skill and (closed := [folder for folder in folders if not is_allowed(context, folder)]):
        grant = msg(" If it needs {target}: `skillseam skills grant {skill_key} folder:{target}`.")
        there = msg(" If it needs {folder}, grant that folder on the skill's page.", closed[0].target)
        fix += on_page(grant.format(closed[0].target, skill.skill_key), there)
    message = msg("The command exited with code {exit_code}.", code := run.outcome.exit_code)
    if telling:
        message = msg("The command exited with code {exit_code}: {telling}", code, telling[-1].strip()[:200])
    return ErrorInfo(kind="skill" if skill else "tool", code="runtime_failed", message=message, fix=fix)


def _files_sentence(artifacts: Sequence[Artifact]) -> str:
    names = ", ".join(file.name[-80:] for file in artifacts[:5])
    if len(artifacts) > 5:
        return msg(" It wrote {value} and {n} more.", names, len(artifacts) - 5)
    return msg(" It wrote {value}.", names) if artifacts else ""


def _digest(run: Run, artifacts: Sequence[Artifact]) -> str:
    out, err = run.output.stdout.strip(), run.output.stderr.strip()
    text = f"{out}\n{err}".strip() if run.outcome.exit_code or not out else out
    text = re.sub(r"[ \t]{2,}", " ", re.sub(r"([=*_─-])\1{3,}", r"\1\1\1", re.sub(r"\n\s*\n", "\n", text)))
    start = msg("Exit code {exit_code}.{sentence}", run.outcome.exit_code, _files_sentence(artifacts))
    room = max(DIGEST_CHARS - len(start), 200)
    if len(text) > room:
        # A report leads with its findings, and a failure ends with its cause.
        head = room // 4 if run.outcome.exit_code else room * 2 // 3
        text = f"{text[:head]}\n[...]\n{text[head - room :]}"
    return msg("{start}\n{text}", start, text or msg("No output."))
