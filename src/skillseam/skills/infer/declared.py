"""What the frontmatter states, in the dialects of other products."""

import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from skillseam.protocol.capability import Need, NeedKind
from skillseam.protocol.messages import msg
from skillseam.skills.infer.findings import Clue, Finding
from skillseam.skills.infer.known_programs import install_hint
from skillseam.skills.infer.lines import cite
from skillseam.skills.infer.names import PROGRAM, VARIABLE, npm_name, platform_name, python_name
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.manifest.values import FALSE, TRUE, plain_key
from skillseam.skills.plain_yaml import YamlError, load_yaml

_ENV_KEYS = ("env", "envs", "envvars", "requiredenv", "requiredenvironmentvariables", "environmentvariables")
_INSTALLERS = {
    "brew": "brew install",
    "apt": "apt install",
    "node": "npm install -g",
    "npm": "npm install -g",
    "go": "go install",
    "uv": "uv tool install",
    "pip": "pip install",
    "pipx": "pipx install",
    "cargo": "cargo install",
}
OPENAI_FILE = "agents/openai.yaml"


def extract(skill: SkillSource) -> Iterator[Finding]:
    for keys in skill.plain_namespaces:
        # OpenClaw's `always` lists a skill whatever it lacks, so its needs must not block it here.
        always = str(keys.get("always")).lower() in TRUE
        for need in _needs(skill, keys):
            yield need.model_copy(update={"optional": True}) if always else need
        yield from _platforms(skill, keys)
        yield from _packages(skill, keys)
    yield from _invocation(skill)
    yield from _openai_file(skill)


def declared_needs(skill: SkillSource, kind: NeedKind) -> Iterator[Need]:
    for keys in skill.plain_namespaces:
        yield from (need for need in _needs(skill, keys) if need.kind == kind)


