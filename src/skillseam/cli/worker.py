"""`skillseam worker`: runs turns for the servers."""

from __future__ import annotations

import logging
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.service import run_service

if TYPE_CHECKING:
    from skillseam.runtime import Runtime


def worker(
    turns: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many turns to run at once.")] = 50,
    port: Annotated[int | None, typer.Option(min=0, max=65_535, metavar="N", help="Answer /healthz here.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address for --port.")] = "127.0.0.1",
) -> None:
    """Run turns for a team's servers, through Temporal."""

    async def job(runtime: Runtime) -> int:
        from skillseam.observing.health import Readiness
        from skillseam.server.chores import worker_chores

        settings, url = runtime.settings, None
        client = await common.temporal_client(runtime)
        from skillseam.team.temporal.connection import check
        from skillseam.team.temporal.dispatcher import TemporalDispatcher
        from skillseam.team.temporal.stopping import Stopping
        from skillseam.team.temporal.worker import make_worker

        served = runtime.host(TemporalDispatcher(settings, runtime.stores, runtime.live, client))
        readiness = Readiness(runtime.stores, partial(check, settings, client))
        async with AsyncExitStack() as held:
            if port is not None:
                from skillseam.server.serving import serving_probes

                url = f"http://{host}:{await held.enter_async_context(serving_probes(readiness, host, port))}"
            await held.enter_async_context(worker_chores(runtime))
            stopping = await held.enter_async_context(Stopping(runtime.turns, readiness))
            await held.enter_async_context(make_worker(settings, served, client, turns))
            if settings.log_format == "json":
                logging.getLogger(__name__).info("ready", extra={"fields": {"turns": turns, "url": url}})
            else:
                probes = f" It answers {url}/healthz." if url else ""
                print(f"The worker is ready, for {turns} turns at once.{probes}", flush=True)
            await stopping.told.wait()
        return common.EXIT_INTERRUPTED if stopping.interrupted else 0

    run_service(job)
