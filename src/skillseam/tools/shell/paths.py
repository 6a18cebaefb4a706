"""Make the paths in a command mean what its author meant: the skill's folder, its files, and /tmp."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skillseam.packages.programs import program_meant
from skillseam.protocol.capability import Capability
from skillseam.protocol.messages import msg
from skillseam.sandbox.bash.exact import ExactCommand, ShellLine, Word, parse_line
from skillseam.seams.workspace import MAX_PATH_CHARS, OWN_FOLDERS, skill_file
from skillseam.skills.paths import resolve_skill_paths
from skillseam.system.names import as_on_disk
from skillseam.tools.shell.programs import target_of
from skillseam.tools.shell.tmp_paths import tmp_paths_in

# These only read what they name, so even a bare name may be one of the skill's files.
_READERS = frozenset({"cat", "head", "tail", "ls", "wc", "cd", "cp", "source", "."})
_WRITERS = frozenset({"echo", "printf", "mkdir", "touch", "tee", "rm", "rmdir", "mv", "ln", "git", "test", "["})
_OUTPUT_OPTION = re.compile(r"-o|-O|--(out|dest|save|target).*")
_PATTERN_IN_A_FOLDER = re.compile(r"([\w./-]*\w)(/.+)")
_RUNNABLE = re.compile(r"[ugoa]*\+r?x|0?7[0-7]{2}")
_MAKES_A_VENV = re.compile(r"(?:python[\d.]* -m|uv) venv(?P<named> (?:'[^']+'|[^\s-]\S*))?")
_IN_A_VENV = re.compile(r"(?:^|/)\.?v?env/bin/([\w.-]+)$")
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby"}

_Edit = tuple[tuple[int, int], str]


def read_line(command: str, skill: Capability | None, cwd: Path) -> ShellLine:
    return parse_line(command, cwd, {"SKILL_DIR": skill.path} if skill and skill.path else {})


def is_argument_vector(command: str) -> bool:
    """Whether this is exactly what `shlex.join` gives for some list."""
    try:
        return shlex.join(shlex.split(command)) == command
    except ValueError:
        return False


def with_skill_paths(command: str, skill: Capability | None, cwd: Path, *, literal: bool) -> ShellLine:
    """With `literal`, the arguments are someone's exact words, and only the script is looked for."""
    line = read_line(command, skill, cwd)
    if respelled := [*_names_on_disk(line, cwd), *_programs_by_name(line)]:
        line = read_line(command := _edited(command, respelled), skill, cwd)
    if not (skill and skill.path):
        return line
    if not literal and (resolved := _with_folder_names(line, skill)) != command:
        line = read_line(resolved, skill, cwd)
    if not literal and (unsplit := list(_quoted_variables(line, skill.path))):
        line = read_line(_edited(line.text, unsplit), skill, cwd)
    if unmade := list(_own_virtual_environment(line, Path(skill.path))):
        line = read_line(_edited(line.text, unmade), skill, cwd)
    edits: list[_Edit] = []
    made = {word.value for word in line.redirects}
    for step in filter(lambda step: step.words, line.steps):
        edits += _bundled_files(step, made, Path(skill.path), literal)
        if (program := step.words[0].value) in ("cp", "mv", "mkdir", "touch", "tee"):
            made |= {word.value for word in step.words[-1 if program == "cp" else 1 :]}
    return read_line(_edited(line.text, edits), skill, cwd) if edits else line


def borrowed_files(command: str, line: ShellLine, skill: Capability | None, cwd: Path) -> list[str]:
    """A warning for each of the skill's files that stands in for a name, but for those in its usual folders."""
    if not (skill and skill.path) or line.text == command:
        return []
    written, used = (
        {word.value for step in one.steps for word in step.words[1:] if word.value}
        for one in (read_line(command, skill, cwd), line)
    )
    names = sorted(name for name in written - used if str(Path(skill.path, name)) in used)
    unusual = [name for name in names if Path(name).parts[0] not in OWN_FOLDERS]
    return [msg("The workspace has no {name}, so the skill's own was used.", name) for name in unusual]


