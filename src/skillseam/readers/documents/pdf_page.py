"""The text of one PDF page, from PDFium's characters and their places."""

import ctypes
import math
import re
import unicodedata
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from skillseam.protocol.text import one_line, well_formed
from skillseam.readers.documents.document import paragraphs
from skillseam.readers.documents.marks import seamless, shown, symbol_font
from skillseam.readers.documents.pdf_grids import Edges, with_grids
from skillseam.readers.documents.pdf_layout import page_text
from skillseam.readers.documents.pdf_tables import Columns, Run

LINE_END_HYPHEN = "\x02"
_WORD = re.compile(rf"[^\s{LINE_END_HYPHEN}]+{LINE_END_HYPHEN}?|{LINE_END_HYPHEN}")
_LETTER = re.compile(r"\S")
_OVERPRINT_REACH = 120
_MAX_GRID_SEGMENTS = 1000
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Ligatures, and the radicals that many fonts give in place of the Chinese characters that they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf\uf900-\ufaff]")
_RADICALS = str.maketrans(
    "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰", "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙"
)
_UNMAPPED = re.compile("[\0\1\3-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd\ufffe]")
_MAY_BE_SYMBOL = re.compile(r"[\uf020-\uf0ff]|(?<![^\W\d])[^\s\d,.\u0100-\U0010ffff](?![^\W\d]{2})")
_TWO_FIGURES = re.compile(r"(?:^|\s)\S*\d[.,]\d+[%)]?\0[-(]?\d[\d.,]*[%)]?$")
_NO_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_CELL_GAP = 0.8  # Of the font's size. Word spaces are narrower, and gutters wider.


@dataclass(frozen=True)
class PageText:
    text: str
    sizes: Counter[int]
    """How many characters have each font size."""
    large: list[Run]
    scanned: bool


def read_page(page: pdfium.PdfPage, carried: Columns) -> PageText:
    reader = _PageReader(page)
    directions = sorted(reader.runs().items(), key=lambda item: -sum(len(run.text) for run in item[1]))
    runs = [run for _, group in directions for run in group]
    if len(_RIGHT_TO_LEFT.findall(reader.characters)) > len(reader.characters) / 5:
        text = reader.characters.replace("\r\n", "\n")  # Right-to-left scripts keep PDFium's order.
    else:
        texts = (page_text(group, reader.rules if not angle else lambda *_: 0, carried) for angle, group in directions)
        text = seamless("\n\n".join(texts))
    text = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]).translate(_RADICALS), text)
    letters = sum(len(run.text) for run in runs)
    garbled = len(_UNMAPPED.findall(text)) > 0.3 * letters or reader.unmapped_share() > 0.5
    text = _UNMAPPED.sub(lambda match: "•" if match[0] in "\uf0b7\uf0a7\uf0d8" else "\ufffd", text)
    pictured = reader.pictured_share()
    text = paragraphs([text.strip(), "[Picture]" * (pictured > 0.05), "\n".join(dict.fromkeys(_typed_in(page)))])
    sizes: Counter[int] = Counter()
    for run in runs:
        sizes[round(run.size)] += len(run.text)
    large = sorted((run for run in runs if len(run.text) > 1 and not run.is_table), key=lambda run: -run.size)[:12]
    text = well_formed(text)  # Characters outside the basic plane come as two halves.
    drawn_only = not letters and (pictured or raw.FPDFPage_CountObjects(page) > 20)
    return PageText(text, sizes, large, bool(garbled or drawn_only or pictured > (0.2 if letters < 30 else 0.3)))


