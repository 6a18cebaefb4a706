"""`skillseam serve`: the page and the API."""

from __future__ import annotations

import logging
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import Model
from skillseam.cli.service import run_service
from skillseam.cli.terminal import print_warning

if TYPE_CHECKING:
    from skillseam.conversations.dispatch import Dispatcher
    from skillseam.runtime import Runtime


def serve(
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, metavar="N", help="By default 8765, or the next free one.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    model: Model = None,
) -> None:
    """Serve the chat page and the API, and print a link that signs you in."""

    async def job(runtime: Runtime) -> int:
        from skillseam.server.guard import LOOPBACK_NAMES
        from skillseam.server.serving import Server

        server = Server(runtime, host, port, await _dispatcher(runtime))
        settings = runtime.settings
        link = server.tokens.link

        def announce() -> None:
            # Without a terminal this is a log. An operator who set a token or a team's key has another way in.
            shown = sys.stdout.isatty() or not (settings.token or settings.temporal_address)
            print(f"skillseam is ready. Open {server.url}{link.address if shown else '/'}", flush=True)
            if host not in LOOPBACK_NAMES:
                print_warning("other machines can connect, unencrypted. Put HTTPS in front of it.")
            print("Ctrl-C stops it; an open turn goes on at the next start.", file=sys.stderr)

        def offer_another() -> None:
            with suppress(OSError):  # The terminal may be gone.
                print(f"Signed in. A link works once; for another browser, open {server.url}{link.address}", flush=True)

        def log_ready() -> None:
            """Without the link, since whoever reads the logs is not to sign in."""
            logging.getLogger(__name__).info("ready", extra={"fields": {"url": server.url}})

        server.on_ready = log_ready if settings.log_format == "json" else announce
        if sys.stdout.isatty() and settings.log_format != "json":
            link.on_spent = offer_another
        await server.run_until_stopped()
        return common.EXIT_INTERRUPTED if server.interrupted else 0

    run_service(job, model=model)


async def _dispatcher(runtime: Runtime) -> Dispatcher | None:

    if runtime.settings.temporal_address is None:
        return None
    client = await common.temporal_client(runtime)
    from skillseam.team.temporal.dispatcher import TemporalDispatcher

    return TemporalDispatcher(runtime.settings, runtime.stores, runtime.live, client)
