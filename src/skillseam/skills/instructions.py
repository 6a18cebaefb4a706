"""A skill's instructions as the model reads them. Nothing in them is ever run here."""

import re
import shlex
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.skills.folder import read_text
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.markdown import place_at, places, quote_at, quoted
from skillseam.skills.paths import resolve_skill_paths

MAX_PLACES = 200
_ARGUMENT = re.compile(r"(?<!\\)\$(?:ARGUMENTS\[(\d{1,3})\]|ARGUMENTS\b|\{ARGUMENTS\}|(\d)(?![\w]|[.,]\d))")
_PRICE = re.compile(r"\$\d+[\d.,]\d|\$\d ?(?:/|per\b|an?\b|each\b|[-–] ?\$|\+)|\b(?:cost|pric|fee|free\b|USD)", re.I)


def load_instructions(skill: Capability, arguments: str = "") -> str:
    """The body of SKILL.md, with real paths and the user's arguments. Arguments with no place are appended."""
    if not skill.instructions_path:
        return skill.description
    document = parse_skill_text(read_text(Path(skill.instructions_path)))
    body = resolve_skill_paths(document.body.strip("\n"), skill, shell=False) or skill.description
    arguments = arguments.strip()
    takes_positions = bool(skill.argument_hint or "$ARGUMENTS" in body)
    filled, used = _fill(body, arguments, takes_positions)
    return f"{filled}\n\nARGUMENTS: {arguments}" if arguments and not used else filled


def _fill(body: str, arguments: str, takes_positions: bool) -> tuple[str, bool]:
    """The text, and whether it now holds every argument."""
    words = _split(arguments)
    spans = places(body) if _ARGUMENT.search(body) else []
    placed: set[int] = set()

    def replace(match: re.Match[str]) -> str:
        place = place_at(spans, match.start())
        is_lone = place is not None and (place.start, place.end) == match.span()
        if match[2]:
            # In code `$1` belongs to the shell or to awk, and in prose it is mostly a price.
            ahead, behind = body[max(0, match.start() - 80) : match.start()], body[match.start() : match.end() + 80]
            line = ahead.rpartition("\n")[2] + behind.partition("\n")[0]
            if not takes_positions or (place and not is_lone) or _PRICE.search(line) or int(match[2]) >= len(words):
                return match[0]
        position = match[1] or match[2]
        chosen = range(len(words))[int(position) : int(position) + 1] if position else range(len(words))
        placed.update(chosen)
        values = [words[index] for index in chosen]
        text = " ".join(values) if position else arguments
        if place is None or is_lone or place.kind not in ("shell", "inline"):
            return text
        # The user's words stay words when the model copies the command.
        quote = quote_at(body, place, match.start())
        return quoted(text, quote) if quote else shlex.join(values)

    return _ARGUMENT.sub(replace, body, MAX_PLACES), len(placed) == len(words)


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments.replace("\\", "\\\\"))
    except ValueError:  # An apostrophe.
        return arguments.split()
