"""Whether a command is the skill's own, and so may hold the skill's keys."""

import glob
import os
import re
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from pathlib import Path

from skillseam.protocol.capability import Capability
from skillseam.sandbox.bash.exact import ExactCommand, ShellLine, Word
from skillseam.seams.context import Workspace
from skillseam.seams.workspace import KEY_FILES, real_path
from skillseam.skills.infer.known_programs import INSTALLABLE, KNOWN
from skillseam.tools.shell.access import PYTHON_STARTUP
from skillseam.tools.shell.programs import Target, is_interpreter, target_of

MAX_MATCHES = 10_000

_GLUE = re.compile(r"cd|pwd|echo|true|mkdir|ls|cat|head|tail|wc|cut|tr|sort|uniq|grep|tee|jq|sleep")
# Options and jq words that run a program, read their orders from a file, or reach the environment.
_RISKY_ARGUMENTS = {
    "jq": re.compile(r"(?<![.\w])(env|ENV|import|include)\b|^-\w*[fL]|^--(from|lib|run)"),
    "sort": re.compile(r"^--(co|fi)"),
    "grep": re.compile(r"^-\w*[rRd]|^--(rec|de|di)"),
}
# A skill that lists one of these has not vouched for it: it does whatever its arguments or the workspace say.
_GENERAL = re.compile(
    r"env|printenv|set|eval|exec|command|source|sudo|xargs|find|make|time|timeout|nohup|nice|watch|[gm]?awk|sed|yq"
    r"|git|curl|wget|ssh|tar|cp|dd|base64|sqlite3|tmux|docker|go|cargo|java|uv|uvx|pip3?|pipx|npm|npx|pnpm|yarn|bunx"
)
_LOADER_VARIABLE = re.compile(r".*PATH|(LD|DYLD|PYTHON|NODE|BASH|PERL|RUBY|UV|NPM).*|ENV|HOME|SKILL_DIR", re.IGNORECASE)
# Launchers load code and settings from these, in the working folder or above it.
_PYTHON_PROJECT = ("pyproject.toml", "uv.toml", ".venv", ".python-version")
_NODE_PROJECT = ("node_modules", "package.json", ".npmrc", "bunfig.toml", "tsconfig.json", "deno.json", "deno.jsonc")
_PROJECT_FILES = dict.fromkeys(("uv", "uvx"), _PYTHON_PROJECT) | dict.fromkeys(
    ("npx", "bunx", "bun", "deno", "tsx", "ts-node"), _NODE_PROJECT
)


