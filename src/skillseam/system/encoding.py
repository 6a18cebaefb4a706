"""The one place where bytes become text. chardet names the encoding, unless the user has."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

# Among all that chardet knows, a rare code page often wins a short Western file: cp850 takes £ for ú.
_CANDIDATES = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "ascii",
    "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "cp874", "koi8-r", "mac-roman",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "iso8859-2", "iso8859-7", "iso8859-8",
)  # fmt: skip
# Programs write the wider encoding under the narrower one's name.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "utf-8": "utf-8-sig",
}
_DOUBTFUL_BELOW = 0.025
"""chardet gives real words a few hundredths or more, and signs such as £ or a damaged file less."""
_HEAD_BYTES = 4096
_SAMPLE_WORDS = 4096
_BYTES_BEFORE = 30
_CHUNK_BYTES = 1 << 20
_DECLARATION = re.compile(rb"\A\xef\xbb\xbf|<(?:meta[^<>]+charset|\?xml[^<>]+encoding)[^<>]+>", re.I)
# No candidate uses a byte below "0" inside a character, so these words begin and end between characters.
_FOREIGN = re.compile(rb"[\x80-\xff][\x30-\xff]*")
_WORD = re.compile(rb"[A-Za-z\x80-\xff][\x30-\xff]*")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Encoding:
    name: str
    """A Python codec. Decode with `errors="replace"`."""
    confidence: float
    reopen: Callable[[], BinaryIO]

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """The name comes from a sample, but these take a pass over all the bytes."""
        shown = self.name.removesuffix("-sig")
        with self.reopen() as stream:
            if not _fits(stream, self.name):
                return (msg("Some bytes are not valid {shown} and read as �. Set `encoding` if it is another.", shown),)
        warning = msg(
            "The text encoding is uncertain, and was taken to be {shown}. Set `encoding` if the text looks wrong.",
            shown,
        )
        return (warning,) if self.confidence < _DOUBTFUL_BELOW else ()


def decode_text(data: bytes, override: str | None = None) -> tuple[str, Encoding]:
    """`override` is the user's choice."""
    encoding = _encoding(lambda: io.BytesIO(data), override)
    return data.decode(encoding.name, "replace").lstrip("\ufeff"), encoding


def detect_encoding(path: Path, override: str | None = None) -> Encoding:
    """As `decode_text`, for a file of any size."""
    return _encoding(lambda: path.open("rb"), override)


def opening_text(head: bytes) -> str | None:
    """A file's first bytes as text; None if they are not text."""
    text = decode_text(head)[0].rstrip("\0")
    return text if text and len(_CONTROLS.findall(text)) <= max(1, len(text) // 50) else None


def _encoding(reopen: Callable[[], BinaryIO], override: str | None) -> Encoding:
    with reopen() as stream:
        head = stream.read(_HEAD_BYTES)
        name, confidence = (_codec(override, head), 1.0) if override else _detected(_sample(stream, head))
    return Encoding(name, confidence, reopen)


def _detected(sample: bytes) -> tuple[str, float]:
    if not sample:
        return "utf-8", 1.0
    import chardet

    found = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8"), found["confidence"]


def _sample(stream: BinaryIO, head: bytes) -> bytes:
    """What chardet is shown of a file of any size: a page's declaration, and the words around what is not ASCII.

    Given a table's figures too, it takes a Chinese header for Big5 and a Russian one for Thai. Given a
    label once for each row, it takes Portuguese for Russian.
    """
    if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head  # Wide characters cannot be cut into words.
    stream.seek(0)
    words = b" ".join(dict.fromkeys(islice(_foreign_words(stream), _SAMPLE_WORDS)))
    return b"".join(_DECLARATION.findall(head)) + words if words else b""


def _foreign_words(stream: BinaryIO) -> Iterator[bytes]:
    while chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES):
        taken = 0
        for foreign in () if chunk.isascii() else _FOREIGN.finditer(chunk):
            line_start = chunk.rfind(b"\n", taken, foreign.start())
            yield from _WORD.findall(chunk, max(taken, line_start, foreign.start() - _BYTES_BEFORE), foreign.end())
            taken = foreign.end()


def _codec(label: str, head: bytes) -> str:
    try:
        name = codecs.lookup(label.strip().lower().removeprefix("x-").replace("windows-", "cp")).name
        b"text".decode(name, "replace")  # Refuses codecs such as zip and idna.
    except (LookupError, ValueError):
        fix = msg("Use a name such as utf-8, utf-16, gb18030, big5, shift_jis or cp1252.")
        message = msg("{label!r} is not a text encoding.", label)
        raise SkillseamError("attachment", "invalid_input", message, fix) from None
    if name in ("utf-16", "utf-32") and not head.startswith((b"\xff\xfe", b"\xfe\xff", codecs.BOM_UTF32_BE)):
        return f"{name}-le"  # Python reads a stream under the bare name only after a mark.
    return _SUPERSETS.get(name, name)


def _fits(stream: BinaryIO, name: str) -> bool:
    decoder = codecs.getincrementaldecoder(name)()
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True
