"""What calamine does not show: formats, comments, hidden rows, and formulas with no stored value."""

import contextlib
import io
import itertools
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

from lxml import etree

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.documents.package import Package, attribute, find, find_all
from skillseam.readers.sniff import FileKind, damaged
from skillseam.readers.tables.formats import xlsb
from skillseam.readers.tables.formats.grid import Merge, Stage
from skillseam.readers.tables.phrases import cell_name
from skillseam.readers.tables.values.numbers import form_of

_FORMULA = re.compile(rb"<(?:\w+:)?c\b([^>]*)(?<!/)>\s*<(?:\w+:)?f\b(.*?)</(?:\w+:)?c>", re.S)
_VALUE = re.compile(rb"<(?:\w+:)?v\b[^>]*(?<!/)>([^<]+)")
_PLACE = rb"""\br=["']([A-Z]+)(\d+)"""
_ROW_END = re.compile(rb".*</(?:\w+:)?row>", re.S)
_HIDDEN = rb"""\b[^>]*\bhidden=["'](?:1|true)[^>]*"""
_MERGE = re.compile(rb"""mergeCell [^>]*?\bref=["']\$?([A-Z]+)\$?(\d+):\$?([A-Z]+)\$?(\d+)""")
_PERCENT = {"9": "0%", "10": "0%"}


@dataclass
class Unseen:
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    hidden_rows: int = 0
    hidden_columns: int = 0
    merges: list[Merge] = field(default_factory=list)
    """Not of a binary workbook. For these, calamine would parse an xlsx sheet twice, and fails on ods."""
    forms: list[tuple[int, int, str]] = field(default_factory=list)
    """The row, column and form of each cell whose format shows a unit or leading zeros."""
    comments: dict[str, str] = field(default_factory=dict)


def find_unseen(path: Path, kind: FileKind, stage: Stage) -> dict[str, Unseen]:
    """By sheet name. Also refuses an OpenDocument sheet of too many cells, before anything is built for them."""
    if kind == "xls":
        return _in_xls(path)
    try:
        with contextlib.closing(Package(path, stage.file_name)) as package:
            return _in_ods(package, stage) if kind == "ods" else _in_package(package, binary=kind == "xlsb")
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, struct.error, etree.Error) as fault:
        raise damaged(stage.file_name, msg("one of its parts cannot be read ({fault})", str(fault)[:100])) from None


def _in_package(package: Package, *, binary: bool) -> dict[str, Unseen]:
    main = dict(package.links("").values()).get("officeDocument", f"xl/workbook.{'bin' if binary else 'xml'}")
    book, looks = None if binary else package.parse(main), package.parse("xl/styles.xml")
    if binary:
        records = xlsb.records(io.BytesIO(package.read(main)))
        sheets = [xlsb.text(own[8:]) for what, own in records if what == xlsb.SHEET]
        links = {xlsb.text(rest)[0]: link for link, rest in sheets}
        codes, styles = _xlsb_styles(package.read("xl/styles.bin"))
    else:
        links = {sheet.get("name", ""): attribute(sheet, "id") for sheet in find_all(book, "sheets/*")}
        codes = {code.get("numFmtId", ""): code.get("formatCode", "") for code in find_all(looks, "numFmts/*")}
        styles = [style.get("numFmtId", "") for style in find_all(looks, "cellXfs/*")]
    forms = {n: form for n, style in enumerate(styles) if (form := form_of((_PERCENT | codes).get(style, "")))}
    # Libraries that cannot calculate store 0 for every formula, and ask for a calculation on opening.
    zeros = attribute(find(book, "calcPr"), "fullCalcOnLoad") in ("1", "true")
    found, targets = {}, package.links(main)
    for name, part in ((name, targets[link][1]) for name, link in links.items() if link in targets):
        notes = dict(package.links(part).values()).get("comments", "")
        with package.open(part) as stream:
            found[name] = (
                _in_xlsb(stream, package.read(notes), forms) if binary else _in_worksheet(stream, forms, zeros)
            )
        for note in () if binary else find_all(package.parse(notes), "commentList/*"):
            found[name].comments[note.get("ref", "")] = "".join(map(str, note.itertext()))
    return found


def _xlsb_styles(part: bytes) -> tuple[dict[str, str], list[str]]:
    codes, styles = {}, list[str]()
    for kind, content in xlsb.records(io.BytesIO(part)):
        if kind == xlsb.FORMAT:
            codes[str(int.from_bytes(content[:2], "little"))] = xlsb.text(content[2:])[0]
        styles = [] if kind == xlsb.CELL_STYLES else styles
        styles += [str(int.from_bytes(content[2:4], "little"))] * (kind == xlsb.STYLE)
    return codes, styles


def _in_xlsb(stream: IO[bytes], comments: bytes, forms: dict[int, str]) -> Unseen:
    unseen, row, place = Unseen(), 0, ""
    for kind, content in itertools.chain(xlsb.records(stream), xlsb.records(io.BytesIO(comments))):
        if kind == xlsb.ROW:
            row, flags = struct.unpack_from("<I7xB", content)
            unseen.hidden_rows += bool(flags & 0x10)
        elif kind == xlsb.COLUMNS:
            unseen.hidden_columns += content[16] & 1
        elif kind in xlsb.NUMBERS and (form := forms.get(int.from_bytes(content[4:7], "little"))):
            unseen.forms.append((row, int.from_bytes(content[:4], "little"), form))
        elif kind == xlsb.COMMENT:
            place = cell_name(*struct.unpack_from("<4xI4xI", content))
        elif kind == xlsb.COMMENT_TEXT:
            unseen.comments[place] = xlsb.text(content[1:])[0]
    return unseen


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read(4 * limits.MB):
        data = rest + chunk
        end = found.end() if (found := _ROW_END.match(data)) else max(0, data.rfind(b"<", 0, -limits.MB))
        yield data[:end]
        rest = data[end:]
    yield rest


