"""Checked readings of a manifest's values, which arrive as strings, lists and maps."""

import re
from collections.abc import Sequence
from typing import Any

from skillseam.protocol.messages import msg

TRUE, FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class ManifestError(ValueError):
    def __init__(self, reason: str, *keys: str) -> None:
        super().__init__(reason)
        self.keys = keys


def plain_key(key: str) -> str:
    """`fileTypes`, `file_types` and `file-types` are one key."""
    return re.sub(r"[-_ ]", "", key).lower()


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ManifestError(msg("it must be text"))
    return " ".join(value.split())


def boolean(value: Any) -> bool:
    if str(value).lower() not in TRUE + FALSE:
        raise ManifestError(msg("{value!r} is neither true nor false", value))
    return str(value).lower() in TRUE


def choice(value: Any, allowed: Sequence[str]) -> str:
    for option in allowed:
        if isinstance(value, str) and value.strip().lower() == option.lower():
            return option
    raise ManifestError(msg("{value!r} is not one of {allowed}", value, ", ".join(allowed) or msg("none")))


def items(value: Any, separator: str | None = ",") -> list[Any]:
    if value is None:
        raise ManifestError(msg("it has no value; write [] for none"))
    if isinstance(value, str) and separator:
        return [item.strip() for item in re.split(separator, value) if item.strip()]
    return value if isinstance(value, list) else [value]


def mapping(value: Any, allowed: Sequence[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ManifestError(msg("it must be a map of `key: value` lines"))
    for key in value:
        if allowed is not None and key not in allowed:
            raise ManifestError(msg("it is not one of {allowed}", ", ".join(allowed)), key)
    return value


def named(value: Any) -> dict[str, Any]:
    """A map by name, which may also be written as a list of maps that each have a `name`."""
    if not isinstance(value, list):
        return mapping(value)
    if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in value):
        raise ManifestError(msg("each item needs a `name`"))
    return {item["name"]: {key: part for key, part in item.items() if key != "name"} for item in value}