class SkillCommand:
    """One line, judged against one skill."""

    def __init__(self, line: ShellLine, skill: Capability, workspace: Workspace, *, protected: bool = True) -> None:
        """`protected` says that a skill's folder inside the workspace is read-only to commands."""
        self._line, self._skill = line, skill
        self._folder = real_path(skill.path) if skill.path else None
        self._root, self._tmp = real_path(workspace.root), real_path(workspace.tmp)
        self._key_files = [real_path(folder) / KEY_FILES for folder in (workspace.private, workspace.state) if folder]
        # One that is listed only so that it can be installed has not been vouched for.
        asides = {need.name for need in skill.needs_of("program") if need.optional and not need.declared}
        self._programs = {*skill.requires_runtime, *(self._listed("program") - (asides & INSTALLABLE - KNOWN))}
        self._words = [word for step in line.steps for word in step.words] + line.redirects
        # A `cd` may fail or be skipped, so any of these may be the working folder of any step.
        self._places = {self._root, *(step.cwd for step in line.steps if step.cwd)}
        self._in_workspace = self._folder is not None and self._folder.is_relative_to(self._root)
        holds_workspace = self._folder is not None and self._root.is_relative_to(self._folder)
        self._code_is_writable = holds_workspace or (self._in_workspace and not protected)

    @property
    def runs_own_code(self) -> bool:
        """It runs one of the skill's scripts or programs, alone or inside other code."""
        if any(self._is_own(step) for step in self._line.steps):
            return True
        return not all(map(_is_glue, self._line.steps)) and self._wraps_a_script()

    @property
    def uses_skill(self) -> bool:
        """As `runs_own_code`, or it runs a general program that the skill lists, such as curl."""
        names = [step.words[0].value or "" for step in self._line.steps if step.words and not _is_glue(step)]
        return self.runs_own_code or any(name in self._programs and not is_interpreter(name) for name in names)

    @property
    def only_own_code(self) -> bool:
        """It is made of the skill's scripts and programs, and of glue that cannot reach their keys."""
        return (
            self._line.plain
            and not self._code_is_writable
            and any(map(self._is_own, self._line.steps))
            and all(map(self._is_safe, self._line.steps))
            and not any(map(self._may_name_a_process, self._words))
        )

    def only_requests(self, is_request: Callable[[ExactCommand], bool], keys: Collection[str]) -> bool:
        """It is made of such requests with a curl that the skill lists, and of glue that sees only their replies."""
        line, others = self._line, [step for step in self._line.steps if not is_request(step)]
        glue = [word for step in others for word in step.words]
        return (
            line.plain
            and "curl" in self._programs
            and len(others) < len(line.steps)
            # curl's own complaints may quote a key, which glue could disguise before it is masked.
            and "|&" not in line.text
            and all(word.value == "/dev/null" for word in line.redirects)
            and all(_is_glue(step) and self._is_safe(step) and not step.assigned for step in others)
            and not any(self._may_name_a_process(word) or key in (word.value or "") for word in glue for key in keys)
        )

    def mentions(self, name: str) -> bool:
        pattern = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        return any(pattern.search(text) for text in (self._line.text, *(word.value or "" for word in self._words)))

    def first_listed_program(self) -> str | None:
        """One of the skill's programs that the line is sure to run, with no earlier step that could install it."""
        step = next((step for step in self._line.steps if not _is_glue(step)), None)
        certain = self._line.plain and "||" not in self._line.text
        name = step.words[0].value if certain and step and step.words and not step.assigned else None
        return name if name in self._programs else None

    def missing_scripts(self) -> list[str]:
        """Scripts that the line runs from the skill's folder, or that the skill names, and that are not there."""
        missing = []
        for step in self._line.steps[:1] if not self._line.plain else self._line.steps:
            target = target_of(step)
            if target and target.kind == "script" and (path := _path(target.word, step.cwd)) and self._folder:
                if path.is_relative_to(self._folder) and not os.path.lexists(path):
                    missing.append(path.relative_to(self._folder).as_posix())
                elif step is self._line.steps[0] and not os.path.lexists(path):
                    missing += self._listed("script") & {os.path.normpath(target.word.value or "")}
        return missing

    def _listed(self, kind: str) -> set[str]:
        return {name for need in self._skill.needs if need.kind.endswith(kind) for name in need.names}

    def _is_own(self, step: ExactCommand) -> bool:
        target = target_of(step)
        if not target or not (name := target.word.value) or target.word.is_pattern:
            return False
        if target.kind == "script":
            return self._is_bundled(_path(target.word, step.cwd))
        if target.kind == "module":
            files = [f"{name.replace('.', '/')}{end}" for end in (".py", "/__main__.py")]
            places = filter(None, (step.cwd, self._folder))
            own = any(self._is_bundled(real_path(place / file)) for place in places for file in files)
            return own or name.replace("_", "-") in self._listed("python_package") - {"pip"}
        if target.kind == "package":
            name = re.sub(r"(?<=.)@(latest|\d[\w.-]*)$", "", name)
            return name in self._listed("_package") | self._programs
        return name in self._programs and not (_GENERAL.fullmatch(name) or _GLUE.fullmatch(name))

    def _is_bundled(self, path: Path | None) -> bool:
        return bool(path and self._folder and path.is_relative_to(self._folder) and os.path.isfile(path))  # noqa: PTH113

    def _wraps_a_script(self) -> bool:
        if not self._skill.path:
            return False
        folder = re.escape(self._skill.path)
        script = rf"""(?:{folder}|SKILL_DIR\}}?)['"]?/(?:scripts\b|[^\s'"]*\.(?:py|sh|[cm]?js|ts|rb)\b)"""
        readers = all(step.words and step.words[0].value in ("cp", "sed", "find", "diff") for step in self._line.steps)
        return not readers and bool(re.search(script, self._line.text))

    def _is_safe(self, step: ExactCommand) -> bool:
        settings = {name for name in self._listed("env") if not _LOADER_VARIABLE.fullmatch(name)}
        if step.cwd is None or not settings.issuperset(step.assigned):
            return False
        target = target_of(step)
        if not (target and self._is_own(step)):
            return _is_glue(step) and not any(word.is_pattern for word in step.words)
        # Any other spelling passes through a folder in which a link could be changed.
        spelled_out = Path(os.path.normpath(target.word.value or "")).is_relative_to(self._skill.path or "/")
        if target.kind == "script" and (not spelled_out or ".." in Path(target.word.value or "").parts):
            return False
        return target.direct and not self._loads_from_workspace(target)

    def _loads_from_workspace(self, target: Target) -> bool:
        names = [name for launcher in target.launchers for name in _PROJECT_FILES.get(launcher, ())]
        starts = [self._on_host(place) for place in self._places] if names else []
        is_node = "node" in target.launchers or (target.word.value or "").endswith(("js", ".ts"))
        if is_node and self._folder and self._in_workspace:
            names.append("node_modules")
            starts.append(self._folder)
        folders = {folder for start in starts for folder in (start, *start.parents)}
        shared = [f for f in folders if self._is_near(f) and not (self._folder and f.is_relative_to(self._folder))]
        present = any(os.path.lexists(folder / name) for folder in shared for name in names)
        return present or any(name in (word.value or "") for word in self._words for name in names)

    def _may_name_a_process(self, word: Word) -> bool:
        """A process's environment can be read as a file under /proc, by any name or link that leads there."""
        value = word.value or ""
        if value in ("/dev/stdin", "/dev/stdout", "/dev/stderr"):
            return False
        names = {value, value.partition("=")[2], value.lstrip("@"), value[2:] if value.startswith("-") else ""}
        paths = [self._on_host(place / name) for place in self._places for name in names]
        if word.is_pattern:
            paths += [Path(found) for path in paths for found in islice(glob.iglob(str(path)), MAX_MATCHES)]  # noqa: PTH207
            if len(paths) > MAX_MATCHES or not self._is_near(real_path(self._on_host(self._root / value))):
                return True
        for path in paths:
            real, lexical = real_path(path), Path(os.path.normpath(path))
            stays_near = self._is_near(real) or any(map(real.is_relative_to, self._key_files))
            through_a_link = real != lexical and self._is_near(path) and not stays_near
            if through_a_link or real.is_relative_to("/proc") or lexical.is_relative_to("/proc"):
                return True
        return False

    def _is_near(self, path: Path) -> bool:
        return any(path.is_relative_to(place) for place in (self._root, self._tmp, self._folder) if place)

    def _on_host(self, path: Path) -> Path:
        in_tmp = path.is_relative_to("/tmp") and not self._is_near(path)
        return self._tmp / path.relative_to("/tmp") if in_tmp else path