def _in_worksheet(stream: IO[bytes], forms: dict[int, str], placeholders: bool) -> Unseen:
    unseen, zeros, computed = Unseen(), list[tuple[int, int]](), False
    styled = rb"""<(?:\w+:)?c (?=[^>]*?\bs=["'](%b)["'])[^>]*?""" % "|".join(map(str, forms)).encode() + _PLACE
    for xml in _whole_rows(stream):
        for style, letters, row in re.findall(styled, xml) if forms else ():
            unseen.forms.append((*_place(letters, row), forms[int(style)]))
        unseen.merges += [(_place(*corners[:2]), _place(*corners[2:])) for corners in _MERGE.findall(xml)]
        if b"hidden=" in xml:
            unseen.hidden_rows += len(re.findall(rb"<(?:\w+:)?row" + _HIDDEN, xml))
            unseen.hidden_columns += len(re.findall(rb"<(?:\w+:)?col" + _HIDDEN, xml))
        # A search for one byte is far quicker than any other, and rows of plain values hold no "f".
        for attributes, content in _FORMULA.findall(xml) if b"f" in xml and re.search(rb"[<:]f[ >/]", xml) else ():
            value, place = _VALUE.search(content), re.search(_PLACE, attributes)
            is_text = b"is>" in content or (b"str" in attributes and re.search(rb"[<:]v\b", content))
            if (value[1] != b"0" if value else is_text) or not place:
                computed = True
            else:
                (zeros if value else unseen.uncomputed).append(_place(*place.groups()))
    unseen.uncomputed += zeros if placeholders and not computed else []
    return unseen


def _place(letters: bytes, row: bytes) -> tuple[int, int]:
    return int(row) - 1, _column_number(letters)


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**n for n, letter in enumerate(reversed(letters))) - 1


def _in_ods(package: Package, stage: Stage) -> dict[str, Unseen]:
    found, unseen, row = {}, Unseen(), 0
    with package.open("content.xml") as stream:
        tags = ("{*}table", "{*}table-row", "{*}table-column")
        for _, element in etree.iterparse(stream, tag=tags, resolve_entities=False):
            about, tag = _attributes(element), etree.QName(element).localname
            hidden = about.get("visibility", "visible") != "visible"
            if tag == "table":
                found[about.get("name", "")], unseen, row = unseen, Unseen(), 0
            elif tag == "table-column":
                unseen.hidden_columns += hidden
            else:
                repeats = int(about.get("number-rows-repeated", 1))
                if width := _in_ods_row(element, range(row, row + repeats), unseen):
                    stage.check_size(row + repeats, width)
                    unseen.hidden_rows += hidden * repeats
                row += repeats
            element.clear()
    return found


def _in_ods_row(element: Any, rows: range, unseen: Unseen) -> int:
    """How far its values reach."""
    row, column, reach = rows.start, 0, 0
    for cell in element.iterchildren("{*}table-cell", "{*}covered-table-cell"):
        about = _attributes(cell)
        down, across = int(about.get("number-rows-spanned", 1)), int(about.get("number-columns-spanned", 1))
        if down * across > 1:
            unseen.merges.append(((row, column), (row + down - 1, column + across - 1)))
        for note in cell.iterfind("{*}annotation"):
            unseen.comments[cell_name(row, column)] = " ".join("".join(p.itertext()) for p in note.iterfind("{*}p"))
        if "formula" in about and "value-type" not in about and not len(cell):
            unseen.uncomputed.append((row, column))
        first, column = column, column + int(about.get("number-columns-repeated", 1))
        if form := form_of("0%" if about.get("value-type") == "percentage" else f"[${about.get('currency', '')}]"):
            unseen.forms += [(n, k, form) for n in rows[:10_000] for k in range(first, column)[:100]]
        reach = column if "value-type" in about else reach
    return reach


def _attributes(element: Any) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}


def _in_xls(path: Path) -> dict[str, Unseen]:
    import xlrd

    found = {}
    # xlrd is the stricter reader. What only it refuses is still read, without these warnings.
    with contextlib.suppress(Exception), xlrd.open_workbook(path, io.StringIO(), formatting_info=True) as book:
        for sheet in book.sheets():
            unseen = found[sheet.name] = Unseen()
            unseen.hidden_rows = sum(row.hidden for row in sheet.rowinfo_map.values())
            unseen.hidden_columns = sum(column.hidden for n, column in sheet.colinfo_map.items() if n < sheet.ncols)
            unseen.comments = {cell_name(*place): note.text for place, note in sheet.cell_note_map.items()}
            forms = [form_of(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
            for row, column in itertools.product(range(sheet.nrows), range(sheet.ncols)):
                if form := forms[sheet.cell_xf_index(row, column)]:
                    unseen.forms.append((row, column, form))
    return found
