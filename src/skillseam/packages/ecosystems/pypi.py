"""Python's packages, in a virtual environment for each skill."""

import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

from skillseam.packages.browser import CHROMIUM
from skillseam.packages.build import Build
from skillseam.packages.command_files import CommandFiles
from skillseam.packages.ecosystem import Ecosystem, Import, Invocation, Plan
from skillseam.packages.ecosystems.conda import PREFIX_VARIABLE
from skillseam.packages.ecosystems.pypi_imports import imports_in
from skillseam.packages.ecosystems.pypi_install import install_python, make_virtual_environment, plan_python, uv_program
from skillseam.packages.ecosystems.pypi_names import PROGRAM_BY_DISTRIBUTION, distribution_of
from skillseam.packages.ecosystems.pypi_registry import python_registry
from skillseam.packages.inside import chart_fonts
from skillseam.packages.inside.dialect import Installed, Package
from skillseam.packages.inside.manifests import Read, read_text, sources_in
from skillseam.packages.inside.pypi import SITE_VARIABLE, UV_NOTE, PypiDialect, canonical_name, site_packages
from skillseam.packages.registries import Registry
from skillseam.protocol.capability import Need
from skillseam.protocol.messages import msg

BENEATH_VARIABLE = "SKILL_GENERAL_PACKAGES"
_MISSING = re.compile(
    r"No module named '?([\w.]+)(?![\w.]|'?; '[\w.]+' is not a package|; '[\w.]+' is a package)"
    r"|Missing optional dependency '([\w.]+)'|`Import ([\w.]+)` failed"
)
_IN_AN_EXTRA = re.compile(r"(?m)^Requires-Dist: ([\w.-]+).*\bextra *==")
_FRAME = re.compile(r'(?m)^ *File "(/(?:.*/site-packages/(\w+))?.*)", line \d+')
_IN_PYTHON = re.compile(r"/lib(?:64)?/python3[\d.]*/")
_CHANGED_INTERFACE = re.compile(
    r"(?:AttributeError: module '([\w.]+)' has no attribute|ImportError: cannot import name '\w+' from '([\w.]+)'"
    r"|TypeError: \S+ got an unexpected keyword argument)(?: '\w+')?"
)

# A virtual environment that a command makes for itself sees the skill's packages too, since it can install none.
# The general packages lie beneath those. The skill's own folders come last, so that its scripts can be imported.
_STARTUP = f"""\
import os, site, sys, skill_chart_fonts
skill_chart_fonts.install()
own = os.path.join("lib", "python%d.%d" % sys.version_info[:2], "site-packages")
packages = os.environ.get({SITE_VARIABLE!r}, "")
if packages.endswith(own) or os.name == "nt":
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "stand-ins"))
    if packages not in sys.path:
        site.addsitedir(packages)
    if os.environ.get({PREFIX_VARIABLE!r}):
        site.addsitedir(os.path.join(os.environ[{PREFIX_VARIABLE!r}], own))
    if os.environ.get({BENEATH_VARIABLE!r}):
        sys.path.append(os.environ[{BENEATH_VARIABLE!r}])
if os.environ.get("SKILL_DIR"):
    sys.path += [os.environ["SKILL_DIR"], os.path.join(os.environ["SKILL_DIR"], "scripts")]
"""

_PIP_MODULE = """\
import os, subprocess, sys
def main(args=None):
    shim = os.path.join(__file__.rpartition("startup")[0], "bin", "pip")
    variables = dict(os.environ, VIRTUAL_ENV=sys.prefix)
    return subprocess.call([shim, *(sys.argv[1:] if args is None else args)], env=variables)
"""


