"""A skill's meaning as two vectors: that of its summary, which is quick to make, and that of its details."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skillseam.skills.ranking.encoder import WIDTH, Encoder, Vectors, unit
from skillseam.skills.ranking.profile import Profile, keywords, opening_passages, prose_of

_KEYWORD_WEIGHT = 3
"""Means of single words lie about three times closer together than sentences do. This evens them out."""
_REMEMBERED_WORDS = 50_000


@dataclass(frozen=True)
class Model:
    """One revision of the embedding model on disk, and the kinds under which the store keeps its vectors."""

    folder: Path

    @property
    def summaries(self) -> str:
        return f"summary {self.folder.name}"

    @property
    def details(self) -> str:
        return f"details {self.folder.name}"


class Embedder:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._words: dict[str, Vectors] = {}

    def summary(self, profile: Profile) -> bytes:
        return pack(self._encoder.embed([profile.summary])[0])

    def details(self, profile: Profile) -> bytes:
        """The opening of the instructions, and the keywords of the whole, which carry across languages best."""
        prose = prose_of(profile.read_body())
        opening = unit(self._encoder.embed(opening_passages(prose) or [profile.summary]).mean(0))
        weights = keywords(profile, prose) or {profile.summary: 1.0}
        if len(self._words) > _REMEMBERED_WORDS:
            self._words.clear()
        if new := [word for word in weights if word not in self._words]:
            self._words.update(zip(new, self._encoder.embed(new), strict=True))
        topic = unit(np.sum([self._words[word] * weight for word, weight in weights.items()], axis=0))
        return pack(opening + _KEYWORD_WEIGHT * topic)


def pack(vector: Vectors) -> bytes:
    return vector.astype("<f4").tobytes()


class VectorIndex:
    """The vectors of one kind, for those skills that have one so far."""

    def __init__(self, entries: Sequence[bytes | None]) -> None:
        self.present: NDArray[np.bool_] = np.array([entry is not None for entry in entries], np.bool_)
        self._vectors = np.frombuffer(b"".join(filter(None, entries)), "<f4").reshape(-1, WIDTH)

    def similarity(self, request: Vectors) -> Vectors:
        """One figure for each skill that is present."""
        # Not `@`, whose threads cost more than they save here.
        similarity: Vectors = np.einsum("ij,j->i", self._vectors, request)
        return similarity
