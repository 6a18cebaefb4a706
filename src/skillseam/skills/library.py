"""Folders to capabilities."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.infer.registry import Extractor
from skillseam.skills.roots import BUNDLED, UsualRoot
from skillseam.skills.text import read_text


@dataclass(frozen=True)
class LoadFailure:
    path: Path
    error: ErrorInfo


@dataclass(frozen=True)
class Scan:
    skills: Sequence[Capability]
    """Nearest first, each under a key of its own."""
    failures: Sequence[LoadFailure]


class SkillLibrary:
    def __init__(
        self, roots: Sequence[Path], cache: Path, overlays: Path, extractors: Callable[[], Sequence[Extractor]]
    ) -> None:
        self._roots = roots

    def scan(self) -> Scan:
        skills: dict[str, Capability] = {}
        failures = []
        for root in self._roots:
            if not root.is_dir() and not isinstance(root, UsualRoot):
                error = ErrorInfo(kind="skill", code="file_missing", message=f"There is no folder {root}.")
                failures.append(LoadFailure(root, error))
            for folder, below, names in os.walk(root):
                below.sort()
                for name in [name for name in names if name.lower() == "skill.md"][:1]:
                    below.clear()
                    real = Path(folder).resolve()
                    try:
                        text = read_text(real / name)
                    except SkillseamError as fault:
                        failures.append(LoadFailure(real, fault.error))
                        continue
                    document = parse_skill_text(text)
                    key = re.sub(r"\W+", "-", str(document.front.get("name") or real.name).lower())
                    key = f"{key}-{len(skills)}" if key in skills else key
                    skills[key] = Capability(
                        skill_key=key,
                        display_name=key,
                        description=str(document.front.get("description") or document.body[:200]),
                        origin=f"bundled:{real.name}" if real.parent == BUNDLED else str(real),
                        path=str(real),
                        instructions_path=str(real / name),
                        fingerprint=hashlib.sha256(text.encode()).hexdigest(),
                    )
        return Scan(list(skills.values()), failures)
