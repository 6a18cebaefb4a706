"""Has bubblewrap make the namespaces, on machines that allow that to it alone."""

import os
import socket
import sys
from typing import NoReturn

from skillseam.sandbox.supervisor.job import Job, encode, python_running


def become_init(job: Job, report: socket.socket, network: socket.socket) -> NoReturn:
    handed = os.memfd_create("job")  # The job holds keys, and any user can read a command line.
    with open(handed, "wb", closefd=False) as file:
        file.write(encode(job))
        file.seek(0)
    descriptors = [handed, report.fileno(), network.fileno()]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    inside = [*python_running(os.path.realpath(sys.executable), sys.path, "init"), *map(str, descriptors)]
    os.execve(job["bubblewrap"], ["bwrap", *_options(job), "--", *inside], {})


def _options(job: Job) -> list[str]:
    options = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--die-with-parent", "--as-pid-1"]
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--chdir", "/"]
    for kind, target, source in job["mounts"]:
        if kind in ("scratch", "empty"):
            options += ["--tmpfs", target]
        else:
            options += [{"write": "--bind", "link": "--symlink"}.get(kind, "--ro-bind"), source, target]
    for folder in ["/proc", "/dev", *(target for kind, target, _ in job["mounts"] if kind == "empty"), "/"]:
        options += ["--remount-ro", folder]
    return options
