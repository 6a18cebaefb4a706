"""Tries the first imports that follow an install, so that what they still lack is asked for beforehand.

A library often says only then that it needs one of its extras, or a package that it never declared.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

from skillseam.packages.attempts import TRIAL
from skillseam.packages.manager import SkillEnvironments
from skillseam.packages.usage import usage_of
from skillseam.protocol.capability import Capability
from skillseam.sandbox.protocol import Access, Command, Sandbox
from skillseam.seams.context import Workspace

TIMEOUT_SECONDS = 60
# A name that is itself not found is a function, or a module of the command's own.
_TRY = """\
import importlib, sys
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as fault:
        if not f"{name}.".startswith(f"{fault.name}."):
            raise
"""


async def imports_lack_more(
    environments: SkillEnvironments, sandbox: Sandbox, skill: Capability | None, line: str, workspace: Workspace
) -> bool:
    """If so, `needed` now names it for that line. The trial has no key, no network and none of the user's files."""
    if not (note := environments.trial_note(skill)):
        return False
    usage = usage_of(line, workspace.root, Path(skill.path) if skill and skill.path else None, workspace.tmp)
    modules = sorted(name for kind, name in usage.sure_imports if kind == "pypi" and "__main__" not in name)
    if not (modules and (await sandbox.report()).enforced):
        return False
    environment = await environments.prepare(skill, [], lambda _: None)
    with suppress(OSError):
        note.parent.mkdir(exist_ok=True)
        note.touch()
    output = bytearray()
    with tempfile.TemporaryDirectory(prefix="skillseam-imports-", ignore_cleanup_errors=True) as name:
        folder, argv = Path(name), [str(environments.which(skill, "python3")), "-c", _TRY, *modules]
        access = Access(read=environment.read, write=[folder], tmp=folder)
        command = Command(argv, folder, {**environment.variables, "HOME": name}, access, TIMEOUT_SECONDS)
        outcome = await sandbox.run(command, lambda _, data: output.extend(data))
        failure = output.decode(errors="replace") if outcome.exit_code else ""
        if failure:
            environments.note_attempts(skill, TRIAL, folder, failure)
        return bool(failure and environments.note_attempts(skill, line, folder, failure))
