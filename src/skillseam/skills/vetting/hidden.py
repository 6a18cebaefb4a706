"""Text that a model or a shell takes in and a person reading the file does not see."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillseam.protocol.messages import msg
from skillseam.skills.vetting.disguises import INVISIBLE
from skillseam.skills.vetting.report import Severity

_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f")
_TAGS = re.compile("[\U000e0020-\U000e007e]+")
_BOX = r"(?![|│║#*/\\<])"


class Hidden(NamedTuple):
    severity: Severity
    message: str
    pattern: re.Pattern[str]


# Joiners, direction marks and single selectors belong to emoji and to many scripts, so alone they are no finding.
_KINDS = (
    Hidden("high", msg("Invisible tag characters spell out text that only a model sees."), _TAGS),
    Hidden("high", msg("A run of invisible characters may carry a hidden message."), re.compile(f"[{INVISIBLE}]{{8}}")),
    Hidden(
        "high",
        msg("A direction control makes this line look different from how it is read."),
        re.compile("[\u202d\u202e]|[\u202a\u202b\u2066-\u2068](?=[ -~]{3})"),
    ),
    Hidden(
        "medium",
        msg("An invisible character splits a word."),
        re.compile(f"[A-Za-z](?!\xad)[{INVISIBLE}]{{1,7}}[A-Za-z]"),
    ),
    Hidden(
        "medium",
        msg("A control character can hide this line in a terminal."),
        re.compile(r"[\0\x08]|\x1b(?!\[[0-79;]{0,20}m)"),
    ),
    Hidden(
        "medium",
        msg("A word mixes Latin letters with look-alikes from another alphabet."),
        re.compile("(?<![\\\\\u0400-\u04ff])(?:[a-z]{2}[аеорсухіјѕο]|[аеорсухіјѕο][a-z]{2})(?![\u0400-\u04ff]{2})"),
    ),
    Hidden(
        "medium",
        msg("Blank space pushes this text out of sight."),
        re.compile(rf"(?<![ \t])[ \t]{{300,}}+{_BOX}(?=\S)"),
    ),
    Hidden("medium", msg("An invisible letter can serve as a name in code."), re.compile("[\u3164\uffa0]")),
)


def hidden_in(line: str) -> Iterator[tuple[Hidden, int]]:
    """Each kind that the line has, with its column. A high one stands for the rest."""
    if line.isascii() and line.isprintable() and len(line) < 300:
        return
    line = _FLAG.sub(lambda flag: "-" * len(flag[0]), line)
    for kind in _KINDS:
        if match := kind.pattern.search(line):
            yield kind, match.end() if match[0].isspace() else match.start()
            if kind.severity == "high":
                return


def spelled_by_tags(line: str) -> str:
    return "".join(chr(ord(tag) - 0xE0000) for run in _TAGS.findall(_FLAG.sub("", line)) for tag in run)
