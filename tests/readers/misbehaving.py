"""Jobs for a reader process. They live in a module of their own, as a child must be able to import them."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

from skillseam.protocol.errors import SkillseamError


def hang(pid_file):
    """Starts a helper program, then sleeps in native code without giving up the interpreter's lock."""
    helper = subprocess.Popen(["sleep", "600"])
    draft = Path(f"{pid_file}.draft")
    draft.write_text(f"{os.getpid()} {helper.pid}")
    draft.rename(pid_file)
    ctypes.PyDLL(None).sleep(600)


def refuse():
    raise SkillseamError("attachment", "file_empty", "It is empty.", "Fill it.")


def chatter():
    print("noise" * 100_000, flush=True)
    return sys.stdin.read()


def surroundings():
    return dict(os.environ), sys.path


def meet(own, other):
    own.touch()
    while not other.exists():
        time.sleep(0.01)
    return os.getpid()
