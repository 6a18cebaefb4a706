"""Install lines, wherever they stand: in a command, in a sentence, or in a script's error message."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from skillseam.packages.inside.dialect import is_public
from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.names import npm_name, python_name, words

_INSTALL = re.compile(
    r"\b(?:(?P<python>(?:uv )?pip[3x]? install|uv (?:add|tool install))"
    r"|(?P<npm>(?:npm|pnpm|bun) (?:install|i|add)|yarn (?:global )?add)"
    r"|(?P<system>(?:brew|apt|apt-get|conda|mamba|micromamba|cargo|go)(?: -[yq]+)* install)) +(?P<rest>[^`\n|&;#\\)]*)"
)
_WARNING_BEFORE = re.compile(
    r"(?i)(?:\bdo not|\bdon['’]t|\bnever|\bavoid|\b(?:must|should) not|\binstead of|\brather than|❌|不要|切勿|请勿)"
    r"\W*(?:run(?:ning)?|us(?:e|ing)|try|运行|使用|执行|用)?\W*(?:sudo )?$"
)
_WARNING_AFTER = re.compile(r"(?i)\W*(?:\w+ ){0,3}(?:an? |the )(?:wrong|unrelated|different)\b")
_WITH = re.compile(r"""\b(?:uv run|uvx)\b.*""")
_CHANNEL = re.compile(r" (?:-c|--channel) [\w-]+(?= |$)")
_TAKES_VALUE = words(
    "-r --requirement -c --constraint -e --editable -t --target -p --python --prefix --root --group -w --workspace"
    " --channel -n --name"
)
# A package from another index is not the registry's package of that name.
_OTHER_SOURCE = re.compile(
    r"(?:^| )(?:-i|--index(?:-url)?|--extra-index-url|--registry|-f|--find-links|--git)[ =](\S*)"
)
# Where a sentence goes on after the command, or a placeholder stands for a package.
_NOT_PACKAGES = words(
    """a an and or to the if in on for from with then first is are was will may can it this that these them as at by but
    before after when once not failed fails manually required requires needed command commands step package packages
    package-name pkg name dependencies deps missing foo bar xxx x y pip python python3 node npm setuptools wheel run
    inside there here again works instead via etc"""
)


class Install(NamedTuple):
    tool: Literal["python", "npm", "system"]
    name: str
    spec: str
    line: str
    """The command that installs it alone."""
    is_program: bool


def installs_in(text: str) -> Iterator[Install]:
    if not _may_install(text):
        return
    for match in _INSTALL.finditer(text):
        rest = match["rest"]
        if (source := _OTHER_SOURCE.search(rest)) and not is_public(source[1].strip("\"'`")):
            continue
        if _WARNING_BEFORE.search(text[: match.start()][-60:]) or _WARNING_AFTER.match(text, match.end()):
            continue
        tool: Literal["python", "npm", "system"] = "python" if match["python"] else "npm" if match["npm"] else "system"
        is_global = bool(re.search(r"(^| )(-g|--global)\b", rest))
        is_program = tool == "system" or is_global or bool(re.search("pipx|tool|global", match[tool]))
        for spec in _arguments(rest):
            name = python_name(spec) if tool == "python" else npm_name(spec) if tool == "npm" else _formula(spec)
            if not name and spec.startswith("git+"):
                continue
            if not name or name in _NOT_PACKAGES or re.match(r"your-|my-|some-|\d+$", name):
                break
            flags = " -g" * is_global + " --cask" * ("--cask" in rest) + "".join(_CHANNEL.findall(f" {rest}"))
            yield Install(tool, name, spec, f"{match[tool]}{flags} {spec}", is_program)
    for match in _WITH.finditer(text) if "--with" in text else ():
        for spec in re.findall(r"""--with[ =]["']?([^\s"'`]+)""", match[0]):
            if name := python_name(spec):
                yield Install("python", name, spec, f"pip install {spec}", False)


def installs_in_lines(lines: list[Line]) -> Iterator[tuple[Line, Install]]:
    for index, line in enumerate(lines):
        if not _may_install(text := line.text):
            continue
        for following in lines[index + 1 : index + 20] if text.endswith("\\") and "install" in text else ():
            if text.endswith("\\"):
                text = f"{text[:-1].rstrip()} {following.text.strip()}"
        for install in installs_in(text):
            yield line, install


def _may_install(text: str) -> bool:
    return "install" in text or " add " in text or " i " in text or "--with" in text


def _formula(spec: str) -> str:
    is_plain = re.fullmatch(r"\w[\w./@+-]*(?:[<>=]=?[\w.*]+)?", spec, re.ASCII)
    return re.split("[@<>=]", spec.rpartition("/")[2])[0] if is_plain else ""


def _arguments(rest: str) -> Iterator[str]:
    skip = False
    for word in re.sub(r"[^ -~].*|  .*| - .*", "", rest.strip()).split():
        spec = word.rstrip(".,:").strip("\"'").rstrip(".")
        if not skip and not word.startswith("-") and not spec.startswith((".", "http")):
            yield spec
        skip = word in _TAKES_VALUE
        closes_string = word.rstrip(".,")[-1:] in ("'", '"') and word[0] not in "\"'"
        if closes_string or (word[-1] in ".,:" and len(word) > 1):
            return
