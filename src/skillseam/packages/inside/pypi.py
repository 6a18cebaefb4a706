"""Python's requirements, and the command lines of pip, pipx and uv."""

import os
import re
import sys
import sysconfig
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from . import dialect
from .dialect import ARCHIVE, GIT_ADDRESS, Dialect, Installed, Options, Package, SetupStep, become, locate
from .manifests import PYTHON_SOURCE_OPTIONS, Read, python_in, read_text, script_specs, sources_in, specs_in, toml_table

if TYPE_CHECKING:
    from packaging.requirements import Requirement

UV_NOTE = "uv-path"
"""The toolkit's file that says where the real uv is."""
SITE_VARIABLE = "SKILL_SITE_PACKAGES"
_OPTIONS = """
-r|--requirement|--with-requirements|--requirements -e|--with-editable|--editable -w|--with --spec|--from -c
--constraint --constraints -t --target --prefix --root --src -i --index-url --extra-index-url --index --default-index -f
--find-links --trusted-host --proxy --cert --timeout --retries --cache-dir --upgrade-strategy --no-binary --only-binary
--progress-bar --root-user-action --platform --python-version -p --python --extra --group --index-strategy --link-mode
--prerelease --resolution --exclude-newer --color --env-file --directory --project --package --config-file
"""
_SOURCE_VARIABLES = r"(?:PIP|UV)_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS)|UV_(?:DEFAULT_)?INDEX"
_LOCAL_PROJECT = re.compile(r"(?:-e |--editable )?(?P<folder>\.\.?|\.{0,2}/[^\[]*|[\w.-]+/[^\[:]*)(?:\[.*\])?")
_FROM_GIT = re.compile(
    rf"(?:(?P<name>[\w.-]+)(?:\[[\w,-]+\])? ?@ ?)?{GIT_ADDRESS}(?:@\w[\w./-]*)?"
    r"(?:[#&](?:egg=(?P<egg>[\w.-]+)(?:\[[\w,-]+\])?|subdirectory=\w[\w./-]*))*",
    re.A,
)
_INSPECTIONS = ("list", "show", "freeze", "check")
_CALL_ENTRY_POINT = "import pkgutil, sys; del sys.argv[0]; sys.exit(pkgutil.resolve_name(sys.argv[0])())"
split_pip_options = partial(dialect.split_options, _OPTIONS)


