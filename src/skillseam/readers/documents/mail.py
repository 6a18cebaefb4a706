"""An e-mail, from an .eml or Outlook .msg file: its main headers, its text, and the files attached to it."""

import email
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import default
from pathlib import Path
from typing import Any, cast

import olefile

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line, well_formed
from skillseam.readers.documents.document import Document, Source, from_markdown, paragraphs
from skillseam.readers.documents.html import html_text
from skillseam.readers.documents.jobs import parsed
from skillseam.system.encoding import decode_text

_HEADERS = {"Subject": "0037", "From": "0C1A", "To": "0E04", "Cc": "0E03", "Bcc": "0E02", "Date": ""}
_Attached = list[tuple[str, bytes | str]]
"""Files by their names. A message within the message is text already."""


def read(source: Source) -> Document:
    data, unread = source.path.read_bytes(), list[str]()
    if source.kind == "msg":
        text = _of_storage(olefile.OleFileIO(data), "", unread)
    else:
        # One that was saved from an editor has a byte order mark, and may have gained spaces.
        data = decode_text(data)[0].encode() if data.startswith((b"\xef\xbb", b"\xff\xfe", b"\xfe\xff")) else data
        data = re.sub(rb"(?i)(-encoding: *[\w-]+) +", rb"\1", data)
        text = _of_message(email.message_from_bytes(data, policy=default), unread)
    warning = msg("Attached, and not read in full: {names}. Save them from the e-mail to read them.", ", ".join(unread))
    return from_markdown(text, [warning] if unread else [])


def _whole(headers: dict[str, str], body: str, attached: _Attached, unread: list[str]) -> str:
    lines = "\n".join(f"{name}: {one_line(text)}" for name, text in headers.items() if text)
    blocks = [lines, re.sub(r"\r\n?", "\n", body).replace("\0", "").strip("\n ")]
    for name, content in attached:
        blocks += [f"# Attachment: {name}", content if isinstance(content, str) else _file_text(name, content, unread)]
    return well_formed(paragraphs(blocks))


def _file_text(name: str, content: bytes, unread: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, suppress(SkillseamError):
        (path := Path(folder, "attached")).write_bytes(content)
        document = parsed(path, name)
        unread += [name] if document.scanned else []
        return document.text if document.has_words else ""
    unread.append(name)
    return ""


def _decoded(data: bytes, charset: str | None) -> str:
    """Senders name a wrong charset often, such as GB2312 for GBK."""
    with suppress(UnicodeError, LookupError):
        if charset:
            return data.decode(charset)
    return decode_text(data)[0]


def _of_message(message: EmailMessage, unread: list[str]) -> str:
    texts, attached = [], _Attached()
    for part in _parts(message):
        kind, data = part.get_content_type(), cast(bytes, part.get_payload(decode=True) or b"")
        if kind == "message/rfc822":
            attached.append((part.get_filename("message"), _of_message(part.get_content(), unread)))
        elif kind in ("text/plain", "text/html") and not part.is_attachment():
            text = _decoded(data, part.get_content_charset())
            texts.append(html_text(text) if kind == "text/html" else text)
        elif name := part.get_filename():
            attached.append((name, data))
    return _whole({name: str(message.get(name, "")) for name in _HEADERS}, paragraphs(texts), attached, unread)


def _parts(part: Any) -> Iterator[EmailMessage]:
    """Of alternatives the last, which is the fullest: plain text loses tables and strokes."""
    inner = list(part.iter_parts()) if part.get_content_maintype() == "multipart" else None
    if inner and part.get_content_subtype() == "alternative":
        inner = [one for one in inner if one.get_body()][-1:]
    yield from [part] if inner is None else (leaf for one in inner for leaf in _parts(one))


def _of_storage(file: olefile.OleFileIO, folder: str, unread: list[str]) -> str:
    def stream(name: str) -> bytes:
        return bytes(file.openstream(folder + name).read()) if file.exists(folder + name) else b""

    def text(key: str, within: str = "") -> str:
        wide, narrow, binary = (stream(f"{within}__substg1.0_{key}{form}") for form in ("001F", "001E", "0102"))
        return (wide.decode("utf-16-le", "replace") or _decoded(narrow or binary, charset)).rstrip("\0")

    # Its stated code pages are often wrong, and a name alone is too short to tell one by.
    charset = decode_text(b" ".join(stream(f"__substg1.0_{key}001E") for key in ("0037", "1000")))[1].name
    headers = {name: text(key) for name, key in _HEADERS.items()}
    headers["From"] += f" <{address}>" if "@" in (address := text("5D01") or text("0C1F")) else ""
    if sent := re.search(rb"\x40\0\x39\0....(.{8})", stream("__properties_version1.0"), re.S):
        moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=struct.unpack("<Q", sent[1])[0] // 10**7)
        headers["Date"] = str(moment)
    attached = _Attached()
    for *above, last in file.listdir(streams=False, storages=True):
        if last.startswith("__attach") and "/".join([*above, ""]) == folder:
            name = text("3707", f"{last}/") or text("3001", f"{last}/") or text("3704", f"{last}/")
            inner, content = f"{folder}{last}/__substg1.0_3701000D", stream(f"{last}/__substg1.0_37010102")
            attached.append((name, _of_storage(file, f"{inner}/", unread) if file.exists(inner) else content))
    return _whole(headers, html_text(text("1013")) or text("1000"), attached, unread)
