"""The ranker that the planner uses."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.protocol.planning import Candidate
from skillseam.seams.ports import Ranking
from skillseam.skills.ranking.words import terms


class SkillRanker:
    def __init__(self, cache: Path) -> None:
        self._cache = cache

    async def rank(
        self, text: str, file_names: Sequence[str], skills: Sequence[Capability], limit: int, *, by_meaning: bool = True
    ) -> Ranking:
        return Ranking((await asyncio.to_thread(_by_words, text, file_names, skills))[:limit])

    async def wait_until_ready(self, skills: Sequence[Capability]) -> None:
        return

    async def aclose(self) -> None:
        return


def _by_words(text: str, file_names: Sequence[str], skills: Sequence[Capability]) -> list[Candidate]:
    wanted, types = set(terms(text)), {Path(name).suffix.lower() for name in file_names}
    matches = [wanted.intersection(terms(" ".join([s.skill_key, s.description, *s.trigger_hints]))) for s in skills]
    spread = Counter(term for matched in matches for term in matched)
    candidates = []
    for skill, matched in zip(skills, matches, strict=True):
        score = sum(math.log(1 + len(skills) / spread[term]) for term in matched)
        reasons = [f"words: {', '.join(sorted(matched))}"] if matched else []
        if fitting := types.intersection(skill.supported_file_types):
            score += 4 if skill.skill_type == "document" else 2
            reasons.append(f"reads {', '.join(sorted(fitting))}")
        if reasons:
            candidates.append(
                Candidate(skill_key=skill.skill_key, path=skill.path, score=score, why="; ".join(reasons))
            )
    return sorted(candidates, key=lambda candidate: -candidate.score)
