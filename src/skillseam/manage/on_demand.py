"""What only a server needs is made on first use, and then kept with the runtime's resources."""

from collections.abc import Callable
from typing import TypeVar

from skillseam.protocol.errors import SkillseamError
from skillseam.seams.resources import Resources, Token

T = TypeVar("T")


def on_demand(resources: Resources, token: Token[T], make: Callable[[Resources], T]) -> T:
    try:
        return resources.use(token)
    except SkillseamError:
        resources.provide(token, make(resources))
        return resources.use(token)
