"""Gives each skill its interpreter, its packages and its home folder."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from skillseam.packages import attempts
from skillseam.packages.ecosystem import BASE_PYTHON, Ecosystem
from skillseam.packages.ecosystems import ECOSYSTEMS, parse_target
from skillseam.packages.inside.dialect import PACKAGES_VARIABLE, Package
from skillseam.packages.skill_packages import SkillPackages
from skillseam.packages.toolkit import Toolkit, digest
from skillseam.packages.usage import usage_of
from skillseam.packages.variables import certificate_files, keep_path_in_login_shells, plain_variables
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError, reason_of
from skillseam.protocol.messages import joined, msg, on_page
from skillseam.protocol.permission import Permission
from skillseam.sandbox.protocol import Sandbox
from skillseam.seams.context import DEFAULT_USER
from skillseam.seams.resources import Token

MAX_INSTALLS = 300
VISITOR_MARK = "#"
"""`USER#ANY` has that user's packages, and a home of its own. No account's id holds this sign."""


@dataclass(frozen=True)
class Environment:
    """Where one skill's commands run."""

    home: Path
    """The skill's own lasting, writable $HOME."""
    variables: Mapping[str, str]
    """PATH, HOME, locale and the like: everything but keys and SKILL_DIR."""
    read: Sequence[Path]


class SkillEnvironments:
    """A skill of None stands for the general data environment."""

    def __init__(self, home: Path, sandbox: Sandbox, user: str = DEFAULT_USER) -> None:
        self._home = home
        self._user = user
        self._sandbox = sandbox
        # A virtual environment holds the paths of its own folder and of its Python.
        self._root = home / "cache" / "environments" / digest(home, BASE_PYTHON, sys.version_info[:2])
        self._tidied: set[tuple[Path | None, ...]] = set()
        self._by_user = {user: self}

    def of(self, user: str) -> "SkillEnvironments":
        """Each user has their own packages and homes, so that what one installs never runs with another's keys."""
        if user not in self._by_user:
            self._by_user[user] = SkillEnvironments(self._home, self._sandbox, user)
            self._by_user[user]._by_user = self._by_user
        return self._by_user[user]

    def which(self, skill: Capability | None, program: str) -> Path | None:
        """As the skill's commands would find it, so one that comes with a listed package counts. Builds nothing."""
        packages = self._packages(skill)
        if found := self._find(packages, program):
            return found
        coming = [package for package in packages.providers_of_program(program) if package in packages.untried()]
        return ECOSYSTEMS[coming[0].ecosystem].programs_folder(packages.folder) / program if coming else None

    def missing(
        self, skill: Capability | None, command: str | None = None, cwd: Path | None = None, tmp: Path | None = None
    ) -> list[Permission]:
        """The installs that this shell line needs and lacks, or with no line, all that the skill lacks."""
        packages = self._packages(skill)
        if command is None:
            wanted = packages.lacking()
        else:
            usage = usage_of(command, cwd, Path(skill.path) if skill and skill.path else None, tmp)
            wanted = packages.needed_by(usage, partial(self._find, packages)) + attempts.recall(packages, command)
        installs = _permissions(wanted)
        if command is not None:  # Before anyone is asked to approve what would then be refused.
            _check_count(installs)
        return installs

    def note_attempts(self, skill: Capability | None, command: str, tmp: Path) -> list[Permission]:
        """After a line has run, the installs that its scripts tried by themselves. `missing` then names them for it."""
        tried = attempts.collect(tmp)
        return _permissions(attempts.remember(self._packages(skill), command, tried)) if tried else []

    def failure(self, skill: Capability | None, install: Permission) -> str | None:
        package = _parsed([install])[0]
        return self._packages(skill).installed[package.ecosystem].failed.get(package.spec)

    async def prepare(
        self, skill: Capability | None, installs: Sequence[Permission], emit: Callable[[str], None]
    ) -> Environment:
        """A listed package that fails is reported, and fails only the commands that go on to use it."""
        try:
            self._toolkit.ensure()
            if installs:
                self._packages(skill).check_sources(_parsed(installs))
                await self._install(skill, _parsed(installs), emit)
            await self._remove_dropped(skill, emit)
            home = homes_of_user(self._home, self._user) / _folder_name(skill)
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            keep_path_in_login_shells(home)
        except OSError as fault:
            message = msg("The environment cannot be written in {home}: {strerror}.", self._home, reason_of(fault))
            fix = on_page(msg("Free some space there, or set SKILLSEAM_HOME."), msg("Free some space there."))
            raise SkillseamError("skill", "runtime_failed", message, fix) from None
        return self._environment(self._packages(skill), home)

    def diagnose(self, skill: Capability | None, exit_code: int, output: str, command: str = "") -> ErrorInfo | None:
        from skillseam.packages.diagnosis import Diagnosis

        if exit_code == 0:
            return None
        packages = self._packages(skill)
        return Diagnosis(packages, partial(self._find, packages)).of(output, command)

    @cached_property
    def _toolkit(self) -> Toolkit:
        return Toolkit(self._root, os.pathsep.join(map(str, self._sandbox.system_path())))

    def _packages(self, skill: Capability | None) -> SkillPackages:
        return SkillPackages(self._folder(skill), skill)

    def _folder(self, skill: Capability | None) -> Path:
        user = host_of(self._user)
        return self._root / f"{'' if user == DEFAULT_USER else _prefix(user)}{_folder_name(skill)}"

    def _find(self, packages: SkillPackages, program: str) -> Path | None:
        if program in self._toolkit.stand_ins:
            return self._toolkit.programs / program
        for ecosystem, build in self._builds(packages):
            if program in ecosystem.always_there:
                return ecosystem.programs_folder(build) / program
        found = shutil.which(program, path=self._search_path(packages))
        return Path(found) if found else None

    def _builds(self, packages: SkillPackages) -> list[tuple[Ecosystem, Path]]:
        builds = ((one, packages.build(one.name) or self._toolkit.empty_build(one)) for one in ECOSYSTEMS.values())
        return [(ecosystem, build) for ecosystem, build in builds if build]

    def _search_path(self, packages: SkillPackages) -> str:
        own = [self._toolkit.programs, *(one.programs_folder(build) for one, build in self._builds(packages))]
        return os.pathsep.join(map(str, dict.fromkeys([*own, *self._sandbox.system_path()])))

    def _environment(self, packages: SkillPackages, home: Path) -> Environment:
        certificates, path = certificate_files(), self._search_path(packages)
        variables = plain_variables(home) | {name: str(path) for name, path in certificates.items()}
        variables |= {"PATH": path, "SKILL_LOGIN_PATH": path, PACKAGES_VARIABLE: str(packages.folder)}
        for ecosystem, build in self._builds(packages):
            variables |= ecosystem.variables(build, self._toolkit.folder)
        own = [packages.folder] if packages.folder.is_dir() else []
        return Environment(home, variables, [*own, *self._toolkit.readable, *set(certificates.values())])

    async def _install(self, skill: Capability | None, approved: list[Package], emit: Callable[[str], None]) -> None:
        from skillseam.packages.rebuild import locked, rebuild

        failed: dict[Package, str] = {}
        async with locked(self._folder(skill), emit):
            for ecosystem in ECOSYSTEMS:
                packages = self._packages(skill)
                if new := [one for one in approved if one.ecosystem == ecosystem and not packages.has(one)]:
                    emit(msg("Installing {value}", ", ".join(package.spec for package in new)))
                    failed |= await rebuild(packages, ecosystem, new, self._sandbox, self._home, emit)
        faults = {one: msg("{spec} could not be installed: {reason}", one.spec, why) for one, why in failed.items()}
        for fault in faults.values():
            emit(fault)
        if fatal := [fault for package, fault in faults.items() if package not in packages.listed]:
            fix = msg("Check the name and the version, and that your package index has it.")
            raise SkillseamError("skill" if skill else "tool", "dependency_missing", joined(" ", fatal), fix)

    async def _remove_dropped(self, skill: Capability | None, emit: Callable[[str], None]) -> None:
        """Tried once for each build. The one in use still serves, so a registry that is down stops no command."""
        packages = self._packages(skill)
        builds = tuple(map(packages.build, ECOSYSTEMS))
        if builds in self._tidied or not any(map(packages.dropped, ECOSYSTEMS)):
            return
        from skillseam.packages.rebuild import locked, rebuild

        self._tidied.add(builds)
        async with locked(packages.folder, emit):
            packages = self._packages(skill)
            for ecosystem in filter(packages.dropped, ECOSYSTEMS):
                emit(msg("Removing {dropped}, which the skill no longer lists", ", ".join(packages.dropped(ecosystem))))
                with suppress(SkillseamError):
                    await rebuild(packages, ecosystem, [], self._sandbox, self._home, emit)


