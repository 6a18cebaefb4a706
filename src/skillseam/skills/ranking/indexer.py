"""Starts and watches the indexing process.

A process, and not a thread, never holds up the event loop, prints nowhere, and ends at once when it is told to.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from skillseam.skills.ranking.profile import Profile

RETRY_SECONDS = 300
_MAX_REPEATS = 3


class Indexer:
    def __init__(self, cache: Path) -> None:
        self._cache = cache.absolute()
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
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
        if self._running and (status := self._running[0].poll()) is not None:
            log = self._running[1]
            log.seek(0)
            last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.stop()
            if status:
                self._fail(last_line if status > 0 and last_line else f"Indexing ended with status {status}.")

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
                self._fail(f"What is indexed in {self._cache} cannot be read back. Fix: Delete that folder.")
                return
            self._job, self._by_meaning, self.fault = job, by_meaning, ""
            try:
                self._start()
            except OSError as fault:
                self._fail(f"Indexing cannot start: {fault.strerror}.")

    def stop(self) -> None:
        if self._running:
            (process, log), self._running = self._running, None
            process.kill()
            process.wait()
            log.close()

    def _start(self) -> None:
        job = {
            "cache": str(self._cache),
            "parent": os.getpid(),
            "profiles": list(self._job.values()),
            "byMeaning": self._by_meaning,
        }
        with tempfile.TemporaryFile() as order:
            order.write(json.dumps(job).encode())
            order.seek(0)
            log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`.
            process = subprocess.Popen(
                # -P keeps the user's current folder off the import path.
                [sys.executable, "-P", "-m", "skillseam.skills.ranking.indexing"],
                stdin=order,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,  # Ctrl-C cancels a turn, not the index.
            )
        self._running = process, log

    def _fail(self, fault: str) -> None:
        self.fault, self._repeats, self._retry_at = fault, 0, time.monotonic() + RETRY_SECONDS
