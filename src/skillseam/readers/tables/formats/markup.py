"""What web systems export as "Excel": HTML tables, alone or in a MIME archive, and Excel 2003 XML."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.documents import marks
from skillseam.readers.documents.html import archived_pages, parse_page
from skillseam.readers.sniff import FileKind, damaged
from skillseam.readers.tables.formats.grid import Grid, Merge, Stage, comments_warning, fill_down, shown
from skillseam.readers.tables.model import Source
from skillseam.readers.tables.phrases import cell_name
from skillseam.readers.tables.values.cells import NO_VALUE
from skillseam.readers.tables.values.numbers import form_of
from skillseam.system.encoding import decode_text

_OFFICE = "{urn:schemas-microsoft-com:office:spreadsheet}"


class _Layout:
    """Places cells that span rows and columns."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.rows: list[list[str]] = []
        self.merges: list[Merge] = []
        self._taken_until: dict[int, int] = {}

    def add_row(self, number: int = 0) -> None:
        self._stage.check_size(number, 1)
        self.rows += [[] for _ in range(max(1, number - len(self.rows)))]

    def add_cell(self, text: str, rows: int, columns: int, number: int = 0) -> None:
        n, row = len(self.rows) - 1, self.rows[-1]
        self._stage.check_size(n + 1, max(number, len(row)) + columns)
        while len(row) < number - 1 or self._taken_until.get(len(row), 0) > n:
            row.append("")
        if rows * columns > 1:
            self.merges.append(((n, len(row)), (n + rows - 1, len(row) + columns - 1)))
            self._taken_until |= dict.fromkeys(range(len(row), len(row) + columns), n + rows)
        row += [text] + [""] * (columns - 1)

    def put(self, grid: Grid) -> Grid:
        width = max(map(len, self.rows), default=0)
        rows = [row + [""] * (width - len(row)) for row in self.rows]
        grid.merges = self.merges
        fill_down(rows, self.merges)
        self._stage.put_rows(grid, rows)
        return grid


def read_markup(source: Source, kind: FileKind, stage: Stage) -> Iterator[Grid]:
    limits.check_size(source.name, source.path.stat().st_size, limits.MAX_MARKUP_BYTES, msg("Export it as CSV."))
    data = source.path.read_bytes()
    text, encoding = decode_text(b"".join(archived_pages(data)) if kind == "mhtml" else data, source.encoding)
    read = _worksheets if kind == "xml-spreadsheet" else _html_tables
    for grid in read(text.replace("\0", ""), stage):
        grid.warnings[:0] = encoding.warnings
        yield grid


def _count(text: str | None) -> int:
    return int(found[0]) if (found := re.search("[0-9]{1,9}", text or "")) else 0


def _html_tables(text: str, stage: Stage) -> Iterator[Grid]:
    root = parse_page(text)
    etree.strip_elements(root, "script", "style", with_tail=False)
    for marked in list(root.iter("s", "strike", "del", "sup")):  # Or 560¹ would read as 5601.
        marked.text = marks.shown(_words(marked), raised=marked.tag == "sup", struck=marked.tag != "sup")
        del marked[:]
    for line_break in root.iter("br", "p", "div"):
        line_break.tail = f" {line_break.tail or ''}"
    # A table that holds tables lays out the page, and one of a single row before others is a title.
    tables: list[Any] = [table for table in root.iter("table") if table.find(".//table") is None]
    titles: list[str] = []
    count = 0
    for table in tables:
        rows = table.findall(".//tr")
        nearby = map(_words, table.xpath("caption | preceding-sibling::*[position() < 3][not(.//tr)]"))
        titles += [text for text in nearby if len(text) < 120]
        if len(rows) < 2 and table is not tables[-1]:
            titles.append(_words(table))
            continue
        layout = _Layout(stage)
        for title in filter(None, titles):
            layout.add_row()
            layout.add_cell(title, 1, 1)
        for row in sorted(rows, key=lambda row: row.getparent().tag == "tfoot"):
            layout.add_row()
            for cell in row.iter("td", "th"):
                layout.add_cell(_words(cell), _count(cell.get("rowspan")) or 1, _count(cell.get("colspan")) or 1)
        count, titles = count + 1, []
        grid = Grid(f"Sheet{count}")
        if table is tables[-1] and not re.search("</table", text[text.lower().rfind("<tr") :], re.I):
            grid.warnings.append(msg("The table is never closed, so the file may be cut short (truncated)."))
        yield layout.put(grid)


def _words(element: Any) -> str:
    return " ".join("".join(element.itertext()).split())


def _worksheets(text: str, stage: Stage) -> Iterator[Grid]:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, huge_tree=False)
    try:
        root = etree.fromstring(text.lstrip().encode(errors="replace"), parser)
    except etree.XMLSyntaxError as fault:
        raise damaged(stage.file_name, msg("its XML breaks off at line {lineno}", fault.lineno)) from None
    styles: list[Any] = root.findall(".//{*}Style/{*}NumberFormat")
    codes = {code.getparent().get(f"{_OFFICE}ID"): code.get(f"{_OFFICE}Format", "") for code in styles}
    for n, sheet in enumerate(root.iter(f"{_OFFICE}Worksheet"), 1):
        hidden = "Hidden" in (sheet.findtext(".//{*}Visible") or "")
        grid, layout = Grid(sheet.get(f"{_OFFICE}Name") or f"Sheet{n}", hidden, true_numbers=True), _Layout(stage)
        comments = {}
        for row in sheet.iter(f"{_OFFICE}Row"):
            layout.add_row(_count(row.get(f"{_OFFICE}Index")))
            for cell in row.iter(f"{_OFFICE}Cell"):
                data: Any = cell.find(f"{_OFFICE}Data")
                text = NO_VALUE * (f"{_OFFICE}Formula" in cell.attrib) if data is None else "".join(data.itertext())
                form = form_of(codes.get(cell.get(f"{_OFFICE}StyleID"), "").replace("Percent", "0%"))
                text = shown(float(text), form) if form and re.fullmatch(r"-?\d+(\.\d+)?(E-\d+)?", text) else text
                down, across, index = (_count(cell.get(_OFFICE + key)) for key in ("MergeDown", "MergeAcross", "Index"))
                layout.add_cell(text, down + 1, across + 1, index)
                for note in cell.iterfind(f"{_OFFICE}Comment"):
                    comments[cell_name(len(layout.rows) - 1, len(layout.rows[-1]) - 1 - across)] = _words(note)
        grid.warnings += comments_warning(comments)
        yield layout.put(grid)
