"""The runtime's side of the supervisor: hands it a command, then carries output and the network until the end."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from skillseam.net.proxy import Proxy
from skillseam.protocol.messages import msg
from skillseam.sandbox.limits import CappedOutput
from skillseam.sandbox.private_network import PrivateNetwork
from skillseam.sandbox.protocol import Stream
from skillseam.sandbox.supervisor.job import Ending, Job, encode, python_running
from skillseam.sandbox.system import supervisor_packages
from skillseam.system.child import Child

_CHUNK = 1 << 16
_MOST_IN_A_PIPE = 1 << 20
_ENDING_SECONDS = 10
_MOST_AT_ONCE = 64  # Each holds six of our descriptors, of which a process often gets only 1,024.


class Supervisor:
    """Starts on first use, and again if it has died."""

    def __init__(self) -> None:
        self.places = asyncio.Semaphore(_MOST_AT_ONCE)
        self._running: tuple[Child, socket.socket] | None = None

    def start(self) -> socket.socket:
        if self._running and not self._running[0].running:
            self._running[1].close()
            self._running = None
        if not self._running:
            ours, theirs = socket.socketpair()
            argv = python_running(sys.executable, [str(folder.parent) for folder in supervisor_packages()], "serve")
            env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
            with theirs:
                argv, kept = [*argv, str(theirs.fileno()), str(os.getpid())], [theirs.fileno()]
                child = Child(argv, stdin=DEVNULL, stdout=DEVNULL, logged=False, env=env, cwd="/", pass_fds=kept)
            ours.setblocking(False)
            self._running = child, ours
        return self._running[1]

    async def hand_over(self, descriptors: list[int]) -> None:
        while True:
            try:
                socket.send_fds(self.start(), [b"."], descriptors)
                return
            except BlockingIOError:
                await asyncio.sleep(0.01)

    async def aclose(self) -> None:
        """Ends every running command too."""
        if self._running:
            (child, requests), self._running = self._running, None
            with requests, contextlib.suppress(OSError):
                requests.shutdown(socket.SHUT_RDWR)
            await asyncio.to_thread(child.close)


async def launch(
    supervisor: Supervisor,
    job: Job,
    output: CappedOutput,
    proxy: Proxy,
    listener: socket.socket | None,
    interactive: bool,
) -> Ending:
    """With no `listener`, the proxy serves the one that comes out of the command's own network, if it has one."""
    loop = asyncio.get_running_loop()
    async with supervisor.places, contextlib.AsyncExitStack() as stack:
        with contextlib.ExitStack() as handed:
            control, their_control = _channel(stack, handed)
            network, their_network = _channel(stack, handed)
            pipes: list[_Pipe] = []
            if interactive:
                from skillseam.sandbox.terminal import users_terminal

                streams, job["terminal"] = stack.enter_context(users_terminal())
            else:
                streams = [handed.enter_context(Path(os.devnull).open("rb")).fileno()]
                names: tuple[Stream, ...] = ("stdout", "stderr")
                for name in names:
                    reader, writer = os.pipe()
                    handed.callback(os.close, writer)
                    streams.append(writer)
                    pipes.append(_Pipe(name, reader, output, lambda: _cancel(control)))
                    stack.callback(pipes[-1].close)
            await supervisor.hand_over([their_control, their_network, *streams])
        serving = asyncio.create_task(proxy.serve(listener) if listener else PrivateNetwork(proxy, network).serve())
        stack.push_async_callback(_stop, serving)
        try:
            with contextlib.suppress(ConnectionError):  # The ending says why.
                await loop.sock_sendall(control, encode(job))
            ending = await _ending(control)
        except asyncio.CancelledError:
            _cancel(control)
            with contextlib.suppress(OSError):
                async with asyncio.timeout(_ENDING_SECONDS):
                    await _ending(control)
            raise
        for pipe in pipes:
            pipe.drain()
        return ending


def _channel(ours: contextlib.AsyncExitStack, theirs: contextlib.ExitStack) -> tuple[socket.socket, int]:
    near, far = socket.socketpair()
    near.setblocking(False)
    return ours.enter_context(near), theirs.enter_context(far).fileno()


def _cancel(control: socket.socket) -> None:
    with contextlib.suppress(OSError):
        control.shutdown(socket.SHUT_WR)


async def _ending(control: socket.socket) -> Ending:
    said = b""
    with contextlib.suppress(ConnectionError):
        while data := await asyncio.get_running_loop().sock_recv(control, _CHUNK):
            if (said := said + data).endswith(b"\n"):
                ending: Ending = json.loads(said.splitlines()[0])
                return ending
    return Ending(fault=msg("its supervisor was stopped"))


async def _stop(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])


class _Pipe:
    def __init__(self, name: Stream, descriptor: int, output: CappedOutput, stop: Callable[[], None]) -> None:
        self._name, self._descriptor, self._output, self._stop = name, descriptor, output, stop
        self._fault: Exception | None = None
        self._loop = asyncio.get_running_loop()
        os.set_blocking(descriptor, False)
        self._loop.add_reader(descriptor, self._read)

    def _read(self) -> int:
        try:
            data = os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return 0
        try:
            self._output.add(self._name, data)
        except Exception as fault:
            self._fault = fault
        if self._fault or self._output.overflowed:
            self._stop()
            data = b""
        if not data:
            self._loop.remove_reader(self._descriptor)
        return len(data)

    def drain(self) -> None:
        """Take what is there without waiting for the pipe to close, as an unconfined stray may hold it open."""
        left = _MOST_IN_A_PIPE
        while left > 0 and not self._fault and (count := self._read()):
            left -= count
        if self._fault:
            raise self._fault

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)
