"""The base of every shape that is stored or sent: snake_case in Python, camelCase in JSON."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, WrapValidator
from pydantic.alias_generators import to_camel

from skillseam.protocol.messages import Msg

JsonObject = dict[str, Any]
Prose = Annotated[str, WrapValidator(lambda text, check: text if isinstance(text, Msg) else check(text))]
"""A field that may hold a message. A `str` field would keep only its English."""


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True, defer_build=True
    )

    def to_json(self) -> JsonObject:
        return self.model_dump(mode="json")
