"""What a reader process is asked and gives back, and the one text that every parser makes. This loads no parser."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path
from typing import Literal

from skillseam.protocol.messages import plural
from skillseam.protocol.text import one_line
from skillseam.readers.sniff import FileKind

Unit = Literal["page", "slide", "part"]
PART_CHARS = 3000
MAX_TITLE_CHARS = 100
# Stand-ins that must outlast a parser, and the collapsing of white space. They are not characters.
SPACE, LINE_END, NEW_PAGE = "\ufdd0", "\ufdd1", "\ufdd2"

_FENCE_OR_HEADING = re.compile(
    r"^ {0,3}(?P<fence>```|~~~)|^(?P<marks>#{1,6}) +(?P<title>\S.*)|^(?P<underlined>\w.*)\n(?P<rule>={3,}|-{3,}) *$",
    re.M,
)
_CONTENT = re.compile(r"^(?!\[(Page \d+|Slide \d+|Picture)]$) *\S", re.M)
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---\n", re.S)
_CHAPTER = re.compile(
    r"^[ \u3000]*((?:(?:Chapter|Part|Section|Article|Appendix|CHAPTER|PART|SECTION|ARTICLE) (?:\d+|[IVXLC]+|[A-Z])\b"
    r"|第[\d零一二三四五六七八九十百千]+(?:[章节節篇回]|部分)|[一二三四五六七八九十]+、)[^\n。]{0,60})(?<![.,;，；])$",
    re.M,
)


@dataclass(frozen=True)
class Source:
    """What each parser's `read` takes."""

    path: Path
    name: str
    kind: FileKind
    encoding: str | None = None
    redline: bool = False


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    offset: int


@dataclass(frozen=True)
class Document:
    text: str
    unit: Unit
    """A text that has no pages of its own is cut into parts."""
    starts: Sequence[int]
    outline: Sequence[Heading]
    warnings: Sequence[str] = ()
    scanned: Sequence[int] = ()
    """The pages with a picture in place of text, or with text that is garbled."""

    @property
    def has_words(self) -> bool:
        return bool(_CONTENT.search(self.text))

    def page_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def span(self, page: int) -> tuple[int, int]:
        return self.starts[page - 1], self.starts[page] if page < len(self.starts) else len(self.text)


def flowing(text: str, outline: Sequence[Heading], warnings: Sequence[str] = ()) -> Document:
    starts = [start for start, _ in pieces(text, 0, len(text), PART_CHARS)]
    return Document(text, "part", starts or [0], outline or chapter_headings(text), warnings)


def from_markdown(text: str, warnings: Sequence[str] = ()) -> Document:
    """It has pages if the file says where they begin."""
    if NEW_PAGE not in text:
        return flowing(text, markdown_headings(text), warnings)
    text, starts = paged([page.strip("\n") for page in text.split(NEW_PAGE)], "page")
    return Document(text, "page", starts, markdown_headings(text) or chapter_headings(text), warnings)


def from_slides(slides: Sequence[str], warnings: Sequence[str] = ()) -> Document:
    text, starts = paged([slide.strip("\n") for slide in slides] or [""], "slide")
    titles = (re.search(r"^(?!\[Picture)[-#| ]*(.+)", slide, re.M) for slide in slides)
    outline = [Heading(1, title[1][:MAX_TITLE_CHARS], at) for title, at in zip(titles, starts, strict=False) if title]
    return Document(text, "slide", starts, outline, warnings)


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def paged(pages: Sequence[str], unit: Unit) -> tuple[str, list[int]]:
    """The pages as one text, each under its number, and where each begins."""
    marked = [f"[{unit.title()} {number}]\n{page}".rstrip() + "\n\n" for number, page in enumerate(pages, 1)]
    return "".join(marked).rstrip(), list(accumulate(map(len, marked[:-1]), initial=0))


def break_before(text: str, start: int, end: int) -> int:
    """The best place to cut in the second half of a span: after a paragraph, a line, a sentence or a word."""
    for mark in ("\n\n", "\n", "。", ". ", "，", " ", ","):
        if (found := text.rfind(mark, (start + end) // 2, end)) >= 0:
            return found + len(mark)
    return end


def pieces(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    while start < end:
        cut = end if end - start <= size else break_before(text, start, start + size)
        yield start, cut
        start = cut


def markdown_headings(text: str) -> list[Heading]:
    headings, fence = [], None
    front_matter = _FRONT_MATTER.match(text)
    for match in _FENCE_OR_HEADING.finditer(text, front_matter.end() if front_matter else 0):
        if match["fence"]:
            fence = None if fence == match["fence"] else fence or match["fence"]
        elif not fence:
            level = len(match["marks"]) if match["marks"] else 1 if match["rule"][0] == "=" else 2
            title = (match["title"] or match["underlined"]).removesuffix(f" {'#' * level}").strip()
            headings.append(Heading(level, title[:MAX_TITLE_CHARS], match.start()))
    return headings


def chapter_headings(text: str) -> list[Heading]:
    """For a text with no marked headings, the short lines that are numbered as chapters are."""
    return [Heading(1, match[1].strip(), match.start()) for match in _CHAPTER.finditer(text)]


def table_text(rows: Iterable[Sequence[str]], nested: bool = False) -> str:
    """A Markdown table. One inside a cell of another is a single line, as `[a / b; c / d]`."""
    filled = [cells for row in rows if any(cells := [one_line(cell) for cell in row])]
    if not filled:
        return ""
    if nested:
        return f"[{'; '.join(' / '.join(row) for row in filled)}]"
    width = max(map(len, filled))
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in [*row, *[""] * width][:width]) + " |" for row in filled
    ]
    return "\n".join([lines[0], "|" + " --- |" * width, *lines[1:]] if len(lines) > 1 else lines)


def number_ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def name_pages(unit: Unit, numbers: Sequence[int]) -> str:
    ranges = number_ranges(numbers)
    shown = ranges if len(ranges) <= 60 else f"{ranges[:60].rpartition(',')[0]},… ({len(numbers)} in all)"
    if unit == "slide":
        return plural("slide {shown}", "slides {shown}", len(numbers), shown)
    if unit == "part":
        return plural("part {shown}", "parts {shown}", len(numbers), shown)
    return plural("page {shown}", "pages {shown}", len(numbers), shown)


@dataclass(frozen=True)
class Request:
    path: Path
    name: str
    max_chars: int
    pages: str = ""
    search: str = ""
    offset: int = 0
    encoding: str | None = None
    redline: bool = False
    recognised: Mapping[int, str] = field(default_factory=dict)
    """What OCR has read, by page."""


@dataclass(frozen=True)
class Reading:
    summary: str
    data: dict[str, object]
    digest: str
    pages: Sequence[int] = ()
    """Those that are shown, or that were searched."""
    scanned: Sequence[int] = ()
    """The scanned ones among them."""
