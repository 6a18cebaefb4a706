"""Fetches the files that a repository keeps in Git LFS. It speaks the batch API itself, so git-lfs is not needed."""

import asyncio
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from skillseam.net.fetch import Request, fetch
from skillseam.protocol.messages import msg
from skillseam.readers.limits import size_text
from skillseam.skills.folder import MAX_BYTES, MAX_POINTER_BYTES, Pointer, pointer_in
from skillseam.skills.install.downloads import DOWNLOAD_SECONDS, Downloader, body_of, fields, json_of, records
from skillseam.skills.install.tree import MAX_DOWNLOAD_BYTES, too_large, wrong_digest

OBJECTS_A_BATCH = 100
_JSON = dict.fromkeys(("accept", "content-type"), "application/vnd.git-lfs+json")


async def fetch_large_files(repository: str, folders: Iterable[Path], web: Downloader) -> None:
    """A file that the server will not give, as for a private repository, stays a pointer, which vetting reports."""
    pointers = await asyncio.to_thread(_pointers_in, folders)
    sizes = [pointer.size for pointer in pointers.values()]
    if sum(sizes) > MAX_BYTES or max(sizes, default=0) > MAX_DOWNLOAD_BYTES:
        size = size_text(sum(sizes))
        raise too_large(msg("The skill keeps {size} in Git LFS, which is more than an install fetches.", size))
    wanted = list(dict.fromkeys(pointers.values()))
    for start in range(0, len(wanted), OBJECTS_A_BATCH):
        for pointer, request in (await _downloads(repository, wanted[start : start + OBJECTS_A_BATCH], web)).items():
            paths = [path for path, other in pointers.items() if other == pointer]
            response = await fetch(request, web.rule, max_bytes=MAX_DOWNLOAD_BYTES, timeout=DOWNLOAD_SECONDS)
            content = body_of(response, paths[0].name)
            if (hashlib.sha256(content).hexdigest(), len(content)) != pointer:
                raise wrong_digest(paths[0].name)
            for path in paths:
                await asyncio.to_thread(path.write_bytes, content)


def _pointers_in(folders: Iterable[Path]) -> dict[Path, Pointer]:
    files = (Path(parent, name) for folder in folders for parent, _, names in os.walk(folder) for name in names)
    small = (path for path in files if path.stat().st_size <= MAX_POINTER_BYTES)
    return {path: pointer for path in small if (pointer := pointer_in(path.read_bytes()))}


async def _downloads(repository: str, pointers: list[Pointer], web: Downloader) -> dict[Pointer, Request]:
    asked = {"operation": "download", "transfers": ["basic"], "objects": [one._asdict() for one in pointers]}
    url = f"{repository.rstrip('/').removesuffix('.git')}.git/info/lfs/objects/batch"
    response = await fetch(Request(url, "POST", _JSON, json.dumps(asked).encode()), web.rule)
    if response.status == 429 or response.status >= 500:  # It may pass, and the lock file must not record pointers.
        body_of(response, url)
    by_oid, downloads = {pointer.oid: pointer for pointer in pointers}, {}
    for entry in records(json_of(response).get("objects")):
        action = fields(fields(entry.get("actions")).get("download"))
        if (pointer := by_oid.get(str(entry.get("oid")))) and isinstance(action.get("href"), str):
            headers = {name.lower(): str(value) for name, value in fields(action.get("header")).items()}
            downloads[pointer] = Request(action["href"], headers=headers)
    return downloads
