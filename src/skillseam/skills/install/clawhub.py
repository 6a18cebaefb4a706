"""Downloads from ClawHub, with its moderation and its digests."""

import asyncio
import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from skillseam.net.fetch import Response
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.skills.install.archives import is_archive, unpack_bytes
from skillseam.skills.install.downloads import (
    Downloader,
    body_of,
    fields,
    json_of,
    not_found,
    not_understood,
    records,
    words,
)
from skillseam.skills.install.shapes import Hit
from skillseam.skills.install.source import Source, install_command, parse_source
from skillseam.skills.install.tree import Tree, wrong_digest
from skillseam.system.atomic import sha256_of

MAX_PAGES = 10
VERSIONS_SHOWN = 20
_COMMIT = re.compile("[0-9a-f]{40}")
# The order of ASCII under JavaScript's `localeCompare`, by which ClawHub sorts the paths that it hashes.
_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"


class Ambiguous(Exception):
    def __init__(self, choices: Sequence[Hit]) -> None:
        self.choices = choices


class ClawHub:
    """One skill of the registry."""

    def __init__(self, url: str, source: Source, grants: Sequence[str]) -> None:
        self._api = f"{url.rstrip('/')}/api/v1"
        self._web = Downloader.trusting(url, grants)
        self._source = source
        self._owner, _, self._slug = source.location.rpartition("/")

    async def read(self, tree: Tree, installed: Mapping[str, str]) -> Source:
        """Gives the source with its owner, so that a later namesake can never stand in for it.

        `installed` has the versions that are here, by source, from which the author's notes on changes are gathered.
        """
        about = json_of(await self._checked(await self._web.ask(self._url(f"skills/{self._slug}"))))
        self._owner = self._owner or words(fields(about.get("owner")).get("handle"))
        moderation = fields(about.get("moderation"))
        self._judge("malicious" if moderation.get("isMalwareBlocked") else moderation.get("verdict"), tree)
        if moderation.get("isSuspicious"):
            self._judge("suspicious", tree)
        asked = "" if _COMMIT.fullmatch(self._source.ref) else self._source.ref
        version = asked or words(fields(about.get("latestVersion")).get("version"))
        release = await self._release(version)
        self._judge(fields(release.get("security")).get("status"), tree)

        url = self._url("download", slug=self._slug, version=version)
        response = await self._checked(await self._web.download(url))
        if is_archive(response.body[:512]):
            await asyncio.to_thread(_unpack_release, response.body, self._source.location, release, tree)
            tree.version = version
        else:
            await self._follow_to_github(response, tree)
        named = parse_source(f"clawhub:{self._owner}/{self._slug}" if self._owner else f"clawhub:{self._slug}")
        if (before := installed.get(str(named))) and before != tree.version:
            tree.changelog = _changelog(await self._versions(until=before), tree.version)
        return replace(named, ref=self._source.ref)

    def _url(self, path: str, **query: str) -> str:
        given = {name: value for name, value in (query | {"ownerHandle": self._owner}).items() if value}
        return f"{self._api}/{path}?{urlencode(given)}".removesuffix("?")

    def _judge(self, verdict: Any, tree: Tree) -> None:
        name = self._source.location
        if verdict == "malicious":
            message = msg("ClawHub marks {name} as malicious.", name)
            raise SkillseamError("skill", "skill_blocked", message, msg("Do not install it. Search for another."))
        warning = msg("ClawHub marks {name} as suspicious.", name)
        if verdict == "suspicious" and warning not in tree.warnings:
            tree.warnings.append(warning)

    async def _checked(self, response: Response) -> Response:
        name = self._source.location
        if response.status == 409 and not self._owner:
            raise Ambiguous(self._namesakes(response))
        if response.status == 403:
            message = msg("ClawHub withholds {name}, as malicious or hidden.", name)
            raise SkillseamError("skill", "skill_blocked", message, msg("Do not install it. Search for another."))
        if response.status == 423:
            message = msg("ClawHub has not finished scanning {name}.", name)
            raise SkillseamError("skill", "skill_blocked", message, msg("Try again in a few minutes."), retryable=True)
        if response.status in (404, 410) and self._source.ref and (versions := await self._versions()):
            known = ", ".join(words(item.get("version"), 40) for item in versions[:VERSIONS_SHOWN])
            message = msg("ClawHub has no version {ref} of {name}.", self._source.ref, name)
            raise not_found(message, msg("Use one of: {known}.", known))
        if response.status in (404, 410):
            raise not_found(msg("ClawHub does not have {name}, or has removed it.", name))
        body_of(response, name)
        return response

    def _namesakes(self, response: Response) -> list[Hit]:
        owners = [words(match.get("ownerHandle")) for match in records(json_of(response).get("matches"))]
        choices = []
        for owner in dict.fromkeys(owners or re.findall(rf"([\w.-]+)/{re.escape(self._slug)}\b", response.text[:5000])):
            with suppress(SkillseamError):
                source = str(replace(parse_source(f"clawhub:{owner}/{self._slug}"), ref=self._source.ref))
                choices.append(Hit(name=f"{owner}/{self._slug}", source=source, command=install_command(source)))
        if len(choices) < 2:
            message = msg("Several authors have a skill named {slug} on ClawHub.", self._slug)
            fix = msg("Write clawhub:OWNER/{slug}; `skillseam skills search {slug}` shows the owners.", self._slug)
            fix = on_page(fix, msg("Search for it, and pick one."))
            raise SkillseamError("skill", "skill_ambiguous", message, fix)
        return choices

    async def _release(self, version: str) -> dict[str, Any]:
        if not version:
            return {}
        response = await self._web.ask(self._url(f"skills/{self._slug}/versions/{quote(version, safe='')}"))
        # If the version is absent, the download says so. Any other fault must not skip the checks.
        return {} if response.status == 404 else fields(json_of(await self._checked(response)).get("version"))

    async def _versions(self, until: str = "") -> list[dict[str, Any]]:
        """Newest first, and only as far as they can be had. A short or empty page is not the end."""
        versions: list[dict[str, Any]] = []
        cursor = ""
        with suppress(SkillseamError):
            for _ in range(MAX_PAGES):
                page = json_of(await self._web.ask(self._url(f"skills/{self._slug}/versions", cursor=cursor)))
                for item in records(page.get("items")):
                    if item.get("version") == until:
                        return versions
                    versions.append(item)
                if not isinstance(cursor := page.get("nextCursor") or "", str) or not cursor:
                    break
        return versions

    async def _follow_to_github(self, response: Response, tree: Tree) -> None:
        handoff = json_of(response)
        if not isinstance(address := handoff.get("archiveUrl"), str):
            raise not_understood(response)
        name = self._source.location
        await asyncio.to_thread(unpack_bytes, body_of(await self._web.download(address), name), name, tree)
        tree.enter_lone_folder()
        path = words(handoff.get("path"), 1000).strip("/")
        tree.root, tree.version = tree.place(path), words(handoff.get("commit"))
        if not tree.root.is_dir():
            message = msg("The repository that ClawHub names for {name} has no folder {path}.", name, path)
            raise not_found(message, msg("Tell its author."))
        published = words(handoff.get("contentHash"))
        hashed = await asyncio.to_thread(_handoff_hash, tree, deep=bool(path))
        if hashed is None or not re.fullmatch("[0-9a-f]{64}", published):
            tree.warnings.append(msg("ClawHub's digest of it cannot be checked."))
        elif hashed != published:
            raise wrong_digest(name)


