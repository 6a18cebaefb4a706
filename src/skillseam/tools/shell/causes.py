"""Causes that a script's own words hide: a fault of the skill, or a home that is not the user's."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skillseam.packages.inside.manifests import read_text
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import joined, msg, on_page
from skillseam.protocol.permission import Permission
from skillseam.seams.context import DEFAULT_USER, CallContext
from skillseam.seams.workspace import real_path
from skillseam.tools.shell.access import is_allowed, may_offer

_UNKNOWN_WORD = re.compile(
    r"(?i)(?:unrecognized arguments|no such option|unknown (?:option|argument|flag)):? .*?(--[\w-]+)"
    r"|(?:invalid choice|no such command|unknown command):? ['\"]?(\w[\w-]+)"
)
_UNKNOWN_OPTION = re.compile(r"""(?i)(?:unrecogni[sz]ed|unknown|no such) (?:option|flag):? [`'"‘]?-*(\w[\w-]+)""")
_NOT_THERE = re.compile(r"(?i)no such file|not found|ENOENT|n[o']t exist|cannot find module|不存在")
_FRAME = re.compile(r'(?m)^ *File "(/[^"\n]+)", line (\d+)')
_RAISED = re.compile(r"(?m)^((Syntax|Indentation|Name|UnboundLocal)|Attribute|Type|Key|Index)Error: .*")
_THROWN = re.compile(r"(?m)^(?:file://)?(/.+):(\d+)\n.*\n.*\n\n((?:Syntax|Reference)Error: .*)")
_UNKNOWN_NAME = re.compile(
    r"AttributeError: (?:module|type object) '([\w.]+)' has no attribute '(?P<attribute>\w+)'"
    r"|ImportError: cannot import name '(?P<imported>\w+)' from '([\w.]+)'"
)
_UNKNOWN_KEYWORD = re.compile(r"TypeError: \S+ got an unexpected keyword argument '(\w+)'")
_IN_HOME = re.compile(
    r"""(?:["'=]~|\b(?:cat|cd|find|ls) ~|\$HOME|\$\{HOME\}"""
    r"""|\bhome(?:dir)?\(\)\}?|\benv\.HOME\}?|expanduser\(["']~["']\))"""
    r"""((?:(?:["']? *[/,+] *["']/?|/)[\w.-]+){1,3})"""
)
_IS_SAID = re.compile(r"^\s*(?:#|//|\*|echo\b|print|console\.)|help=")
_SHARED_BY_PROGRAMS = (".config", ".local", "share", "Library")
_ITS_FAULT = msg("That is a fault of the skill, to report to its author.")


@dataclass(frozen=True)
class Scripts:
    """Those of a skill that one command ran, if any."""

    context: CallContext
    folder: Path
    """Where they ran from, which may be a copy."""
    names: Sequence[str]
    home: Path

    def own_fault(self, output: str) -> ErrorInfo | None:
        if lack := self._other_skill(output):
            return lack
        causes = self._unknown_word, self._dropped_option, self._unknown_name, self._crash, self._lacking_file
        found = next(filter(None, (cause(output) for cause in causes)), None)
        return ErrorInfo(kind="skill", code="runtime_failed", message=found[0], fix=found[1]) if found else None

    def other_home(self, state: Path) -> ErrorInfo | None:
        """They look in a folder of the user's home, and the skill's own home has nothing there."""
        skill, users = self.context.skill, Path.home()
        if not (skill and self.context.user == DEFAULT_USER):  # On a server, the home is that of its own account.
            return None
        for name in dict.fromkeys(name for text in self._texts() for name in _places_in_home(text)):
            grant = Permission(kind="folder", target=str(folder := real_path(users / name)))
            is_unseen = _is_filled(folder) and not (_is_filled(self.home / name) or is_allowed(self.context, grant))
            # A file right in the home, such as a shell's profile, is no program's folder.
            if is_unseen and ("/" in name or folder.is_dir()) and may_offer(folder, state):
                message = msg("The script looks in ~/{name}, but a skill has a home of its own, where that is empty.")
                command = shlex.join(["skillseam", "skills", "grant", skill.skill_key, f"folder:{folder}"])
                fix = on_page(
                    msg("To let it read yours, run `{command}`.", command),
                    msg("To let it read yours, grant {folder} on the skill's page.", folder),
                )
                return ErrorInfo(kind="skill", code="permission_denied", message=message.format(name), fix=fix)
        return None

    def written_apart(self, since: int) -> list[str]:
        """A warning if they wrote in the skill's home what the user has too, and may have meant to be changed."""
        if self.context.user != DEFAULT_USER:
            return []
        for name in dict.fromkeys(name for text in self._texts() for name in _places_in_home(text)):
            own, users = self.home / name, Path.home() / name
            with suppress(OSError):
                if own.lstat().st_mtime_ns >= since and _is_filled(users) and real_path(own) != real_path(users):
                    said = msg("The script wrote ~/{name} in the skill's own home, {home}. Yours is unchanged.")
                    return [said.format(name, self.home)]
        return []

    def _other_skill(self, output: str) -> ErrorInfo | None:
        """A script of a collection may use the skill that lies beside its own."""
        skill, complaints = self.context.skill, "\n".join(filter(_NOT_THERE.search, output.splitlines()[-100:]))
        beside = rf"(?:{re.escape(str(self.folder))}/(?:scripts/\.\./)?\.\.|{re.escape(str(self.folder.parent))})"
        names = (name for name in re.findall(rf"{beside}/([\w-]+)/scripts/", complaints) if name != self.folder.name)
        if not (skill and skill.path and (name := next(names, None)) and name in "".join(self._texts())):
            return None
        folder = Path(skill.path).parent
        message = msg("The script uses the skill {name}, and cannot find it beside its own.", name)
        fix = msg("Put that skill in {folder}, and let this one read that folder.", folder)
        return ErrorInfo(kind="skill", code="dependency_missing", message=message, fix=fix)

    def _texts(self) -> list[str]:
        return [read_text(self.folder / name) or "" for name in self.names]

    def _instructions(self) -> list[str]:
        main = (path for path in self.folder.glob("*") if path.name.lower() == "skill.md")
        return "".join(read_text(path) or "" for path in main).replace("\\\n", " ").split("\n")

    def _unknown_word(self, output: str) -> tuple[str, str] | None:
        if not (refused := _UNKNOWN_WORD.search(output)):
            return None
        word = refused[1] or refused[2]
        lines = self._instructions()
        alone = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
        is_shown = any(alone.search(line) and Path(name).name in line for line in lines for name in self.names)
        # The script may have it in another place on the line, or make it from a parameter's name.
        as_code = re.compile(rf"""["'(| ]{re.escape(word)}["')|=]|\b{word.lstrip("-").replace("-", "_")} ?: ?\w+ ?=""")
        if not is_shown or any(map(as_code.search, self._texts())):
            return None
        message = msg("The skill's instructions show `{word}`, and its script does not take that.", word)
        return message, joined(" ", (_ITS_FAULT, msg("Run the script with `--help` to see what it takes.")))

    def _dropped_option(self, output: str) -> tuple[str, str] | None:
        """A program comes in its newest release, and the instructions may be for an older one."""
        if self.names or not (refused := _UNKNOWN_OPTION.search(output)):
            return None
        shown = re.compile(rf"^\s*([a-z][\w.+-]*) (?:.* )?(--?{re.escape(refused[1])})(?![\w-])")
        if not (found := next(filter(None, map(shown.search, self._instructions())), None)):
            return None
        message = msg("The skill's instructions show `{option}`, and the installed {program} does not take that.")
        fix = msg("They may be for another version. Find the option that does the same in `{program} --help`.")
        return message.format(found[2], found[1]), fix.format(found[1])

    def _unknown_name(self, output: str) -> tuple[str, str] | None:
        fix = msg("See what it has with `help()`, or install the version that the skill was written for.")
        keyword = None if self.names else _UNKNOWN_KEYWORD.search(output)
        if keyword and any(re.search(rf"\b{keyword[1]}=", line) for line in self._instructions()):
            said = msg("The skill's instructions pass `{name}`, and the installed library does not take that.")
            return said.format(keyword[1]), fix
        if not (found := _UNKNOWN_NAME.search(output)):
            return None
        name, holder = found["attribute"] or found["imported"], found[1] or found[4]
        if not any(re.search(rf"\b{name}\b", line) and holder in line for line in self._instructions()):
            return None
        message = msg("The skill's instructions use `{name}`, and the installed {holder} has no such name.")
        return message.format(name, holder), fix

    def _crash(self, output: str) -> tuple[str, str] | None:
        last = output.rpartition("Traceback (most recent call last)")[2]
        frames, raised = _FRAME.findall(last), _RAISED.search(last)
        if thrown := _THROWN.search(output):
            frames, said, is_certain = [thrown.groups()[:2]], thrown[3], True
        elif raised:
            said, is_certain = raised[0], bool(raised[2])
        else:
            return None
        if not (own := [frame for frame in frames if Path(frame[0]).is_relative_to(self.folder)]):
            return None
        script, line = Path(own[-1][0]).relative_to(self.folder).as_posix(), own[-1][1]
        message = msg("The skill's own {script} fails at line {line}: {said}", script, line, said[:200])
        if said.startswith("SyntaxError: f-string"):
            return message, msg("It may be written for a newer Python: run `conda install python=3.13`, and retry.")
        doubt = msg("If its input is as the instructions say, the script is faulty or needs another library version.")
        mend = msg("Copy the script to the workspace, and mend it there.")
        return message, joined(" ", (_ITS_FAULT if is_certain and own[-1] == frames[-1] else doubt, mend))

    def _lacking_file(self, output: str) -> tuple[str, str] | None:
        complaints = "\n".join(filter(_NOT_THERE.search, output.splitlines()[-100:]))
        paths = [self.folder / name for name in re.findall(rf"{re.escape(str(self.folder))}/([\w./-]*\w)", complaints)]
        required = re.findall(r"Cannot find module '(\.[^']+)'\nRequire stack:\n- (.+)", output)
        paths += [Path(importer).parent / name for name, importer in required]
        code = "".join(self._texts())
        for path in (Path(os.path.normpath(path)) for path in paths):
            if path.is_relative_to(self.folder) and not os.path.lexists(path) and path.name in code:
                message = msg("The script needs {name} in the skill's folder, which has no such file.")
                fix = msg(
                    "Unless its instructions say how to make that file, reinstall it or go on without the script."
                )
                return message.format(path.relative_to(self.folder).as_posix()), fix
        for name in re.findall(r"directory: '([\w-]+\.\w+)'$", complaints, re.M) if self.names else ():
            if len(found := list(self.folder.glob(f"*/**/{name}"))) == 1:
                message = msg("The script looked for {name} in the current folder, and the skill has it as {path}.")
                return message.format(name, found[0]), msg("If that is the file meant, give its whole path.")
        return None


def _places_in_home(code: str) -> Iterator[str]:
    """Each is one program's folder, as far down as the code names it."""
    lines = (line for line in code.split("\n") if ("~" in line or "home" in line.lower()) and not _IS_SAID.search(line))
    for path in (path for line in lines for path in _IN_HOME.findall(line[:300])):
        parts = re.findall(r"[\w.-]*\w", path)
        if parts and parts[0] != ".cache" and parts[-1] not in _SHARED_BY_PROGRAMS:
            yield "/".join(parts)


def _is_filled(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() or any(path.iterdir())
    return False
