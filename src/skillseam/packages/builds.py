"""The builds that skills share: one for each set of packages, never changed once it is whole.

A build's folder holds `files`, which an install fills, and then its record. One with no record is under way, or was
left by a process that died.
"""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from skillseam.packages.build import Build
from skillseam.packages.disk import lock_of, share_files
from skillseam.packages.ecosystem import Ecosystem, Plan, digest
from skillseam.packages.inside.dialect import Installed, Package
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.sandbox.protocol import Sandbox
from skillseam.system.atomic import write_atomically
from skillseam.system.folders import remove_folder

FRESH_SECONDS = 7 * 86_400
"""How long a build of libraries serves further skills. After that they get the releases of their own day."""
PLAN_SECONDS = 120
"""How long a question waits for a registry."""
_POLL_SECONDS = 0.1


@asynccontextmanager
async def locked(path: Path, emit: Callable[[str], None]) -> AsyncIterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, told = FileLock(path), False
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


def save_record(folder: Path, ecosystem: str, record: Installed) -> None:
    write_atomically(folder / f"{ecosystem}.json", json.dumps(asdict(record), indent=1).encode())


@dataclass(frozen=True)
class Builds:
    root: Path
    state: Path
    sandbox: Sandbox
    emit: Callable[[str], None]
    granted: Sequence[str] = ()
    """The hosts that a build from source may download from."""

    @asynccontextmanager
    async def obtain(
        self, ecosystem: Ecosystem, wanted: Sequence[Package], base: Path | None = None
    ) -> AsyncIterator[Installed]:
        """A build of these, which nothing removes before the block ends. `base` is a build with their runtime."""
        name = await self._name(ecosystem, wanted, base)
        async with locked(lock_of(name), self.emit):
            yield _reusable(ecosystem, name) or await self._make(ecosystem, wanted, base, name)

    async def plan(self, ecosystem: Ecosystem, wanted: Sequence[Package]) -> Plan | None:
        """What these would bring, with no package's code run. None if the registry cannot say."""
        try:
            if record := _reusable(ecosystem, name := await self._name(ecosystem, wanted, None)):
                return Plan(record.versions, 0)
            async with (
                asyncio.timeout(PLAN_SECONDS),
                locked(lock_of(name), self.emit),
                self._draft(ecosystem, None, name) as build,
            ):
                return await ecosystem.plan(build, wanted)
        except (SkillseamError, OSError):
            return None

    async def _name(self, ecosystem: Ecosystem, wanted: Sequence[Package], base: Path | None) -> Path:
        specs = [package.spec for package in sorted(wanted, key=lambda package: package.name)]
        search_path = os.pathsep.join(map(str, self.sandbox.system_path()))
        registry = await asyncio.to_thread(ecosystem.registry, search_path, credentials=False)
        key = digest(specs, registry.sources, base, (await self.sandbox.report()).enforced)
        return self.root / "builds" / f"{ecosystem.name}-{key}-"

    async def _make(self, ecosystem: Ecosystem, wanted: Sequence[Package], base: Path | None, name: Path) -> Installed:
        started = time.time()
        async with self._draft(ecosystem, base, name) as build:
            await ecosystem.install(build, wanted)
            await asyncio.to_thread(remove_folder, build.scratch)
            unpacked = build.shared_cache.glob(ecosystem.unpacked) if ecosystem.unpacked else ()
            new = [folder for folder in unpacked if folder.stat().st_ctime >= started]
            await asyncio.to_thread(share_files, self.state, [build.folder, *new])
            record = Installed(
                str(build.folder),
                specs=[package.spec for package in build.kept],
                versions=build.versions,
                resolved={package.spec: build.versions.get(package.name, "") for package in build.kept},
                failed={package.spec: reason for package, reason in build.failed.items()},
                hosts={package.spec: hosts for package, hosts in build.hosts.items() if hosts},
                import_errors=build.import_errors,
                base=str(base or ""),
                is_whole=build.is_whole and not build.failed,
            )
            if build.kept or not wanted:
                save_record(build.folder.parent, ecosystem.name, record)
            return record

    @asynccontextmanager
    async def _draft(self, ecosystem: Ecosystem, base: Path | None, name: Path) -> AsyncIterator[Build]:
        confined, cache = (await self.sandbox.report()).enforced, self.state / "cache" / "packages" / ecosystem.name
        folder = Path(tempfile.mkdtemp(prefix=name.name, dir=name.parent))
        try:
            for path in (folder / "files", folder / "scratch", cache):
                path.mkdir(parents=True, exist_ok=True)
            os.utime(cache)
            files, scratch = folder / "files", folder / "scratch"
            yield Build(self.sandbox, files, scratch, cache, self.state, self.emit, confined, base, self.granted)
        finally:
            if not (folder / f"{ecosystem.name}.json").exists():
                remove_folder(folder)


def _reusable(ecosystem: Ecosystem, name: Path) -> Installed | None:
    for folder in name.parent.glob(f"{name.name}*/"):
        record = Installed.read(folder, ecosystem.name)
        if record.is_whole and (ecosystem.holds_programs or time.time() - folder.stat().st_mtime < FRESH_SECONDS):
            return record
    return None
