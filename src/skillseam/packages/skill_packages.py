"""One skill's packages: those that it lists, and those that it has."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from skillseam.packages.browser import CHROMIUM, find_chromium
from skillseam.packages.ecosystems import ECOSYSTEMS, packages_of_program, parse_step, parse_target, target_of
from skillseam.packages.inside.dialect import Installed, Package, address_of, is_public
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.well_known import ALSO_IN_LIBRARIES, FROM_LIBRARIES, WELL_KNOWN
from skillseam.protocol.capability import Capability, Need
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.workspace import real_path

GENERAL_PACKAGES = ("pandas", "openpyxl", "matplotlib", "numpy")
GENERAL_NEEDS = tuple(Need(kind="python_package", name=name) for name in GENERAL_PACKAGES)


class SkillPackages:
    """A view at one moment. Make another after an install."""

    def __init__(self, folder: Path, skill: Capability | None, system_path: str) -> None:
        self.folder = folder
        self.skill = skill
        self.system_path = system_path
        self.installed = {ecosystem: Installed.read(folder, ecosystem) for ecosystem in ECOSYSTEMS}
        self.beneath: Path | None = None
        """The build with the general data packages, if they can lie beneath the skill's own."""

    def lay_on(self, general: "SkillPackages") -> None:
        """What the user added to the general packages never runs with a skill's keys, and NumPy must fit pandas."""
        own, theirs = self.installed["pypi"], general.installed["pypi"]
        numpy = {record.versions["numpy"].partition(".")[0] for record in (own, theirs) if "numpy" in record.versions}
        if not (theirs.additions or own.runtimes or theirs.runtimes or self.runtimes("pypi")) and len(numpy) < 2:
            self.beneath = general.build("pypi")

    @cached_property
    def listed(self) -> dict[Package, Need]:
        """Those that the skill states, and the packages of its programs that the machine lacks."""
        listed = dict(self._stated)

        def add_program(need: Need) -> None:
            if need.alternatives and self._machine_has(need):  # A script may know it by its first name alone.
                need = need.model_copy(update={"alternatives": (), "optional": True})
            if not self._machine_has(need) and (package := self._package_for_any(need)):
                earlier = listed.get(package, need)
                merged = {"optional": earlier.optional and need.optional, "used_by": (*earlier.used_by, *need.used_by)}
                listed[package] = earlier.model_copy(update=merged)

        for need in self.skill.needs_of("program") if self.skill else ():
            add_program(need)
        for package, need in list(listed.items()):
            for program in ECOSYSTEMS[package.ecosystem].programs_for(package):
                add_program(program.model_copy(update={"optional": need.optional or program.optional}))
        return listed

    @cached_property
    def _stated(self) -> dict[Package, Need]:
        needs = self.skill.needs if self.skill else GENERAL_NEEDS
        stated: dict[Package, Need] = {}
        for need in sorted(needs, key=lambda need: (need.optional, not need.declared)):
            for package in available([target_of(need)]):
                stated.setdefault(package, need)
        for need in _launchers(self.skill) if self.skill else ():
            if (launcher := parse_target(target_of(need))) and not self._stated_for(launcher.name, stated):
                stated[launcher] = need
        return stated

    def build(self, ecosystem: str) -> Path | None:
        name = self.installed[ecosystem].build
        return self.folder / name if name else None

    def builds_of(self, ecosystem: str) -> list[Path]:
        """Its build, and the one with its runtime."""
        record = self.installed[ecosystem]
        return [self.folder / name for name in (record.build, record.base) if name]

    @property
    def readable(self) -> list[Path]:
        """The folders with the skill's records and builds."""
        builds = [build.parent for ecosystem in ECOSYSTEMS for build in self.builds_of(ecosystem)]
        return list(dict.fromkeys([self.folder, *builds])) if self.folder.is_dir() else []

    def runtimes(self, ecosystem: str) -> list[Package]:
        """The skill's conda-forge packages that this ecosystem builds on, in the very versions that it has."""
        record, parse = self.installed["conda"], ECOSYSTEMS["conda"].parse
        names = {package.name for package in filter(None, map(parse, record.specs))}
        held = (name for name in ECOSYSTEMS[ecosystem].runtimes if name in names)
        return available(f"conda:{name}=={record.versions[name]}" for name in held)

    def is_outdated(self, ecosystem: str) -> bool:
        return bool(self.dropped(ecosystem)) or self.has_another_runtime(ecosystem)

    def has_another_runtime(self, ecosystem: str) -> bool:
        """Than the one that its build was made on."""
        record = self.installed[ecosystem]
        is_in_use = bool(record.build or ECOSYSTEMS[ecosystem].always_there)
        return is_in_use and record.runtimes != [package.spec for package in self.runtimes(ecosystem)]

    def has(self, package: Package) -> bool:
        return ECOSYSTEMS[package.ecosystem].satisfies(self.installed[package.ecosystem], package)

    def holds(self, ecosystem: str, module: str) -> bool:
        builds = filter(None, (*map(self.build, ECOSYSTEMS), self.beneath))
        return any(ECOSYSTEMS[ecosystem].holds(build, module) for build in builds)

    def failure_of(self, package: Package) -> str | None:
        """Why this package failed to install, under any of its specs."""
        parse, failed = ECOSYSTEMS[package.ecosystem].parse, self.installed[package.ecosystem].failed
        return next((why for spec, why in failed.items() if (one := parse(spec)) and one.name == package.name), None)

    def hosts_awaited(self, package: Package) -> list[str]:
        """Those that its build from source failed for want of."""
        record = self.installed[package.ecosystem]
        return record.hosts.get(package.spec, []) if package.spec in record.failed else []

    def lacking(self) -> list[Package]:
        return [package for package in self.listed if not self.has(package)]

    def untried(self) -> list[Package]:
        return [package for package in self.lacking() if package.spec not in self.installed[package.ecosystem].failed]

    def required(self, packages: Iterable[Package]) -> list[Package]:
        """Of the listed ones, those that do not wait until they are used."""
        return [package for package in packages if not self.listed[package].optional]

    def lists(self, package: Package) -> bool:
        """What an extra of a listed package holds counts, and so does another Python for a skill that runs Python."""
        if (package.ecosystem, package.name) == ("conda", "python") and self.skill:
            return any(need.kind == "python_package" or need.name in ("python3", "uv") for need in self.skill.needs)
        if package.ecosystem == "pypi" and package.spec in GENERAL_PACKAGES:
            return True
        is_extra = re.fullmatch(r"\[[\w, .-]+\]", package.constraint)
        if package in self.listed or (is_extra and self.named(package.ecosystem, package.name)):
            return True
        ecosystem, build = ECOSYSTEMS[package.ecosystem], self.build(package.ecosystem)
        own = (one for one in self.listed if one.ecosystem == package.ecosystem)
        return build is not None and any(package.spec in ecosystem.in_extras_of(one, build) for one in own)

    def dropped(self, ecosystem: str) -> list[str]:
        """The specs that were installed from the skill's list, and have since left it."""
        record = self.installed[ecosystem]
        listed = {package.spec for package in self.listed} if record.specs else ()
        gone = (ECOSYSTEMS[ecosystem].parse(spec) for spec in record.specs if spec not in (*listed, *record.additions))
        return [one.spec for one in gone if one and not any(map(self.has, self.named(ecosystem, one.name)))]

    def retained(self, ecosystem: str) -> list[Package]:
        """What a new build holds without a question: the additions, and all of the list that is here already."""
        record = self.installed[ecosystem]
        held = [package for package in self.listed if package.ecosystem == ecosystem and self.has(package)]
        earlier = filter(None, (ECOSYSTEMS[ecosystem].parse(spec) for spec in record.specs))
        return list(dict.fromkeys([*(one for one in earlier if one in held or one.spec in record.additions), *held]))

    def named(self, ecosystem: str, *names: str | None) -> list[Package]:
        return _named(self.listed, ecosystem, names)

    def as_stated(self, package: Package) -> Package:
        """A bare name stands for the versions that the skill states."""
        return next((one for one in self.named(package.ecosystem, package.name) if _covers(one, package)), package)

    def providers_of(self, ecosystem: str, module: str) -> list[Package]:
        """The listed packages that an import is known to come from."""
        names = ECOSYSTEMS[ecosystem].package_of(module), ECOSYSTEMS[ecosystem].top_level(module)
        return self.named(ecosystem, *names) or (self.named("conda", *names) if ecosystem == "pypi" else [])

    def providers_of_program(self, program: str) -> list[Package]:
        """Those that the skill states for it."""
        return self._stated_for(program, self._stated)

    def package_for(self, program: str) -> Package | None:
        """The package to get a program from: one that the skill states, or else the well-known one."""
        stated, row = self.providers_of_program(program), WELL_KNOWN.get(program)
        if row and program not in ALSO_IN_LIBRARIES:  # A library may have the name of a program that it only calls.
            stated = [package for package in stated if ECOSYSTEMS[package.ecosystem].holds_programs]
        lines = (need.spec for need in self._needs_for(program) if not row)
        usual = available(row.targets if row else [FROM_LIBRARIES.get(program, "")])
        return self.best_of([*stated, *(one for line in lines for one in packages_in(line)), *usual])

    def best_of(self, packages: Sequence[Package]) -> Package | None:
        """Of several that would do, the one that is here, or else the first that has not failed."""
        return min(packages, key=lambda one: (not self.has(one), bool(self.failure_of(one))), default=None)

    def with_their_programs(self, packages: Sequence[Package]) -> list[Package]:
        return list(dict.fromkeys([*packages, *self.programs_for(packages)]))

    def programs_for(self, packages: Sequence[Package], *, in_use: bool = False) -> list[Package]:
        """Those that these need and lack, such as Node. One that a library only starts counts if that is `in_use`."""
        needs = (need for package in packages for need in ECOSYSTEMS[package.ecosystem].programs_for(package))
        lacking = (need for need in needs if (in_use or not need.optional) and not self._machine_has(need))
        found = dict.fromkeys(self.package_for(need.name) for need in lacking)
        return [one for one in found if one and not (self.has(one) or self.failure_of(one))]

    def check_sources(self, packages: Sequence[Package]) -> None:
        """Refuses a listed package whose list says that it comes from a source that is not the user's."""
        if not (self.skill and self.skill.path):
            return
        folder = Path(self.skill.path)

        def read(name: str) -> str | None:
            return read_text(folder / name) if real_path(folder / name).is_relative_to(real_path(folder)) else None

        for package in packages:
            file = evidence.file if (need := self.listed.get(package)) and (evidence := need.evidence) else ""
            named = ECOSYSTEMS[package.ecosystem].sources_of(package, file, read)
            if refusal := foreign_source(package.ecosystem, named):
                raise refusal

    def _machine_has(self, need: Need) -> bool:
        if set(need.names) & set(CHROMIUM.names):
            return bool(find_chromium(self.system_path))
        always = {name for ecosystem in ECOSYSTEMS.values() for name in ecosystem.always_there}
        return any(name in always or shutil.which(name, path=self.system_path) for name in need.names)

    def _package_for_any(self, need: Need) -> Package | None:
        return self.best_of([package for name in need.names if (package := self.package_for(name))])

    def _needs_for(self, program: str) -> list[Need]:
        return [need for need in self.skill.needs_of("program") if program in need.names] if self.skill else []

    def _stated_for(self, program: str, stated: dict[Package, Need]) -> list[Package]:
        lines = (package.name for need in self._needs_for(program) for package in packages_in(need.spec))
        names = program, *lines, *packages_of_program(program)
        scoped = [package for package in stated if package.name.endswith(f"/{program}")]
        return [package for ecosystem in ECOSYSTEMS for package in _named(stated, ecosystem, names)] + scoped