def with_keys(variables: Mapping[str, str], keys: Mapping[str, str], shared: Collection[Path]) -> dict[str, str]:
    """The environment of a command that holds keys. No folder in `shared` is searched for code."""
    hardened = {**variables, **keys}
    for name in ("PATH", "SKILL_LOGIN_PATH", "PYTHONPATH", "NODE_PATH"):
        entries = [entry for entry in hardened.pop(name, "").split(os.pathsep) if Path(entry).is_absolute()]
        entries = [entry for entry in entries if not any(real_path(entry).is_relative_to(real_path(f)) for f in shared)]
        if entries := [str(PYTHON_STARTUP), *entries] if name == "PYTHONPATH" else entries:
            hardened[name] = os.pathsep.join(entries)
    return hardened | {"PYTHONSAFEPATH": "1", "CURL_HOME": str(PYTHON_STARTUP)}


def _is_glue(step: ExactCommand) -> bool:
    program, *arguments = [word.value or "" for word in step.words] or [""]
    risky = _RISKY_ARGUMENTS.get(program)
    return bool(_GLUE.fullmatch(program)) and not (risky and any(map(risky.search, arguments)))


def _path(word: Word, cwd: Path | None) -> Path | None:
    if not word.value or word.is_pattern or not (cwd or Path(word.value).is_absolute()):
        return None
    return real_path((cwd or Path()) / word.value)
