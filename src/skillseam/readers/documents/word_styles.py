"""What a Word paragraph gets from its style and its list: a heading level, and the number that readers cite."""

import re
from collections.abc import Iterator

from skillseam.readers.documents.package import Element, attribute, find, find_all, is_on, number, value

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4,
    "i": 1,
}  # fmt: skip
_HAN_DIGITS = "零一二三四五六七八九"
_BODY_LEVEL = 9


class Styles:
    def __init__(self, styles: Element | None, numbering: Element | None) -> None:
        self._styles = {attribute(style, "styleId"): style for style in find_all(styles, "style")}
        self._lists = {attribute(item, "numId"): item for item in find_all(numbering, "num")}
        self._schemes = {attribute(item, "abstractNumId"): item for item in find_all(numbering, "abstractNum")}
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def heading_level(self, properties: Element | None) -> int:
        """From 1, or 0 for body text."""
        if level := value(properties, "outlineLvl"):
            return _heading(level)
        for style in self._ancestry(value(properties, "pStyle")):
            if named := re.fullmatch(r"heading ?([1-9])|title", value(style, "name").lower()):
                return min(int(named[1] or 1), 6)
            if level := value(style, "pPr/outlineLvl"):
                return _heading(level)
        return 0

    def is_hidden(self, run_properties: Element) -> bool:
        sources = [run_properties, *(find(style, "rPr") for style in self._ancestry(value(run_properties, "rStyle")))]
        return is_on(next((found for source in sources if (found := find(source, "vanish")) is not None), None))

    def next_label(self, properties: Element | None) -> str:
        """The indented bullet or number of this paragraph, which is counted."""
        sources = [properties, *(find(style, "pPr") for style in self._ancestry(value(properties, "pStyle")))]
        list_id = next(filter(None, (value(source, "numPr/numId") for source in sources)), "")
        depth = number(next(filter(None, (value(source, "numPr/ilvl") for source in sources)), ""))
        level = self._level(list_id, depth) if list_id in self._lists else None
        if level is None:
            return ""
        if value(level, "numFmt") == "bullet":
            return "  " * depth + "- "
        counts = self._count(list_id, depth)

        def spelled(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            outer = self._level(list_id, at)
            style = "decimal" if is_on(find(level, "isLgl")) else value(outer, ".//numFmt")
            return _spell(counts.get(at, number(value(outer, "start"), 1)), style)

        label = re.sub(r"%([1-9])", spelled, value(level, "lvlText"))
        return f"{'  ' * depth}{label} " if label else ""

    def _count(self, list_id: str, depth: int) -> dict[int, int]:
        """Lists that share a scheme count on from each other, unless one says where it starts."""
        counts = self._counts.setdefault(value(self._lists[list_id], "abstractNumId"), {})
        restart = value(self._override(list_id, depth), "startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = number(restart)
        else:
            counts[depth] = counts.get(depth, number(value(self._level(list_id, depth), "start"), 1) - 1) + 1
        self._begun.add((list_id, depth))
        for deeper in [at for at in counts if at > depth]:
            del counts[deeper]
        return counts

    def _override(self, list_id: str, depth: int) -> Element | None:
        return _at_depth(find_all(self._lists[list_id], "lvlOverride"), depth)

    def _level(self, list_id: str, depth: int) -> Element | None:
        if (own := find(self._override(list_id, depth), "lvl")) is not None:
            return own
        scheme = self._schemes.get(value(self._lists[list_id], "abstractNumId"))
        if shared := value(scheme, "numStyleLink"):
            scheme = next((other for other in self._schemes.values() if value(other, "styleLink") == shared), None)
        return _at_depth(find_all(scheme, "lvl"), depth)

    def _ancestry(self, style_id: str) -> Iterator[Element]:
        seen = set()
        while style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            yield self._styles[style_id]
            style_id = value(self._styles[style_id], "basedOn")


def _heading(outline_level: str) -> int:
    level = number(outline_level, _BODY_LEVEL)
    return min(level + 1, 6) if 0 <= level < _BODY_LEVEL else 0


def _at_depth(levels: list[Element], depth: int) -> Element | None:
    return next((level for level in levels if attribute(level, "ilvl") == str(depth)), None)


def _spell(count: int, style: str) -> str:
    if style == "none":
        return ""
    if not 0 < count < 1000:
        return str(count)
    if style.endswith(("Letter", "Roman")):
        letters = _roman(count) if style.endswith("Roman") else chr(97 + (count - 1) % 26) * ((count + 25) // 26)
        return letters.upper() if style.startswith("upper") else letters
    if style.startswith(("chinese", "japanese", "taiwanese", "ideographDigital")):
        digits = zip(f"{count:03}", ("百", "十", ""), strict=True)
        spelled = "".join(_HAN_DIGITS[int(digit)] + (place if digit != "0" else "") for digit, place in digits)
        return re.sub("^一十", "十", spelled.strip("零"))
    if style.startswith("decimalEnclosedCircle") and count <= 20:
        return chr(ord("①") + count - 1)
    return f"{count:02}" if style == "decimalZero" else str(count)


def _roman(count: int) -> str:
    spelled = ""
    for letters, worth in _ROMAN.items():
        times, count = divmod(count, worth)
        spelled += letters * times
    return spelled
