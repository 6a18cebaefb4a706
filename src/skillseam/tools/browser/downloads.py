"""Puts a download into the workspace, under a name that can do no harm."""

import filecmp
import itertools
import os
import re
import shutil
import unicodedata
from pathlib import Path

from skillseam.protocol.attachment import Artifact, media_type_of
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.seams.context import CallContext
from skillseam.seams.workspace import writable_path
from skillseam.tools.changes.tracking import run_to_end, track_changes

FOLDER = "downloads"
"""A site chooses the name, and in a project's own folder a name such as conftest.py is obeyed."""
MAX_STEM_BYTES = 150
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


async def save_download(context: CallContext, name: str, content: Path | bytes, warnings: list[str]) -> Artifact:
    """Nothing is overwritten: a name that holds other content gets a number."""
    folder = context.workspace.root.resolve() / FOLDER
    if writable_path(context, FOLDER) != folder or (folder.exists() and not folder.is_dir()):
        message = msg("{folder} in the workspace is not an ordinary folder, so nothing can be saved there.", FOLDER)
        raise SkillseamError("tool", "download_failed", message, msg("Rename it, and download again."))
    path = await run_to_end(lambda: _place(folder, Path(safe_name(name)), content))
    if not path.exists():
        async with track_changes(context, [path]) as changes:
            await run_to_end(lambda: _write(path, content))
        warnings += changes.warnings
    return Artifact(name=f"{FOLDER}/{path.name}", media_type=media_type_of(path.name), path=str(path))


def safe_name(given: str) -> str:
    name = re.split(r"[/\\]", unicodedata.normalize("NFC", well_formed(given)))[-1]
    name = "".join("_" if unicodedata.category(sign)[0] == "C" or sign in '<>:"|?*$`' else sign for sign in name)
    name = " ".join(name.split()).lstrip(".-~ ").rstrip(". ")
    stem, suffix = os.path.splitext(name) if re.search(r"\.\w{1,12}$", name) else (name, "")  # noqa: PTH122
    stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore").rstrip(". ") or "download"
    return f"_{stem}{suffix}" if _DEVICES.match(stem) else stem + suffix


def _place(folder: Path, wanted: Path, content: Path | bytes) -> Path:
    names = itertools.chain([wanted], (wanted.with_stem(f"{wanted.stem}-{n}") for n in itertools.count(2)))
    return next(path for name in names if not os.path.lexists(path := folder / name) or _holds(path, content))


def _holds(path: Path, content: Path | bytes) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if isinstance(content, Path):
        return filecmp.cmp(path, content, shallow=False)
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _write(path: Path, content: Path | bytes) -> None:
    try:
        # A command may have put a link in the way while this call waited for the workspace.
        if path.resolve() != path:
            raise OSError(0, msg("a link is in its way"))
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
    except OSError as fault:
        message = msg("{name} cannot be saved: {strerror}.", path.name, reason_of(fault))
        raise SkillseamError("tool", "download_failed", message, msg("Check the disk's free space.")) from None
