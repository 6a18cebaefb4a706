"""A site's index of skills, in the Agent Skills discovery format or the older one."""

import asyncio
import hashlib
import io
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin

from skillseam.net.fetch import Response
from skillseam.protocol.messages import msg
from skillseam.skills.folder import MAX_FILES
from skillseam.skills.install.archives import is_archive, unpack_bytes
from skillseam.skills.install.downloads import Downloader, body_of, json_of, records, words
from skillseam.skills.install.tree import Tree, too_large, wrong_digest

_PLACES = (".well-known/agent-skills/index.json", ".well-known/skills/index.json")


@dataclass(frozen=True)
class Index:
    url: str
    entries: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, response: Response) -> "Index | None":
        listed = records(json_of(response).get("skills")) if response.status == 200 else []
        usable = [entry for entry in listed if words(entry.get("url")) or isinstance(entry.get("files"), list)]
        entries = {name: entry for entry in usable if (name := words(entry.get("name"), 100))}
        return cls(response.url, entries) if entries else None

    @classmethod
    async def below(cls, url: str, web: Downloader) -> "Index | None":
        for place in _PLACES:
            if index := cls.of(await web.ask(f"{url.partition('?')[0].rstrip('/')}/{place}")):
                return index
        return None

    async def read(self, name: str, web: Downloader, tree: Tree) -> None:
        entry = self.entries[name]
        if not words(entry.get("url")):
            return await self._read_files(name, web, tree)
        content = body_of(await web.download(urljoin(self.url, entry["url"])), name)
        if words(entry.get("digest")).lower() != f"sha256:{hashlib.sha256(content).hexdigest()}":
            raise wrong_digest(name)
        if is_archive(content[:512]):
            return await asyncio.to_thread(unpack_bytes, content, name, tree)
        return tree.add_file("SKILL.md", io.BytesIO(content), len(content))

    async def _read_files(self, name: str, web: Downloader, tree: Tree) -> None:
        files = dict.fromkeys(file for file in self.entries[name]["files"] if isinstance(file, str))
        if len(files) > MAX_FILES:
            raise too_large(msg("The skill holds more than {n:,} files.", MAX_FILES))
        for file in (name, *files):
            tree.place(file)
        for file in files:
            content = body_of(await web.download(urljoin(self.url, quote(f"{name}/{file}"))), words(file))
            tree.add_file(file, io.BytesIO(content), len(content))
        tree.warnings.append(msg("This index publishes no digests."))
