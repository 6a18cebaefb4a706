"""Stands in for pip, uv, npm and their kin in a command, which has no network and a read-only environment.

The packages were installed before the command began. This confirms that they are there, and runs what follows.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from .dialect import PACKAGES_VARIABLE, Dialect, Installed, Package, become, locate
from .manifests import read_text

ATTEMPTS_FILE = ".skillseam-installs"
"""In a command's TMPDIR, where the stand-ins list what they were asked for and lacked."""
NOT_INSTALLED = "skillseam: not installed:"
NOT_FROM_REGISTRY = "skillseam: not a registry's package:"
OTHER_SOURCE = "skillseam:other-source:"


def main(dialect: Dialect, program: str, *arguments: str) -> int:
    step = dialect.step_of([program, *arguments], lambda name: read_text(locate(name)), os.environ)
    if step is None:
        return dialect.pass_on(Path(sys.argv[0]).parent, program, list(arguments))
    folder = Path(os.environ.get(PACKAGES_VARIABLE, ""))
    installed = Installed.read(folder, step.ecosystem)
    programs = dialect.programs_folder(folder / installed.build) if installed.build else None
    faults = [f"{program}: {name} is missing, or cannot be read." for name in step.unreadable]
    needs_tool = step.tool and not dialect.tool_at_hand(step, programs, Path.cwd())
    for spec in [*step.specs, step.tool] if needs_tool else step.specs:
        package = dialect.parse(spec)
        if package is None:
            faults.append(f"{NOT_FROM_REGISTRY} {spec}")
        elif step.sources and not dialect.satisfies(installed, package):
            faults.append(f"{OTHER_SOURCE} {step.sources[0]} {package.target}")
        elif not dialect.satisfies(installed, package):
            if "--no-install" not in arguments:
                _record_attempt(package)
            install = f"{dialect.install_command} {shlex.quote(package.spec)}"
            faults.append(f"{NOT_INSTALLED} {package.target}\nRun `{install}` as a command of its own, and retry.")
        elif not step.then:
            print(f"Installed: {package.name} {installed.versions.get(package.name, '(not for this system)')}")
    if faults:
        print(*faults, sep="\n", file=sys.stderr)
        return 1
    if step.then:
        os.chdir(step.directory)
        become(*dialect.command_after(step, dialect.tool_at_hand(step, programs, Path.cwd()), programs))
    for project in step.projects:
        print(f"The dependencies of {project} are installed. Run the project itself with `uv run --project {project}`.")
    return 0


def _record_attempt(package: Package) -> None:
    """The script that called us may swallow our failure, and our output with it."""
    with suppress(OSError), Path(os.environ.get("TMPDIR", "/tmp"), ATTEMPTS_FILE).open("a", encoding="utf-8") as file:
        print(package.target, file=file)
