"""Where the kept homes are, and how they are packed."""

import tarfile
from pathlib import Path

from packaging.version import Version

HOMES = Path(__file__).with_name("homes")
ARCHIVES = sorted(HOMES.glob("*.tar.xz"), key=lambda archive: Version(archive.name.removesuffix(".tar.xz")))
CHECKOUT = Path(__file__).resolve().parents[2]
SECRET_KEY = "the-secret-key-of-the-kept-teams"
LONG_AGO = 1_000_000_000
"""The files' time, so that what would be swept away as old is swept away in today's tests."""


def unpack(archive, folder):
    with tarfile.open(archive) as kept:
        kept.extraction_filter = getattr(tarfile, "tar_filter", None)  # Debian 12's Python has no filters.
        kept.extractall(folder)


def team_of(archive):
    return HOMES / "teams" / archive.name


def packed(member):
    if member.name in ("home/cache", "home/reserve"):
        return None
    return member.replace(mtime=LONG_AGO, uid=0, gid=0, uname="", gname="", deep=False)
