"""Tells what a file is by its bytes, and refuses one that no reader could open, with the cause."""

import re
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Literal

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.system.encoding import opening_text

FileKind = Literal[
    "xlsx", "xlsm", "xlsb", "xls", "ods", "xml-spreadsheet",
    "docx", "pptx", "doc", "ppt", "odt", "odp", "rtf", "pdf", "epub", "eml", "msg",
    "html", "mhtml", "json", "text", "parquet", "zip", "gzip",
    "png", "jpeg", "gif", "webp", "bmp", "tiff", "heic",
]  # fmt: skip

WORKBOOKS: frozenset[FileKind] = frozenset({"xlsx", "xlsm", "xlsb", "xls", "ods", "xml-spreadsheet"})
DOCUMENTS = frozenset({"pdf", "docx", "doc", "rtf", "odt", "pptx", "ppt", "odp", "epub", "eml", "msg"})
DOCUMENT_SUFFIXES = tuple(f".{kind}" for kind in sorted(DOCUMENTS))
PICTURES: frozenset[FileKind] = frozenset({"png", "jpeg", "gif", "webp", "bmp", "tiff", "heic"})

_HEAD_BYTES = 8192
_COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_SIGNATURES: dict[FileKind, bytes] = {
    "pdf": rb"(\xef\xbb\xbf)?\s*%PDF-|.{0,1024}%PDF-\d\.\d\s.{0,200}\d+ 0 obj",
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "tiff": rb"II\*\0|MM\0\*",
    "heic": rb"....ftyp(hei[cx]|mif1|avif)",
    "rtf": rb"\{\\rtf",
}
_ON_REQUEST: dict[FileKind, bytes] = {"parquet": b"PAR1", "gzip": b"\x1f\x8b"}
_UNREADABLE = {
    msg("a compressed archive"): rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
    msg("a program"): rb"\x7fELF|MZ.{1,60}\0\0|\xcf\xfa\xed\xfe",
    msg("a sound or video file"): rb"ID3[\2-\4]|OggS\0|fLaC\0|RIFF....(WAVE|AVI )|\0...ftyp|\x1a\x45\xdf\xa3",
    msg("a SQLite database"): rb"SQLite format 3\0",
    msg("a Parquet file"): rb"PAR1\x15",
}
_PROLOGUE = r"\s*(?>(?:<\?.*?\?>|<!--.*?-->)\s*)*+"
_HEADERS = r"(?:(?:[\w-]+:|[ \t]|From )[^\r\n]*+(?:\r\n?+|\n))*?"
_SENDER = r"From:[^\n]*(\n[ \t][^\n]*)*@"
_MARKUP: dict[FileKind, str] = {
    "xml-spreadsheet": _PROLOGUE + r"<(\w+:)?Workbook\b[^>]*office:spreadsheet",
    "html": _PROLOGUE + r"<(!doctype\s+html|(html|head|body|meta|table|div|style|title|link|script|h1|p)[\s>/])",
    "eml": rf"(?={_HEADERS}({_SENDER}|Received:))(?={_HEADERS}(MIME-Version|Content-Type|Message-ID|Received):)",
    "mhtml": r"(?=(From:|MIME-Version:)).{0,1000}Content-Type:\s*multipart/related",
    "json": r"""\s*(?=[\[{])(?>\[\s*)*+(\{\s*("[^"\n]*"\s*:|\})|(?<=[\[\s])("[^"\n]*"|-?[\d.]+)\s*(,|\]\s*$))""",
}
_OPEN_DOCUMENTS: dict[bytes, FileKind] = {b"spreadsheet": "ods", b"text": "odt", b"presentation": "odp"}
_MAIN_PARTS: dict[str, FileKind] = {
    r"xl/workbook\d*\.bin": "xlsb",
    r"xl/workbook\d*\.xml": "xlsx",
    r"word/document\d*\.xml": "docx",
    r"ppt/presentation\.xml": "pptx",
    r".*\.opf": "epub",
}
_MAIN_TYPES: dict[bytes, FileKind] = {
    b"spreadsheetml.sheet.main": "xlsx",
    b"wordprocessingml.document.main": "docx",
    b"presentationml.presentation.main": "pptx",
}
_BIFF_FILEPASS = 0x2F


def sniff(path: Path, name: str | None = None, also: tuple[FileKind, ...] = ()) -> FileKind:
    """`name` is what messages call the file. CSV and Markdown are `text`. `also` allows parquet, zip or gzip."""
    name = name or path.name
    if path.is_dir():
        message = msg("{name} is a folder.", name)
        raise SkillseamError("attachment", "invalid_input", message, msg("Name one file in it."))
    try:
        limits.check_size(name, path.stat().st_size, limits.MAX_FILE_BYTES)
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as fault:
        message = msg("{name} cannot be opened: {strerror}.", name, reason_of(fault))
        raise SkillseamError("attachment", "file_missing", message, msg("Attach a copy that you can read.")) from None
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        if (kind := _zip_kind(path, name)) == "zip" and kind not in also:
            raise _unsupported(name, msg("a zip archive"))
        return kind
    if asked := [kind for kind in also if head.startswith(_ON_REQUEST.get(kind, ()))]:
        return asked[0]
    if head.startswith(_COMPOUND):
        return _compound_kind(path, name)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.S):
            return kind
    for what, signature in _UNREADABLE.items():
        if re.match(signature, head, re.S):
            raise _unsupported(name, what)
    return _text_kind(head, name)


