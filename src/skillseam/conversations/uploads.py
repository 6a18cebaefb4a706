"""Files that have reached a server, and wait for the message that attaches them."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncIterable
from pathlib import Path

from skillseam.protocol.attachment import Attachment, media_type_of
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.seams.context import Workspace
from skillseam.store.attachments import plain_name
from skillseam.store.shared_files import SharedFiles
from skillseam.system.flush import flush

_ID = re.compile(r"upload_[0-9a-f]{16}")


class Uploads:
    def __init__(self, workspace: Workspace, shared: SharedFiles | None) -> None:
        self._root = workspace.private / "uploads"
        self._shared = shared

    async def save(self, name: str, chunks: AsyncIterable[bytes], most_bytes: int) -> Attachment:
        """All of it, or nothing."""
        folder, name = self._root / f"upload_{secrets.token_hex(8)}", plain_name(re.split(r"[/\\]", name)[-1])
        partial = folder.with_suffix(".partial")
        try:
            partial.mkdir(parents=True)
            with (partial / name).open("wb") as file:
                async for chunk in chunks:
                    check_size(name, file.tell() + len(chunk), most_bytes)
                    await asyncio.to_thread(file.write, chunk)
            partial.rename(folder)
            if self._shared:
                await self._shared.mirror(folder).push()
            else:
                await asyncio.to_thread(flush, folder / name, folder, self._root, *self._root.parents[:2])
        except OSError as fault:
            message = msg("{name} could not be saved: {strerror}.", name, reason_of(fault))
            raise SkillseamError("attachment", "copy_failed", message, msg("Check the disk's free space.")) from None
        finally:
            shutil.rmtree(folder if self._shared and folder.exists() else partial, ignore_errors=True)
        return self.find(folder.name)

    def find(self, upload_id: str) -> Attachment:
        folder, sizes = self._root / upload_id, dict[str, int]()
        if self._shared and _ID.fullmatch(upload_id):
            sizes = {name: entry.size for name, entry in self._shared.listing_of(folder).items() if name != "."}
        elif _ID.fullmatch(upload_id):
            sizes = {path.name: path.stat().st_size for path in folder.glob("*")}
        for name, size in sizes.items():
            return Attachment(
                id=upload_id, name=name, media_type=media_type_of(name), size=size, path=str(folder / name)
            )
        message = msg("The upload {upload_id!r} is not waiting in this conversation.", upload_id[:40])
        raise SkillseamError("attachment", "file_missing", message, msg("Attach the file again."))

    async def bring(self, upload: Attachment) -> Path:
        """Its path on this machine."""
        if self._shared:
            await self._shared.mirror(self._root / upload.id).pull()
        return self._root / upload.id / upload.name

    async def discard(self, upload_id: str) -> None:
        shutil.rmtree(self._root / upload_id, ignore_errors=True)
        if self._shared:
            await self._shared.drop(self._root / upload_id)


def check_size(name: str, size: int, most_bytes: int) -> None:
    if size > most_bytes:
        message = msg("{name} is over the limit of {n:,} MB for one upload.", name, most_bytes // 2**20)
        fix = msg("Choose its folder as the workspace, or raise upload_megabytes in config.toml.")
        raise SkillseamError("attachment", "too_large", message, fix)
