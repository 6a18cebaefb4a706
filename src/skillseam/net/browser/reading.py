"""A page's words within a budget. These functions run in a reader process, and load their parsers there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from urllib.parse import urljoin

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line

_SHORT_CHARS = 1_500
"""A main text up to this long is given again after an action, and not only what is new in it."""


@dataclass(frozen=True)
class Wanted:
    room: int
    search: str = ""
    offset: int = 0
    earlier: str = ""
    """The whole text before an action."""


@dataclass(frozen=True)
class Words:
    text: str
    digest: str
    remark: str = ""
    """What `text` is, if it is not simply the main text."""
    next_offset: int | None = None
    whole: str = ""
    title: str = ""
    links: str = ""
    unlisted: int = 0


def read_shown(html: str, frames: Sequence[str], wanted: Wanted) -> Words:
    from skillseam.net.browser.main_text import parse, texts

    main, whole = texts(parse(html))
    framed = [f"[In a frame]\n{text}" for frame in frames if (text := texts(parse(frame))[1])]
    return _part("\n\n".join([main, *framed]).strip(), "\n\n".join([whole, *framed]), wanted)


def read_fetched(body: bytes, is_html: bool, url: str, wanted: Wanted) -> Words:
    from skillseam.net.browser.main_text import parse, texts
    from skillseam.system.encoding import decode_text

    source = decode_text(body)[0]
    if not is_html:
        return _part(source, source, wanted)
    root = parse(source)
    title = one_line(root.findtext(".//title") or "", 200)
    base = _joined(url, next((element.get("href", "") for element in root.iter("base")), "")) or url
    links: dict[str, str] = {}
    for link in root.iter("a"):
        name, href = one_line("".join(map(str, link.itertext())), 80), link.get("href", "#").strip()
        if name and not href.startswith("#") and (address := _joined(base, href)):
            links.setdefault(address, f'link "{name}" → {address}')
    words, room = wanted.search.casefold().split(), wanted.room // 2
    ranked = sorted(links.values(), key=lambda line: -sum(word in line.casefold() for word in words))
    kept = [
        line for line, size in zip(ranked, accumulate(len(line) + 1 for line in ranked), strict=True) if size <= room
    ]
    part = _part(*texts(root), wanted)
    return replace(part, title=title, links="\n".join(kept), unlisted=len(links) - len(kept), whole="")


def _joined(base: str, href: str) -> str:
    try:
        address = urljoin(base, href).replace(" ", "%20")
    except ValueError:
        return ""
    return address if address.startswith(("http://", "https://")) and len(address) <= 300 else ""


def _part(main: str, whole: str, wanted: Wanted) -> Words:
    """A search covers the whole page, as an address or an opening time is often in the footer."""
    if wanted.search and len(whole) <= _SHORT_CHARS:
        words = _view(whole, Wanted(wanted.room))[0]
    elif wanted.search:
        words, matched = _view(whole, Wanted(wanted.room, wanted.search))
        words = words if matched else _view(main, replace(wanted, search=""))[0]
        remark = msg("These passages match the search.") if matched else msg("No passage matches.")
        words = replace(words, remark=remark)
    elif wanted.earlier:
        words = _after_action(main, whole, wanted)
    else:
        words = _view(main, wanted)[0]
    return replace(words, whole=whole)


def _after_action(main: str, whole: str, wanted: Wanted) -> Words:
    known = set(wanted.earlier.splitlines())
    new = [line for line in whole.splitlines() if line and line not in known]
    size = sum(map(len, new))
    if len(main) > _SHORT_CHARS and size < len(main) / 2:
        remark = msg("Only the text that is new is shown.") if new else msg("No new text appeared.")
        return replace(_view("\n".join(new), wanted)[0], remark=remark, next_offset=None)
    # What an action brings up may lie outside the main text, as a message in a corner does.
    aside = [line for line in new if line not in main] if size < len(whole) / 2 and len(main) <= _SHORT_CHARS else []
    return _view("\n\n".join([main, *aside]), wanted)[0]


def _view(text: str, wanted: Wanted) -> tuple[Words, bool]:
    """Also whether the search matched."""
    from skillseam.readers.documents.document import Request, flowing, markdown_headings
    from skillseam.readers.documents.view import view

    request = Request(Path(), msg("The page"), wanted.room, search=wanted.search, offset=wanted.offset)
    reading = view(flowing(text, markdown_headings(text)), request)
    following = reading.data.get("next")
    next_offset = following["offset"] if isinstance(following, dict) else None
    return Words(str(reading.data["text"]), reading.digest, next_offset=next_offset), "matches" in reading.data
