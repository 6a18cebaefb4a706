"""What calamine does not show: error cells, formulas with no stored value, hidden rows, and some formats."""

import contextlib
import io
import posixpath
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from lxml import etree

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import FileKind, damaged
from skillseam.readers.tables.formats import xlsb
from skillseam.readers.tables.formats.grid import Merge, Stage
from skillseam.readers.tables.phrases import cell_name

_CELL = re.compile(rb"<(?:\w+:)?c\b([^>]*)(?<!/)>(.*?)</(?:\w+:)?c>", re.S)
_VALUE = re.compile(rb"<(?:\w+:)?v\b[^>]*(?<!/)>([^<]+)")
_PLACE = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_ROW_END = re.compile(rb".*</(?:\w+:)?row>", re.S)
_HIDDEN = rb"""\b[^>]*\bhidden=["'](?:1|true)[^>]*"""


@dataclass
class Unseen:
    errors: list[str] = field(default_factory=list)
    uncomputed: list[str] = field(default_factory=list)
    placeholders: bool = False
    """Those formulas store a 0 that nothing computed."""
    hidden_rows: int = 0
    hidden_columns: int = 0
    merges: list[Merge] = field(default_factory=list)
    padded: dict[int, int] = field(default_factory=dict)
    """Columns whose format shows leading zeros, and to how many digits."""


def find_unseen(path: Path, kind: FileKind, stage: Stage) -> dict[str, Unseen]:
    """By sheet name. Also refuses an OpenDocument sheet of too many cells, before anything is built for them."""
    if kind == "xls":
        return _in_xls(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _in_ods(archive, stage) if kind == "ods" else _in_package(archive, kind, stage)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
        struct.error,
        etree.XMLSyntaxError,
    ) as fault:
        raise damaged(stage.file_name, msg("one of its parts cannot be read ({fault})", str(fault)[:100])) from None


def _in_package(archive: zipfile.ZipFile, kind: FileKind, stage: Stage) -> dict[str, Unseen]:
    parts = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}

    def elements(part: str, tag: str) -> list[Any]:
        if part not in parts:
            return []
        limits.check_size(stage.file_name, archive.getinfo(parts[part]).file_size, limits.MAX_TEXT_BYTES)
        parser = etree.XMLParser(resolve_entities=False)
        return list(etree.fromstring(archive.read(parts[part]), parser).iterfind(tag))

    def worksheets(book: str, links: Iterable[tuple[str, str]]) -> Iterator[tuple[str, IO[bytes]]]:
        targets = {link.get("Id"): link.get("Target", "") for link in elements(f"xl/_rels/{book}.rels", "*")}
        for name, link in links:
            part = posixpath.normpath(posixpath.join("/xl", targets.get(link, ""))).lstrip("/").lower()
            if part in parts:
                with archive.open(parts[part]) as stream:
                    yield name, stream

    if kind == "xlsb":
        with archive.open(parts["xl/workbook.bin"]) as book:
            return {name: _in_xlsb(stream) for name, stream in worksheets("workbook.bin", xlsb.sheet_links(book))}
    forms = {form.get("numFmtId"): form.get("formatCode", "") for form in elements("xl/styles.xml", "{*}numFmts/*")}
    styles = [forms.get(style.get("numFmtId"), "") for style in elements("xl/styles.xml", "{*}cellXfs/*")]
    padding = {str(n).encode(): len(form) for n, form in enumerate(styles) if re.fullmatch("0{2,30}", form)}
    # Libraries that cannot calculate store 0 for every formula, and ask for a calculation on opening.
    placeholders = any(
        asked.get("fullCalcOnLoad") in ("1", "true") for asked in elements("xl/workbook.xml", "{*}calcPr")
    )
    links = [
        (sheet.get("name"), next((value for key, value in sheet.attrib.items() if key.endswith("}id")), ""))
        for sheet in elements("xl/workbook.xml", "{*}sheets/*")
    ]
    return {name: _in_worksheet(stream, padding, placeholders) for name, stream in worksheets("workbook.xml", links)}


