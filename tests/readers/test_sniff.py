import gzip
import io
import random
import struct
import zipfile

import docx
import openpyxl
import pptx
import pytest

from skillseam.protocol.errors import SkillseamError
from skillseam.readers import limits
from skillseam.readers.sniff import sniff


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def compound(stream, content=b""):
    """An Office 97 container: a header, the sector table, the directory, and one stream of eight sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, child, start, size):
        fields = (name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, free, child, start, size)
        return struct.pack("<64sHBBIII36xIQ", *fields)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    table = struct.pack("<10I", 0xFFFFFFFD, end, *range(3, 10), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry(stream, 2, free, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + table.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + content.ljust(4096, b"\0")
    )


OPENING_RECORD = struct.pack("<HH16x", 0x809, 16)
ODS = "application/vnd.oasis.opendocument.spreadsheet"
KINDS = [
    ("xlsx", saved(openpyxl.Workbook())),
    ("docx", saved(docx.Document())),
    ("pptx", saved(pptx.Presentation())),
    ("xlsm", zipped({"xl/workbook.xml": "", "xl/vbaProject.bin": ""})),
    ("xlsb", zipped({"xl/workbook.bin": ""})),
    ("ods", zipped({"mimetype": ODS})),
    ("xls", compound("Workbook", OPENING_RECORD)),
    ("doc", compound("WordDocument")),
    ("ppt", compound("PowerPoint Document")),
    ("pdf", b"%PDF-1.7\n"),
    ("png", b"\x89PNG\r\n\x1a\n"),
    ("html", b"\xef\xbb\xbf <!-- export --><TABLE border=1>"),
    ("html", "<html><body>表".encode("utf-16")),
    ("xml-spreadsheet", b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">'),
    ("json", b'[\n {"a": 1}]'),
    ("text", b"[Date],[Amount]\n1,2"),
    ("text", b"BMI,weight\n22,70"),
    ("text", b"MZ,Mozambique\n"),
    ("text", b"A PDF begins with %PDF-1.7 and a line end."),
    ("text", "名称\t数量\n苹果\t12\n梨\t30\n".encode("utf-16-be")),
]
REFUSALS = [
    ("file_empty", "empty", b""),
    ("file_empty", "empty", b"\xef\xbb\xbf\r\n"),
    ("file_encrypted", "password", compound("EncryptedPackage")),
    ("file_encrypted", "password", compound("Workbook", OPENING_RECORD + struct.pack("<HH", 0x2F, 0))),
    ("file_encrypted", "password", compound("WordDocument", bytes(11) + b"\1")),
    ("file_encrypted", "password", zipped({"mimetype": ODS, "META-INF/manifest.xml": "<encryption-data/>"})),
    ("file_damaged", "cut short", saved(openpyxl.Workbook())[:2000]),
    ("file_damaged", "cut short", compound("Workbook", OPENING_RECORD)[:3000]),
    ("file_damaged", "cut short", compound("Workbook", OPENING_RECORD)[:600]),
    ("file_unsupported", "archive", zipped({"a.csv": "1"})),
    ("file_unsupported", "archive", gzip.compress(b"1,2")),
    ("file_unsupported", "unknown kind", random.Random(1).randbytes(3000)),
]


@pytest.mark.parametrize(("kind", "content"), KINDS, ids=[kind for kind, _ in KINDS])
def test_a_file_is_told_by_its_bytes(tmp_path, kind, content):
    (tmp_path / "report.xls").write_bytes(content)
    assert sniff(tmp_path / "report.xls") == kind


@pytest.mark.parametrize(("code", "cause", "content"), REFUSALS, ids=[code for code, _, _ in REFUSALS])
def test_a_bad_file_is_refused_with_its_cause(tmp_path, code, cause, content):
    (tmp_path / "report.xlsx").write_bytes(content)
    with pytest.raises(SkillseamError, match=cause) as raised:
        sniff(tmp_path / "report.xlsx")
    assert (raised.value.error.kind, raised.value.error.code) == ("attachment", code)
    assert raised.value.error.fix


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MAX_UNPACKED_BYTES", limits.MB, "unpacks to 2 MB, over the limit of 1 MB"),
        ("MAX_FILE_BYTES", 100, "over the limit"),
        ("MAX_ARCHIVE_MEMBERS", 1, "has 2 parts"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, words):
    monkeypatch.setattr(limits, limit, value)
    (tmp_path / "big.xlsx").write_bytes(zipped({"xl/workbook.xml": "", "xl/sheet.xml": bytes(2 * limits.MB)}))
    with pytest.raises(SkillseamError, match=words):
        sniff(tmp_path / "big.xlsx")


def test_the_marker_of_an_open_office_file_is_refused(tmp_path):
    (tmp_path / "~$report.xlsx").write_bytes(b"\x03Ann".ljust(165))
    with pytest.raises(SkillseamError, match="marker that Office keeps"):
        sniff(tmp_path / "~$report.xlsx")