def _changelog(versions: list[dict[str, Any]], newest: str) -> list[str]:
    start = next((place for place, item in enumerate(versions) if item.get("version") == newest), len(versions))
    notes = [item for item in versions[start:] if words(item.get("changelog"))]
    return [f"{words(item.get('version'), 40)}: {words(item['changelog'])}" for item in notes[:VERSIONS_SHOWN]]


def _unpack_release(archive: bytes, name: str, release: dict[str, Any], tree: Tree) -> None:
    unpack_bytes(archive, name, tree)
    if (bookkeeping := tree.root / "_meta.json").is_file():
        bookkeeping.unlink()
    listed = [file for file in records(release.get("files")) if words(file.get("sha256")) and words(file.get("path"))]
    published = {tree.place(file["path"]): file["sha256"].lower() for file in listed}
    published.pop(bookkeeping, None)
    if published and published != {path: sha256_of(path) for path in tree.root.rglob("*") if path.is_file()}:
        raise wrong_digest(name)


def _handoff_hash(tree: Tree, *, deep: bool) -> str | None:
    """None if a name is not ASCII, since its place in the order is then unknown."""
    entries = {path: (path.stat().st_size, sha256_of(path)) for path in tree.root.rglob("*") if path.is_file()}
    for path, target in tree.links.items():
        if path.is_relative_to(tree.root):
            entries[path] = (len(target.encode()), hashlib.sha256(target.encode()).hexdigest())
    named = {path.relative_to(tree.root).as_posix(): entry for path, entry in entries.items()}
    names = [name for name in named if deep or "/" not in name]
    if not "".join(names).isascii():
        return None
    names.sort(key=lambda name: (list(map(_COLLATION.find, name.lower())), name.swapcase()))
    return hashlib.sha256("\n".join(f"{n}\0{named[n][0]}\0{named[n][1]}" for n in names).encode()).hexdigest()
