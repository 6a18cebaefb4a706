"""Tells a path in /tmp from the same letters in a command's data, for a sandbox that has to rewrite such paths.

A pattern, a message and the text of a file stay as written: a path that is missed fails aloud,
but data that is changed gives a wrong result without a word.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from skillseam.sandbox.bash.syntax import parse, text_of, words_of
from skillseam.tools.shell.programs import is_interpreter

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_NESTING = 4
_TMP = re.compile(rb"""(?:(?<![\w.~/)}*\]$-])(?<![\w)}/]["'])|(?<=file://)|(?<=\s-\w)|(?<=\W[fr]["']))/tmp(?![\w.-])""")
_BEFORE_A_PATH = re.compile(rb"""["']?(?:-\w|(?:\S*[=:,])?["']?(?:@|file://)?)""")
_SHELLS = ("sh", "bash", "zsh", "dash")
_PRINTERS = ("echo", "printf", "tr")
_WRAPPERS = ("xargs", "env", "time", "timeout", "nice", "nohup", "git", "-exec", "-execdir")
# Their first operand is a pattern or a program. By each, the options whose value is not that operand.
_MATCHERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "zgrep"), ("-A", "-B", "-C", "-m")),
    **dict.fromkeys(("awk", "gawk", "mawk"), ("-F", "-v")),
    "rg": ("-A", "-B", "-C", "-m", "-g", "-t", "-r"),
    "sed": (),
    "jq": ("--indent",),
}
_TAKES_A_PATTERN = re.compile(r"-[a-zA-Z]*e|--(regexp|expression)")
_TAKES_TEXT = re.compile(r"--?(m|am|message|text|title|query|pattern|grep|data(-raw)?)")
_TEXT_BEFORE = re.compile(
    rb"(?:[=!]=|\b(?:in|print|log|write|(?:starts|ends)[wW]ith|count|replace(?:All)?|r?find|index(?:Of)?|includes"
    rb"""|contains|r?split|partition|removeprefix|search|(?:full)?match|findall|sub|compile)\s*\([^()]*)\s*\w?\\?["']$"""
)
_TEXT_AFTER = re.compile(rb"""[^"'\n]*["']\s*(?:[=!]=|(?:not )?in\b)""")


def tmp_paths_in(source: bytes, depth: int = 0) -> Iterator[int]:
    """The byte offset of each /tmp that starts a path."""
    root = parse(source) if depth < MAX_NESTING else None
    scripts: set[Node] = set()
    for at in (found.start() for found in _TMP.finditer(source)):
        if not (root and (word := _word_at(root, at)) and word.parent):
            continue
        before = _words_before(word)
        if (runner := _runs_as_code(word, before)) in _SHELLS:
            scripts.add(word)
        elif _is_path_in_code(source, at) if runner else _is_path(word, before, source[word.start_byte : at]):
            yield at
    for script in scripts:
        quote = script.type != "heredoc_body"
        start = script.start_byte + quote
        yield from (start + at for at in tmp_paths_in(source[start : script.end_byte - quote], depth + 1))


def tmp_paths_in_code(source: bytes) -> Iterator[int]:
    """Likewise for a program in another language than the shell's."""
    return (found.start() for found in _TMP.finditer(source) if _is_path_in_code(source, found.start()))


def _word_at(root: Node, at: int) -> Node | None:
    node = root.descendant_for_byte_range(at, at + 1)
    while node and node.parent and node.parent.type in ("string", "concatenation", "command_name", "heredoc_body"):
        node = node.parent
    return node


def _words_before(word: Node) -> list[str]:
    """Those of its own command; for a here-document or a here-string, all those of the command that reads it."""
    holder = word.parent
    if holder and holder.type in ("heredoc_redirect", "herestring_redirect"):
        holder = holder.parent
        while holder and holder.type in ("redirected_statement", "list", "pipeline"):
            holder = holder.named_children[0 if holder.type == "redirected_statement" else -1]
    if not (holder and holder.type == "command"):
        return []
    return [text_of(other) for other in words_of(holder) if other.start_byte < word.start_byte]


def _is_input(word: Node) -> bool:
    return word.type == "heredoc_body" or bool(word.parent and word.parent.type == "herestring_redirect")


def _runs_as_code(word: Node, before: list[str]) -> str | None:
    """The shell or interpreter whose inline program this is."""
    for place, name in enumerate(PurePosixPath(other).name for other in before):
        if not (is_interpreter(name) or name in _SHELLS):
            continue
        options = before[place + 1 :]
        if _is_input(word):
            return name if "-" in options or all(option.startswith("-") for option in options) else None
        return name if options and re.fullmatch(r"-\w*[cep]|--eval", options[-1]) and options[0][0] == "-" else None
    return None


def _is_path_in_code(source: bytes, at: int) -> bool:
    """A string that is a path below /tmp, and is not compared, searched for or written out."""
    before = source[max(at - 200, 0) : at].removesuffix(b"file://")
    if not (before.endswith((b'"', b"'")) and re.match(rb"/tmp/[^\s\"'\\]", source[at : at + 6])):
        return False
    return not (_TEXT_BEFORE.search(before) or _TEXT_AFTER.match(source, at))


def _is_path(word: Node, before: list[str], prefix: bytes) -> bool:
    text, holder = text_of(word), word.parent
    if _is_input(word) or not holder or holder.type in ("case_item", "binary_expression", "expansion"):
        return False
    if word.type in ("comment", "regex") or not _BEFORE_A_PATH.fullmatch(prefix) or text[len(prefix) + 4 :][:1] == " ":
        return False
    if not before:
        return True
    if _TAKES_TEXT.fullmatch(before[-1]) or _TAKES_TEXT.fullmatch(text.partition("=")[0]):
        return False
    names = [PurePosixPath(other).name for other in before]
    is_wrapped = any(name in _WRAPPERS for name in names)
    place = next((n for n, name in enumerate(names) if name in (*_MATCHERS, *_PRINTERS) and is_wrapped), 0)
    program, arguments = names[place], before[place + 1 :]
    if program in _PRINTERS:
        return word.type == "word" and bool(re.search(r"[*?]", text))  # The shell lists the files first.
    return program not in _MATCHERS or (not text.startswith("-") and _is_a_matchers_file(program, arguments))


def _is_a_matchers_file(program: str, arguments: list[str]) -> bool:
    previous = arguments[-1] if arguments else ""
    if previous in _MATCHERS[program] or (program != "jq" and _TAKES_A_PATTERN.fullmatch(previous)):
        return False
    if "--arg" in arguments[-2:]:
        return False
    pairs = zip(["", *arguments], arguments, strict=False)
    has_pattern = any(not word.startswith("-") and option not in _MATCHERS[program] for option, word in pairs)
    return has_pattern or previous == "-f" or any(word.startswith(("--regexp=", "--expression=")) for word in arguments)