class _PageReader:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page = page
        self._objects = list(page.get_objects())
        _widen_unseen_text(self._objects)
        self._text_page = page.get_textpage()
        self._handle = self._text_page.raw
        count = self._text_page.count_chars()
        self.characters: str = self._text_page.get_text_range().replace("\ufffe", LINE_END_HYPHEN) if count else ""
        if len(self.characters) != count:  # PDFium left some out, and indexes must match.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.characters = "".join(chr(min(code, 0x10FFFF)) for code in codes)
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self.characters = _MAY_BE_SYMBOL.sub(self._symbol, self.characters)
        self._edges, self._level_rules, self._upright_rules = self._straight_edges()
        self._struck = {
            index for edge in (*self._edges, *_struck_by_comments(page)) for index in self._struck_by(*edge)
        }

    def _symbol(self, match: re.Match[str]) -> str:
        """A font of symbols may give its own codes. One that gives a true µ or ± is believed."""
        raw.FPDFText_GetFontInfo(self._handle, match.start(), name := ctypes.create_string_buffer(80), 80, None)
        font = symbol_font(name.value.decode("latin-1"))
        return (
            match[0] if font == "symbol" and not match[0].isascii() and match[0] < "\u0100" else shown(match[0], font)
        )

    def _struck_by(self, y: float, left: float, right: float) -> range:
        """A stroke begins and ends in the middle of letters. A rule or an underline does not."""
        ends = [raw.FPDFText_GetCharIndexAtPos(self._handle, x, -y, 3, 3) for x in (left + 2, right - 2)]
        for index in ends:
            if index < 0 or not raw.FPDFText_GetLooseCharBox(self._handle, index, self._box):
                return range(0)
            raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
            if not 0.15 < (-y - self._y.value) / (self._box.top - self._box.bottom or 1) < 0.45:
                return range(0)
        return range(ends[0], ends[1] + 1 if "\n" not in self.characters[ends[0] : ends[1]] else 0)

    def runs(self) -> dict[int, list[Run]]:
        """By the angle of the text, each group turned upright."""
        groups = self._measured(_WORD)
        if any(_overprints(word, before) for words in groups.values() for before, word in pairwise(words)):
            groups = {angle: _printed_once(letters) for angle, letters in self._measured(_LETTER).items()}
        upright = {0: self._upright_rules}
        return {
            angle: with_grids(_laid_flat(words), self._level_rules, upright.get(angle, []), _joined)
            for angle, words in groups.items()
        }

    def _measured(self, unit: re.Pattern[str]) -> dict[int, list[Run]]:
        groups: dict[int, list[Run]] = defaultdict(list)
        for match in unit.finditer(self.characters):
            for angle, word in self._words(match.start(), match.end()):
                groups[angle].append(word)
        return groups

    def _words(self, start: int, end: int) -> Iterator[tuple[int, Run]]:
        """Measuring only a word's ends is far quicker. A word that then looks wrong is measured in halves."""
        handle, matrix, box = self._handle, self._matrix, self._box
        raw.FPDFText_GetMatrix(handle, start, matrix)
        turn = math.atan2(matrix.b, matrix.a)
        cos, sin = math.cos(turn), math.sin(turn)
        raw.FPDFText_GetCharOrigin(handle, start, self._x, self._y)
        left, baseline = self._x.value * cos + self._y.value * sin, self._x.value * sin - self._y.value * cos
        raw.FPDFText_GetCharOrigin(handle, end - 1, self._x, self._y)
        drift = abs(self._x.value * sin - self._y.value * cos - baseline)
        raw.FPDFText_GetLooseCharBox(handle, end - 1, box)
        right = max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin)
        height = abs((box.top - box.bottom) * cos) + abs((box.right - box.left) * sin)
        size = abs(raw.FPDFText_GetFontSize(handle, start) * (matrix.d * cos - matrix.c * sin))
        if not height / 4 < size < height * 20:  # Bitmap fonts state no true size.
            size = max(height, 1)
        struck = len(self._struck.intersection(range(start, end))) if self._struck else 0
        if end - start > 1 and (
            struck % (end - start) or drift > 0.1 * size or not 0 < right - left < size * (end - start + _CELL_GAP)
        ):
            yield from self._words(start, (start + end) // 2)
            yield from self._words((start + end) // 2, end)
        else:
            text = f"~~{self.characters[start:end]}~~" if struck else self.characters[start:end]
            spaced = self.characters[start - 1 : start] == " "
            yield round(math.degrees(turn) / 15) % 24, Run(text, left, right, baseline, size, spaced)

    def unmapped_share(self) -> float:
        indexes = range(0, len(self.characters), len(self.characters) // 50 + 1)
        faults = [raw.FPDFText_HasUnicodeMapError(self._handle, index) == 1 for index in indexes]
        return sum(faults) / len(faults) if faults else 0

    def rules(self, x: float, top: float, bottom: float) -> int:
        """A little wider than they are, as the borders of two cells may meet at the gutter."""
        between = self._edges[bisect(self._edges, (top,)) : bisect(self._edges, (bottom,))]
        return len({y // 3 for y, left, right in between if left - 1 < x < right + 1})

    def _straight_edges(self) -> list[Edges]:
        """All level ones, and the level and the upright rules. The sides of a shaded area are no rules."""
        edges, level, upright = Edges(), Edges(), Edges()
        x, y, stroked = ctypes.c_float(), ctypes.c_float(), ctypes.c_int()
        for path in (item for item in self._objects if item.type == raw.FPDF_PAGEOBJ_PATH):
            raw.FPDFPath_GetDrawMode(path, ctypes.c_int(), stroked)
            to_page, points = _matrix_to_page(path), []
            for index in range(min(raw.FPDFPath_CountSegments(path), _MAX_GRID_SEGMENTS)):
                raw.FPDFPathSegment_GetPoint(segment := raw.FPDFPath_GetPathSegment(path, index), x, y)
                points.append((to_page.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)))
            for at, ((start, _), (end, kind)) in enumerate(pairwise(points)):
                thin = any(0 < math.dist(start, other) < 3 for other, _ in points[max(at - 1, 0) : at + 4])
                (left, right), (top, low) = sorted((start[0], end[0])), sorted((-start[1], -end[1]))
                if kind == raw.FPDF_SEGMENT_LINETO and low - top < 1 and right - left > 3:
                    edges.append((top, left, right))
                    level += edges[-1:] if stroked.value or thin else []
                elif kind == raw.FPDF_SEGMENT_LINETO and right - left < 1 and low - top > 3 and (stroked.value or thin):
                    upright.append((left, top, low))
        return [sorted(set(found)) for found in (edges, level, upright)]

    def pictured_share(self) -> float:
        """Of the page, in pictures that have at most a stamp or a page number over them in text."""
        images = (item for item in self._objects if item.type == raw.FPDF_PAGEOBJ_IMAGE)
        boxes = [_matrix_to_page(item).on_rect(0, 0, 1, 1) for item in images]
        bare = (
            box
            for box in boxes
            if raw.FPDFText_GetBoundedText(self._handle, *(box[n] for n in (0, 3, 2, 1)), None, 0) < 100
        )
        return float(
            sum((right - left) * (top - low) for left, low, right, top in bare)
            / (math.prod(self._page.get_size()) or 1)
        )


def _widen_unseen_text(objects: list[Any]) -> None:
    """PDFium skips text of no width, as a lone character has in a font that is neither embedded nor installed.

    An outline gives it width. The file is not changed.
    """
    for text in (item for item in objects if item.type == raw.FPDF_PAGEOBJ_TEXT):
        left, _, right, _ = text.get_bounds()
        if right - left < 0.1:
            raw.FPDFTextObj_SetTextRenderMode(text, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(text, 1)
            raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)


def _matrix_to_page(item: Any) -> Any:
    matrix = item.get_matrix()
    while (item := item.container) is not None:
        matrix = matrix.multiply(item.get_matrix())
    return matrix


def _overprints(word: Run, before: Run) -> bool:
    shared = min(word.right, before.right) - max(word.left, before.left)
    return abs(word.baseline - before.baseline) < 0.1 * word.size and shared > 0.6 * (word.right - word.left) > 0


def _printed_once(letters: list[Run]) -> list[Run]:
    """Text is drawn twice to look bold or shadowed. PDFium drops only some repeats, so that 7.6 comes out as 76."""
    kept: list[Run] = []
    for letter in letters:
        line = list(takewhile(letter.is_level_with, reversed(kept[-_OVERPRINT_REACH:])))
        reach = 0.4 * (letter.right - letter.left)
        covered = [other for other in line if min(letter.right, other.right) - max(letter.left, other.left) > reach]
        if any(other.text == letter.text and abs(other.left - letter.left) < reach for other in covered):
            continue
        to_the_right = next((count for count, other in enumerate(line) if other.left <= letter.left), len(line))
        kept.insert(len(kept) - (0 if covered else to_the_right), letter)
    for before, letter in pairwise(kept):
        gap = (letter.left - before.right) / letter.size
        letter.spaced = gap > 0.2 or (letter.spaced and abs(gap) > 0.1)
    return kept


def _laid_flat(words: list[Run]) -> list[Run]:
    """Vertical writing, turned so that its lines run across and follow one another down the page."""
    stacked = sum(
        word.text > "\u2e7f"
        and abs(word.left - above.left) < 1
        and 0 < word.baseline - above.baseline < 1.15 * word.size
        for above, word in pairwise(words)
        if len(word.text) == len(above.text) == 1
    )
    if stacked < max(8, 0.6 * len(words)):
        return words
    return [Run(word.text, word.baseline - word.size, word.baseline, -word.left, word.size) for word in words]


def _joined(words: list[Run]) -> list[Run]:
    runs: list[Run] = []
    for word in words:
        if not runs or not _extend(runs[-1], word):
            runs.append(word)
    return runs


def _extend(run: Run, word: Run) -> bool:
    size = max(run.size, word.size)
    gap = word.left - run.right
    most = _CELL_GAP
    if word.text[0] in "0123456789(-":
        # Figures in a tight table may be no further apart than words are, and a currency sign may be far from its own.
        most = 0.2 if _TWO_FIGURES.search(f"{run.text[-30:]}\0{word.text}") else 12 if run.text in "$£€¥" else most
    if not word.is_level_with(run) or word.left < run.left or not -size < gap < most * size:
        return False
    is_raised = word.size < 0.85 * run.size and word.baseline < run.baseline - 0.2 * run.size
    run.text += (" " if word.spaced or gap > 0.3 * size else "") + (
        shown(word.text, raised=True) if is_raised else word.text
    )
    run.right = max(run.right, word.right)
    if word.size > run.size and len(word.text) * 2 > len(run.text):
        run.size, run.baseline = word.size, word.baseline
    return True


def _string(function: Any, *args: Any) -> str:
    size = function(*args, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*args, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return one_line(buffer.raw.decode("utf-16-le", "replace").rstrip("\0"))


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[int, Any]]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        yield raw.FPDFAnnot_GetSubtype(annotation := raw.FPDFPage_GetAnnot(page, index)), annotation
        raw.FPDFPage_CloseAnnot(annotation)


def _struck_by_comments(page: pdfium.PdfPage) -> Iterator[tuple[float, float, float]]:
    for kind, annotation in _annotations(page):
        for line in range(raw.FPDFAnnot_CountAttachmentPoints(annotation) if kind == raw.FPDF_ANNOT_STRIKEOUT else 0):
            raw.FPDFAnnot_GetAttachmentPoints(annotation, line, box := raw.FS_QUADPOINTSF())
            yield -(box.y1 + box.y3) / 2, box.x1, box.x2


def _typed_in(page: pdfium.PdfPage) -> Iterator[str]:
    """What was typed into a form, and comments. Neither is part of the page's own text."""
    for kind, annotation in _annotations(page):
        if kind == raw.FPDF_ANNOT_WIDGET and (form := page.pdf.formenv):
            label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
            if typed := _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation):
                yield f"[Field] {label or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {typed}"
        elif kind not in _NO_COMMENTS and (comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")):
            yield f"[Comment] {comment}"
