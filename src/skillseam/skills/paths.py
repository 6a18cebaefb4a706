"""The many ways in which a skill names its own folder, turned into the real path."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from skillseam.protocol.capability import Capability
from skillseam.skills.markdown import Place, places, quote_at

_WORDS = (
    r"(?:(?:claude|hermes)[-_])?(?:this[-_ ])?skill[-_ ]?(?:base[-_ ]?)?(?:directory|dir|path|root|folder|location)"
    r"|path[-_ ]to[-_ ](?:this[-_ ]|the[-_ ])?skill(?:[-_ ](?:directory|dir|folder))?"
)
_NAMES = r"(?:CLAUDE_|HERMES_)?SKILL_(?:DIR|ROOT|PATH)"
PLACEHOLDER = re.compile(
    rf"(?i:\$?\{{\{{ ?(?:{_WORDS}|baseDir) ?\}}\}}|\$?\{{(?:{_WORDS})\}}|<(?:{_WORDS})>)|\$?\{{baseDir\}}"
    rf"|\${_NAMES}\b|(?<![\w$/{{-]){_NAMES}(?=/)"
    r"|(?<![\w/.~-])/path/to/(?:this[-/]|the-)?skill(?:-dir(?:ectory)?|-folder)?(?![\w-])"
)
_LEFT_TO_SHELL = ("$SKILL_DIR", "${SKILL_DIR}")
_PATH = r"(?<![\w/.~$}>:\\@%+*-])(?:~|\$HOME|\$\{\w+(?::-[^}\s]*)?\}|\$[A-Z_]+|<[\w-]+>)?[\w.@+-]*(?:/[\w.@+-]*)+"
_REFERENCE = re.compile(rf"(?P<placeholder>{PLACEHOLDER.pattern})(?P<tail>(?:/[\w.@+-]*)*)|{_PATH}")
_OWN_FOLDERS = ("scripts", "references", "reference", "assets")


@dataclass(frozen=True)
class _Reference:
    start: int
    end: int
    tail: str
    """What follows the skill's folder, from its slash on."""


def resolve_skill_paths(text: str, skill: Capability, *, shell: bool) -> str:
    """Put the skill's real folder wherever `text` names it.

    With `shell`, the text is one command line: `$SKILL_DIR` is left to the shell, and relative paths to the caller.
    """
    if not skill.path:
        return text
    folder = skill.path
    needs_quotes = shlex.quote(folder) != folder
    spans = [Place(0, len(text), "shell")] if shell else places(text) if needs_quotes else []
    pieces, done = [], 0
    for reference in _references(text, skill, folder, shell):
        place = next((span for span in spans if span.start <= reference.start < span.end), None)
        path = _spell(folder, reference, text, place) if place and needs_quotes else folder + reference.tail
        pieces += [text[done : reference.start], path]
        done = reference.end
    return "".join([*pieces, text[done:]])


def _references(text: str, skill: Capability, folder: str, shell: bool) -> Iterator[_Reference]:
    names = {PurePosixPath(folder).name, skill.skill_key, skill.display_name} - {""}
    for match in _REFERENCE.finditer(text):
        written = match[0].rstrip(".")  # A full stop ends the sentence, not the path.
        if placeholder := match["placeholder"]:
            is_variable = placeholder.startswith("$") and re.search(rf"\b{re.escape(placeholder.strip('${}'))}=", text)
            if shell and (placeholder in _LEFT_TO_SHELL or is_variable):
                continue
            tail: str | None = written[len(placeholder) :]
        elif text.startswith(folder, match.start()) or _is_within(text, match.start(), folder):
            continue
        else:
            tail = _tail_of_fixed_path(written, names, folder)
            if tail is None and not shell:
                tail = _tail_of_relative_path(written, folder)
        if tail is not None:
            yield _Reference(match.start(), match.start() + len(written), tail)


def _is_within(text: str, position: int, folder: str) -> bool:
    """A real path with a space in it must not be taken for two paths."""
    return text.find(folder, max(0, position - len(folder) + 1), position + len(folder)) >= 0


def _tail_of_fixed_path(written: str, names: set[str], folder: str) -> str | None:
    """For the place where the author kept the skill, such as `~/.claude/skills/NAME/scripts/run.py`."""
    parts = written.split("/")
    anchored = written.startswith(("/", "~", "$", "<"))
    for index, part in enumerate(parts):
        in_skills = any(earlier.lower().lstrip(".") == "skills" for earlier in parts[:index])
        rest = "/".join(parts[index + 1 :])
        if part in names and in_skills and not rest:
            return "/" if written.endswith("/") else ""
        if part in names and (in_skills or anchored) and rest and _holds(folder, rest):
            # Only a place for skills is redirected while it exists: ~/project/NAME/README.md is the user's own.
            return f"/{rest}" if in_skills or _is_absent(written, rest) else None
    # A skill is often installed under another name than its author's.
    if anchored and "skills" in parts and (rest := "/".join(parts[parts.index("skills") + 2 :])):
        is_own = rest.startswith("scripts/") and os.path.isfile(f"{folder}/{rest}") and _is_absent(written, rest)  # noqa: PTH113
        return f"/{rest}" if is_own else None
    return None


def _is_absent(written: str, rest: str) -> bool:
    scratch = written.startswith(("/tmp/", "$PWD", "${PWD", "$TMPDIR", "${TMPDIR"))
    return not scratch and not os.path.lexists(written) and PurePosixPath(rest).suffix not in ("", ".md", ".json")


def _tail_of_relative_path(written: str, folder: str) -> str | None:
    relative = written.removeprefix("./")
    if relative.startswith(("/", "~", "$", "<", ".")) or not relative or not _holds(folder, relative):
        return None
    # `src/` or `output/` is as likely to mean a folder of the user's.
    is_file = os.path.isfile(f"{folder}/{relative}")  # noqa: PTH113
    return f"/{relative}" if is_file or relative.split("/")[0] in _OWN_FOLDERS else None


def _holds(folder: str, relative: str) -> bool:
    return ".." not in relative.split("/") and os.path.exists(f"{folder}/{relative}")  # noqa: PTH110


def _spell(folder: str, reference: _Reference, text: str, place: Place) -> str:
    """The path as it must be written at this place, when the folder has a space or another special character."""
    if place.kind == "link":
        return folder.replace(" ", "%20") + reference.tail
    is_lone_path = place.kind == "inline" and (place.start, place.end) == (reference.start, reference.end)
    if is_lone_path or place.kind == "data":
        return folder + reference.tail
    quote = quote_at(text[place.start : reference.start])
    if place.kind == "code":
        return (folder.replace("\\", "\\\\").replace(quote, f"\\{quote}") if quote else folder) + reference.tail
    if quote == "'":
        return folder.replace("'", "'\\''") + reference.tail
    if quote == '"':
        return re.sub(r'([$`"\\])', r"\\\1", folder) + reference.tail
    return (folder if quote == "<<" else shlex.quote(folder)) + reference.tail