def strings(value: Any) -> list[str]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [item.strip() for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _needs(skill: SkillSource, keys: dict[str, Any]) -> Iterator[Need]:
    requires = keys.get("requires")
    entries = [requires] if isinstance(requires, dict) else requires if isinstance(requires, list) else []
    entries = [*entries, keys.get("config")]
    groups = [keys, *({plain_key(k): v for k, v in entry.items()} for entry in entries if isinstance(entry, dict))]
    for group in groups:
        for key in filter(group.get, _ENV_KEYS):
            for name, optional in _variables(group[key]):
                yield Need(kind="env", name=name, declared=True, optional=optional, evidence=skill.cite_front("", name))
        choices = [[name] for key in filter(group.get, ("bins", "binaries")) for name in _programs(group[key])]
        for names in filter(None, [*choices, _programs(group.get("anybins"))]):
            yield Need(
                kind="program",
                name=names[0],
                alternatives=tuple(names[1:]),
                declared=True,
                spec=_install_line(keys, names[0]) or install_hint(names[0]),
                evidence=skill.cite_front("bins", names[0]),
            )
    # A bare list under `requires` may name other skills too, so only what is plainly a variable counts.
    for name in (name for name in strings(requires) if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", name)):
        yield Need(kind="env", name=name, declared=True, evidence=skill.cite_front("requires", name))


def _programs(value: Any) -> list[str]:
    return [name for item in strings(value) for name in item.split()[:1] if PROGRAM.fullmatch(name)]


def _variables(value: Any) -> Iterator[tuple[str, bool]]:
    """Names, a map by name, or a list of maps. Gives each name and whether it is optional."""
    if isinstance(value, dict) and value.keys() <= {"required", "optional"}:
        yield from _variables(value.get("required"))
        yield from ((name, True) for name, _ in _variables(value.get("optional")))
        return
    listed = [value] if isinstance(value, dict) else value if isinstance(value, list) else strings(value)
    for item in listed:
        if isinstance(item, dict):
            pairs = [(item["name"], item)] if "name" in item else list(item.items())
        else:
            pairs = [(re.split(r"[\s(=:]", str(item))[0], str(item))]
        for name, details in pairs:
            if isinstance(name, str) and VARIABLE.fullmatch(name):
                yield name, _is_optional(details)


def _is_optional(details: Any) -> bool:
    if not isinstance(details, dict):
        return bool(re.search(r"\boptional\b|\bdefault\b", str(details), re.I))
    if "required" in details:
        return str(details["required"]).lower() in FALSE
    return str(details.get("optional")).lower() in TRUE or details.get("default") is not None


def _platforms(skill: SkillSource, keys: dict[str, Any]) -> Iterator[Finding]:
    requires = keys["requires"] if isinstance(keys.get("requires"), dict) else {}
    for key, value in (("os", keys.get("os") or requires.get("os")), ("platforms", keys.get("platforms"))):
        known = list(dict.fromkeys(map(platform_name, strings(value))))
        # `platforms` also lists chat products and phones, and `os: [any]` limits nothing.
        if known and all(known):
            yield Need(
                kind="os", name=known[0], alternatives=tuple(known[1:]), declared=True, evidence=skill.cite_front(key)
            )


def _install_specs(keys: dict[str, Any]) -> list[dict[str, Any]]:
    specs = keys.get("install")
    specs = [spec for spec in (specs if isinstance(specs, list) else [specs]) if isinstance(spec, dict)]
    return [spec for spec in specs if not spec.get("os") or sys.platform in map(platform_name, strings(spec["os"]))]


def _install_line(keys: dict[str, Any], program: str) -> str:
    """The author's ways to install a program, as advice. They are alternatives, and none is ever run."""
    lines = []
    for spec in _install_specs(keys):
        if spec.get("bins") and program not in strings(spec["bins"]):
            continue
        if not spec.get("bins") and install_hint(program):
            continue
        kind = str(spec.get("kind") or spec.get("id"))
        target = next((spec[key] for key in ("formula", "cask", "package", "module", "crate") if spec.get(key)), None)
        if kind in _INSTALLERS and isinstance(target, str):
            lines.append(f"{_INSTALLERS[kind]} {'--cask ' * ('cask' in spec)}{shlex.quote(target)}")
        elif kind == "download" and isinstance(spec.get("url"), str):
            lines.append(f"download {spec['url']}")
    return ", or ".join(dict.fromkeys(lines))[:300]


def _packages(skill: SkillSource, keys: dict[str, Any]) -> Iterator[Need]:
    for spec in _install_specs(keys):
        kind, package = spec.get("kind") or spec.get("id"), str(spec.get("package") or "")
        if kind in ("node", "npm") and (name := npm_name(package)):
            yield Need(kind="npm_package", name=name, spec=package, evidence=skill.cite_front("install", package))
        elif kind in ("uv", "pip", "pipx") and (name := python_name(package)):
            yield Need(kind="python_package", name=name, spec=package, evidence=skill.cite_front("install", package))
    for holder in filter(keys.get, ("dependencies", "requires")):
        listed = keys[holder]
        # Anthropic's help pages show `dependencies: python>=3.8, pandas>=1.5`; with no version it may be a skill.
        versioned = [item for item in strings(listed) if re.search(r"[<>=~]=", item)]
        by_tool = listed if isinstance(listed, dict) else {}
        for package in versioned + [p for key in ("pip", "python", "pypi") for p in strings(by_tool.get(key))]:
            if (name := python_name(package)) and name not in ("python", "python3", "node", "nodejs"):
                yield Need(kind="python_package", name=name, spec=package, evidence=skill.cite_front(holder, package))
        for package in strings(by_tool.get("npm")):
            if name := npm_name(package):
                yield Need(kind="npm_package", name=name, spec=package, evidence=skill.cite_front(holder, package))


def _invocation(skill: SkillSource) -> Iterator[Clue]:
    for key in skill.front:
        plain, value = plain_key(key), skill.front_text(key)
        if plain == "disablemodelinvocation" and value.lower() in TRUE:
            yield Clue("model_invocable", False, skill.cite_front(key))
        elif plain in ("userinvocable", "userinvokable") and value.lower() in FALSE:
            yield Clue("user_invocable", False, skill.cite_front(key))
        elif plain == "argumenthint" and value:
            yield Clue("argument_hint", value[:200], skill.cite_front(key))
            yield Clue("input_kinds", "arguments", skill.cite_front(key))
        elif plain == "displayname" and value:
            yield Clue("display_name", value, skill.cite_front(key), weight=2)
        elif plain == "commanddispatch":
            yield Clue("warnings", msg("`command-dispatch` is not honoured."))


def _openai_file(skill: SkillSource) -> Iterator[Clue]:
    text = skill.read(OPENAI_FILE)
    try:
        settings = load_yaml(text) if text else None
    except YamlError as fault:
        yield Clue("warnings", msg("{openai_file} is ignored: {fault}.", OPENAI_FILE, fault))
        return

    def find(section: str, key: str) -> Any:
        holder = settings.get(section) if isinstance(settings, dict) else None
        return holder.get(key) if isinstance(holder, dict) else None

    def clue(field: str, value: Any, key: str) -> Clue:
        number, line = next(((n, line) for n, line in enumerate(text.split("\n"), 1) if key in line), (1, ""))
        return Clue(field, value, cite(OPENAI_FILE, number, line))

    if isinstance(name := find("interface", "display_name"), str):
        yield clue("display_name", " ".join(name.split()), "display_name")
    if isinstance(summary := find("interface", "short_description"), str):
        yield clue("trigger_hints", " ".join(summary.split())[:80], "short_description")
    if str(find("policy", "allow_implicit_invocation")).lower() in FALSE:
        yield clue("model_invocable", False, "allow_implicit_invocation")
    tools = find("dependencies", "tools")
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and tool.get("type") == "mcp":
            message = msg("It expects the MCP server {get!r}, which is not started.", str(tool.get("value"))[:80])
            yield Clue("warnings", message)
