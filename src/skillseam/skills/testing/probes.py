"""The commands that try an entrypoint without setting it to work: its syntax, then its imports or its --help."""

import re
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.capability import Entrypoint
from skillseam.skills.folder import read_text

_PYTHON_SYNTAX = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
# Only the imports that stand at the top level. A script that extends its own path may mean any folder of its skill.
_PYTHON_IMPORTS = """
import ast, glob, os, sys
script, skill = sys.argv[1:]
source = open(script, 'rb').read()
sys.argv, sys.path[0] = [script], os.path.dirname(script)
if b'sys.path' in source:
    sys.path += glob.glob(glob.escape(skill) + '/**/', recursive=True)
tree = ast.parse(source)
tree.body = [n for n in tree.body if isinstance(n, (ast.Import, ast.ImportFrom)) and not getattr(n, 'level', 0)]
exec(compile(tree, script, 'exec'), {'__name__': 'imports'})
"""
_SYNTAX: dict[str, tuple[str, ...]] = {
    "python3": ("python3", "-c", _PYTHON_SYNTAX),
    # A script may turn this option on as it runs, and its patterns would not parse without it.
    "bash": ("bash", "-O", "extglob", "-n"),
    "sh": ("sh", "-n"),
    "zsh": ("zsh", "-n"),
    "node": ("node", "--check"),
    "ruby": ("ruby", "-c"),
    "perl": ("perl", "-c"),
    "php": ("php", "-l"),
}
_HAS_HELP = re.compile(
    r"""(?m)^\s*(?:import|from) (?:argparse|click|typer|docopt|optparse)\b|^import [\w, ]{0,200}\bargparse\b"""
    r"""|["'](?:commander|yargs|meow)["'/]|["']--help["']|--help[|)]|\bOptionParser\b"""
)


@dataclass(frozen=True)
class Probes:
    program: str
    line: tuple[str, ...] = ()
    """The launcher and the script; empty if the entrypoint runs a program that is not the skill's own."""
    syntax: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    help: tuple[str, ...] = ()


def probes_of(entrypoint: Entrypoint, folder: Path) -> Probes:
    words = [word.replace("{skillDir}", str(folder)) for word in entrypoint.command]
    place = next((n for n, word in enumerate(entrypoint.command) if word.startswith("{skillDir}/")), None)
    if place is None or any("{" in word for word in (*words[:place], entrypoint.command[place][1:])):
        return Probes(words[0])
    script, line = words[place], tuple(words[: place + 1])
    program = "python3" if re.fullmatch(r"python[\d.]*", words[0]) else words[0]
    # Any other program may take the skill's file as data, and then --help would be its own.
    if place and program not in (*_SYNTAX, "npx", "bun", "deno", "uv"):
        return Probes(program)
    text = read_text(Path(script))
    return Probes(
        program,
        line,
        syntax=(*_SYNTAX[program], script) if program in _SYNTAX else (),
        imports=("python3", "-c", _PYTHON_IMPORTS, script, str(folder)) if program == "python3" else (),
        help=(*line, "--help") if _HAS_HELP.search(text) else (),
    )
