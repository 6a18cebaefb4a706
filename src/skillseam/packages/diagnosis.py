"""Finds what a failed command lacked, from its output. A package's name is never guessed."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from skillseam.packages.ecosystems import ECOSYSTEMS, parse_target
from skillseam.packages.ecosystems.deb import package_with
from skillseam.packages.ecosystems.pypi_names import DISTRIBUTION_BY_IMPORT
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.shim import NO_PACKAGE, NOT_FROM_REGISTRY, NOT_INSTALLED, OTHER_SOURCE
from skillseam.packages.inside.well_known import WELL_KNOWN
from skillseam.packages.programs import FIXED_PROGRAM, program_fix, program_meant
from skillseam.packages.project import is_the_users
from skillseam.packages.skill_packages import SkillPackages, available, packages_in
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg, on_page

_EXAMINED_CHARACTERS = 20_000
_PROGRAM = r"([\w.+-]{1,80})"
_ABSENT_PROGRAM = re.compile(
    rf"(?:^|: ){_PROGRAM}: command not found$|\d: (?:exec: )?{_PROGRAM}: not found$"
    rf"|env: \W?{_PROGRAM}\W?: No such file"
    rf"|spawn(?:Sync)? {_PROGRAM} ENOENT|_execute_child\n.*\nFileNotFoundError: .*: (?:PosixPath\()?'{_PROGRAM}'",
    re.M,
)
_NOT_THERE = re.compile(r"(?im)^.{0,300}(?:no such file|not found|ENOENT|n[o']t exist).{0,300}$")
_SHARED_LIBRARY = re.compile(r"\b(lib[\w.+-]{1,80}): cannot open shared object file")
_COMPLAINT = re.compile(r"(?i)not (?:found|installed|available)|\b(?:required|requires|missing)\b|please install")
_ASK_FOR = msg("Ask in the conversation for `{install}` to be run.")
_ASK_FOR_ANOTHER = msg("Ask in the conversation for another version to be installed.")
_HINTED_SPECS = r"(?:(?![`()&;#]|\. |\.$| or | to ).){1,200}"
_SYSTEM_HINT = re.compile(r"\b(?:apt|apt-get|dnf|brew) install (?:-y |--cask )?(\w[\w+@/-]{0,80}(?:\.\w+)?)")
# Before 1.4, it gives up where it cannot list every folder above its own.
_OLD_BUN = "CouldntReadCurrentDirectory"
_BROWSER_HINT = re.compile(
    r"Executable doesn't exist at .*ms-playwright/(chromium|firefox|webkit)|Could not find (Chrome)"
)


class Diagnosis:
    def __init__(
        self, packages: SkillPackages, which: Callable[[str], Path | None], workspace: Path | None = None
    ) -> None:
        self._packages, self._workspace = packages, workspace
        self._skill = packages.skill
        self._folder = Path(self._skill.path) if self._skill and self._skill.path else None
        self._which = which
        self.installable: list[Package] = []
        """What the last diagnosis found that an install would mend."""
        self._setup = "skillseam skills setup" + (f" {shlex.quote(self._skill.skill_key)}" if self._skill else "")

    def of(self, output: str) -> ErrorInfo | None:
        text = output[-_EXAMINED_CHARACTERS:]
        if unknown := re.search(rf"{NO_PACKAGE} (.{{1,200}})", text):
            message = msg("No package that can be installed here is known to stand for {name}.", unknown[1])
            fix = msg(" If conda-forge's package of that name is the same program, run `conda install {name}`.")
            is_plain = re.fullmatch(r"[a-z0-9][\w.+-]*", unknown[1])
            return self._error(message, program_fix(unknown[1]) + (fix.format(unknown[1]) if is_plain else ""))
        if refused := re.search(rf"{NOT_FROM_REGISTRY} (.{{1,200}})", text):
            message = msg(
                "{refused} is neither a registry's package nor a git address, and only those are installed.", refused[1]
            )
            fix = msg("Install its release by name, or put its wheel or tarball in your own index.")
            return self._error(message, fix)
        if other := re.search(rf"{OTHER_SOURCE} (\S{{1,200}}) (.{{1,200}})", text):
            fix = msg("Run that install as a command of its own, with the same source, and retry.")
            message = msg("A script asked for {other} from {other2}, and it is not installed.", other[2], other[1])
            return self._error(message, fix)
        if absent := [one for target in re.findall(rf"{NOT_INSTALLED} (.+)", text) if (one := parse_target(target))]:
            return self._absent(absent)
        # A library that asks for its own extra knows better than we do what its missing module comes with.
        if extras := [one for one in self._hinted(text) if "[" in one.constraint and self._has_version(one)]:
            return self._absent(extras[:1])
        for name, ecosystem in ECOSYSTEMS.items():
            if module := ecosystem.missing_module(text, self._folder):
                return self._module(name, module, text)
        if (program := _last(_ABSENT_PROGRAM, text)) and not self._which(program):
            return self._program(program)
        for path in (one[0] for line in _NOT_THERE.findall(text) for one in FIXED_PROGRAM.finditer(line)):
            if not os.path.lexists(path) and (program := program_meant(path)):
                return _elsewhere(path, program) if self._which(program) else self._program(program)
        if library := _last(_SHARED_LIBRARY, text):
            return self._library(library, text)
        if _OLD_BUN in text and (newer := [one for one in available(["npm:bun"]) if not self._packages.has(one)]):
            return self._absent(newer, msg("This Bun is too old to run a package's script in this sandbox. "))
        if browser := _last(_BROWSER_HINT, text):
            package = self._packages.package_for("chromium") if browser in ("chromium", "Chrome") else None
            if package and not (self._packages.has(package) or self._packages.failure_of(package)):
                return self._absent([package])
            fix = msg("Run `playwright install {name}` as a command of this skill, and allow its download hosts.")
            return self._error(msg("Playwright's {browser} has not been downloaded.", browser), fix.format(browser))
        for name, ecosystem in ECOSYSTEMS.items():
            if self._folder and (said := ecosystem.other_version(text, self._folder, self._packages.installed[name])):
                return self._error(*said)
        return self._complaint(text)

    def unimportable(self) -> Iterator[ErrorInfo]:
        """Of the required packages, each that is installed and fails all the same."""
        packages = self._packages
        for package in packages.required(filter(packages.has, packages.listed)):
            if error := packages.installed[package.ecosystem].import_errors.get(package.name):
                # It was tried alone, and a command also has the general packages and the system's libraries.
                module = ECOSYSTEMS[package.ecosystem].missing_module(error, None)
                is_held = module and "." not in module and packages.holds(package.ecosystem, module)
                if not (is_held or ("shared object" in error and packages.build("deb"))):
                    yield self._unimportable(package.name, error)

    def _unimportable(self, name: str, error: str) -> ErrorInfo:
        fix = msg("Try another version: `{setup} --package SPEC`.", self._setup)
        cause = self.of(error) or self._error(error, on_page(fix, _ASK_FOR_ANOTHER))
        message = msg("{name} is installed, but cannot be imported. {message}", name, cause.message)
        return self._error(message, cause.fix)

    def _module(self, ecosystem: str, module: str, text: str) -> ErrorInfo | None:
        known = ECOSYSTEMS[ecosystem].parse(ECOSYSTEMS[ecosystem].package_of(module) or "")
        hinted = [one for one in self._hinted(text) if one.ecosystem == ecosystem]
        candidates = self._packages.providers_of(ecosystem, module) or ([known] if known else hinted)
        lacking = [one for one in self._packages.lacking() if self._skill and one.ecosystem == ecosystem]
        # Its own name is all that ties an optional package to the module.
        alike = [one for one in lacking if module.partition(".")[0].lower().replace("_", "-") in one.name]
        if self._workspace and is_the_users(module, text, self._workspace, has_package=bool(candidates or alike)):
            return None
        if absent := [package for package in candidates if not self._packages.has(package)]:
            return self._absent(absent)
        if candidates:
            name = candidates[0].name
            version = self._packages.installed[ecosystem].versions.get(name, "")
            message = msg("{name} {version} is installed, and has no module {module}.", name, version, module)
            fix = msg("Find the version that the skill was written for, then run `{setup} --package SPEC`.")
            return self._error(message, on_page(fix.format(self._setup), _ASK_FOR_ANOTHER))
        if likely := alike or self._packages.required(lacking):
            return self._absent(likely, msg("The module {module} is missing. ", module))
        fix = msg("Find the package that provides it, then run `{setup} --package NAME`.", self._setup)
        message = msg("The module {module} is missing, and nothing states which package provides it.", module)
        if lacking:
            specs = ", ".join(one.spec for one in lacking)
            message += msg(" The skill's optional packages are not installed: {specs}.", specs)
        ask = msg("Find the package that provides it, and ask in the conversation for that.")
        return self._error(message, on_page(fix, ask))

    def _absent(self, packages: list[Package], lead: str = "", *, sure: bool = True) -> ErrorInfo:
        for package in packages:
            if reason := self._packages.failure_of(package):
                fix = msg("Mend that and run `{setup}`, with `--package SPEC` to try another version.", self._setup)
                message = msg("{lead}{spec} could not be installed: {reason}", lead, package.spec, reason)
                return self._error(message, on_page(fix, _ASK_FOR_ANOTHER))
        self.installable = packages if sure else []
        specs = list(dict.fromkeys(package.spec for package in packages))
        options = (f"--package {shlex.quote(package.target)}" for package in dict.fromkeys(packages))
        install = f"{ECOSYSTEMS[packages[0].ecosystem].install_command} {shlex.join(specs)}"
        fix = (
            msg("Run `{install}` as a command of this skill, or `{setup} {options}` in your own terminal.")
            if self._skill
            else msg("Run `{install}` as a command, or `{setup} {options}` in your own terminal.")
        ).format(install, self._setup, " ".join(options))
        message = msg("{lead}Not installed: {specs}.", lead, ", ".join(specs))
        return self._error(message, on_page(fix, _ASK_FOR.format(install)))

    def _program(self, program: str) -> ErrorInfo:
        needs = self._skill.needs_of("program") if self._skill else []
        fix = program_fix(program, next((need.spec for need in needs if program == need.name), ""))
        package = self._packages.package_for(program)
        if package and not self._packages.has(package):
            error = self._absent([package], msg("The program {program} is missing. ", program))
            if self.installable or not ECOSYSTEMS[package.ecosystem].holds_programs:
                return error
            return self._error(error.message, fix)
        return self._error(msg("The program {program} is not installed.", program), fix)

    def _library(self, library: str, text: str) -> ErrorInfo:
        packages, stem = self._packages, library.partition(".")[0].lower()
        stated = [one for one in packages.lacking() if one.ecosystem == "deb" and one.name.startswith(stem)]
        usual = available(f"deb:{package_with(name)}" for name in reversed(_SHARED_LIBRARY.findall(text)))
        # The library that loads it may name a package which brings it.
        hinted = [one for one in self._hinted(text) if stem.removeprefix("lib") in one.name]
        untried = [one for one in (*usual, *hinted) if not (packages.has(one) or packages.failure_of(one))]
        message = msg("The system library {library} is missing.", library)
        if found := stated or untried[:1]:
            return self._absent(found, msg("{message} ", message))
        return self._error(message, msg("Install the system package with {library}.", library))

    def _complaint(self, text: str) -> ErrorInfo | None:
        """A script that checks for itself, and says in its own words what it lacks."""
        # In any language, an install line that is its last word is a complaint.
        advised = _advised(last := text.rstrip().rpartition("\n")[2])
        complaints = [line for line in text.splitlines() if _COMPLAINT.search(line) or (advised and line == last)]
        if not complaints or "usage:" in text.lower():
            return None
        for name, error in (pair for one in self._packages.installed.values() for pair in one.import_errors.items()):
            if any(name in line.lower().replace("_", "-") for line in complaints) and text != error:
                return self._unimportable(name, error)
        if hinted := self._hinted(text):
            # Prose such as "pip install it first" names no package, so only a known one is offered for approval.
            return self._absent(hinted, sure=all(map(self._is_known, hinted)))
        stated = {need.name for need in self._skill.needs_of("program")} if self._skill else set()
        words = (word for line in complaints for word in re.findall(r"(?<![\w./-])[\w+-]+(?![\w/-]|\.\w)", line))
        names = (name for word in words for name in (word, word.lower()) if name in stated)
        program = next((name for name in names if not self._which(name)), None)
        if program:
            return self._program(program)
        if hint := _SYSTEM_HINT.search(text):
            package = self._packages.best_of(packages_in(hint[0]))
            if package and self._is_known(package) and not self._packages.has(package):
                return self._absent([package])
            message = msg("The system package {hint} is not installed.", hint[1])
            return self._error(message, program_fix(hint[1], hint[0]))
        if advised and all(map(self._has_version, advised)):
            message = msg("The command asks for {names}, which is installed. It may be hiding another error.")
            fix = msg("Run the script's import lines by themselves to see that error.")
            return self._error(message.format(", ".join(one.name for one in advised)), fix, "runtime_failed")
        return None

    def _has_version(self, package: Package) -> bool:
        return package.name in self._packages.installed[package.ecosystem].versions

    def _is_known(self, package: Package) -> bool:
        is_well_known = package.name in DISTRIBUTION_BY_IMPORT.values() or any(
            package.target in row.targets for row in WELL_KNOWN.values()
        )
        return is_well_known or "[" in package.constraint or bool(self._packages.named(package.ecosystem, package.name))

    def _hinted(self, text: str) -> list[Package]:
        packages = [package for package in _advised(text) if not self._packages.has(package)]
        return [package for package in packages if package.ecosystem == packages[0].ecosystem]

    def _error(self, message: str, fix: str, code: str = "dependency_missing") -> ErrorInfo:
        return ErrorInfo(kind="skill" if self._skill else "tool", code=code, message=message, fix=fix)


def _advised(text: str) -> list[Package]:
    """The libraries that install lines in it name."""
    starts = "|".join(one.install_hint or one.install_command for one in ECOSYSTEMS.values() if not one.holds_programs)
    hints = re.findall(rf"(?m)\b(?:{starts}) {_HINTED_SPECS}", text)
    return [package for hint in hints for package in packages_in(hint)]


def _elsewhere(path: str, program: str) -> ErrorInfo:
    message = msg("{path} is a path from another machine, and that program is elsewhere here.", path)
    fix = msg("Use the path that `command -v {program}` prints.", program)
    return ErrorInfo(kind="skill", code="fixed_path", message=message, fix=fix)


def _last(pattern: re.Pattern[str], text: str) -> str | None:
    matches = list(pattern.finditer(text))
    return next(group for group in matches[-1].groups() if group) if matches else None
