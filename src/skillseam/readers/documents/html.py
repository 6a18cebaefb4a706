"""A web page as Markdown: what a reader sees, without scripts, styles or hidden elements."""

import email
import re

from lxml import etree

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.documents.document import LINE_END, SPACE, table_text
from skillseam.readers.documents.marks import seamless, shown
from skillseam.readers.documents.package import Element, number
from skillseam.system.encoding import decode_text

_UNSEEN = {"head", "script", "style", "template", "noscript", "svg", "iframe", "rt", "rp", "datalist"}
_BLOCKS = {
    "address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt", "fieldset",
    "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav", "option", "p", "section",
    "summary", "table", "td", "th", "tr",
}  # fmt: skip
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_CLASS_RULE = re.compile(r"\.([\w-]++)\s*\{([^{}]*+)\}")
_BY_CLASS = "style-by-class"
_MAX_SPAN = 200
_STRUCK_STYLE = re.compile(r"text-decoration[^;]*line-through", re.I)
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*super", re.I)
_FONT = re.compile(r"font-family\s*:([^;,]*)", re.I)


def archived_pages(data: bytes) -> list[bytes]:
    parts = (part for part in email.message_from_bytes(data).walk() if part.get_content_type() == "text/html")
    return [page for part in parts if isinstance(page := part.get_payload(decode=True), bytes)]


def web_archive_text(data: bytes, encoding: str | None = None) -> str:
    return "\n\n".join(html_text(decode_text(page, encoding)[0]) for page in archived_pages(data))


def parse_page(source: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers show what follows the closing tags, and the parser would drop it.
    root = etree.fromstring(re.sub(r"</(body|html)\s*>", "", source, flags=re.I).encode(errors="replace"), parser)
    return etree.Element("html") if root is None else root


def html_text(source: str, style_sheet: str = "") -> str:
    root = parse_page(source)
    rules = dict(_CLASS_RULE.findall(style_sheet + "".join(sheet.text or "" for sheet in root.iter("style"))))
    for span in root.iter("span") if rules else ():
        span.set(_BY_CLASS, "".join(f";{rules.get(name, '')}" for name in span.get("class", "").split()))
    try:
        text = _content(root, nested=False)
    except RecursionError:
        message = msg("The page's elements are nested more than 1,000 deep.")
        raise SkillseamError("attachment", "file_too_large", message, msg("Save it as text or PDF.")) from None
    title = one_line(root.findtext("head/title") or "")
    if title and title not in text[:2000]:
        text = f"# {title}\n\n{text}"
    return seamless(_tidy(text)).replace(SPACE, " ").replace(LINE_END, "\n")


def _tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n ?", "\n", re.sub(" {2,}", " ", text))).strip()


def _collapsed(text: str | None) -> str:
    return re.sub(r"[ \t\r\n\f\xa0]+", " ", text or "")


def _is_seen(element: Element) -> bool:
    hidden = element.get("hidden") is not None or _HIDDEN_STYLE.search(element.get("style", ""))
    return element.tag not in _UNSEEN and not hidden


def _content(element: Element, nested: bool) -> str:
    pieces = [_collapsed(element.text)]
    for child in element:
        pieces += [_text(child, nested) if _is_seen(child) else "", _collapsed(child.tail)]
    return "".join(pieces)


def _text(element: Element, nested: bool) -> str:
    kind = str(element.tag)
    if kind == "br":
        return "\n"
    if kind == "img":
        return f" [Picture: {one_line(element.get('alt', ''))}] " if element.get("alt") else ""
    if kind == "input":
        state = "☒" if element.get("checked") is not None else "☐"
        forms = {"checkbox": state, "radio": state, "hidden": "", "password": ""}
        return f" {forms.get(element.get('type', '').lower(), _collapsed(element.get('value')))} "
    if kind == "pre" and not nested:
        code = "".join(map(str, element.itertext())).strip("\n")
        return f"\n\n```\n{code.replace(' ', SPACE).replace(chr(10), LINE_END)}\n```\n\n"
    if kind == "table" and not _is_layout(element):
        return f"\n\n{_table(element, nested)}\n\n"
    style = element.get("style", "") + element.get(_BY_CLASS, "")
    font = named[1] if (named := _FONT.search(style)) else element.get("face", "")
    struck = kind in ("s", "strike", "del") or bool(_STRUCK_STYLE.search(style))
    text = shown(
        _content(element, nested),
        "" if len(element) else font,
        raised=kind == "sup" or bool(_RAISED_STYLE.search(style)),
        struck=struck,
    )
    if re.fullmatch("h[1-6]", kind) and text.strip():
        return f" {text} " if nested else f"\n\n{'#' * int(kind[1])} {one_line(text)}\n\n"
    if kind == "li":
        lines = re.sub(r"\n+", "\n" if nested else "\n" + 2 * SPACE, _tidy(text))
        return f"\n{_bullet(element)} {lines}" if lines else ""
    if kind == "a" and (address := element.get("href", "")).startswith("http") and text.strip() and address not in text:
        return f"[{text.strip()}]({_collapsed(address)})" if "\n" not in text else text
    if kind in ("ul", "ol"):
        return f"\n{text}\n\n"
    return f"\n\n{text}\n\n" if kind in _BLOCKS else text


def _bullet(item: Element) -> str:
    parent = item.getparent()
    if parent is None or parent.tag != "ol":
        return "-"
    count = number(item.get("value") or parent.get("start"), 1)
    parent.set("start", str(count + 1))
    return f"{count}."


def _is_layout(table: Element) -> bool:
    """Old pages and e-mails lay a whole article out in a table."""
    return table.get("role") == "presentation" or next(table.iter("h1", "h2", "h3"), None) is not None


def _table(table: Element, nested: bool) -> str:
    rows: list[list[str]] = []
    covered_until: dict[int, int] = {}
    own_rows = (row for row in table.iter("tr") if next(row.iterancestors("table")) is table)
    for row in filter(_is_seen, own_rows):
        cells: list[str] = []
        for cell in filter(_is_seen, row):
            while covered_until.get(len(cells), 0) > len(rows):
                cells.append("")
            span = max(1, min(number(cell.get("colspan"), 1), _MAX_SPAN))
            until = len(rows) + number(cell.get("rowspan"), 1)
            covered_until.update(dict.fromkeys(range(len(cells), len(cells) + span), until))
            cells += [_content(cell, nested=True), *[""] * (span - 1)]
        rows.append(cells)
    if not rows:
        return _content(table, nested)
    caption = "".join(f"{_content(element, nested)}\n\n" for element in table.findall("caption"))
    return caption + table_text(rows, nested)
