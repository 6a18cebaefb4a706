"""No library at hand writes xlsb, so these tests write its records."""

import struct
import zipfile

LINKS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="rId1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" '
    'Target="{}"/></Relationships>'
)


def record(kind, content=b""):
    return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(content)]) + content


def text(value):
    return struct.pack("<I", len(value)) + value.encode("utf-16-le")


def cell(column, value):
    """Bytes stand for an error's code."""
    place = struct.pack("<II", column, 0)
    if isinstance(value, bytes):
        return record(3, place + value)
    return record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))


def test_errors_hidden_rows_and_merges_are_seen(files):
    rows = [["Team", "Item", "Cost"], ["A", "x", 5], ["", "y", b"\x07"], ["B", "z", 7]]
    sheet = record(129) + record(148, struct.pack("<4I", 0, 3, 0, 2)) + record(145)
    for n, row in enumerate(rows):
        sheet += record(0, struct.pack("<I7xB5x", n, 0x10 * (n == 3)))
        sheet += b"".join(cell(k, value) for k, value in enumerate(row) if value)
    sheet += record(146) + record(176, struct.pack("<4I", 1, 2, 0, 0)) + record(130)
    listed = record(143) + record(156, struct.pack("<II", 0, 1) + text("rId1") + text("Costs")) + record(144)
    path = files.folder / "book.xlsb"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", LINKS.format("officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", record(131) + listed + record(157, bytes(26)) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", LINKS.format("worksheet", "worksheets/sheet1.bin"))
        archive.writestr("xl/worksheets/sheet1.bin", sheet)
    table = files.read(path)
    assert table.rows == [["A", "x", 5], ["A", "y", None], ["B", "z", 7]]
    assert "#DIV/0! in C3" in table.warnings
    assert "1 hidden row" in table.warnings
