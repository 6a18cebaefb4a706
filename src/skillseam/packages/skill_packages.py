"""One skill's packages: those that it lists, those that it has, and those that a command still needs."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from skillseam.packages.inside.layout import modules_folder, programs_folder
from skillseam.packages.inside.manifests import read_text, sources_in
from skillseam.packages.inside.packages import (
    ECOSYSTEMS,
    Ecosystem,
    Installed,
    Package,
    canonical_name,
    parse_package,
)
from skillseam.packages.inside.shim import tool_at_hand
from skillseam.packages.inside.sources import in_npm_settings
from skillseam.packages.inside.steps import parse_step
from skillseam.packages.known_packages import PACKAGE_BY_PROGRAM, distribution_of
from skillseam.packages.registries import foreign_source
from skillseam.packages.system_packages import SYSTEM_PROGRAMS
from skillseam.packages.usage import Usage
from skillseam.protocol.capability import Capability, Need, NeedKind
from skillseam.seams.workspace import real_path

GENERAL_NEEDS = tuple(Need(kind="python_package", name=name) for name in ("pandas", "openpyxl", "matplotlib", "numpy"))
_ECOSYSTEM_BY_KIND: dict[str, Ecosystem] = {"python_package": "pypi", "npm_package": "npm"}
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
        self.listed = {package: need for need in needs if (package := _package_of(need))}
        for need in _launchers(skill) if skill else ():
            if (package := _package_of(need)) and not self.providers_of_program(package.name):
                self.listed[package] = need

    def build(self, ecosystem: Ecosystem) -> Path | None:
        name = self.installed[ecosystem].build
        return self.folder / name if name else None

    def program_folders(self) -> list[Path]:
        return [programs_folder(build, ecosystem) for ecosystem in ECOSYSTEMS if (build := self.build(ecosystem))]

    def has(self, package: Package) -> bool:
        return self.installed[package.ecosystem].satisfies(package)

    def lacking(self) -> list[Package]:
        return [package for package in self.listed if not self.has(package)]

    def untried(self) -> list[Package]:
        return [package for package in self.lacking() if package.spec not in self.installed[package.ecosystem].failed]

    def dropped(self, ecosystem: Ecosystem) -> list[str]:
        """The specs that were installed from the skill's list, and have since left it."""
        record, listed = self.installed[ecosystem], {package.spec for package in self.listed}
        gone = (parse_package(ecosystem, spec) for spec in record.specs if spec not in (*listed, *record.additions))
        return [one.spec for one in gone if one and not any(map(self.has, self.named(ecosystem, one.name)))]

    def retained(self, ecosystem: Ecosystem) -> list[Package]:
        """What a new build holds without a question: the additions, and all of the list that is here already."""
        record = self.installed[ecosystem]
        held = [package for package in self.listed if package.ecosystem == ecosystem and self.has(package)]
        earlier = filter(None, (parse_package(ecosystem, spec) for spec in record.specs))
        return list(dict.fromkeys([*(one for one in earlier if one in held or one.spec in record.additions), *held]))

    def named(self, ecosystem: Ecosystem, *names: str | None) -> list[Package]:
        wanted = {canonical_name(name) if ecosystem == "pypi" else name for name in names if name}
        return [package for package in self.listed if package.ecosystem == ecosystem and package.name in wanted]

    def as_stated(self, package: Package) -> Package:
        """A bare name stands for the versions that the skill states."""
        return next((one for one in self.named(package.ecosystem, package.name) if _covers(one, package)), package)

    def providers_of(self, ecosystem: Ecosystem, module: str) -> list[Package]:
        """The listed packages that an import is known to come from."""
        if ecosystem == "npm":
            return self.named("npm", module)
        return self.named("pypi", distribution_of(module), module.partition(".")[0])

    def providers_of_program(self, program: str) -> list[Package]:
        needs = [need for need in self.skill.needs_of("program") if need.name == program] if self.skill else []
        stated = (package.name for need in needs for package in packages_in(need.spec))
        names = program, *stated, *PACKAGE_BY_PROGRAM.get(program, ())
        scoped = [package for package in self.listed if package.name.endswith(f"/{program}")]
        return [*self.named("pypi", *names), *self.named("npm", *names), *scoped]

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
            if file.endswith("package.json"):
                named = in_npm_settings(read(str(Path(file).with_name(".npmrc"))) or "", [package.spec])
            else:
                named = sources_in(file, read) if file.endswith((".txt", ".toml", ".py")) else []
            if refusal := foreign_source(package.ecosystem, named):
                raise refusal

    def _requested(self, usage: Usage) -> list[Package]:
        packages = []
        for step, cwd, in_script in usage.steps:
            build = self.build(step.ecosystem)
            named = [parse_package(step.ecosystem, spec) for spec in step.specs]
            if step.tool and not tool_at_hand(step, build and programs_folder(build, step.ecosystem), cwd):
                own = [one for one in self.providers_of_program(step.tool) if one.ecosystem == step.ecosystem]
                named += own[:1] or [parse_package(step.ecosystem, step.tool)]
            if (named or not step.then) and (refusal := foreign_source(step.ecosystem, step.sources)):
                if in_script:  # Should the script come to this step, the stand-in refuses it.
                    continue
                raise refusal
            for package in filter(None, named):
                if in_script and self.installed[step.ecosystem].failure_of(package):
                    continue
                packages.append(package if self.has(package) else self.as_stated(package))
        return packages

    def _possibly_used(self, usage: Usage, absent_programs: list[str]) -> set[Ecosystem]:
        """A module or a program that nothing accounts for may come with any listed package."""
        ecosystems = set(usage.unseen)
        for ecosystem, name in usage.imports:
            if not self.providers_of(ecosystem, name) and not self._holds(ecosystem, name):
                ecosystems.add(ecosystem)
        for name in absent_programs:
            if name not in SYSTEM_PROGRAMS and not self.providers_of_program(name) and re.fullmatch(r"[\w.-]+", name):
                ecosystems |= {package.ecosystem for package, need in self.listed.items() if not need.used_by}
        return ecosystems

    def _holds(self, ecosystem: Ecosystem, module: str) -> bool:
        if not (build := self.build(ecosystem)):
            return False
        name = module.partition(".")[0] if ecosystem == "pypi" else module
        modules = modules_folder(build, ecosystem)
        return (modules / name).exists() or any(modules.glob(f"{name}.*"))


def packages_in(install_line: str) -> list[Package]:
    words = re.sub("[\"']", "", install_line).split()
    step = parse_step(words, lambda _: None) if words else None
    if step is None or step.sources:
        return []
    return [package for spec in step.specs if (package := parse_package(step.ecosystem, spec))]


def _package_of(need: Need) -> Package | None:
    if not (ecosystem := _ECOSYSTEM_BY_KIND.get(need.kind)):
        return None
    return parse_package(ecosystem, need.spec or need.name)


def _launchers(skill: Capability) -> Iterator[Need]:
    """An entrypoint such as `npx tsx run.ts` lists the package that starts it."""
    for entrypoint in skill.entrypoints:
        step = parse_step(entrypoint.command, lambda _: None) if entrypoint.command else None
        if step and step.tool:
            kind: NeedKind = "python_package" if step.ecosystem == "pypi" else "npm_package"
            yield Need(kind=kind, name=step.tool, used_by=(entrypoint.name,))


def _covers(listed: Package, requested: Package) -> bool:
    return requested.constraint.replace(" ", "") in ("", listed.constraint.replace(" ", ""))
