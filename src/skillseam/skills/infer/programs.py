"""The programs that a skill runs. Those of its main use are required; the rest are listed as optional."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skillseam.protocol.capability import Evidence, Need
from skillseam.skills.infer import known_programs as known
from skillseam.skills.infer.commands import Command
from skillseam.skills.infer.declared import declared_needs
from skillseam.skills.infer.installs import Install, installs_in
from skillseam.skills.infer.lines import ASIDE, OPTIONAL
from skillseam.skills.infer.names import words
from skillseam.skills.infer.scripts import Script
from skillseam.skills.infer.source import SkillSource, cite

_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-+][a-z0-9]+)*|Rscript")
_CALLED_A_PROGRAM = re.compile(
    r"`([\w-]+)`\W{0,3}(?:cli|binary|command|executable|(?:on|in) path)\b|\b(?:bins?|cli): `([\w-]+)`"
)
_LISTS_NEEDS = re.compile(
    r"\W*(?:\d\W+)?(?:system |runtime |software )?"
    r"(?:requirements?|requires|prereq(?:uisite)?s?|dependencies)\W*(?:$|:|and )"
    r"|\W*(?:系统|环境)?(?:依赖|前置|前提|要求)"
)
_NEEDS = re.compile(r"\b(?:requires?|needs?|depends on)\b|依赖|需要安装")
_WORKS_WITH = re.compile(r"(?:\b(?:using|uses|via|through|powered by)\b|基于|通过|使用)(?=([^.,;:。，]{1,30}))")
_A_CHOICE = re.compile(r"\b(?:recommended|or|one of)\b|任[一选]")
_STARTED = re.compile(
    r"\b(?:run|call|check_call|check_output|Popen|system|which|exec|execSync|execFile|execFileSync|spawn|spawnSync)"
    r"""\(\s*\[?\s*f?["'`]([a-z][\w+-]*)["'` ]|\b(?:cmd|command|args)\s*=\s*\[\s*["']([a-z][\w+-]*)["']"""
)
_SET_UP_STEPS = words("install i ci add clone sync venv link --version -v -V --help version update upgrade mcp plugin")
_SET_UP_PAIRS = (("-m", "pip"), ("-m", "venv"), ("pip", "install"), ("tool", "install"), ("run", "build"))
_DOWNLOAD = re.compile(r"install|/releases/|\| *(?:sudo )?(?:ba)?sh\b|(?i:skill\.md)")


class _Use(NamedTuple):
    name: str
    evidence: Evidence
    is_main: bool
    is_certain: bool = False
    """Needed even by a skill whose author declares its programs and leaves this one out."""
    used_by: tuple[str, ...] = ()


def extract(skill: SkillSource) -> Iterator[Need]:
    installs = {install.name: install for _, install in skill.installs}
    declares = any(declared_needs(skill, "program"))
    own = {posixpath.splitext(posixpath.basename(path))[0] for path in skill.scripts}
    for use in (*_shown(skill, own, installs), *_listed(skill, own), *_in_scripts(skill, own)):
        yield Need(
            kind="program",
            name=use.name,
            alternatives=known.ALTERNATIVES.get(use.name, ()),
            optional=not use.is_main or (declares and not use.is_certain),
            spec=known.install_hint(use.name) or _stated_install(use.name, installs),
            used_by=use.used_by,
            evidence=use.evidence,
        )


def _program(word: str, own: set[str]) -> str:
    name = re.sub(r"^(?:/usr(?:/local)?|/opt/homebrew|.*venv)?/bin/", "", word) if "/" in word else word
    name = "python3" if name.startswith("python3.") else known.SAME_PROGRAM.get(name, name)
    is_excluded = name in known.EVERYWHERE or name in known.INSTALLERS or (name in own and name not in known.KNOWN)
    return name if not is_excluded and _NAME.fullmatch(name) else ""


def _is_work(command: Command) -> bool:
    """Not a step of the set-up, and not in an aside."""
    sets_up = not _SET_UP_STEPS.isdisjoint(command.words[1:2]) or command.words[1:3] in _SET_UP_PAIRS
    downloads = command.program in ("curl", "wget") and _DOWNLOAD.search(command.text)
    return not (sets_up or downloads or (command.line and ASIDE.search(command.line.section)))


def _shown(skill: SkillSource, own: set[str], installs: dict[str, Install]) -> Iterator[_Use]:
    """Programs in the text's commands."""
    by_name: dict[str, list[Command]] = {}
    for command in skill.commands:
        if name := _program(command.program, own):
            by_name.setdefault(name, []).append(command)
    work = {name: list(filter(_is_work, commands)) for name, commands in by_name.items()}
    direct = [c for c in skill.commands if skill.script_run_by(c) and not _program(c.program, own)]
    total = sum(map(len, work.values())) + len(direct) or 1
    head = set(re.findall(r"[\w+-]+", f"{skill.head} {skill.name.lower()} {skill.folder.name.lower()}"))
    called_optional = skill.lines_with("optional", "可选")
    for name, commands in by_name.items():
        count, share = len(work[name]), len(work[name]) / total
        launches = [command for command in work[name] if name in known.KNOWN and skill.script_run_by(command)]
        is_in_block = any(command.line and command.line.language is not None for command in work[name])
        if launches or (name in head and (is_in_block or count > 1)):
            is_main = True
        elif name in known.PROJECT_TOOLS or all(command.piped for command in work[name]):
            is_main = share >= 0.4 and count >= 3
        else:
            is_main = (share >= 0.25 and (count > 1 or (is_in_block and name in known.KNOWN))) or (
                share >= 0.1 and count >= 5
            )
        if is_main or name in known.KNOWN or name in installs:
            example = (launches or work[name] or commands)[0]
            is_certain = bool(launches) or (share >= 0.5 and (name in known.KNOWN or name in head or count >= 3))
            is_main &= not any(_is_called_optional(name, line.lower) for line in called_optional)
            yield _Use(name, skill.cite(example, example.program), is_main, is_certain)
    # The model is to write Python for a library that the skill has it install.
    code = list(skill.code_blocks("python", "py"))
    if len(code) >= 10 and any(
        each.tool == "python" and not ASIDE.search(line.section) for line, each in skill.installs
    ):
        other = sum(1 for _ in skill.code_blocks("javascript", "js", "typescript", "ts"))
        yield _Use("python3", skill.cite(code[0]), is_main=len(code) > 2 * other and len(code) > 2 * total)
    for name in head & {"git", "docker", "ffmpeg", "pandoc"} if skill.commands else ():
        yield _Use(name, skill.cite_head(name), is_main=True)
    # What the description says that the scripts work with.
    for clause in _WORKS_WITH.finditer(skill.head) if skill.scripts else ():
        for word in re.findall(r"[\w+-]+", clause[1]):
            if word in known.IN_PROSE:
                yield _Use(known.IN_PROSE[word], skill.cite_head(word), is_main=True)


def _is_called_optional(name: str, text: str) -> bool:
    return bool(re.match(rf"\W*{re.escape(name)}\W+(?:optional|可选)", text))


def _listed(skill: SkillSource, own: set[str]) -> Iterator[_Use]:
    """Programs in a list of requirements."""
    texts: list[tuple[str, Evidence]] = []
    if "compatibility" in skill.front:
        texts.append((skill.front_text("compatibility").lower(), skill.cite_front("compatibility")))
    if sentence := _NEEDS.search(skill.head):
        texts.append((skill.head[sentence.start() :].partition(". ")[0], skill.cite_head(sentence[0])))
    listing = {context for context in {(line.section, line.lead) for line in skill.lines} if _is_list(*context)}
    parent = ""
    for line in skill.lines:
        is_nested = line.text[0].isspace()
        parent = parent if is_nested else line.lower
        is_sentence = "requir" in line.lower and re.match(r"\W*require(?:s|ments?:)", line.lower)
        if ((line.section, line.lead) in listing or is_sentence) and not line.lower.startswith("#"):
            installed = " ".join(install.name for install in installs_in(line.text) if install.is_program)
            choice = " (one of)" * (is_nested and bool(re.search("one of|optional", parent)))
            texts.append((line.lower + choice if line.language is None else installed, skill.cite(line)))
    for written, evidence in texts:
        text = re.sub(r"`(?:curl|wget) [^`]*`", "", written)  # It only fetches an installer.
        # A program that a system has "by default" is needed all the same.
        is_main = not OPTIONAL.search(text.replace("default", "")) and not _A_CHOICE.search(text)
        for word in re.finditer(r"(?<![\w./-])[a-z][\w+-]*(?:\.js)?(?![\w/-]|\.\w)", text, re.ASCII):
            if word[0] in known.IN_PROSE:
                is_denied = re.search(r"\b(?:no|without)\b[^.;()]*$", text[max(0, word.start() - 80) : word.start()])
                yield _Use(known.IN_PROSE[word[0]], evidence, is_main and not is_denied)
        for match in _CALLED_A_PROGRAM.finditer(text):
            if name := _program(match[1] or match[2], own):
                yield _Use(name, evidence, is_main)


def _is_list(section: str, lead: str) -> bool:
    is_titled = _LISTS_NEEDS.match(section.rpartition(" > ")[2]) or _LISTS_NEEDS.match(lead)
    return bool(is_titled) and not ASIDE.search(f"{section} {lead}")


def _in_scripts(skill: SkillSource, own: set[str]) -> Iterator[_Use]:
    """The scripts' interpreters, and the programs that they start."""
    launched = {skill.script_run_by(command) for command in skill.commands if _program(command.program, own)}
    started = {script: dict(_started_by(script, skill, own)) for script in skill.scripts.values()}
    working = [script for script in started if not re.search("install|setup", script.path)]
    counts = Counter(name for script in working for name in started[script])
    for script, programs in started.items():
        interpreter, lines = script.interpreter[0], skill.mentions.get(script.path)
        if interpreter not in known.EVERYWHERE and not script.imported and script not in launched:
            evidence = skill.cite(lines[0], script.path) if lines else cite(script.path, 1, script.lines[0])
            is_offered = bool(lines) or (not skill.mentions and posixpath.dirname(script.path) == "scripts")
            yield _Use(interpreter, evidence, is_offered and script in working, used_by=skill.users_of(script.path))
        for name, number in programs.items():
            is_probed = re.search(rf"(?:command -v|which)\W+{re.escape(name)}\b", script.code)
            is_usual = script in working and counts[name] * 2 > len(working) and name in known.KNOWN
            evidence = cite(script.path, number, script.lines[number - 1], name)
            is_main = is_usual and script.language == "shell" and not is_probed
            yield _Use(name, evidence, is_main, used_by=skill.users_of(script.path))


def _started_by(script: Script, skill: SkillSource, own: set[str]) -> Iterator[tuple[str, int]]:
    found = [(command.program, command.number) for command in script.commands]
    if script.language != "shell" and any(map(script.code.__contains__, ("subprocess", "child_process", "os.system"))):
        found = [(match[1] or match[2], script.number_at(match.start())) for match in _STARTED.finditer(script.code)]
    for word, number in reversed(found):
        name = _program(word, own)
        if name in known.KNOWN or (name and name in skill.vocabulary and name not in known.PROJECT_TOOLS):
            yield name, number


def _stated_install(program: str, installs: dict[str, Install]) -> str:
    named = [each for name, each in installs.items() if program in re.split(r"[/@]|-(?=cli$)", name)]
    tools = [each for each in installs.values() if each.is_program and each.name not in known.KNOWN]
    return named[0].line if named else tools[0].line if len(tools) == 1 else ""
