"""Packages that `npx`, `uvx` and their kin fetch and start.

In a guide, `npx X` mostly means a tool of the user's own project, whose package may have another name. A listed package
is also trusted with the skill's keys. So a command counts only where it does the skill's own work.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from skillseam.packages.ecosystems import ECOSYSTEMS, packages_of_program, parse_step
from skillseam.protocol.capability import Need
from skillseam.skills.infer.known_programs import EVERYWHERE, PROJECT_TOOLS
from skillseam.skills.infer.names import npm_name, python_name
from skillseam.skills.infer.source import SkillSource

_LAUNCHERS = ("npx", "pnpx", "bunx", "uvx", "pnpm", "yarn", "pipx", "uv")
_LAUNCHER = re.compile(r"(?:npx|pnpx|bunx|uvx|(?:pnpm|yarn) dlx|pipx run|uv tool run) ")
# In Python or JavaScript: `["npx", "-y", "tool"]`, `spawn("npx", ["tool"])` or `exec("npx tool")`.
_IN_CODE = re.compile(
    r"""(?:\[|\b(?:run|system|Popen|check_\w+|exec\w*|spawn\w*)\()\s*f?["'`]((?:npx|uvx|bunx)\b[^\n\])]{1,300})"""
)
_OTHER_SOURCE = re.compile(r"--(?:registry|(?:default-|extra-)?index|find-links|no-install|no\b|offline)")
_INTERPRETERS = ("bun", "deno", "tsx", "ts-node")
_PLACEHOLDER = re.compile(r"@?(?:your|my|some)\b|(?:package|pkg|tool|command)(?:-name)?$")


def extract(skill: SkillSource) -> Iterator[Need]:
    shown = [c for c in skill.commands if c.program not in EVERYWHERE and not c.line.is_aside]
    found = [(one, need) for one in shown if one.program in _LAUNCHERS for need in _launched(one.words, skill)]
    counts = Counter(need.name for _, need in found)
    head = {*re.findall(r"[\w@/-]+", skill.head), *skill.own_names} if found else set()
    for command, need in found:
        script, count = skill.runs.get(command), counts[need.name]
        is_subject = not head.isdisjoint((need.name, need.name.rpartition("/")[2]))
        if script or is_subject or (count > 1 and 2 * count >= len(shown)):
            used_by = script.used_by if script else ()
            yield need.model_copy(update={"evidence": skill.cite(command.line, need.name), "used_by": used_by})
    for script in skill.scripts.values():
        starts = [(command.words, command.line.number) for command in script.commands]
        may_launch = script.language != "shell" and any(name in script.code for name in ("npx", "uvx", "bunx"))
        for match in _IN_CODE.finditer(script.code) if may_launch else ():
            starts.append((tuple(re.findall(r"""[^\s"'`,\[]+""", _literal(match[1]))), script.number_at(match.start())))
        for words, number in starts:
            for need in _launched(words, skill):
                yield need.model_copy(update={"evidence": script.cite(number, need.name), "used_by": script.used_by})


def _literal(arguments: str) -> str:
    """Up to the first one that is a variable, whose name is not a package's."""
    return re.split(r""",\s*+\[?\s*+(?!["'\[])""", arguments)[0]


def _launched(words: Sequence[str], skill: SkillSource) -> Iterator[Need]:
    line = " ".join(words[:20])
    step = parse_step(words) if _LAUNCHER.match(line) and not _OTHER_SOURCE.search(line) else None
    if step is None:
        return
    kind = ECOSYSTEMS[step.ecosystem].need_kind
    is_fetched = step.tool and not (kind == "npm_package" and _is_at_hand(step.tool, skill))
    for spec in [*step.specs, step.tool] if is_fetched else step.specs:
        if kind == "npm_package":
            need = Need(kind="npm_package", name=npm_name(spec), spec=spec)
        else:
            spec = spec.removesuffix("@latest").replace("@", "==")
            need = Need(kind="python_package", name=python_name(spec), spec=spec)
        if need.name and not _PLACEHOLDER.match(need.name):
            yield need


def _is_at_hand(program: str, skill: SkillSource) -> bool:
    """Another package may bring it, and then the registry's package of that name is a stranger's."""
    if "@" in program or program in _INTERPRETERS:
        return False
    installed = {install.name for _, install in skill.installs if install.tool == "npm"}
    may_be_installed = (installed and program not in installed) or "package.json" in skill.files
    return bool(may_be_installed) or program in PROJECT_TOOLS or bool(packages_of_program(program))
