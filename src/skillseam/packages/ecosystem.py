"""All that the rest of skillseam knows of a kind of package. Only what is abstract has to be written."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from skillseam.packages.build import Build
from skillseam.packages.command_files import CommandFiles
from skillseam.packages.inside.dialect import Dialect, Installed, Package
from skillseam.packages.inside.manifests import Read
from skillseam.packages.registries import Registry
from skillseam.protocol.capability import NeedKind

BASE_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
PYTHON_FOLDERS = tuple(dict.fromkeys([Path(sys.base_prefix), Path(sys.base_prefix).resolve(), BASE_PYTHON]))


@dataclass
class Invocation:
    """What an interpreter's command line runs."""

    code: list[str] = field(default_factory=list)
    script: str = ""
    """`-` is its standard input."""
    command: list[str] = field(default_factory=list)
    """Another program's line, as in `python -m pip install X`."""


class Ecosystem(Dialect):
    need_kind: NeedKind
    """Such as `python_package`, whose packages a skill's manifest then lists under `pythonPackages`."""
    labels: tuple[str, str]
    """What a reader calls one of its packages, and several."""
    needed: str
    """The message that `{skill_key}` needs the package `{spec}`."""
    trusting: str
    """The fix for a source that is not the user's."""
    install_hint = ""
    """A pattern for the start of a line with which a script suggests an install, if not `install_command`."""
    packages_by_program: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Programs that are not called as their package is. It only picks among the packages that a skill lists."""

    @abstractmethod
    def registry(self, search_path: str, *, credentials: bool) -> Registry: ...

    @abstractmethod
    async def install(self, build: Build, wanted: Sequence[Package]) -> None:
        """Fill `build.folder`, and note in `build` what was kept. Of two that conflict, the earlier one stays."""

    def canonical(self, name: str) -> str:
        return name

    def sources_of(self, package: Package, listed_in: str, read: Read) -> list[str]:
        """The registries that the skill's file names for a package that it lists."""
        return []

    # What every command gets, from the toolkit that all skills share.

    always_there: tuple[str, ...] = ()
    """The programs of its empty build."""

    def stand_ins(self, search_path: str) -> Sequence[str]:
        return self.installers

    def toolkit_files(self) -> dict[str, str]:
        return {}

    def toolkit_reads(self) -> list[Path]:
        return []

    def make_empty_build(self, folder: Path) -> None:
        """What a skill with none of its packages gets, if anything is `always_there`."""

    def variables(self, build: Path, toolkit: Path) -> dict[str, str]:
        return {}

    # For packages that code imports.

    interpreter_by_suffix: ClassVar[Mapping[str, str]] = {}

    def invocation(self, program: str, arguments: list[str]) -> Invocation | None:
        """None if the program is not its interpreter."""
        return None

    def imports(self, source: str, folder: Path, files: CommandFiles) -> Iterable[str]:
        """The modules that this code takes from packages, also through the files that it imports."""
        return ()

    def package_of(self, module: str) -> str | None:
        """The package that a module is known to come from. Never a guess, which could name a squatter's."""
        return None

    def top_level(self, module: str) -> str:
        return module

    def holds(self, build: Path, module: str) -> bool:
        return False

    def missing_module(self, output: str, skill: Path | None) -> str | None:
        return None

    def other_version(self, output: str, skill: Path, installed: Installed) -> tuple[str, str] | None:
        """A message and its fix, if the skill's code asked a package for what the installed version lacks."""
        return None
