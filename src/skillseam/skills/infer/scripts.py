"""A skill's scripts, read as text and never imported.

Patterns stand in for each language's parser: they also read fragments, and syntax newer than our own interpreter.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from skillseam.packages.ecosystems.pypi_names import distribution_of
from skillseam.protocol.capability import Evidence
from skillseam.skills.infer.installs import Install, installs_in
from skillseam.skills.infer.lines import cite, plain_line
from skillseam.skills.infer.shell import Command, split_commands

MAX_SCRIPTS = 200
MAX_SCRIPT_TEXT = 200_000
MAX_TEXT_IN_ALL = 2_000_000
INTERPRETERS: dict[str, tuple[str, ...]] = {
    ".py": ("python3",),
    **dict.fromkeys((".sh", ".bash"), ("bash",)),
    ".zsh": ("zsh",),
    **dict.fromkeys((".js", ".mjs", ".cjs"), ("node",)),
    **dict.fromkeys((".ts", ".mts"), ("npx", "-y", "tsx")),
    ".rb": ("ruby",),
    ".pl": ("perl",),
    ".php": ("php",),
    ".ps1": ("pwsh", "-File"),
    ".R": ("Rscript",),
    ".swift": ("swift",),
    **dict.fromkeys((".applescript", ".scpt"), ("osascript",)),
}
_LANGUAGES = {"python3": "python", "bash": "shell", "sh": "shell", "zsh": "shell"}
_LANGUAGES |= dict.fromkeys(("node", "npx", "bun", "deno"), "javascript")
_SHEBANG = re.compile(r"#!.*?\b(python|uv|bash|zsh|sh|node|bun|ruby|perl|php)")
# Code for the user's project, or for the skill's author.
NOT_RUN = re.compile(
    r"(^|/)(\.[^/]+|tests?|__tests__|examples?|samples?|templates?|assets|references?|docs?|fixtures|evals?|vendor"
    r"|static|public)/|(^|/)test_[^/]*$|[._-](test|spec|d|min|config)\.\w+$"
)
# An unclosed one runs to the line's end, or it would be read again from each quote within it.
_STRING = r""""(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?"""
_COMMENT_OR_STRING = {
    "python": re.compile(rf'''#.*|"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|{_STRING}'''),
    "javascript": re.compile(rf"//(?<![:\\]//).*|/\*[\s\S]*?(?:\*/|\Z)|`[^`]*`|{_STRING}"),
}
_PYTHON_IMPORT = re.compile(r"^([ \t]*)(try: *)?(?:from +([\w.]+) +import +\(?([\w, ]*)|import +([\w., ]+))", re.M)
_NODE_IMPORT = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*+\(?\s*+["']([@\w./:^~-]+)["']""")
_GIVES_UP = re.compile(r"\b(raise|exit|quit|return|install|die|fail)")
_CONNECTS = re.compile(r"requests\.|httpx|aiohttp|urllib\.request|http\.client|axios|fetch\(|curl |wget ")
# A file's name within a sentence is advice to the reader, and not a call.
_FILE_NAME = re.compile(r"""[/"']([\w-]+\.(?:py|sh|js|mjs|cjs|ts))\b""")


class Import(NamedTuple):
    module: str
    number: int
    optional: bool = False
    """The script goes on without it."""


@dataclass(eq=False)
class Script:
    path: str
    interpreter: tuple[str, ...]
    text: str
    uses: set[str] = field(default_factory=set)
    """The skill's other scripts that this one imports or starts."""
    used_by: tuple[str, ...] = ()
    """Itself, and every script that reaches it through imports or calls."""
    imported: bool = False
    foreign_imports: list[Import] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.language = _LANGUAGES.get(self.interpreter[0], self.interpreter[0])
        self.name = posixpath.basename(self.path)
        self.stem = posixpath.splitext(self.name)[0]

    @cached_property
    def code(self) -> str:
        """The text without comments and docstrings, line for line."""
        return without_comments(self.text, self.language)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def commands(self) -> list[Command]:
        return split_commands(self.text, partial(plain_line, self.lines)) if self.language == "shell" else []

    @cached_property
    def installs(self) -> list[tuple[int, Install]]:
        """What it installs, or tells its user to, by line."""
        lines = list(self.lines) if "install" in self.text or "--with" in self.text else []
        for index in reversed(range(len(lines) - 1)):
            if lines[index].endswith("\\"):
                lines[index : index + 2] = f"{lines[index][:-1].rstrip()} {lines[index + 1].strip()}"[:500], ""
        return [(number, install) for number, text in enumerate(lines, 1) for install in installs_in(text[:500])]

    @cached_property
    def connects(self) -> re.Match[str] | None:
        """Where in `code` it first uses the network."""
        return _CONNECTS.search(self.code)

    def cite(self, number: int, word: str = "") -> Evidence:
        return cite(self.path, number, self.lines[number - 1], word)

    def number_at(self, offset: int) -> int:
        """The line of an offset into `code`."""
        return self.code.count("\n", 0, offset) + 1


def without_comments(text: str, language: str) -> str:
    def blank(match: re.Match[str]) -> str:
        is_dropped = match[0].startswith(("#", "/", '"""', "'''")) or "\n" in match[0]
        return "\n" * match[0].count("\n") if is_dropped else match[0]

    pattern = _COMMENT_OR_STRING.get(language)
    return pattern.sub(blank, text) if pattern else re.sub(r"(?m)^[ \t]*#.*", "", text)


def imports_in(code: str, language: str) -> Iterator[Import]:
    """For `from a import b` it gives `a.b`, since `b` may be a module."""
    number, position = 1, 0
    for match in (_PYTHON_IMPORT if language == "python" else _NODE_IMPORT).finditer(code):
        number, position = number + code.count("\n", position, match.start()), match.start()
        if language != "python":
            if not re.search(r"import type\b[^;\n]*$", code[max(0, position - 200) : position]):
                yield Import(match[1], number)
            continue
        optional = bool(match[1] or match[2]) and _is_dispensable(code, match)
        for name in (match[5] or match[4]).split(",")[:20]:
            name = (name.split() or [""])[0]
            if module := f"{match[3].removesuffix('.')}.{name}".removesuffix(".") if match[3] else name:
                yield Import(module, number, optional)


def _is_dispensable(code: str, match: re.Match[str]) -> bool:
    """Only for the type checker, in a fallback, or in a `try` whose handler carries on."""
    indent = len(match[1]) + bool(match[2])
    before = code[max(0, match.start() - 2000) : match.start()].split("\n")
    outer = (line for line in reversed(before) if line.strip() and len(line) - len(line.lstrip()) < indent)
    opener = "try" if match[2] else next(outer, "").strip()
    if opener.startswith("except"):
        return "install" not in "".join(before[-4:])
    if not opener.startswith("try"):
        return "TYPE_CHECKING" in opener
    handler = re.search(
        r"\n([ \t]*)except\b.*(?:\n(?:\1[ \t].*|[ \t]*$))*", code[match.end() : match.end() + 3000], re.M
    )
    return handler is not None and not _GIVES_UP.search(handler[0])


def read_scripts(files: Collection[str], read: Callable[[str], str]) -> dict[str, Script]:
    scripts: dict[str, Script] = {}
    budget = MAX_TEXT_IN_ALL
    for path in sorted(files, key=lambda path: (not path.startswith("scripts/"), path.count("/"))):
        suffix = posixpath.splitext(path)[1]
        if len(scripts) == MAX_SCRIPTS or (suffix and suffix not in INTERPRETERS) or NOT_RUN.search(path):
            continue
        if budget <= 0:
            break
        text = read(path)[:MAX_SCRIPT_TEXT]
        budget -= len(text)
        shebang = _SHEBANG.match(text[:100])
        if shebang and (not suffix or shebang[1] in ("bun", "zsh")):
            scripts[path] = Script(path, ("python3" if shebang[1] in ("python", "uv") else shebang[1],), text)
        elif suffix:
            scripts[path] = Script(path, INTERPRETERS[suffix], text)
    _link(scripts, files)
    direct = {path: {script.path for script in scripts.values() if path in script.uses} for path in scripts}
    for path, script in scripts.items():
        found, new = set[str](), {path}
        while new:
            found |= new
            new = {user for used in new for user in direct[used]} - found
        script.used_by = tuple(sorted(found))
    return scripts


def _link(scripts: dict[str, Script], files: Collection[str]) -> None:
    """Tell each script's imports of its neighbours from those of packages."""
    modules: dict[str, list[str]] = {}
    for path in (path for path in files if path.endswith(".py")):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                modules.setdefault(".".join(parts[start:end]), []).extend([path] * (end == len(parts)))
    by_name = {script.name: path for path, script in scripts.items()}
    for script in scripts.values():
        for found in imports_in(script.code, script.language) if script.language in _COMMENT_OR_STRING else ():
            own = (_own_modules if script.language == "python" else _own_files)(found.module, script.path, modules)
            if own is None:
                script.foreign_imports.append(found)
            for path in (path for path in own or () if path in scripts and path != script.path):
                script.uses.add(path)
                scripts[path].imported = True
        if len(scripts) > 1:
            script.uses |= {by_name[name] for name in _FILE_NAME.findall(script.code) if name in by_name} - {
                script.path
            }


def _own_modules(module: str, importer: str, modules: dict[str, list[str]]) -> list[str] | None:
    parts = module.lstrip(".").split(".")
    if not module.startswith("."):
        paths = modules.get(parts[0])
        if paths and distribution_of(module):  # A namesake counts only where a plain import finds it.
            near = ("", "scripts", posixpath.dirname(importer))
            paths = [path for path in paths if posixpath.dirname(path.removesuffix("/__init__.py")) in near] or None
        # scripts/yaml.py that imports yaml means the package.
        if paths is None or paths == [importer]:
            return None
    return [path for end in range(len(parts)) for path in modules.get(".".join(parts[: end + 1]), ())]


def _own_files(module: str, importer: str, modules: dict[str, list[str]]) -> list[str] | None:
    if not module.startswith((".", "/")):
        return None
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
    stem = re.sub(r"\.[cm]?[jt]s$", "", path)
    return [f"{stem}{index}{suffix}" for index in ("", "/index") for suffix in (".js", ".mjs", ".cjs", ".ts", ".mts")]
