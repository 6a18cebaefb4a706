"""The programs that a skill runs. Those of its main use are required; the rest are listed as optional.

Most skills say what they work with: scripts of their own, or a program that the description names. Any other
program in their text is then an example or a side step, unless it does most of the work.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skillseam.protocol.capability import Evidence, Need
from skillseam.skills.infer import known_programs as known
from skillseam.skills.infer.declared import declared_needs
from skillseam.skills.infer.installs import installs_in
from skillseam.skills.infer.lines import ASIDE, OPTIONAL
from skillseam.skills.infer.names import words
from skillseam.skills.infer.scripts import INTERPRETERS, Script
from skillseam.skills.infer.shell import Command
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.infer.variable_reads import stops_after
from skillseam.skills.markdown import INLINE_CODE

_WORD = re.compile(r"[\w+-]+")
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
_CALLED_REQUIRED = re.compile(r"\W*(?:require(?:s|ments?:)|prereq\w*:|[\w.+-]+\W+(?:is )?required\b)")
_A_CHOICE = re.compile(r"\b(?:recommended|or|one of|for (?:some|certain))\b|\(requires |任[一选]")
_WARNS = re.compile(r"(?i)\b(?:never|not|don't|avoid|instead of|rather than)\b[^.;:]{0,40}$|❌|不要|禁止")
_MAY_FAIL = re.compile(r"\|\| *(?:true|:|echo)")
_STARTED = re.compile(
    r"\b(?:run|call|check_call|check_output|Popen|system|which|exec|execSync|execFile|execFileSync|spawn|spawnSync)"
    r"""\(\s*\[?\s*f?["'`]([a-z][\w+-]*)["'` ]|\b(?:cmd|command|args)\s*=\s*\[\s*["']([a-z][\w+-]*)["']"""
)
_SET_UP_STEPS = words("install i ci add clone sync venv link --version -v -V --help version update upgrade mcp plugin")
_SET_UP_PAIRS = (("-m", "pip"), ("-m", "venv"), ("pip", "install"), ("tool", "install"), ("run", "build"))
_SETS_UP = re.compile(r"(?:^|> )\W*(?:\d\W+)?(?:install|安装)[^>]*$")
_INSTALL_STEP = re.compile(r"#+ (?:step )?\d\W+(?:install |安装 ?)([\w.+-]+)( cli)?\s*")
_LAUNCHERS = known.KNOWN | {interpreter[0] for interpreter in INTERPRETERS.values()}
_DOWNLOAD = re.compile(r"install|/releases/|\| *(?:sudo )?(?:ba)?sh\b")

# In a text with more lines than this for each of a program's commands, they are examples.
MAX_LINES_A_COMMAND = 50
MAX_LINES_A_MENTION = 120
MAX_LINES_OF_ONE_JOB = 200


class _Use(NamedTuple):
    name: str
    evidence: Evidence
    is_main: bool
    is_certain: bool = False
    """Needed even by a skill whose author declares its programs and leaves this one out."""
    used_by: tuple[str, ...] = ()


class _Facts:
    """What several of the rules ask of a skill."""

    def __init__(self, skill: SkillSource) -> None:
        self.installs = {install.name: install for _, install in skill.installs}
        self.own = {script.stem for script in skill.scripts.values()}
        self.programs = {word: _program(word, self.own) for word in {command.program for command in skill.commands}}
        """By a command's first word."""
        self.work = set(filter(_is_work, skill.commands))
        self.launching = [command for command in skill.runs if command in self.work]
        self.head = set(_WORD.findall(f"{skill.head} {skill.name.lower()} {skill.folder.name.lower()}"))

    def installed(self, name: str) -> bool:
        return any(name in installed for installed in self.installs)


def extract(skill: SkillSource) -> Iterator[Need]:
    facts, declares = _Facts(skill), any(declared_needs(skill, "program"))
    shown = list(_shown(skill, facts))
    in_scripts = list(_in_scripts(skill, facts, has_other_means=any(use.is_main for use in shown)))
    listed = _listed(skill, facts.own, {use.name for use in in_scripts})
    for use in (*shown, *_in_description(skill, facts), *listed, *in_scripts):
        yield Need(
            kind="program",
            name=use.name,
            alternatives=known.ALTERNATIVES.get(use.name, ()),
            optional=not use.is_main or (declares and not use.is_certain),
            spec=known.install_hint(use.name) or _stated_install(use.name, facts),
            used_by=use.used_by,
            evidence=use.evidence,
        )


def _program(word: str, own: set[str]) -> str:
    name = re.sub(r"^(?:/usr(?:/local)?|/opt/homebrew|.*venv)?/bin/", "", word) if "/" in word else word
    name = "python3" if name.startswith("python3.") else known.SAME_PROGRAM.get(name, name)
    is_excluded = name in known.EVERYWHERE or name in known.INSTALLERS or (name in own and name not in known.KNOWN)
    return name if not is_excluded and _NAME.fullmatch(name) else ""


def _is_work(command: Command) -> bool:
    """Not a step of the set-up, not in an aside, and not one that the text warns against."""
    line, later = command.line, command.words[1:4]
    sets_up = not _SET_UP_STEPS.isdisjoint(later[:1]) or later[:2] in _SET_UP_PAIRS or "install" in later
    downloads = command.program in ("curl", "wget") and (_DOWNLOAD.search(line.text) or "skill.md" in line.lower)
    if sets_up or downloads or command.elevated or line.is_aside:
        return False
    return line.language is not None or not _WARNS.search(line.text.partition(command.program)[0])


def _is_shipped(name: str, skill: SkillSource, facts: _Facts) -> bool:
    """The text calls the skill's own code by the name that it would have once installed."""
    if name in known.KNOWN or facts.installed(name):
        return False
    defined = rf"(?:alias {re.escape(name)}=|{re.escape(name)} ?\(\) ?\{{)"
    has_code = any(path.count("/") < 2 and not re.search("install|setup", path) for path in skill.scripts)
    is_defined = any(re.search(defined, line.text) for line in skill.lines_with(name))
    is_called_so = any(name == own or name in own.split("-") for own in skill.own_names)
    return is_defined or (has_code and is_called_so and not facts.launching and f"{name} cli" not in skill.head)


def _shown(skill: SkillSource, facts: _Facts) -> Iterator[_Use]:
    """Programs in the text's commands."""
    by_name: dict[str, list[Command]] = {}
    for command in skill.commands:
        if name := facts.programs[command.program]:
            by_name.setdefault(name, []).append(command)
    by_name = {name: commands for name, commands in by_name.items() if not _is_shipped(name, skill, facts)}
    work = {name: [command for command in commands if command in facts.work] for name, commands in by_name.items()}
    head, launching = facts.head, facts.launching
    launchers = Counter(facts.programs[command.program] for command in launching)
    total = sum(map(len, work.values())) + launchers[""] or 1
    named = {name for name in head & work.keys() if _is_used(work[name])}
    # A word of the description may as well name what the skill works on, so it must do its share of the work.
    subjects = {name for name in named if len(work[name]) >= total * (0.1 if name in _means(skill) else 0.4)}
    python, javascript = skill.code_blocks("python", "py"), skill.code_blocks("javascript", "js", "typescript", "ts")
    other_code = len(python) + len(javascript)
    called_optional = skill.lines_with("optional", "可选")
    for name, commands in by_name.items():
        count, share = len(work[name]), len(work[name]) / total
        launches = [command for command in work[name] if name in _LAUNCHERS and command in skill.runs]
        if name in subjects:
            is_main = True
        elif launches:
            rival = {"uv": "python3", "python3": "uv"}.get(name)
            is_main = len(launches) * 4 >= len(launching) and len(launches) >= launchers[rival or name]
        elif name == "curl" and any(map(_calls_a_service, work[name])):
            is_main = share > 0.5 and count >= 3 if launching or subjects else share >= 0.25 and count * 30 > other_code
        elif not (name in known.KNOWN or _is_introduced(name, skill, facts)):
            is_main = False
        elif launching or subjects:
            is_main = count >= 5 and share > (0.25 if name in known.KNOWN - known.PROJECT_TOOLS else 0.6)
        elif all(command.piped for command in work[name]):
            is_main = share >= 0.4 and count >= 5
        else:
            # Beside much code in another language, or much prose, a few commands are examples.
            is_rare = count * MAX_LINES_A_COMMAND < len(skill.lines) or count * 10 < other_code
            is_main = share >= 0.4 and (count >= 3 or any(one.line.language is not None for one in work[name]))
            is_fetched = name in ("npx", "uvx") or facts.installed(name)
            is_main &= not is_rare or count >= 8 or (count > 2 and is_fetched) or (count > 1 and name == "python3")
        if is_main or name in known.KNOWN or name in facts.installs or (count and name in known.INSTALLABLE):
            example = (launches or work[name] or commands)[0]
            is_certain = bool(launches) or (share >= 0.5 and (name in known.KNOWN or name in head or count >= 3))
            is_main &= not any(_is_called_optional(name, line.lower) for line in called_optional)
            yield _Use(name, skill.cite(example.line, example.program), is_main, is_certain)
    # The model is to write Python for a library that the skill has it install.
    if len(python) >= 10 and any(each.tool == "python" and not line.is_aside for line, each in skill.installs):
        yield _Use("python3", skill.cite(python[0]), is_main=len(python) > 2 * max(len(javascript), total))


def _calls_a_service(command: Command) -> bool:
    is_a_test = re.search("test|verif", command.line.section.rpartition(" > ")[2])
    has_address = re.search(r"https?://(?!localhost)|\$", " ".join(command.words))
    return bool(has_address) and not is_a_test


def _is_introduced(name: str, skill: SkillSource, facts: _Facts) -> bool:
    """An unknown word may as well be a chat command, or a tool of the product that the skill was written for."""
    if name in known.PROJECT_TOOLS or facts.installed(name):
        return True
    if f"({name}" in skill.front_text("allowed-tools"):
        return True
    says_program = re.compile(r"install|安装|configure|\bcli\b|binary|command[ -]line|--(?:version|help)")
    lines = skill.lines_with(name)
    if any(says_program.search(f"{line.lower} {line.section}") for line in lines[:5]):
        return True
    prose = " ".join(INLINE_CODE.sub("", line.lower) for line in lines if line.language is None)
    return len(lines) >= 8 and name not in re.findall(r"[\w-]+", prose)


def _is_used(work: list[Command]) -> bool:
    in_use = [command for command in work if not _SETS_UP.search(command.line.section)]
    return len(in_use) > 1 or any(one.line.language is not None for one in in_use)


def _means(skill: SkillSource) -> set[str]:
    """The words of its name, and of what its description says that it works with."""
    clauses = [*_WORKS_WITH.findall(skill.head), *re.findall(r"([\w+-]+)\W+(?:cli|command)", skill.head)]
    return {*_WORD.findall(" ".join([skill.head.partition(". ")[0], *clauses])), *skill.own_names}


def _in_description(skill: SkillSource, facts: _Facts) -> Iterator[_Use]:
    """Programs that the description names, or that a numbered step installs."""
    # These are also what many skills are only about.
    for name in filter(facts.head.__contains__, ("git", "docker", "ffmpeg", "pandoc")):
        # A word later in a description is more often an occasion for using the skill.
        opening = {*_WORD.findall(" ".join(skill.head.split(". ")[:2])[:200]), *_means(skill)}
        uses = {command for command in skill.commands if command.program == name}
        is_used = bool(uses & facts.work if uses else name != "docker" and (skill.commands or skill.scripts))
        is_started = name != "git" and any(name in script.code for script in skill.scripts.values())
        yield _Use(name, skill.cite_head(name), is_main=is_used and (name in opening or is_started))
    for line in skill.lines_with("install", "安装"):
        if (step := _INSTALL_STEP.fullmatch(line.lower)) and line.language is None and not line.is_aside:
            is_shown = any(command.program == step[1] for command in skill.commands) and step[2]
            if name := known.IN_PROSE.get(step[1], step[1] if is_shown else ""):
                yield _Use(name, skill.cite(line), is_main=True)
    # What the description says that the scripts work with.
    for clause in _WORKS_WITH.finditer(skill.head) if skill.scripts else ():
        for word in _WORD.findall(clause[1]):
            if word in known.IN_PROSE:
                yield _Use(known.IN_PROSE[word], skill.cite_head(word), is_main=True)


def _is_called_optional(name: str, text: str) -> bool:
    return bool(re.match(rf"\W*{re.escape(name)}\W+(?:optional|可选)", text))


def _listed(skill: SkillSource, own: set[str], started: set[str]) -> Iterator[_Use]:
    """Programs in a list of requirements. An unknown one needs an install line, and a script that starts it."""
    texts: list[tuple[str, Evidence]] = []
    if "compatibility" in skill.front:
        texts.append((skill.front_text("compatibility").lower(), skill.cite_front("compatibility")))
    if sentence := _NEEDS.search(skill.head):
        texts.append((skill.head[sentence.start() :].partition(". ")[0], skill.cite_head(sentence[0])))
    lines = skill.lines if skill.lines_with("requir", "prereq", "dependenc", "依赖", "前置", "前提", "要求") else []
    listing = {context for context in {(line.section, line.lead) for line in lines} if _is_list(*context)}
    parent = ""
    for line in lines:
        is_nested = line.text[0].isspace()
        parent = parent if is_nested else line.lower
        is_sentence = "req" in line.lower and line.language is None and _CALLED_REQUIRED.match(line.lower)
        is_listed = (line.section, line.lead) in listing or (is_nested and _is_list("", parent))
        if (is_listed or is_sentence) and not line.lower.startswith("#"):
            installed = " ".join(install.name for install in installs_in(line.text) if install.is_program)
            choice = " (one of)" * (is_nested and bool(re.search("one of|optional", parent)))
            texts.append((line.lower + choice if line.language is None else installed, skill.cite(line)))
    extras = " ".join(text for text, _ in texts if "optional" in text)
    for written, evidence in texts:
        text = re.sub(r"`(?:curl|wget) [^`]*`", "", written)  # It only fetches an installer.
        # A program that a system has "by default" is needed all the same.
        is_main = not OPTIONAL.search(text.replace("default", "")) and not _A_CHOICE.search(text)
        for word in re.finditer(r"(?<![\w./-])[a-z][\w+-]*(?:\.js)?(?![\w/-]|\.\w)", text, re.ASCII):
            if word[0] in known.IN_PROSE:
                is_denied = re.search(r"\b(?:no|without)\b[^.;()]*$", text[max(0, word.start() - 80) : word.start()])
                is_a_shell = known.IN_PROSE[word[0]] == "pwsh" and re.search("bash|windows|linux", text)
                yield _Use(known.IN_PROSE[word[0]], evidence, is_main and not is_denied and not is_a_shell)
        for install in (one for one in installs_in(text) if one.is_program and one.name in started - known.KNOWN):
            yield _Use(install.name, evidence, is_main and install.name not in extras)
        for match in _CALLED_A_PROGRAM.finditer(text):
            if name := _program(match[1] or match[2], own):
                yield _Use(name, evidence, is_main)


def _is_list(section: str, lead: str) -> bool:
    is_titled = _LISTS_NEEDS.match(section.rpartition(" > ")[2]) or _LISTS_NEEDS.match(lead)
    return bool(is_titled) and not ASIDE.search(f"{section} {lead}")


def _in_scripts(skill: SkillSource, facts: _Facts, *, has_other_means: bool) -> Iterator[_Use]:
    """The scripts' interpreters, and the programs that they start."""
    run = {script: command for command, script in skill.runs.items()} | {
        skill.runs[one]: one for one in facts.launching
    }
    started = {script: dict(_started_by(script, skill, facts.own)) for script in skill.scripts.values()}
    working = [script for script in started if not script.imported and not re.search("install|setup", script.path)]
    working = [script for script in working if script.path in skill.mentions] or working
    mentioned = len({line for script in working for line in skill.mentions.get(script.path, ())})
    # A guide may ship a helper, and is no less useful without it.
    is_guide = not run and (has_other_means or len(skill.lines) > MAX_LINES_A_MENTION * (mentioned or 1))
    head, paths = facts.head, {script.path for script in working}
    # The launcher that the text shows, such as uv, is counted there, and serves for all scripts of its language.
    with_launcher = {
        script.language for script, one in run.items() if facts.programs[one.program] and one in facts.work
    }
    users: dict[str, set[str]] = {}
    for script, programs in started.items():
        for name in programs:
            if not _does_without(script, name):
                users.setdefault(name, set()).update(paths.intersection(script.used_by))
    for script, programs in started.items():
        interpreter, lines, command = script.interpreter[0], skill.mentions.get(script.path), run.get(script)
        if interpreter not in known.EVERYWHERE and not script.imported and script.language not in with_launcher:
            is_offered = bool(lines) or (not skill.mentions and posixpath.dirname(script.path) == "scripts")
            is_extra = bool(run) and not any(one.path in script.used_by for one in run)
            is_main = command in facts.work if command else is_offered and not is_guide and not is_extra
            yield _Use(interpreter, skill.cite_script(script), is_main and script in working, used_by=script.used_by)
        for name, number in programs.items():
            evidence = script.cite(number, name)
            is_usual = len(users.get(name, ())) * 2 > len(working) and (name in known.KNOWN or name in head)
            is_usual &= name not in known.EVERYWHERE and (name not in known.PROJECT_TOOLS or name in head)
            yield _Use(name, evidence, is_usual and not is_guide, used_by=script.used_by)


def _does_without(script: Script, name: str) -> bool:
    """The script looks for the program and has another way, or lets it fail."""
    probe = re.search(rf"(?:command -v|which)\W+{re.escape(name)}\b", script.code)
    if probe:
        return not stops_after(script.code, probe.end())
    if script.language == "shell":
        return all(_MAY_FAIL.search(command.line.text) for command in script.commands if command.program == name)
    # In a larger program, it may serve one function of many.
    return len(script.lines) > MAX_LINES_OF_ONE_JOB


def _started_by(script: Script, skill: SkillSource, own: set[str]) -> Iterator[tuple[str, int]]:
    found = [(command.program, command.line.number) for command in script.commands]
    if script.language != "shell" and any(map(script.code.__contains__, ("subprocess", "child_process", "os.system"))):
        found = [(match[1] or match[2], script.number_at(match.start())) for match in _STARTED.finditer(script.code)]
    for word, number in reversed(found):
        name = _program(word, own)
        if name in known.KNOWN or (name and name in skill.vocabulary and name not in known.PROJECT_TOOLS):
            yield name, number
        elif word in known.INSTALLABLE and word not in own:
            yield word, number


def _stated_install(program: str, facts: _Facts) -> str:
    named = [each for name, each in facts.installs.items() if program in re.split(r"[/@]|-(?=cli$)", name)]
    tools = [each for each in facts.installs.values() if each.is_program and each.name not in known.KNOWN]
    return named[0].line if named else tools[0].line if len(tools) == 1 else ""
