"""Downloads a large file from the model hub. It blocks, so only child processes run it.

huggingface_hub starts a file afresh after an interruption, so short-lived commands would never finish one.
"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_session
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from skillseam.protocol.messages import msg
from skillseam.system.atomic import sha256_of

FRUITLESS_ATTEMPTS = 3
TIMEOUT_SECONDS = 20


class DamagedDownload(ValueError):
    """What came has been deleted."""


def is_sha256(tag: str) -> bool:
    """Only a large file's tag is its SHA-256."""
    return bool(re.fullmatch("[0-9a-f]{64}", tag))


def download(url: str, partial: Path, size: int, tag: str, advance: Callable[[], None] = lambda: None) -> None:
    """Goes on from what `partial` holds until it is whole. Raises `httpx2.HTTPError` or `ValueError`."""
    partial.touch()
    most, fruitless = partial.stat().st_size, 0
    while partial.stat().st_size < size:
        fault: Exception = ValueError(msg("the file ended early"))
        try:
            _continue(url, partial, size, advance)
        except httpx2.HTTPError as cause:
            fault = cause
        if (held := partial.stat().st_size) > most:
            most, fruitless = held, 0
        elif (fruitless := fruitless + 1) == FRUITLESS_ATTEMPTS:
            raise fault
        time.sleep(fruitless / 2)
    if partial.stat().st_size != size or (is_sha256(tag) and sha256_of(partial) != tag):
        partial.unlink()
        raise DamagedDownload(msg("the file was damaged on its way here"))


def _continue(url: str, partial: Path, size: int, advance: Callable[[], None]) -> None:
    start = partial.stat().st_size
    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    timeout = max(constants.HF_HUB_DOWNLOAD_TIMEOUT, TIMEOUT_SECONDS)
    with get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
        response.raise_for_status()
        with partial.open("ab" if response.status_code == 206 else "wb", buffering=0) as output:
            for data in response.iter_bytes():
                output.write(data)
                advance()
                if output.tell() > size:
                    break
            os.fsync(output.fileno())
