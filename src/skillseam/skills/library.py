"""The skills under some folders, as capabilities. A rescan reads only what has changed."""

import asyncio
import gc
import logging
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg
from skillseam.skills.backlog import Backlog
from skillseam.skills.cache import CapabilityCache, Entry, Slot, inference_version
from skillseam.skills.discovery import LoadFailure, ProjectRoot, discover
from skillseam.skills.folder import list_folder, settled_stamp, stamp
from skillseam.skills.infer.registry import BUILTIN_EXTRACTORS, Extractor
from skillseam.skills.namesakes import Install, Standing, read_installs, standings
from skillseam.skills.plugin_hooks import plugin_files
from skillseam.system.atomic import sha256_of

__all__ = ["LoadFailure", "Scan", "SkillLibrary", "fill_cache"]

log = logging.getLogger(__name__)
ABREAST = 25
"""So many skills take each step of their reading together, while its code is in the processor's caches."""
MAX_BYTES_ABREAST = 256 * 1024
"""A larger skill is read alone, so that memory never holds many."""


@dataclass(frozen=True)
class Scan:
    skills: Sequence[Capability]
    """Nearest first, each under a key of its own."""
    failures: Sequence[LoadFailure]


@dataclass
class Glance:
    library: "SkillLibrary"
    unread: int = 0
    """How many skills the last scan left out."""


_glance: ContextVar[Glance | None] = ContextVar("glance", default=None)


class SkillLibrary:
    def __init__(
        self,
        roots: Sequence[Path],
        cache: Path,
        overlays: Path,
        extractors: Callable[[], Sequence[Extractor]],
        installed: Path | None = None,
    ) -> None:
        self._installed = installed
        self._roots, self._cache, self._overlays, self._extractors = list(roots), cache, overlays, extractors
        self._lock = threading.Lock()
        self._backlog = Backlog(cache, installed)
        self._version = ""
        self._entries: dict[Slot, Entry] = {}
        self._placed: dict[Slot, tuple[Capability, Standing, Capability]] = {}
        self._locked: tuple[int | None, dict[str, Install]] = None, {}
        self._last = Scan((), ())

    @property
    def folders(self) -> list[Path]:
        """Where a change can change a skill: the roots, and the overlays."""
        return [*self._roots, self._overlays]

    @property
    def last_scan(self) -> Scan:
        return self._last

    def scan(self) -> Scan:
        """An unchanged skill comes back as the same object, and so does an unchanged scan."""
        if (glance := _glance.get()) and glance.library is self:
            scan, glance.unread = self._scan(is_glance=True)
            return scan
        while True:
            scan, unread = self._scan(is_glance=False)
            if not unread:
                return scan
            self._backlog.wait()

    @contextmanager
    def glancing(self) -> Iterator[Glance]:
        """In this task, a scan that meets many new skills gives those that are read so far, and does not wait."""
        token = _glance.set(glance := Glance(self))
        try:
            yield glance
        finally:
            _glance.reset(token)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._backlog.stop)

    def _scan(self, *, is_glance: bool) -> tuple[Scan, int]:
        with self._lock, _collector_paused():
            extractors = list(self._extractors())
            version = inference_version(extractors)
            known = self._entries if version == self._version else {}
            with closing(CapabilityCache(self._cache, version)) as cache:
                reader = _Reader(known, cache, extractors, self._installed)
                new = reader.find(self._roots)
                # A plugin's extractor exists only in this process.
                can_share = bool(new) and version == inference_version(BUILTIN_EXTRACTORS) and cache.can_write()
                later = self._backlog.put_off(new, can_share=can_share, is_glance=is_glance)
                skills = self._assign_keys(reader.read_all(but=later), reader)
                if reader.changed:
                    cache.save(reader.changed, prune=not known)
            self._version, self._entries = version, reader.current
            same = len(skills) == len(self._last.skills) and all(map(lambda a, b: a is b, skills, self._last.skills))
            if not same or tuple(reader.failures) != self._last.failures:
                self._last = Scan(tuple(skills), tuple(reader.failures))
            return self._last, len(later)

    def _assign_keys(self, found: list[Capability], reader: "_Reader") -> list[Capability]:
        overlays, earlier, self._placed, skills = self._list_overlays(), self._placed, {}, []
        for skill, standing in zip(found, standings(found, reader.in_project, self._installs()), strict=True):
            overlay = overlays.get((standing and (standing.lasting_key or standing.skill_key)) or skill.skill_key, "")
            if standing and standing.lasting_key == skill.skill_key:  # A project's skill has its name for now.
                overlay = overlays.get(standing.skill_key, overlay)
            slot = (str(skill.path), overlay)
            loaded = next(iter(reader.read([slot])), skill) if overlay else skill
            if standing:
                known = earlier.get(slot)
                if known is None or known[0] is not loaded or known[1] != standing:
                    known = loaded, standing, standing.given_to(loaded)
                self._placed[slot], loaded = known, known[2]
            skills.append(loaded)
        return skills

    def _installs(self) -> dict[str, Install]:
        if self._installed:
            lock_file = self._installed.with_name("skills.lock")
            if self._locked[0] != stamp([str(lock_file)]):
                self._locked = settled_stamp([str(lock_file)]), read_installs(lock_file)
        return self._locked[1]

    def _list_overlays(self) -> dict[str, str]:
        if not os.path.isdir(self._overlays):  # noqa: PTH112
            return {}
        paths = [path for suffix in ("yml", "yaml") for path in self._overlays.absolute().glob(f"*.{suffix}")]
        return {path.stem.lower(): str(path) for path in paths}


