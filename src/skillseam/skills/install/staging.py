"""Fetched skills, vetted and waiting for the user's word."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from skillseam.protocol.capability import Capability, Need
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.stored_messages import dump_with_messages, load_with_messages
from skillseam.skills.discovery import GENERATED
from skillseam.skills.folder import read_text
from skillseam.skills.infer.registry import Extractor
from skillseam.skills.install.contents import (
    case_clash,
    content_hash,
    diff_of,
    differing,
    files_of,
    is_litter,
    own_changes,
    take_out,
)
from skillseam.skills.install.downloads import words
from skillseam.skills.install.fetching import Fetched
from skillseam.skills.install.shapes import Changes, Proposal, Review
from skillseam.skills.install.shelf import Locked
from skillseam.skills.install.tree import MAX_DOWNLOAD_BYTES, too_large
from skillseam.skills.loader import load_capability
from skillseam.skills.plugin_hooks import plugin_files, plugin_warnings
from skillseam.skills.vetting import vet
from skillseam.skills.vetting.report import Vetting

KEPT_SECONDS = 24 * 3600
SUMMARY = "review.json"


class Staging:
    def __init__(self, folder: Path, extractors: Callable[[], Sequence[Extractor]]) -> None:
        self._folder = folder
        self._extractors = extractors

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self._folder.mkdir(parents=True, exist_ok=True)
        for old in self._folder.iterdir():
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(old)
        with tempfile.TemporaryDirectory(prefix="fetch-", dir=self._folder, ignore_cleanup_errors=True) as folder:
            Path(folder, "review").mkdir()
            yield Path(folder)

    @asynccontextmanager
    async def received(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[Path]:
        with self.scratch() as scratch:
            with (scratch / "upload").open("wb") as file:
                async for chunk in chunks:
                    if file.tell() + len(chunk) > MAX_DOWNLOAD_BYTES:
                        raise too_large(msg("The upload is larger than {n:,} MB.", MAX_DOWNLOAD_BYTES // 10**6))
                    await asyncio.to_thread(file.write, chunk)
            yield scratch / "upload"

    def stage(self, fetched: Fetched, scratch: Path, name: str | None = None) -> Proposal:
        """A skill's folder gets the name of its key, unless it has one from an earlier install."""
        folder = Path(tempfile.mkdtemp(dir=scratch), re.sub(r"[^\w-]+", "-", fetched.name)[:64] or "skill")
        of_plugin = plugin_warnings(plugin_files(fetched.folder, fetched.tree.root))
        left_out = take_out(fetched.tree, fetched.folder, folder)
        try:
            skill = self._load(folder)
        except SkillseamError as fault:  # The staged copy's path means nothing to the user.
            message = fault.error.message.replace(f"{folder.parent.resolve()}{os.sep}", "")
            raise SkillseamError(fault.error.kind, fault.error.code, message, fault.error.fix) from None
        if not read_text(Path(str(skill.instructions_path))).strip():
            message = msg("The SKILL.md of {name} is empty.", fetched.name)
            raise SkillseamError("skill", "file_damaged", message, msg("Download it again."))
        # Discovery passes over a folder with a name such as site-packages.
        files, name = files_of(folder), name or skill.skill_key + ("-skill" if skill.skill_key in GENERATED else "")
        if (scratch / "review" / name).exists():
            message = msg("Two of the chosen skills are named {name}.", name)
            raise SkillseamError("skill", "skill_exists", message, msg("Choose one of them."))
        notes = [msg("{words} is generated, and is left out.", words(path)) for path in left_out]
        if clash := case_clash(files):
            note = msg("{name} differs from another file only in case, which macOS and Windows refuse.", words(clash))
            notes.insert(0, note)
        proposal = Proposal(
            name=name,
            source=str(fetched.source),
            path=fetched.path,
            version=fetched.tree.version,
            content_hash=content_hash(files),
            description=words(skill.description, 1024),
            file_count=len(files),
            size=sum((folder / path).stat().st_size for path in files),
            vetting=vet(folder, skill),
            warnings=(*fetched.tree.warnings[:10], *of_plugin, *notes[:10]),
        )
        folder.rename(scratch / "review" / name)
        return proposal

    def changes(self, proposal: Proposal, scratch: Path, locked: Locked, folder: Path) -> Changes:
        staged = scratch / "review" / proposal.name
        proposed = files_of(staged)
        kept, conflicts = own_changes(locked.files, files_of(folder), proposed)
        try:
            before = vet(folder, self._load(folder))
        except SkillseamError:  # It no longer loads, so every need counts as new.
            before = Vetting(skill_key=proposal.name)
        now, names = proposal.vetting, differing(locked.files, proposed)
        return Changes(
            before=locked.named(proposal.name),
            new_needs=_beyond(now.needs, before.needs),
            new_permissions=tuple(permission for permission in now.permissions if permission not in before.permissions),
            dropped_needs=_beyond(before.needs, now.needs),
            added=tuple(name for name in names if name not in locked.files),
            changed=tuple(name for name in names if name in locked.files and name in proposed),
            removed=tuple(name for name in names if name not in proposed),
            kept=tuple(map(_storable, kept)),
            conflicts=tuple(map(_storable, conflicts)),
            diff=diff_of([name for name in names if name in proposed], folder, staged),
        )

    def keep(self, review: Review, scratch: Path) -> Review:
        """The id is the hash of all that the user is shown, which includes each skill's content hash."""
        if not review.skills:
            return review
        review = review.model_copy(update={"id": _id_of(review)})
        (scratch / "review" / SUMMARY).write_text(dump_with_messages(review), encoding="utf-8")
        self.drop(review.id)
        with suppress(OSError):  # Another process has just staged the very same.
            (scratch / "review").rename(self._folder / review.id)
        return review

    def folder_of(self, review_id: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", review_id):
            raise stale()
        return self._folder / review_id

    def review(self, review_id: str) -> Review:
        summary = self.folder_of(review_id) / SUMMARY
        with suppress(OSError, ValueError):
            review = load_with_messages(Review.model_validate_json, summary.read_bytes())
            if _id_of(review) == review_id and time.time() - summary.stat().st_mtime < KEPT_SECONDS:
                return review
        raise stale()

    def copy(self, review: Review, proposal: Proposal, into: Path) -> dict[str, str]:
        """The copy is what gets installed, so the copy is what is hashed."""
        if not (staged := self._folder / review.id / proposal.name).is_dir():
            raise stale()
        shutil.copytree(staged, into, symlinks=True, ignore=lambda _, names: [*filter(is_litter, names)])
        files = files_of(into)
        if content_hash(files) != proposal.content_hash:
            raise stale()
        return files

    def drop(self, review_id: str) -> None:
        shutil.rmtree(self._folder / review_id, ignore_errors=True)

    def _load(self, folder: Path) -> Capability:
        return load_capability(folder.resolve(), self._extractors())


def stale() -> SkillseamError:
    message = msg("What you reviewed is no longer what would be installed.")
    return SkillseamError("skill", "review_stale", message, msg("Review it again."), retryable=True)


def _id_of(review: Review) -> str:
    return hashlib.sha256(review.model_dump_json(exclude={"id"}).encode()).hexdigest()


def _beyond(needs: Sequence[Need], known: Sequence[Need]) -> tuple[Need, ...]:
    names = {(need.kind, need.name) for need in known}
    return tuple(need for need in needs if (need.kind, need.name) not in names and need.kind != "script")


def _storable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
