"""The places that the user has named, and a command's `~`, which is its skill's home and not the user's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skillseam.protocol.events import Steer, User
from skillseam.protocol.messages import msg
from skillseam.seams.context import DEFAULT_USER, CallContext
from skillseam.seams.workspace import real_path
from skillseam.tools.shell.access import may_offer

_IN_HOME = re.compile(
    r"""(?<![\w/])(?:~|\$HOME|\$\{HOME\})"?/((?:\\.|"[^"\n]*"|'[^'\n]*'|[^\s'"`;|&<>()])+)"""
    r"""|"(?:\$HOME|\$\{HOME\})/([^"\n]+)\""""
)


def is_named(context: CallContext, path: Path, state: Path) -> bool:
    """It or a folder above it. `~/work-notes` does not name `~/work`, but Chinese goes on with no space."""
    said = "\n".join(event.text for event in context.events if isinstance(event, User | Steer))
    said = said.replace("~/", f"{Path.home()}/")
    places = (place for place in (path, *path.parents) if str(place) in said and may_offer(place, state))
    return any(re.search(rf"(?<![\w/]){re.escape(str(place))}(?![\w-]|\.\w)", said, re.ASCII) for place in places)


def named_in_home(context: CallContext, command: str, state: Path) -> list[Path]:
    """The command's paths under `~` that the user has named, as the user means them."""
    if context.user != DEFAULT_USER:  # On a server, the home is that of its own account.
        return []
    return [path for path in dict.fromkeys(paths_in_home(command)) if is_named(context, path, state)]


def taken_for_the_users(context: CallContext, command: str, home: Path, state: Path) -> list[str]:
    """A warning for each that the skill's own `home` has, once the command has run."""
    said = msg("~/{name} was {own}, in the skill's own home, and not the user's. Put a result in the workspace.")
    names = (path.relative_to(Path.home()) for path in named_in_home(context, command, state))
    own = (name for name in names if real_path(home / name).is_relative_to(real_path(home)))
    return [said.format(name, home / name) for name in own if os.path.lexists(home / name)]


def paths_in_home(command: str) -> Iterator[Path]:
    """Each ends before its first part that bash fills in, or with its first that is new."""
    for word, quoted in _IN_HOME.findall(command):
        path = Path.home()
        for part in (quoted or re.sub(r"""[\\'"]""", "", word)).split("/"):
            if re.search(r"[*?$\[{]", part) or not os.path.exists(path):  # noqa: PTH110
                break
            path /= part
        yield path
