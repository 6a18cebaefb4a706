"""Gives each skill its interpreter, its packages and its home folder."""

import hashlib
import os
import shutil
import sys
import tempfile
import venv
from collections.abc import Callable, Sequence
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.permission import Permission
from skillseam.sandbox.protocol import Environment, Sandbox


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class SkillEnvironments:
    def __init__(self, home: Path, sandbox: Sandbox) -> None:
        self._home = home
        self._sandbox = sandbox
        self._bare = home / "cache" / "environments" / f"bare-{_digest(sys.base_prefix + sys.version)}"

    def which(self, skill: Capability | None, program: str) -> Path | None:
        if program in ("python", "python3"):
            return self._bare / "bin" / program
        found = shutil.which(program, path=os.pathsep.join(map(str, self._sandbox.system_path())))
        return Path(found) if found else None

    def missing(
        self, skill: Capability | None, command: str | None = None, cwd: Path | None = None
    ) -> list[Permission]:
        return []

    async def prepare(
        self, user: str, skill: Capability | None, installs: Sequence[Permission], emit: Callable[[str], None]
    ) -> Environment:
        if not self._bare.exists():
            self._bare.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=self._bare.parent))
            venv.create(draft, symlinks=True)
            try:
                draft.rename(self._bare)
            except OSError:
                shutil.rmtree(draft)
        home = self._home / "homes" / _digest(user) / _digest(skill.origin if skill else "")
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        variables = {
            "PATH": os.pathsep.join(map(str, [self._bare / "bin", *self._sandbox.system_path()])),
            "HOME": str(home),
            "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONNOUSERSITE": "1",
            "MPLBACKEND": "Agg",
        }
        return Environment(home, variables, [self._bare, Path(sys.base_prefix)])

    def diagnose(self, skill: Capability | None, exit_code: int, output: str) -> ErrorInfo | None:
        return None
