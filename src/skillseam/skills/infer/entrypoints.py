"""The scripts that can be started, the one that is plainly the main one, and those that the text names in vain."""

import posixpath
import re
from collections.abc import Iterator

from skillseam.protocol.capability import Entrypoint, Need
from skillseam.skills.infer.findings import Clue, Finding
from skillseam.skills.infer.scripts import INTERPRETERS, Script
from skillseam.skills.infer.source import SkillSource, cite
from skillseam.skills.paths import PLACEHOLDER

MAX_ENTRYPOINTS = 40
_READS_ARGUMENTS = {
    "python": re.compile(r"\bargv\b|\b(?:argparse|click|typer|fire|docopt|optparse|getopt|fileinput)\b"),
    "shell": re.compile(r"\$\{?[1-9@*#]|\bgetopts\b"),
    "javascript": re.compile(r"\bargv\b|Deno\.args|\b(?:commander|yargs|minimist|parseArgs|meow)\b"),
}
_OTHER_ARGUMENTS = re.compile(r"(?i)\bargv\b|\$args\b|\bparam ?\(|commandArgs|\.arguments\b")
_HOUSEKEEPING = re.compile(
    r"(?i)(?:^|[-_])(?:install|uninstall|setup|build|publish|release|test|clean|cleanup|reset)(?:$|[-_])"
)
_MODULE = re.compile(r"(?i)_\w*|conftest|utils?|common|helpers?|constants|types|config")
_NAMED_SCRIPT = re.compile(
    rf"({PLACEHOLDER.pattern})?(?:(?(1)/|(?<![\w/.-]))(?:\./)?)(scripts/[\w./-]*\w\.\w+)", re.ASCII
)
_LAUNCHERS = (("npx", "-y", "bun"), ("npx", "bun"), ("bun", "run"), ("bun",), ("deno", "run"), ("npx", "ts-node"))


def extract(skill: SkillSource) -> Iterator[Finding]:
    runnable = [script for script in skill.scripts.values() if _is_runnable(script, skill)]
    runnable.sort(key=lambda script: -len(skill.mentions.get(script.path, ())))
    names: dict[str, str] = {}
    for script in runnable[:MAX_ENTRYPOINTS]:
        name = _stem(script)
        names[script.path] = name = script.path if name in names.values() else name
        calls = [
            (c.words[:n], c.words[n + 1 :])
            for c in skill.commands
            for n, word in enumerate(c.words[:5])
            if skill.script_named(word) is script
        ]
        reader = _READS_ARGUMENTS.get(script.language, _OTHER_ARGUMENTS)
        reads = any(reader.search(skill.scripts[path].code) for path in (script.path, *script.uses))
        launcher = next((before for before, _ in calls if before in _LAUNCHERS), script.interpreter)
        yield Entrypoint(
            name=name,
            description=_summary(script),
            command=(*launcher, f"{{skillDir}}/{script.path}"),
            takes_arguments=reads or any(after for _, after in calls),
        )
        lines = skill.mentions.get(script.path)
        evidence = skill.cite(lines[0], script.path) if lines else cite(script.path, 1, script.lines[0])
        yield Clue("entrypoints", name, evidence)
        if script is _main_script(runnable, skill):
            yield Clue("default_entrypoint", name, evidence)
    yield from _named_scripts(skill)


def _stem(script: Script) -> str:
    return posixpath.splitext(posixpath.basename(script.path))[0]


def _is_runnable(script: Script, skill: SkillSource) -> bool:
    if "{" in script.path:  # It would read as a parameter.
        return False
    if any(skill.script_named(word) is script for command in skill.commands for word in command.words[:4]):
        return True
    is_program = script.text.startswith("#!") or bool(
        re.search(r"__main__|require\.main|import\.meta\.main", script.code)
    )
    is_in_place = posixpath.dirname(script.path) in ("", "scripts", "bin", "tools")
    if is_program:
        return is_in_place or script.path.startswith("scripts/") or script.path in skill.mentions
    only_defines = (
        script.language == "python"
        and script.code.strip()
        and not re.search(r"(?m)^(?:[\w.]+\(|for |with |if |while |try:)", script.code)
    )
    only_exports = script.language == "javascript" and re.search(r"(?m)^(?:export |module\.exports)", script.code)
    is_module = script.imported or only_defines or only_exports or _MODULE.fullmatch(_stem(script))
    return is_in_place and not is_module and script.path != "setup.py"


def _main_script(runnable: list[Script], skill: SkillSource) -> Script | None:
    """Naming a skill may start this script, so one that installs or tidies up is never it."""
    candidates = [script for script in runnable if not _HOUSEKEEPING.search(_stem(script))]
    if len(candidates) == 1:
        return candidates[0]
    own_names = {re.sub(r"\W|_", "", name.lower()) for name in (skill.name, skill.folder.name, "main", "run", "cli")}
    named = [script for script in candidates if re.sub(r"\W|_", "", _stem(script).lower()) in own_names]
    counts = [len(skill.mentions.get(script.path, ())) for script in candidates]
    if counts and counts[0] >= 0.75 * sum(counts) and counts[0] > 0:
        return candidates[0]
    return named[0] if len(named) == 1 and (named[0].path in skill.mentions or not sum(counts)) else None


def _summary(script: Script) -> str:
    """The first sentence of its opening comment or docstring."""
    for line, code in zip(script.lines[:30], script.code.split("\n"), strict=False):
        text = line.strip().strip("#/*\"' \t=-")
        is_machinery = re.match(
            r"(?i)!|\*- |copyright|spdx|licen[sc]e|usage|shellcheck|eslint|requires-python|dependencies|script$|\]|[\w\[\]-]+[>=~]=",
            text,
        )
        if code.strip() and not line.startswith("#!") and not line.startswith("set "):
            break
        if not code.strip() and not is_machinery and (" " in text or not text.isascii()):
            text = re.sub(rf"^{re.escape(posixpath.basename(script.path))}\W*", "", text)
            return "".join(filter(str.isprintable, text))[:160]
    return ""


def _named_scripts(skill: SkillSource) -> Iterator[Finding]:
    missing: dict[str, None] = {}
    run_lines = {command.number for command in skill.commands}
    for line in (line for line in skill.lines if "scripts/" in line.text):
        for match in _NAMED_SCRIPT.finditer(line.text):
            path = match[2]
            if posixpath.splitext(path)[1] not in INTERPRETERS or ".." in path:
                continue
            is_absent = path not in skill.files and not skill.script_named(path)
            # A relative path in a skill with no scripts may well be in the user's project.
            is_own = bool(match[1]) or (line.number in run_lines and bool(skill.scripts))
            if path in skill.files or (is_absent and line.number in run_lines):
                yield Need(kind="script", name=path, optional=is_absent and not is_own, evidence=skill.cite(line, path))
            if is_absent and is_own:
                missing[path] = None
    if missing:
        yield Clue("warnings", f"The text names {', '.join(list(missing)[:5])}, which the folder lacks.")
