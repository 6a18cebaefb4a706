"""What a shell line will use: its set-up steps, its programs, and the imports of the code that it runs."""

import os
import re
from collections import ChainMap
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from skillseam.packages.command_files import CommandFiles
from skillseam.packages.ecosystem import Ecosystem, Invocation
from skillseam.packages.ecosystems import ECOSYSTEMS, parse_step
from skillseam.packages.inside.dialect import SetupStep
from skillseam.packages.inside.project import OwnStep, Project
from skillseam.packages.programs import program_meant
from skillseam.packages.project import is_the_projects
from skillseam.sandbox.bash.likely import SimpleCommand, simple_commands
from skillseam.seams.workspace import real_path

MAX_DEPTH = 12
_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".")
_WRAPPERS = ("env", "exec", "time", "timeout", "nohup", "nice", "xargs", "stdbuf", "xvfb-run", "sudo")
_MADE_BY = {"uv init": "pyproject.toml", "uv venv": ".venv/pyvenv.cfg", "npm init": "package.json"}
_PROBED = re.compile(
    r"(?:\bcommand -v|\bwhich|\btype(?: -[pP])?|\bhash|\bfunction)\W{1,3}([\w.+-]+)|(?<![\w.-])([\w-]+) ?\(\) *\{", re.M
)


_WITH_A_FALLBACK = re.compile(r"\$\(([\w.+-]+) [^|()\n]{0,200}2> ?/dev/null *\|\| *echo\b")
_COMPLAINT = re.compile(r"(?im)^.{0,200}\berror\b.{0,200}\b(?:not found|not installed|is required)\b.{0,200}$")


class FoundStep(NamedTuple):
    step: SetupStep
    cwd: Path
    in_script: bool
    """It lies in a shell script, perhaps in a branch that will not be taken."""


@dataclass
class Usage:
    steps: list[FoundStep] = field(default_factory=list)
    own_steps: list[OwnStep] = field(default_factory=list)
    """Those of a bound project, which its real installers do."""
    programs: set[str] = field(default_factory=set)
    imports: set[tuple[str, str]] = field(default_factory=set)
    sure_imports: set[tuple[str, str]] = field(default_factory=set)
    """Those that the skill's own interpreter cannot do without."""
    probed: set[str] = field(default_factory=set)
    """Programs that the code looks for before it runs them, does without, or defines itself."""
    scripts: set[str] = field(default_factory=set)
    """The skill's own, relative to its folder."""
    unseen: set[str] = field(default_factory=set)
    """Code of these ecosystems runs, and cannot be read from here."""


def usage_of(
    line: str, cwd: Path | None, skill_folder: Path | None, tmp: Path | None = None, project: Project | None = None
) -> Usage:
    reader = _Reader(files := CommandFiles(cwd, skill_folder, tmp), project)
    reader.shell(line, 0)
    reader.usage.probed = {"".join(names) for text in (line, *files.sources) for names in _PROBED.findall(text)}
    # A script that complains of one's absence, or then installs it, has not looked in order to do without it.
    complaints = " ".join(found for text in files.sources for found in _COMPLAINT.findall(text)).lower()
    vital = reader.usage.probed.intersection(re.findall(r"[\w+-]+", complaints))
    vital |= reader.usage.probed & {choice.sign for found in reader.usage.steps for choice in found.step.choices}
    reader.usage.programs |= vital
    reader.usage.probed -= vital
    reader.usage.probed |= {name for text in files.sources for name in _WITH_A_FALLBACK.findall(text)} - vital
    if own := files.skill:
        reader.usage.scripts = {path.relative_to(own).as_posix() for path in files.opened if path.is_relative_to(own)}
    return reader.usage


