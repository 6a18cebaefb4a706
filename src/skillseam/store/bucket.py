"""Blobs in an S3-compatible store. Its endpoint and keys come from the usual AWS_ variables."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.store.database import team_extra

RETRY_SECONDS = 30


class Bucket:
    def __init__(self, url: str) -> None:
        if not url.startswith("s3://"):
            fix = msg("Write it as s3://BUCKET or s3://BUCKET/PREFIX, and name the server in AWS_ENDPOINT_URL.")
            raise SkillseamError("config", "config_invalid", msg("files_url is not an S3 address."), fix)
        with team_extra("files_url"):
            from obstore.store import S3Store

        self._url = url
        with self._explained():
            self._store = S3Store.from_url(url, retry_config={"retry_timeout": timedelta(seconds=RETRY_SECONDS)})

    async def put(self, name: str, content: BinaryIO | AsyncIterator[bytes]) -> None:
        with self._explained():
            await self._store.put_async(name, content)

    async def get(self, name: str, target: Path) -> None:
        with target.open("xb") as file, self._explained():
            async for chunk in await self._store.get_async(name):
                await asyncio.to_thread(file.write, chunk)

    async def delete(self, names: Sequence[str]) -> None:
        if names:
            with self._explained():
                await self._store.delete_async(list(names))

    async def delete_all(self, prefix: str) -> None:
        with self._explained():
            async for found in self._store.list_async(f"{prefix}/"):
                await self._store.delete_async([entry["path"] for entry in found])

    async def check(self) -> None:
        with self._explained():
            await self._store.list_with_delimiter_async("none/")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError) as fault:
            why = one_line(str(fault).splitlines()[0], 300)
            message = msg("The file store {url} cannot be used: {why}.", self._url, why)
            fix = msg("Check files_url, that its bucket exists, and the AWS_ variables.")
            may_pass = not isinstance(fault, FileNotFoundError)
            raise SkillseamError("config", "store_failed", message, fix, may_pass) from None
