"""A Word file as Markdown, with its tracked changes accepted."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.documents import drawing
from skillseam.readers.documents.document import (
    Document,
    chapter_headings,
    flowing,
    markdown_headings,
    paged,
    raised,
    table_text,
)
from skillseam.readers.documents.html import html_text, web_archive_text
from skillseam.readers.documents.package import (
    Element,
    Package,
    Part,
    attribute,
    chosen_alternative,
    find,
    find_all,
    is_on,
    number,
    tag,
    value,
)
from skillseam.readers.documents.word_styles import Styles
from skillseam.system.encoding import decode_text

_PAGE_BREAK = "\f"  # XML cannot hold this character, so no text is taken for one.
_MAX_COLUMNS = 64
_REMOVED = ("del", "moveFrom")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_TEXT = {*_REMOVED, "pPr", "rPr", "sdtPr", "sdtEndPr", "instrText", "delText", "rt", "rubyPr"}
_NOTE_MARKS = {"footnote": "", "endnote": "e", "comment": "c"}
_TICKS = {"A8": "☐", "6F": "☐", "A3": "☐", "FE": "☑", "52": "☑", "FD": "☒", "FC": "✓", "FB": "✗"}
_SYMBOL_FONT = dict(zip("abgdemplsqwDSW£³±´¸¹»°®", "αβγδεμπλσθωΔΣΩ≤≥±×÷≠≈°→", strict=True))


@dataclass
class _Paragraph:
    part: Part
    nested: bool
    text: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    floating: list[str] = field(default_factory=list)
    """Text boxes and charts, which follow the paragraph that they are anchored in."""
    open_fields: list[bool] = field(default_factory=list)
    """For each, whether its code and not yet its result is being read."""


def read_word(package: Package) -> Document:
    reader = _WordReader(package.main_part())
    text = reader.whole_text()
    if _PAGE_BREAK not in text:
        return flowing(text, markdown_headings(text), reader.warnings())
    text, starts = paged([page.strip("\n") for page in text.split(_PAGE_BREAK)], "page")
    return Document(text, "page", starts, markdown_headings(text) or chapter_headings(text), reader.warnings())


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(block for block in blocks if block)


def _children(parent: Element, kind: str) -> Iterator[Element]:
    """Rows or cells, also from inside the content controls that may wrap them."""
    for child in parent:
        if tag(child) == kind:
            yield child
        elif tag(child) in ("sdt", "sdtContent", "customXml", "ins", "moveTo"):
            yield from _children(child, kind)


class _WordReader:
    def __init__(self, main: Part, embedded: bool = False) -> None:
        self._main = main
        self._embedded = embedded
        self._styles = Styles(main.related_root("styles"), main.related_root("numbering"))
        self._cited: dict[str, list[str]] = {kind: [] for kind in _NOTE_MARKS}
        self._left_out: dict[str, None] = {}

    def whole_text(self) -> str:
        body = _joined(self._blocks(self._main.root, self._main))
        notes = [note for kind in _NOTE_MARKS for note in self._notes(kind)]
        return _joined([*self._margins("header"), body, *notes, *self._margins("footer")])

    def warnings(self) -> list[str]:
        changes = self._main.root.iter("{*}ins", "{*}del", "{*}moveFrom", "{*}moveTo")
        tracked = [msg("The document has tracked changes, and is read as if all were accepted.")]
        return [*(tracked if next(changes, None) is not None else []), *self._left_out]

    def _margins(self, kind: str) -> list[str]:
        texts = (one_line(_joined(self._blocks(part.root, part, nested=True))) for part in self._main.related(kind))
        return [f"[{kind.title()}: {text}]" for text in dict.fromkeys(texts) if text and not text.isdigit()]

    def _notes(self, kind: str) -> Iterator[str]:
        """Only those that the accepted text cites, numbered in its order."""
        for part in self._main.related(f"{kind}s"):
            notes = {attribute(note, "id"): note for note in find_all(part.root, kind)}
            for position, note_id in enumerate(self._cited[kind], 1):
                if (note := notes.get(note_id)) is not None:
                    author = f"Comment by {attribute(note, 'author') or 'unknown'}: " if kind == "comment" else ""
                    text = one_line(_joined(self._blocks(note, part, nested=True)))
                    yield f"[^{_NOTE_MARKS[kind]}{position}]: {author}{text}"

    def _blocks(self, parent: Element, part: Part, nested: bool = False) -> list[str]:
        blocks: list[str] = []
        paragraph = _Paragraph(part, nested)
        for child in parent:
            kind = tag(child)
            if kind == "p":
                self._inline(child, paragraph)
                # A paragraph whose end was deleted runs on into the next.
                if all(find(child, f"pPr/rPr/{change}") is None for change in _REMOVED):
                    blocks += self._finished(paragraph, find(child, "pPr"))
                    paragraph = _Paragraph(part, nested)
            elif kind not in _NOT_TEXT and (len(child) or kind == "altChunk"):
                blocks += self._finished(paragraph, None) + self._other_blocks(child, part, nested)
                paragraph = _Paragraph(part, nested)
        return blocks + self._finished(paragraph, None)

    def _other_blocks(self, element: Element, part: Part, nested: bool) -> list[str]:
        kind = tag(element)
        if kind == "tbl":
            return self._table(element, part, nested)
        if kind == "altChunk":
            return [self._imported(attribute(element, "id"), part)]
        return self._blocks(chosen_alternative(element) if kind == "AlternateContent" else element, part, nested)

    def _finished(self, paragraph: _Paragraph, properties: Element | None) -> list[str]:
        label = self._styles.next_label(properties) if properties is not None else ""
        before, *later = "".join(paragraph.text).split(_PAGE_BREAK)
        text = "".join([before, *later]).strip()
        if text:
            text += "".join(f" <{address}>" for address in dict.fromkeys(paragraph.addresses) if address not in text)
            level = 0 if paragraph.nested or properties is None else self._styles.heading_level(properties)
            text = f"{'#' * level} {one_line(label + text)}" if level else label + text
        # A paragraph stays whole, on the page where it begins.
        breaks = _PAGE_BREAK * len(later)
        blocks = [text, *paragraph.floating, breaks] if before.strip() else [breaks, text, *paragraph.floating]
        return [block for block in blocks if block]

    def _table(self, table: Element, part: Part, nested: bool) -> list[str]:
        pages: list[list[list[str]]] = [[]]
        for row in _children(table, "tr"):
            if find(row, "trPr/del") is not None:
                continue
            cells = [""] * min(number(value(row, "trPr/gridBefore")), _MAX_COLUMNS)
            for cell in _children(row, "tc"):
                if find(cell, "tcPr/cellDel") is None:
                    span = min(number(value(cell, "tcPr/gridSpan"), 1), _MAX_COLUMNS)
                    cells += [_joined(self._blocks(cell, part, nested=True)), *[""] * (span - 1)]
            # Word marks a new page in every cell of the row.
            pages += [[] for _ in range(max((cell.count(_PAGE_BREAK) for cell in cells), default=0))]
            pages[-1].append(cells)
        return [f"\n\n{_PAGE_BREAK}".join(table_text(rows, nested) for rows in pages)]

    def _imported(self, link_id: str, part: Part) -> str:
        """Report generators insert HTML, text or another Word file, which Word converts when it opens the file."""
        link = part.links.get(link_id)
        data = (part.package.read(link.target) if link else None) or b""
        if data.startswith(b"PK") and not self._embedded:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                return _WordReader(Package(archive, part.package.name).main_part(), embedded=True).whole_text()
        if link is None or data.startswith((b"PK", b"{\\rtf")):
            self._left_out[msg("An inserted file is left out. Open and save the document in Word to merge it.")] = None
            return ""
        if link.target.lower().endswith((".mht", ".mhtml")):
            return web_archive_text(data)
        text = decode_text(data)[0].replace(_PAGE_BREAK, "\n")
        return text if link.target.lower().endswith(".txt") else html_text(text)

    def _inline(self, parent: Element, paragraph: _Paragraph, superscript: bool = False) -> None:
        for child in parent:
            kind = tag(child)
            if kind == "t":
                if not any(paragraph.open_fields):
                    paragraph.text.append(raised(child.text or "") if superscript else child.text or "")
            elif kind == "rPr":
                if len(child) and self._styles.is_hidden(child):
                    if find(parent, "t") is not None:
                        self._left_out[msg("Text that is formatted as hidden is left out.")] = None
                    return
                superscript = value(child, "vertAlign") == "superscript"
            elif kind in ("drawing", "pict", "object"):
                paragraph.floating += self._drawing(child, paragraph)
            elif kind == "fldChar":
                _step_field(child, paragraph)
            elif (text := self._special_text(child, paragraph)) is not None:
                paragraph.text.append(text)
            elif kind not in _NOT_TEXT:
                if kind == "hyperlink" and (address := paragraph.part.address(attribute(child, "id"))):
                    paragraph.addresses.append(address)
                self._inline(chosen_alternative(child) if kind == "AlternateContent" else child, paragraph)

    def _special_text(self, element: Element, paragraph: _Paragraph) -> str | None:
        kind = tag(element)
        if kind == "lastRenderedPageBreak":
            return _PAGE_BREAK if paragraph.part is self._main and not self._embedded else ""
        if kind == "oMath":
            return drawing.equation_text(element)
        if kind == "sym":
            return _symbol(attribute(element, "font"), attribute(element, "char").upper())
        if (note := kind.removesuffix("Reference")) in _NOTE_MARKS:
            cited, note_id = self._cited[note], attribute(element, "id")
            if note_id not in cited:
                cited.append(note_id)
            return f"[^{_NOTE_MARKS[note]}{cited.index(note_id) + 1}]"
        return _CHARACTERS.get(kind)

    def _drawing(self, element: Element, paragraph: _Paragraph) -> list[str]:
        if tag(element) == "object":
            self._left_out[msg("Embedded objects, such as workbooks and old equations, are not read.")] = None
        blocks = list(self._drawn_texts(element, paragraph))
        if not blocks and next(element.iter("{*}blip", "{*}imagedata"), None) is not None:
            blocks = [drawing.picture_text(find(element, ".//docPr"))] if paragraph.part is self._main else []
        return [block.replace(_PAGE_BREAK, "") for block in blocks]

    def _drawn_texts(self, parent: Element, paragraph: _Paragraph) -> Iterator[str]:
        for child in parent:
            kind = tag(child)
            if kind == "txbxContent":
                yield from self._blocks(child, paragraph.part, paragraph.nested)
            elif kind in ("chart", "relIds"):
                yield drawing.graphic_text(child, paragraph.part, paragraph.nested)
            elif kind == "txBody":
                yield drawing.body_text(child)
            elif kind == "textpath":
                yield child.get("string", "")
            else:
                branch = chosen_alternative(child) if kind == "AlternateContent" else child
                yield from self._drawn_texts(branch, paragraph)


def _step_field(mark: Element, paragraph: _Paragraph) -> None:
    step = attribute(mark, "fldCharType")
    if step == "begin":
        paragraph.open_fields.append(True)
        if (box := find(mark, "ffData/checkBox")) is not None:
            state = find(box, "checked")
            paragraph.text.append("☒" if is_on(find(box, "default") if state is None else state) else "☐")
        choices, chosen = find_all(mark, "ffData/ddList/listEntry"), number(value(mark, "ffData/ddList/result"))
        paragraph.text += [attribute(choice, "val") for choice in choices[chosen : chosen + 1]]
    elif paragraph.open_fields:
        paragraph.open_fields[-1:] = [False] if step == "separate" else []


def _symbol(font: str, code: str) -> str:
    if font.startswith("Wingdings"):
        return _TICKS.get(code[-2:], "•")
    try:
        character = chr(int(code.removeprefix("F0"), 16))
    except (ValueError, OverflowError):
        return ""
    if font == "Symbol":
        return _SYMBOL_FONT.get(character, character if character.isascii() else "•")
    return character if character.isprintable() else ""
