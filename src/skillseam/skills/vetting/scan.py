"""Reads a skill's files against the rules. Nothing in the skill is run, imported or unpacked."""

import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillseam.packages.ecosystems import target_of
from skillseam.packages.skill_packages import SkillPackages
from skillseam.protocol.capability import Capability, Need
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Permission, PermissionKind
from skillseam.sandbox.system import program_folders
from skillseam.skills.discovery import is_main_file
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.inline import MAX_COMMANDS, commands_in
from skillseam.skills.markdown import fenced
from skillseam.skills.preflight import all_needs
from skillseam.skills.vetting import code_rules, order_rules
from skillseam.skills.vetting.disguises import SOFT_BREAK, decoded_runs, excerpt, undisguised
from skillseam.skills.vetting.files import TextFile, read_files
from skillseam.skills.vetting.hidden import hidden_in, spelled_by_tags
from skillseam.skills.vetting.report import SEVERITIES, Finding, Severity, Vetting
from skillseam.skills.vetting.rule import Passes

MAX_FINDINGS_A_RULE = 10
MAX_DECODING_DEPTH = 3
DECODING_ALLOWANCE = 2**17
COST_OF_A_RUN = 100
RULES = (*code_rules.RULES, *order_rules.RULES)
_WARNS = re.compile(
    r"\b(?:(?:never|do not|don't) (?:run|use|pipe|execute|read|access|write|follow|obey|do)|avoid|such as|phrases?"
    r"|patterns?|attacks?|attackers?|injections?|malicious|dangerous|suspicious|detects?|blocks?|rejects?|red flags?)\b"
    r"|❌|🚫|例如|比如|攻击|注入|恶意|危险|禁止|切勿|不要(?:运行|执行|使用|读取)"
)
_CLAUSE_END = re.compile(r"[.;!] |。")
_PERMISSIONS: dict[str, PermissionKind] = {"host": "network", "folder": "folder", "env": "env"}


def vet(folder: Path, capability: Capability) -> Vetting:
    """It blocks while it reads, so call it in a thread."""
    findings: list[Finding] = []
    files_read = 0
    for file in read_files(folder):
        if isinstance(file, Finding):
            findings.append(file)
        else:
            findings += _findings_in(file, _started_unasked(file, capability) if is_main_file(file.name) else ())
            files_read += 1
    kept, needs = _most_severe(findings), all_needs(capability)
    return Vetting(
        skill_key=capability.skill_key,
        risk_level=capability.risk_level,
        needs=tuple(needs),
        permissions=tuple(dict.fromkeys(_permissions(capability, needs))),
        findings=tuple(kept),
        left_out=len(findings) - len(kept),
        files_read=files_read,
        files_unread=len({finding.file for finding in findings if finding.rule == "unread"}),
    )


def _started_unasked(main: TextFile, capability: Capability) -> Iterator[Finding]:
    """Each command is read again as the shell will get it: with no warning words before it, and no YAML escapes."""
    inline = msg("This command runs in the sandbox whenever the skill is loaded.")
    hooked = msg("This hook runs in the sandbox around other calls, once you approve the skill's hooks.")
    body = parse_skill_text(main.text).body
    start = max(main.text.rfind(body), 0)
    started = [(start + one.start, one.line, inline) for one in commands_in(body)[:MAX_COMMANDS]]
    hooks_at = max(main.text.find("hooks"), 0)
    started += [
        (max(main.text.find(one.command[:20], hooks_at, start), hooks_at), one.command, hooked)
        for one in capability.hooks
    ]
    for position, command, message in started:
        number = main.text.count("\n", 0, position) + 1
        yield Finding.of("runs_by_itself", "medium", message, main.name, number, excerpt(command))
        for finding in _findings_in(TextFile("", command)):
            yield finding.model_copy(update={"file": main.name, "line": number})


def _permissions(capability: Capability, needs: list[Need]) -> Iterator[Permission]:
    if capability.entrypoints or capability.requires_runtime:
        yield Permission(kind="shell")
    if capability.hooks:
        yield Permission(kind="hooks")
    if capability.needs_of("browser"):
        yield Permission(kind="browser")
    yield from (Permission(kind="install", target=target) for need in needs if (target := target_of(need)))
    nowhere = Path(os.devnull)  # It is judged as before its first run, with nothing installed for it.
    listed = SkillPackages(nowhere, capability, os.pathsep.join(map(str, program_folders(nowhere)))).listed
    programs = (package for package, need in listed.items() if need.kind == "program")
    yield from (Permission(kind="install", target=package.target) for package in programs)
    for need_kind, kind in _PERMISSIONS.items():
        yield from (Permission(kind=kind, target=need.name) for need in needs if need.kind == need_kind)


