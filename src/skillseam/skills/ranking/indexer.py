"""Starts and watches the indexing process.

A process, and not a thread, never holds up the event loop, prints nowhere, and ends at once when it is told to.
"""

import time
from collections.abc import Sequence
from pathlib import Path

from skillseam.protocol.errors import reason_of
from skillseam.protocol.messages import msg
from skillseam.skills.ranking.profile import Profile
from skillseam.system.child import Child

RETRY_SECONDS = 300
_MAX_REPEATS = 3


class Indexer:
    def __init__(self, cache: Path) -> None:
        self._cache = cache.absolute()
        self._running: Child | None = None
        self._job: dict[str, Profile] = {}
        self._by_meaning = False
        self._retry_at = 0.0
        self._repeats = 0
        self.fault = ""
        """Why the last process failed, with the fix."""

    def is_working(self) -> bool:
        self.reap()
        return self._running is not None

    def reap(self) -> None:
        if self._running and (status := self._running.process.poll()) is not None:
            last_line = self._running.last_words().rpartition("\n")[2]
            self.stop()
            if status:
                ended = msg("Indexing ended with status {status}.", status)
                self._fail(last_line if status > 0 and last_line else ended)

    def request(self, profiles: Sequence[Profile], by_meaning: bool) -> None:
        """See that these get indexed, unless an attempt has just failed."""
        job = {profile.key: profile for profile in profiles}
        if self.is_working():
            if job.keys() <= self._job.keys() and by_meaning <= self._by_meaning:
                return
            # What is new goes first, so that an edited skill does not wait behind thousands.
            job = {key: profile for key, profile in job.items() if key not in self._job} | self._job
            by_meaning |= self._by_meaning
            self.stop()
        if time.monotonic() >= self._retry_at:
            self._repeats = self._repeats + 1 if job == self._job else 0
            if self._repeats > _MAX_REPEATS:
                self._fail(msg("What is indexed in {cache} cannot be read back. Fix: Delete that folder.", self._cache))
                return
            self._job, self._by_meaning, self.fault = job, by_meaning, ""
            order = {"cache": str(self._cache), "profiles": list(job.values()), "byMeaning": by_meaning}
            try:
                self._running = Child.start("skillseam.skills.ranking.indexing", order)
            except OSError as fault:
                self._fail(msg("Indexing cannot start: {strerror}.", reason_of(fault)))

    def stop(self) -> None:
        if self._running:
            child, self._running = self._running, None
            child.kill()
            child.close()

    def _fail(self, fault: str) -> None:
        self.fault, self._repeats, self._retry_at = fault, 0, time.monotonic() + RETRY_SECONDS
