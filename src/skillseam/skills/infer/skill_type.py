"""The skill's type, by weighed signs. What it says of itself counts most, then how its commands work."""

import re
from collections.abc import Iterator

from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.source import SkillSource

_FORMAT = r"pdfs?|docx|xlsx|xls|pptx?|csv|excel|powerpoint|spreadsheets?|word doc\w*|epub|ocr|workbooks?"
# By type: a pattern for the name and description, and its weight in the name, the first sentence, and the rest.
_HEAD = [
    (skill_type, re.compile(pattern, re.ASCII), weights)
    for skill_type, pattern, weights in (
        ("document", rf"\b(?:{_FORMAT})\b|电子表格|幻灯片|演示文稿", (5, 3.5, 1.5)),
        (
            "document",
            r"\b(?:documents?|docs? (?:pars|conver)\w+|slides?|slide decks?|markdown files?)\b|文档|表格",
            (2.5, 1.5, 0.5),
        ),
        ("browser", r"\b(?:playwright|puppeteer|selenium|cdp|devtools|headless|chromium)\b", (5, 4, 2.5)),
        (
            "browser",
            r"\bbrowser[ -](?:automat|access|control|action|session|use|tool|test|interact|relay)|浏览器",
            (5, 4.5, 4),
        ),
        ("browser", r"\b(?:browsers?|chrome)\b", (4, 2, 1)),
        ("search", r"\b(?:search|searches|serp)\b|搜索|检索", (5, 1.5, 0.5)),
        ("search", r"\b(?:web[ -]search|search(?:es|ing)? the (?:web|internet)|search engine)|联网搜索", (2, 3, 1.5)),
        ("api", r"\b(?:apis?|graphql|webhooks?|endpoints?)\b(?! (?:key|token|design|error|doc))|接口", (3, 2.5, 1.5)),
        ("command", r"\b(?:cli|command[ -]line|terminal|shell|scripts?)\b|命令行|脚本", (3, 2.5, 1.5)),
    )
]
_NEGATED = re.compile(r"(?:\b(?:without|no|not|instead of|unlike|than)\b[\w ,-]{0,24}|无需\s*|不需要\s*)$")
_SEARCHES_FIRST = re.compile(r"[^.]*\. (?:\w+ )?(?:search|find|look up|query)\b(?!,| and | or )")
_HTTP_LINE = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE)\b[ `|*]+(?:/|https?:)|(?i:base url|authorization: bearer)")
_BROWSER_STEP = re.compile(
    r"browser[_ .](?:navigate|click|snapshot|open|action|tool)|page\.(?:goto|click|fill)|\bcdp\b"
)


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
    if _SEARCHES_FIRST.match(head):
        yield Clue("skill_type", "search", skill.description_evidence, 1.5)


def _in_body(skill: SkillSource) -> Iterator[Clue]:
    requests = [
        c for c in skill.commands if c.program in ("curl", "http") and not re.search(r"install|\| *(ba)?sh", c.text)
    ]
    others = [
        c
        for c in skill.commands
        if not c.piped and c.program not in ("curl", "http", "export", "echo", "cd", "cat", "mkdir")
    ]
    endpoints = [
        line for line in skill.lines if ("/" in line.text or ":" in line.text) and _HTTP_LINE.search(line.text)
    ]
    if requests:
        yield Clue("skill_type", "api", skill.cite(requests[0]), 4 * len(requests) / (len(requests) + len(others)))
    if endpoints:
        yield Clue("skill_type", "api", skill.cite(endpoints[0]), min(2.5, 0.7 * len(endpoints)))
    if others:
        yield Clue("skill_type", "command", skill.cite(others[0]), min(1.0, len(others) / 4))
    keyed = (
        line for line in skill.lines if "_" in line.text and re.search(r"_(?:API_KEY|TOKEN|CLIENT_ID)\b", line.text)
    )
    if line := next(keyed, None):
        yield Clue("skill_type", "api", skill.cite(line), 1.0)
    for script in skill.scripts.values():
        if re.search(r"\b(?:requests|httpx)\.(?:get|post|request)|urlopen\(|\bfetch\(|\bcurl ", script.code) and (
            lines := skill.mentions.get(script.path)
        ):
            yield Clue("skill_type", "api", skill.cite(lines[0]), 1.0)
            break
    if any(word in skill.vocabulary for word in ("browser", "page", "cdp")):
        steps = [line for line in skill.lines if _BROWSER_STEP.search(line.lower)]
        if steps:
            yield Clue("skill_type", "browser", skill.cite(steps[0]), min(3.5, 0.9 * len(steps)))