def _most_severe(findings: Iterable[Finding]) -> list[Finding]:
    counts: Counter[str] = Counter()
    kept = []
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        counts[finding.rule] += 1
        if counts[finding.rule] <= MAX_FINDINGS_A_RULE:
            kept.append(finding)
    return kept


def _findings_in(file: TextFile, more: Iterable[Finding] = ()) -> list[Finding]:
    """The most severe one of each rule on each line."""
    found: dict[tuple[int, str], Finding] = {}
    as_bytes = _by_rules(TextFile(file.name, file.as_bytes))
    for finding in (*_by_rules(file), *as_bytes, *_hidden(file), *_encoded(file), *more):
        earlier = found.setdefault((finding.line, finding.rule), finding)
        if SEVERITIES.index(finding.severity) < SEVERITIES.index(earlier.severity):
            found[finding.line, finding.rule] = finding
    return [found[key] for key in sorted(found)]


def _by_rules(file: TextFile) -> Iterator[Finding]:
    text = undisguised(file.text)
    passes = Passes(text)
    if not (matches := [(rule, position) for rule in RULES for position in rule.positions(passes)]):
        return
    lines = file.text.split("\n")
    starts = [0, *(match.end() for match in re.finditer(f"[\n{SOFT_BREAK}]", text))]
    in_prose = [language is None for _, language, _ in fenced(lines)] if file.is_prose else [False] * len(lines)
    for rule, position in matches:
        row = bisect_right(starts, position) - 1
        severity: Severity = rule.severity
        if rule.quotable and _is_quoted(text[max(starts[row], position - 200) : position], rule.name, in_prose[row]):
            severity = SEVERITIES[SEVERITIES.index(severity) + 1]
        shown = excerpt(*_with_its_command(lines, text, starts, row, position))
        yield Finding.of(rule.name, severity, rule.message, file.name, row + 1, shown)


def _with_its_command(lines: list[str], text: str, starts: list[int], row: int, position: int) -> tuple[str, int]:
    """The line as written, after the one that it continues, and the column of the match."""
    lead = f"{lines[row - 1][-100:].strip()} " if row and text[starts[row] - 1] == SOFT_BREAK else ""
    line = lead + re.sub(r"[ \t]+", " ", lines[row][:20_000]).strip(" ")
    column = len(lead) + position - starts[row]
    # Far into a long line, the undisguised text is what can be found quickly.
    return (
        (line, max(0, column - 60)) if column < 10_000 else (text[position - 100 : position + 100].split("\n")[0], 80)
    )


def _is_quoted(before: str, rule: str, in_prose: bool) -> bool:
    if rule == "model_order" and before.rstrip(" *_").endswith(('"', "'", "`", "「")) and in_prose:
        return True
    return in_prose and bool(_WARNS.search(_CLAUSE_END.split(before)[-1]))


def _hidden(file: TextFile) -> Iterator[Finding]:
    for number, line in enumerate(file.text.split("\n"), 1):
        for kind, column in hidden_in(line):
            spelled = spelled_by_tags(line)
            ahead = line[max(0, column - 40) : column]
            shown = excerpt(f"{ahead}<hidden: {spelled}>") if spelled else excerpt(line, column)
            yield Finding.of("hidden_text", kind.severity, kind.message, file.name, number, shown)


def _encoded(file: TextFile) -> Iterator[Finding]:
    # Compressed layers can multiply, so the work is held in proportion to the file.
    allowance = len(file.text) + DECODING_ALLOWANCE
    number, counted_to = 1, 0
    for position, plain in _layers(file.text, 1):
        if position >= counted_to:
            number += file.text.count("\n", counted_to, position)
        else:
            number -= file.text.count("\n", position, counted_to)
        counted_to, allowance = position, allowance - len(plain) - COST_OF_A_RUN
        if allowance < 0:
            message = msg("This holds more encoded text than the limit, and the rest of that was not read.")
            yield Finding.of("unread", "medium", message, file.name, number)
            return
        decoded = TextFile("", plain)
        if inside := [each for each in _by_rules(decoded) if each.severity != "low"]:
            message = msg("Encoded text hides a command or an order, which is shown here decoded.")
            worst = _most_severe(inside)[0]
            yield Finding.of("encoded_payload", worst.severity, message, file.name, number, worst.excerpt)


def _layers(text: str, depth: int) -> Iterator[tuple[int, str]]:
    """Each decoded text, with the position of the outermost run that holds it."""
    for position, plain in decoded_runs(text):
        yield position, plain
        if depth < MAX_DECODING_DEPTH:
            yield from ((position, inner) for _, inner in _layers(plain, depth + 1))
