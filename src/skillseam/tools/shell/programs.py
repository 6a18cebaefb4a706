"""What one simple command really runs, behind interpreters and launchers."""

import re
from dataclasses import dataclass
from typing import Literal

from skillseam.sandbox.bash.exact import ExactCommand, Word

_INTERPRETER = re.compile(r"python[\d.]*|node|nodejs|bash|sh|zsh|ruby|perl|php|Rscript|tsx|ts-node|bun|deno|pwsh")
_LAUNCHER = re.compile(r"(uv|bun|deno) run|timeout [\d.]+[smh]?")
_HARMLESS_OPTIONS = re.compile(r"-[uBq]+|--|--quiet|--script|--no-project|--no-warnings|--enable-source-maps")
_PACKAGE_OPTIONS = ("-y", "--yes", "-q", "--quiet")
_OPTIONS_WITH_A_VALUE = ("-W", "-X", "--with", "--python", "--project", "--directory")


@dataclass(frozen=True)
class Target:
    word: Word
    kind: Literal["program", "script", "module", "package"]
    launchers: tuple[str, ...] = ()
    """The programs in front of it, such as `uv` and `python3`."""
    direct: bool = True
    """No option in front of it could load other code."""


def is_interpreter(name: str) -> bool:
    return bool(_INTERPRETER.fullmatch(name))


def target_of(step: ExactCommand) -> Target | None:
    """None for inline code, such as `python3 -c`."""
    words = list(step.words)
    launchers: list[str] = []
    direct = True
    kind: Literal["program", "script", "module", "package"] = "program"
    while words:
        word = words.pop(0)
        name, following = word.value or "", words[0].value if words else None
        if launchers and name.startswith("-"):
            if name == "-m" and words and launchers[-1].startswith("python"):
                return Target(words[0], "module", tuple(launchers), direct)
            if name in ("-", "-c", "--eval") or (name in ("-e", "-p") and not launchers[-1].endswith("sh")):
                return None
            direct &= bool(name in _PACKAGE_OPTIONS if kind == "package" else _HARMLESS_OPTIONS.fullmatch(name))
            if name in _OPTIONS_WITH_A_VALUE:
                del words[:1]
        elif kind != "script" and _LAUNCHER.fullmatch(f"{name} {following}"):
            launchers.append(name)
            del words[0]
        elif kind == "program" and name in ("npx", "uvx", "bunx"):
            launchers.append(name)
            kind = "package"
        elif kind != "script" and is_interpreter(name):
            launchers.append(name)
            kind = "script"
        else:
            runs_a_file = kind == "program" and ("/" in name or name.endswith((".py", ".sh", ".js", ".mjs", ".ts")))
            return Target(word, "script" if runs_a_file else kind, tuple(launchers), direct)
    return None
