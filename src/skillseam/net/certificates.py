"""The certificates that HTTPS trusts. Loading them takes longer than many a request, so clients share them."""

import os
import ssl
from functools import lru_cache
from pathlib import Path


def tls_context() -> ssl.SSLContext:
    """As httpx would make it. It is made again when the variables or the files have changed."""
    usual = ssl.get_default_verify_paths()
    places = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), usual.openssl_cafile, usual.openssl_capath
    return _loaded(places, tuple(map(_changed_at, places)))


@lru_cache(maxsize=1)
def _loaded(*_stamps: object) -> ssl.SSLContext:
    import httpcore2

    return httpcore2.default_ssl_context()


def _changed_at(place: str | None) -> int | None:
    try:
        return Path(place).stat().st_ctime_ns if place else None
    except OSError:
        return None