class PypiDialect(Dialect):
    name = "pypi"
    installers = ("pip", "pip3", "pipx", "uv", "uvx")
    install_command = "pip install"

    def read_spec(self, spec: str) -> Package | None:
        if git := _FROM_GIT.fullmatch(spec):
            name = canonical_name(git["name"] or git["egg"] or git["repository"])
            return Package(self.name, name, spec, spec, git["site"])
        try:
            requirement = _requirement(spec)
            if requirement.marker:
                requirement.marker.evaluate()
        except (ValueError, KeyError):
            return None
        if requirement.url or ARCHIVE.search(requirement.name):
            return None
        return Package(self.name, canonical_name(requirement.name), spec, re.sub(r"^[\w.-]+", "", spec).strip())

    def read_step(self, program: str, args: list[str], read: Read, variables: Mapping[str, str]) -> SetupStep | None:
        if step := _step(program, args, read) if re.fullmatch(r"pip[\d.]*|pipx|uvx?", program) else None:
            options, _ = split_pip_options(dialect.own_arguments(step, args))
            step.sources += [source for name in PYTHON_SOURCE_OPTIONS for source in options.get(name, ())]
            step.sources += dialect.sources_in_variables(_SOURCE_VARIABLES, variables)
        return step

    def satisfies(self, installed: Installed, package: Package) -> bool:
        if package.spec in installed.specs:
            return True
        if package.site:
            return False
        wanted, version = _requirement(package.spec), installed.versions.get(package.name)
        if wanted.marker and not wanted.marker.evaluate(_markers_of(installed)):
            return True
        if version is None or not wanted.specifier.contains(version, prereleases=True):
            return False
        named = (_requirement(spec) for spec in installed.specs if not _FROM_GIT.fullmatch(spec))
        held = (one for one in named if canonical_name(one.name) == package.name)
        return wanted.extras <= {extra for one in held for extra in one.extras}

    def programs_folder(self, build: Path) -> Path:
        return build / ("Scripts" if os.name == "nt" else "bin")

    def command_after(self, step: SetupStep, tool: Path | None, programs: Path | None) -> list[str]:
        program, *arguments = super().command_after(step, tool, programs)
        if program == "python" and arguments and arguments[0].endswith(".py"):
            arguments[0] = str(locate(arguments[0]))
        for project in (locate(name).resolve() for name in step.projects):
            paths = [os.environ.get("PYTHONPATH"), project / "src", project]
            os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
            scripts = toml_table(read_text(project / "pyproject.toml") or "", "project", "scripts") or {}
            if program in scripts:
                program, arguments = "python", ["-P", "-c", _CALL_ENTRY_POINT, scripts[program], *arguments]
        return [program, *arguments]

    def pass_on(self, toolkit: Path, program: str, arguments: list[str]) -> int:
        uv = (toolkit / UV_NOTE).read_text(encoding="utf-8")
        os.environ |= {"UV_OFFLINE": "1", "UV_PYTHON_DOWNLOADS": "never"}
        if program in ("uv", "uvx"):
            become(uv, *(["tool", "run"] if program == "uvx" else []), *arguments)
        if arguments and arguments[0] in _INSPECTIONS:
            # uv would look at a `.venv` in the working folder, which holds none of the skill's packages.
            if site := os.environ.get(SITE_VARIABLE):
                os.environ["UV_PYTHON"] = str(Path(site).parents[2])
            become(uv, "pip", *arguments)
        if arguments in (["--version"], ["-V"]):
            print(f"{program} (skillseam's stand-in, python {sys.version_info.major}.{sys.version_info.minor})")
            return 0
        print(f"{program}: only install, {', '.join(_INSPECTIONS)} work in a skill's environment.", file=sys.stderr)
        return 2


def site_packages(build: Path) -> Path:
    """Of whichever Python the build is on."""
    return next(build.glob("lib/python3.*/site-packages"), None) or Path(
        sysconfig.get_path("purelib", "venv", {"base": str(build), "platbase": str(build)})
    )


def canonical_name(written: str) -> str:
    """As in `packaging.utils`, which is slow to import."""
    return re.sub(r"[-_.]+", "-", written).lower()


def _markers_of(installed: Installed) -> dict[str, str]:
    version = site_packages(Path(installed.build)).parent.name.removeprefix("python") if installed.base else ""
    return {"python_version": version, "python_full_version": f"{version}.0"} if version else {}


def _requirement(spec: str) -> "Requirement":
    from packaging.requirements import Requirement

    return Requirement(spec)


def _include(step: SetupStep, manifest: str, read: Read) -> None:
    if (specs := specs_in(manifest, read)) is None:
        step.unreadable.append(manifest)
    else:
        step.sources += sources_in(manifest, read)
    for spec in specs or ():
        _add(step, spec, read)


def _add(step: SetupStep, spec: str, read: Read) -> None:
    if (project := _LOCAL_PROJECT.fullmatch(spec)) and _add_project(step, project["folder"], read):
        return
    spec = re.sub(r"^(?:-e|--editable) (?=git\+)", "", spec)
    if (package := PypiDialect().parse(spec)) is None or package.name not in ("pip", "uv"):
        step.specs.append(spec)


def _add_project(step: SetupStep, folder: str, read: Read) -> bool:
    if (specs := specs_in(f"{folder}/pyproject.toml", read)) is not None:
        step.projects.append(folder)
        step.python = python_in(f"{folder}/pyproject.toml", read)
        step.specs += specs
        step.sources += sources_in(f"{folder}/pyproject.toml", read)
    return specs is not None


