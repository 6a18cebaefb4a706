import asyncio
from contextlib import suppress

from skillseam.system.tasks import stop


async def test_a_task_that_is_stopped_while_its_own_timeout_fires_still_ends():
    timed_out, stopping = asyncio.Event(), asyncio.Event()

    async def patient():
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                try:
                    await asyncio.Event().wait()
                finally:
                    timed_out.set()
                    await stopping.wait()
        await asyncio.Event().wait()

    task = asyncio.create_task(patient())
    await timed_out.wait()
    stopping.set()
    async with asyncio.timeout(30):
        await stop([task])
    assert task.cancelled()


async def test_a_slow_clean_up_is_not_interrupted():
    started, cleaned, looks = asyncio.Event(), asyncio.Event(), asyncio.Semaphore(0)

    class Watched(asyncio.Task):
        def cancelling(self):
            looks.release()
            return super().cancelling()

    async def tidy():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            for _ in range(4):  # Until both have come back to it.
                await looks.acquire()
            cleaned.set()

    task = Watched(tidy())
    await started.wait()
    await asyncio.gather(stop([task]), stop([task]))
    assert cleaned.is_set()
