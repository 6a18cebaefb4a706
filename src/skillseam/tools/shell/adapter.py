"""The command adapter: runs a manifest's template or a script. Arguments stay arguments."""

import json
import math
import re
import shlex
from typing import Any

from skillseam.protocol.capability import Card, Entrypoint, Parameter
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.adapters import as_problem, bad_input
from skillseam.seams.context import CallContext, SkillRequest
from skillseam.seams.workspace import readable_path

_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_OPTION = re.compile(r"--[A-Za-z][\w-]*")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class CommandAdapter:
    id = "skillseam:command"

    def takes(self, request: SkillRequest) -> bool:
        skill, given = request.capability, request.input
        # Told to run, a skill of any type runs its script; but a document skill, given no arguments, reads its file.
        told = given.get("run") and skill.entrypoints and (skill.skill_type != "document" or given.get("arguments"))
        return skill.skill_type == "command" or "entrypoint" in given or bool(told)

    def check(self, context: CallContext, request: SkillRequest) -> list[Problem]:
        return _plan(context, request)[1]

    async def run(self, context: CallContext, request: SkillRequest) -> ToolResult | None:
        argv, _ = _plan(context, request)
        if not argv:
            return None
        result = await context.call_tool("shell_run", {"command": shlex.join(argv)})
        return _on_card(result, request.capability.result_shape) if result.ok else result


def _on_card(result: ToolResult, card: Card) -> ToolResult:
    """Show the output on the skill's own card, if it is what that card draws."""
    output = result.structured_data["stdout"]
    try:
        printed = {"text": output} if card == "document" else json.loads(output)
    except (ValueError, RecursionError):
        return result
    if card == "table" and isinstance(printed, list) and all(isinstance(record, dict) for record in printed):
        columns = list(dict.fromkeys(name for record in printed for name in record))
        printed = {"columns": columns, "rows": [[record.get(name) for name in columns] for record in printed]}
    if card == "command" or not isinstance(printed, dict):
        return result
    data = printed | result.structured_data
    return result.model_copy(update={"structured_data": data, "render_hints": RenderHints(card=card)})


def entrypoint_of(request: SkillRequest) -> Entrypoint | None:
    name = request.input.get("entrypoint") or request.capability.default_entrypoint
    return next((entry for entry in request.capability.entrypoints if entry.name == name), None)


def _plan(context: CallContext, request: SkillRequest) -> tuple[list[str], list[Problem]]:
    skill, name, entrypoint = request.capability, request.input.get("entrypoint"), entrypoint_of(request)
    if entrypoint is None:
        if "entrypoint" not in request.input and not (request.input.get("run") and skill.entrypoints):
            return [], []
        known = ", ".join(entrypoint.signature for entrypoint in skill.entrypoints)
        without = msg("Load it with no entrypoint, and follow its instructions.")
        fix = msg("Use one of: {known}.", known) if known else without
        message = msg("{skill} has no entrypoint {name!r}.") if name else msg("{skill} has no default entrypoint.")
        return [], [bad_input(message.format(skill.skill_key, name), fix)]

    arguments = request.input.get("arguments")
    # Free words, after `/name` or from a model, are for the instructions unless an entrypoint is named too.
    told = "entrypoint" in request.input or request.input.get("run") or (arguments and not isinstance(arguments, str))
    if not told:
        needs_arguments = entrypoint.takes_arguments or any(one.is_needed for one in entrypoint.parameters)
        if needs_arguments or arguments or skill.risk_level != "low":
            return [], []

    values, extra, problems = values_for(context, entrypoint, arguments)
    if problems:
        return [], problems
    values["skillDir"] = skill.path
    return [word for item in entrypoint.command for word in _filled(item, values)] + extra, []


