"""A manifest's entrypoints. A template is split into arguments here, once, so no value ever meets a shell."""

import math
import re
import shlex
from pathlib import PurePosixPath
from typing import Any

from skillseam.protocol.capability import HTTP_METHODS, Entrypoint, Parameter
from skillseam.protocol.messages import msg
from skillseam.skills.infer.scripts import INTERPRETERS
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.manifest.values import ManifestError, boolean, choice, items, mapping, named, text
from skillseam.skills.paths import PLACEHOLDER

_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_SLOT = re.compile(r"\{([A-Za-z_][\w-]*)\}")
_KEY = re.compile(r"\$\{\w+\}")
_HEADER_OR_FIELD = re.compile(r"[\w-]+:|[^\s=]+=")
_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?>>?.*|<.*|\$\(.*|`.*")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""")
_TAKES_CODE = re.compile(r"(ba|z|da|k|fi)?sh|python[\d.]*|node|bun|deno|ruby|perl|php|pwsh|powershell|osascript")
_CODE_FLAG = re.compile(r"-[a-zA-Z]*[ce]|-[pr]|--eval|--print|-[Cc]ommand|eval")
_TYPES = ("string", "integer", "number", "boolean", "file")


def read_entrypoint(name: str, value: Any, skill: SkillSource) -> Entrypoint:
    if not _NAME.fullmatch(name):
        raise ManifestError(msg("a name holds only letters, digits, - and _"))
    keys = ("command", "description", "parameters")
    details = mapping(value, keys) if isinstance(value, dict) else {"command": value}
    parameters = []
    for key, written in named(details.get("parameters") or {}).items():
        try:
            parameters.append(_parameter(key, written))
        except ManifestError as fault:
            raise ManifestError(str(fault), "parameters", key, *fault.keys) from None
    try:
        command = _command(details.get("command"), skill)
        _check_slots(command, parameters)
    except ManifestError as fault:
        raise ManifestError(str(fault), "command") from None
    description = text(details["description"]) if details.get("description") else ""
    return Entrypoint(name=name, description=description, command=tuple(command), parameters=tuple(parameters))


def _parameter(name: str, written: Any) -> Parameter:
    if not _NAME.fullmatch(name) or name == "skillDir":
        raise ManifestError(msg("a name holds only letters, digits, - and _, and is not skillDir"))
    keys = ("type", "description", "required", "default", "choices")
    details = mapping(written, keys) if isinstance(written, dict) else {"type": written or "string"}
    kind = choice(details.get("type", "string"), _TYPES)
    choices = [_typed(item, kind) for item in items(details.get("choices", []))]
    default = None if details.get("default") is None else _typed(details["default"], kind)
    if choices and default is not None and default not in choices:
        raise ManifestError(msg("{default!r} is not among its choices", default), "default")
    return Parameter.model_validate(
        {
            "name": name,
            "type": kind,
            "description": text(details["description"]) if details.get("description") else "",
            "required": boolean(details.get("required", default is None and kind != "boolean")),
            "default": default,
            "choices": choices,
        }
    )


def _typed(value: Any, kind: str) -> Any:
    if kind == "boolean":
        return boolean(value)
    try:
        if kind == "integer":
            return int(value)
        if kind == "number" and math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    if kind in ("integer", "number") or not isinstance(value, str):
        raise ManifestError(msg("{value!r} is not of the type {kind}", value, kind))
    return value


def _command(template: Any, skill: SkillSource) -> list[str]:
    if isinstance(template, str):
        template = template.replace("\\\n", " ").strip()
        unquoted = PLACEHOLDER.sub("", _QUOTED.sub("", template))
        if operator := next((w for w in unquoted.split() if _OPERATOR.fullmatch(w) or w.endswith(";")), None):
            message = msg("{operator!r} needs a shell, and a template runs without one; put it in a script", operator)
            raise ManifestError(message)
        try:
            template = shlex.split(PLACEHOLDER.sub("{skillDir}", template))
        except ValueError:
            raise ManifestError(msg("it has an unclosed quote")) from None
    if not isinstance(template, list) or not template:
        raise ManifestError(msg("it must be a command line, or a list of arguments"))
    command: list[str] = []
    for item in template:
        if isinstance(item, dict) and list(item.values()) == [None]:  # YAML reads a bare {name} as a map.
            item = f"{{{next(iter(item))}}}"
        if not isinstance(item, str) or "\0" in item:
            raise ManifestError(msg("the argument {item!r} is not text; put it in quotes", item))
        own = item.removeprefix("./")
        is_own = own in skill.files and (not command or "/" in own or PurePosixPath(own).suffix in INTERPRETERS)
        command.append(f"{{skillDir}}/{own}" if is_own else PLACEHOLDER.sub("{skillDir}", item))
    if command[0].startswith("{skillDir}/") and (interpreter := INTERPRETERS.get(PurePosixPath(command[0]).suffix)):
        return [*interpreter, *command]  # A zip file or a copy loses the right to execute.
    return command


def _check_slots(command: list[str], parameters: list[Parameter]) -> None:
    by_name = {parameter.name: parameter for parameter in parameters}
    if command[0] in HTTP_METHODS:
        command = [_KEY.sub("$", item) for item in command]
        if not re.match(r"https?://|\$", "".join(command[1:2])):
            raise ManifestError(msg("{command} must be followed by a whole address", command[0]))
        if stray := [item for item in command[2:] if not _HEADER_OR_FIELD.match(item)]:
            message = msg('{stray!r} is neither a header, as "Name: text", nor a field, as name=text', stray[0])
            raise ManifestError(message)
    slots = [[name for name in _SLOT.findall(item) if name != "skillDir"] for item in command]
    used = {name for names in slots for name in names}
    if unknown := sorted(used - by_name.keys()):
        raise ManifestError(msg("{{{unknown}}} is not among its `parameters`", unknown[0]))
    if unused := sorted(by_name.keys() - used):
        raise ManifestError(msg("it has no {{{unused}}} for the parameter of that name", unused[0]))
    if slots[0] or not command[0] or "=" in command[0]:
        raise ManifestError(msg("it must start with a program"))
    for index in range(1, len(command)):
        launcher = next((item for item in reversed(command[:index]) if not item.startswith("-")), "")
        is_code = _TAKES_CODE.fullmatch(PurePosixPath(launcher).name) and _CODE_FLAG.fullmatch(command[index - 1])
        if slots[index] and is_code:
            message = msg("{{{slots}}} would run as code; pass it as an argument after the code", slots[index][0])
            raise ManifestError(message)
        parameter = by_name.get(command[index].removeprefix("{").removesuffix("}")) if slots[index] else None
        may_vanish = parameter and not parameter.required and parameter.default is None and parameter.type != "boolean"
        if may_vanish and re.fullmatch(r"--?[\w-]*\w", command[index - 1]):
            flag = command[index - 1]
            together = f"{flag}{'=' * flag.startswith('--')}{command[index]}"
            raise ManifestError(msg("{flag} would be left without its optional value; write {both}", flag, together))
