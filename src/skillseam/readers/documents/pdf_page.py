"""The text of one PDF page, from PDFium's characters and their places."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from skillseam.readers.documents.document import one_line, raised
from skillseam.readers.documents.pdf_layout import Run, lines_text, reading_order

LINE_END_HYPHEN = "\x02"
_WORD = re.compile(rf"[^\s{LINE_END_HYPHEN}]+{LINE_END_HYPHEN}?|{LINE_END_HYPHEN}")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Ligatures, and the radicals that many fonts give in place of the Chinese characters that they look like.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf\uf900-\ufaff]")
_RADICALS = str.maketrans(
    "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰", "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙"
)
_UNMAPPED = re.compile("[\0\1\3-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd\ufffe]")
_CELL_GAP = 0.8  # Of the font's size. Word spaces are narrower, and gutters wider.


@dataclass(frozen=True)
class PageText:
    text: str
    sizes: Counter[int]
    """How many characters have each font size."""
    large: list[Run]
    scanned: bool
    garbled: bool


def read_page(page: pdfium.PdfPage) -> PageText:
    reader = _PageReader(page)
    directions = sorted(reader.runs().items(), key=lambda item: -sum(len(run.text) for run in item[1]))
    runs = [run for _, group in directions for run in group]
    single = sum(len(run.text) == 1 and run.text > "\u2e7f" for run in runs)
    if single > max(8, 0.8 * len(runs)) or len(_RIGHT_TO_LEFT.findall(reader.characters)) > len(reader.characters) / 5:
        text = reader.characters.replace("\r\n", "\n")  # Vertical and right-to-left scripts keep PDFium's order.
    else:
        ordered = [reading_order(group, reader.rules if not angle else lambda *_: 0) for angle, group in directions]
        text = "\n\n".join(map(lines_text, ordered))
    text = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]).translate(_RADICALS), text)
    letters = sum(len(run.text) for run in runs)
    garbled = len(_UNMAPPED.findall(text)) > 0.3 * letters or reader.unmapped_share() > 0.5
    text = _UNMAPPED.sub(lambda match: "•" if match[0] in "\uf0b7\uf0a7\uf0d8" else "\ufffd", text)
    text = "\n\n".join(filter(None, [text.strip(), "\n".join(_annotations(page))]))
    sizes: Counter[int] = Counter()
    for run in runs:
        sizes[round(run.size)] += len(run.text)
    large = sorted((run for run in runs if len(run.text) > 1), key=lambda run: -run.size)[:12]
    # Characters outside the basic plane come as two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return PageText(text, sizes, large, letters < 200 and reader.is_picture(letters), garbled)


class _PageReader:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page = page
        self._text_page = page.get_textpage()
        self._handle = self._text_page.raw
        count = self._text_page.count_chars()
        self.characters: str = self._text_page.get_text_range().replace("\ufffe", LINE_END_HYPHEN) if count else ""
        if len(self.characters) != count:  # PDFium left some out, and indexes must match.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.characters = "".join(chr(min(code, 0x10FFFF)) for code in codes)
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()

    def runs(self) -> dict[int, list[Run]]:
        """By the angle of the text, each group turned upright."""
        groups: dict[int, list[Run]] = defaultdict(list)
        for match in _WORD.finditer(self.characters):
            spaced = self.characters[match.start() - 1 : match.start()] == " "
            for angle, word in self._words(match.start(), match.end()):
                runs = groups[angle]
                if not runs or not _extend(runs[-1], word, spaced):
                    word.drawn = len(runs)
                    runs.append(word)
                spaced = False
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
        if end - start > 1 and (drift > 0.1 * size or not 0 < right - left < size * (end - start + _CELL_GAP)):
            yield from self._words(start, (start + end) // 2)
            yield from self._words((start + end) // 2, end)
        else:
            yield round(math.degrees(turn) / 15) % 24, Run(self.characters[start:end], left, right, baseline, size)

    def unmapped_share(self) -> float:
        indexes = range(0, len(self.characters), len(self.characters) // 50 + 1)
        faults = [raw.FPDFText_HasUnicodeMapError(self._handle, index) == 1 for index in indexes]
        return sum(faults) / len(faults) if faults else 0

    def rules(self, x: float, top: float, bottom: float) -> int:
        return sum(left < x < right and top < -y < bottom for left, right, y in self._horizontal_edges)

    @cached_property
    def _horizontal_edges(self) -> set[tuple[float, float, int]]:
        """A little wider than they are, as the borders of two cells may meet at the gutter."""
        boxes = [path.get_bounds() for path in self._page.get_objects([raw.FPDF_PAGEOBJ_PATH])]
        return {
            (left - 1, right + 1, round(y))
            for left, low, right, high in boxes
            if right - left > 20
            for y in (low, high)
        }

    def is_picture(self, letters: int) -> bool:
        """Pictures cover it, with at most a stamp or a page number in text; or it is drawn with no text at all."""
        width, height = self._page.get_size()
        objects = list(self._page.get_objects())
        boxes = [_bounds_on_page(item) for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) / (width * height or 1)
        return bool(covered > 0.5 or (covered > 0.2 and letters < 30) or (not letters and (boxes or len(objects) > 20)))


def _bounds_on_page(item: Any) -> tuple[float, float, float, float]:
    bounds: tuple[float, float, float, float] = item.get_bounds()
    while item := item.container:
        bounds = item.get_matrix().on_rect(*bounds)
    return bounds


def _extend(run: Run, word: Run, spaced: bool) -> bool:
    size = max(run.size, word.size)
    gap = word.left - run.right
    if not word.is_level_with(run) or word.left < run.left or not -size < gap < _CELL_GAP * size:
        return False
    is_raised = word.size < 0.85 * run.size and word.baseline < run.baseline - 0.2 * run.size
    run.text += (" " if spaced or gap > 0.3 * size else "") + (raised(word.text) if is_raised else word.text)
    run.right = max(run.right, word.right)
    if word.size > run.size and len(word.text) * 2 > len(run.text):
        run.size, run.baseline = word.size, word.baseline
    return True


def _string(function: Any, *args: Any) -> str:
    size = function(*args, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*args, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return one_line(buffer.raw.decode("utf-16-le", "replace").rstrip("\0"))


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    """What was typed into a form, and comments. Neither is part of the page's own text."""
    seen = set()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, line = raw.FPDFAnnot_GetSubtype(annotation), ""
        if kind == raw.FPDF_ANNOT_WIDGET and (form := page.pdf.formenv):
            label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
            if typed := _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation):
                line = f"[Field] {label or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {typed}"
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            comment = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
            line = f"[Comment] {comment}" if comment else ""
        raw.FPDFPage_CloseAnnot(annotation)
        if line and line not in seen:
            seen.add(line)
            yield line
