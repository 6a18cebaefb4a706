"""What a shell line will use: its set-up steps, its programs, and the imports of the code that it runs."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from skillseam.packages.imports import node_imports, python_imports
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.packages import Ecosystem
from skillseam.packages.inside.steps import Step, parse_step
from skillseam.sandbox.bash.likely import SimpleCommand, simple_commands
from skillseam.seams.workspace import real_path

MAX_SOURCES = 200
MAX_TOTAL_CHARACTERS = 2_000_000
MAX_DEPTH = 12
_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".")
_NODES = ("node", "nodejs", "tsx", "ts-node", "bun")
_WRAPPERS = ("env", "exec", "time", "timeout", "nohup", "nice", "xargs", "stdbuf", "xvfb-run")
_NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".jsx", ".tsx")
_RUNNER_BY_SUFFIX = {".py": "python", ".sh": "sh"} | dict.fromkeys(_NODE_SUFFIXES, "node")


class FoundStep(NamedTuple):
    step: Step
    cwd: Path
    in_script: bool
    """It lies in a shell script, perhaps in a branch that will not be taken."""


@dataclass
class Usage:
    steps: list[FoundStep] = field(default_factory=list)
    programs: set[str] = field(default_factory=set)
    imports: set[tuple[Ecosystem, str]] = field(default_factory=set)
    scripts: set[str] = field(default_factory=set)
    """The skill's own, relative to its folder."""
    unseen: set[Ecosystem] = field(default_factory=set)
    """Code of these kinds runs, and cannot be read from here."""


def usage_of(line: str, cwd: Path | None, skill_folder: Path | None, tmp: Path | None = None) -> Usage:
    reader = _Reader(cwd, skill_folder, tmp)
    reader.shell(line, 0)
    return reader.usage