def with_tmp_folder(command: str, tmp: Path, real: Sequence[Path], *, literal: bool) -> str:
    """Point /tmp at the conversation's folder, but for `real` folders that lie under the machine's own /tmp."""
    kept = tuple(form for path in (tmp, *real) for form in (str(path), str(path).replace(" ", "\\ ")))

    def is_real(text: str, start: int) -> bool:
        return any(text.startswith(path, start) and not text[start + len(path) :][:1].isalnum() for path in kept)

    if literal:
        words = shlex.split(command)
        moved = [re.match(r"(--?[\w-]+=)?/tmp(/|$)", word) and not is_real(word, word.find("/")) for word in words]
        return shlex.join(w.replace("/tmp", str(tmp), 1) if move else w for w, move in zip(words, moved, strict=True))

    source, line = command.encode(), parse_line(command, tmp, {})
    edits: list[_Edit] = []
    for at in set(tmp_paths_in(source)):
        if not is_real(source[at:].decode(), 0):
            quoted = any(start <= at < end for start, end in (*line.verbatim, *line.strings))
            edits.append(((at, at + len("/tmp")), str(tmp) if quoted else shlex.quote(str(tmp))))
    return _edited(command, edits)


def with_folder_moved(line: ShellLine, folder: Path, elsewhere: Path) -> str:
    """The line with its words that name `folder` naming `elsewhere`. A here-document stays as it is."""
    source, edits = line.text.encode(), dict[tuple[int, int], str]()
    names = re.compile(rb"(?:%s)(?![\w.-])" % re.escape(os.fsencode(folder)))
    for start, end in (word.span for word in (*(word for step in line.steps for word in step.words), *line.redirects)):
        for found in names.finditer(source, start, end):
            quoted = any(first <= found.start() < last for first, last in (*line.verbatim, *line.strings))
            edits[found.span()] = str(elsewhere) if quoted else shlex.quote(str(elsewhere))
    moved = read_line(_edited(line.text, edits.items()), None, folder)
    return _edited(moved.text, _quoted_variables(moved, str(elsewhere)))


def _names_on_disk(line: ShellLine, workspace: Path) -> Iterator[_Edit]:
    """A word that looks like the name of a file in the workspace means that file."""
    for word, cwd in [
        *((word, step.cwd) for step in line.steps for word in step.words[1:]),
        *((word, workspace) for word in line.redirects if all(step.cwd == workspace for step in line.steps)),
    ]:
        if cwd and word.value and len(word.value) <= MAX_PATH_CHARS and not word.is_pattern:
            here = as_on_disk(cwd) if cwd.is_relative_to(workspace) else cwd
            typed = Path(os.path.normpath(here / word.value))
            if typed.is_relative_to(workspace) and (found := as_on_disk(typed)) != typed:
                yield word.span, shlex.quote(str(found) if word.value[0] == "/" else os.path.relpath(found, here))


def _programs_by_name(line: ShellLine) -> Iterator[_Edit]:
    programs = (step.words[0] for step in line.steps if step.words)
    yield from ((word.span, name) for word in programs if (name := program_meant(word.value or "")))


def _with_folder_names(line: ShellLine, skill: Capability) -> str:
    # A command never holds a NUL, so this stands in for the text that must stay exactly as it is.
    stand_in, source = "'\0'", line.text.encode()
    spans: list[tuple[int, int]] = []
    for start, end in line.verbatim:
        if not spans or start >= spans[-1][1]:
            spans.append((start, end))
    resolved = resolve_skill_paths(_edited(line.text, [(span, stand_in) for span in spans]), skill, shell=True)
    originals = (source[start:end].decode() for start, end in spans)
    return re.sub(stand_in, lambda _: next(originals), resolved)


def _quoted_variables(line: ShellLine, folder: str) -> Iterator[_Edit]:
    """Instructions write $SKILL_DIR bare, and bash would split a folder such as `Application Support` in two."""
    if re.search(r"[\s*?\[]", folder):
        yield from ((span, '"$SKILL_DIR"') for name, span in line.unquoted if name == "SKILL_DIR")


