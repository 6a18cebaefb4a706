"""What a skill reaches for outside the workspace: hosts, the user's folders, a browser, one operating system."""

import re
from collections.abc import Iterator

from skillseam.protocol.capability import Need
from skillseam.skills.infer.lines import Line, cite
from skillseam.skills.infer.scripts import Script
from skillseam.skills.infer.source import SkillSource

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
_BROWSER_DRIVERS = ("playwright", "puppeteer", "selenium", "pyppeteer", "patchright", "chrome-remote-interface")
_ONE_SYSTEM = re.compile(
    r"\b(macos|windows|linux)[ -]only\b(?!:)"
    r"|\b(?:only (?:works|runs) on|requires) (macos|windows|linux)\b(?! or|,|/)"
    r"|仅(?:支持|限) ?(macos|windows|linux)"
)
_PLATFORM = {"macos": "darwin", "windows": "win32", "linux": "linux"}


def extract(skill: SkillSource) -> Iterator[Need]:
    yield from _in_text(skill)
    for script in skill.scripts.values():
        yield from _in_script(script)
    if match := _ONE_SYSTEM.search(skill.head):
        yield Need(kind="os", name=_PLATFORM[next(filter(None, match.groups()))], evidence=skill.cite_head(match[0]))


def _hosts(text: str) -> list[str]:
    return [name.lower() + port for name, port in _URL.findall(text)]


def _is_service(host: str) -> bool:
    return not _NOT_A_SERVICE.search(host.partition(":")[0])


def _hosts_in_text(skill: SkillSource) -> Iterator[tuple[str, bool, Line]]:
    """Each time that one is named: whether it is optional there, and the line to cite."""
    with_urls = skill.lines_with("://")
    first_lines: dict[str, Line] = {}
    for command in (command for command in skill.commands if command.program in ("curl", "wget", "http", "xh")):
        optional = command.line.is_aside or "install" in command.line.text
        for host in (host for word in command.words if word.startswith("http") for host in _hosts(word.split()[0])):
            if host not in command.line.text and not first_lines:
                first_lines = {one: line for line in reversed(with_urls) for one in _hosts(line.text)}
            yield host, optional, command.line if host in command.line.text else first_lines.get(host, command.line)
    for line in (line for line in with_urls if _IS_ENDPOINT.search(line.lower)):
        for host in _hosts(re.sub(r"\]\([^()]*\)", "", line.text)):
            yield host, True, line


def _in_text(skill: SkillSource) -> Iterator[Need]:
    first_lines: dict[tuple[str, bool], Line] = {}
    for host, optional, line in _hosts_in_text(skill):
        first_lines.setdefault((host, optional), line)
    for (host, optional), line in first_lines.items():
        if _is_service(host):
            yield Need(kind="host", name=host, optional=optional, evidence=skill.cite(line, host))
    for line in skill.lines_with("~", "$"):
        for folder in _USER_FOLDER.finditer(line.text):
            yield Need(kind="folder", name=f"~/{folder[1]}", optional=True, evidence=skill.cite(line, folder[0]))
    for line in skill.lines_with("import", "require", "install"):
        if line.language is not None and any(driver in line.lower for driver in _BROWSER_DRIVERS):
            yield Need(kind="browser", name="browser", optional=True, evidence=skill.cite(line))


def _in_script(script: Script) -> Iterator[Need]:
    for found in (found for found in script.foreign_imports if found.module.startswith(_BROWSER_DRIVERS)):
        evidence = script.cite(found.number)
        yield Need(kind="browser", name="browser", optional=found.optional, used_by=script.used_by, evidence=evidence)
    for number, line in enumerate(script.code.split("\n"), 1):
        for host in (
            filter(_is_service, _hosts(line[:500])) if "://" in line and not _IS_ADVICE.search(line[:500]) else ()
        ):
            yield Need(kind="host", name=host, used_by=script.used_by, evidence=cite(script.path, number, line, host))
        if ("~/" in line or "HOME" in line) and (folder := _USER_FOLDER.search(line)):
            evidence = cite(script.path, number, line, folder[0])
            yield Need(kind="folder", name=f"~/{folder[1]}", used_by=script.used_by, evidence=evidence)
