"""Small rules for text that every layer needs."""

from skillseam.protocol.messages import Msg, plural, rewritten


def well_formed(text: str) -> str:
    """Replace lone surrogates, which arguments and model streams can hold and JSON storage cannot."""
    if text.isascii() and not isinstance(text, Msg):
        return text
    return rewritten(text, lambda part: part.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    if isinstance(text, Msg):
        line = text if line == text else rewritten(text, lambda part: " ".join(part.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    """The catalogue has each noun that a call spells out."""
    one = f"{{n:,}} {noun}"
    return plural(one, one + "s", number)