def available(targets: Iterable[str]) -> list[Package]:
    """Those that are packages, of an ecosystem that works on this machine."""
    return [one for one in filter(None, map(parse_target, targets)) if ECOSYSTEMS[one.ecosystem].is_available()]


def packages_in(install_lines: str) -> list[Package]:
    """Several lines that would each do are joined by `, or `."""
    targets: list[str] = []
    for line in install_lines.split(", or "):
        if (step := parse_step(re.sub("[\"']|^sudo ", "", line).split())) and not step.sources:
            targets += (f"{step.ecosystem}:{spec}" for spec in step.specs)
            targets += (target for choice in step.choices for target in choice.targets)
    return available(targets)


def foreign_source(ecosystem: str, named: Sequence[str]) -> SkillseamError | None:
    """The refusal of a source that is not the user's. Looking elsewhere for its packages could find a stranger's."""
    if not named:
        return None
    registry = ECOSYSTEMS[ecosystem].registry(os.environ.get("PATH", ""), credentials=False)
    own = set(map(address_of, registry.sources))
    if not (others := [source for source in map(address_of, named) if source not in own and not is_public(source)]):
        return None
    message = msg("The packages are to come from {others}, which is not one of your package sources.", others[0][:200])
    return SkillseamError("tool", "dependency_missing", message, ECOSYSTEMS[ecosystem].trusting)


def _named(packages: Iterable[Package], ecosystem: str, names: Iterable[str | None]) -> list[Package]:
    wanted = {ECOSYSTEMS[ecosystem].canonical(name) for name in names if name}
    return [package for package in packages if package.ecosystem == ecosystem and package.name in wanted]


def _launchers(skill: Capability) -> Iterator[Need]:
    """An entrypoint such as `npx tsx run.ts` lists the package that starts it."""
    for entrypoint in skill.entrypoints:
        if (step := parse_step(entrypoint.command)) and step.tool:
            kind = ECOSYSTEMS[step.ecosystem].need_kind
            yield Need(kind=kind, name=step.tool, used_by=(entrypoint.name,))


def _covers(listed: Package, requested: Package) -> bool:
    return requested.constraint.replace(" ", "") in ("", listed.constraint.replace(" ", ""))
