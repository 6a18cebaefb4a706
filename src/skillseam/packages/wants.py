"""The packages that one command needs and lacks."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.versions import python_of, python_target
from skillseam.packages.inside.well_known import WELL_KNOWN
from skillseam.packages.skill_packages import GENERAL_PACKAGES, SkillPackages, available, foreign_source
from skillseam.packages.usage import FoundStep, Usage

_SHELL_WORDS = """
. : [ alias break builtin cd command continue declare echo eval exec exit export false getopts hash kill let local
mapfile popd printf pushd pwd read readarray return set shift shopt source test time trap true type ulimit umask
unset wait
"""


class Wants:
    def __init__(self, packages: SkillPackages, usage: Usage, which: Callable[[str], Path | None]) -> None:
        self._packages, self._usage, self._which = packages, usage, which
        self._absent = sorted(name for name in usage.programs - set(_SHELL_WORDS.split()) if not which(name))

    def stated(self) -> list[Package]:
        """What the command names or uses. If one is the skill's, all that it requires come too, for one question."""
        packages = self._packages
        requested = [one for found in self._usage.steps for one in self._requested(found) if not packages.has(one)]
        # A package that failed is tried again only by a set-up step, so that it blocks no script that does without.
        open_list, used = packages.untried(), list(self._used())
        first = [package for package in open_list if package in used]
        first += [one for one in used if not (one in packages.listed or packages.has(one) or packages.failure_of(one))]
        first += filter(packages.hosts_awaited, used)
        touched = any(packages.named(one.ecosystem, one.name) for one in (*requested, *first))
        unaccounted = self._possibly_used() if packages.skill else set()
        rest = packages.required(open_list)
        rest = rest if touched or any(package.ecosystem in unaccounted for package in rest) else []
        # The general packages lie beneath every skill's, so those that its text shows are part of its set-up.
        general = (one for one in open_list if one.ecosystem == "pypi" and one.name in GENERAL_PACKAGES)
        rest += [one for one in general if rest and not packages.holds("pypi", one.name)]
        needed = packages.with_their_programs([*requested, *first, *rest])
        # What a library starts comes when it is imported, also if the library has long been here.
        required = (key for key in self._usage.imports if packages.required(packages.providers_of(*key)))
        modules = sorted({*self._usage.sure_imports, *required})
        imported = available(f"{kind}:{ECOSYSTEMS[kind].package_of(name) or ''}" for kind, name in modules)
        needed += [one for one in packages.programs_for(imported, in_use=True) if one not in needed]
        packages.check_sources(needed)
        return needed

    def unlisted_imports(self) -> list[Package]:
        """The well-known packages of the imports that nothing listed accounts for, and that are not here."""
        packages, found = self._packages, []
        for ecosystem, module in sorted(self._usage.sure_imports):
            if not (packages.providers_of(ecosystem, module) or packages.holds(ecosystem, module)):
                found += available([f"{ecosystem}:{ECOSYSTEMS[ecosystem].package_of(module) or ''}"])
        return [one for one in dict.fromkeys(found) if not (packages.has(one) or packages.failure_of(one))]

    def _used(self) -> Iterator[Package]:
        packages, usage = self._packages, self._usage
        sure = [
            one for key in usage.sure_imports for one in packages.providers_of(*key)[:1] if not packages.holds(*key)
        ]
        doubtful = [package for key in usage.imports for package in packages.providers_of(*key)]
        doubtful += filter(None, map(packages.package_for, usage.probed))
        yield from sure
        for package, need in packages.listed.items():
            is_called_for = package in doubtful or usage.scripts.intersection(need.used_by)
            if is_called_for and not (need.optional and package in doubtful):
                yield package
        yield from filter(None, (packages.package_for(name) for name in self._absent if name not in usage.probed))

    def _requested(self, found: FoundStep) -> list[Package]:
        packages, (step, cwd, in_script) = self._packages, found
        ecosystem, build = ECOSYSTEMS[step.ecosystem], packages.build(step.ecosystem)
        named = [ecosystem.parse(spec) for spec in step.specs if ecosystem.is_available()]
        if step.tool and not ecosystem.tool_at_hand(step, build and ecosystem.programs_folder(build), cwd):
            own = [one for one in packages.providers_of_program(step.tool) if one.ecosystem == step.ecosystem]
            named += own[:1] or [ecosystem.parse(step.tool)]
        if (named or not step.then) and (refusal := foreign_source(step.ecosystem, step.sources)):
            if in_script:  # Should the script come to this step, the stand-in refuses it.
                return []
            raise refusal
        # A script has a branch for each system. Should it take another than this one's, the stand-in tells.
        is_for_here = (step.ecosystem == "deb") == ECOSYSTEMS["deb"].is_available()
        for choice in step.choices if is_for_here or not in_script else ():
            named += [] if choice.is_there(self._which) else [packages.best_of(available(choice.targets))]
        if python := step.python and python_target(step.python, python_of(packages.installed["conda"])):
            named += available([python])
        kept = (one for one in named if one and not (in_script and packages.failure_of(one)))
        return [package if packages.has(package) else packages.as_stated(package) for package in kept]

    def _possibly_used(self) -> set[str]:
        """A module or a program that nothing accounts for may come with any listed package of these ecosystems."""
        packages, ecosystems = self._packages, set(self._usage.unseen)
        for ecosystem, name in self._usage.imports:
            if not (packages.providers_of(ecosystem, name) or packages.holds(ecosystem, name)):
                ecosystems.add(ecosystem)
        for name in self._absent:
            if name not in WELL_KNOWN and not packages.package_for(name) and re.fullmatch(r"[\w.-]+", name):
                ecosystems |= {package.ecosystem for package, need in packages.listed.items() if not need.used_by}
        return ecosystems
