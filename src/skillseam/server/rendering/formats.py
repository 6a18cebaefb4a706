"""Values as people read them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from markupsafe import Markup, escape

_CODE = re.compile(r"`([^`\n]+)`")
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f]")
_PREVIEWS = {
    "image": r"image/(png|jpeg|gif|webp|avif|bmp|svg\+xml)",
    "page": r"text/html",
    "pdf": r"application/pdf",
    "audio": r"audio/.*",
    "video": r"video/.*",
    "text": r"text/.*|application/(json|xml|javascript|x-sh|yaml|toml)",
}


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.1f} {unit}" if count < 10 and unit != "B" else f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def duration(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def is_records(value: object) -> bool:
    """Objects that all have the same names, and so make a table."""
    if not (isinstance(value, list | tuple) and value and isinstance(value[0], Mapping) and value[0]):
        return False
    return all(isinstance(item, Mapping) and list(item) == list(value[0]) for item in value)


def is_short_record(value: object) -> bool:
    """An object that reads well as a list of names and values."""
    return isinstance(value, Mapping) and 0 < len(value) <= 30 and all(len(figure(v)) <= 160 for v in value.values())


def rounded(value: object) -> str:
    """For a chart's label. A half goes up, as in a spreadsheet, where Python would take it to the even number."""
    if not isinstance(value, int | float) or not is_number(value):
        return figure(value)
    return f"{int(value + math.copysign(0.5, value)):,}" if 1000 <= abs(value) < math.inf else f"{value:,.4g}"


def figure(value: object) -> str:
    """Any JSON value as a table's cell. A whole number of four digits stays bare, since it may be a year."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return f"{value:,}" if abs(value) > 9999 else str(value)
    if type(value) is float:
        return f"{value:,.15g}"
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def figures(cells: Sequence[object]) -> list[str]:
    """A column's cells, with one way of writing all its numbers, so that their digits line up."""
    numbers = [cell for cell in cells if isinstance(cell, int | float) and is_number(cell)]
    written = [f"{number:.15g}" for number in numbers if isinstance(number, float)]
    decimals = max((len(text.partition(".")[2]) for text in written), default=0)
    is_short = not decimals and max(map(abs, numbers), default=0) <= 9999
    if is_short or decimals > 6 or any("e" in text for text in written):
        return [figure(cell) for cell in cells]
    return [_fixed(cell, decimals) for cell in cells]


def _fixed(cell: object, decimals: int) -> str:
    if type(cell) is int:  # A long one would lose digits as a float.
        return f"{cell:,}" + f"{0:.{decimals}f}"[1:]
    return f"{cell:,.{decimals}f}" if type(cell) is float else figure(cell)


def pretty(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, default=str)


def clip(text: str, most: int = 6000) -> str:
    """The start and the end, without a terminal's colour codes."""
    if len(text) > most:
        text = f"{text[: most // 2]}\n…\n{text[-(most // 2) :]}"
    return _TERMINAL_CODES.sub("", text).strip("\n")


def preview_kind(media_type: str) -> str:
    """How the page can show such a file, if it can."""
    return next((kind for kind, types in _PREVIEWS.items() if re.fullmatch(types, media_type)), "")


def ticks(text: str) -> Markup:
    """Text in which only `code` is markup."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def web_url(url: object) -> str:
    """The address if a link to it is safe, and else nothing."""
    try:
        parts = urlsplit(url) if isinstance(url, str) else None
    except ValueError:
        return ""
    return parts.geturl() if parts and parts.scheme in ("http", "https") and parts.netloc else ""
