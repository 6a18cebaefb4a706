"""A PowerPoint file as Markdown, slide by slide, with its notes and comments."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers import limits
from skillseam.readers.documents import drawing
from skillseam.readers.documents.document import MAX_TITLE_CHARS, Document, Heading, name_pages, paged, table_text
from skillseam.readers.documents.package import (
    Element,
    Package,
    Part,
    attribute,
    chosen_alternative,
    find,
    find_all,
    number,
    tag,
)
from skillseam.readers.sniff import damaged

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "sldImg", "hdr")


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def is_above(self, other: "_Box") -> bool:
        return self.top < other.top and self.bottom <= other.top and self.left < other.right and other.left < self.right


def read_slides(package: Package) -> Document:
    main = package.main_part()
    listed = find_all(main.root, "sldIdLst/sldId")
    limits.check_count(package.name, len(listed), limits.MAX_PAGES, msg("slides"))
    pages, titles, hidden, embedding = [], [], [], []
    for position, entry in enumerate(listed, 1):
        slide = main.follow(attribute(entry, "id"))
        if slide is None:
            raise damaged(package.name, msg("slide {position} is missing", position))
        blocks = _shapes_text(find(slide.root, "cSld/spTree"), slide, slide.related_root("slideLayout"))
        words = (block for block in blocks if not block.startswith("[Picture"))
        titles.append(next(words, "").partition("\n")[0].lstrip("#-| ")[:MAX_TITLE_CHARS])
        if slide.root.get("show") in ("0", "false"):
            hidden.append(position)
        if find(slide.root, ".//oleObj") is not None:
            embedding.append(position)
        pages.append("\n\n".join([*blocks, *_remarks(slide)]))
    text, starts = paged(pages or [""], "slide")
    warnings = [msg("Hidden in the show, but read here: {name_pages}.", name_pages("slide", hidden))] if hidden else []
    if embedding:
        named = name_pages("slide", embedding)
        warnings.append(msg("Embedded objects, such as workbooks, are not read: {slides}.", named))
    outline = [Heading(1, title, start) for title, start in zip(titles, starts, strict=False) if title]
    return Document(text, "slide", starts, outline, warnings)


def _remarks(slide: Part) -> Iterator[str]:
    for notes in slide.related("notesSlide"):
        if text := "\n".join(_shapes_text(find(notes.root, "cSld/spTree"), notes, None)):
            yield f"Notes: {text}"
    for comments in slide.related("comments"):
        texts = (drawing.body_text(body) or body.text for body in comments.root.iter("{*}text", "{*}txBody"))
        yield from (f"Comment: {one_line(text)}" for text in texts if text)


def _role(shape: Element) -> str:
    return attribute(find(shape, "*/nvPr/ph"), "type")


def _shapes(parent: Element | None) -> Iterator[Element]:
    for child in find_all(parent, "*"):
        if tag(child) == "AlternateContent":
            yield from _shapes(chosen_alternative(child))
        elif tag(child) in ("sp", "grpSp", "graphicFrame", "pic") and _role(child) not in _FURNITURE:
            yield child


def _shapes_text(parent: Element | None, slide: Part, layout: Element | None) -> list[str]:
    """The title, then the author's order, but that a shape comes before any that lies right under it."""
    titles: list[str] = []
    placed: list[tuple[_Box | None, list[str]]] = []
    for shape in _shapes(parent):
        blocks = [block for block in _shape_text(shape, slide, layout) if block]
        if _role(shape) in _TITLES:
            titles += [f"# {one_line(block)}" for block in blocks]
        elif blocks:
            box = _box(shape, layout)
            under = (at for at, (other, _) in enumerate(placed) if box and other and box.is_above(other))
            placed.insert(next(under, len(placed)), (box, blocks))
    return titles + [block for _, blocks in placed for block in blocks]


def _box(shape: Element, layout: Element | None) -> _Box | None:
    frame = next(iter(find_all(shape, "xfrm") or find_all(shape, "*/xfrm")), None)
    if frame is None:
        slot = attribute(find(shape, "*/nvPr/ph"), "idx")
        for inherited in find_all(layout, "cSld/spTree/sp") if slot else ():
            if attribute(find(inherited, "*/nvPr/ph"), "idx") == slot:
                return _box(inherited, None)
        return None
    left, top = (number(attribute(find(frame, "off"), axis)) for axis in ("x", "y"))
    width, height = (number(attribute(find(frame, "ext"), axis)) for axis in ("cx", "cy"))
    return _Box(left, top, left + width, top + height)


def _shape_text(shape: Element, slide: Part, layout: Element | None) -> list[str]:
    kind = tag(shape)
    if kind == "grpSp":
        return _shapes_text(shape, slide, layout)
    if kind == "pic":
        return [drawing.picture_text(find(shape, "*/cNvPr"))]
    if kind == "sp":
        return ["\n".join(_lines(find(shape, "txBody"), slide))]
    if (table := find(shape, ".//tbl")) is not None:
        return [table_text([_cell_text(cell) for cell in find_all(row, "tc")] for row in find_all(table, "tr"))]
    return [drawing.graphic_text(reference, slide) for reference in shape.iter("{*}chart", "{*}relIds")]


def _cell_text(cell: Element) -> str:
    covered = any(cell.get(merge) in ("1", "true") for merge in ("hMerge", "vMerge"))
    return "" if covered else drawing.body_text(find(cell, "txBody"))


def _lines(body: Element | None, slide: Part) -> Iterator[str]:
    counts: Counter[int] = Counter()
    for paragraph in find_all(body, "p"):
        if not (text := drawing.paragraph_text(paragraph).strip()):
            continue
        depth = min(number(attribute(find(paragraph, "pPr"), "lvl")), 8)
        numbering = find(paragraph, "pPr/buAutoNum")
        counts = Counter({at: count for at, count in counts.items() if at < depth + (numbering is not None)})
        label = "- " if depth or find(paragraph, "pPr/buChar") is not None else ""
        if numbering is not None:
            label = f"{number(numbering.get('startAt'), 1) + counts[depth]}. "
            counts[depth] += 1
        addresses = dict.fromkeys(slide.address(attribute(link, "id")) for link in find_all(paragraph, ".//hlinkClick"))
        yield "  " * depth + label + text + "".join(f" <{address}>" for address in addresses if address not in text)
