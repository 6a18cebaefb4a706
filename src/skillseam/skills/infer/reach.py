"""What a skill reaches for outside the workspace: hosts, the user's folders, a browser, one operating system."""

import re
from collections.abc import Iterator

from skillseam.protocol.capability import Need
from skillseam.skills.infer.lines import ASIDE
from skillseam.skills.infer.source import SkillSource, cite

# Only public names. An address, or a name on the local network, is never granted on the strength of an inference.
_URL = re.compile(
    r"\b(?:https?|wss?)://((?:[a-z0-9][a-z0-9-]{0,62}\.){1,6}[a-z]{2,24})(:\d{2,5})?(?![\w.@{$-]*[\w@{$])", re.I
)
_NOT_A_SERVICE = re.compile(
    r"(?:^|[.-])(?:example|your\w*|my(?:site|app|company|domain|server)|domain|site\d?|foo|xxx+|acme|company|url\d?)[.-]"
    r"|\.(?:local|localhost|internal|lan|home|test|invalid|example|arpa)$|^(?:docs?|schemas?|ns|help|support)\."
    r"|(?:^|\.)(?:w3|purl|json-schema|schema|openoffice|oasis-open|apache|opensource|nip|sslip)\.(?:org|io)$"
)
_IS_ENDPOINT = re.compile(
    r"base[ _-]?url|endpoint|\b(?:get|post|put|patch|delete) +`?http|fetch\(|requests\.|://api[.-]|接口"
)
_IS_ADVICE = re.compile(
    r"(?i)\b(?:print|echo|console\.\w+|raise|throw|help=|see|visit|install|get (?:one|your|a)|sign up)\b|href=|xmlns"
)
_USER_FOLDER = re.compile(
    r"(?:~|\$HOME|\$\{HOME\})/((?:Documents|Desktop|Downloads|Pictures|Movies|Music|Videos|Dropbox)(?:/[\w-]+(?=/))?)"
)
_DRIVES_BROWSER = re.compile(r"playwright|puppeteer|selenium|pyppeteer|patchright|chrome-remote-interface")
_ONE_SYSTEM = re.compile(
    r"\b(macos|windows|linux)[ -]only\b(?!:)|\b(?:only (?:works|runs) on|requires) (macos|windows|linux)\b(?! or|,|/)|仅(?:支持|限) ?(macos|windows|linux)"
)
_PLATFORM = {"macos": "darwin", "windows": "win32", "linux": "linux"}


def extract(skill: SkillSource) -> Iterator[Need]:
    yield from _in_text(skill)
    yield from _in_scripts(skill)
    if match := _ONE_SYSTEM.search(skill.head):
        yield Need(kind="os", name=_PLATFORM[next(filter(None, match.groups()))], evidence=skill.cite_head(match[0]))


def _hosts(text: str) -> Iterator[str]:
    for match in _URL.finditer(text):
        if not _NOT_A_SERVICE.search(host := match[1].lower()):
            yield host + (match[2] or "")


def _in_text(skill: SkillSource) -> Iterator[Need]:
    requests = [command for command in skill.commands if command.program in ("curl", "wget", "http", "xh")]
    for command in requests:
        is_aside = bool(command.line and ASIDE.search(command.line.section)) or "install" in command.text
        for host in (host for word in command.words if word.startswith("http") for host in _hosts(word.split()[0])):
            line = next((line for line in skill.lines if line.number >= command.number and host in line.lower), command)
            yield Need(kind="host", name=host, optional=is_aside, evidence=skill.cite(line, host))
    for line in skill.lines:
        if "://" in line.text and _IS_ENDPOINT.search(line.lower):
            for host in _hosts(re.sub(r"\]\([^)]*\)", "", line.text)):
                yield Need(kind="host", name=host, optional=True, evidence=skill.cite(line, host))
        for match in _USER_FOLDER.finditer(line.text) if "~/" in line.text or "HOME" in line.text else ():
            yield Need(kind="folder", name=f"~/{match[1]}", optional=True, evidence=skill.cite(line, match[0]))
        if line.language is not None and re.search("import|require|install", line.lower):
            if match := _DRIVES_BROWSER.search(line.lower):
                yield Need(kind="browser", name="browser", optional=True, evidence=skill.cite(line, match[0]))


def _in_scripts(skill: SkillSource) -> Iterator[Need]:
    for path, script in skill.scripts.items():
        for found in (found for found in script.foreign_imports if _DRIVES_BROWSER.match(found.module)):
            evidence = cite(path, found.number, script.lines[found.number - 1])
            yield Need(
                kind="browser", name="browser", optional=found.optional, used_by=skill.users_of(path), evidence=evidence
            )
        for number, line in (
            enumerate(script.code.split("\n"), 1)
            if "://" in script.code or "~/" in script.code or "HOME" in script.code
            else ()
        ):
            for host in _hosts(line[:500]) if "://" in line and not _IS_ADVICE.search(line[:500]) else ():
                yield Need(
                    kind="host", name=host, used_by=skill.users_of(path), evidence=cite(path, number, line, host)
                )
            if ("~/" in line or "HOME" in line) and (match := _USER_FOLDER.search(line)):
                evidence = cite(path, number, line, match[0])
                yield Need(kind="folder", name=f"~/{match[1]}", used_by=skill.users_of(path), evidence=evidence)