def _step(program: str, arguments: list[str], read: Read) -> SetupStep | None:
    if program == "uvx":
        return _tool(arguments, read)
    _, words = split_pip_options(arguments, stop_at_word=True)
    before = arguments[: len(arguments) - len(words)]
    match [re.sub(r"[\d.]+$", "", program), *words]:
        case ["uv", "tool", "run", *rest] | ["pipx", "run", *rest]:
            return _tool(rest, read)
        case ["uv", "run", *rest]:
            return _uv_run(before + rest, read)
        case ["uv", "sync", *rest]:
            options, _ = split_pip_options(before + rest)
            step = SetupStep(PypiDialect.name)
            project = (options.get("--project") or options.get("--directory") or ["."])[-1]
            _include(step, f"{project}/pyproject.toml", read)
            step.python = python_in(f"{project}/pyproject.toml", read)
            return step
        case ["uv", "pip", "sync", *rest]:
            _, files = split_pip_options(rest)
            return _install([f"--requirements={name}" for name in files], read)
        case ["pip" | "pipx", "install", *rest] | ["uv", "pip" | "tool", "install", *rest] | ["uv", "add", *rest]:
            return _install(rest, read)
    return None


def _install(arguments: list[str], read: Read) -> SetupStep | None:
    options, words = split_pip_options(arguments)
    return None if "--help" in options or "-h" in options else _requested(options, words, read)


def _requested(options: Options, specs: list[str], read: Read) -> SetupStep:
    step = SetupStep(PypiDialect.name)
    # In `--with a,b>=1,<2` only the first comma parts two packages.
    extra = [part for value in options.get("--with", ()) for part in re.split(r",\s*(?=\w)(?![^\[]*\])", value)]
    for spec in [*specs, *extra, *options.get("--editable", ())]:
        _add(step, re.sub(r"^([\w.\[\],-]+)@(?:latest$|(?=\d))", _pinned, spec), read)
    for manifest in options.get("--requirements", ()):
        _include(step, manifest, read)
    return step


def _pinned(match: re.Match[str]) -> str:
    return match[1] if match[0].endswith("latest") else f"{match[1]}=="


def _tool(arguments: list[str], read: Read) -> SetupStep | None:
    options, words = split_pip_options(arguments, stop_at_word=True)
    if not words:
        return None
    step = _requested(options, options.get("--from") or words[:1], read)
    step.then = [re.split(r"[@\[=<>~!]", words[0])[0], *words[1:]]
    if "--from" not in options and step.specs:
        step.tool = step.specs.pop(0)
        step.then[0] = git["repository"] if (git := _FROM_GIT.fullmatch(step.tool)) else step.then[0]
    step.python = options.get("--python", [step.python])[-1]
    return step


def _uv_run(arguments: list[str], read: Read) -> SetupStep | None:
    options, words = split_pip_options(arguments, stop_at_word=True)
    if not words:
        return None
    directory = options.get("--directory", ["."])[-1]

    def read_there(name: str) -> str | None:
        return read(str(PurePosixPath(directory, name)))

    step = _requested(options, [], read_there)
    is_script = words[0].endswith(".py") or words[0] == "-" or options.keys() & {"-s", "--script"}
    is_module = "-m" in options or "--module" in options
    step.then = ["python", "-m", *words] if is_module else ["python", *words] if is_script else words
    step.directory = directory
    header = script_specs(read_there(words[0]) or "") if is_script else None
    if header is not None:
        step.specs += header
        step.sources += sources_in(words[0], read_there)
        step.python = python_in(words[0], read_there)
    elif "--no-project" not in options:
        _add_project(step, options.get("--project", ["."])[-1], read_there)
    step.python = options.get("--python", [step.python])[-1]
    return step
