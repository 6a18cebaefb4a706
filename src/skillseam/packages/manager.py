"""Gives each skill its interpreter, its packages and its home folder."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from skillseam.packages import attempts
from skillseam.packages.browser import browser_named, with_browser
from skillseam.packages.build import megabytes
from skillseam.packages.builds import Builds
from skillseam.packages.disk import note_use, root_of
from skillseam.packages.ecosystem import Ecosystem, digest
from skillseam.packages.ecosystems import ECOSYSTEMS, parse_target
from skillseam.packages.ecosystems.pypi import BENEATH_VARIABLE
from skillseam.packages.inside.dialect import PACKAGES_VARIABLE
from skillseam.packages.inside.project import Project
from skillseam.packages.inside.pypi import site_packages
from skillseam.packages.permissions import check_hosts, counted, packages_of, permissions_for
from skillseam.packages.rebuild import install
from skillseam.packages.skill_packages import GENERAL_PACKAGES, SkillPackages
from skillseam.packages.toolkit import Toolkit
from skillseam.packages.usage import usage_of
from skillseam.packages.variables import certificate_files, keep_path_in_login_shells, plain_variables
from skillseam.packages.wants import Wants
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError, reason_of
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.permission import Permission
from skillseam.sandbox.protocol import Sandbox
from skillseam.seams.context import DEFAULT_USER
from skillseam.seams.resources import Token

if TYPE_CHECKING:
    from skillseam.packages.diagnosis import Diagnosis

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
    builds: Sequence[Path] = ()
    """For a command to hold while it runs."""


class SkillEnvironments:
    """A skill of None stands for the general data environment."""

    def __init__(self, home: Path, sandbox: Sandbox, user: str = DEFAULT_USER) -> None:
        self._home = home
        self._user = user
        self._sandbox = sandbox
        self._root = root_of(home)
        self._tidied: set[tuple[Path | None, ...]] = set()
        self._toolkits: dict[str, Toolkit] = {}
        self._by_user = {user: self}

    def of(self, user: str) -> "SkillEnvironments":
        """Each user has their own packages and homes, so that what one installs never runs with another's keys."""
        if user not in self._by_user:
            self._by_user[user] = SkillEnvironments(self._home, self._sandbox, user)
            self._by_user[user]._by_user = self._by_user
        return self._by_user[user]

    def which(self, skill: Capability | None, program: str) -> Path | None:
        """As the skill's commands would find it, so one that comes with a listed library counts. Builds nothing."""
        packages = self._packages(skill)
        if found := self._find(packages, program):
            return found
        package = packages.package_for(program)
        if package and not ECOSYSTEMS[package.ecosystem].holds_programs and package in packages.untried():
            return ECOSYSTEMS[package.ecosystem].programs_folder(packages.folder) / program
        return None

    def install_for(self, skill: Capability | None, program: str) -> Permission | None:
        """What would bring a program. None if it is here, if nothing states its package, or if that has failed."""
        packages = self._packages(skill)
        package = None if self._find(packages, program) else packages.package_for(program)
        is_open = package and not (packages.has(package) or packages.failure_of(package))
        return Permission(kind="install", target=package.target) if package and is_open else None

    def required(self, skill: Capability | None, waived: Collection[str] = ()) -> list[Permission]:
        """What a set-up installs. The optional rest of the list waits until it is used."""
        packages = self._packages(_without(skill, waived))
        return permissions_for(packages.required(packages.lacking()))

    def lists(self, skill: Capability | None, permission: Permission) -> bool:
        """Whether this install, or a git host for one, is the skill's own, which `--yes` covers."""
        packages = self._packages(skill)
        if permission.kind == "install":
            if not (package := parse_target(permission.target)):
                return False
            is_built_on = package.ecosystem == "deb" and package in attempts.recall(packages, attempts.TRIAL)
            return packages.lists(package) or bool(skill and is_built_on)
        return permission in permissions_for(list(packages.listed))

    def missing(
        self, skill: Capability | None, command: str | None = None, cwd: Path | None = None, tmp: Path | None = None
    ) -> list[Permission]:
        """The installs that this shell line is stated to need and lacks, or with no line, all that the skill lacks."""
        packages = self._packages(skill)
        if command is None:
            return permissions_for(packages.lacking())
        return counted(self._wants(packages, command, cwd, tmp).stated() + attempts.recall(packages, command))

    def awaits_hosts(self, skill: Capability | None, installs: Sequence[Permission]) -> bool:
        """One of these has failed for want of a host, which `needed` now names with it."""
        return any(map(self._packages(skill).hosts_awaited, packages_of(installs)))

    def has_additions(self, skill: Capability | None) -> bool:
        return any(record.additions for record in self._packages(skill).installed.values())

    def provides(self, skill: Capability | None, command: str, cwd: Path, tmp: Path) -> tuple[int, int]:
        """How many of the line's imports and programs are the skill's, and how many of those are installed."""
        packages = self._packages(skill)
        usage = usage_of(command, cwd, Path(skill.path) if skill and skill.path else None, tmp)
        found = [self._find(packages, program) for program in usage.programs]
        here = sum(bool(path) for path in found) + len(usage.scripts)
        modules = {key for key in usage.imports if ECOSYSTEMS[key[0]].package_of(key[1]) not in GENERAL_PACKAGES}
        listed = here + sum(packages.holds(*key) or bool(packages.providers_of(*key)) for key in modules)
        return listed, here + sum(packages.holds(*key) for key in usage.imports)

    async def needed(
        self,
        skill: Capability | None,
        command: str,
        cwd: Path,
        tmp: Path,
        waived: Collection[str] = (),
        project: Project | None = None,
    ) -> list[Permission]:
        """`missing`, and the packages of the line's other imports, unless those installs will bring them anyway.

        A need that the user has `waived` waits until it is used.
        """
        packages = self._packages(_without(skill, waived))
        wants = self._wants(packages, command, cwd, tmp, project)
        stated, others = wants.stated() + attempts.recall(packages, command), wants.unlisted_imports()
        for name in {package.ecosystem for package in others}:
            if coming := [one for one in stated if one.ecosystem == name]:
                plan = await self._builds().plan(ECOSYSTEMS[name], coming)
                others = [one for one in others if one.ecosystem != name or (plan and one.name not in plan.versions)]
        others = [one for one in others if not any(package.name == one.name for package in stated)]
        return _with_hosts(packages, counted(packages.with_their_programs(stated + others)))

    async def sizes(self, skill: Capability | None, permissions: Sequence[Permission]) -> str:
        """For a question: how much its programs take to download. Empty if it has none."""
        packages, size = self._packages(skill), 0
        asked = [
            one
            for permission in permissions
            if permission.kind == "install" and (one := parse_target(permission.target))
        ]
        if not (names := {package.ecosystem for package in asked if ECOSYSTEMS[package.ecosystem].holds_programs}):
            return ""
        for name in names:
            wanted = list(dict.fromkeys([*(one for one in asked if one.ecosystem == name), *packages.retained(name)]))
            if (plan := await self._builds().plan(ECOSYSTEMS[name], wanted)) is None:
                return msg("The size of the programs could not be found out.")
            size += plan.size
        if not size:
            return msg("The programs are on this machine already, so they take no download.")
        return msg("The programs are a download of {size:,} MB, and need no root.", megabytes(size))

    def note_attempts(self, skill: Capability | None, command: str, tmp: Path, output: str = "") -> list[Permission]:
        """After a line has run, the installs that its scripts tried, or that a failure's output shows to be lacking.

        `missing` then names them for that line.
        """
        packages, tried = self._packages(skill), attempts.collect(tmp)
        if output and not tried:
            (diagnosis := self._diagnosis(packages)).of(output)
            tried = packages.with_their_programs(diagnosis.installable)
        return permissions_for(attempts.remember(packages, command, tried)) if tried else []

    def trial_note(self, skill: Capability | None) -> Path | None:
        return attempts.trial_note(self._packages(skill))

    def last_attempted(self, skill: Capability | None) -> list[Permission]:
        """What the last such line still lacks. Once approved, it is for the next command, however that is worded."""
        return permissions_for(attempts.recall(self._packages(skill), attempts.LATEST))

    def failure(self, skill: Capability | None, permission: Permission) -> str | None:
        package = next(iter(packages_of([permission])), None)
        return self._packages(skill).installed[package.ecosystem].failed.get(package.spec) if package else None

    async def prepare(
        self, skill: Capability | None, installs: Sequence[Permission], emit: Callable[[str], None]
    ) -> Environment:
        """A listed package that fails is reported, and fails only the commands that go on to use it."""
        try:
            if installs:
                self._packages(skill).check_sources(packages_of(installs))
                check_hosts(installs)
                hosts = [one.target for one in installs if one.kind == "network"]
                await install(self._packages(skill), packages_of(installs), replace(self._builds(emit), granted=hosts))
            await self._bring_up_to_date(skill, emit)
            packages = self._packages(skill)
            self._toolkit(packages).ensure()
            note_use(packages.folder, skill.path if skill else None)
            home = homes_of_user(self._home, self._user) / _folder_name(skill)
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            keep_path_in_login_shells(home)
        except OSError as fault:
            message = msg("The environment cannot be written in {home}: {strerror}.", self._home, reason_of(fault))
            fix = on_page(msg("Free some space there, or set SKILLSEAM_HOME."), msg("Free some space there."))
            raise SkillseamError("skill", "runtime_failed", message, fix) from None
        return self._environment(packages, home)

    def diagnose(self, skill: Capability | None, code: int, output: str, cwd: Path | None = None) -> ErrorInfo | None:
        return self._diagnosis(self._packages(skill), cwd).of(output) if code else None

    def unimportable(self, skill: Capability, waived: Collection[str] = ()) -> list[ErrorInfo]:
        return list(self._diagnosis(self._packages(_without(skill, waived))).unimportable())

    def _diagnosis(self, packages: SkillPackages, cwd: Path | None = None) -> "Diagnosis":
        from skillseam.packages.diagnosis import Diagnosis

        return Diagnosis(packages, partial(self._find, packages), cwd)

    def _wants(
        self, packages: SkillPackages, command: str, cwd: Path | None, tmp: Path | None, project: Project | None = None
    ) -> Wants:
        folder = Path(packages.skill.path) if packages.skill and packages.skill.path else None
        return Wants(packages, usage_of(command, cwd, folder, tmp, project), partial(self._find, packages))

    def _builds(self, emit: Callable[[str], None] = lambda _: None) -> Builds:
        return Builds(self._root, self._home, self._sandbox, emit)

    def _toolkit(self, packages: SkillPackages) -> Toolkit:
        """Its stand-ins depend on the installers that there are, among the skill's own programs too."""
        builds = ((one, packages.build(one.name)) for one in ECOSYSTEMS.values())
        path = os.pathsep.join(
            [*(str(one.programs_folder(build)) for one, build in builds if build), packages.system_path]
        )
        if path not in self._toolkits:
            self._toolkits[path] = Toolkit(self._root, path)
        return self._toolkits[path]

    def _packages(self, skill: Capability | None) -> SkillPackages:
        packages = SkillPackages(self._folder(skill), skill, os.pathsep.join(map(str, self._sandbox.system_path())))
        if skill:
            packages.lay_on(SkillPackages(self._folder(None), None, packages.system_path))
        return packages

    def _folder(self, skill: Capability | None) -> Path:
        user = host_of(self._user)
        return self._root / f"{'' if user == DEFAULT_USER else _prefix(user)}{_folder_name(skill)}"

    def _find(self, packages: SkillPackages, program: str) -> Path | None:
        if program in (toolkit := self._toolkit(packages)).stand_ins:
            return toolkit.programs / program
        for ecosystem, build in self._in_use(packages):
            if program in ecosystem.always_there:
                return ecosystem.programs_folder(build) / program
        found = shutil.which(program, path=(path := self._search_path(packages)))
        return Path(found) if found else browser_named(program, path, toolkit.folder)

    def _in_use(self, packages: SkillPackages) -> list[tuple[Ecosystem, Path]]:
        toolkit = self._toolkit(packages)
        builds = ((one, packages.build(one.name) or toolkit.empty_build(one)) for one in ECOSYSTEMS.values())
        return [(ecosystem, build) for ecosystem, build in builds if build]

    def _search_path(self, packages: SkillPackages) -> str:
        own = [self._toolkit(packages).programs, *(one.programs_folder(build) for one, build in self._in_use(packages))]
        return os.pathsep.join(map(str, dict.fromkeys([*own, *self._sandbox.system_path()])))

    def _environment(self, packages: SkillPackages, home: Path) -> Environment:
        certificates, path, toolkit = certificate_files(), self._search_path(packages), self._toolkit(packages)
        variables = plain_variables(home) | {name: str(path) for name, path in certificates.items()}
        records = os.pathsep.join(map(str, packages.readable or [packages.folder]))
        variables |= {"PATH": path, "SKILL_LOGIN_PATH": path, PACKAGES_VARIABLE: records}
        for ecosystem, build in self._in_use(packages):
            variables |= ecosystem.variables(build, toolkit.folder)
        read = [*packages.readable, *toolkit.readable, *set(certificates.values())]
        if packages.beneath:
            variables[BENEATH_VARIABLE] = str(site_packages(packages.beneath))
            read.append(packages.beneath)
        builds = [*packages.readable, *([packages.beneath.parent] if packages.beneath else ())]
        return Environment(home, with_browser(variables, toolkit.folder), read, builds)

    async def _bring_up_to_date(self, skill: Capability | None, emit: Callable[[str], None]) -> None:
        """Tried once for each build. The one in use still serves, so a registry that is down stops no command."""
        packages = self._packages(skill)
        builds = packages.folder, *map(packages.build, ECOSYSTEMS)
        if builds not in self._tidied and any(map(packages.is_outdated, ECOSYSTEMS)):
            self._tidied.add(builds)
            with suppress(SkillseamError):
                await install(packages, [], self._builds(emit))


