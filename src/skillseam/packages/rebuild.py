"""Replaces one ecosystem's packages of one skill.

A build is never changed once it is in use. Each install fills a fresh folder, and then the record is replaced in one
step. So a running command keeps what it has, and an interruption loses nothing.
"""

import asyncio
import json
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from skillseam.packages.build import Build
from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.dialect import Installed, Package
from skillseam.packages.skill_packages import SkillPackages
from skillseam.protocol.messages import msg
from skillseam.sandbox.protocol import Sandbox
from skillseam.system.atomic import write_atomically

RETIRED_SECONDS = 3600
"""How long a replaced build stays, for the commands that began with it."""
_POLL_SECONDS = 0.1


@asynccontextmanager
async def locked(folder: Path, emit: Callable[[str], None]) -> AsyncIterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock, told = FileLock(f"{folder}.lock"), False
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not told:
                emit(msg("Waiting for another install of this skill's packages"))
            told = True
            await asyncio.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


async def rebuild(
    packages: SkillPackages,
    ecosystem: str,
    new: Sequence[Package],
    sandbox: Sandbox,
    state: Path,
    emit: Callable[[str], None],
) -> dict[Package, str]:
    """Under the lock, add these and leave out what the skill dropped. Gives those that failed, each with the reason."""
    old, listed = packages.installed[ecosystem], {package.spec for package in packages.listed}
    wanted = list(dict.fromkeys([*new, *packages.retained(ecosystem)]))
    # The scratch folder holds credentials, so it lies outside what the skill's commands read.
    scratch = Path(f"{packages.folder}.scratch")
    await asyncio.to_thread(_sweep, packages, ecosystem, scratch)
    confined = (await sandbox.report()).enforced
    folder = Path(tempfile.mkdtemp(prefix=f"{ecosystem}-", dir=packages.folder))
    scratch.mkdir(mode=0o700, exist_ok=True)
    build = Build(sandbox, folder, scratch, state / "cache" / "packages" / ecosystem, state, emit, confined)
    record = old
    try:
        if wanted:
            await ECOSYSTEMS[ecosystem].install(build, wanted)
        failed = {package: reason for package, reason in build.failed.items() if package in new}
        # Tidying alone must never cost the skill a package that it still needs.
        if any(package in build.kept for package in new) or not build.failed:
            record = _record_of(build, old, listed) if wanted else Installed()
        kept_failures = {spec: reason for spec, reason in old.failed.items() if spec not in record.specs}
        record = replace(record, failed=kept_failures | {package.spec: reason for package, reason in failed.items()})
        if retired := packages.build(ecosystem):
            os.utime(retired)
        write_atomically(packages.folder / f"{ecosystem}.json", json.dumps(asdict(record), indent=1).encode())
        return failed
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if record.build != folder.name:
            shutil.rmtree(folder, ignore_errors=True)


def _record_of(build: Build, old: Installed, listed: set[str]) -> Installed:
    specs = [package.spec for package in build.kept]
    resolved = {one.spec: build.versions.get(one.name, "") for one in build.kept}
    additions = [spec for spec in specs if spec not in listed]
    return Installed(
        build.folder.name, specs, additions, build.versions, old.resolved | resolved, {}, build.import_errors
    )


def _sweep(packages: SkillPackages, ecosystem: str, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    for build in packages.folder.glob(f"{ecosystem}-*"):
        with suppress(OSError):
            if build != packages.build(ecosystem) and build.stat().st_mtime < time.time() - RETIRED_SECONDS:
                shutil.rmtree(build)
