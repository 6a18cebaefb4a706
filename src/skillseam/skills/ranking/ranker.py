"""The ranker that the planner uses."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skillseam.protocol.capability import Capability
from skillseam.seams.ports import Ranking

if TYPE_CHECKING:
    from skillseam.skills.ranking.engine import Engine

_POLL_SECONDS = 0.25


class SkillRanker:
    """Ranks by type, attachment, words and meaning. Its index is a file in the folder `cache`."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._engine: Engine | None = None
        self._starting = threading.Lock()

    async def rank(
        self, text: str, file_names: Sequence[str], skills: Sequence[Capability], limit: int, *, by_meaning: bool = True
    ) -> Ranking:
        if not skills or limit <= 0:
            return Ranking([])
        return await asyncio.to_thread(lambda: self._started().rank(text, file_names, skills, limit, by_meaning))

    async def wait_until_ready(self, skills: Sequence[Capability]) -> None:
        if not skills:
            return
        while await asyncio.to_thread(lambda: self._started().keep_indexing(skills)):
            await asyncio.sleep(_POLL_SECONDS)

    async def aclose(self) -> None:
        """Stop indexing. What is done so far is saved, and the next ranker goes on from there."""
        if self._engine:
            await asyncio.to_thread(self._engine.close)

    def _started(self) -> "Engine":
        with self._starting:
            if self._engine is None:
                from skillseam.skills.ranking.engine import Engine

                self._engine = Engine(self._cache)
            return self._engine
