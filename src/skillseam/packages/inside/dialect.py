"""How an ecosystem spells its packages and its installers' command lines, and what is read from them."""

import json
import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple, NoReturn

from .manifests import Read

PACKAGES_VARIABLE = "SKILL_PACKAGES"
"""Tells the stand-ins which folders hold records: the skill's own, then the builds that the command began with."""
MAX_SPEC_LENGTH = 300
# Installers take such a name for a file.
ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar|tar\.\w+)$", re.I)
GIT_ADDRESS = r"git\+(?P<site>https?://[\w.-]+(?::\d+)?)/(?:[\w.~-]+/)*(?P<repository>\w[\w.-]*?)(?:\.git)?/?"
_PUBLIC = re.compile(
    r"https?://(?:pypi\.org|pypi\.python\.org|registry\.(?:npmjs\.(?:org|com)|yarnpkg\.com|npmmirror\.com)"
    r"|(?:pypi\.|mirrors\.)+(?:tuna\.tsinghua\.edu\.cn|aliyun\.com|ustc\.edu\.cn))(?:/|$)",
    re.IGNORECASE,
)

Options = dict[str, list[str]]


@dataclass(frozen=True)
class Package:
    ecosystem: str
    name: str
    spec: str
    constraint: str
    """What follows the name, such as versions. Empty if any will do."""
    site: str = ""
    """For one from a git address, its scheme and host."""

    @property
    def target(self) -> str:
        return f"{self.ecosystem}:{self.spec}"


@dataclass
class Installed:
    """One ecosystem's packages in one skill's environment."""

    build: str = ""
    """The folder that holds them. Empty before the first install."""
    specs: list[str] = field(default_factory=list)
    additions: list[str] = field(default_factory=list)
    """The specs that were asked for beyond the skill's own list."""
    versions: dict[str, str] = field(default_factory=dict)
    resolved: dict[str, str] = field(default_factory=dict)
    """The version that each spec once led to, which saves an ecosystem from interpreting ranges."""
    failed: dict[str, str] = field(default_factory=dict)
    """By spec, why it could not be installed."""
    hosts: dict[str, list[str]] = field(default_factory=dict)
    """By spec, the hosts that its build from source downloads from. If it failed, they have yet to be granted."""
    import_errors: dict[str, str] = field(default_factory=dict)
    """By name, the error of a package that is installed and yet cannot be imported."""
    runtimes: list[str] = field(default_factory=list)
    """The specs of the conda-forge packages that it was built on, such as another Python."""
    base: str = ""
    """The build that holds those."""
    is_whole: bool = False
    """Nothing failed, so it may serve another skill."""
    retired: dict[str, float] = field(default_factory=dict)
    """The builds that it replaced, each with the time."""

    @classmethod
    def read(cls, folder: Path, ecosystem: str) -> "Installed":
        try:
            record = cls(**json.loads((folder / f"{ecosystem}.json").read_bytes()))
            return record if (folder / record.build).is_dir() else cls()
        except (OSError, ValueError, TypeError):
            return cls()


class Choice(NamedTuple):
    """What a line asks for by another package manager's name."""

    name: str
    targets: tuple[str, ...] = ()
    """The packages that would do, the best first."""
    sign: str = ""
    """A program, or a file, that shows that it is there already."""

    def is_there(self, which: Callable[[str], object]) -> bool:
        return bool(self.sign) and (Path(self.sign).exists() if "/" in self.sign else bool(which(self.sign)))


@dataclass
class SetupStep:
    """A line such as `pip install X` or `npx X`: what it installs, and what it then runs."""

    ecosystem: str
    specs: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Manifests that the step needs, and that are absent or broken."""
    projects: list[str] = field(default_factory=list)
    """Local projects. What they depend on is in `specs`."""
    then: list[str] = field(default_factory=list)
    """The command that runs once the packages are there."""
    tool: str = ""
    """The spec that the command's program is taken from, unless an installed package has that program."""
    directory: str = "."
    sources: list[str] = field(default_factory=list)
    """The indexes or registries that it names, but for the public one and its mirrors."""
    choices: list[Choice] = field(default_factory=list)
    python: str = ""
    """The versions of Python that it is to run on."""


