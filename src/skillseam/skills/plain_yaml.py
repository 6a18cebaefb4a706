"""YAML as plain data: strings, lists and maps. No tag builds an object, and `no` or `1.10` stay as written."""

import re
from typing import Any

import yaml

from skillseam.protocol.messages import msg

MAX_DEPTH = 32
MAX_NODES = 20_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SURROGATE_PAIR = re.compile(r"\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.I)
_NULLS = ("", "~", "null", "Null", "NULL")


class YamlError(ValueError):
    pass


def load_yaml(text: str) -> Any:
    """Built from events, so that deep nesting or an alias bomb is refused before it costs anything."""
    # JSON spells an emoji as two escapes, which YAML rejects.
    text = _SURROGATE_PAIR.sub(lambda pair: bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"), text)
    try:
        return _build(yaml.parse(text, Loader=_LOADER))
    except yaml.MarkedYAMLError as fault:
        line = msg(" on line {line}", fault.problem_mark.line + 1) if fault.problem_mark else ""
        raise YamlError(msg("{problem}{line}", fault.problem, line)) from None
    except (yaml.YAMLError, UnicodeError) as fault:
        raise YamlError(str(fault).partition("\n")[0]) from None


def _build(events: Any) -> Any:
    open_nodes: list[tuple[list[Any], str | None, int]] = [([], None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    nodes = 0
    for event in events:
        anchor, before = getattr(event, "anchor", None), nodes
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append(([], anchor, nodes))
            if len(open_nodes) > MAX_DEPTH:
                raise YamlError(msg("it nests more than {max_depth} deep", MAX_DEPTH))
            continue
        if isinstance(event, yaml.ScalarEvent):
            value: Any = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.CollectionEndEvent):
            items, anchor, before = open_nodes.pop()
            value = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
        elif isinstance(event, yaml.AliasEvent):
            if anchor not in anchors:
                raise YamlError(msg("*{anchor} on line {line} refers to nothing", anchor, event.start_mark.line + 1))  # type: ignore[union-attr]
            value, size = anchors[anchor]
            nodes += size
        else:
            continue
        nodes += 1
        if nodes > MAX_NODES:
            raise YamlError(msg("it has more than {max_nodes} values", MAX_NODES))
        if anchor:
            anchors[anchor] = (value, nodes - before)
        open_nodes[-1][0].append(value)
    return next((document for document in open_nodes[0][0] if document is not None), None)


def _mapping(items: list[Any]) -> dict[str, Any]:
    mapping = {str(key): value for key, value in zip(items[::2], items[1::2], strict=True)}
    merged = mapping.pop("<<", None)
    return merged | mapping if isinstance(merged, dict) else mapping