def _in_xlsb(stream: IO[bytes]) -> Unseen:
    unseen, row = Unseen(), 0
    for kind, content in xlsb.records(stream, xlsb.ROW, xlsb.COLUMNS, xlsb.MERGE, xlsb.ERROR_CELL, xlsb.ERROR_FORMULA):
        if kind == xlsb.ROW:
            row, flags = struct.unpack_from("<I7xB", content)
            unseen.hidden_rows += bool(flags & 0x10)
        elif kind == xlsb.COLUMNS:
            unseen.hidden_columns += struct.unpack_from("<16xB", content)[0] & 1
        elif kind == xlsb.MERGE:
            top, bottom, left, right = struct.unpack_from("<4I", content)
            unseen.merges.append(((top, left), (bottom, right)))
        else:
            column, code = struct.unpack_from("<I4xB", content)
            unseen.errors.append(f"{xlsb.ERRORS.get(code, '#ERROR!')} in {cell_name(row, column)}")
    return unseen


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read(4 * limits.MB):
        data = rest + chunk
        end = found.end() if (found := _ROW_END.match(data)) else max(0, len(data) - limits.MB)
        yield data[:end]
        rest = data[end:]
    yield rest


def _in_worksheet(stream: IO[bytes], padding: dict[bytes, int], placeholders: bool) -> Unseen:
    unseen, zeros, computed = Unseen(), [], False
    for n, xml in enumerate(_whole_rows(stream)):
        if n == 0:
            unseen.padded = _padded_columns(xml[:200_000], padding) if padding else {}
        if b"hidden=" in xml:
            unseen.hidden_rows += len(re.findall(rb"<(?:\w+:)?row" + _HIDDEN, xml))
            unseen.hidden_columns += len(re.findall(rb"<(?:\w+:)?col" + _HIDDEN, xml))
        # A search for one byte is far quicker than any other, and rows of plain values hold no "f".
        if not (b"f" in xml and re.search(rb"[<:]f[ >/]", xml)) and b'"e"' not in xml and b"'e'" not in xml:
            continue
        for attributes, content in _CELL.findall(xml):
            is_error, is_formula = b'"e"' in attributes or b"'e'" in attributes, b"f>" in content or b"f " in content
            if not is_error and not (is_formula and re.match(rb"\s*<(\w+:)?f\b", content)):
                continue
            value, place = _VALUE.search(content), _PLACE.search(attributes)
            name = b"".join(place.groups()).decode() if place else msg("a cell")
            if is_error and value:
                unseen.errors.append(msg("{decode} in {name}", value[1].decode(errors="replace")[:20], name))
            elif not value and b"is>" not in content and not (b"str" in attributes and re.search(rb"[<:]v\b", content)):
                unseen.uncomputed.append(name)
            elif value and value[1] == b"0":
                zeros.append(name)
            else:
                computed = True
    if placeholders and not computed:
        unseen.uncomputed += zeros
        unseen.placeholders = bool(zeros)
    return unseen


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**n for n, letter in enumerate(reversed(letters))) - 1


def _padded_columns(xml: bytes, padding: dict[bytes, int]) -> dict[int, int]:
    styles: dict[int, Counter[int]] = {}
    for attributes, _ in _CELL.findall(xml):
        place, style = _PLACE.search(attributes), re.search(rb"""\bs=["'](\d+)""", attributes)
        if place and not re.search(rb"""\bt=["'][^n]""", attributes):
            styles.setdefault(_column_number(place[1].decode()), Counter())[
                padding.get(style[1], 0) if style else 0
            ] += 1
    return {column: digits for column, tally in styles.items() if (digits := tally.most_common(1)[0][0])}


def _in_ods(archive: zipfile.ZipFile, stage: Stage) -> dict[str, Unseen]:
    found, unseen, row = {}, Unseen(), 0
    with archive.open("content.xml") as stream:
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
                if width := _in_ods_row(element, row, unseen):
                    stage.check_size(row + repeats, width)
                    unseen.hidden_rows += hidden * repeats
                row += repeats
            element.clear()
    return found


def _in_ods_row(element: Any, row: int, unseen: Unseen) -> int:
    """How far its values reach."""
    column = reach = 0
    for cell in element.iterchildren("{*}table-cell", "{*}covered-table-cell"):
        about = _attributes(cell)
        rows, columns = int(about.get("number-rows-spanned", 1)), int(about.get("number-columns-spanned", 1))
        if rows * columns > 1:
            unseen.merges.append(((row, column), (row + rows - 1, column + columns - 1)))
        if about.get("value-type") == "error":
            unseen.errors.append(f"{''.join(cell.itertext()).strip()[:20]} in {cell_name(row, column)}")
        elif "formula" in about and "value-type" not in about and not len(cell):
            unseen.uncomputed.append(cell_name(row, column))
        column += int(about.get("number-columns-repeated", 1))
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
            for row in range(sheet.nrows):
                for column, kind in enumerate(sheet.row_types(row)):
                    if kind == xlrd.XL_CELL_ERROR:
                        error = xlrd.error_text_from_code[sheet.cell_value(row, column)]
                        unseen.errors.append(msg("{error} in {cell_name}", error, cell_name(row, column)))
    return found
