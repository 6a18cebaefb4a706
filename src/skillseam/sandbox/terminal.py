"""Connects an interactive command to the user through a terminal of its own, so that it never holds the real one."""

import asyncio
import contextlib
import os
import sys
import termios
import tty
from collections.abc import Iterator

_CHUNK = 1 << 16


@contextlib.contextmanager
def users_terminal() -> Iterator[tuple[list[int], bool]]:
    """Gives the command's three standard streams, and whether they are a terminal."""
    sys.stdout.flush()
    if not os.isatty(0):
        yield [0, 1, 2], False
        return
    loop, saved = asyncio.get_running_loop(), termios.tcgetattr(0)
    ours, theirs = os.openpty()
    termios.tcsetattr(theirs, termios.TCSANOW, saved)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(0))
    os.set_blocking(ours, False)

    def type_in() -> None:
        with contextlib.suppress(OSError):
            if keys := os.read(0, 1024):
                os.write(ours, keys)
            else:
                loop.remove_reader(0)

    def show() -> bool:
        try:
            data = os.read(ours, _CHUNK)
        except OSError:
            return False
        with open(1, "wb", closefd=False) as screen:
            return screen.write(data) > 0

    try:
        tty.setraw(0, termios.TCSANOW)  # Ctrl-C and line editing now belong to the command's terminal.
        loop.add_reader(0, type_in)
        loop.add_reader(ours, show)
        yield [theirs] * 3, True
    finally:
        loop.remove_reader(0)
        loop.remove_reader(ours)
        for _ in range(64):
            if not show():
                break
        termios.tcsetattr(0, termios.TCSADRAIN, saved)
        os.close(ours)
        os.close(theirs)
