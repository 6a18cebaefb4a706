"""Finds, fetches, reviews, installs, updates and removes skills. Nothing in a skill is ever run here."""

from pathlib import Path
from typing import Literal

from skillseam.protocol.shape import Prose, Shape
from skillseam.skills.discovery import INSTALLING

Change = Literal["skill_installed", "skill_updated", "skill_removed"]


class Record(Shape):
    """An install, an update or a removal, as the audit trail will have it. Its time tells it from any other."""

    action: Change
    name: str
    detail: Prose
    actor: str
    at: float


def journal_path(home: Path) -> Path:
    return home / "skills" / INSTALLING / "journal.json"
