"""The programs that a skill runs. Those of its main use are required; the rest are listed as optional."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from skillseam.protocol.capability import Evidence, Need
from skillseam.skills.infer.commands import Command
from skillseam.skills.infer.installs import Install, installs_in
from skillseam.skills.infer.known_programs import (
    ALTERNATIVES,
    EVERYWHERE,
    IN_PROSE,
    INSTALLERS,
    KNOWN,
    MAC_ONLY,
    PROJECT_TOOLS,
    SAME_PROGRAM,
    install_hint,
)
from skillseam.skills.infer.lines import ASIDE, OPTIONAL
from skillseam.skills.infer.source import SkillSource, cite

_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-_+][a-z0-9]+)*|Rscript")
_NEEDS_SECTION = re.compile(r"require|prerequisite|dependenc|依赖|前置|前提|环境要求")
_NEEDS_SENTENCE = re.compile(r"\b(?:requires?|needs?|depends on|prerequisites?)\b|依赖|需要安装")
_STARTED = re.compile(
    r"""\b(?:run|call|check_call|check_output|Popen|system|which|exec|execSync|execFile|execFileSync|spawn|spawnSync)"""
    r"""\(\s*\[?\s*f?["'`]([a-z][\w+-]*)["'` ]|\b(?:cmd|command|args)\s*=\s*\[\s*["']([a-z][\w+-]*)["']"""
)
_SETS_UP = re.compile(r"(?:install|i|ci|add|clone|sync|venv|link|build|--version|-v|-V|--help|version|update|upgrade)")


def extract(skill: SkillSource) -> Iterator[Need]:
    installs = {found.name: found for line in skill.lines for found in installs_in(line.text)}
    own = {posixpath.splitext(posixpath.basename(path))[0] for path in skill.scripts}
    declares = any(_declared_programs(space) for space in skill.namespaces)

    def need(name: str, evidence: Evidence, *, required: bool, used_by: tuple[str, ...] = ()) -> Need:
        return Need(
            kind="program",
            name=name,
            alternatives=ALTERNATIVES.get(name, ()),
            optional=not required,
            spec=install_hint(name) or _stated_install(name, installs),
            used_by=used_by,
            evidence=evidence,
        )

    shown = [(name, command) for command in skill.commands if (name := _program(command.program, own))]
    main = _main_programs(skill, shown)
    for name, command in shown:
        if name in KNOWN or name in main or name in installs:
            required = name in main and (not declares or _runs_own_script(skill, command))
            yield need(name, skill.cite(command, command.program), required=required and _is_main_use(command))
    for name, evidence in _listed(skill, installs):
        yield need(name, evidence, required=not declares)
    launched = {
        script.path
        for command in skill.commands
        if _program(command.program, own)
        for word in command.words[1:5]
        if (script := skill.script_named(word))
    }
    for path, script in skill.scripts.items():
        users, interpreter = skill.users_of(path), script.interpreter[0]
        if interpreter not in EVERYWHERE and not script.imported and path not in launched:
            lines = skill.mentions.get(path, [])
            evidence = skill.cite(lines[0], path) if lines else cite(path, 1, script.lines[0])
            is_main = bool(lines) or (
                not skill.mentions and not main and path.count("/") <= path.startswith("scripts/")
            )
            yield need(interpreter, evidence, required=is_main and not declares, used_by=users)
        for name, number, is_certain in _started_by(skill, path, own):
            evidence = cite(path, number, script.lines[number - 1], name)
            is_main = is_certain and not declares and len(skill.scripts) <= 3 and name in KNOWN - MAC_ONLY
            yield need(name, evidence, required=is_main, used_by=users)


def _declared_programs(space: dict[str, object]) -> object:
    requires = space.get("requires")
    return space.get("bins") or (isinstance(requires, dict) and (requires.get("bins") or requires.get("anyBins")))


def _program(word: str, own: set[str]) -> str:
    name = re.sub(r"^(?:/usr(?:/local)?|/opt/homebrew|.*venv)?/bin/|(?<=^python)3\.\d+$", "", word)
    name = SAME_PROGRAM.get(name, name)
    is_excluded = name in EVERYWHERE or name in INSTALLERS or (name in own and name not in KNOWN)
    return name if _NAME.fullmatch(name) and not is_excluded else ""


def _runs_own_script(skill: SkillSource, command: Command) -> bool:
    return any(map(skill.script_named, command.words[1:5]))


def _is_main_use(command: Command) -> bool:
    sets_up = len(command.words) > 1 and _SETS_UP.fullmatch(command.words[1])
    downloads = command.program in ("curl", "wget") and re.search(
        r"install|\| *(?:sudo )?(?:ba)?sh\b|(?i:skill\.md)", command.text
    )
    is_module = command.words[1:3] in (
        ("-m", "pip"),
        ("-m", "venv"),
        ("pip", "install"),
        ("tool", "install"),
        ("run", "build"),
    )
    return not (sets_up or downloads or is_module or (command.line and ASIDE.search(command.line.section)))


def _main_programs(skill: SkillSource, shown: list[tuple[str, Command]]) -> set[str]:
    uses = [(name, command) for name, command in shown if _is_main_use(command)]
    counts = Counter(name for name, _ in uses)
    head = set(re.findall(r"[\w+-]+", f"{skill.head} {skill.name.lower()} {skill.folder.name.lower()}"))
    main = set()
    for name, command in uses:
        share, is_block = counts[name] / len(uses), bool(command.line and command.line.language is not None)
        if name in KNOWN | {"uv"} and _runs_own_script(skill, command):
            main.add(name)
        elif name in head and (is_block or counts[name] > 1):
            main.add(name)
        elif name in PROJECT_TOOLS or command.piped:
            if share >= 0.4 and counts[name] >= 3:
                main.add(name)
        elif (share >= 0.25 and (counts[name] > 1 or (is_block and name in KNOWN))) or (
            counts[name] >= 5 and share >= 0.1
        ):
            main.add(name)
    return main


def _listed(skill: SkillSource, installs: dict[str, Install]) -> Iterator[tuple[str, Evidence]]:
    """Programs in a list of requirements."""
    texts = [(skill.front_text(key).lower(), skill.cite_front(key)) for key in ("compatibility",) if key in skill.front]
    if sentence := _NEEDS_SENTENCE.search(skill.head):
        texts.append((skill.head[sentence.start() :].partition(". ")[0], skill.cite_head(sentence[0])))
    for line in skill.lines:
        context = f"{line.section.rpartition(' > ')[2]} {line.lead[:40]}"
        is_listed = _NEEDS_SECTION.search(context) or re.match(r"\W*(?:requires?|prerequisites?|dependenc)", line.lower)
        if is_listed and not ASIDE.search(f"{line.section} {line.lead}") and not line.lower.startswith("#"):
            text = (
                line.lower
                if line.language is None
                else " ".join(i.name for i in installs_in(line.text) if i.is_program)
            )
            texts.append((text, skill.cite(line)))
    for text, evidence in texts:
        if OPTIONAL.search(text) or re.search(r"\b(?:no|without|recommended)\b|\bor\b", text):
            continue
        for word in re.findall(r"(?<![\w./-])[a-z][\w+-]*(?:\.js)?(?![\w/-]|\.\w)", text, re.ASCII):
            if word in IN_PROSE:
                yield IN_PROSE[word], evidence


def _started_by(skill: SkillSource, path: str, own: set[str]) -> Iterator[tuple[str, int, bool]]:
    """Each program, its line, and whether the script plainly cannot do without it."""
    script = skill.scripts[path]
    found = [(command.program, command.number) for command in script.commands]
    if script.language != "shell" and re.search(r"subprocess|child_process|os\.system|shutil\.which", script.code):
        found = [(match[1] or match[2], script.number_at(match.start())) for match in _STARTED.finditer(script.code)]
    for name, number in {_program(word, own): number for word, number in reversed(found)}.items():
        if name in KNOWN or (
            name
            and (name in skill.vocabulary or "-" in name)
            and name not in PROJECT_TOOLS
            and script.language != "shell"
        ):
            is_probed = re.search(rf"(?:command -v|which)\W+{re.escape(name)}\b", script.code)
            yield name, number, script.language == "shell" and not is_probed and not re.search("install|setup", path)


def _stated_install(program: str, installs: dict[str, Install]) -> str:
    named = [
        found
        for name, found in installs.items()
        if program in re.split(r"[/@]", name) or name.startswith(f"{program}-")
    ]
    programs = [found for found in installs.values() if found.is_program and found.name not in KNOWN]
    return named[0].line if named else programs[0].line if len(programs) == 1 else ""
