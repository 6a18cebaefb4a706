"""A package that may be asked for, and the record of those that are installed."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from packaging.requirements import Requirement

Ecosystem = Literal["pypi", "npm"]
ECOSYSTEMS: tuple[Ecosystem, ...] = ("pypi", "npm")
MAX_SPEC_LENGTH = 300

_NPM_SPEC = re.compile(
    r"(?P<name>(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@(?P<range>[\w^~<>=*][\w^~<>=*|+ .-]*))?", re.A | re.I
)
# Both installers take such a name for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar|tar\.\w+)$", re.I)


@dataclass(frozen=True)
class Package:
    ecosystem: Ecosystem
    name: str
    spec: str

    @property
    def target(self) -> str:
        return f"{self.ecosystem}:{self.spec}"

    @property
    def constraint(self) -> str:
        """What follows the name: versions, and for Python extras and markers too."""
        rest = self.spec[len(self.name) + 1 :] if self.ecosystem == "npm" else re.sub(r"^[\w.-]+", "", self.spec)
        return "" if rest in ("latest", "*") else rest.strip()


def canonical_name(written: str) -> str:
    """As in `packaging.utils`, which is slow to import."""
    return re.sub(r"[-_.]+", "-", written).lower()


def _requirement(spec: str) -> "Requirement":
    from packaging.requirements import Requirement

    return Requirement(spec)


def parse_package(ecosystem: Ecosystem, spec: str) -> Package | None:
    """Only a registry's name with its versions passes: never an option, a path, an address or a shell fragment."""
    spec = spec.strip()
    if len(spec) > MAX_SPEC_LENGTH or not spec.isprintable() or _ARCHIVE.search(spec):
        return None
    if ecosystem == "npm":
        match = _NPM_SPEC.fullmatch(spec)
        return Package("npm", match["name"], spec) if match else None
    try:
        requirement = _requirement(spec)
        if requirement.marker:
            requirement.marker.evaluate()
    except (ValueError, KeyError):
        return None
    if requirement.url or _ARCHIVE.search(requirement.name):
        return None
    return Package("pypi", canonical_name(requirement.name), spec)


def parse_target(target: str) -> Package | None:
    """Read `pypi:SPEC` or `npm:SPEC`."""
    prefix, _, spec = target.partition(":")
    return next((parse_package(ecosystem, spec) for ecosystem in ECOSYSTEMS if ecosystem == prefix), None)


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
    """The version that each npm spec once led to, which saves us from interpreting npm's ranges."""
    failed: dict[str, str] = field(default_factory=dict)
    """By spec, why it could not be installed."""
    import_errors: dict[str, str] = field(default_factory=dict)
    """By name, the error of a package that is installed and yet cannot be imported."""

    @classmethod
    def read(cls, folder: Path, ecosystem: Ecosystem) -> "Installed":
        try:
            record = cls(**json.loads((folder / f"{ecosystem}.json").read_bytes()))
            return record if (folder / record.build).is_dir() else cls()
        except (OSError, ValueError, TypeError):
            return cls()

    def satisfies(self, package: Package) -> bool:
        if package.spec in self.specs:
            return True
        version = self.versions.get(package.name)
        if package.ecosystem == "npm":
            return bool(version) and (package.constraint in ("", version) or self.resolved.get(package.spec) == version)
        wanted = _requirement(package.spec)
        if wanted.marker and not wanted.marker.evaluate():
            return True
        if version is None or not wanted.specifier.contains(version, prereleases=True):
            return False
        held = (_requirement(spec) for spec in self.specs)
        return wanted.extras <= {
            extra for one in held if canonical_name(one.name) == package.name for extra in one.extras
        }

    def failure_of(self, package: Package) -> str | None:
        """Why this package failed to install, under any of its specs."""
        for spec, reason in self.failed.items():
            if (failed := parse_package(package.ecosystem, spec)) and failed.name == package.name:
                return reason
        return None
