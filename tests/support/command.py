"""Runs the command in a process that is forked from one which has imported the product, since that is most of a start.

Tests of the start itself, of signals and of terminals run `COMMAND`.
"""

import atexit
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path

COMMAND = (sys.executable, "-m", "skillseam")
PATIENCE = 240

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["support.preloaded"])


def _read_by_python():
    """The variables that count only when an interpreter starts."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LC_", "LANG", "TZ"))}


_USUAL = _read_by_python()


def run(args, cwd, stdin):
    line = [*COMMAND, *args]
    if _read_by_python() != _USUAL:
        return subprocess.run(line, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    # The server looks for what it preloads before it is told our import path.
    with contextlib.chdir(Path(__file__).parents[1]):
        forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text, "utf-8")
        process = _forks.Process(target=_become_command, args=(args, cwd, dict(os.environ), streams))
        process.start()
        try:
            process.join(PATIENCE)
            assert process.exitcode is not None, f"{args} did not end"
        finally:
            process.kill()
        return subprocess.CompletedProcess(line, process.exitcode, *(path.read_text("utf-8") for path in streams[1:]))


def _become_command(args, cwd, variables, streams):
    from skillseam.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = open(0, closefd=False), ["skillseam", *args]  # noqa: SIM115
    try:
        main()
    finally:
        atexit._run_exitfuncs()
