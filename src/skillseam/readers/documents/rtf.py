"""An RTF file. What anydoc would drop or misread is first written into it as plain text."""

import re

from skillseam.readers.documents.converted import converted
from skillseam.readers.documents.document import Document, Source, from_markdown
from skillseam.readers.documents.marks import HIDDEN, TRACKED, shown, symbol_font
from skillseam.system.encoding import decode_text

_FONT = re.compile(r"\\f(\d+)(?>\s*\\[a-z]+-?\d*|\s*\{[^{}]*\})*+ ?([^;{}\\]+)(?:\{[^{}]*\})?;")
_CHARACTER = r"\\u(-?\d+) ?(?:\\'..|\?)?|\\'([0-9a-fA-F]{2})|[^\\{}\r\n]"
_TOKEN = re.compile(rf"(?P<text>(?>{_CHARACTER})++)|\\(?P<word>[a-zA-Z]+)(?P<value>-?\d+)? ?|\\.|[{{}}]", re.S)
_SYMBOL = re.compile(r'\{\\field[^}]*?SYMBOL (\d+) \\\\f "([^"]+)"[^}]*\}+\s*\{\\fldrslt[^{}]*\}\}')
_COMMENT = re.compile(r"\{\\\*\\annotation\b")
_NOT_TEXT = {"fonttbl", "colortbl", "stylesheet", "listtable", "pict", "objdata", "fldinst", "listtext", "pntext"}


def read(file: Source) -> Document:
    name, redline, data = file.name, file.redline, file.path.read_bytes()
    text, encoding = decode_text(data)
    # Scripts write UTF-8 into it as it is. Other bytes are in the code page of their font, which anydoc knows.
    is_unicode = encoding.name == "utf-8"
    source = re.sub("[^\0-\x7f]+", lambda wide: _escaped(wide[0]), text) if is_unicode else data.decode("latin-1")
    fonts = {int(number): font for number, font in reversed(_FONT.findall(source))}
    groups: list[dict[str, int]] = [{}]
    warnings: set[str] = set()

    def mended(token: re.Match[str]) -> str:
        look, word = groups[-1], token["word"]
        if token[0] == "}" and look.get("margin") == len(groups):
            groups.pop()
            return r"]\par}"
        if word and re.fullmatch("(header|footer)[lrf]?", word) and len(groups) > 1:
            look["margin"] = len(groups)
            return f"{{[{word[:6].title()}: }}"
        if word in ("par", "pard") and "margin" in look:
            return "{ }"
        if token[0] in "{}":
            groups[-1:] = [look, dict(look)] if token[0] == "{" else [] if len(groups) > 1 else [look]
        elif word in ("plain", "nosupersub"):
            look |= dict.fromkeys(("super", "f", "v", "deleted", "revised") if word == "plain" else ("super",), 0)
        elif word:
            look[word] = int(token["value"] or 1)
        elif (text := token["text"]) and _NOT_TEXT.isdisjoint(look):
            edit = "del" if look.get("deleted") else "ins" if look.get("revised") else ""
            warnings.update([HIDDEN] if look.get("v") else [TRACKED] if edit and not redline else [])
            if look.get("v") or (edit == "del" and not redline):
                return "{}"
            font, raised = fonts.get(look.get("f", 0), ""), bool(look.get("super"))
            if raised or symbol_font(font):
                text = re.sub(_CHARACTER, lambda one: _shown(one, font, raised), text)
            return f"{{{shown(text, edit=edit)}}}" if edit and redline else text
        return token[0]

    source = _SYMBOL.sub(lambda field: _escaped(shown(chr(int(field[1]) & 0xFF), field[2])), source)
    source = _COMMENT.sub(r"{\\footnote {Comment: }", source)
    text = converted(_TOKEN.sub(mended, source).encode("latin-1"), "rtf", name)
    return from_markdown(re.sub(r"(?m)^(\[(?:Header|Footer):) *(.*?) *]$", r"\1 \2]", text), sorted(warnings))


def _shown(written: re.Match[str], font: str, raised: bool) -> str:
    character = chr(int(written[1]) & 0xFFFF) if written[1] else chr(int(written[2], 16)) if written[2] else written[0]
    return written[0] if (seen := shown(character, font, raised)) == character else _escaped(seen)


def _escaped(text: str) -> str:
    return "{\\uc0" + "".join(f"\\u{unit}" for unit in memoryview(text.encode("utf-16-le")).cast("h")) + "}"
