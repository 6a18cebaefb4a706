"""Finds the encoding of text, in files of a few bytes too, and says when it cannot be sure."""

import codecs
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from skillseam.protocol.errors import SkillseamError
from skillseam.readers.letters import Language, log_likelihood

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# Each with its language, and a handicap (a natural logarithm) for being met less often.
_LEGACY: tuple[tuple[str, Language, float], ...] = (
    ("cp1252", "western", 0),
    ("gb18030", "simplified", 0),
    ("cp950", "traditional", 1),
    ("cp932", "japanese", 1),
    ("cp949", "korean", 3),
    ("cp1251", "cyrillic", 3),
    ("cp1250", "central", 3),
    ("big5hkscs", "traditional", 4),
    ("euc_jp", "japanese", 4),
    ("mac_roman", "western", 4),
    ("cp850", "western", 5),
)
# Programs write the wider encoding under the narrower one's name.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "utf-8": "utf-8-sig",
}
_ALPHABETS = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1257", "cp1258", "kz1048")
_SURE_MARGIN = 2.5
_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 4096
# No legacy encoding uses a byte below "0" inside a character, so these words begin and end between characters.
_FOREIGN_WORD = re.compile(rb"(?<![\x30-\xff])[\x30-\x7f]*+[\x80-\xff][\x30-\xff]*+")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Encoding:
    name: str
    """A Python codec. Decode with `errors="replace"`."""
    warnings: tuple[str, ...] = ()


def decode_text(data: bytes, override: str | None = None, declared: str | None = None) -> tuple[str, Encoding]:
    """`override` is the user's choice. `declared` is the file's own claim, which counts only if the bytes agree."""
    encoding = _detect(io.BytesIO(data), override, declared)
    return data.decode(encoding.name, "replace").lstrip("\ufeff"), encoding


def detect_encoding(path: Path, override: str | None = None, declared: str | None = None) -> Encoding:
    """As `decode_text`, for a file of any size. All of it is checked, a piece at a time."""
    with path.open("rb") as stream:
        return _detect(stream, override, declared)


