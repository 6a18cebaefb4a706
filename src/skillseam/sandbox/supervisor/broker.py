"""Answers the calls that a command may not make unasked: `fallocate`, and its connections on the machine's network.

Landlock filters TCP by port alone, and Unix sockets not at all. So the command's `connect` never runs: the keeper reads
the address once, connects a socket of its own if the address is allowed, and puts that socket in place of the
command's. Changing the address after the check therefore gains nothing.
"""

# ruff: noqa: PTH115, PTH116, PTH118, PTH123

import contextlib
import errno
import fcntl
import os
import socket
import struct

from skillseam.sandbox.supervisor import kernel
from skillseam.sandbox.supervisor.files import room_of
from skillseam.sandbox.supervisor.job import Job, Shortage
from skillseam.sandbox.supervisor.room import Room

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_AT_THIS_NUMBER = _GO_ON = 1
_PUNCH_HOLE, _COLLAPSE_RANGE, _INSERT_RANGE = 0x02, 0x08, 0x20
_LOOPBACK = socket.inet_aton("127.0.0.1")
_MAPPED_LOOPBACK = bytes(10) + b"\xff\xff" + _LOOPBACK


def answer(listener: int, job: Job, room: Room) -> Shortage | None:
    """Answer one waiting call, or say what it would run short of and leave it waiting."""
    request = bytearray(80)
    # Both fail when the caller has died or taken a signal meanwhile.
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _RECEIVE, request)
        ticket, process, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
        if number == kernel.number("fallocate"):
            if not (shortage := _shortage_from(process, arguments, room)):
                fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, 0, 0, _GO_ON))
            return shortage
        try:
            if number == kernel.number("socket"):
                value, error = _make_socket(listener, ticket, *(word & 0xFFFFFFFF for word in arguments[:2])), 0
            else:
                _connect(listener, ticket, process, arguments, job)
                value, error = 0, 0
        except (OSError, OverflowError, ValueError, struct.error) as fault:
            value, error = 0, getattr(fault, "errno", None) or errno.EINVAL
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, value, -error, 0))
    return None


def _shortage_from(process: int, arguments: list[int], room: Room) -> Shortage | None:
    descriptor, mode, offset, length = arguments[:4]
    if mode & (_PUNCH_HOLE | _COLLAPSE_RANGE | _INSERT_RANGE):
        return None
    try:
        link = f"/proc/{process}/fd/{descriptor & 0xFFFFFFFF}"
        status, path = os.stat(link), os.readlink(link)
    except OSError:
        return None
    # A program that grows a file often asks for all of it again.
    held = max(room_of(status) - offset, 0)
    return room.check_allocation(path, status.st_dev, max(length - held, 0))


def _make_socket(listener: int, ticket: int, family: int, flags: int) -> int:
    with socket.socket(family) as made:
        # Only a privileged process can undo this, so nothing from another machine reaches it if it listens.
        made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        return _hand_over(listener, ticket, made, flags, None)


def _connect(listener: int, ticket: int, process: int, arguments: list[int], job: Job) -> None:
    descriptor = arguments[0] & 0xFFFFFFFF
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        address = os.pread(memory.fileno(), min(arguments[2] & 0xFFFFFFFF, 128), arguments[1])
    with open(f"/proc/{process}/fdinfo/{descriptor}") as file:
        flags = int(file.read().partition("flags:")[2].split()[0], 8)
    (family,) = struct.unpack_from("H", address)
    if family != socket.AF_UNIX and not _is_proxy(family, address, job["proxy_port"]):
        raise OSError(errno.EACCES, "not the proxy")
    with socket.socket(family) as made:
        made.settimeout(1)
        if family == socket.AF_UNIX:
            _connect_in_tmp(made, process, os.fsdecode(address[2:].partition(b"\0")[0]), job["tmp"])
        else:
            made.connect(("127.0.0.1" if family == socket.AF_INET else "::ffff:127.0.0.1", job["proxy_port"]))
        _hand_over(listener, ticket, made, flags, descriptor)


def _is_proxy(family: int, address: bytes, port: int) -> bool:
    host = {socket.AF_INET.value: address[4:8], socket.AF_INET6.value: address[8:24]}.get(family)
    return host in (_LOOPBACK, _MAPPED_LOOPBACK) and int.from_bytes(address[2:4]) == port


def _connect_in_tmp(made: socket.socket, process: int, path: str, tmp: str) -> None:
    """Only the conversation's own commands make sockets in its temporary folder."""
    opened = os.open(os.path.join(f"/proc/{process}/cwd", path), os.O_PATH)
    try:
        if not os.readlink(f"/proc/self/fd/{opened}").startswith(f"{tmp}/"):
            raise OSError(errno.EACCES, "an outside socket")
        made.connect(f"/proc/self/fd/{opened}")
    finally:
        os.close(opened)


def _hand_over(listener: int, ticket: int, made: socket.socket, flags: int, number: int | None) -> int:
    made.setblocking(not flags & os.O_NONBLOCK)
    placing = 0 if number is None else _AT_THIS_NUMBER
    request = struct.pack("QIIII", ticket, placing, made.fileno(), number or 0, flags & os.O_CLOEXEC)
    return int(fcntl.ioctl(listener, _ADD_DESCRIPTOR, bytearray(request)))
