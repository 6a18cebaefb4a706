"""Ranks with whatever the index holds now, and has the rest built. Its methods block, so they run in a thread."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.seams.ports import Ranking
from skillseam.skills.ranking.encoder import Encoder
from skillseam.skills.ranking.profile import Profile
from skillseam.skills.ranking.request import read_request
from skillseam.skills.ranking.scoring import Meaning, best_candidates, compare_meaning
from skillseam.skills.ranking.store import Store
from skillseam.skills.ranking.vectors import Embedder, Model
from skillseam.skills.ranking.view import View
from skillseam.skills.ranking.word_index import WORDS
from skillseam.system.child import Child

_KEPT_VIEWS = 3
"""Agents with different skills take turns."""
_EMBEDDED_IN_TURN = 3
"""So few new skills are quick to embed, and one that the user has just added should be found at once."""
RETRY_SECONDS = 300
_MAX_REPEATS = 3


class Engine:
    def __init__(self, cache: Path) -> None:
        self._store = Store(cache)
        self._indexer = Indexer(cache)
        self._views: deque[View] = deque(maxlen=_KEPT_VIEWS)
        self._model: Model | None = None
        self._encoder: Encoder | None = None
        self._lock = threading.Lock()
        self._closed = False

    def rank(
        self, text: str, file_names: Sequence[str], skills: Sequence[Capability], limit: int, by_meaning: bool
    ) -> Ranking:
        request = read_request(text, file_names)
        with self._lock:
            view = self._view(skills)
            self._index(self._catch_up(view, by_meaning), by_meaning)
            meaning = self._meaning(request.text, view) if by_meaning and request.text else None
            candidates = best_candidates(request, view, meaning, limit)
            return Ranking(candidates, self._note(view) if by_meaning else "")

    def keep_indexing(self, skills: Sequence[Capability]) -> bool:
        """Whether these skills are still being worked on."""
        with self._lock:
            pending = self._catch_up(self._view(skills), by_meaning=True)
            self._index(pending, by_meaning=True)
            return bool(pending) and self._indexer.is_working()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._indexer.stop()
            self._views.clear()
            self._model = self._encoder = None

    def _view(self, skills: Sequence[Capability]) -> View:
        view = next((view for view in self._views if view.shows(skills)), None)
        if view is None:
            view = View(skills, self._store, self._views[-1] if self._views else None)
        else:
            self._views.remove(view)
        self._views.append(view)
        return view

    def _catch_up(self, view: View, by_meaning: bool) -> Sequence[Profile]:
        """Take up what has been indexed since the last call. Returns the skills that still lack something."""
        if not by_meaning:
            return view.load(WORDS)
        folder = self._store.recall("model")
        if folder and (model := Model(Path(folder))) != self._model:
            # If the files are gone or damaged, the indexing process fetches them or says why it cannot.
            with suppress(SkillseamError):
                self._encoder, self._model = Encoder(model.folder, self._store), model
        if not (self._model and self._encoder):
            view.load(WORDS)
            return view.profiles
        if len(new := view.load(self._model.summaries)) <= _EMBEDDED_IN_TURN:
            summary = Embedder(self._encoder).summary
            self._store.put(self._model.summaries, {profile.key: summary(profile) for profile in new})
        return view.load(WORDS, self._model.summaries, self._model.details)

    def _index(self, pending: Sequence[Profile], by_meaning: bool) -> None:
        if pending and not self._closed:
            self._indexer.request(pending, by_meaning)
        else:
            self._indexer.reap()

    def _meaning(self, text: str, view: View) -> Meaning | None:
        if not (self._model and self._encoder and view.vectors(self._model.summaries).present.any()):
            return None
        request = self._encoder.embed([text])[0]
        return compare_meaning(request, view.vectors(self._model.summaries), view.vectors(self._model.details))

    def _note(self, view: View) -> str:
        known = int(view.vectors(self._model.summaries).present.sum()) if self._model else 0
        if known == len(view.skills):
            return ""
        total, why = len(view.skills), self._indexer.fault or self._progress()
        if known:
            return msg("{n:,} of {total:,} skills were ranked by words alone. {why}", total - known, total, why)
        return msg("Skills were ranked by words alone. {why}", why)

    def _progress(self) -> str:
        if self._model:
            return msg("Their meaning is being indexed.")
        # A one-shot command may end before its own attempt fails, so it tells of the one before.
        if earlier := self._store.recall("fault"):
            return msg("At the last attempt: {earlier}", earlier)
        return msg("The embedding model is not ready yet.")


class Indexer:
    """Watches the indexing process. Unlike a thread, it never holds up the event loop, and ends when it is told to."""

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