def opening_text(head: bytes) -> str | None:
    """A rough reading of a file's first bytes, in which ASCII is right; None if they are not text."""
    text = head.decode(_marked(head) or _wide(head) or "utf-8", "replace").lstrip("\ufeff").rstrip("\0")
    return text if text and len(_CONTROLS.findall(text)) <= max(1, len(text) // 50) else None


def _detect(stream: BinaryIO, override: str | None, declared: str | None) -> Encoding:
    head = stream.read(_SAMPLE_BYTES)
    if override:
        name = _codec(override)
        if name is None:
            fix = "Use a name such as utf-8, utf-16, gb18030, big5, shift_jis or cp1252."
            raise SkillseamError("attachment", "invalid_input", f"{override!r} is not a text encoding.", fix)
        if name in ("utf-16", "utf-32") and _marked(head) != name:
            name = f"{name}-be" if _wide(head) == f"{name}-be" else f"{name}-le"
        return _checked(stream, name)
    if name := _marked(head) or _wide(head):
        return _checked(stream, name)
    if not _count_faults(stream, "utf-8", enough=1):
        return (len(head) < _SAMPLE_BYTES and _gbk_in_disguise(head)) or Encoding("utf-8")
    sample = _foreign_words(stream)
    as_utf8 = sample.decode("utf-8", "replace")
    if len(re.findall("[^\0-\x7f\ufffd]", as_utf8)) >= max(2, 3 * as_utf8.count("\ufffd")):
        return _checked(stream, "utf-8")
    return _likeliest(stream, sample, _codec(declared) if declared else None)


def _likeliest(stream: BinaryIO, sample: bytes, declared: str | None) -> Encoding:
    readings = []
    for name, language, handicap in _LEGACY:
        text = sample.decode(name, "replace")
        readings.append((log_likelihood(text, language) - (-5 if name == declared else handicap), name, text))
    # A claim of Latin-1 or UTF-8 is often a template's default. A claim of an encoding that is not weighed here is not.
    unweighed = declared not in (None, "ascii", "iso8859-1", *(name for name, _, _ in _LEGACY))
    if declared and unweighed and not declared.startswith("utf") and not _count_faults(stream, declared, enough=1):
        return Encoding(declared)
    (score, name, text), *others = sorted(readings, key=lambda reading: -reading[0])
    warnings = _checked(stream, name).warnings
    rival = next((other for other in others if other[2] != text and score - other[0] < _SURE_MARGIN), None)
    if rival:
        ours, theirs = next(pair for pair in zip(text.split(), rival[2].split(), strict=False) if pair[0] != pair[1])
        warnings += (_doubt(name, ours, rival[1], theirs),)
    return Encoding(name, warnings)


def _doubt(name: str, reading: str, other: str, other_reading: str) -> str:
    choice = f"read as {name} ({reading[:20]}), it may be {other} ({other_reading[:20]})"
    return f"The text encoding is uncertain: {choice}. Set `encoding` if the text looks wrong."


def _gbk_in_disguise(data: bytes) -> Encoding | None:
    """A few Chinese words, such as 学校, are valid UTF-8 too, where they spell a word in no alphabet."""
    if data.isascii() or not re.fullmatch(rb"([\0-\x7f]|[\xc2-\xd7][\xa1-\xbf])+", data):
        return None
    for word in re.findall(r"(?<!\w)[^\0-\x7f\u0531-\u0587]{2,}(?![a-zA-Z])", data.decode()):
        if all(word.encode(alphabet, "ignore").decode(alphabet) != word for alphabet in _ALPHABETS):
            return Encoding("gb18030", (_doubt("gb18030", word.encode().decode("gb18030"), "utf-8", word),))
    return None


def _codec(label: str) -> str | None:
    try:
        name = codecs.lookup(label.strip().lower().removeprefix("x-").replace("windows-", "cp")).name
        b"text".decode(name, "replace")  # Refuses codecs such as zip and idna.
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(name, name)


def _marked(head: bytes) -> str | None:
    return next((name for mark, name in _MARKS if head.startswith(mark)), None)


def _wide(head: bytes) -> str | None:
    """UTF-16 or UTF-32 with no mark, where any line end, space or digit holds a zero byte."""
    if b"\0" not in head:
        return None
    head = head[:1024]
    narrow = head.rstrip(b"\0")
    scores: dict[str | None, float] = {
        None: max(log_likelihood(narrow.decode(name, "replace"), language) for name, language, _ in _LEGACY[:4])
    }
    for name in _WIDE:
        text = head.decode(name, "replace")
        if "\ufffd" not in text[:-1] and not _CONTROLS.search(text.rstrip("\0")):
            scores[name] = log_likelihood(text.rstrip("\0"), "any")
    return max(scores, key=scores.__getitem__)


def _foreign_words(stream: BinaryIO) -> bytes:
    """The first distinct words that are not ASCII, wherever in the file they are."""
    stream.seek(0)
    words: dict[bytes, None] = {}
    size = 0
    for _ in range(8):
        while (chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES)) and chunk.isascii():
            pass
        for match in _FOREIGN_WORD.finditer(chunk):
            if (word := match[0][:_SAMPLE_BYTES]) not in words:
                words[word] = None
                size += len(word)
            if size >= _SAMPLE_BYTES:
                return b" ".join(words)
    return b" ".join(words)


def _count_faults(stream: BinaryIO, name: str, enough: int) -> int:
    stream.seek(0)
    decoder = codecs.getincrementaldecoder(name)("replace")
    # A replacement character that the file really holds is no fault of this reading.
    own = "\ufffd".encode() if name.startswith("utf-8") else None
    faults = 0
    while faults < enough and (chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES)):
        if found := decoder.decode(chunk).count("\ufffd"):
            faults += found - (chunk.count(own) if own else 0)
    return faults if faults >= enough else faults + len(decoder.decode(b"", final=True))


def _checked(stream: BinaryIO, name: str) -> Encoding:
    if not _count_faults(stream, name, enough=1):
        return Encoding(name)
    shown = name.removesuffix("-sig")
    return Encoding(name, (f"Some bytes are not valid {shown} and read as \ufffd. Set `encoding` if it is another.",))
