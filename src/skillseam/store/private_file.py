"""Has moved to `skillseam.system.atomic`."""

from skillseam.system.atomic import write_private

__all__ = ["write_private"]
