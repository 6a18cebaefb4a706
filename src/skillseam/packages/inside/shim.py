"""Stands in for pip, uv, npm and their kin in a command, which has no network and a read-only environment.

The packages were installed before the command began. This confirms that they are there, and runs what follows.
"""

import json
import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .layout import ATTEMPTS_FILE, PACKAGES_VARIABLE, programs_folder
from .manifests import read_text, toml_table
from .packages import Installed, Package, parse_package
from .steps import NODE_INSTALLERS, Step, parse_step

NOT_INSTALLED = "skillseam: not installed:"
NOT_FROM_REGISTRY = "skillseam: not a registry's package:"
OTHER_SOURCE = "skillseam:other-source:"
_INSPECTIONS = ("list", "show", "freeze", "check")
_CALL_ENTRY_POINT = "import pkgutil, sys; del sys.argv[0]; sys.exit(pkgutil.resolve_name(sys.argv[0])())"


def main(uv: str, program: str, *arguments: str) -> int:
    step = parse_step([program, *arguments], lambda name: read_text(_locate(name)), os.environ)
    if step is None:
        return _pass_on(uv, program, list(arguments))
    folder = Path(os.environ.get(PACKAGES_VARIABLE, ""))
    installed = Installed.read(folder, step.ecosystem)
    programs = programs_folder(folder / installed.build, step.ecosystem) if installed.build else None
    faults = [f"{program}: {name} is missing, or cannot be read." for name in step.unreadable]
    needs_tool = step.tool and not tool_at_hand(step, programs, Path.cwd())
    for spec in [*step.specs, step.tool] if needs_tool else step.specs:
        package = parse_package(step.ecosystem, spec)
        if package is None:
            faults.append(f"{NOT_FROM_REGISTRY} {spec}")
        elif step.sources and not installed.satisfies(package):
            faults.append(f"{OTHER_SOURCE} {step.sources[0]} {package.target}")
        elif not installed.satisfies(package):
            if "--no-install" not in arguments:
                _record_attempt(package)
            install = f"{'pip' if step.ecosystem == 'pypi' else 'npm'} install {shlex.quote(package.spec)}"
            faults.append(f"{NOT_INSTALLED} {package.target}\nRun `{install}` as a command of its own, and retry.")
        elif not step.then:
            print(f"Installed: {package.name} {installed.versions.get(package.name, '(not for this system)')}")
    if faults:
        print(*faults, sep="\n", file=sys.stderr)
        return 1
    if step.then:
        _run(step, programs)
    for project in step.projects:
        print(f"The dependencies of {project} are installed. Run the project itself with `uv run --project {project}`.")
    return 0


def tool_at_hand(step: Step, programs: Path | None, cwd: Path) -> Path | None:
    """As with the real npx, `npx tsc` runs the `tsc` that is there, whatever its package is called."""
    if step.tool != step.then[0]:
        return None
    folders = [cwd / "node_modules" / ".bin"] if step.ecosystem == "npm" else []
    found = shutil.which(step.tool, path=os.pathsep.join(str(folder) for folder in [*folders, programs] if folder))
    return Path(found) if found else None


def _record_attempt(package: Package) -> None:
    """The script that called us may swallow our failure, and our output with it."""
    with suppress(OSError), Path(os.environ.get("TMPDIR", "/tmp"), ATTEMPTS_FILE).open("a", encoding="utf-8") as file:
        print(package.target, file=file)


def _locate(name: str) -> Path:
    """A skill's instructions name its files as if its folder were the current one."""
    own = Path(os.environ.get("SKILL_DIR", ""), name)
    return own if not Path(name).exists() and own.exists() else Path(name)


def _run(step: Step, programs: Path | None) -> NoReturn:
    os.chdir(step.directory)
    program, *arguments = step.then
    if found := tool_at_hand(step, programs, Path.cwd()):
        program = str(found)
    elif programs and step.ecosystem == "npm" and (package := parse_package("npm", step.tool)):
        program = _sole_program(package, programs) or program
    if program == "python" and arguments and arguments[0].endswith(".py"):
        arguments[0] = str(_locate(arguments[0]))
    for project in (_locate(name).resolve() for name in step.projects):
        paths = [os.environ.get("PYTHONPATH"), project / "src", project]
        os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        scripts = toml_table(read_text(project / "pyproject.toml") or "", "project", "scripts") or {}
        if program in scripts:
            program, arguments = "python", ["-P", "-c", _CALL_ENTRY_POINT, scripts[program], *arguments]
    _become(program, arguments)


def _sole_program(package: Package, programs: Path) -> str | None:
    declared = json.loads(read_text(programs.parent / package.name / "package.json") or "{}").get("bin")
    return str(programs / next(iter(declared))) if isinstance(declared, dict) and len(declared) == 1 else None


def _pass_on(uv: str, program: str, arguments: list[str]) -> int:
    if [program, *arguments] == ["npm", "root", "-g"] and "NODE_PATH" in os.environ:
        print(os.environ["NODE_PATH"])
        return 0
    if program in NODE_INSTALLERS:
        shims = Path(sys.argv[0]).parent / "bin"
        others = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != shims)
        _become(shutil.which(program, path=others) or f"/{program}", arguments)
    os.environ |= {"UV_OFFLINE": "1", "UV_PYTHON_DOWNLOADS": "never"}
    if program in ("uv", "uvx"):
        _become(uv, arguments if program == "uv" else ["tool", "run", *arguments])
    if arguments and arguments[0] in _INSPECTIONS:
        _become(uv, ["pip", *arguments])
    if arguments in (["--version"], ["-V"]):
        print(f"{program} (skillseam's stand-in, python {sys.version_info.major}.{sys.version_info.minor})")
        return 0
    print(f"{program}: only install, {', '.join(_INSPECTIONS)} work in a skill's environment.", file=sys.stderr)
    return 2


def _become(program: str, arguments: list[str]) -> NoReturn:
    try:
        os.execvp(program, [program, *arguments])
    except FileNotFoundError:
        print(f"sh: {Path(program).name}: command not found", file=sys.stderr)
        sys.exit(127)
    except OSError as fault:
        print(f"{program}: {fault.strerror}", file=sys.stderr)
        sys.exit(126)
