"""Installs that a script starts by itself, which no reading of the command could foresee.

The stand-ins list them while the command runs. They are then kept for that exact command, so that it installs them
first when it runs again, also in another process.
"""

from contextlib import suppress
from pathlib import Path

from skillseam.packages.ecosystem import digest
from skillseam.packages.ecosystems import parse_target
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.shim import ATTEMPTS_FILE
from skillseam.packages.skill_packages import SkillPackages

MAX_ATTEMPTS = 50
LATEST = "\0"
"""Stands for the last command that tried any. No command holds this character."""
TRIAL = "\0trial"
"""Stands for the trials of imports, in which only the installed libraries speak."""


def collect(tmp: Path) -> list[Package]:
    """Take the list that the last command left. The command could have written anything there."""
    path = tmp / ATTEMPTS_FILE
    tried = [] if path.is_symlink() else _read(path)
    with suppress(OSError):
        path.unlink()
    return tried


def remember(packages: SkillPackages, command: str, tried: list[Package]) -> list[Package]:
    """Gives those that are worth asking for."""
    stated = [_meant(packages, package) for package in tried]
    path = _note_of(packages, command)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(package.target for package in [*stated, *_read(path)]), encoding="utf-8")
        _note_of(packages, LATEST).write_bytes(path.read_bytes())
    return recall(packages, command)


def recall(packages: SkillPackages, command: str) -> list[Package]:
    noted = _read(_note_of(packages, command))
    return [one for one in noted if not packages.has(one) and not packages.failure_of(one)]


def trial_note(packages: SkillPackages) -> Path | None:
    """The file to say that imports were tried in the builds as they are now. None if there is no need."""
    note = _note_of(packages, f"{LATEST}{packages.readable}")
    return note if packages.build("pypi") and not note.exists() else None


def _meant(packages: SkillPackages, package: Package) -> Package:
    """`npx tsc` means the listed package that has that program, and not a stranger's of that name."""
    own = [one for one in packages.providers_of_program(package.name) if one.ecosystem == package.ecosystem]
    return own[0] if own and not package.constraint else packages.as_stated(package)


def _note_of(packages: SkillPackages, command: str) -> Path:
    return Path(f"{packages.folder}.attempts", digest(command, packages.skill and packages.skill.fingerprint))


def _read(path: Path) -> list[Package]:
    targets = list(dict.fromkeys((read_text(path) or "").splitlines()))[:MAX_ATTEMPTS]
    return [package for target in targets if (package := parse_target(target))]
