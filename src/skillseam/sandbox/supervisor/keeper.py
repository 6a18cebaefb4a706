"""One keeper for each command: it starts the command, holds it to its limits, and leaves nothing running."""

# ruff: noqa: PTH123

import contextlib
import json
import os
import select
import signal
import socket
import sys
import time

from skillseam.sandbox.supervisor import broker, bubblewrap, init, kernel, namespaces, tree
from skillseam.sandbox.supervisor.job import ISOLATED, KILLED, Ending, Job, encode
from skillseam.sandbox.supervisor.restrict import become_command, fork

_CHECK_SECONDS = 0.1 if sys.platform == "linux" else 1.0


def keep(control: socket.socket, network: socket.socket, streams: list[int]) -> None:
    """The runtime closes its end of `control` to cancel, and the kernel closes it if the runtime dies."""
    supervisor = os.getppid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with control.makefile("rb") as file:
        job: Job = json.loads(file.readline())
    if sys.platform == "linux":
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
    if job["mode"] == "namespaces":
        namespaces.unshare()
    reports, report = socket.socketpair()
    from_child, to_keeper = socket.socketpair()
    with report, to_keeper, network:
        child = fork(report, lambda: _start(job, report, network, to_keeper if job["mode"] == "landlock" else None))
    deaths = wake_on_child_death()
    try:
        calls = socket.recv_fds(from_child, 1, 1)[1] if job["mode"] == "landlock" else []
        ending = _watch(job, child, supervisor, control, reports, deaths, calls)
        if job["mode"] in ISOLATED and ending.keys() == {"exit_code"} and ending["exit_code"] != KILLED:
            control.sendall(encode(ending))  # Its first process has ended all the others already.
            return
    finally:
        if sys.platform != "linux":
            # With no subreaper, orphans are found only by their process group.
            tree.end_descendants()
            with contextlib.suppress(OSError):
                os.killpg(child, signal.SIGKILL)
        tree.end_descendants()
    control.sendall(encode(ending))


def _start(job: Job, report: socket.socket, network: socket.socket, to_keeper: socket.socket | None) -> None:
    if sys.platform == "linux":
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")  # If the machine runs out of memory first, the kernel ends the command and not us.
    if job["mode"] == "bubblewrap":
        bubblewrap.become_init(job, report, network)
    if job["mode"] == "namespaces":
        namespaces.furnish(job)
        init.run(job, report, network)
    become_command(job, report, to_keeper)


def _watch(
    job: Job, child: int, supervisor: int, control: socket.socket, reports: socket.socket, deaths: int, calls: list[int]
) -> Ending:
    events = select.poll()
    for descriptor in (control.fileno(), reports.fileno(), deaths, *calls):
        events.register(descriptor, select.POLLIN)
    deadline, next_check = time.monotonic() + job["timeout"], time.monotonic() + _CHECK_SECONDS
    while True:
        status = _reap(child)
        wait = 0 if status is not None else max(0, min(deadline, next_check) - time.monotonic())
        ready = dict(events.poll(wait * 1000))
        if reports.fileno() in ready:
            if said := reports.recv(65536):
                ending: Ending = json.loads(said.splitlines()[0])
                return ending
            events.unregister(reports)
        if status is not None:
            if job["mode"] in ISOLATED and not os.WIFSIGNALED(status):
                return Ending(fault=f"{job['mode']} ended with code {tree.exit_code(status)}")
            return Ending(exit_code=tree.exit_code(status))
        if control.fileno() in ready or os.getppid() != supervisor:
            return Ending(exit_code=KILLED)
        if deaths in ready:
            os.read(deaths, 4096)
        if calls and ready.get(calls[0], 0) & select.POLLIN:
            broker.answer(calls[0], job)
        if time.monotonic() >= deadline:
            return Ending(exit_code=KILLED, stopped_by="timeout")
        if time.monotonic() >= next_check:
            processes = tree.descendants()
            if len(processes) > job["processes"]:
                return Ending(exit_code=KILLED, stopped_by="processes")
            if tree.exceeds_memory(processes, job["memory"]):
                return Ending(exit_code=KILLED, stopped_by="memory")
            next_check = time.monotonic() + _CHECK_SECONDS


def wake_on_child_death() -> int:
    """A descriptor that becomes readable whenever a child ends."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.siginterrupt(signal.SIGCHLD, False)
    return reader


def _reap(child: int) -> int | None:
    """Collect adopted orphans too, and give the child's status if it has ended."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return ended[1]
    return None
