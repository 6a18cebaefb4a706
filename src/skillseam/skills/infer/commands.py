"""The commands in shell text. Those in documents are full of placeholders, which are masked before parsing."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.names import words
from skillseam.skills.markdown import INLINE_CODE, SHELLS

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_SHELL_TEXT = 60_000
_PLACEHOLDER = re.compile(r"<(?![<(])[^<>\n]{0,60}[^<>\s]>|\[[^\s\[\]$\"!][^\[\]\n\"]{0,80}\]|\{\{[^{}\n]*\}\}")
_PROMPT = re.compile(r"^\s*[$%❯] ")
_STARTS_AS_COMMAND = re.compile(r"\s*(?:[$%❯] )?(?:[A-Z_]+=\S+ +)*([\w${}<>~./\"-]+)(?: +(\S+))?")
_WRAPPERS = words("sudo env time nohup exec command timeout xargs nice caffeinate")
# Outside a block marked as shell, a line is taken for a command only if it starts in a familiar way.
_FAMILIAR = words(
    """python python3 node npx npm pnpm yarn bun bunx deno uv uvx pip pip3 pipx curl wget git gh docker brew apt apt-get
    sudo bash sh ffmpeg ffprobe pandoc soffice libreoffice cargo dotnet ruby php pwsh osascript kubectl"""
)


class Command(NamedTuple):
    words: tuple[str, ...]
    """Unquoted, from the program on."""
    number: int
    text: str
    line: Line | None = None
    """None in a script."""
    piped: bool = False
    """It only filters another command's output."""
    elevated: bool = False

    @property
    def program(self) -> str:
        return self.words[0]


def commands_in_text(lines: list[Line], files: Collection[str]) -> list[Command]:
    names = {path.rpartition("/")[2] for path in files}
    commands: list[Command] = []
    for (language, _, _), group in groupby(lines, lambda line: (line.language, line.section, line.lead)):
        block = list(group)
        if language is not None and language in SHELLS:
            prompted = [line for line in block if _PROMPT.match(line.text)]
            commands += _in_lines(_continued(block, prompted) if language == "console" and prompted else block)
        elif language in ("", "text"):
            commands += _in_lines(_continued(block, [line for line in block if _is_command(line.text, names)]))
        elif language is None:
            for line in block:
                spans = (
                    INLINE_CODE.findall(line.text) if "`" in line.text else [line.text] * line.text.startswith("    ")
                )
                for span in spans:
                    if " " in span.strip() and _is_command(span, names):
                        commands += [c._replace(number=line.number, text=line.text, line=line) for c in parse(span)]
    return commands


def _is_command(text: str, names: Collection[str]) -> bool:
    start = _STARTS_AS_COMMAND.match(text)
    if not start:
        return False
    has_flag = start[1][0].islower() and bool(re.search(r" --[a-z]", text))
    is_own = start[1].strip('"').rpartition("/")[2] in names and not start[1].endswith(".md") and "/" in start[1]
    return (start[1] in _FAMILIAR and bool(start[2])) or has_flag or is_own or bool(_PROMPT.match(text))


def _continued(block: list[Line], starts: list[Line]) -> list[Line]:
    """The starting lines, and those that a backslash joins to them."""
    numbers, kept = {line.number for line in starts}, list[Line]()
    for line in block:
        if line.number in numbers or (kept and kept[-1].number == line.number - 1 and kept[-1].text.endswith("\\")):
            kept.append(line)
    return kept


def _in_lines(block: list[Line]) -> Iterator[Command]:
    for command in parse("\n".join(_PROMPT.sub("", line.text) for line in block)) if block else ():
        line = block[min(command.number, len(block)) - 1]
        yield command._replace(number=line.number, text=line.text, line=line)


def parse(text: str) -> list[Command]:
    """The simple commands in order, without calls to functions that the text defines."""
    from tree_sitter import Parser, QueryCursor

    language, query = _grammar()
    text = text[:MAX_SHELL_TEXT]
    masked = _PLACEHOLDER.sub(lambda match: re.sub(r"[^\w./-]", "%", match[0]), text)
    found = QueryCursor(query).captures(Parser(language).parse(masked.encode() + b"\n").root_node)
    functions = {_text(node) for node in found.get("function", ())}
    lines, commands = text.split("\n"), []
    for node in sorted(found.get("command", ()), key=lambda node: node.start_byte):
        parts = [_text(child) for child in node.named_children if child.type not in ("variable_assignment", "comment")]
        elevated = parts[:1] == ["sudo"]
        while len(parts) > 1 and parts[0] in _WRAPPERS and parts[1] != "-v":
            parts = parts[1:]
            while len(parts) > 1 and re.match(r"-|\d|\w+=|\{\}", parts[0]):
                parts = parts[1:]
        if parts and parts[0] and parts[0] not in functions:
            row, before = node.start_point[0], node.prev_sibling
            piped = before is not None and before.type in ("|", "|&")
            commands.append(Command(tuple(parts), row + 1, lines[min(row, len(lines) - 1)], None, piped, elevated))
    return commands


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace").replace('"', "").strip("'")


@cache
def _grammar() -> tuple["Language", "Query"]:
    import tree_sitter_bash
    from tree_sitter import Language, Query

    language = Language(tree_sitter_bash.language())
    return language, Query(language, "(command) @command (function_definition name: (word) @function)")
