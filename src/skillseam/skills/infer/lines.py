"""The lines of a skill's text, each with the context that gives it its meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from skillseam.protocol.capability import Evidence
from skillseam.skills.markdown import fenced

MAX_LINES = 5000
MAX_LINE_LENGTH = 2000
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_ITEM = re.compile(r"\s*(?:[-*+|]|\d+[.)])(?:\s|$)")
_MARKUP = re.compile(r"!\[[^\]]*\]\([^)]*\)|<[^<>]*>|\*\*|__|`|^[>\s]+|[\x00-\x1f\x7f-\x9f]")
_LABEL = re.compile(
    r"(?i)[-*\s]*(?:version|author|created|updated|status|licen[cs]e|name|date|category|版本|作者)\s*[:：]"
)

# Words by which a line, or the heading above it, says how much something is needed.
SETUP = re.compile(
    r"require|prereq|dependenc|set ?up|install|config|environment|auth|credential|getting started|before you"
    r"|api key|依赖|安装|前置|前提|配置|环境|要求|准备"
)
OPTIONAL = re.compile(
    r"optional|\bdefaults?\b|overrid|fall(?:s|ing)? ?back|alternativ|not (?:required|needed|necessary)|no need"
    r"|if (?:you |using|available|present|set\b|provided|installed|needed|desired)|only (?:if|when|for|needed|required)"
    r"|(?:required|needed) (?:only )?(?:if|when)|\bcan (?:also|be |set|use|provide)|\balso (?:support|accept|read)"
    r"|可选|默认|选填|非必|无需|不需要|如果|若|仅"
)
ASIDE = re.compile(
    r"optional|troubleshoot|advanced|alternativ|faq|\bci\b|github actions|contribut|develop(?:ment|ing)\b"
    r"|common (?:issue|mistake|err)|\berrors?\b|uninstall|related|see also|changelog|可选|故障|常见问题|高级"
)


@dataclass(slots=True, eq=False)
class Line:
    number: int
    text: str
    lower: str
    language: str | None = None
    """That of its code block, empty if the block names none; None in prose."""
    section: str = ""
    """The headings above it, but for the title, in lower case."""
    lead: str = ""
    """The line that introduces its list, table or code block, in lower case."""
    is_aside: bool = False
    """Its section is not about the skill's main use."""


def plain_line(texts: Sequence[str], row: int) -> Line:
    """One of a text that is not Markdown."""
    text = texts[row][:MAX_LINE_LENGTH]
    return Line(row + 1, text, text.lower())


def read_lines(body: str, first_number: int) -> list[Line]:
    lines: list[Line] = []
    headings: dict[int, str] = {}
    section, lead, previous, is_aside = "", "", "", False
    for number, (text, language, is_fence) in enumerate(fenced(body.split("\n", MAX_LINES)[:MAX_LINES]), first_number):
        if is_fence or not text.strip():
            continue
        text = text[:MAX_LINE_LENGTH]
        lower = text.lower()
        if language is not None:
            lines.append(Line(number, text, lower, language, section, previous, is_aside))
            lead = ""
            continue
        if "#" in lower[:4] and (heading := _HEADING.match(lower)):
            headings = {level: title for level, title in headings.items() if level < len(heading[1])}
            is_title = len(heading[1]) == 1 and not lines
            headings[len(heading[1])] = "" if is_title else heading[2]
            section, lead, previous = " > ".join(filter(None, headings.values())), "", ""
            is_aside = bool(ASIDE.search(section))
            lines.append(Line(number, text, lower, None, section, "", is_aside))
            continue
        is_item = _ITEM.match(text) or text[0].isspace() or text[0] == "|"
        lines.append(Line(number, text, lower, None, section, lead if is_item else "", is_aside))
        previous = lower
        if not is_item:
            lead = lower if len(lower) < 40 or lower.rstrip("* ").endswith((":", "：")) else ""
    return lines


def first_paragraph(lines: list[Line]) -> tuple[str, Line] | None:
    """The first sentences of prose, or else the title."""
    parts: list[tuple[str, Line]] = []
    title = None
    for line in lines:
        text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", _MARKUP.sub("", line.text)).strip()
        is_prose = line.language is None and sum(map(str.isalpha, text)) > 3 and not _LABEL.match(text)
        if parts and (line.number > parts[-1][1].number + 1 or not is_prose or text[0] in "#|"):
            break
        if is_prose and text[0] == "#":
            title = title or (text.strip("# "), line)
        elif is_prose and text[0] != "|":
            parts.append((text, line))
    return (" ".join(" ".join(text for text, _ in parts).split())[:500], parts[0][1]) if parts else title


def cite(file: str, number: int, text: str, word: str = "") -> Evidence:
    """A long line is cut down to the part around `word`."""
    text = text.strip()
    if len(text) > 160:
        start = max(0, min(text.lower().find(word.lower()) - 60, len(text) - 160))
        text = "…" * (start > 0) + text[start : start + 160] + "…" * (start + 160 < len(text))
    return Evidence(file=file, line=number, text=text if text.isprintable() else " ".join(_printable(text).split()))


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
