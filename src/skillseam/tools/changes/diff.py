"""A change as a unified diff."""

import difflib
import io
from collections.abc import Callable

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.tools.files.text import decode_file

MAX_DIFFED_BYTES = 1 << 20
MAX_COMPARED_LINES = 3000
CONTEXT_LINES = 3


def unified_diff(name: str, before: bytes | None, after: bytes | None, mask: Callable[[str], str]) -> str:
    """None stands for a side on which the file does not exist."""
    try:
        old, new = (_lines(mask(decode_file(side or b"", name).text)) for side in (before, after))
    except SkillseamError:
        return msg("Binary file; no diff.\n")
    if old == new:
        return ""
    sides = "/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}"
    lines = [f"--- {sides[0]}\n", f"+++ {sides[1]}\n", *_hunks(old, new)]
    return joined("", (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines))


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()


def _hunks(old: list[str], new: list[str]) -> list[str]:
    # Comparing can take quadratic time, so the equal start and end are set aside first.
    start = max(_equal_run(old, new) - CONTEXT_LINES, 0)
    old, new = old[start:], new[start:]
    end = max(_equal_run(old[::-1], new[::-1]) - CONTEXT_LINES, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        return [msg("Lines {start} to {start2} differ in too many places to show.\n", start + 1, start + len(old))]
    lines = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        first, last = group[0], group[-1]
        spans = _span(start + first[1], last[2] - first[1]), _span(start + first[3], last[4] - first[3])
        lines.append(f"@@ -{spans[0]} +{spans[1]} @@\n")
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if tag != "equal"]
    return lines


def _equal_run(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))


def _span(start: int, length: int) -> str:
    return str(start + 1) if length == 1 else f"{start + 1 if length else start},{length}"