class Pypi(PypiDialect, Ecosystem):
    need_kind = "python_package"
    labels = msg("Python package"), msg("Python packages")
    needed = msg("{skill_key} needs the Python package {spec}")
    trusting = msg(
        "If you trust it, add it to your own ~/.config/uv/uv.toml, as an `index` or in `find-links`, and retry."
    )
    install_hint = "pip3? install|uv add"
    packages_by_program: ClassVar = {
        "jupyter": ("jupyterlab", "notebook", "nbconvert"),
        "pdf2txt.py": ("pdfminer-six",),
        "pygmentize": ("pygments",),
        "whisper": ("openai-whisper",),
    }
    runtimes = ("python", "git")
    unpacked = "archive-v*/*/"
    always_there = ("python", "python3", f"python3.{sys.version_info.minor}")
    interpreter_by_suffix: ClassVar = {".py": "python"}

    def registry(self, search_path: str, *, credentials: bool) -> Registry:
        return python_registry(credentials=credentials)

    async def install(self, build: Build, wanted: Sequence[Package]) -> None:
        await install_python(build, wanted)

    async def plan(self, build: Build, wanted: Sequence[Package]) -> Plan | None:
        return await plan_python(build, wanted)

    def programs_for(self, package: Package) -> list[Need]:
        if started := PROGRAM_BY_DISTRIBUTION.get(package.name):
            return [Need(kind="program", name=started, optional=True)]
        return [Need(kind="program", name="git")] if package.site else [CHROMIUM] * ("playwright" in package.name)

    def in_extras_of(self, package: Package, build: Path) -> list[str]:
        records = site_packages(build).glob("*.dist-info")
        own = (one for one in records if canonical_name(one.stem.rpartition("-")[0]) == package.name)
        return [canonical_name(name) for one in own for name in _IN_AN_EXTRA.findall(read_text(one / "METADATA") or "")]

    def canonical(self, name: str) -> str:
        return canonical_name(name)

    def sources_of(self, package: Package, listed_in: str, read: Read) -> list[str]:
        return sources_in(listed_in, read) if listed_in.endswith((".txt", ".toml", ".py")) else []

    def toolkit_files(self) -> dict[str, str]:
        return {
            UV_NOTE: str(uv_program()),
            "startup/skill_startup.py": _STARTUP,
            "startup/skill_chart_fonts.py": Path(chart_fonts.__file__).read_text(encoding="utf-8"),
            "startup/sitecustomize.py": "import skill_startup\n",
            "startup/stand-ins/pip/__init__.py": _PIP_MODULE,
            "startup/stand-ins/pip/__main__.py": "from pip import main\nraise SystemExit(main())\n",
            "startup/stand-ins/pip/_internal/cli/main.py": "from pip import main\n",
        }

    def toolkit_reads(self) -> list[Path]:
        return [uv_program()]

    def make_empty_build(self, folder: Path) -> None:
        make_virtual_environment(folder)

    def variables(self, build: Path, toolkit: Path) -> dict[str, str]:
        return {"PYTHONPATH": str(toolkit / "startup"), SITE_VARIABLE: str(site_packages(build))}

    def invocation(self, program: str, arguments: list[str]) -> Invocation | None:
        if not re.fullmatch(r"python[\d.]*", program):
            return None
        rest = iter(arguments)
        for word in rest:
            if word in ("-V", "--version", "-h", "--help"):
                return Invocation()
            if word in ("-W", "-X"):
                next(rest, None)
            elif option := re.fullmatch(r"-[BEIOPSbdqsu]*([cm])(.*)", word, re.S):
                value = option[2] or next(rest, "")
                if value in ("pip", "uv", "pipx") and option[1] == "m":
                    return Invocation(command=[value, *rest])
                return Invocation([value if option[1] == "c" else f"import {value}.__main__"])
            elif word == "-" or not word.startswith("-"):
                return Invocation(script=word)
        return Invocation(script="-")

    def imports(self, source: str, folder: Path, files: CommandFiles) -> Iterator[Import]:
        # Scripts commonly put the skill's folder, or one of their parents, on the import path.
        own = [files.skill, files.skill / "scripts"] if files.skill else []
        pending = [(source, folder, True)]
        for code, here, runs in pending:
            for name, is_sure in imports_in(code):
                level, parts = len(name) - len(name.lstrip(".")), name.lstrip(".").split(".")
                bases = [here.joinpath(*[".."] * (level - 1))] if level else [here, folder, here.parent, *own]
                found = [file for base in bases for file in files.existing(_module_files(base, parts))]
                if not found and not level:
                    yield Import(name, runs and is_sure)
                pending += [
                    (text, file.parent, runs and is_sure) for file in found if (text := files.open(file)) is not None
                ]

    def package_of(self, module: str) -> str | None:
        return distribution_of(module)

    def top_level(self, module: str) -> str:
        return module.partition(".")[0]

    def holds(self, build: Path, module: str) -> bool:
        modules, name = site_packages(build), self.top_level(module)
        return (modules / name).exists() or any(modules.glob(f"{name}.*"))

    def missing_module(self, output: str, skill: Path | None) -> str | None:
        """A module of the skill's own that was not found is a fault of the path, not a missing package."""
        module = "".join((_MISSING.findall(output) or [""])[-1])
        paths = [base / self.top_level(module) for base in (skill, skill / "scripts")] if skill else []
        is_own = any(path.is_dir() or Path(f"{path}.py").is_file() for path in paths)
        return None if is_own and not distribution_of(module) else module

    def other_version(self, output: str, skill: Path, installed: Installed) -> tuple[str, str] | None:
        fault = _CHANGED_INTERFACE.search(output)
        # Each is a library's name, or a script's path.
        owners = [library or path for path, library in _FRAME.findall(output) if library or not _IN_PYTHON.search(path)]
        if not (fault and owners) or _is_a_slip(output[fault.start() :]):
            return None
        module = fault[1] or fault[2] or owners[-1]
        name = distribution_of(module) or module.partition(".")[0].replace("_", "-")
        others = [owner for owner in owners if owner != self.top_level(module)] or ["/"]
        # An argument may have been passed on from the library that the script called.
        called = [owner for before, owner in pairwise(others) if "/" in before and "/" not in owner]
        user = (others if fault[1] or fault[2] else called or others)[-1]
        if not (version := installed.versions.get(name)) or ("/" in user and not user.startswith(str(skill))):
            return None
        earlier = f"{name}<{'.'.join(version.split('.')[:2])}"
        said = msg("{script} was written for another version of {name} than {version}: {fault}")
        fix = msg("Run `pip install {spec}` as a command of this skill, and retry.", shlex.quote(earlier))
        return said.format(Path(user).name, name, version, fault[0]), fix


def _is_a_slip(fault: str) -> bool:
    """Python suggests the same name in other letters, which no release is likely to have had."""
    return bool(re.match(r"(?i).*?'(\w+)'\. Did you mean: '\1'", fault))


def _module_files(base: Path, parts: list[str]) -> list[Path]:
    stems = [base.joinpath(*parts[:length]) for length in range(1, len(parts) + 1)]
    return [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
