"""Loads plugins: functions of `Resources`, found under one entry-point group."""

import logging
from importlib.metadata import entry_points

from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.seams.resources import Resources

GROUP = "skillseam.plugins"

log = logging.getLogger(__name__)


def load_plugins(resources: Resources) -> list[ErrorInfo]:
    """Ours load first, so that anyone's can build on them or replace them. One that fails harms no other."""
    faults = []
    for entry in sorted(entry_points(group=GROUP), key=lambda e: (not e.module.startswith("skillseam."), e.name)):
        try:
            entry.load()(resources)
        except Exception as fault:
            package = entry.dist.name if entry.dist else entry.module
            message = msg("The plugin {name} did not load: {name2}: {fault}.", entry.name, type(fault).__name__, fault)
            fix = msg("Update or remove {package}.", package)
            faults.append(ErrorInfo(kind="config", code="plugin_failed", message=message, fix=fix))
            log.warning("%s", faults[-1])
    return faults
