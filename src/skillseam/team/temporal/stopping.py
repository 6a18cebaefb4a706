"""How a worker takes a signal. SIGTERM lets its turns run on; Ctrl-C or a second signal hands them over at once."""

import asyncio
import logging
import signal
from typing import Self

from skillseam.conversations.turns import Turns
from skillseam.observing.health import Readiness
from skillseam.system.tasks import stop

_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger(__name__)


class Stopping:
    def __init__(self, turns: Turns, readiness: Readiness) -> None:
        self._turns, self._readiness = turns, readiness
        self._hurry = asyncio.Event()
        self.told = asyncio.Event()
        self.interrupted = False

    async def __aenter__(self) -> Self:
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, self._heard, number)
        self._hurrying = asyncio.create_task(self._hand_over())
        return self

    async def __aexit__(self, *_: object) -> None:
        await stop([self._hurrying])
        for number in _SIGNALS:
            asyncio.get_running_loop().remove_signal_handler(number)

    def _heard(self, number: int) -> None:
        self.interrupted |= number == signal.SIGINT
        if self.interrupted or self.told.is_set():
            self._hurry.set()
        else:
            log.info("draining")
        self._readiness.draining = True
        self.told.set()

    async def _hand_over(self) -> None:
        await self._hurry.wait()
        while True:  # A turn that was on its way here may still arrive.
            await stop(self._turns.running)
            await asyncio.sleep(0.1)
