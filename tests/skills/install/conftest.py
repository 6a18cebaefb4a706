import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.registry import Registry

from skillseam import SkillseamError
from skillseam.skills.install.source import parse_source
from skillseam.skills.service import installer_token


@pytest.fixture
def registry(scratch_home, monkeypatch):
    registry = Registry()
    for name in ("CLAWHUB", "SKILLS_SH", "GITHUB"):
        monkeypatch.setenv(f"SKILLSEAM_{name}_URL", registry.url)
    yield registry
    registry.close()
    assert registry.complaints == []


class Shop:
    """One home's installer, with the short cuts that tests want."""

    def __init__(self, bench, **options):
        self.bench, self.runtime = bench, bench.runtime(**options)
        self.installer = self.runtime.resources.use(installer_token)()
        self.folder = self.installer.shelf.folder

    def write(self, folder, files):
        for name, text in files.items():
            self.bench.file(Path(folder, name), text)
        return self.bench.root / folder

    def commit(self, folder, files):
        path = self.write(folder, files)
        for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Change"]):
            self.git(path, *words)
        return path

    def git(self, path, *words):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
        return subprocess.run(
            ["git", *who, *words], cwd=path, check=True, capture_output=True, text=True
        ).stdout.strip()

    async def review(self, source, *names):
        return await self.installer.review(parse_source(str(source)), names)

    async def install(self, source, *names):
        return (await self.installer.apply((await self.review(source, *names)).id)).installed

    def files(self, name):
        paths = (path for path in self.folder(name).rglob("*") if not path.is_dir())
        return {path.relative_to(self.folder(name)).as_posix(): path.read_text() for path in paths}

    @property
    def names(self):
        """The folders, which are always the lock file's."""
        names = sorted(path.name for path in self.folder("").glob("*"))
        assert names == [skill.name for skill in self.installer.installed()]
        return names

    @contextmanager
    def refuses(self, code, words=""):
        before = self.installer.installed()
        with pytest.raises(SkillseamError) as caught:
            yield
        assert caught.value.error.code == code, caught.value
        assert words in str(caught.value)
        assert self.installer.installed() == before


@pytest.fixture
def shop(bench, registry):
    return Shop(bench)


@pytest.fixture
def other_shop(bench, registry):
    return Shop(bench, home=bench.root / "other-home")
