"""The skill's type, by weighed signs. What it says of itself counts most, then how its commands work."""

import re
from collections.abc import Iterator

from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.known_programs import EVERYWHERE
from skillseam.skills.infer.source import SkillSource

_FORMAT = r"\b(?:pdfs?|docx|xlsx|xls|pptx?|csv|excel|powerpoint|spreadsheets?|word doc\w*|epub|ocr|workbooks?)\b"
_READS_DOCUMENTS = r"\b(?:pars|extract|read|convert|process|summari[sz]|analy[sz]|ocr)\w* (?:\w+ ){0,3}documents?\b"
_DRIVER = r"\b(?:playwright|puppeteer|selenium|cdp|chrome devtools|headless (?:browser|chrom\w+)|chromium)\b"
_BROWSER_USE = r"\bbrowser[ -](?:automat|access|control|action|session|use|tool|test|interact|relay)|浏览器"
_WEB_SEARCH = r"\b(?:web[ -]search|search(?:es|ing)? the (?:web|internet)|search engine)|联网搜索"
_GUIDE = r"\b(?:guides?|guidance|guidelines|best practices|patterns|conventions|checklist|tutorial)\b|指南|教程"
# A pattern for the name and description, and its weight in the name, in the first sentence, and in the rest.
_HEAD = [
    (skill_type, re.compile(pattern, re.ASCII), weights)
    for skill_type, pattern, weights in (
        ("document", rf"{_FORMAT}|电子表格|幻灯片|演示文稿", (5, 3.5, 1.5)),
        ("document", r"\b(?:documents?|slides?|slide decks?|markdown files?)\b|文档|表格", (2.5, 1.5, 0.5)),
        ("document", _READS_DOCUMENTS, (2.5, 2.5, 1)),
        ("browser", _DRIVER, (5, 4, 2.5)),
        ("browser", _BROWSER_USE, (5, 4.5, 4)),
        ("browser", r"\b(?:browsers?|chrome)\b", (4, 1.5, 1)),
        ("search", r"\b(?:search|searches|serp)\b|搜索|检索", (6.5, 1.5, 0.5)),
        ("search", _WEB_SEARCH, (2, 3, 1.5)),
        ("api", r"\b(?:apis?|graphql|webhooks?)\b(?! (?:key|token|design|error|doc|route))|接口", (3, 2.5, 1.5)),
        ("command", r"\b(?:cli|command[ -]line|terminal|shell|scripts?)\b|命令行|脚本", (3, 2.5, 1.5)),
        ("command", _GUIDE, (2, 1.5, 0.5)),
    )
]
_NEGATED = re.compile(r"(?:\b(?:without|no|not|instead of|unlike|than)\b[\w ,-]{0,24}|无需\s*|不需要\s*)$")
_ONLY_SEARCHES = re.compile(r"[^.]*\. (?:\w+ )?(?:search|find|look up)\b(?! and | or )[^,.]*(?:\.|$)")
_INSTALLS = re.compile(r"install|\| *(ba)?sh")
_HTTP_LINE = r"\b(?:GET|POST|PUT|PATCH|DELETE)\b[ `|*]+(?:/|https?:)|(?i:base url|authorization: bearer)"
_BROWSER_STEP = r"(?i)browser[_ .](?:navigate|click|snapshot|open|action|tool)|page\.(?:goto|click|fill)|\bcdp\b"
# Words that a line must hold, a pattern for it, the weight of each such line, and the most that they weigh together.
_BODY = [
    (skill_type, triggers, re.compile(pattern), each, most)
    for skill_type, triggers, pattern, each, most in (
        ("api", ("get", "post", "put", "patch", "delete", "base url", "bearer"), _HTTP_LINE, 0.7, 2.5),
        ("api", ("_api_key", "_token", "_client_id"), r"_(?:API_KEY|TOKEN|CLIENT_ID)\b", 1, 1),
        ("api", ("mcp",), r"mcp add|mcpServers|https://\S*mcp\b|MCP ?(?:server|call|tool|服务)", 2.5, 2.5),
        ("browser", ("browser", "page.", "cdp"), _BROWSER_STEP, 0.9, 3.5),
    )
]


def extract(skill: SkillSource) -> Iterator[Clue]:
    yield Clue("skill_type", "command", weight=1.9)
    yield from _in_head(skill)
    yield from _in_body(skill)


def _in_head(skill: SkillSource) -> Iterator[Clue]:
    head = skill.head
    name_end = head.index(". ")
    first_end = name_end + 2 + len(re.split(r"\. |。", head[name_end + 2 :])[0])
    for skill_type, pattern, weights in _HEAD:
        for match in pattern.finditer(head):
            if not _NEGATED.search(head[max(0, match.start() - 40) : match.start()]):
                place = (match.start() > name_end) + (match.start() > first_end)
                yield Clue("skill_type", skill_type, skill.cite_head(match[0]), weights[place])
                break
    if _ONLY_SEARCHES.match(head):
        yield Clue("skill_type", "search", skill.description_evidence, 1.5)


def _in_body(skill: SkillSource) -> Iterator[Clue]:
    fetches = [command for command in skill.commands if command.program in ("curl", "http")]
    requests = [command for command in fetches if not _INSTALLS.search(command.line.text)]
    others = [c for c in skill.commands if not (c.piped or c.program in EVERYWHERE or c.program in ("curl", "http"))]
    if requests:
        yield Clue("skill_type", "api", skill.cite(requests[0].line), 4 * len(requests) / (len(requests) + len(others)))
    if others:
        yield Clue("skill_type", "command", skill.cite(others[0].line), min(1.0, len(others) / 4))
    for skill_type, triggers, pattern, each, most in _BODY:
        lines = [line for line in skill.lines_with(*triggers) if pattern.search(line.text)]
        if lines:
            yield Clue("skill_type", skill_type, skill.cite(lines[0]), min(most, each * len(lines)))
    for script in skill.scripts.values():
        if script.connects and (mentions := skill.mentions.get(script.path)):
            yield Clue("skill_type", "api", skill.cite(mentions[0]), 1.0)
            break
