"""Adds up the signs that a skill suits a request, and says which ones it showed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skillseam.protocol.messages import joined, msg
from skillseam.protocol.planning import Candidate
from skillseam.skills.ranking.encoder import Vectors
from skillseam.skills.ranking.request import Request
from skillseam.skills.ranking.vectors import VectorIndex
from skillseam.skills.ranking.view import View
from skillseam.skills.ranking.word_index import Matches

# A point is about one standard deviation of closeness in meaning across a library.
MEANING_WEIGHT = 10
WORD_WEIGHT = 0.3
FILE_TYPE_POINTS = 1
SKILL_TYPE_POINTS = 1

_CLOSE_POINTS = 1
"""Meaning is a match when it puts a skill this far above the average one."""
_CLOSE_COSINE = 0.6
"""It is a match too at this cosine with the summary, for when all the skills are alike, or there is only one."""
_SHORT_REQUEST_WORDS = 12
_WORDS_SHOWN = 4
_OF_TYPE = {"document": msg("document skill"), "search": msg("search skill"), "browser": msg("browser skill")}


@dataclass(frozen=True)
class Meaning:
    points: NDArray[np.float64]
    is_close: NDArray[np.bool_]
    is_known: NDArray[np.bool_]


def compare_meaning(request: Vectors, summaries: VectorIndex, details: VectorIndex) -> Meaning:
    """Points are counted from the average skill. Until a skill has details, its summary stands in for them."""
    cosine, by_summary = np.zeros((2, len(summaries.present)))
    cosine[summaries.present] = summaries.similarity(request)
    by_summary[summaries.present] = cosine[summaries.present] - cosine[summaries.present].mean()
    by_details = 2 * by_summary  # Details are two parts: the opening and the keywords.
    if (known := details.present).any():
        similarity = details.similarity(request)
        by_details[known] = similarity - similarity.mean() + by_details[known].mean()
    points = MEANING_WEIGHT * (by_summary + by_details)
    return Meaning(points, (points >= _CLOSE_POINTS) | (cosine >= _CLOSE_COSINE), summaries.present)


def best_candidates(request: Request, view: View, meaning: Meaning | None, limit: int) -> list[Candidate]:
    skills, matches = view.skills, view.words.match(request.words)
    # Without the damping, the many words of a pasted text would drown every other sign.
    damping = (_SHORT_REQUEST_WORDS / max(len(request.words), _SHORT_REQUEST_WORDS)) ** 0.5
    by_words = WORD_WEIGHT * damping * np.bincount(matches.skill, matches.score, len(skills))
    reads_file = view.having(request.file_types)
    has_type = view.having([request.skill_type] if request.skill_type else [])
    if request.skill_type == "document":
        has_type &= reads_file
    scores = by_words + FILE_TYPE_POINTS * reads_file + SKILL_TYPE_POINTS * has_type
    matched = scores > 0
    if meaning:
        # Shared words mostly come with closeness, so they count again for a skill whose closeness is not yet known.
        scores += np.where(meaning.is_known, meaning.points, by_words)
        matched |= meaning.is_close

    def candidate(place: int) -> Candidate:
        skill, reasons = skills[place], []
        if reads_file[place]:
            types = sorted(request.file_types.intersection(skill.supported_file_types))
            reasons.append(msg("reads {types}", ", ".join(types)))
        if has_type[place]:
            reasons.append(_OF_TYPE[skill.skill_type])
        if by_words[place]:
            reasons.append(msg("words: {best_words}", ", ".join(_best_words(request, matches, place))))
        if meaning and meaning.is_close[place]:
            reasons.append(msg("close in meaning"))
        score = round(float(scores[place]), 3)
        return Candidate(skill_key=skill.skill_key, path=skill.path, score=score, why=joined("; ", reasons))

    # Stable, so that of two copies of a skill the nearer comes first.
    order = np.argsort(-scores.round(3), kind="stable")
    return [candidate(place) for place in order[matched[order]][:limit]]


def _best_words(request: Request, matches: Matches, place: int) -> list[str]:
    own = slice(*np.searchsorted(matches.skill, [place, place + 1]))
    best = matches.word[own][np.argsort(-matches.score[own], kind="stable")]
    return [request.words[word] for word in best[:_WORDS_SHOWN]]
