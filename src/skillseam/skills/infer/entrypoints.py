"""The scripts that can be started, the one that is plainly the main one, and those that the text names in vain."""

import posixpath
import re
from collections.abc import Iterator
from operator import indexOf

from skillseam.protocol.capability import Entrypoint, Need
from skillseam.protocol.messages import msg
from skillseam.skills.infer.findings import Clue, Finding
from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.scripts import INTERPRETERS, Script
from skillseam.skills.infer.shell import Command
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.paths import PLACEHOLDER

MAX_ENTRYPOINTS = 40
_READS_ARGUMENTS = {
    "python": re.compile(r"\bargv\b|\b(?:argparse|click|typer|fire|docopt|optparse|getopt|fileinput)\b"),
    "shell": re.compile(r"\$\{?[1-9@*#]|\bgetopts\b"),
    "javascript": re.compile(r"\bargv\b|Deno\.args|\b(?:commander|yargs|minimist|parseArgs|meow)\b"),
}
_OTHER_ARGUMENTS = re.compile(r"(?i)\bargv\b|\$args\b|\bparam ?\(|commandArgs|\.arguments\b")
_HOUSEKEEPING = re.compile(
    r"(?i)(?:^|[-_])(?:(?:un)?install|setup|publish|release|clean(?:up)?|reset|delete)(?:$|[-_])"
)
_SETS_UP = re.compile(r"(?i)(?:(?:un)?install|setup|test)(?:[-_](?:deps|dependencies|env|venv))?")
_MODULE = re.compile(r"(?i)_\w*|conftest|utils?|common|helpers?|constants|types|config")
_HAS_MAIN = re.compile(r"__main__|require\.main|import\.meta\.main")
_STATEMENT = re.compile(r"(?m)^(?:[\w.]+\(|for |with |if |while |try:)")
_EXPORT = re.compile(r"(?m)^(?:export (?:const|function|async|class|default|\{)|module\.exports)")
_MACHINERY = re.compile(r"(?i)!|coding[:=]|copyright|spdx|licen[sc]e|usage|shellcheck|eslint|[\w\[\]-]+ ?[>=~]?= ?")
_NAMED_SCRIPT = re.compile(rf"(?:({PLACEHOLDER.pattern})/|(?<![\w/.-]))(?:\./)?(scripts/[\w./-]*\w\.\w+)", re.ASCII)
_LAUNCHERS = (("npx", "-y", "bun"), ("npx", "bun"), ("bun", "run"), ("bun",), ("deno", "run"), ("npx", "ts-node"))


def extract(skill: SkillSource) -> Iterator[Finding]:
    calls: dict[Script, list[Command]] = {}
    for command, script in skill.runs.items():
        calls.setdefault(script, []).append(command)
    runnable = [script for script in skill.scripts.values() if script in calls or _is_runnable(script, skill)]
    # A brace in a path would read as a parameter.
    runnable = [script for script in runnable if "{" not in script.path]
    runnable.sort(key=lambda script: -len(skill.mentions.get(script.path, ())))
    main, names = _main_script(runnable, skill), set[str]()
    for script in runnable[:MAX_ENTRYPOINTS]:
        name = script.path if script.stem in names else script.stem
        names.add(name)
        yield _entrypoint(name, script, calls.get(script, []), skill)
        evidence = skill.cite_script(script)
        yield Clue("entrypoints", name, evidence)
        if script is main:
            yield Clue("default_entrypoint", name, evidence)
    yield from _named_scripts(skill)


def _entrypoint(name: str, script: Script, calls: list[Command], skill: SkillSource) -> Entrypoint:
    places = [(call.words, indexOf(map(skill.script_named, call.words), script)) for call in calls]
    launcher = next((words[:place] for words, place in places if words[:place] in _LAUNCHERS), script.interpreter)
    reader = _READS_ARGUMENTS.get(script.language, _OTHER_ARGUMENTS)
    reads_any = any(reader.search(skill.scripts[path].code) for path in (script.path, *script.uses))
    return Entrypoint(
        name=name,
        description=_summary(script),
        command=(*launcher, f"{{skillDir}}/{script.path}"),
        takes_arguments=reads_any or any(words[place + 1 :] for words, place in places),
    )


def _is_runnable(script: Script, skill: SkillSource) -> bool:
    """For a script that the text does not show being run."""
    is_in_place = posixpath.dirname(script.path) in ("", "scripts", "bin", "tools")
    if _HAS_MAIN.search(script.code):
        return is_in_place or script.path.startswith("scripts/") or script.path in skill.mentions
    if script.language == "python":
        only_defines = bool(script.code.strip()) and not _STATEMENT.search(script.code)
    else:
        only_defines = not script.text.startswith("#!") and bool(_EXPORT.search(script.code))
    is_module = script.imported or only_defines or _MODULE.fullmatch(script.stem)
    return is_in_place and not is_module and script.path != "setup.py"


def _main_script(runnable: list[Script], skill: SkillSource) -> Script | None:
    """Naming a skill may start this script, so one that installs or tidies up is never it."""
    candidates = [script for script in runnable if not _SETS_UP.fullmatch(script.stem)]
    counts = [len(skill.mentions.get(script.path, ())) for script in candidates]
    total = sum(counts)
    if len(candidates) == 1 or (total and counts[0] >= 0.75 * total):
        return None if _HOUSEKEEPING.search(candidates[0].stem) else candidates[0]
    own_names = {re.sub(r"\W|_", "", name.lower()) for name in (skill.name, skill.folder.name, "main", "run", "cli")}
    named = [script for script in candidates if re.sub(r"\W|_", "", script.stem.lower()) in own_names]
    return named[0] if len(named) == 1 and (named[0].path in skill.mentions or not total) else None


def _summary(script: Script) -> str:
    """The first line of its opening comment or docstring."""
    for line, code in zip(script.lines[:30], script.code.split("\n", 30), strict=False):
        if code.strip() and not line.startswith(("#!", "set ")):
            break
        text = line[:300].strip().strip("#/*\"' \t=-")
        if not code.strip() and not _MACHINERY.match(text) and (" " in text or not text.isascii()):
            text = re.sub(r"^\W+", "", text.removeprefix(script.name)) if text.startswith(script.name) else text
            return "".join(filter(str.isprintable, text))[:160]
    return ""


def _named_scripts(skill: SkillSource) -> Iterator[Finding]:
    missing: dict[str, None] = {}
    named: dict[tuple[str, bool], Line] = {}
    run_lines = {command.line.number for command in skill.commands}
    for line in skill.lines_with("scripts/"):
        for match in _NAMED_SCRIPT.finditer(line.text):
            path = match[2]
            if path[path.rindex(".") :] not in INTERPRETERS or ".." in path:
                continue
            is_absent = path not in skill.files and not skill.script_named(path)
            # A relative path in a skill with no scripts may well be in the user's project.
            is_own = bool(match[1]) or (line.number in run_lines and bool(skill.scripts))
            if path in skill.files or (is_absent and line.number in run_lines):
                named.setdefault((path, is_absent and not is_own), line)
            if is_absent and is_own:
                missing[path] = None
    for (path, optional), line in named.items():
        yield Need(kind="script", name=path, optional=optional, evidence=skill.cite(line, path))
    if missing:
        yield Clue("warnings", msg("The text names {list}, which the folder lacks.", ", ".join(list(missing)[:5])))