class _Reader:
    """Runs outside the sandbox, so it reads only what the command could: the workspace, the skill and its /tmp."""

    def __init__(self, cwd: Path | None, skill_folder: Path | None, tmp: Path | None) -> None:
        self.usage = Usage()
        self._skill = skill_folder.resolve() if skill_folder else None
        self._tmp = tmp
        self._roots = [root.resolve() for root in (cwd, skill_folder, tmp) if root]
        self._cwd = self._roots[0] if self._roots else Path(os.sep)
        self._written: dict[Path, str] = {}
        self._seen: set[Path] = set()
        self._open_scripts = 0
        self._characters = 0

    def shell(self, line: str, depth: int, script: Path | None = None) -> None:
        variables = {"PWD": str(self._cwd)} | ({"SKILL_DIR": str(self._skill)} if self._skill else {})
        variables |= {"TMPDIR": str(self._tmp)} if self._tmp else {}
        if script:
            line = re.sub(r'\$\((?:cd "?\$\()?dirname [^()]*\)(?:"? *&& *pwd\))?', lambda _: str(script.parent), line)
        for command in simple_commands(line, variables):
            self._command(command, command.argv, depth)

    def _command(self, command: SimpleCommand, argv: list[str], depth: int) -> None:
        if not argv or depth > MAX_DEPTH:
            return
        program, arguments = Path(argv[0]).name or argv[0], argv[1:]
        if "/" not in argv[0]:
            self.usage.programs.add(program)
        if program == "cd" and arguments:
            self._cwd = self._locate(arguments[-1])
        elif program in _WRAPPERS:
            start = next((n for n, word in enumerate(arguments) if not re.match(r"-|\d|\w+=", word)), len(arguments))
            assigned = dict(word.split("=", 1) for word in arguments[:start] if "=" in word)
            self._command(replace(command, variables={**command.variables, **assigned}), arguments[start:], depth + 1)
        elif step := parse_step(argv, lambda name: self._read(self._locate(name)), command.variables):
            self.usage.steps.append(FoundStep(step, self._cwd, self._open_scripts > 0))
            outer, self._cwd = self._cwd, self._locate(step.directory)
            self._command(command, step.then, depth + 1)
            self._cwd = outer
        elif re.fullmatch(r"python[\d.]*", program):
            self._python(command, arguments, depth)
        elif program in _NODES:
            self._node(command, arguments)
        elif program in _SHELLS:
            self._subshell(command, arguments, depth)
        elif "/" in argv[0]:
            self._executable(command, argv, depth)
        elif program in ("echo", "printf") and command.output_file:
            words = (word for word in arguments if word not in ("-e", "-n"))
            self._written[self._locate(command.output_file)] = " ".join(words).replace("\\n", "\n")
        elif command.input_text is not None and (name := command.output_file or (arguments or [""])[-1]):
            self._written[self._locate(name)] = command.input_text

    def _executable(self, command: SimpleCommand, argv: list[str], depth: int) -> None:
        path = self._locate(argv[0])
        first_line = (self._read(path) or "").partition("\n")[0]
        runner = first_line[2:].split() if first_line.startswith("#!") else [_RUNNER_BY_SUFFIX.get(path.suffix, "")]
        if any(runner):
            self._command(command, [*runner, *argv], depth + 1)

    def _subshell(self, command: SimpleCommand, arguments: list[str], depth: int) -> None:
        operand = next((word for word in arguments if not word.startswith("-")), command.input_file)
        outer = self._cwd
        if operand is None or any(re.fullmatch(r"-\w*c", word) for word in arguments[:2]):
            self.shell(operand or command.input_text or "", depth + 1)
        elif (source := self._open(path := self._locate(operand))) is not None:
            self._open_scripts += 1
            self.shell(source, depth + 1, path)
            self._open_scripts -= 1
        self._cwd = outer

    def _python(self, command: SimpleCommand, arguments: list[str], depth: int) -> None:
        rest = iter(arguments)
        for word in rest:
            if word in ("-V", "--version", "-h", "--help"):
                return None
            if word in ("-W", "-X"):
                next(rest, None)
            elif option := re.fullmatch(r"-[BEIOPSbdqsu]*([cm])(.*)", word, re.S):
                value = option[2] or next(rest, "")
                if value in ("pip", "uv", "pipx") and option[1] == "m":
                    return self._command(command, [value, *rest], depth + 1)
                return self._python_code(value if option[1] == "c" else f"import {value}.__main__", self._cwd)
            elif word == "-":
                break
            elif not word.startswith("-"):
                return self._script("pypi", word)
        return self._standard_input("pypi", command)

    def _node(self, command: SimpleCommand, arguments: list[str]) -> None:
        rest = iter(arguments)
        for word in rest:
            if word in ("-v", "--version", "-h", "--help"):
                return None
            if word in ("-e", "--eval", "-p", "--print", "-pe"):
                return self._node_code(next(rest, ""), self._cwd)
            if word in ("-r", "--require", "--import", "--loader"):
                self._node_code(f"require({next(rest, '')!r})", self._cwd)
            elif word == "-":
                break
            elif not word.startswith("-") and word != "run":
                return self._script("npm", word)
        return self._standard_input("npm", command)

    def _standard_input(self, ecosystem: Ecosystem, command: SimpleCommand) -> None:
        if command.input_file:
            self._script(ecosystem, command.input_file)
        elif command.input_text is None:
            self.usage.unseen.add(ecosystem)
        else:
            (self._python_code if ecosystem == "pypi" else self._node_code)(command.input_text, self._cwd)

    def _script(self, ecosystem: Ecosystem, name: str) -> None:
        path = self._locate(name)
        if path not in self._written and ("$" in name or not self._may_read(path)):
            self.usage.unseen.add(ecosystem)
        elif (source := self._open(path)) is not None:
            (self._python_code if ecosystem == "pypi" else self._node_code)(source, path.parent)

    def _python_code(self, source: str, folder: Path) -> None:
        # Scripts commonly put the skill's folder, or one of their parents, on the import path.
        own = [self._skill, self._skill / "scripts"] if self._skill else []
        pending = [(source, folder)]
        for code, here in pending:
            for name in python_imports(code):
                level, parts = len(name) - len(name.lstrip(".")), name.lstrip(".").split(".")
                bases = [here.joinpath(*[".."] * (level - 1))] if level else [here, folder, here.parent, *own]
                files = [file for base in bases for file in self._existing(_module_files(base, parts))]
                if not files and not level:
                    self.usage.imports.add(("pypi", name))
                pending += [(text, file.parent) for file in files if (text := self._open(file)) is not None]

    def _node_code(self, source: str, folder: Path) -> None:
        pending = [(source, folder)]
        for code, here in pending:
            for name in node_imports(code):
                if name.startswith("."):
                    stem = name.removesuffix(".js")
                    ways = [name, *(f"{stem}{index}{suffix}" for index in ("", "/index") for suffix in _NODE_SUFFIXES)]
                    files = self._existing(here / way for way in ways)[:1]
                    pending += [(text, file.parent) for file in files if (text := self._open(file)) is not None]
                elif not self._existing(up / "node_modules" / name / "package.json" for up in (here, *here.parents)):
                    self.usage.imports.add(("npm", name))

    def _locate(self, name: str) -> Path:
        """A relative name that the working folder lacks may be one of the skill's files."""
        path = _real(self._cwd / name)
        # The workspace or the skill may itself lie under the machine's /tmp.
        if self._tmp and Path(name).is_relative_to("/tmp") and not self._may_read(path):
            return _real(self._tmp / Path(name).relative_to("/tmp"))
        if self._skill and path not in self._written and not os.path.exists(path):  # noqa: PTH110
            own = _real(self._skill / name)
            return own if os.path.exists(own) else path  # noqa: PTH110
        return path

    def _existing(self, paths: Iterable[Path]) -> list[Path]:
        found = (_real(path) for path in paths if path in self._written or os.path.isfile(path))  # noqa: PTH113
        return [path for path in found if path in self._written or self._may_read(path)]

    def _may_read(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots)

    def _read(self, path: Path) -> str | None:
        if path in self._written:
            return self._written[path]
        text = read_text(path) if self._may_read(path) and self._characters < MAX_TOTAL_CHARACTERS else None
        self._characters += len(text or "")
        return text

    def _open(self, path: Path) -> str | None:
        """A source's text, the first time only."""
        if path in self._seen or len(self._seen) >= MAX_SOURCES:
            return None
        self._seen.add(path)
        if self._skill and path.is_relative_to(self._skill):
            self.usage.scripts.add(path.relative_to(self._skill).as_posix())
        return self._read(path)


def _real(path: Path) -> Path:
    """A name that a script spells may hold a NUL, which no path can."""
    return real_path(str(path).replace("\0", ""))


def _module_files(base: Path, parts: list[str]) -> list[Path]:
    stems = [base.joinpath(*parts[:length]) for length in range(1, len(parts) + 1)]
    return [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
