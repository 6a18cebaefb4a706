"""The ways in which programs write a value out: as it is, escaped for an address, JSON or HTML, and in base64."""

import base64
import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

SHORTEST_MASKED = 6
"""A shorter value would be found all over ordinary text, so it is masked only after its name."""
_SHORTEST_START = 10
_TELLING_START = 40
"""Keys of one kind share a shorter one."""
_WRAP = r"(?:\r?\n|\\n)?"
_URL_SAFE = {"+": "-", "/": "_"}


@dataclass(frozen=True)
class Spelling:
    text: str
    after: str = ""
    """It counts only as the value of this name or, unless it is very short, as a line of its own."""
    is_base64: bool = False

    @cached_property
    def anchors(self) -> tuple[str, ...]:
        """A match holds one of these. They are far quicker to look for, and the pattern is seldom even compiled."""
        if self.is_base64:  # A line's end can cut only one of them.
            middle = min(len(self.text) // 2, 30)
            return _longest_run(self.text[:middle]), _longest_run(self.text[middle : middle * 2])
        return _longest_run(self.text), self.text[:_SHORTEST_START]

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        yield from (found.span(found.lastindex or 0) for found in self._pattern.finditer(text))
        if len(self.text) > _SHORTEST_START and not self.after:  # A long value is often cut short.
            for start in (found.start() for found in re.finditer(re.escape(self.text[:_SHORTEST_START]), text)):
                same = sum(takewhile(bool, map(str.__eq__, self.text, text[start : start + len(self.text)])))
                if same >= _TELLING_START or text.startswith(("…", "..."), start + same):
                    yield start, start + same

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self.is_base64:
            digits = (f"(?:{_either(c)}|{_URL_SAFE[c]})" if c in _URL_SAFE else c for c in self.text)
            return re.compile(f"({_WRAP.join(digits)})")
        value = "".join(map(_either, re.findall(r"(?s)\\+|.", self.text)))
        value += f"|{re.escape(self.text)}"  # A run of backslashes may swallow what follows it in the value itself.
        if self.after:
            alone = rf"|(?m:^({value})\r?$)" if len(self.text) >= SHORTEST_MASKED else ""
            return re.compile(rf"""{re.escape(self.after)}["']?[ \t]*[=:][ \t]*["']?({value})(?!\w){alone}""")
        return re.compile(f"({value})")


def spellings_of(value: str) -> Iterator[Spelling]:
    yield Spelling(value)
    data = value.encode(errors="replace")
    for offset in range(3):
        # Only the digits that the value alone decides, whatever stands before and after it.
        first, end = -(-offset * 4 // 3), (offset + len(data)) * 4 // 3
        yield Spelling(base64.b64encode(bytes(offset) + data).decode()[first:end], is_base64=True)


def _either(sign: str) -> str:
    """Each encoder escapes its own choice of signs, so each sign may be written in any way."""
    if sign.isascii() and sign.isalnum():
        return sign
    if sign[0] == "\\":  # As one run, which a match cannot then split in ever more ways.
        return rf"(?>\\|(?i:%(?:25)?5C)){{{len(sign)},}}+"
    in_url = "".join(f"%(?:25)?{byte:02X}" for byte in sign.encode(errors="replace"))
    units = re.findall("....", sign.encode("utf-16-be", "surrogatepass").hex())
    codes = [in_url, "".join(rf"\\*u{unit}" for unit in units), f"&#0*{ord(sign)};", f"&#x0*{ord(sign):x};"]
    escapes = {html.escape(sign), json.dumps(sign, ensure_ascii=False)[1:-1], "+" if sign == " " else sign} - {sign}
    plain = rf"\\{{0,3}}{re.escape(sign)}"
    return f"(?:(?i:{'|'.join(codes)})|{'|'.join([*map(re.escape, escapes), plain])})"


def _longest_run(text: str) -> str:
    return max((run[0] for run in re.finditer(r"[A-Za-z0-9]*", text)), key=len)
