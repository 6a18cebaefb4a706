"""Finds, fetches, reviews, installs, updates and removes skills. Nothing in a skill is ever run here."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from skillseam.protocol.shape import Prose, Shape
from skillseam.seams.resources import Token
from skillseam.skills.discovery import INSTALLING

if TYPE_CHECKING:
    from skillseam.skills.install.installer import Installer

Change = Literal["skill_installed", "skill_updated", "skill_removed"]
GetInstaller = Callable[[], "Installer"]
installer_token: Token[GetInstaller] = Token("installer")
"""A function, since most starts install nothing and should not import it."""


class Record(Shape):
    """An install, an update or a removal, as the audit trail will have it. Its time tells it from any other."""

    action: Change
    name: str
    detail: Prose
    actor: str
    at: float


def journal_path(home: Path) -> Path:
    return home / "skills" / INSTALLING / "journal.json"
