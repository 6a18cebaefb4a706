"""Splits the shell text of a document into simple commands, in one pass.

It is seldom valid shell, and the error recovery of the parser in `sandbox.bash` can take minutes on such text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.names import words

MAX_COMMANDS = 2000
MAX_DEPTH = 50
_BOTH = r"(?P<data>\$\(\([^\n]{0,200}?\)\)|\$\{[^{}\n]{0,200}\}|\\.)|(?P<open>\$\()|(?P<tick>`)|(?P<quote>\")"
_QUOTED = re.compile(rf'{_BOTH}|(?P<text>[^"$`\\]+|.)', re.S)
_UNQUOTED = re.compile(
    r"(?P<words>(?>[\w./:@%+,~*-]++(?:[ \t]++|(?=\n)|\Z))++)|(?P<end>\n|&&|\|\|?|;;?|&(?![<>]))"
    r"""|(?P<space>[ \t]+|\\[ \t]*\n)|(?P<literal>'[^']{0,20000}'|"[^"$`\\]*+")"""
    r"|(?P<text>[\w./:@%+,~*-]+(?![\w./:@%+,~*>-]))"
    r"|(?P<test>\[\[ [^\n]{0,500}? \]\]|\(\([^\n]{0,200}?\)\)|=\([^()]{0,2000}\))"
    r"|(?P<here><<-?[ \t]*['\"\\]?(?P<delimiter>[A-Za-z_]\w*)['\"]?)"
    r"|(?P<placeholder><(?![<(\s])[^<>\n]{0,60}[^<>\s]>|<\w>|\[[^\s\[\]$\"!][^\[\]\n\"]{0,80}\]|\{\{[^{}\n]{0,80}\}\})"
    rf"|{_BOTH}|(?P<comment>(?<![^\s;])#[^\n]*)|(?P<function>\(\))|(?P<group><?\()"
    r"|(?P<close>\))|(?P<redirect>[\d&]?(?:>>?|<{1,3})&?)|(?P<other>\w+|.)",
    re.S,
)
_KEYWORDS = words("if then else elif do while until ! { }")
_NOT_COMMANDS = words("for case select esac fi done in [ [[")
_WRAPPERS = words("sudo env time nohup exec command timeout xargs nice caffeinate")
_ASSIGNMENT = re.compile(r"\w+(?:\[[^\]]*\])?\+?=")
_WRAPPER_ARGUMENT = re.compile(r"-|\d|\w+=|\{\}")
_LINE_NUMBER = attrgetter("line.number")


@dataclass(slots=True, eq=False)
class Command:
    program: str
    words: tuple[str, ...]
    """Unquoted, from the program on."""
    line: Line
    """The one on which it starts."""
    piped: bool
    """It only filters another command's output."""
    elevated: bool


@dataclass(slots=True)
class _Level:
    """The command being read at one depth of `$(...)`."""

    closer: str = ""
    words: list[str] = field(default_factory=list)
    word: list[str] = field(default_factory=list)
    row: int = 0
    quoted: bool = False
    piped: bool = False
    redirecting: bool = False

    def end_word(self) -> None:
        if self.word:
            if not self.redirecting:
                self.words.append("".join(self.word))
            self.word, self.redirecting = [], False

    def end_command(self, commands: list[Command], functions: set[str], line_at: Callable[[int], Line]) -> None:
        self.end_word()
        parts, self.words, start = self.words, [], 0
        while start < len(parts) and (parts[start] in _KEYWORDS or _ASSIGNMENT.match(parts[start])):
            start += 1
        if start == len(parts):
            return
        elevated = parts[start] == "sudo"
        while start + 1 < len(parts) and parts[start] in _WRAPPERS and parts[start + 1] != "-v":
            start += 1
            while start + 1 < len(parts) and _WRAPPER_ARGUMENT.match(parts[start]):
                start += 1
        if parts[start] == "function":
            functions.update(parts[start + 1 : start + 2])
        elif parts[start] and parts[start] not in _NOT_COMMANDS:
            kept = tuple(parts[start : start + 100])
            commands.append(Command(kept[0], kept, line_at(self.row), self.piped, elevated))


def split_commands(text: str, line_at: Callable[[int], Line]) -> list[Command]:
    """In order, without calls to functions that the text defines. `line_at` counts the rows of `text` from 0."""
    commands: list[Command] = []
    functions: set[str] = set()
    levels, position, row, delimiter = [_Level()], 0, 0, ""
    while len(commands) < MAX_COMMANDS and (
        token := (_QUOTED if levels[-1].quoted else _UNQUOTED).match(text, position)
    ):
        level, kind, written, position = levels[-1], token.lastgroup, token[0], token.end()
        if not level.words and not level.word:
            level.row = row
        if kind == "words" and not level.word and not level.redirecting:
            level.words += written.split()
        elif kind == "words":
            first, *others = written.split()
            level.word.append(first)
            level.end_word()
            level.words += others
        elif kind in ("space", "comment"):
            level.end_word()
        elif kind == "quote":
            level.quoted = not level.quoted
            level.word.append("")
        elif kind == "end":
            level.end_command(commands, functions, line_at)
            level.piped = written == "|" or (level.piped and text[position - 2 : position] == "|\n")
            if written == "\n" and delimiter:
                end = re.compile(rf"^[ \t]*{delimiter}[ \t]*$|\Z", re.M).search(text, position)
                written, position, delimiter = text[position - 1 : end.end()], end.end(), ""  # type: ignore[union-attr]
        elif kind in ("close", "tick") and level.closer == written:
            levels.pop().end_command(commands, functions, line_at)
        elif kind in ("open", "tick", "group"):
            if len(levels) > MAX_DEPTH:
                break
            level.word.append("$()" if kind != "group" else "")
            levels.append(_Level("`" if kind == "tick" else ")"))
        elif kind == "close":  # It ends the patterns of a `case`, which `|` divides.
            level.words, level.word, level.piped = [], [], False
            while commands and commands[-1].line.number == line_at(row).number:
                commands.pop()
        elif kind == "function":
            level.end_word()
            functions.update(level.words[-1:])
            level.words = []
        elif kind in ("redirect", "here"):
            level.end_word()
            level.redirecting, delimiter = kind == "redirect", token["delimiter"] or delimiter
        else:
            level.word.append(written[1:-1] if kind == "literal" else "[[" if written.startswith("[[ ") else written)
        row += written.count("\n")
    for level in reversed(levels):
        level.end_command(commands, functions, line_at)
    return sorted([command for command in commands if command.program not in functions], key=_LINE_NUMBER)
