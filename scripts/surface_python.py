"""The Python names that are public, with their members and signatures."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import product
from pydantic import BaseModel

import skillseam
from skillseam.protocol.model import Message
from skillseam.protocol.permission import Ask
from skillseam.seams.adapters import TypeAdapter
from skillseam.seams.ports import Grants, Secrets
from skillseam.seams.workspace import Workspace
from skillseam.store.conversations import ConversationInfo
from skillseam.tools.changes.undo import UndoReport

Verbs = dict[str, dict[str, list[str]]]
"""By verb, then by name, the types."""

REACHED = (Ask, ConversationInfo, Grants, Message, Secrets, TypeAdapter, UndoReport, Workspace)
"""Public calls give or take these. Their members are promised, and their names are not."""
ONLY_READ = (*REACHED, skillseam.Conversation)
IMPLEMENTED = (skillseam.SeamProvider, skillseam.ToolService, skillseam.SkillService, skillseam.LLMService, TypeAdapter)

OPTIONAL = {
    "SeamProvider": "is_available aclose",
    "ToolService": "apply_policy runs_alone",
    "SkillService": "apply_policy preflight",
}
"""Members that a provider may have, which are found by name."""

OUR_OWN = {
    "Ask": "view details remedies",
    "BuiltinToolService": "resolves_masks",
    "CallContext": "turn events tools skills masker on_status depth",
    "Capability": "needs_of",
    "Grants": "grant withheld",
    "Message": "replay",
    "Permission": "written",
    "SeamIntegration": "check_needs freeze_skills freeze_tools get_llm_service get_prompt_sections prepare_tools "
    "get_guides register_guides register_selection selects_tool tool_patterns",
    "SeamProviderRegistry": "everywhere",
    "Secrets": "masker also_mask",
    "SkillseamError": "remedies",
    "ToolResult": "blocked from_error",
    "Workspace": "private state outputs pictures",
}
"""Members and arguments with no underscore that are there for our other modules, and are not promised."""


def python_surface() -> Iterator[tuple[str, Verbs]]:
    for name in skillseam.__all__:
        value = getattr(skillseam, name)
        if inspect.isclass(value):
            yield from _class(f"python {name}", value)
        else:
            yield (f"python {name}()", _call(value)) if inspect.isfunction(value) else (f"python {name}", {})
    for value in REACHED:
        yield from _class(f"python ({value.__name__})", value)


def _class(subject: str, cls: type) -> Iterator[tuple[str, Verbs]]:
    hidden = OUR_OWN.get(cls.__name__, "").split()
    members = {name: value for name, value in _members(cls) if not name.startswith("_") and name not in hidden}
    methods = {name: getattr(cls, name) for name, value in members.items() if _is_method(value)}
    readable = _plain(name for name in members if name not in methods)
    protocols = _plain(name for name in ("__aenter__", "__fspath__") if hasattr(cls, name))
    if cls in IMPLEMENTED:
        wanted = OPTIONAL.get(cls.__name__, "").split()
        optional = [name for name in wanted if any(f'"{name}"' in text for text in product.sources())]
        yield subject, {"takes": _plain([*members, *optional]), "needs": _plain(members)}
    else:
        is_error = _plain(["Exception"] if issubclass(cls, Exception) else [])
        made = {} if cls in ONLY_READ else _constructor(cls, hidden)
        yield subject, made | {"is": protocols | is_error, "gives": readable}
    for name, method in methods.items():
        verbs = _call(method)
        if cls in IMPLEMENTED:  # We call these, so a provider must take every argument.
            verbs["needs"] = _plain(verbs["takes"])
        yield f"{subject}.{name}(){_manner(method)}", verbs


def _members(cls: type) -> Iterator[tuple[str, object]]:
    if issubclass(cls, BaseModel):
        yield from dict.fromkeys(cls.model_fields).items()
    for base in (base for base in reversed(cls.__mro__) if base.__module__.startswith("skillseam.")):
        yield from dict.fromkeys(inspect.get_annotations(base)).items()
        yield from ((name, value) for name, value in vars(base).items() if name != "model_config")
        if inspect.isfunction(init := vars(base).get("__init__")) and not dataclasses.is_dataclass(base):
            yield from dict.fromkeys(re.findall(r"\bself\.(\w+)(?::.*)? = ", inspect.getsource(init))).items()


def _is_method(value: object) -> bool:
    return not isinstance(value, property | cached_property) and inspect.isroutine(value)


def _constructor(cls: type, hidden: list[str]) -> Verbs:
    if not issubclass(cls, BaseModel):
        return _call(cls.__init__, hidden) if inspect.isfunction(cls.__init__) else {}
    fields = cls.model_fields
    return {"takes": _plain(fields), "needs": _plain(name for name, one in fields.items() if one.is_required())}


def _call(function: Callable[..., Any], hidden: list[str] | None = None) -> Verbs:
    verbs: Verbs = {"takes": {}, "needs": {}, "defaults": {}}
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(given, 1):
        if one.name in (hidden or ()):
            continue
        is_rest = one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        name = "**" if one.kind == one.VAR_KEYWORD else "*" if is_rest else one.name
        verbs["takes"][name] = [str(place)] if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD) else []
        if one.default is one.empty and not is_rest:
            verbs["needs"][one.name] = []
        elif isinstance(one.default, bool | int | str) and one.default != "":
            verbs["defaults"][f"{one.name}={one.default!r}"] = []
    return verbs


def _manner(function: Callable[..., Any]) -> str:
    if inspect.isasyncgenfunction(function):
        return ", an async iterator"
    return ", async" if inspect.iscoroutinefunction(function) else ""


def _plain(names: Iterable[str]) -> dict[str, list[str]]:
    return {name: [] for name in names}
