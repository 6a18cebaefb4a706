"""The proxy that the user's variables name for a host. Each HTTP library would read them in a way of its own."""

import urllib.request
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(scheme: str, authority: str, configured: Mapping[str, str] | None = None) -> str | None:
    """`configured` holds a program's own settings, by scheme and `no`, and comes before the variables."""
    variables, configured = urllib.request.getproxies(), configured or {}
    proxies = {**variables, **configured}
    if not (address := proxies.get(scheme) or proxies.get("all")):
        return None
    exceptions = f"{variables.get('no', '')},{configured.get('no', '')}".split(",")
    if urllib.request.proxy_bypass(authority) or any(_covers(one.strip(), authority) for one in exceptions if one):
        return None
    return address if "://" in address else f"http://{address}"


def basic_login(user: str, password: str) -> str:
    """The value of a header that signs in with these, as UTF-8."""
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def _covers(exception: str, authority: str) -> bool:
    with suppress(ValueError):
        return ip_address(urlsplit(f"//{authority}").hostname or "") in ip_network(exception, strict=False)
    name = exception.rpartition("://")[2].removeprefix("*.")
    return bool(urllib.request.proxy_bypass_environment(authority, {"no": name}))  # type: ignore[attr-defined]
