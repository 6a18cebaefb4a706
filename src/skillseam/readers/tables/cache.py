"""Parses a file once per content, and keeps the result as Parquet for as long as the file itself is kept."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from skillseam.protocol.stored_messages import dump_with_messages, load_with_messages
from skillseam.readers import limits
from skillseam.readers.tables.model import Book, Column, Sheet, Source
from skillseam.system.atomic import sha256_of

MAX_CACHE_BYTES = 4 * 1024**3
MAX_IDLE_SECONDS = 7 * 24 * 3600
IN_USE_SECONDS = 3600
REHASH_BELOW_BYTES = 4 * 1024**2


def open_book(source: Source, cache_folder: Path) -> Book:
    header = None if source.header_row is None else (source.sheet, source.header_row)
    overrides = source.name, header, source.encoding, source.date_order, source.decimal  # The name is evidence.
    folder = cache_folder / _short_hash((content_hash(source.path, cache_folder), overrides, _reader_version()))
    _note_original(folder, source.path)
    if book := _stored(folder, source.name):
        return book

    from skillseam.readers.tables.load import load

    # Which sheet the caller means, by default the first with data, is known only from a plain reading.
    overridden = open_book(replace(source, header_row=None), cache_folder).choose(source.sheet).name if header else None
    with tempfile.TemporaryDirectory(dir=cache_folder, prefix="parsing-") as scratch:
        made = Path(scratch, "book")
        made.mkdir()
        book = load(source, made, Path(scratch), overridden)
        record = {"sheets": [asdict(sheet) for sheet in book.sheets], "warnings": book.warnings}
        (made / "book.json").write_text(dump_with_messages(record), encoding="ascii")
        _note_original(made, source.path)
        if not _stored(folder, source.name):
            shutil.rmtree(folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # Another process has just stored the same.
                made.rename(folder)
    _note_original(folder, source.path)
    sweep(cache_folder)
    book.folder = folder
    return book


def _note_original(folder: Path, path: Path) -> None:
    note = folder / f"original-{_short_hash(path)}"
    with contextlib.suppress(OSError), note.open("xb") as file:
        file.write(os.fsencode(path.absolute()))


def _is_orphan(folder: Path) -> bool:
    """Every file that had this content is gone, as an attachment is with its conversation."""
    originals = [Path(os.fsdecode(note.read_bytes())) for note in folder.glob("original-*")]
    return bool(originals) and not any(path.exists() for path in originals)


def _stored(folder: Path, name: str) -> Book | None:
    try:
        record = load_with_messages(json.loads, (folder / "book.json").read_bytes())
        os.utime(folder)
    except (OSError, ValueError):
        return None
    sheets = [Sheet(**{**sheet, "columns": [Column(**c) for c in sheet["columns"]]}) for sheet in record["sheets"]]
    whole = all((folder / sheet.data).exists() for sheet in sheets)
    return Book(name, folder, sheets, record["warnings"]) if whole else None


def content_hash(path: Path, cache_folder: Path) -> str:
    """A large file is hashed again only when the file system says that it has changed."""
    cache_folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    status = path.stat()
    limits.check_size(path.name, status.st_size, limits.MAX_FILE_BYTES)
    seen = cache_folder / f"seen-{_short_hash((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))}"
    with contextlib.suppress(OSError):
        if known := seen.read_text(encoding="ascii"):
            return known
    content = sha256_of(path)
    if status.st_size >= REHASH_BELOW_BYTES:
        seen.write_text(content, encoding="ascii")
    return content


@cache
def _reader_version() -> str:
    """Tables that other rules read are never served."""
    rules = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(rules).hexdigest()


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def sweep(cache_folder: Path) -> None:
    """Remove the copies of deleted files, what has lain idle, then the least recently used past the size limit."""
    entries = []
    for entry in cache_folder.glob("*"):
        with contextlib.suppress(OSError):
            if _is_orphan(entry):
                shutil.rmtree(entry)
                continue
            size = sum(file.stat().st_size for file in entry.rglob("*"))
            entries.append((time.time() - entry.stat().st_mtime, size, entry))
    kept = 0
    for idle, size, entry in sorted(entries):
        kept += size
        abandoned = entry.name.startswith("parsing-")
        if idle > MAX_IDLE_SECONDS or (idle > IN_USE_SECONDS and (abandoned or kept > MAX_CACHE_BYTES)):
            with contextlib.suppress(OSError):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