class Dialect(ABC):
    """The part of an ecosystem that its stand-ins need too."""

    name: str
    """Before the colon of a permission's target, and so stored in grants."""
    installers: tuple[str, ...] = ()
    """The programs that get a stand-in."""
    install_command: str

    @abstractmethod
    def read_spec(self, spec: str) -> Package | None:
        """Only a registry's name with its versions passes: never an option, a path, an address or a shell fragment."""

    def read_step(self, program: str, args: list[str], read: Read, variables: Mapping[str, str]) -> SetupStep | None:
        """None for anything that installs nothing, such as `pip list` or `npm run build`."""
        return None

    def satisfies(self, installed: Installed, package: Package) -> bool:
        version = installed.versions.get(package.name)
        matches = package.constraint in ("", version) or installed.resolved.get(package.spec) == version
        return package.spec in installed.specs or (bool(version) and matches)

    def programs_folder(self, build: Path) -> Path:
        return build / "bin"

    def project_programs(self, cwd: Path) -> list[Path]:
        """The folders where a step looks for its tool before it looks in the build."""
        return []

    def command_after(self, step: SetupStep, tool: Path | None, programs: Path | None) -> list[str]:
        """What a stand-in runs once the step's packages are there. `tool` is its program, if that is at hand."""
        return [str(tool or step.then[0]), *step.then[1:]]

    def pass_on(self, toolkit: Path, program: str, arguments: list[str]) -> int:
        """What a stand-in does with a line that is no set-up step. As a rule, the system's own program gets it."""
        others = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != toolkit / "bin")
        become(shutil.which(program, path=others) or f"/{program}", *arguments)

    def parse(self, spec: str) -> Package | None:
        spec = spec.strip()
        is_plain = len(spec) <= MAX_SPEC_LENGTH and spec.isprintable() and not ARCHIVE.search(spec)
        return self.read_spec(spec) if is_plain else None

    def step_of(self, argv: Sequence[str], read: Read, variables: Mapping[str, str]) -> SetupStep | None:
        if step := self.read_step(PurePosixPath(argv[0]).name, list(argv[1:]), read, variables):
            step.sources = [one for one in dict.fromkeys(map(address_of, step.sources)) if one and not is_public(one)]
        return step

    def tool_at_hand(self, step: SetupStep, programs: Path | None, cwd: Path) -> Path | None:
        """As with the real npx, `npx tsc` runs the `tsc` that is there, whatever its package is called."""
        path = os.pathsep.join(str(folder) for folder in [*self.project_programs(cwd), programs] if folder)
        found = step.tool == step.then[0] and shutil.which(step.tool, path=path)
        return Path(found) if found else None


def is_public(source: str) -> bool:
    """The public registry or a well-known mirror of it, where a name means what it means everywhere."""
    return bool(_PUBLIC.match(source))


def address_of(source: str) -> str:
    """Without uv's `name=` before it, a login in it, or a slash after it."""
    return re.sub(r"^[\w.-]+=|(?<=://)[^/\s]+@", "", source).rstrip("/")


def sources_in_variables(names: str, variables: Mapping[str, str]) -> list[str]:
    return [source for name, value in variables.items() if re.fullmatch(names, name) for source in value.split()]


def own_arguments(step: SetupStep, arguments: list[str]) -> list[str]:
    """What follows the program that a step runs is that program's own, as in `uvx ruff -i`."""
    own, passed_on = list(arguments), step.then[1:]
    while own and passed_on and own[-1] == passed_on.pop():
        own.pop()
    return own


def split_options(valued: str, arguments: Sequence[str], *, stop_at_word: bool = False) -> tuple[Options, list[str]]:
    """`valued` lists the options that take a value, and `-r|--requirements` gives both under the last name."""
    names = {name: group.rpartition("|")[2] for group in valued.split() for name in group.split("|")}
    options: Options = {}
    words: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            words += rest
        elif argument.startswith("-") and argument != "-":
            name, attached, value = argument.partition("=")
            if not argument.startswith("--") and argument[:2] in names and argument[2:]:
                name, attached, value = argument[:2], "=", argument[2:]
            if name in names and not attached:
                value = next(rest, "")
            options.setdefault(names.get(name, name), []).append(value)
        else:
            words.append(argument)
            if stop_at_word:
                words += rest
    return options, words


def locate(name: str) -> Path:
    """A skill's instructions name its files as if its folder were the current one."""
    own = Path(os.environ.get("SKILL_DIR", ""), name)
    return own if not Path(name).exists() and own.exists() else Path(name)


def become(program: str, *arguments: str) -> NoReturn:
    try:
        os.execvp(program, [program, *arguments])
    except FileNotFoundError:
        print(f"sh: {Path(program).name}: command not found", file=sys.stderr)
        sys.exit(127)
    except OSError as fault:
        print(f"{program}: {fault.strerror}", file=sys.stderr)
        sys.exit(126)
