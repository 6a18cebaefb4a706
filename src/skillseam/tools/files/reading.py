"""`file_read`: a range of a text file's lines, or a folder's entries."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, well_formed
from skillseam.readers.sniff import PICTURES, WORKBOOKS, sniff
from skillseam.system.encoding import detect_encoding
from skillseam.tools.files.text import HEAD_BYTES, is_binary

MAX_READ_BYTES = 512 << 20
MAX_CHARS = 11_000
MAX_ENTRIES = 20_000
DEFAULT_LINES = 1000
DIGEST_CHARS = 1_200
_LONGEST_LINE = 1 << 20


def read(path: Path, args: JsonObject, mask: Callable[[str], str]) -> ToolResult:
    name = args["path"]
    if path.is_dir():
        children = sorted(islice(path.iterdir(), MAX_ENTRIES), key=lambda child: child.name.casefold())
        cut = [msg("Only {n:,} entries are listed.", MAX_ENTRIES)] if len(children) == MAX_ENTRIES else []
        return _page(map(_entry, children), args, mask, cut, folder=True)
    if (size := path.stat().st_size) > MAX_READ_BYTES:
        message = msg("{name} has {n:,} MB, and the limit is {bytes} MB.", name, size >> 20, MAX_READ_BYTES >> 20)
        raise SkillseamError("tool", "too_large", message, msg("Read a part with head, tail or grep in shell_run."))
    with path.open("rb") as stream:
        if is_binary(stream.read(HEAD_BYTES)):
            raise _not_text(path, name)
    encoding = detect_encoding(path, args.get("encoding"))
    with path.open(encoding=encoding.name, errors="replace") as text:
        return _page(_lines(text), args, mask, list(encoding.warnings))


def _entry(path: Path) -> str:
    name = well_formed(path.name)
    if path.is_symlink():
        return f"{name} (link)\n"
    return f"{name}/\n" if path.is_dir() else f"{name} ({counted(path.stat().st_size, 'byte')})\n"


def _lines(text: TextIO) -> Iterator[str]:
    line = text.readline(_LONGEST_LINE).lstrip("\ufeff")
    while line:
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(_LONGEST_LINE)
        line = text.readline(_LONGEST_LINE)


def _page(
    lines: Iterable[str], args: JsonObject, mask: Callable[[str], str], warnings: list[str], folder: bool = False
) -> ToolResult:
    name, first, limit = args["path"], int(args.get("offset", 1)), int(args.get("limit", DEFAULT_LINES))
    kept: list[str] = []
    total, room = 0, MAX_CHARS
    for total, line in enumerate(lines, 1):
        if total < first or len(kept) >= limit or room <= 0:
            continue
        shown = mask(line)
        room -= len(shown)
        if room >= 0 or not kept:
            kept.append(shown[:MAX_CHARS])
        if room < 0 and total == first:
            cut = msg("Line {line} is cut after {n:,} characters; `cut -c` in shell_run reads on.", total, MAX_CHARS)
            warnings.append(cut)
    count = counted(total, "item") if folder else counted(total, "line")
    if first > max(total, 1):
        message = msg("{name} has only {counted}.", name, count)
        raise SkillseamError("tool", "invalid_input", message, msg("Give an offset of at most {n}.", max(total, 1)))
    text, last = "".join(kept), first + len(kept) - 1
    summary = msg("{name}: {counted}.", name, count)
    if len(kept) < total:
        lines_of = msg("{name}: lines {first} to {last} of {total}.")
        summary = msg("{name}: items {first} to {last} of {total}.") if folder else lines_of
        summary = summary.format(name, first, last, total)
        summary += msg(" Read on at offset {last}.", last + 1) if last < total else ""
    return ToolResult(
        ok=True,
        summary=summary,
        structured_data={"text": text, "firstLine": first, "lastLine": last, "totalLines": total, "warnings": warnings},
        digest=text if len(text) <= DIGEST_CHARS else f"{text[:DIGEST_CHARS]}\n[The rest is left out.]",
        render_hints=RenderHints(card="document"),
    )


def _not_text(path: Path, name: str) -> SkillseamError:
    try:
        kind = sniff(path, name)
    except SkillseamError as fault:
        if fault.error.code != "file_unsupported":
            return fault
        message = msg("{name} is not a text file.", name)
        return SkillseamError("tool", "invalid_input", message, msg("Inspect it with shell_run."))
    fix = msg("Open it with table_profile.") if kind in WORKBOOKS else msg("Open it with document_read.")
    message = msg("{name} is a document ({kind}), not a text file.")
    if kind in WORKBOOKS:
        message = msg("{name} is a workbook ({kind}), not a text file.")
    elif kind in PICTURES:
        message = msg("{name} is a picture ({kind}), not a text file.")
    return SkillseamError("tool", "invalid_input", message.format(name, kind), fix)
