"""What nearly every command imports and builds. See `command.py`."""

import gc
from importlib.metadata import entry_points

import alembic.command  # noqa: F401
import sqlalchemy.dialects.sqlite  # noqa: F401

import skillseam.cli.main
import skillseam.runtime  # noqa: F401
from skillseam.protocol.shape import Shape


def _build(shape):
    shape.model_rebuild()
    for below in shape.__subclasses__():
        _build(below)


for plugin in entry_points(group="skillseam.plugins"):
    plugin.load()
_build(Shape)
gc.freeze()
