"""Trying again after a fault that passes, for any wire format."""

import asyncio
import math
import random
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from email.utils import parsedate_to_datetime

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ModelChunk, Recovered

BACKOFF_SECONDS = (0.5, 1.5, 4.0)
MAX_WAIT_SECONDS = 60

Chunks = AsyncGenerator[ModelChunk, None]


class PassingFault(SkillseamError):
    """The same request may well succeed in a moment."""

    wait: float | None = None
    """The seconds that the server asked for."""


class Stall(PassingFault):
    """Retried only once, because each takes minutes to notice."""


async def with_retries(attempt: Callable[[], Chunks]) -> Chunks:
    """The notice of a retry voids whatever the failed attempt yielded, so no text is doubled."""
    stalled = False
    for backoff in (*BACKOFF_SECONDS, None):
        started = False
        try:
            async with aclosing(attempt()) as chunks:
                async for chunk in chunks:
                    started = True
                    yield chunk
            return
        except PassingFault as fault:
            if backoff is None or (fault.wait or 0) > MAX_WAIT_SECONDS or (stalled and isinstance(fault, Stall)):
                raise
            stalled = stalled or isinstance(fault, Stall)
            wait = backoff * random.uniform(0.75, 1.0) if fault.wait is None else fault.wait
            notice = fault.error.model_copy(update={"fix": f"Trying again in {math.ceil(wait)} s."})
        yield Recovered(notice, restart=started)
        await asyncio.sleep(wait)


def requested_wait(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * scale
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0.0)
    except (KeyError, ValueError):
        return None
