"""The simple commands that a line will probably run. What cannot be known stays as written."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skillseam.sandbox.bash.syntax import descend, parse, text_of, words_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_VALUE_LENGTH = 4096
_MAX_NESTING = 20


@dataclass(frozen=True)
class SimpleCommand:
    argv: list[str]
    input_text: str | None = None
    """A here-document or here-string."""
    input_file: str | None = None
    output_file: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that the line has set so far, and those set for this command. It holds until the next one is read."""


def simple_commands(line: str, variables: Mapping[str, str]) -> Iterator[SimpleCommand]:
    known, root = dict(variables), parse(line.encode(errors="replace"))
    for node in descend(root) if root else ():
        if node.type == "command":
            yield _command(node, known)
        elif node.type == "variable_assignment" and (value := node.child_by_field_name("value")):
            name, word = text_of(node.children[0]), _word(value, known)
            if "$" not in word or name not in known:
                known[name] = word[:_MAX_VALUE_LENGTH]


def _command(node: Node, known: dict[str, str]) -> SimpleCommand:
    words = words_of(node)
    streams: dict[str, str] = {}
    for redirect in _redirects(node):
        if redirect.type == "heredoc_redirect":
            streams["<<"] = "".join(text_of(part) for part in redirect.children if part.type == "heredoc_body")
            words += redirect.children_by_field_name("argument")
        elif redirect.type == "herestring_redirect":
            streams["<<"] = _word(redirect.children[-1], known)
        elif targets := redirect.children_by_field_name("destination"):
            # The grammar takes the arguments that follow a redirection for more destinations.
            streams[redirect.children[0].type] = _word(targets[0], known)
            words += targets[1:]
    argv = [_word(word, known) for word in words]
    assigned = (child for child in node.children if child.type == "variable_assignment")
    own = {text_of(one.children[0]): _word(one.children[-1], known) for one in assigned}
    return SimpleCommand(argv, streams.get("<<"), streams.get("<"), streams.get(">"), ChainMap(own, known))


def _redirects(command: Node) -> list[Node]:
    found, holder = command.children_by_field_name("redirect"), command
    # In `a && b > file` the grammar hangs the redirection on the whole list.
    while holder.parent and holder.parent.type in ("list", "pipeline") and holder.next_named_sibling is None:
        holder = holder.parent
    if holder.parent and holder.parent.type == "redirected_statement":
        found += holder.parent.children_by_field_name("redirect")
    return found + [inner for outer in found for inner in outer.children_by_field_name("redirect")]


def _word(node: Node, known: Mapping[str, str], depth: int = 0) -> str:
    text = text_of(node)
    if node.type in ("command_name", "concatenation") and depth < _MAX_NESTING:
        return "".join(_word(part, known, depth + 1) for part in node.children)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "word":
        return re.sub(r"\\(.)", r"\1", text)
    quoted = text[1:-1] if node.type == "string" else text
    return re.sub(
        r'\\([$`"\\])|\$(\w+)|\$\{(\w+)(?::?-[^}]*)?\}',
        lambda match: match[1] or known.get(match[2] or match[3], match[0]),
        quoted,
    )
