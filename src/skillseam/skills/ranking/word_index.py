"""BM25 over a skill's summary and instructions."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skillseam.readers.terms import frequency, rarity, saturated, stem, words
from skillseam.skills.ranking.profile import SUMMARY_WEIGHT, Profile

WORDS = "words"
"""The kind under which the store keeps entries."""

_POSTING = np.dtype([("term", "<u4"), ("weight", "<f2")])
_BLOCK = 2**16
"""Postings scanned at a time, so that the work stays in the processor's cache."""
_SATURATION = 2
_LENGTH_EFFECT = 0.75
# Fixed, and not the library's averages, so that an entry depends on its own skill alone.
_USUAL_SUMMARY_WORDS = 25
_USUAL_BODY_WORDS = 600
_UNSEEN_SKILLS = 99
"""Counted as if they lacked the word, or among three skills no word would seem rare."""


def word_entry(profile: Profile, body: str) -> bytes:
    frequencies: dict[str, float] = {}
    fields = ((profile.summary_words(), SUMMARY_WEIGHT, _USUAL_SUMMARY_WORDS), (words(body), 1, _USUAL_BODY_WORDS))
    for found, weight, usual_length in fields:
        each = frequency(weight, len(found) / usual_length, _LENGTH_EFFECT)
        for term, count in Counter(map(stem, found)).items():
            frequencies[term] = frequencies.get(term, 0) + count * each
    postings = [(_code(term), saturated(times, _SATURATION)) for term, times in frequencies.items()]
    return np.array(postings, _POSTING).tobytes()


def _code(term: str) -> int:
    return zlib.crc32(term.encode())


@dataclass(frozen=True)
class Matches:
    """One item for each word that a skill shares with the request, in the skills' order."""

    skill: NDArray[np.intp]
    word: NDArray[np.intp]
    score: NDArray[np.float64]


class WordIndex:
    """Every entry end to end. One scan is quick enough, and nothing has to be inverted when the skills change."""

    def __init__(self, entries: Sequence[bytes]) -> None:
        self._postings = np.frombuffer(b"".join(entries), _POSTING)
        short_codes = self._postings["term"].astype(np.uint16)
        self._short_codes = np.array_split(short_codes, len(short_codes) // _BLOCK + 1)
        self._ends = np.cumsum([len(entry) // _POSTING.itemsize for entry in entries])

    def match(self, wanted: Sequence[str]) -> Matches:
        """The words must have distinct stems."""
        codes = np.array([_code(stem(word)) for word in wanted], np.uint32)
        sieve = np.zeros(2**16, np.bool_)
        sieve[codes.astype(np.uint16)] = True
        places = np.flatnonzero(np.concatenate([sieve.take(block) for block in self._short_codes]))
        places = places[np.isin(self._postings["term"][places], codes)]
        order = np.argsort(codes)
        word = order[np.searchsorted(codes[order], self._postings["term"][places])]
        holders = np.bincount(word, minlength=len(codes))
        worth = np.array([rarity(count, len(self._ends) + _UNSEEN_SKILLS) for count in holders])
        skill = np.searchsorted(self._ends, places, side="right")
        return Matches(skill, word, worth[word] * self._postings["weight"][places])
