"""Signs that a skill changes things outside the workspace. Medium risk follows from its needs."""

import re
from collections.abc import Iterator

from skillseam.skills.infer.commands import Command
from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.installs import installs_in
from skillseam.skills.infer.lines import ASIDE
from skillseam.skills.infer.source import SkillSource, cite

_ACTS = re.compile(
    r"\b(?:(?:send|post|publish|reply to|schedule)s?(?:ing)? (?:\w+ ){0,2}?(?:e-?mails?|messages?|sms|tweets?|posts?|comments?|links|content|articles?|notifications?|payments?|to\b)"
    r"|(?:buy|sell|swap|trade|transfer|pay|order|book|tweet|deploy|provision|upvote)s?\b(?<!\bin order)(?![ -](?:of|off|to\b))"
    r"|controls? (?!flow)|(?:manage|create|update|delete)s?\b[^.]{0,80}\b(?:via|through|using) [^.]{0,30}\b(?:api|cli)\b)"
    r"|发布|发送|下单|转账|部署|控制"
)
_CHANGES = re.compile(
    r"git push|(?:npm|cargo|twine) (?:publish|upload)|(?:kubectl|terraform|helm) (?:apply|delete|destroy|install)"
    r"|docker (?:push|run|rm)|gh \w+ (?:create|merge|delete|close|edit|comment)|(?:systemctl|launchctl|crontab|osascript|ssh|scp) "
    r"|defaults write|rm -\w+ (?:~|/(?!tmp)|\$HOME)|(?:curl|http) .*(?:-X|--request) ?(?:PUT|PATCH|DELETE)"
)
_ACTING_SUBCOMMANDS = frozenset(
    {"send", "post", "publish", "deploy", "delete", "transfer", "buy", "sell", "swap", "pay"}
)
_ONLY_ASKS = re.compile(
    r"search|query|graphql|completions|embed|generat|extract|scrape|crawl|token|login|mcp|rpc|localhost"
)
_SCRIPT_CHANGES = re.compile(
    r"\b(?:requests|httpx|session|client|axios)\.(?:put|patch|delete)\(|method[\"']? ?[=:] ?[\"'](?:PUT|PATCH|DELETE)"
    r"|\bsmtplib\b|\bnodemailer\b|send_?(?:raw_?)?[Tt]ransaction"
)
_SCRIPT_CONNECTS = re.compile(
    r"\b(?:requests|httpx|aiohttp|urllib\.request|http\.client|axios)\b|\bfetch\(|\b(?:curl|wget) "
)


def extract(skill: SkillSource) -> Iterator[Clue]:
    # A guide to deploying deploys nothing: the words count only if the skill has some means to act.
    has_means = skill.commands or skill.scripts or any(word in skill.vocabulary for word in ("api", "mcp", "browser"))
    if has_means and (match := _ACTS.search(skill.head.partition(". ")[2])):
        yield Clue("risk_level", "high", skill.cite_head(match[0]))
    for command in skill.commands:
        if _changes_outside(command) and not (command.line and ASIDE.search(command.line.section)):
            yield Clue("risk_level", "high", skill.cite(command))
        elif command.program in ("curl", "wget", "npx", "uvx", "bunx", "gh") or any(installs_in(command.text)):
            yield Clue("risk_level", "medium", skill.cite(command))
    for path, script in skill.scripts.items():
        for command in filter(_changes_outside, script.commands):
            yield Clue("risk_level", "high", cite(path, command.number, command.text))
        for level, pattern in (("high", _SCRIPT_CHANGES), ("medium", _SCRIPT_CONNECTS)):
            if match := pattern.search(script.code):
                number = script.number_at(match.start())
                yield Clue("risk_level", level, cite(path, number, script.lines[number - 1], match[0]))


def _changes_outside(command: Command) -> bool:
    line = " ".join(command.words)[:500]
    if command.elevated:
        return not re.search(r"\b(?:install|update)\b", line)
    if command.program == "curl" and re.search(r"(?:-X|--request) ?POST", line):
        return not _ONLY_ASKS.search(line.lower())
    return bool(_CHANGES.match(line)) or not _ACTING_SUBCOMMANDS.isdisjoint(command.words[1:4])
