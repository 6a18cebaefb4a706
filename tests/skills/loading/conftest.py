from textwrap import dedent

import pytest

from skillseam.skills.infer.registry import BUILTIN_EXTRACTORS
from skillseam.skills.library import SkillLibrary


class Shelf:
    """A folder of skills, and libraries over it."""

    def __init__(self, base):
        self.root, self.cache, self.overlays = base / "skills", base / "cache", base / "overlays"
        self.root.mkdir()
        self.overlays.mkdir()

    def write(self, name="tides", body="", front="", files=None, description="Tide tables.", text=None):
        folder = self.root / name
        head = f"---\nname: {folder.name}\ndescription: {description}\n{dedent(front).strip()}\n---\n"
        main = text if text is not None else head + dedent(body).strip("\n") + "\n"
        for path, content in {"SKILL.md": main, **(files or {})}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    def library(self, roots=None, extractors=BUILTIN_EXTRACTORS):
        return SkillLibrary(roots or [self.root], self.cache, self.overlays, lambda: extractors)

    def load(self, *args, overlay=None, **options):
        folder = self.write(*args, **options)
        if overlay is not None:
            (self.overlays / f"{folder.name}.yaml").write_text(dedent(overlay))
        scan = self.library().scan()
        assert not scan.failures
        (skill,) = (skill for skill in scan.skills if skill.path == str(folder))
        assert not [warning for warning in skill.warnings if "extractor" in warning]
        return skill


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path.resolve())


@pytest.fixture
def settled(monkeypatch):
    """Trust the times of files that were written a moment ago."""
    monkeypatch.setattr("skillseam.skills.folder.SETTLING_NS", 0)
