"""The shell commands that a skill's text shows, in blocks and in sentences."""

import re
from collections.abc import Collection
from itertools import groupby
from operator import attrgetter

from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.names import words
from skillseam.skills.infer.shell import MAX_COMMANDS, Command, split_commands
from skillseam.skills.markdown import INLINE_CODE, SHELLS

# An indented block, a list item that holds nothing but a command with a flag or a pipe, or a line whose fence is lost.
_BARE = re.compile(r"(?: {4}|\t|[-*] (?=[a-z].* (?:--?[a-z]|\| ))|(?=[a-z][\w-]* (?:--?[a-z]|\S*/)))(.+)")
_PROMPT = re.compile(r"^\s*[$%❯] ")
# What a program prints, shown in the same block.
_OUTPUT = re.compile(r"\s*(?:> [A-Z]|[\w-]+ v\d+\.\d)")
_STARTS_AS_COMMAND = re.compile(r"\s*(?:[$%❯] )?(?:[A-Z_]+=\S+ +)*([\w${}<>~./\"-]+)(?: +(\S+))?")
# Outside a block marked as shell, a line is taken for a command only if it starts in a familiar way.
_FAMILIAR = words(
    """python python3 node npx npm pnpm yarn bun bunx deno uv uvx pip pip3 pipx curl wget git gh docker brew apt apt-get
    cd sudo bash sh ffmpeg ffprobe pandoc soffice libreoffice cargo dotnet ruby php pwsh osascript kubectl"""
)


def commands_in_text(lines: list[Line], files: Collection[str], own_names: Collection[str]) -> list[Command]:
    names, familiar = {path.rpartition("/")[2] for path in files}, _FAMILIAR.union(own_names)
    commands: list[Command] = []
    for language, group in groupby(lines, attrgetter("language")):
        block = list(group)
        if language in SHELLS:
            prompted = [line for line in block if _PROMPT.match(line.text)] if language == "console" else []
            commands += _in_lines(_continued(block, prompted) if prompted else block)
        elif language in ("", "text"):
            starts = [line for line in block if _is_command(line.text, names, familiar)]
            commands += _in_lines(_continued(block, starts))
        elif language is None:
            for line in block:
                bare = _BARE.match(line.text)
                for span in INLINE_CODE.findall(line.text) if "`" in line.text else bare.groups() if bare else ():
                    if " " in span.strip() and _is_command(span, names, familiar):
                        commands += split_commands(span, [line].__getitem__)
    return commands[:MAX_COMMANDS]


def _is_command(text: str, names: Collection[str], familiar: Collection[str]) -> bool:
    start = _STARTS_AS_COMMAND.match(text)
    if not start:
        return False
    has_flag = start[1][0].islower() and bool(re.search(r" --[a-z]", text))
    is_own = start[1].strip('"').rpartition("/")[2] in names and not start[1].endswith(".md") and "/" in start[1]
    return (start[1] in familiar and bool(start[2])) or has_flag or is_own or bool(_PROMPT.match(text))


def _continued(block: list[Line], starts: list[Line]) -> list[Line]:
    """The starting lines, and those that a backslash joins to them."""
    numbers, kept = {line.number for line in starts}, list[Line]()
    for line in block:
        if line.number in numbers or (kept and kept[-1].number == line.number - 1 and kept[-1].text.endswith("\\")):
            kept.append(line)
    return kept


def _in_lines(block: list[Line]) -> list[Command]:
    found = split_commands("\n".join([_PROMPT.sub("", line.text) for line in block]), block.__getitem__)
    return [command for command in found if not _OUTPUT.match(command.line.text)]
