"""Both ends of a child process. Work runs in one so that a cancel ends it at once, and a crash is only an error."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.shape import JsonObject

Report = Callable[[JsonObject], None]
_LOG_TAIL_BYTES = 4000


class Child:
    """It has a session of its own, so Ctrl-C cancels a turn and not the child, and it has no terminal to ask at."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        stdin: IO[bytes] | int = subprocess.PIPE,
        stdout: IO[bytes] | int = subprocess.PIPE,
        logged: bool = True,
        env: Mapping[str, str] | None = None,
        cwd: Path | str | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._log = tempfile.TemporaryFile() if logged else None  # noqa: SIM115 - closed by `close`.
        self.process = subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=stdout,
            stderr=self._log or subprocess.DEVNULL,
            env=env,
            cwd=cwd,
            pass_fds=pass_fds,
            start_new_session=True,
        )

    @classmethod
    def start(cls, module: str, order: JsonObject) -> Self:
        """Runs a module of ours that calls `run_as_child`."""
        variables = os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYTHONIOENCODING": "utf-8"}
        # -P keeps the user's current folder off the import path.
        child = cls([sys.executable, "-P", "-m", module], env=variables)
        # A long order fills the pipe before the child reads it.
        threading.Thread(target=child._send, args=[json.dumps(order).encode() + b"\n"], daemon=True).start()
        return child

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    async def read(self) -> JsonObject | None:
        """The next report, or None once the child has ended. A fault that it reports is raised."""
        assert self.process.stdout
        line = await asyncio.to_thread(self.process.stdout.readline)
        if not line.endswith(b"\n"):
            await asyncio.to_thread(self.process.wait)
            return None
        report: JsonObject = json.loads(line)
        if "fault" in report:
            raise SkillseamError(*report["fault"])
        return report

    async def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self.process.wait, seconds)
        return not self.running

    def last_words(self) -> str:
        """The end of its standard error."""
        assert self._log
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        return self._log.read().decode(errors="replace").strip()

    def kill(self) -> None:
        """With all that it started."""
        if self.running:
            with suppress(ProcessLookupError):
                self.process.kill() if sys.platform == "win32" else os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        """Waits for it to end."""
        self.process.wait()
        for file in filter(None, (self.process.stdin, self.process.stdout, self._log)):
            with suppress(OSError):
                file.close()

    async def stop(self) -> None:
        self.kill()
        await asyncio.to_thread(self.close)

    def _send(self, line: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):
            self.process.stdin.write(line)
            self.process.stdin.flush()


def run_as_child(work: Callable[[JsonObject, Report], None]) -> None:
    """Takes its order, reports in JSON lines, prints nowhere, and dies with its parent."""
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints goes to the log.
    order = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()

    def report(message: JsonObject) -> None:
        reports.write(json.dumps(message) + "\n")

    try:
        work(order, report)
    except SkillseamError as fault:
        report({"fault": fault.args})


def _die_with_parent() -> None:
    # The system closes the parent's end of the pipe however the parent ends.
    while os.read(0, 1):
        pass
    os._exit(1)
