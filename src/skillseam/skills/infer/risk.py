"""Signs that a skill changes things outside the workspace. Medium risk follows from its needs."""

import re
from collections.abc import Iterator

from skillseam.skills.infer.findings import MAX_EVIDENCE, Clue
from skillseam.skills.infer.known_programs import EVERYWHERE
from skillseam.skills.infer.lines import cite
from skillseam.skills.infer.shell import Command
from skillseam.skills.infer.source import SkillSource

# As a verb: at the start of a sentence, or in a list of what the skill does.
_ACTS = re.compile(
    r"(?:^|[.,:;)-] |\b(?:to|and|or|can) )(?:"
    r"(?:send|post|publish|reply to)s? (?:\w+ ){0,2}?"
    r"(?:e-?mail|message|sms|tweet|post|comment|link|content|article|to\b)"
    r"|(?:buy|sell|swap|trade|transfer|pay|order|book|tweet|deploy|provision|upvote|control)s?[ ,](?!of|flow)"
    r"|(?:manage|update|delete)s?\b[^.]{0,80}\b(?:via|through|using) [^.]{0,30}\b(?:api|cli)\b"
    r")|发布|发送|下单|转账|部署"
)
_CHANGES = re.compile(
    r"git push|(?:npm|cargo|twine) (?:publish|upload)|(?:kubectl|terraform|helm) (?:apply|delete|destroy|install)"
    r"|docker (?:push|run|rm)|gh \w+ (?:create|merge|delete|close|edit|comment)"
    r"|(?:systemctl|launchctl|crontab|osascript|ssh|scp) "
    r"|defaults write|rm -\w+ (?:~|/(?!tmp)|\$HOME)|(?:curl|http) .*(?:-X|--request) ?(?:PUT|PATCH|DELETE)"
)
_ACTING_SUBCOMMANDS = frozenset(
    {"send", "post", "publish", "deploy", "delete", "transfer", "buy", "sell", "swap", "pay"}
)
_POST = re.compile(r"(?:-x|--request) ?post")
_ONLY_ASKS = re.compile(
    r"search|query|graphql|completions|embed|generat|extract|scrape|crawl|token|login|mcp|rpc|localhost"
)
_SCRIPT_CHANGES = re.compile(
    r"\b(?:requests|httpx|session|client|axios)\.(?:put|patch|delete)\(|method[\"']? ?[=:] ?[\"'](?:PUT|PATCH|DELETE)"
    r"|\bsmtplib\b|\bnodemailer\b|send_?(?:raw_?)?[Tt]ransaction"
)
_IN_SCRIPT_CHANGES = (".put(", ".patch(", ".delete(", "PUT", "PATCH", "DELETE", "smtplib", "nodemailer", "ransaction")
"""Each match holds one of these, which are far quicker to look for."""


def extract(skill: SkillSource) -> Iterator[Clue]:
    # A guide to deploying deploys nothing: the words count only if the skill has some means to act.
    match = _ACTS.search(skill.head.partition(". ")[2])
    if match and (skill.commands or skill.scripts or skill.lines_with("api", "mcp", "browser")):
        yield Clue("risk_level", "high", skill.cite_head(match[0]))
    acting = [one for one in skill.commands if not one.line.is_aside and (_changes_outside(one) or _posts(one))]
    fetching = [one for one in skill.commands if one.program in ("curl", "wget", "npx", "uvx", "bunx", "gh")]
    for line in list(dict.fromkeys(command.line for command in acting or fetching))[:MAX_EVIDENCE]:
        yield Clue("risk_level", "high" if acting else "medium", skill.cite(line))
    for line, _ in skill.installs[:1]:
        yield Clue("risk_level", "medium", skill.cite(line))
    for path, script in skill.scripts.items():
        for command in filter(_changes_outside, script.commands):
            level = "medium" if re.search("install|setup", path) else "high"
            yield Clue("risk_level", level, cite(path, command.line.number, command.line.text))
        may_change = any(word in script.code for word in _IN_SCRIPT_CHANGES)
        changes = _SCRIPT_CHANGES.search(script.code) if may_change else None
        for level, match in (("high", changes), ("medium", script.connects)):
            if match:
                yield Clue("risk_level", level, script.cite(script.number_at(match.start()), match[0]))


def _changes_outside(command: Command) -> bool:
    line = " ".join(command.words)[:500]
    if command.elevated:
        return not re.search(r"\b(?:install|update)\b", line)
    acts = command.program not in EVERYWHERE and not _ACTING_SUBCOMMANDS.isdisjoint(command.words[1:4])
    return acts or bool(_CHANGES.match(line))


def _posts(command: Command) -> bool:
    """Many services take a mere question by POST too."""
    line = " ".join(command.words)[:500].lower() if command.program == "curl" else ""
    return bool(_POST.search(line)) and not _ONLY_ASKS.search(line)
