"""One skill's packages: those that it lists, those that it has, and those that a command still needs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from skillseam.packages.ecosystems import ECOSYSTEMS, packages_of_program, parse_step, parse_target, target_of
from skillseam.packages.inside.dialect import Installed, Package, address_of, is_public
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.system_packages import SYSTEM_PROGRAMS
from skillseam.packages.usage import Usage
from skillseam.protocol.capability import Capability, Need
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.workspace import real_path

GENERAL_NEEDS = tuple(Need(kind="python_package", name=name) for name in ("pandas", "openpyxl", "matplotlib", "numpy"))
_SHELL_WORDS = """
. : [ alias break builtin cd command continue declare echo eval exec exit export false getopts hash kill let local
mapfile popd printf pushd pwd read readarray return set shift shopt source sudo test time trap true type ulimit umask
unset wait
"""


class SkillPackages:
    """A view at one moment. Make another after an install."""

    def __init__(self, folder: Path, skill: Capability | None) -> None:
        self.folder = folder
        self.skill = skill
        self.installed = {ecosystem: Installed.read(folder, ecosystem) for ecosystem in ECOSYSTEMS}
        needs = sorted(skill.needs if skill else GENERAL_NEEDS, key=lambda need: (need.optional, not need.declared))
        self.listed = {package: need for need in needs if (package := parse_target(target_of(need)))}
        for need in _launchers(skill) if skill else ():
            if (package := parse_target(target_of(need))) and not self.providers_of_program(package.name):
                self.listed[package] = need

    def build(self, ecosystem: str) -> Path | None:
        name = self.installed[ecosystem].build
        return self.folder / name if name else None

    def has(self, package: Package) -> bool:
        return ECOSYSTEMS[package.ecosystem].satisfies(self.installed[package.ecosystem], package)

    def failure_of(self, package: Package) -> str | None:
        """Why this package failed to install, under any of its specs."""
        parse, failed = ECOSYSTEMS[package.ecosystem].parse, self.installed[package.ecosystem].failed
        return next((why for spec, why in failed.items() if (one := parse(spec)) and one.name == package.name), None)

    def lacking(self) -> list[Package]:
        return [package for package in self.listed if not self.has(package)]

    def untried(self) -> list[Package]:
        return [package for package in self.lacking() if package.spec not in self.installed[package.ecosystem].failed]

    def dropped(self, ecosystem: str) -> list[str]:
        """The specs that were installed from the skill's list, and have since left it."""
        record, listed = self.installed[ecosystem], {package.spec for package in self.listed}
        gone = (ECOSYSTEMS[ecosystem].parse(spec) for spec in record.specs if spec not in (*listed, *record.additions))
        return [one.spec for one in gone if one and not any(map(self.has, self.named(ecosystem, one.name)))]

    def retained(self, ecosystem: str) -> list[Package]:
        """What a new build holds without a question: the additions, and all of the list that is here already."""
        record = self.installed[ecosystem]
        held = [package for package in self.listed if package.ecosystem == ecosystem and self.has(package)]
        earlier = filter(None, (ECOSYSTEMS[ecosystem].parse(spec) for spec in record.specs))
        return list(dict.fromkeys([*(one for one in earlier if one in held or one.spec in record.additions), *held]))

    def named(self, ecosystem: str, *names: str | None) -> list[Package]:
        wanted = {ECOSYSTEMS[ecosystem].canonical(name) for name in names if name}
        return [package for package in self.listed if package.ecosystem == ecosystem and package.name in wanted]

    def as_stated(self, package: Package) -> Package:
        """A bare name stands for the versions that the skill states."""
        return next((one for one in self.named(package.ecosystem, package.name) if _covers(one, package)), package)

    def providers_of(self, ecosystem: str, module: str) -> list[Package]:
        """The listed packages that an import is known to come from."""
        return self.named(ecosystem, ECOSYSTEMS[ecosystem].package_of(module), ECOSYSTEMS[ecosystem].top_level(module))

    def providers_of_program(self, program: str) -> list[Package]:
        needs = [need for need in self.skill.needs_of("program") if need.name == program] if self.skill else []
        stated = (package.name for need in needs for package in packages_in(need.spec))
        names = program, *stated, *packages_of_program(program)
        scoped = [package for package in self.listed if package.name.endswith(f"/{program}")]
        return [package for ecosystem in ECOSYSTEMS for package in self.named(ecosystem, *names)] + scoped

    def needed_by(self, usage: Usage, which: Callable[[str], Path | None]) -> list[Package]:
        """What the command names itself, and the whole list of each ecosystem from which it uses something."""
        requested = [package for package in self._requested(usage) if not self.has(package)]
        absent = [name for name in usage.programs - set(_SHELL_WORDS.split()) if not which(name)]
        used = [package for package, need in self.listed.items() if usage.scripts.intersection(need.used_by)]
        used += [package for name in absent for package in self.providers_of_program(name)]
        used += [package for ecosystem, name in usage.imports for package in self.providers_of(ecosystem, name)]
        # A package that failed is tried again only by a set-up step, so that it blocks no script that does without.
        open_list = self.untried()
        first = [package for package in open_list if package in used]
        ecosystems = {package.ecosystem for package in first}
        ecosystems |= {package.ecosystem for package in requested if self.named(package.ecosystem, package.name)}
        if self.skill:
            ecosystems |= self._possibly_used(usage, absent)
        rest = [package for package in open_list if package.ecosystem in ecosystems]
        needed = list(dict.fromkeys([*requested, *first, *rest]))
        self.check_sources(needed)
        return needed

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
            if refusal := _foreign_source(package.ecosystem, named):
                raise refusal

    def _requested(self, usage: Usage) -> list[Package]:
        packages = []
        for step, cwd, in_script in usage.steps:
            ecosystem, build = ECOSYSTEMS[step.ecosystem], self.build(step.ecosystem)
            named = [ecosystem.parse(spec) for spec in step.specs]
            if step.tool and not ecosystem.tool_at_hand(step, build and ecosystem.programs_folder(build), cwd):
                own = [one for one in self.providers_of_program(step.tool) if one.ecosystem == step.ecosystem]
                named += own[:1] or [ecosystem.parse(step.tool)]
            if (named or not step.then) and (refusal := _foreign_source(step.ecosystem, step.sources)):
                if in_script:  # Should the script come to this step, the stand-in refuses it.
                    continue
                raise refusal
            for package in filter(None, named):
                if in_script and self.failure_of(package):
                    continue
                packages.append(package if self.has(package) else self.as_stated(package))
        return packages

    def _possibly_used(self, usage: Usage, absent_programs: list[str]) -> set[str]:
        """A module or a program that nothing accounts for may come with any listed package."""
        ecosystems = set(usage.unseen)
        for ecosystem, name in usage.imports:
            build = self.build(ecosystem)
            if not self.providers_of(ecosystem, name) and not (build and ECOSYSTEMS[ecosystem].holds(build, name)):
                ecosystems.add(ecosystem)
        for name in absent_programs:
            if name not in SYSTEM_PROGRAMS and not self.providers_of_program(name) and re.fullmatch(r"[\w.-]+", name):
                ecosystems |= {package.ecosystem for package, need in self.listed.items() if not need.used_by}
        return ecosystems


def packages_in(install_line: str) -> list[Package]:
    step = parse_step(re.sub("[\"']", "", install_line).split())
    if step is None or step.sources:
        return []
    return [package for spec in step.specs if (package := ECOSYSTEMS[step.ecosystem].parse(spec))]


def _launchers(skill: Capability) -> Iterator[Need]:
    """An entrypoint such as `npx tsx run.ts` lists the package that starts it."""
    for entrypoint in skill.entrypoints:
        if (step := parse_step(entrypoint.command)) and step.tool:
            kind = ECOSYSTEMS[step.ecosystem].need_kind
            yield Need(kind=kind, name=step.tool, used_by=(entrypoint.name,))


def _foreign_source(ecosystem: str, named: Sequence[str]) -> SkillseamError | None:
    """The refusal of a source that is not the user's. Looking elsewhere for its packages could find a stranger's."""
    if not named:
        return None
    registry = ECOSYSTEMS[ecosystem].registry(os.environ.get("PATH", ""), credentials=False)
    own = set(map(address_of, registry.sources))
    if not (others := [source for source in map(address_of, named) if source not in own and not is_public(source)]):
        return None
    message = msg("The packages are to come from {others}, which is not one of your package sources.", others[0][:200])
    return SkillseamError("tool", "dependency_missing", message, ECOSYSTEMS[ecosystem].trusting)


def _covers(listed: Package, requested: Package) -> bool:
    return requested.constraint.replace(" ", "") in ("", listed.constraint.replace(" ", ""))
