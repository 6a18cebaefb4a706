"""The index of one set of skills, in memory."""

import operator
import time
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from skillseam.protocol.capability import Capability
from skillseam.skills.ranking.profile import Profile
from skillseam.skills.ranking.store import Store
from skillseam.skills.ranking.vectors import VectorIndex
from skillseam.skills.ranking.word_index import WORDS, WordIndex, word_entry

READING_SECONDS = 1.0
"""Processor time that a turn spends on new skills' instructions. The indexing process reads the rest."""

Entries = dict[str, bytes]


class View:
    def __init__(self, skills: Sequence[Capability], store: Store, previous: "View | None") -> None:
        self.skills = tuple(skills)
        self._store = store
        self.profiles = [Profile.of(skill) for skill in skills]
        self._keys = [profile.key for profile in self.profiles]
        # Most changes are to one skill, so nearly all of the previous view still holds.
        inherited = previous._entries if previous else {}
        self._entries: dict[str, Entries] = {kind: self._own(held) for kind, held in inherited.items()}
        self._stand_ins: Entries = self._own(previous._stand_ins) if previous else {}
        """Word entries of the summary alone, for skills whose instructions are not read yet."""
        self._vectors: dict[str, VectorIndex] = {}
        self._complete: set[str] = set()
        self._by_type: dict[str, list[int]] = {}
        for place, skill in enumerate(skills):
            for name in (skill.skill_type, *skill.supported_file_types):
                self._by_type.setdefault(name, []).append(place)
        self._load(WORDS)
        self._read_new_skills()
        self.words = self._index_words()

    def shows(self, skills: Sequence[Capability]) -> bool:
        return len(skills) == len(self.skills) and all(map(operator.is_, skills, self.skills))

    def having(self, types: Iterable[str]) -> NDArray[np.bool_]:
        """Which skills have one of these skill types or file types."""
        found = np.zeros(len(self.skills), np.bool_)
        for name in types:
            found[self._by_type.get(name, [])] = True
        return found

    def load(self, *kinds: str) -> list[Profile]:
        """Take up the entries saved since the last look. Returns the skills that still lack one."""
        if self._complete.issuperset(kinds):
            return []
        for kind in filter(self._load, kinds):
            if kind == WORDS:
                self.words = self._index_words()
            self._vectors.pop(kind, None)
        if not (lacking := self._lacking(*kinds)):
            self._complete.update(kinds)
        return lacking

    def vectors(self, kind: str) -> VectorIndex:
        if kind not in self._vectors:
            self._vectors[kind] = VectorIndex([self._entries[kind].get(key) for key in self._keys])
        return self._vectors[kind]

    def _lacking(self, *kinds: str) -> list[Profile]:
        held = set(self._keys).intersection(*(self._entries[kind] for kind in kinds))
        return [profile for profile in self.profiles if profile.key not in held]

    def _own(self, entries: Entries) -> Entries:
        return {key: entries[key] for key in self._keys if key in entries}

    def _load(self, kind: str) -> bool:
        held = self._entries.setdefault(kind, {})
        found = self._store.get(kind, [key for key in self._keys if key not in held])
        held.update(found)
        return bool(found)

    def _read_new_skills(self) -> None:
        deadline = time.thread_time() + READING_SECONDS
        read = {}
        for profile in self._lacking(WORDS):
            if time.thread_time() < deadline:
                read[profile.key] = word_entry(profile, profile.read_body())
            elif profile.key not in self._stand_ins:
                self._stand_ins[profile.key] = word_entry(profile, "")
        self._entries[WORDS].update(read)
        self._store.put(WORDS, read)

    def _index_words(self) -> WordIndex:
        entries = self._stand_ins | self._entries[WORDS]
        return WordIndex([entries[key] for key in self._keys])
