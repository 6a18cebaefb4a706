"""The way to Temporal. Its keys and certificates come from the usual TEMPORAL_ variables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.settings import Settings

CHECK_TIMEOUT = timedelta(seconds=5)


async def connect(settings: Settings) -> Client:
    if settings.temporal_address is None:
        fix = msg("Set temporal_address, such as localhost:7233. Without it, the server runs turns itself.")
        raise SkillseamError("config", "config_invalid", msg("No Temporal server is set."), fix)
    options = ClientConfig.load_client_connect_config(disable_file=True)
    options["target_host"] = settings.temporal_address
    with explained(settings):
        return await Client.connect(**options, runtime=_runtime())


async def check(settings: Settings, client: Client) -> None:
    with explained(settings):
        if not await client.service_client.check_health(timeout=CHECK_TIMEOUT):
            raise RuntimeError(msg("it is not serving"))


@cache
def _runtime() -> Runtime:
    """Temporal's core would write its lines to the terminal itself, in a form of its own."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio"), prepend_target_on_message=False)
    return Runtime(telemetry=TelemetryConfig(logging=replace(LoggingConfig.default, forwarding=forwarding)))


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError) as fault:
        why = one_line(str(fault), 200)
        message = msg("Temporal at {address} cannot be used: {fault}.", settings.temporal_address, why)
        fix = msg("Check temporal_address, the TEMPORAL_ variables, and that the server is running.")
        raise SkillseamError("config", "store_failed", message, fix, True) from None
