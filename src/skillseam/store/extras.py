"""A setting whose library is not installed gets the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg


@contextmanager
def team_extra(setting: str) -> Iterator[None]:
    try:
        yield
    except ImportError as fault:
        message = msg("The setting {setting} needs the package {name}, which is not installed.", setting, fault.name)
        fix = msg("In skillseam's folder, run `uv sync --inexact --extra team`, or `pip install '.[team]'`.")
        raise SkillseamError("config", "dependency_missing", message, fix) from None