def encrypted(name: str) -> SkillseamError:
    fix = msg("Open it with its password, save a copy without one, and attach that.")
    message = msg("{name} is encrypted: it needs a password to open.", name)
    return SkillseamError("attachment", "file_encrypted", message, fix)


def damaged(name: str, cause: str) -> SkillseamError:
    message = msg("{name} is cut short (truncated) or damaged: {cause}.", name, cause)
    fix = msg("Download or save it again, and attach the new copy.")
    return SkillseamError("attachment", "file_damaged", message, fix)


def empty(name: str) -> SkillseamError:
    fix = msg("Check that it was saved or downloaded in full, and attach it again.")
    return SkillseamError("attachment", "file_empty", msg("{name} is empty.", name), fix)


def _unsupported(name: str, what: str) -> SkillseamError:
    unpack = msg("Unpack it, and attach the files inside.")
    fix = unpack if "archive" in what else msg("Save it as xlsx, csv, docx, pdf or text.")
    message = msg("{name} is {what}, which is not supported.", name, what)
    return SkillseamError("attachment", "file_unsupported", message, fix)


def _text_kind(head: bytes, name: str) -> FileKind:
    if len(head) < _HEAD_BYTES and not head.strip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff"):
        raise empty(name)
    if not head.strip(b"\0"):
        raise damaged(name, msg("it begins with nothing but zero bytes"))
    if Path(name).name.startswith("~$") and len(head) < 512:
        message = msg("{name} is the marker that Office keeps beside an open file, and has none of its content.", name)
        raise SkillseamError("attachment", "file_unsupported", message, msg("Attach the file whose name has no ~$."))
    text = opening_text(head)
    if text is None:
        raise _unsupported(name, msg("a binary file of an unknown kind"))
    for kind, opening in _MARKUP.items():
        if re.match(opening, text, re.I | re.S):
            return kind
    return "text"


def _zip_kind(path: Path, name: str) -> FileKind:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            limits.check_count(name, len(members), limits.MAX_ARCHIVE_MEMBERS, msg("parts"))
            verb = msg("unpacks to")
            limits.check_size(name, sum(m.file_size for m in members), limits.MAX_UNPACKED_BYTES, verb=verb)
            if any(member.flag_bits & 1 for member in members):
                raise encrypted(name)
            return _package_kind(archive, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError):
        raise damaged(name, msg("its zip container is incomplete")) from None


def _package_kind(archive: zipfile.ZipFile, name: str) -> FileKind:
    parts = {part.replace("\\", "/").lstrip("/").lower(): part for part in archive.namelist()}

    def opening(part: str) -> bytes:
        if part not in parts:
            return b""
        with archive.open(parts[part]) as stream:
            return stream.read(limits.MB)

    family = opening("mimetype").strip().rpartition(b"opendocument.")[2].removesuffix(b"-template")
    if family in _OPEN_DOCUMENTS:
        if b"encryption-data" in opening("meta-inf/manifest.xml"):
            raise encrypted(name)
        return _OPEN_DOCUMENTS[family]
    for pattern, kind in _MAIN_PARTS.items():
        if any(re.fullmatch(pattern, part) for part in parts):
            return "xlsm" if kind == "xlsx" and "xl/vbaproject.bin" in parts else kind
    content_types = opening("[content_types].xml")
    for content_type, kind in _MAIN_TYPES.items():
        if content_type in content_types:
            return kind
    if any(part.endswith(".iwa") for part in parts):
        raise _unsupported(name, msg("an Apple Pages, Numbers or Keynote file"))
    return "zip"


def _compound_kind(path: Path, name: str) -> FileKind:
    """The container of Office 97-2003 files, and of newer ones once they have a password."""
    import olefile

    try:
        with olefile.OleFileIO(str(path)) as container:
            if container.exists("EncryptedPackage") or container.exists("EncryptedSummary"):
                raise encrypted(name)
            if container.exists("WordDocument"):
                if container.openstream("WordDocument").read(12)[11] & 1:
                    raise encrypted(name)
                return "doc"
            if container.exists("PowerPoint Document"):
                return "ppt"
            if container.exists("__properties_version1.0"):
                return "msg"
            for stream in filter(container.exists, ("Workbook", "Book")):
                records = container.openstream(stream).read()
                if len(records) < container.get_size(stream):
                    raise damaged(name, msg("its end is missing"))
                if _has_password_record(records):
                    raise encrypted(name)
                return "xls"
            if container.parsing_issues or not container.listdir():
                raise damaged(name, msg("its list of contents is incomplete"))
    except (OSError, ValueError, IndexError, struct.error):
        raise damaged(name, msg("its Office container is incomplete")) from None
    raise _unsupported(name, msg("an Office container of an unknown kind"))


def _has_password_record(records: bytes) -> bool:
    offset = 0
    for _ in range(3):  # It follows the opening record, or the one that marks the file read-only.
        kind, length = struct.unpack_from("<HH", records, offset)
        if kind == _BIFF_FILEPASS:
            return True
        offset += 4 + length
    return False