environments_token: Token[SkillEnvironments] = Token("environments")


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


def _with_hosts(packages: SkillPackages, installs: list[Permission]) -> list[Permission]:
    """A build's own code chose them, so only a command asks for them. What is here is built again with the new."""
    new = packages_of(installs)
    rebuilt = [*new, *(one for name in {package.ecosystem for package in new} for one in packages.retained(name))]
    hosts = (host for one in rebuilt for host in packages.installed[one.ecosystem].hosts.get(one.spec, ()))
    return list(dict.fromkeys([*installs, *(Permission(kind="network", target=host) for host in hosts)]))


def _without(skill: Capability | None, waived: Collection[str]) -> Capability | None:
    if not (skill and waived):
        return skill
    needs = (need.model_copy(update={"optional": need.optional or need.name in waived}) for need in skill.needs)
    return skill.model_copy(update={"needs": tuple(needs)})


def _prefix(user: str) -> str:
    return f"{digest(user)}_"


def _folder_name(skill: Capability | None) -> str:
    return _name_for(skill.origin or skill.path or skill.skill_key) if skill else "general"


def _name_for(origin: str) -> str:
    label = "-".join(re.findall(r"[a-z0-9]+", origin.lower().rstrip("/").rpartition("/")[2]))[:24]
    return f"{label or 'skill'}-{digest(origin)}"
