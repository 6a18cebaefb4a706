"""Text files as people save them: read in any encoding, and changed without disturbing the rest."""

import codecs
import difflib
import re
from dataclasses import dataclass

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.system.encoding import decode_text, opening_text

HEAD_BYTES = 8192
_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_BINARY_OPENING = re.compile(rb"%PDF-|PK\x03\x04|\x89PNG|\xff\xd8\xff|GIF8[79]a|\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class TextFile:
    text: str
    """With its byte order mark, if any, and its own line ends."""
    codec: str
    warnings: tuple[str, ...] = ()


def is_binary(head: bytes) -> bool:
    if _BINARY_OPENING.match(head):
        return True
    # In UTF-16 and UTF-32, zero bytes come with ASCII characters.
    return b"\0" in head and not re.search(r"[ -~\r\n]", opening_text(head) or "")


def decode_file(data: bytes, name: str, encoding: str | None = None) -> TextFile:
    if is_binary(data[:HEAD_BYTES]):
        message = msg("{name} is not a text file.", name)
        raise SkillseamError("tool", "invalid_input", message, msg("Change it with a script."))
    _, found = decode_text(data, encoding)
    codec = found.name.removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    return TextFile(data.decode(codec, "replace"), codec, found.warnings)


def edited(data: bytes, file: TextFile, name: str, old: str, new: str) -> bytes:
    """Replace the one place that holds `old`. Any line end in it matches any in the file."""
    try:
        text = data.decode(file.codec, "surrogateescape")  # Stray bytes pass through as they are.
        keeps_bytes = text.encode(file.codec, "surrogateescape") == data
    except UnicodeError:
        keeps_bytes = False
    if not keeps_bytes:
        message = msg("{name} cannot be saved as {codec} without changing other parts of it.", name, file.codec)
        raise SkillseamError("tool", "invalid_input", message, msg("Set `encoding`, or write it anew with file_write."))
    start, end = _only_place(text, name, old)
    nearby = re.compile(_LINE_END).search(text, start) or re.search(_LINE_END, text)
    changed = text[:start] + (re.sub(_LINE_END, nearby[0], new) if nearby else new) + text[end:]
    try:
        return changed.encode(file.codec, "surrogateescape")
    except UnicodeEncodeError as fault:
        message = msg("{name} is saved as {codec}, which has no {changed!r}.", name, file.codec, changed[fault.start])
        fix = msg("Use another character, or write the file anew with file_write, which saves UTF-8.")
        raise SkillseamError("tool", "invalid_input", message, fix) from None


def _only_place(text: str, name: str, old: str) -> tuple[int, int]:
    pattern = re.compile(_LINE_END.join(map(re.escape, re.split(_LINE_END, old))))
    first = pattern.search(text)
    if first is None:
        wanted = next((line.strip() for line in old.splitlines() if line.strip()), old)[:200]
        lines = [line[:200] for line in re.split(_LINE_END, text, maxsplit=5000)]
        close = difflib.get_close_matches(wanted, lines, n=1)
        hint = msg(" Line {index} is close: {close!r}", lines.index(close[0]) + 1, close[0]) if close else ""
        fix = msg("Read the file, and copy the text exactly, spaces included.{hint}", hint)
        raise SkillseamError("tool", "invalid_input", msg("{name} does not hold that text.", name), fix)
    if second := pattern.search(text, first.start() + 1):
        one, other = (len(re.findall(_LINE_END, text[: found.start()])) + 1 for found in (first, second))
        message = msg("{name} holds that text more than once, first at lines {one} and {other}.", name, one, other)
        fix = msg("Add the text around it, until only one place fits.")
        raise SkillseamError("tool", "invalid_input", message, fix)
    return first.span()