environments_token: Token[SkillEnvironments] = Token("environments")


def install_of(spec: str) -> Permission:
    """Read a package as a user writes it: `ECOSYSTEM:SPEC`, or the spec alone for the first ecosystem."""
    is_named = spec.startswith(tuple(f"{name}:" for name in ECOSYSTEMS))
    install = Permission(kind="install", target=spec if is_named else f"{next(iter(ECOSYSTEMS))}:{spec}")
    return Permission(kind="install", target=_parsed([install])[0].target)


def folders_of(home: Path, origin: str) -> list[Path]:
    """A skill's packages and its home, for every user and every Python."""
    name = _name_for(origin)
    return [*home.glob(f"cache/environments/*/*{name}"), *home.glob(f"homes/*/{name}")]


def folders_of_user(home: Path, user: str) -> list[Path]:
    return [*home.glob(f"cache/environments/*/{_prefix(user)}*/"), homes_of_user(home, user)]


def homes_of_user(home: Path, user: str) -> Path:
    return home / "homes" / digest(user)


def host_of(user: str) -> str:
    return user.partition(VISITOR_MARK)[0]


def _prefix(user: str) -> str:
    return f"{digest(user)}_"


def _permissions(packages: Sequence[Package]) -> list[Permission]:
    return [Permission(kind="install", target=package.target) for package in dict.fromkeys(packages)]


def _folder_name(skill: Capability | None) -> str:
    return _name_for(skill.origin or skill.path or skill.skill_key) if skill else "general"


def _name_for(origin: str) -> str:
    label = "-".join(re.findall(r"[a-z0-9]+", origin.lower().rstrip("/").rpartition("/")[2]))[:24]
    return f"{label or 'skill'}-{digest(origin)}"


def _check_count(installs: Sequence[Permission]) -> None:
    if len(installs) > MAX_INSTALLS:
        message = msg("{n} packages were asked for at once, and the limit is {limit}.", len(installs), MAX_INSTALLS)
        raise SkillseamError("skill", "invalid_input", message, msg("Install those that the task needs, by name."))


def _parsed(installs: Sequence[Permission]) -> list[Package]:
    _check_count(installs)
    packages = []
    for install in installs:
        if install.kind != "install" or (package := parse_target(install.target)) is None:
            fix = msg("Give a registry's name with its versions, such as pypi:pandas>=2 or npm:sharp@^0.33.")
            message = msg("{target!r} is not a package.", install.target[:200])
            raise SkillseamError("skill", "invalid_input", message, fix)
        packages.append(package)
    return list(dict.fromkeys(packages))
