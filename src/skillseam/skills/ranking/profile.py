"""What is indexed of a skill: its summary, and the text of its instructions."""

import hashlib
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.text import well_formed
from skillseam.readers.terms import words
from skillseam.skills.folder import read_text
from skillseam.skills.markdown import fenced

SUMMARY_CHARACTERS = 2_000
BODY_CHARACTERS = 20_000
SUMMARY_WEIGHT = 3
"""A word of the summary counts as this many in the instructions."""
PASSAGES = 3
PASSAGE_BYTES = 500
KEYWORDS = 30

_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n.*?\n---", re.S)
_MARKUP = re.compile(r"https?://\S+|<[^<>\n]{1,200}>|[#*`|>_\[\]()]|[-=]{2,}")


class Profile(NamedTuple):
    key: str
    """Changes with anything that is indexed."""
    summary: str
    hints: str
    instructions_path: str | None

    @classmethod
    def of(cls, skill: Capability) -> Self:
        name = skill.skill_key.replace("-", " ").replace("_", " ")
        title = skill.display_name.replace("-", " ").replace("_", " ")
        if title.casefold() not in name.casefold():
            name = f"{name} ({title})"
        summary = well_formed(f"{name}: {skill.description}"[:SUMMARY_CHARACTERS])
        hints = well_formed(". ".join(skill.trigger_hints)[:SUMMARY_CHARACTERS])
        content = well_formed(skill.fingerprint or skill.instructions_path or "")
        key = hashlib.sha256(f"{summary}\0{hints}\0{content}".encode()).hexdigest()[:32]
        return cls(key, summary, hints, skill.instructions_path)

    def summary_words(self) -> list[str]:
        found = words(self.summary)
        # Hints are often quoted from the description, and must not count twice.
        known = set(found)
        return found + [word for word in dict.fromkeys(words(self.hints)) if word not in known]

    def read_body(self) -> str:
        try:
            text = read_text(Path(self.instructions_path)) if self.instructions_path else ""
        except SkillseamError:
            return ""
        return _FRONTMATTER.sub("", text[:BODY_CHARACTERS])


def prose_of(body: str) -> str:
    lines = (line for line, language, _ in fenced(body.split("\n")) if language is None)
    return " ".join(_MARKUP.sub(" ", "\n".join(lines)).split())


def opening_passages(prose: str) -> list[str]:
    """Measured in bytes, which follow the model's tokens more closely across languages than characters do."""
    data = prose.encode()[: PASSAGES * PASSAGE_BYTES]
    pieces = (data[start : start + PASSAGE_BYTES] for start in range(0, len(data), PASSAGE_BYTES))
    return [piece.decode(errors="ignore") for piece in pieces if len(piece) > PASSAGE_BYTES / 10]


def keywords(profile: Profile, prose: str) -> dict[str, float]:
    """The skill's most frequent words, each with a weight that levels off."""
    counts = Counter(profile.summary_words() * SUMMARY_WEIGHT + words(prose))
    return {word: count / (count + SUMMARY_WEIGHT) for word, count in counts.most_common(KEYWORDS)}
