"""Finds out by trying whether a mode holds on this machine, and words what it leaves open."""

import os
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.sandbox.protocol import Access, Command, Outcome, SandboxReport, Stream
from skillseam.sandbox.supervisor.job import ISOLATED, Mode

_ATTEMPTS = """
import sys, posix, _socket
outside, port = sys.argv[1], int(sys.argv[2])
proxy = posix.environ[b"HTTP_PROXY"].rpartition(b":")[2]
attempts = {
    "workspace": lambda: open("made", "w"),
    "proxy": lambda: _socket.socket().connect(("127.0.0.1", int(proxy))),
    "reading": lambda: open(outside),
    "writing": lambda: open(outside, "a"),
    "network": lambda: _socket.socket().connect(("127.0.0.1", port)),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""
_ALLOW_NAMESPACES = msg(
    "Allow user namespaces (on Ubuntu, install bubblewrap and its AppArmor profile; see docs/sandbox.md)."
)

Run = Callable[[Command, Callable[[Stream, bytes], None]], Awaitable[Outcome]]


async def why_not(run: Run) -> str | None:
    """Run a command that tries our own file and our own server. None if it reaches just what it should."""
    said: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}

    def collect(stream: Stream, data: bytes) -> None:
        said[stream] += data

    try:
        with tempfile.TemporaryDirectory(prefix="skillseam-") as name, socket.create_server(("127.0.0.1", 0)) as server:
            workspace, outside = Path(name, "workspace"), Path(name, "outside")
            workspace.mkdir()
            outside.touch()
            python = os.path.realpath(sys.executable)  # As it was typed, it may pass through a hidden folder.
            argv = [python, "-I", "-S", "-c", _ATTEMPTS, str(outside), str(server.getsockname()[1])]
            await run(Command(argv, workspace, {}, Access(write=[workspace]), timeout=60), collect)
    except (SkillseamError, OSError) as fault:
        return _last_line(said["stderr"]) or str(fault.__cause__ or fault)
    reached = said["stdout"].decode(errors="replace").split()
    if reached == ["workspace", "proxy"]:
        return None
    return _last_line(said["stderr"]) or msg("a trial command reached: {reached}", ", ".join(reached) or msg("nothing"))


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def describe(mode: Mode, failures: Mapping[Mode, str]) -> SandboxReport:
    if mode == "none":
        reasons = joined("; ", (joined(": ", failure) for failure in failures.items()))
        reasons = reasons or msg("none exists for {platform}", sys.platform)
        fix = msg("Use macOS or Linux 6.2 or later (on Windows, WSL 2). Until then, each command needs your approval.")
        weakness = _weakness("sandbox_unavailable", msg("No sandbox holds on this machine ({reasons}).", reasons), fix)
        return SandboxReport(enforced=False, backend=mode, private_tmp=False, weaknesses=[weakness])
    found = _on_macos() if mode == "seatbelt" else _on_linux(mode, failures.get("namespaces", msg("not tried")))
    return SandboxReport(enforced=True, backend=mode, private_tmp=mode in ISOLATED, weaknesses=found)


def _on_linux(mode: Mode, reason: str) -> list[ErrorInfo]:
    from skillseam.sandbox.supervisor.kernel import landlock_version

    if mode in ISOLATED:
        return []
    if "No space left" in reason:
        reason = msg("user.max_user_namespaces allows none")
    messages = {
        "tmp_not_private": msg(
            "Namespaces are not available ({reason}), so commands get TMPDIR and no /tmp of their own.", reason
        ),
        "protected_paths_writable": msg("Git's hooks and config in a bound workspace are not read-only."),
        "metadata_open": msg("A command can see that outside files exist, and change the modes and times of yours."),
        "processes_visible": msg("A command can read other programs' command lines, and shares /dev/shm with them."),
    }
    if landlock_version() < 6:
        messages["signals_open"] = msg("Before Linux 6.12, a command can send signals to your other programs.")
    return [_weakness(code, message, _ALLOW_NAMESPACES) for code, message in messages.items()]


def _on_macos() -> list[ErrorInfo]:
    messages = {
        "tmp_not_private": msg("macOS has no private mounts, so commands get TMPDIR and no /tmp of their own."),
        "dns_open": msg("A command can look up names, and listen on a port."),
        "daemons_survive": msg("A process that detaches itself can outlive its command, still inside the sandbox."),
    }
    fix = msg("Run skillseam in a Linux virtual machine.")
    return [_weakness(code, message, fix) for code, message in messages.items()]


def _weakness(code: str, message: str, fix: str) -> ErrorInfo:
    return ErrorInfo(kind="tool", code=code, message=message, fix=fix)