class _Reader:
    """One scan's way to a capability: from memory, else from the cache, else by inference."""

    def __init__(
        self, known: dict[Slot, Entry], cache: CapabilityCache, extractors: Sequence[Extractor], installed: Path | None
    ) -> None:
        self._known, self._cache, self._extractors, self._installed = known, cache, extractors, installed
        self._users: list[str | LoadFailure] = []
        self._projects: list[str | LoadFailure] = []
        self.current: dict[Slot, Entry] = {}
        self.changed: dict[Slot, Entry] = {}
        self.failures: list[LoadFailure] = []
        self._failed: dict[Slot, LoadFailure] = {}
        self.in_project: set[str] = set()
        """By origin."""

    def find(self, roots: Sequence[Path]) -> list[str]:
        """Gives the folders that were never read.

        The project's are nearest, but are searched last: a skill that the user's folders hold too is the user's.
        """
        seen: set[str] = set()
        for found, of_project in (self._users, False), (self._projects, True):
            found += discover([r for r in roots if isinstance(r, ProjectRoot) == of_project], self._is_unchanged, seen)
        slots = [(found, "") for found in self._projects + self._users if isinstance(found, str)]
        return [slot[0] for slot in slots if not (slot in self.current or slot in self._known or self._cache.has(slot))]

    def read_all(self, but: set[str]) -> list[Capability]:
        users, projects = self._read_each(self._users, but), self._read_each(self._projects, but)
        self.in_project = {skill.origin for skill in projects}
        return projects + users

    def _read_each(self, folders: Sequence[str | LoadFailure], but: set[str]) -> list[Capability]:
        self.failures += [found for found in folders if isinstance(found, LoadFailure)]
        return self.read([(found, "") for found in folders if isinstance(found, str) and found not in but])

    def _is_unchanged(self, folder: str) -> bool:
        entry = self._known.get((folder, "")) if self._known else self._cache.get((folder, ""))
        if entry is None or entry.stamp != stamp(entry.watched):
            return False
        self.current[folder, ""] = entry
        return True

    def read(self, slots: Sequence[Slot]) -> list[Capability]:
        """Those that load, in order."""
        unread = [slot for slot in slots if slot not in self.current]
        for start in range(0, len(unread), ABREAST):
            for _ in zip_longest(*map(self._reading, unread[start : start + ABREAST])):
                pass
        self.failures += [self._failed[slot] for slot in unread if slot in self._failed]
        return [entry.capability for entry in map(self.current.get, slots) if entry]

    def _reading(self, slot: Slot) -> Iterator[None]:
        """Pauses between its steps."""
        entry = self._known.get(slot) or self._cache.get(slot)
        yield
        try:
            if entry is None or entry.stamp != stamp(entry.watched):
                entry = yield from self._refresh(slot, entry)
            self.current[slot] = entry
        except SkillseamError as fault:
            self._failed[slot] = LoadFailure(Path(slot[0]), fault.error)
        except Exception as fault:
            log.debug("%s cannot be loaded", slot[0], exc_info=True)
            message = msg("{slot} cannot be loaded: {name}.", slot[0], type(fault).__name__)
            fix = msg("If it does not load on the next try, report this with the skill.")
            error = ErrorInfo(kind="skill", code="skill_unreadable", message=message, fix=fix)
            self._failed[slot] = LoadFailure(Path(slot[0]), error)

    def _refresh(self, slot: Slot, stale: Entry | None) -> Generator[None, None, Entry]:
        self._cache.release()
        folder = list_folder(Path(slot[0]))
        yield
        overlay, plugin = Path(slot[1]) if slot[1] else None, plugin_files(folder.path)
        beside = [*filter(None, [slot[1]]), *plugin]
        watched = [*folder.watched, *beside]
        # Stamped before anything is read, so that an edit during the reading shows on the next scan.
        taken, fingerprint = settled_stamp(watched), folder.fingerprint()
        yield
        content = fingerprint + "".join(_digest(Path(path)) for path in beside)
        if stale and stale.content == content:
            entry = replace(stale, watched=watched, stamp=taken)
        else:
            from skillseam.skills.loader import at_once, loading

            steps = loading(folder, fingerprint, plugin, self._extractors, overlay, self._installed)
            skill = (yield from steps) if folder.size <= MAX_BYTES_ABREAST else at_once(steps)
            entry = Entry(skill, watched, taken, content)
        if entry != stale:
            self.changed[slot] = entry
        return entry


def _digest(path: Path) -> str:
    try:
        return sha256_of(path) if path.is_file() else ""
    except OSError:
        return ""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Making many lasting objects sets off one fruitless collection after another."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def fill_cache(place: Path, folders: Sequence[str], installed: Path | None) -> None:
    with closing(CapabilityCache(place, inference_version(BUILTIN_EXTRACTORS))) as cache:
        reader = _Reader({}, cache, BUILTIN_EXTRACTORS, installed)
        reader.read([(folder, "") for folder in folders])
        cache.save(reader.changed, prune=False)
