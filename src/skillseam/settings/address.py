"""The address of a model's server, which is what a key belongs to."""

import re
from urllib.parse import urlsplit


def tidied(base_url: str) -> str:
    return re.sub(r"(/chat/completions|/responses|/messages)?/*$", "", base_url.strip(), count=1)


def address_of(base_url: str) -> str:
    """In one spelling, and without any password that it holds, so that it can be compared and shown."""
    scheme, slashes, rest = tidied(base_url).partition("://")
    authority, slash, path = rest.partition("/")
    return f"{scheme}{slashes}{authority.rpartition('@')[2]}".lower() + slash + path


def is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return whole and text.isprintable() and " " not in text
