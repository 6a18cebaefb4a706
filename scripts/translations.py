"""Brings the catalogues up to date with the source, and lists what is left to do.

Run it as `.venv/bin/python scripts/translations.py`. docs/contributing.md says how to write a message.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, pofile
from babel.messages.extract import extract, extract_python

from skillseam.protocol.messages import has_words, placeholders
from skillseam.server.rendering.language import IN_A_SCRIPT, LANGUAGES, LOCALES, catalogue

SOURCE = LOCALES.parents[1]
NOT_FOR_A_PAGE = re.compile(r"^(cli|mcp_server)/|testing|doctor|^\w+/(diagnosis|serving)\.py")

_PYTHON = {"msg": None, "plural": (1, 2), "counted": (2,), "word": (2,)}
_PAGE = {"_": None, "_n": (1, 2)}
_PAGE_OPTIONS = {"extensions": "jinja2.ext.do", "silent": "false", "parse_template_string": True}
_SHOWN_CALLS = re.compile(
    r"SkillseamError|ErrorInfo|Problem|Ask|Progress|ToolStatus|.*\.(failure|progress)|.*warnings\.append"
)
_SHOWN_NAMES = {"message", "fix", "summary", "warning", "warnings"}
_PROSE = re.compile(r"[A-Za-z]{2,} [a-z]{2,}")


def modules() -> list[Path]:
    return [file for file in sorted(SOURCE.rglob("*.py")) if "bundled" not in file.relative_to(SOURCE).parts]


def extracted(language: str) -> Catalog:
    """Every template in the source, with the translation that it has now."""
    made = Catalog(language, project="skillseam", fuzzy=False, header_comment="")
    for file in modules():
        with file.open("rb") as source:
            for _, call, texts, _ in extract_python(source, _PYTHON, (), {}):
                texts = texts if isinstance(texts, tuple) else (texts,)
                first, *rest = ((*texts, None)[place - 1] for place in _PYTHON[call] or (1,))
                if first and call == "counted":
                    made.add((f"{{n:,}} {first}", f"{{n:,}} {first}s"))
                elif first and has_words(first):
                    made.add((first, *rest) if rest else first)
    for pattern, method in (("*.html", "jinja2.ext:babel_extract"), ("*.js", "javascript")):
        for file in sorted(LOCALES.parent.rglob(pattern)):
            with file.open("rb") as source:
                for _, text, _, _ in extract(method, source, _PAGE, options=_PAGE_OPTIONS):
                    made.add(
                        text[:2] if isinstance(text, tuple) else text, auto_comments=[IN_A_SCRIPT] * (pattern == "*.js")
                    )
    known = catalogue(language)
    made.creation_date, made.revision_date = known.creation_date, known.revision_date
    for entry in made:
        entry.flags.clear()
        if entry.id and (old := known.get(entry.id)) and old.pluralizable == entry.pluralizable:
            entry.string = old.string
    return made


def faults(made: Catalog) -> Iterator[str]:
    for entry in (entry for entry in made if entry.id):
        english = entry.id[1] if entry.pluralizable else entry.id
        optional = {"n"} if entry.pluralizable else set()
        for text in entry.string if isinstance(entry.string, tuple | list) else [entry.string]:
            if not text:
                yield f"Not translated: {english!r}"
            elif set(placeholders(text)) | optional != set(placeholders(english)) | optional:
                yield f"Other placeholders than its English: {english!r}"
            elif len(re.findall("`[^`]*`", text)) != len(re.findall("`[^`]*`", english)):
                yield f"Other commands than its English: {english!r}"


def unmarked(tree: ast.AST) -> Iterator[ast.expr]:
    """Prose that goes to an error, a summary, a warning, a question or progress without being a message."""
    for node in ast.walk(tree):
        match node:
            case ast.Call() if _SHOWN_CALLS.fullmatch(ast.unparse(node.func)):
                values = node.args + [one.value for one in node.keywords if one.arg == "text"]
            case ast.keyword(arg=name) | ast.Assign(targets=[ast.Name(id=name)]) if name in _SHOWN_NAMES:
                values = [node.value]
            case _:
                values = []
        for value in values:
            match value:
                case ast.IfExp() | ast.BinOp() | ast.BoolOp() | ast.List():
                    values += [part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr)]
                case ast.Constant(value=str(text)) if _PROSE.search(text):
                    yield value
                case ast.JoinedStr() if any(
                    _PROSE.search(p.value) for p in value.values if isinstance(p, ast.Constant)
                ):
                    yield value


def miscounted(tree: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="msg"), args=[first, *values]) if not isinstance(first, ast.Constant) or (
                values and len(values) != len(placeholders(first.value))
            ):
                yield node


def source_faults() -> Iterator[str]:
    for file in modules():
        name, tree = file.relative_to(SOURCE), ast.parse(file.read_bytes())
        yield from (
            f"{name}:{node.lineno}: msg takes a literal, and a value for each placeholder" for node in miscounted(tree)
        )
        if not NOT_FOR_A_PAGE.search(name.as_posix()):
            lines = file.read_text("utf-8").split("\n")
            found = (node.lineno for node in unmarked(tree) if "# not shown" not in lines[node.end_lineno - 1])
            yield from (f"{name}:{line}: not marked with msg" for line in found)


def write(made: Catalog) -> None:
    with (LOCALES / f"{made.locale}.po").open("wb") as file:
        pofile.write_po(file, made, width=0, no_location=True, sort_output=True)


def main() -> int:
    left = list(source_faults())
    for language in LANGUAGES.keys() - {"en"}:
        write(made := extracted(language))
        left += faults(made)
    print(*left, sep="\n")
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main())
