"""A shell line as bash reads it: its commands, their words, and whether that is all there is to it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.sandbox.bash.syntax import descend, parse, text_of, words_of
from skillseam.seams.workspace import MAX_PATH_CHARS

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_PARTS = 10_000
MAX_PLAIN_STEPS = 50
_JOINERS = frozenset({"program", "list", "pipeline", "redirected_statement", "command", "file_redirect", "comment"})
# Between two words the parser passes over more than bash does, such as a carriage return.
_GAP = re.compile(rb"|(?>\\\n)*+[ \t\n](?>[ \t\n]|\\\n)*+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[.*\])?\+?=")
_QUOTING = ("string", "heredoc_body")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")


@dataclass(frozen=True)
class Word:
    span: tuple[int, int]
    """In bytes."""
    text: str
    value: str | None
    """What the program receives, a pattern aside. None if that depends on running something."""

    @property
    def is_pattern(self) -> bool:
        return any(mark in _outside_quotes(self.text) for mark in "*?[")


@dataclass
class ExactCommand:
    """One simple command."""

    words: list[Word]
    assigned: dict[str, str | None]
    cwd: Path | None
    """None after a `cd` whose target is not known."""


@dataclass
class ShellLine:
    text: str
    steps: list[ExactCommand] = field(default_factory=list)
    """Nested ones too, in the order written."""
    redirects: list[Word] = field(default_factory=list)
    verbatim: list[tuple[int, int]] = field(default_factory=list)
    """The byte spans of single-quoted text and here-documents."""
    strings: list[tuple[int, int]] = field(default_factory=list)
    """The byte spans of plain text within double quotes."""
    unquoted: list[tuple[str, tuple[int, int]]] = field(default_factory=list)
    """Each variable that is expanded outside quotes, with its byte span."""
    plain: bool = True
    """Only simple commands with known words, joined by pipes, `;`, `&&` and `||`. Any doubt makes it false."""


def parse_line(text: str, cwd: Path, variables: Mapping[str, str]) -> ShellLine:
    """`variables` are those whose values are known."""
    source = text.encode()
    root = parse(source)
    if root is None or root.descendant_count > MAX_PARTS:
        too_long = msg("The command has over {n:,} words and signs.", MAX_PARTS)
        message = too_long if root else msg("The command is too tangled to read.")
        fix = msg("Save it as a script with file_write, and run that.")
        raise SkillseamError("tool", "invalid_input", message, fix)
    line = ShellLine(text, plain=not root.has_error)
    here: Path | None = cwd
    read_to = 0
    for node in descend(root):
        known = {**variables, "PWD": str(here)} if here else variables
        if not node.children:
            line.plain &= bool(_GAP.fullmatch(source, read_to, node.start_byte)) and node.type != ";;"
            read_to = node.end_byte
        if node.type in ("raw_string", "heredoc_body"):
            line.verbatim.append(node.byte_range)
        elif node.type == "string_content":
            line.strings.append(node.byte_range)
        elif node.type in ("simple_expansion", "expansion"):
            if (name := _VARIABLE.fullmatch(text_of(node))) and node.parent and node.parent.type not in _QUOTING:
                line.unquoted.append((name[1] or name[2], node.byte_range))
        elif node.type == "command":
            line.steps.append(step := _command(node, here, known))
            line.plain &= _is_plain(step, node, source)
            if step.words and step.words[0].value in ("cd", "pushd", "popd"):
                here = _after_cd(step)
        elif node.type == "file_redirect":
            targets = [_word(target, known) for target in node.children_by_field_name("destination")]
            line.redirects += targets
            line.plain &= len(targets) == 1 and targets[0].value is not None
        if node.type in ("program", "list", "pipeline", "redirected_statement"):
            line.plain &= all(child.type in _JOINERS for child in node.named_children)
    line.plain &= bool(_GAP.fullmatch(source, read_to)) and len(line.steps) <= MAX_PLAIN_STEPS
    return line


def _is_plain(step: ExactCommand, command: Node, source: bytes) -> bool:
    """All its words are known, and none is of a kind that the parser reads otherwise than bash."""
    parts = [child for child in command.children if child.type != "file_redirect"]
    gaps = (source[one.end_byte : other.start_byte] for one, other in pairwise(parts))
    program = step.words[0].text if step.words else ""
    return (
        None not in (*(word.value for word in step.words), *step.assigned.values())
        and len(step.words) + len(step.assigned) == len(parts)
        and all(name.isascii() and name.isidentifier() for name in step.assigned)  # `8=a` is a command.
        and not _ASSIGNMENT.match(program)  # It misses one after a joined line.
        and program != "coproc"  # It misses this keyword after a pipe.
        # It splits a few words that bash does not, such as `$A\b`, and joins a few lines.
        and all(gap and b"\n" not in gap.replace(b"\\\n", b"") for gap in gaps)
    )


def _command(command: Node, cwd: Path | None, variables: Mapping[str, str]) -> ExactCommand:
    assigned = {}
    for child in command.children:
        if child.type == "variable_assignment":
            value = child.child_by_field_name("value")
            assigned[text_of(child).partition("=")[0]] = _word(value, variables).value if value else ""
    return ExactCommand([_word(part, variables) for part in words_of(command)], assigned, cwd)


def _after_cd(step: ExactCommand) -> Path | None:
    target = step.words[1].value if len(step.words) == 2 and not step.words[1].is_pattern else None
    if not target or target.startswith("-") or not (step.cwd or Path(target).is_absolute()):
        return None
    folder = os.path.normpath((step.cwd or Path()) / target)
    return Path(folder) if len(folder) <= MAX_PATH_CHARS else None


def _word(node: Node, variables: Mapping[str, str]) -> Word:
    text = text_of(node)
    bare = _outside_quotes(text)
    braced = bare.partition("{")[2].rpartition("}")[0]
    expands = re.search(r"(^|[=:])~", bare) or "," in braced or ".." in braced
    return Word(node.byte_range, text, None if expands else _value(node, variables, quoted=False))


def _value(node: Node, variables: Mapping[str, str], *, quoted: bool) -> str | None:
    text = text_of(node)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "word" | "number" if not re.search(r"[$`\s]", re.sub(r"\\.", "", text)):
            return re.sub(r"\\(.)", r"\1", text)
        case "string" if not re.search(r"[$`]", re.sub(r"(?s)\\.", "", text)):
            return _unescaped(text[1:-1])
        case "string_content" if not re.search(r"[$`]", re.sub(r"(?s)\\.", "", text)):
            return _unescaped(text)
        case "simple_expansion" | "expansion" if name := _VARIABLE.fullmatch(text):
            value = variables.get(name[1] or name[2])
            return value if quoted or not re.search(r"[\s*?\[]", value or "") else None
        case "string" | "concatenation" | "command_name":
            in_quotes = node.type == "string"
            children = node.children[1:-1] if in_quotes else node.children
            parts = [_value(child, variables, quoted=in_quotes) for child in children]
            whole = "".join(map(text_of, node.children)) == text
            return "".join(filter(None, parts)) if whole and None not in parts else None
    return None


def _unescaped(text: str) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", text)


def _outside_quotes(text: str) -> str:
    return re.sub(r"""(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", text)
