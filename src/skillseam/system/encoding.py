"""The one place where bytes become text. chardet names the encoding, unless the user has."""

import codecs
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

# Among all that chardet knows, a rare code page often wins a short Western file.
_CANDIDATES = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "ascii",
    "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "cp874", "koi8-r", "cp850", "mac-roman",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "iso8859-1", "iso8859-2", "iso8859-7", "iso8859-8",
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
_DOUBTFUL_BELOW = 0.015
"""chardet gives real words a few hundredths or more, and signs such as £ or a damaged file less."""
_HEAD_BYTES = 4096
_SAMPLE_BYTES = 16_384
_CHUNK_BYTES = 1 << 20
_DECLARATION = re.compile(rb"\A\xef\xbb\xbf|<(?:meta[^<>]+charset|\?xml[^<>]+encoding)[^<>]+>", re.I)
# No candidate uses a byte below "0" inside a character, so these words begin and end between characters.
_FOREIGN_END = re.compile(rb"[\x80-\xff][\x30-\xff]*")
_ASCII_START = re.compile(rb"[\x30-\x7f]*\Z")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Encoding:
    name: str
    """A Python codec. Decode with `errors="replace"`."""
    warnings: tuple[str, ...] = ()


def decode_text(data: bytes, override: str | None = None) -> tuple[str, Encoding]:
    """`override` is the user's choice."""
    encoding = _encoding(io.BytesIO(data), override)
    return data.decode(encoding.name, "replace").lstrip("\ufeff"), encoding


def detect_encoding(path: Path, override: str | None = None) -> Encoding:
    """As `decode_text`, for a file of any size."""
    with path.open("rb") as stream:
        return _encoding(stream, override)


def opening_text(head: bytes) -> str | None:
    """A file's first bytes as text; None if they are not text."""
    text = decode_text(head)[0].rstrip("\0")
    return text if text and len(_CONTROLS.findall(text)) <= max(1, len(text) // 50) else None


def _encoding(stream: BinaryIO, override: str | None) -> Encoding:
    head = stream.read(_HEAD_BYTES)
    name, confidence = (_codec(override, head), 1.0) if override else _detected(_sample(stream, head))
    shown = name.removesuffix("-sig")
    if not _fits(stream, name):
        warning = msg("Some bytes are not valid {shown} and read as �. Set `encoding` if it is another.", shown)
    elif confidence < _DOUBTFUL_BELOW:
        warning = msg(
            "The text encoding is uncertain, and was taken to be {shown}. Set `encoding` if the text looks wrong.",
            shown,
        )
    else:
        return Encoding(name)
    return Encoding(name, (warning,))


def _detected(sample: bytes) -> tuple[str, float]:
    if not sample:
        return "utf-8", 1.0
    import chardet

    found = chardet.detect(sample, include_encodings=_CANDIDATES, prefer_superset=True, compat_names=False)
    is_ascii = found["encoding"] == "cp1252" and sample.isascii()  # The superset that we want for it is UTF-8.
    if found["confidence"] < _DOUBTFUL_BELOW and not (sample.isascii() or re.search(rb"[\x80-\xff]{2}", sample)):
        return "cp1252", found["confidence"]  # Lone signs such as £ speak no language, and chardet's pick is chance.
    return "utf-8" if is_ascii else found["encoding"] or "utf-8", found["confidence"]


def _sample(stream: BinaryIO, head: bytes) -> bytes:
    """What chardet is shown: a page's declaration, and the first words that are not ASCII, wherever they are.

    Given a whole table, it would judge by the figures, and take a Chinese header for Big5 or a Russian one for Thai.
    """
    if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head  # Wide characters cannot be cut into words.
    stream.seek(0)
    words = bytearray()
    while len(words) < _SAMPLE_BYTES and (chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES)):
        for end in () if chunk.isascii() else _FOREIGN_END.finditer(chunk):
            start = _ASCII_START.search(chunk, max(0, end.start() - 30), end.start())
            words += (start[0] if start else b"") + end[0] + b" "
            if len(words) >= _SAMPLE_BYTES:
                break
    return b"".join(_DECLARATION.findall(head)) + words[:-1] if words else b""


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
    stream.seek(0)
    decoder = codecs.getincrementaldecoder(name)()
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True