def values_for(
    context: CallContext, entrypoint: Entrypoint, arguments: Any
) -> tuple[JsonObject, list[str], list[Problem]]:
    """Each parameter's checked value, the words to append, and all that is wrong."""
    usage = msg("Give the arguments of {signature}.", entrypoint.signature)
    try:
        given, extra = _by_name(entrypoint, arguments)
    except ValueError as fault:
        return {}, [], [bad_input(msg("The arguments do not fit {name}: {fault}.", entrypoint.name, fault), usage)]
    values: JsonObject = {}
    problems = []
    for parameter in entrypoint.parameters:
        value = parameter.default if given.get(parameter.name) is None else given[parameter.name]
        try:
            values[parameter.name] = _converted(context, parameter, value)
        except SkillseamError as fault:
            problems.append(as_problem(fault))
        except ValueError as fault:
            problems.append(bad_input(msg("The argument {name} {fault}.", parameter.name, fault), usage))
    return values, extra, problems


def _by_name(entrypoint: Entrypoint, arguments: Any) -> tuple[JsonObject, list[str]]:
    """The values of named parameters, and what to append to a script whose parameters are unknown."""
    names = [parameter.name for parameter in entrypoint.parameters]
    if isinstance(arguments, dict):
        if unknown := [name for name in arguments if name not in names]:
            message = msg("it has no parameter {unknown}", ", ".join(unknown)) if names else msg("give them as a list")
            raise ValueError(message)
        return arguments, []
    words = shlex.split(arguments) if isinstance(arguments, str) else [] if arguments is None else arguments
    words = words if isinstance(words, list) else [words]
    if not names:
        return {}, [as_text(word) for word in words]
    given, positional = _options(entrypoint, words)
    free = [name for name in names if name not in given]
    if len(positional) > len(free):
        raise ValueError(msg("it takes at most {n}", len(names)))
    return given | dict(zip(free, positional, strict=False)), []


def _options(entrypoint: Entrypoint, words: list[Any]) -> tuple[JsonObject, list[Any]]:
    """Reads `name=value`, `--name=value`, `--name value` and a boolean's `--name`. Other words go by position."""
    parameters = {parameter.name.replace("_", "-"): parameter for parameter in entrypoint.parameters}
    given: JsonObject = {}
    positional = []
    rest = iter(words)
    for word in rest:
        label, equals, value = as_text(word).partition("=")
        parameter = parameters.get(label.removeprefix("--").replace("_", "-"))
        if parameter and equals:
            given[parameter.name] = value
        elif parameter and label.startswith("--"):
            given[parameter.name] = True if parameter.type == "boolean" else next(rest, None)
            if given[parameter.name] is None:
                raise ValueError(msg("{label} has no value", label))
        elif _OPTION.fullmatch(label):
            raise ValueError(msg("it has no parameter {label}", label))
        else:
            positional.append(word)
    return given, positional


def _converted(context: CallContext, parameter: Parameter, value: Any) -> Any:
    if value is None:
        if parameter.is_needed:
            raise ValueError(msg("is missing"))
        return None
    text = as_text(value)
    try:
        if parameter.type == "boolean":
            return _TRUTH[text.lower()]
        if parameter.type == "integer":
            text = str(int(text.removesuffix(".0")))
        elif parameter.type == "number" and not math.isfinite(float(text)):
            raise ValueError
    except (KeyError, ValueError):
        raise ValueError(msg("must be of type {type}, not {text!r}", parameter.type, text)) from None
    if parameter.choices and text not in map(as_text, parameter.choices):
        message = msg("must be one of {choices}, not {text!r}", ", ".join(map(as_text, parameter.choices)), text)
        raise ValueError(message)
    return str(readable_path(context, text)) if parameter.type == "file" else text


def _filled(item: str, values: JsonObject) -> list[str]:
    """One pass over the template alone, so that braces in a value are never expanded."""
    names = [name for name in _PLACEHOLDER.findall(item) if name in values]
    if any(values[name] is None for name in names):
        return []
    if names and item == f"{{{names[0]}}}" and isinstance(values[names[0]], bool):
        return [f"--{names[0].replace('_', '-')}"] if values[names[0]] else []
    return [_PLACEHOLDER.sub(lambda match: as_text(values[match[1]]) if match[1] in values else match[0], item)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
