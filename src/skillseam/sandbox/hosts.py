"""Which hosts a grant covers, and which addresses a granted name may lead to."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Cloud metadata services that lie outside the link-local ranges.
_METADATA = {ipaddress.ip_address(text) for text in ("100.100.100.200", "fd00:ec2::254")}


@dataclass(frozen=True)
class Target:
    host: str
    """In lower case and ASCII, with no final dot."""
    port: int

    @classmethod
    def parse(cls, authority: str, default_port: int) -> "Target":
        """Raises ValueError for what is not `host` or `host:port`."""
        parts = urlsplit(f"//{authority}")
        host = (parts.hostname or "").removesuffix(".")
        if address := _address(host):
            return cls(str(address), parts.port or default_port)
        host = host.encode("idna").decode()
        # Resolvers read 2130706433 and 0x7f.1 as addresses, and a person who approves one would not.
        if len(host) > 253 or not _NAME.fullmatch(host) or _NUMBER.fullmatch(host.rpartition(".")[2]):
            raise ValueError(f"{authority!r} is not a host")
        return cls(host, parts.port or default_port)

    @property
    def is_loopback(self) -> bool:
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"

    @property
    def is_literal(self) -> bool:
        """The name says plainly where it leads, so whoever granted it meant that address."""
        return self.host == "localhost" or _address(self.host) is not None

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def grant(self) -> str:
        """What to ask the user for."""
        return self.authority if self.is_literal or self.port not in (80, 443) else self.host


def is_granted(target: Target, grants: Iterable[str]) -> bool:
    for grant in grants:
        try:
            wanted = Target.parse(grant.removeprefix("*."), target.port)
        except ValueError:
            continue
        named = target.host.endswith(f".{wanted.host}") if grant.startswith("*.") else target.host == wanted.host
        if named and wanted.port == target.port:
            return True
    return False


def is_local(text: str) -> bool:
    """This machine, its link, or a cloud's metadata service: nowhere that a public name should lead."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ipaddress.IPv4Address(address.packed[-4:])
    this_network = address.version == 4 and address.packed[0] == 0
    special = address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
    return special or this_network or address in _METADATA


def _address(host: str) -> Address | None:
    try:
        return None if "%" in host else ipaddress.ip_address(host)
    except ValueError:
        return None
