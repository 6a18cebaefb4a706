"""The environment variables that a skill's scripts read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from skillseam.protocol.capability import Evidence
from skillseam.skills.infer.lines import cite
from skillseam.skills.infer.names import words
from skillseam.skills.infer.scripts import Script
from skillseam.skills.infer.source import SkillSource

MAX_READS = 300
SECRET = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PAT|CREDENTIALS?|MNEMONIC|COOKIES?|WEBHOOK(?:_URL)?|_JWT|_AUTH)$"
)
READ = re.compile(
    r"""(?:\benviron(?:\.get\(|\[)|\bgetenv\(|\bDeno\.env\.get\(|\bENV(?:\.fetch\(|\[)|\bprocess\.env\[)\s*["']([A-Z]\w+)["']"""
    r"|\b(?:process|Bun)\.env\.([A-Z]\w+)|\$env:([A-Z][A-Z0-9_]+)\b"
)
_SHELL_READ = re.compile(r"(?<!\\)\$\{?([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b")
# `X=${X:-default}` still takes its value from outside.
_SHELL_SETS = re.compile(r"(?<![\w$])([A-Z]\w+)=(?!\"?\$\{?\1\b)|\b(?:read|for|local) ([\w -]{1,100})")
_SYSTEM = words(
    """HOME PATH USER USERNAME LOGNAME SHELL PWD OLDPWD TMPDIR TMP TEMP LANG TERM TZ EDITOR DISPLAY CI DEBUG APPDATA
    LOCALAPPDATA USERPROFILE PROGRAMFILES WINDIR SYSTEMROOT COMSPEC NO_COLOR FORCE_COLOR NODE_ENV NODE_PATH NODE_OPTIONS
    VIRTUAL_ENV HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSH_AUTH_SOCK WAYLAND_DISPLAY DEBIAN_FRONTEND
    PRIMARY_KEY FOREIGN_KEY PARTITION_KEY SORT_KEY CACHE_KEY PAGE_TOKEN"""
)
# The system's, the host product's, a placeholder, or an error code.
_FOREIGN = re.compile(
    r"(?:PYTHON|(?:XDG|LC|LD|DYLD|BASH|ZSH|WSL|SKILLSEAM|YOUR|MY|SOME|EXAMPLE|REPLACE|INSERT|PASTE|INVALID|MISSING|NO"
    r"|EXPIRED|ERR|ERROR|UNKNOWN|NEW|OLD|CLAUDE_(?:SKILL|PLUGIN|PROJECT|SESSION))_).*"
    r"|(?:\w+_)?SKILLS?_(?:DIR|ROOT|PATH|NAME)|.*_(?:HERE|PLACEHOLDER|YOUR_\w+)"
)
_GIVES_UP = re.compile(r"\b(?:raise|exit|throw|die|fail|fatal|abort|error)", re.I)


def is_foreign(name: str) -> bool:
    return name in _SYSTEM or bool(_FOREIGN.fullmatch(name))


@dataclass
class Read:
    evidence: Evidence
    used_by: tuple[str, ...] = ()
    insists: bool = False
    """A script stops without it."""
    everywhere: bool = False
    """Every script that a user would start stops without it."""
    has_default: bool = True
    alternatives: tuple[str, ...] = ()


def reads_in_scripts(skill: SkillSource) -> dict[str, Read]:
    reads: dict[str, Read] = {}
    stopped: dict[str, set[str]] = {}
    for script in skill.scripts.values():
        for name, offset, insists, has_default, alternatives in _reads(script):
            evidence = script.cite(script.number_at(offset), name)
            read = reads.setdefault(name, Read(evidence))
            read.used_by = tuple(sorted({*read.used_by, *script.used_by}))
            read.has_default &= has_default
            read.alternatives = read.alternatives or alternatives
            if insists:
                read.evidence, read.insists = evidence, True
                stopped.setdefault(name, set()).update(script.used_by)
    started = {path for path, script in skill.scripts.items() if not script.imported and script.code.strip()}
    started = (started & skill.mentions.keys()) or started
    for name, scripts in stopped.items():
        reads[name].everywhere = bool(started) and started <= scripts and bool(SECRET.search(name))
    for path in (path for path in skill.files if re.search(r"(^|/)\.?env\.(example|sample|template)$", path)):
        for number, line in enumerate(skill.read(path).split("\n"), 1):
            if (match := re.match(r"(?:export )?([A-Z]\w+)=", line)) and not is_foreign(match[1]):
                reads.setdefault(match[1], Read(cite(path, number, match[0]), has_default=False))
    return reads


def _reads(script: Script) -> Iterator[tuple[str, int, bool, bool, tuple[str, ...]]]:
    code, is_shell = script.code, script.language == "shell"
    if not is_shell and "env" not in code and "ENV" not in code:
        return
    own = {name for found in _SHELL_SETS.findall(code) for name in " ".join(found).split()} if is_shell else set()
    for match in islice((_SHELL_READ if is_shell else READ).finditer(code), MAX_READS):
        name = next(filter(None, match.groups()))
        if name in own or is_foreign(name):
            continue
        ahead = code[max(0, match.start() - 200) : match.start()].rpartition("\n")[2]
        behind = code[match.end() : match.end() + 200].partition("\n")[0]
        if is_shell:
            has_default = bool(re.match(r":?[-=][^}]", behind))
            insists = behind.startswith((":?", "?")) or (
                bool(re.search(r'-z +"?$', ahead)) and stops_after(code, match.end())
            )
            yield name, match.start(), insists, has_default, ()
        elif not re.match(r"\]?\s*=[^=]", behind):
            others = tuple(
                other for read in READ.finditer(behind) if (other := next(filter(None, read.groups()))) != name
            )
            fallback = re.match(r"""[\])]?\s*(?:,|or\b|\|\||\?\?)\s*+(?!""|''|None|null|undefined)""", behind)
            has_default = bool(fallback) and not others
            is_fallback = bool(re.search(r"(?:\bor|\|\||\?\?|\belse|default *=) *(?:os\.)?$", ahead))
            is_indexed = "environ[" in match[0] and not _is_guarded(code, name)
            insists = is_indexed or (not has_default and not is_fallback and _is_checked(code, match, ahead))
            yield name, match.start(), insists, has_default, others if fallback else ()


def _is_guarded(code: str, name: str) -> bool:
    return any(guard in code for guard in (f'"{name}" in ', f"'{name}' in ", f'get("{name}', "except KeyError"))


def _is_checked(code: str, match: re.Match[str], ahead: str) -> bool:
    """The value is tested, and the script stops if there is none."""
    if re.search(r"if (?:not |\( ?!)(?:os\.)?$", ahead):
        return stops_after(code, match.end())
    holder = re.search(r"(\w+)(?: ?: ?[\w |\[\]]+)? *= *(?:os\.)?$", ahead)
    if not holder:
        return False
    test = re.compile(rf"if .*(?:(?:not |!)(?:self\.|this\.)?{holder[1]}\b|\b{holder[1]} is None)").search(
        code, match.end()
    )
    return test is not None and stops_after(code, test.end())


def stops_after(code: str, position: int) -> bool:
    first, *following = code[position : position + 1200].split("\n")
    test = code[code.rfind("\n", 0, position) + 1 : position]
    indent, block = len(test) - len(test.lstrip()), [first]
    for line in following:
        if line.strip() and len(line) - len(line.lstrip()) <= indent:
            break
        block.append(line)
    text = "\n".join(block)
    # A block that first tries another source is a fallback, and not a refusal.
    return bool(_GIVES_UP.search(text)) and not re.search(r"\bif\b|\btry\b| and not | && ", text)
