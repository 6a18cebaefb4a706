"""Before 3.11.5, as on Debian 12, `(?:a|bc)*+` may keep a part of a last round that fails. `(?>a|bc)*+` never does."""

import re
from pathlib import Path

import skillseam

POSSESSIVE = r"(?<!\()\)(?:[*+?]|\{[^ ()]*(?:\(\w+\))?[^ ()]*\})\+"
TOKEN = re.compile(rf"\\.|\[(?:\\.|[^\]\\])+\]|\(\?>|\(|{POSSESSIVE}|\)")


def has_unsafe_repeat(line):
    opened = []
    for token in TOKEN.findall(line):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")" and opened and opened.pop() != "(?>" and token != ")":
            return True
    return False


def test_a_group_that_is_repeated_possessively_is_atomic():
    assert all(map(has_unsafe_repeat, [r"(?:a\)|[(])*+", "(?>a)(b){2,}+", "(?:a){{{len(b)},}}+"]))
    sources = Path(skillseam.__file__).parent.rglob("*.py")
    assert [line for path in sources for line in path.read_text("utf-8").splitlines() if has_unsafe_repeat(line)] == []
