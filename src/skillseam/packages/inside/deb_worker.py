"""The steps of an install from the system's archive. apt checks the signatures, with lists and a cache of our own."""

import fcntl
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .reports import report

_LISTS_SECONDS = 86_400
# The machine's loader works only with the machine's own C library.
_NEVER_UNPACKED = ("libc6", "libc-bin")
# By the start of a name, what such a package only recommends, and fails without. Without letters as wide as Arial's,
# Times's, Calibri's and Cambria's, LibreOffice breaks lines in other places, and its last font is for Chinese.
_COMPANIONS = {
    "libreoffice": ("fonts-liberation2", "fonts-crosextra-carlito", "fonts-crosextra-caladea", "fonts-wqy-microhei"),
    "texlive": ("lmodern", "texlive-fonts-recommended"),
    "xvfb": ("xauth",),
}


def plan(cache: str, *names: str) -> None:
    with _alone(Path(cache)):
        _plan(Path(cache), _with_companions(names))


def fetch(cache: str, *names: str) -> None:
    names = _with_companions(names)
    with _alone(Path(cache)):
        try:
            versions = _download(Path(cache), names)
        except RuntimeError:  # The archive may have replaced a file since our lists were read.
            Path(cache, "updated").unlink(missing_ok=True)
            versions = _download(Path(cache), names)
        for name in versions.keys() - _NEVER_UNPACKED:
            archive = next(Path(cache, "archives").glob(f"{name}_{versions[name].replace(':', '%3a')}_*.deb"))
            _run("dpkg-deb", "--extract", str(archive), "root")
            Path("control").mkdir(exist_ok=True)
            _run("dpkg-deb", "--control", str(archive), f"control/{name}")


def _with_companions(names: tuple[str, ...]) -> tuple[str, ...]:
    """As patterns, they are passed over where an archive lacks them."""
    groups = (group for start, group in _COMPANIONS.items() if any(name.startswith(start) for name in names))
    return (*names, *(f"?exact-name({name})" for group in groups for name in group))


@contextmanager
def _alone(cache: Path) -> Iterator[None]:
    """apt gives up where another holds its lock."""
    for name in ("lists", "archives"):
        (cache / name / "partial").mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _plan(cache: Path, names: tuple[str, ...]) -> tuple[dict[str, str], int]:
    stamp, faults = cache / "updated", ""
    if (
        not stamp.exists()
        or stamp.read_text() != os.environ["APT_SOURCES"]
        or time.time() - stamp.stat().st_mtime > _LISTS_SECONDS
    ):
        # One source that is down need not stop the others.
        said = subprocess.run(["apt-get", "-q", "update"], capture_output=True, text=True, check=False).stderr
        if not (faults := "".join(re.findall(r"(?m)^(?:E: |W: Failed to fetch|W: GPG error).*\n", said))):
            stamp.write_text(os.environ["APT_SOURCES"])
    try:
        chosen = _run("apt-get", "--simulate", "install", "--", *names)
    except RuntimeError as fault:
        raise RuntimeError(f"{fault}\n{faults}") from None
    versions = dict(re.findall(r"(?m)^Inst ([^\s:]+)\S* (?:\[\S+\] )?\((\S+)", chosen))
    files = _run("apt-get", "--print-uris", "--download-only", "-qq", "install", "--", *names)
    size = sum(map(int, re.findall(r"(?m)^'\S+' \S+ (\d+)", files)))
    report(versions=versions, size=size)
    return versions, size


def _download(cache: Path, names: tuple[str, ...]) -> dict[str, str]:
    versions, size = _plan(cache, names)
    argv = ["apt-get", "-qq", "-o", "APT::Status-Fd=1", "--download-only", "install", "--", *names]
    said = []
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as apt:
        for line in apt.stdout or ():
            if status := re.match(r"dlstatus:\d+:([\d.]+):", line):
                report(done=int(size * float(status[1]) / 100), size=size)
            else:
                said.append(line)
    if apt.returncode:
        raise RuntimeError("".join(said))
    return versions


def _run(*argv: str) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError("\n".join(re.findall(r"(?m)^ +\S+ : .*", done.stdout)) + done.stderr)
    return done.stdout
