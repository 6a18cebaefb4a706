"""Holds SKILL.md against the Agent Skills standard. A departure is a warning: the skill still loads here."""

from collections.abc import Iterator
from pathlib import Path

from skills_ref.errors import ParseError
from skills_ref.parser import parse_frontmatter
from skills_ref.validator import validate_metadata

from skillseam.protocol.capability import Capability
from skillseam.protocol.text import one_line
from skillseam.skills.folder import read_text
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.testing.report import Check

ADVISED_LINES = 500
# The reference parser is slow, and recurses.
MAX_STRICT_CHARACTERS = 20_000
_FIXES = {
    "fields": "Move other fields under `metadata`.",
    "name": "Give the skill and its folder one name, in lower-case letters, digits and single hyphens.",
    "description": "Say what it does and when to use it, in at most 1,024 characters.",
    "compatibility": "Write `compatibility` as text of at most 500 characters.",
}


def lint(skill: Capability) -> list[Check]:
    if skill.instructions_path is None:
        return [Check(stage="lint", status="skipped", message="It has no SKILL.md.")]
    found = [
        Check(stage="lint", status="warning", name=name, message=one_line(message, 400), fix=fix)
        for name, message, fix in _departures(Path(skill.instructions_path), skill)
    ]
    return found or [Check(stage="lint", status="passed", message="It meets the standard.")]


def _departures(path: Path, skill: Capability) -> Iterator[tuple[str, str, str]]:
    text = read_text(path)
    document = parse_skill_text(text)
    if path.name != "SKILL.md":
        yield "file name", f"The file is named {path.name}.", "Rename it to SKILL.md."
    for warning in document.warnings:
        yield "frontmatter", warning, "Start the file with `name` and `description` as YAML, between two `---` lines."
    if not document.warnings and (refusal := _strict_refusal(path, text, document.body)):
        yield "frontmatter", *refusal
    for error in validate_metadata(document.front, path.parent) if document.front or not document.warnings else ():
        error = error.partition(" Only [")[0].rstrip(".") + "."
        kind = "fields" if error.startswith("Unexpected") else "name"
        kind = next((field for field in ("description", "compatibility") if _is_about(error, field)), kind)
        yield kind, error, _FIXES[kind]
    if (count := text.count("\n")) > ADVISED_LINES:
        message = f"SKILL.md has {count:,} lines, and the standard advises under {ADVISED_LINES}."
        yield "length", message, "Move the details to files in references/."
    for warning in skill.warnings:
        # The validator has had its say on these.
        if warning not in document.warnings and not warning.startswith(
            ("The name ", "The description ", "There is no ")
        ):
            yield "loading", warning, ""


def _is_about(error: str, field: str) -> bool:
    return error.lower().startswith((field, f"field '{field}'", f"missing required field in frontmatter: {field}"))


def _strict_refusal(path: Path, text: str, body: str) -> tuple[str, str] | None:
    """What we read without a warning, and the reference parser does not read at all."""
    if len(text) - len(body) > MAX_STRICT_CHARACTERS:
        return f"The frontmatter has over {MAX_STRICT_CHARACTERS:,} characters.", "Move the details to the body."
    try:
        parse_frontmatter(path.read_text(encoding="utf-8"))
    except (ParseError, UnicodeError, RecursionError, AttributeError, TypeError) as fault:
        if "flow mapping" in str(fault):
            message = "The reference validator refuses inline {...} and [...] in the frontmatter."
            return message, "Write maps and lists one item to a line, or put the value in quotes."
        fix = "Save it as UTF-8 with no byte order mark, and start it with plain YAML between two `---` lines."
        return f"The reference validator cannot read the frontmatter: {one_line(str(fault), 200)}", fix
    return None
