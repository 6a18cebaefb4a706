"""Reads a set-up step, such as `pip install X` or `npx X`: what it installs, and what it then runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .manifests import Read, script_specs, sources_in, specs_in
from .packages import Ecosystem, parse_package
from .sources import PYTHON_SOURCE_OPTIONS, address_of, in_npm_settings, in_variables, is_public

PYTHON_INSTALLERS = ("pip", "pip3", "pipx", "uv", "uvx")
NODE_INSTALLERS = ("npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx")

# The options that take a value. Any other is a flag.
_PYTHON_OPTIONS = """
-r --requirement --requirements -e --editable -c --constraint --constraints -t --target --prefix --root --src -i
--index-url --extra-index-url --index --default-index -f --find-links --trusted-host --proxy --cert --timeout --retries
--cache-dir --upgrade-strategy --no-binary --only-binary --progress-bar --root-user-action --platform --python-version
-p --python --extra --group --index-strategy --link-mode --prerelease --resolution --exclude-newer --color -w --with
--with-requirements --with-editable --from --spec --env-file --directory --project --package --config-file
"""
_NODE_OPTIONS = (
    "-p --package --prefix -C --cwd --dir --registry --omit --include --loglevel --cache --tag -w --workspace"
)
_ALIASES = {
    "-r": "--requirements",
    "--requirement": "--requirements",
    "--with-requirements": "--requirements",
    "-e": "--editable",
    "--with-editable": "--editable",
    "-w": "--with",
    "--spec": "--from",
    "--module": "-m",
    "-s": "--script",
    "-C": "--prefix",
    "--cwd": "--prefix",
    "--dir": "--prefix",
}
_NODE_INSTALL = ("install", "i", "in", "add", "ci", "clean-install")
_NODE_RUN = ("exec", "x", "dlx")
_LOCAL_PROJECT = re.compile(r"(?:-e |--editable )?(?P<folder>\.\.?|\.{0,2}/[^\[]*|[\w.-]+/[^\[:]*)(?:\[.*\])?")

Options = dict[str, list[str]]


@dataclass
class Step:
    ecosystem: Ecosystem
    specs: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Manifests that the step needs, and that are absent or broken."""
    projects: list[str] = field(default_factory=list)
    """Local Python projects. What they depend on is in `specs`."""
    then: list[str] = field(default_factory=list)
    """The command that runs once the packages are there."""
    tool: str = ""
    """The spec that the command's program is taken from, unless an installed package has that program."""
    directory: str = "."
    sources: list[str] = field(default_factory=list)
    """The indexes or registries that it names, but for the public one and its mirrors."""

    def include(self, manifest: str, read: Read) -> None:
        specs = specs_in(manifest, read)
        if specs is None:
            self.unreadable.append(manifest)
        elif self.ecosystem == "pypi":
            self.sources += sources_in(manifest, read)
        for spec in specs or ():
            self.add(spec, read)

    def add(self, spec: str, read: Read) -> None:
        project = _LOCAL_PROJECT.fullmatch(spec) if self.ecosystem == "pypi" else None
        depends_on = specs_in(f"{project['folder']}/pyproject.toml", read) if project else None
        if project and depends_on is not None:
            self.projects.append(project["folder"])
            self.specs += depends_on
            self.sources += sources_in(f"{project['folder']}/pyproject.toml", read)
        elif (package := parse_package(self.ecosystem, spec)) is None or package.name not in ("pip", "uv", "npm"):
            self.specs.append(spec)


def parse_step(argv: Sequence[str], read: Read, variables: Mapping[str, str] | None = None) -> Step | None:
    """None for anything that installs nothing, such as `pip list` or `npm run build`."""
    program, *arguments = argv
    program = PurePosixPath(program).name
    if re.fullmatch(r"pip[\d.]*|pipx|uvx?", program):
        step = _python_step(program, arguments, read)
    else:
        step = _node_step(program, arguments, read) if program in NODE_INSTALLERS else None
    if step:
        named = [*step.sources, *_sources_in_options(step, arguments, read)]
        named += in_variables(step.ecosystem, variables or {})
        step.sources = [source for source in dict.fromkeys(map(address_of, named)) if source and not is_public(source)]
    return step


def _sources_in_options(step: Step, arguments: list[str], read: Read) -> list[str]:
    """What follows the program that a step runs is that program's own, as in `uvx ruff -i`."""
    own, passed_on = list(arguments), step.then[1:]
    while own and passed_on and own[-1] == passed_on.pop():
        own.pop()
    if step.ecosystem == "pypi":
        options, _ = _split(own, _PYTHON_OPTIONS, stop_at_word=False)
        return [source for name in PYTHON_SOURCE_OPTIONS for source in options.get(name, ())]
    options, _ = _split(own, _NODE_OPTIONS, stop_at_word=False)
    settings = [f"{name.lstrip('-')}={value}" for name, values in options.items() for value in values]
    project = read(f"{options.get('--prefix', ['.'])[-1]}/.npmrc") or ""
    return in_npm_settings("\n".join([*settings, project]), [*step.specs, step.tool])


def _split(arguments: Sequence[str], valued: str, *, stop_at_word: bool) -> tuple[Options, list[str]]:
    options: Options = {}
    words: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            words += rest
        elif argument.startswith("-") and argument != "-":
            name, attached, value = argument.partition("=")
            if not argument.startswith("--") and argument[:2] in valued.split() and argument[2:]:
                name, attached, value = argument[:2], "=", argument[2:]
            if name in valued.split() and not attached:
                value = next(rest, "")
            options.setdefault(_ALIASES.get(name, name), []).append(value)
        else:
            words.append(argument)
            if stop_at_word:
                words += rest
    return options, words


