"""Where things lie in one build: a virtual environment, or a folder that holds a node_modules."""

import os
import sysconfig
from pathlib import Path

from .packages import Ecosystem

PACKAGES_VARIABLE = "SKILL_PACKAGES"
"""Tells the stand-ins which folder holds the skill's builds and their records."""
ATTEMPTS_FILE = ".skillseam-installs"
"""In a command's TMPDIR, where the stand-ins list what they were asked for and lacked."""


def programs_folder(build: Path, ecosystem: Ecosystem) -> Path:
    return build / "node_modules" / ".bin" if ecosystem == "npm" else build / ("Scripts" if os.name == "nt" else "bin")


def modules_folder(build: Path, ecosystem: Ecosystem) -> Path:
    if ecosystem == "npm":
        return build / "node_modules"
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(build), "platbase": str(build)}))