class _Reader:
    def __init__(self, files: CommandFiles, project: Project | None) -> None:
        self.usage = Usage()
        self._files = files
        self._open_scripts = 0
        self._has_own_packages = False
        self._project, self._venv = project, ""

    def shell(self, line: str, depth: int, script: Path | None = None) -> None:
        folders = {"PWD": self._files.cwd, "SKILL_DIR": self._files.skill, "TMPDIR": self._files.tmp}
        variables = {name: str(path) for name, path in folders.items() if path}
        if script:
            line = re.sub(r'\$\((?:cd "?\$\()?dirname [^()]*\)(?:"? *&& *pwd\))?', lambda _: str(script.parent), line)
        for command in simple_commands(line, variables):
            self._command(command, command.argv, depth)

    def _command(self, command: SimpleCommand, argv: list[str], depth: int) -> None:
        argv = argv[1:] if argv[:1] == [""] else argv  # As `$SUDO` is, for root.
        if not argv or depth > MAX_DEPTH:
            return
        program, arguments = Path(argv[0]).name or argv[0], argv[1:]
        if name := program_meant(argv[0]) if "/" in argv[0] else program:
            self.usage.programs.add(name)
        # Its code may then import what no reading of ours finds.
        self._has_own_packages |= argv[-1].endswith("/activate") or "PYTHONPATH" in command.variables
        if argv[-1].endswith("/bin/activate") or re.search(r"/bin/(?:python|pip)[\d.]*$", argv[0]):
            self._venv = os.path.normpath(self._files.cwd / argv[-1 if argv[-1].endswith("/activate") else 0] / "../..")
        if self._is_the_projects(argv, command):
            return
        # A script that sets something up often takes the command to run after `--`.
        rest = arguments[arguments.index("--") + 1 :] if "--" in arguments else []
        if rest and any(one.invocation(rest[0], rest[1:]) for one in ECOSYSTEMS.values()):
            self._command(command, rest, depth + 1)
        if program == "cd" and arguments:
            self._files.cwd = self._files.locate(arguments[-1])
        elif program in _WRAPPERS:
            start = next((n for n, word in enumerate(arguments) if not re.match(r"-|\d|\w+=", word)), len(arguments))
            assigned = dict(word.split("=", 1) for word in arguments[:start] if "=" in word)
            self._command(replace(command, variables={**command.variables, **assigned}), arguments[start:], depth + 1)
        elif step := parse_step(argv, lambda name: self._files.read(self._files.locate(name)), command.variables):
            self.usage.steps.append(FoundStep(step, self._files.cwd, self._open_scripts > 0))
            outer, self._files.cwd = self._files.cwd, self._files.locate(step.directory)
            self._command(command, step.then, depth + 1)
            self._files.cwd = outer
        elif runs := [(one, run) for one in ECOSYSTEMS.values() if (run := one.invocation(program, arguments))]:
            self._interpreter(*runs[0], command, depth)
        elif program in _SHELLS:
            self._subshell(command, arguments, depth)
        elif "/" in argv[0]:
            self._executable(command, argv, depth)
        elif program in ("echo", "printf") and command.output_file:
            words = (word for word in arguments if word not in ("-e", "-n"))
            self._files.written[self._files.locate(command.output_file)] = " ".join(words).replace("\\n", "\n")
        elif command.input_text is not None and (name := command.output_file or (arguments or [""])[-1]):
            self._files.written[self._files.locate(name)] = command.input_text

    def _is_the_projects(self, argv: list[str], command: SimpleCommand) -> bool:
        files, cwd = self._files, self._files.cwd
        if made := _MADE_BY.get(" ".join(argv[:2])):
            files.written.setdefault(cwd / made, "")
        if not (self._project and (own := self._project.step_of(argv, cwd, self._venv, self._read))):
            return False
        self.usage.own_steps.append(own)
        # The project's installer still needs the Python that the project asks for.
        if (step := parse_step(argv, lambda name: self._read(str(cwd / name)), command.variables)) and step.python:
            self.usage.steps.append(FoundStep(SetupStep(step.ecosystem, python=step.python), cwd, False))
        return True

    def _read(self, name: str) -> str | None:
        return self._files.read(real_path(name.replace("\0", "")))

    def _executable(self, command: SimpleCommand, argv: list[str], depth: int) -> None:
        path = self._files.locate(argv[0])
        first_line = (self._files.read(path) or "").partition("\n")[0]
        known = ChainMap({".sh": "sh"}, *(dict(one.interpreter_by_suffix) for one in ECOSYSTEMS.values()))
        runner = first_line[2:].split() if first_line.startswith("#!") else [known.get(path.suffix, "")]
        if any(runner):
            self._command(command, [*runner, *argv], depth + 1)

    def _subshell(self, command: SimpleCommand, arguments: list[str], depth: int) -> None:
        operand = next((word for word in arguments if not word.startswith("-")), command.input_file)
        outer = self._files.cwd
        if operand is None or any(re.fullmatch(r"-\w*c", word) for word in arguments[:2]):
            self.shell(operand or command.input_text or "", depth + 1)
        elif (source := self._files.open(path := self._files.locate(operand))) is not None:
            self._open_scripts += 1
            self.shell(source, depth + 1, path)
            self._open_scripts -= 1
        self._files.cwd = outer

    def _interpreter(self, ecosystem: Ecosystem, run: Invocation, command: SimpleCommand, depth: int) -> None:
        self._command(command, run.command, depth + 1)
        files, script = self._files, (command.input_file or "-") if run.script == "-" else run.script
        sources = [(code, files.cwd) for code in run.code]
        if script == "-" and command.input_text is not None:
            sources.append((command.input_text, files.cwd))
        elif script:
            path = files.locate(script)
            if script == "-" or (path not in files.written and ("$" in script or not files.may_read(path))):
                self.usage.unseen.add(ecosystem.name)
            elif (source := files.open(path)) is not None:
                sources.append((source, path.parent))
        found = [one for source in sources for one in ecosystem.imports(*source, files)]
        if self._project:
            found = [one for one in found if not is_the_projects(self._project, ecosystem, one.module)]
        self.usage.imports |= {(ecosystem.name, one.module) for one in found}
        if not (self._has_own_packages or re.search(r"/bin/(?:python|node)[\d.]*$", command.argv[0])):
            self.usage.sure_imports |= {(ecosystem.name, one.module) for one in found if one.is_sure}