def _own_virtual_environment(line: ShellLine, folder: Path) -> Iterator[_Edit]:
    """Instructions often make one in the skill's folder. The skill's environment stands for it."""

    def is_unmade(step: ExactCommand, name: str | None) -> bool:
        path = Path(os.path.normpath(step.cwd / name)) if step.cwd and name else folder
        return path.is_relative_to(folder) and not os.path.lexists(path)

    for step in filter(lambda step: step.words, line.steps):
        words = [word.value or "" for word in step.words]
        whole = step.words[0].span[0], step.words[-1].span[1]
        if made := _MAKES_A_VENV.fullmatch(shlex.join(words)):
            if is_unmade(step, words[-1] if made["named"] else ".venv"):
                yield whole, "true"
        elif words[0] in ("source", ".") and words[-1].endswith("/bin/activate") and is_unmade(step, words[-1]):
            yield whole, "true"
        elif (program := _IN_A_VENV.search(words[0])) and is_unmade(step, words[0]):
            yield step.words[0].span, program[1]


def _bundled_files(step: ExactCommand, made: set[str | None], folder: Path, literal: bool) -> Iterator[_Edit]:
    """A relative path means the user's file if there is one, or if the line makes it. Else it may be the skill's."""

    def bundled(name: str | None, below: str = "") -> Path | None:
        if not name or name in made or step.cwd is None or Path(name).is_absolute() or ".." in Path(name).parts:
            return None
        if not (below or literal):
            return skill_file(folder, step.cwd, name)
        found = folder / below / name
        return found if os.path.lexists(found) and not os.path.lexists(step.cwd / name) else None

    target, program = target_of(step), step.words[0].value

    def is_own(word: Word) -> bool:
        name = (os.path.dirname(word.value or "") if word.is_pattern else word.value) or ""  # noqa: PTH120
        inside = step.cwd and name and Path(os.path.normpath(step.cwd / name)).is_relative_to(folder)
        return bool(inside or bundled(name))

    # This common set-up step would fail on the read-only folder, whose scripts run without it.
    makes_runnable = program == "chmod" and step.words[2:] and _RUNNABLE.fullmatch(step.words[1].text)
    if makes_runnable and all(map(is_own, step.words[2:])):
        yield (step.words[0].span[0], step.words[-1].span[1]), "true"
        return
    if target and target.kind == "script" and (name := target.word.value):
        script = bundled(name) or bundled(name, "scripts")
        # Its author ran it from the folder above the skill's.
        if script is None and step.cwd and folder.name not in made and not os.path.lexists(step.cwd / folder.name):
            script = bundled(name.removeprefix(f"{folder.name}/"))
        if script is None and step.cwd and ("/" in name or target.launchers):
            # Spelled out in full, it is this script that runs even if an earlier `cd` fails or is skipped.
            script = Path(os.path.normpath(step.cwd / name))
        if script and script.is_relative_to(folder) and not target.word.is_pattern:
            prefix = _interpreter(script) if target.word is step.words[0] else ""
            if prefix or not Path(name).is_absolute():
                yield target.word.span, prefix + shlex.quote(str(script))
    if literal or program in _WRITERS:
        return
    arguments = step.words[1:-1] if program == "cp" else step.words[1:]
    for previous, word in zip(step.words, arguments, strict=False):
        if (target and word is target.word) or _OUTPUT_OPTION.fullmatch(previous.text):
            continue
        may_be_bundled = "/" in word.text.strip("./") or program in _READERS or previous.text == "-r"
        if may_be_bundled and (found := bundled(word.value)):
            yield word.span, shlex.quote(str(found))
        elif (
            word.is_pattern
            and (pattern := _PATTERN_IN_A_FOLDER.fullmatch(word.text))
            and (found := bundled(pattern[1]))
        ):
            yield word.span, shlex.quote(str(found)) + pattern[2]


def _interpreter(script: Path) -> str:
    """What to put before a script that lost its executable bit, as files from an archive do."""
    if not os.path.isfile(script) or os.access(script, os.X_OK) or not os.access(script, os.R_OK):  # noqa: PTH113
        return ""
    with script.open("rb") as file:
        shebang = re.match(rb"#!\s*(?:\S*/env\s+(?:-S\s+)?|\S*/)([\w .=-]+?)\s*$", file.readline(200))
    program = shebang[1].decode() if shebang else _INTERPRETERS.get(script.suffix)
    return f"{program} " if program else ""


def _edited(text: str, edits: Iterable[_Edit]) -> str:
    source, pieces, done = text.encode(), [], 0
    for (start, end), new in sorted(edits):
        pieces += [source[done:start].decode(), new]
        done = end
    return "".join([*pieces, source[done:].decode()])