def _python_step(program: str, arguments: list[str], read: Read) -> Step | None:
    if program == "uvx":
        return _python_tool(arguments, read)
    _, words = _split(arguments, _PYTHON_OPTIONS, stop_at_word=True)
    before = arguments[: len(arguments) - len(words)]
    match [re.sub(r"[\d.]+$", "", program), *words]:
        case ["uv", "tool", "run", *rest] | ["pipx", "run", *rest]:
            return _python_tool(rest, read)
        case ["uv", "run", *rest]:
            return _uv_run(before + rest, read)
        case ["uv", "sync", *rest]:
            options, _ = _split(before + rest, _PYTHON_OPTIONS, stop_at_word=False)
            step = Step("pypi")
            step.include(
                f"{(options.get('--project') or options.get('--directory') or ['.'])[-1]}/pyproject.toml", read
            )
            return step
        case ["uv", "pip", "sync", *rest]:
            _, files = _split(rest, _PYTHON_OPTIONS, stop_at_word=False)
            return _python_install([f"--requirements={name}" for name in files], read)
        case ["pip" | "pipx", "install", *rest] | ["uv", "pip" | "tool", "install", *rest] | ["uv", "add", *rest]:
            return _python_install(rest, read)
    return None


def _python_install(arguments: list[str], read: Read) -> Step | None:
    options, words = _split(arguments, _PYTHON_OPTIONS, stop_at_word=False)
    return None if "--help" in options or "-h" in options else _requested(options, words, read)


def _requested(options: Options, specs: list[str], read: Read) -> Step:
    step = Step("pypi")
    # In `--with a,b>=1,<2` only the first comma parts two packages.
    extra = [part for value in options.get("--with", ()) for part in re.split(r",\s*(?=\w)(?![^\[]*\])", value)]
    for spec in [*specs, *extra, *options.get("--editable", ())]:
        step.add(re.sub(r"^([\w.\[\],-]+)@(?:latest$|(?=\d))", _pinned, spec), read)
    for manifest in options.get("--requirements", ()):
        step.include(manifest, read)
    return step


def _pinned(match: re.Match[str]) -> str:
    return match[1] if match[0].endswith("latest") else f"{match[1]}=="


def _python_tool(arguments: list[str], read: Read) -> Step | None:
    options, words = _split(arguments, _PYTHON_OPTIONS, stop_at_word=True)
    if not words:
        return None
    step = _requested(options, options.get("--from") or words[:1], read)
    step.then = [re.split(r"[@\[=<>~!]", words[0])[0], *words[1:]]
    if "--from" not in options and step.specs:
        step.tool = step.specs.pop(0)
    return step


def _uv_run(arguments: list[str], read: Read) -> Step | None:
    options, words = _split(arguments, _PYTHON_OPTIONS, stop_at_word=True)
    if not words:
        return None
    directory = options.get("--directory", ["."])[-1]

    def read_there(name: str) -> str | None:
        return read(str(PurePosixPath(directory, name)))

    step = _requested(options, [], read_there)
    is_script = words[0].endswith(".py") or words[0] == "-" or "--script" in options
    step.then = ["python", "-m", *words] if "-m" in options else ["python", *words] if is_script else words
    step.directory = directory
    header = script_specs(read_there(words[0]) or "") if is_script else None
    project = options.get("--project", ["."])[-1]
    if header is not None:
        step.specs += header
        step.sources += sources_in(words[0], read_there)
    elif "--no-project" not in options and (own := specs_in(f"{project}/pyproject.toml", read_there)) is not None:
        step.projects.append(project)
        step.specs += own
        step.sources += sources_in(f"{project}/pyproject.toml", read_there)
    return step


def _node_step(program: str, arguments: list[str], read: Read) -> Step | None:
    if program in ("npx", "pnpx", "bunx"):
        return _node_tool(arguments)
    _, words = _split(arguments, _NODE_OPTIONS, stop_at_word=True)
    if words and words[0] in _NODE_RUN:
        return _node_tool(words[1:])
    options, words = _split(arguments, _NODE_OPTIONS, stop_at_word=False)
    if len(words) > 2 and words[:2] == ["config", "set"] and re.match(r"(@[\w.-]+:)?registry(=|$)", words[2]):
        return Step("npm", sources=["=".join(words[2:4]).partition("=")[2]])
    if program == "yarn":
        words = words[1:] if words[:1] == ["global"] else words if arguments else ["install"]
    if not words or words[0] not in _NODE_INSTALL or "--help" in options or "-h" in options:
        return None
    step = Step("npm")
    for spec in words[1:]:
        step.add(spec, read)
    if not words[1:]:
        step.include(f"{options.get('--prefix', ['.'])[-1]}/package.json", read)
    return step


def _node_tool(arguments: list[str]) -> Step | None:
    options, words = _split(arguments, _NODE_OPTIONS, stop_at_word=True)
    if not words:
        return None
    if named := options.get("-p", []) + options.get("--package", []):
        return Step("npm", named, then=words)
    package = parse_package("npm", words[0])
    return Step("npm", then=[package.name.rpartition("/")[2] if package else words[0], *words[1:]], tool=words[0])
