"""A step of the scripted model that the test holds back."""

import asyncio

from skillseam import Text


class Gate:
    """A step that says its text only once the test opens it."""

    def __init__(self, text="Done."):
        self.reached, self.open = asyncio.Event(), asyncio.Event()
        self.text, self.cancelled = text, False

    async def __call__(self, request):
        self.reached.set()
        try:
            await self.open.wait()
        except asyncio.CancelledError:
            self.cancelled = True
            raise
        yield Text(self.text)
