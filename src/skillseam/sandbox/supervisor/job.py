"""What the runtime and a command's keeper say to each other: one line of JSON each way."""

import json
from typing import Literal, TypedDict

Mode = Literal["namespaces", "bubblewrap", "landlock", "seatbelt", "none"]
MountKind = Literal["read", "write", "scratch", "empty", "mask", "link"]
Mount = tuple[MountKind, str, str]
"""Kind, target and source. `scratch` is a new writable folder, `empty` a new read-only one, `mask` a shut file."""

ISOLATED: tuple[Mode, ...] = ("namespaces", "bubblewrap")
"""The modes in which a command has a root folder, a network and a process table of its own."""
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
KILLED = 137


class Job(TypedDict):
    mode: Mode
    argv: list[str]
    cwd: str
    env: dict[str, str]
    tmp: str
    """The real path of the temporary folder, if there is one."""
    timeout: float
    terminal: bool
    """Standard input is a pseudo-terminal, which becomes the controlling one."""
    mounts: list[Mount]
    read: list[str]
    write: list[str]
    protected: list[str]
    proxy_port: int
    memory: int
    processes: int
    bubblewrap: str


class Ending(TypedDict, total=False):
    exit_code: int
    stopped_by: Literal["timeout", "memory", "processes"]
    fault: str
    """Why the sandbox could not be set up. The command did not run."""


def encode(message: Job | Ending) -> bytes:
    return json.dumps(message).encode() + b"\n"


def python_running(executable: str, import_path: list[str], module: str) -> list[str]:
    """A command line that calls `main` in one of these modules, whatever the working folder and variables hold."""
    code = f"import sys; sys.path += {import_path!r}; from {__package__}.{module} import main; main()"
    return [executable, "-I", "-S", "-X", "utf8", "-c", code]
