"""What `serve` and `worker` share: one log for all that the process says."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from skillseam.cli import common
from skillseam.cli.terminal import print_error

if TYPE_CHECKING:
    from skillseam.protocol.errors import ErrorInfo
    from skillseam.runtime import Runtime

log = logging.getLogger(__name__)


def run_service(job: Callable[[Runtime], Awaitable[int | None]], **runtime_options: Any) -> None:
    from skillseam.observing.logs import ServiceLog
    from skillseam.observing.turns import telemetry
    from skillseam.protocol.errors import SkillseamError
    from skillseam.settings import load_settings

    as_json = False
    with suppress(SkillseamError):  # The runtime reads them again, and reports it.
        as_json = load_settings().log_format == "json"
    handler = ServiceLog(as_json=as_json, debug=log.isEnabledFor(logging.DEBUG))
    handler.install()
    telemetry()

    async def masking(runtime: Runtime) -> int | None:
        handler.masker = runtime.stores.secrets.masker(None)
        try:
            return await job(runtime)
        except (SkillseamError, OSError):
            raise
        except Exception:
            log.exception("Stopped by an unexpected fault.")
            return common.EXIT_FAILED

    def log_error(error: ErrorInfo) -> None:
        log.error("%s", error, extra={"fields": {"code": error.code}})

    common.run(masking, on_error=log_error if as_json else print_error, **runtime_options)
