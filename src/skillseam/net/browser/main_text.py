"""A page's main text: what is left without its menus, banners and footers."""

import copy
import re
from collections.abc import Iterable

from lxml import etree, html

from skillseam.readers.documents.html import html_text
from skillseam.readers.documents.package import Element

_UNREAD = ("script", "style", "template", "noscript", "svg")
_AROUND_ROLES = {"navigation", "banner", "contentinfo", "complementary", "menubar"}
_NOTICE_ROLES = {"alert", "alertdialog", "dialog", "status"}
_PARAGRAPH_BYTES = 120
_ARTICLE_BYTES = 1_000
"""In UTF-8, so that Chinese counts for as much as it says."""


def parse(source: str) -> Element:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers show what follows the closing tags, and the parser would drop it.
    data = re.sub(r"</(body|html)\s*>", "", source, flags=re.I).encode(errors="replace")
    root = etree.fromstring(data, parser) if data.strip() else None
    if root is None:
        return etree.Element("html")
    etree.strip_elements(root, *_UNREAD, with_tail=False)
    return root


def texts(root: Element) -> tuple[str, str]:
    """The main text and the whole, as Markdown without addresses. The tree is used up."""
    untouched = copy.deepcopy(root)
    etree.strip_elements(root, "head", with_tail=False)
    etree.strip_attributes(root, "href")
    whole = _markdown([root])
    notices = [_markdown([element]) for element in root.iter() if _is_notice(element)]
    main = _landmark(root)
    text = (_article(untouched) if _is_article(main) else "") or _markdown([main]) or whole
    return "\n\n".join([text, *(notice for notice in dict.fromkeys(notices) if notice not in text)]), whole


def _landmark(root: Element) -> Element:
    for element in [element for element in root.iter() if _is_around(element)]:
        element.text = None
        del element[:]
    marked = [element for element in root.iter() if element.tag == "main" or element.get("role") == "main"]
    main = max(marked, key=_size, default=root)
    return main if _size(main) >= _size(root) / 4 else root


def _is_article(main: Element) -> bool:
    """On a form, a listing or an application any word may matter, and an article's extractor would drop most."""
    prose = sum(size for size in map(_size, main.iter("p")) if size >= _PARAGRAPH_BYTES)
    return prose >= max(_ARTICLE_BYTES, _size(main) / 5)


def _article(root: Element) -> str:
    import trafilatura

    return trafilatura.extract(root, output_format="markdown", favor_recall=True) or ""


def _is_around(element: Element) -> bool:
    if element.tag in ("header", "footer", "aside"):
        within = any(above.tag in ("article", "main", "section") for above in element.iterancestors())
        return not within and element.find(".//h1") is None
    return element.tag == "nav" or element.get("role") in _AROUND_ROLES


def _is_notice(element: Element) -> bool:
    return element.get("role") in _NOTICE_ROLES or (element.tag == "dialog" and element.get("open") is not None)


def _size(element: Element) -> int:
    return sum(len(str(piece).strip().encode()) for piece in element.itertext())


def _markdown(parts: Iterable[Element]) -> str:
    pieces = (html_text(etree.tostring(part, encoding="unicode", method="html", with_tail=False)) for part in parts)
    return "\n\n".join(filter(None, pieces))
