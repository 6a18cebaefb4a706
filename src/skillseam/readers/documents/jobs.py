"""The function that a reader process runs for `document_read`. Each parser is loaded when a file needs it."""

import zipfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.readers.documents.document import Document, Reading, Request, name_pages
from skillseam.readers.sniff import PICTURES, WORKBOOKS, FileKind, sniff

MAX_SCANS_SHOWN = 4
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx")
_SAVE_AS = {"doc": "docx", "odt": "docx", "rtf": "docx", "ppt": "pptx", "odp": "pptx"}


def read(request: Request) -> Reading:
    from skillseam.readers.documents.view import view

    path, name = request.path, request.name
    kind = sniff(path, name)
    if kind in PICTURES:
        return _picture(request)
    if kind in WORKBOOKS or (kind in ("text", "html", "mhtml") and path.suffix.lower() in _TABLE_SUFFIXES):
        message = msg("{name} is a spreadsheet, not a document.", name)
        raise SkillseamError("attachment", "invalid_input", message, msg("Call table_profile on it, then table_query."))
    if kind in _SAVE_AS:
        message = msg("{name} is in the .{kind} format, which is not supported.", name, kind)
        fix = msg("Save it as .{save_as} or PDF.", _SAVE_AS[kind])
        raise SkillseamError("attachment", "file_unsupported", message, fix)
    status = path.stat()
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    reading = view(_parsed(path, name, kind, request.encoding, version), request)
    return _with_scans(reading, request, request.picture_folder) if request.picture_folder else reading


@lru_cache(maxsize=4)
def _parsed(path: Path, name: str, kind: FileKind, encoding: str | None, version: tuple[int, ...]) -> Document:
    """Kept, so that reading on and searching do not parse the file again."""
    if kind == "pdf":
        from skillseam.readers.documents.pdf import read_pdf

        document = read_pdf(path, name)
    elif kind in ("docx", "pptx"):
        from skillseam.readers.documents.package import Package
        from skillseam.readers.documents.slides import read_slides
        from skillseam.readers.documents.word import read_word

        with zipfile.ZipFile(path) as archive:
            document = (read_word if kind == "docx" else read_slides)(Package(archive, name))
    else:
        from skillseam.readers.documents.plain import read_plain

        document = read_plain(path, name, kind, encoding)
    warnings = list(document.warnings)
    if kind in ("text", "html", "json") and path.suffix.lower() in (".pdf", ".docx", ".pptx"):
        warnings.append(msg("Despite its name, {name} holds {kind}. Its download may have failed.", name, kind))
    if not document.scanned and not document.has_words:
        pictures = msg("The document holds only pictures, which may be scans: it has no text.")
        warnings.append(pictures if "[Picture" in document.text else msg("The document is empty: it has no text."))
    return replace(document, warnings=warnings)


def _picture(request: Request) -> Reading:
    if request.picture_folder is None:
        message = msg("{name} is a picture, and no model that can see pictures is in use.", request.name)
        fix = msg("Ask with a model that has vision (--model), or set SKILLSEAM_VISION=true if this one has.")
        fix = on_page(fix, msg("Choose a model that can see pictures, and ask again."))
        raise SkillseamError("provider", "provider_unsupported", message, fix)
    from skillseam.readers.documents.pictures import prepare_picture

    copy = prepare_picture(request.path, request.name, request.picture_folder)
    data: dict[str, object] = {"file": request.name, "text": "", "warnings": [], "outline": []}
    name = f"{request.path.stem}{copy.suffix}"
    return Reading(msg("{name} is a picture, shown with this result.", request.name), data, "", pictures=[(name, copy)])


def _with_scans(reading: Reading, request: Request, folder: Path) -> Reading:
    if not reading.scanned:
        return reading
    from skillseam.readers.documents.pictures import render_pages

    pages = reading.scanned[:MAX_SCANS_SHOWN]
    files = render_pages(request.path, request.name, pages, folder)
    pictures = [
        (f"{request.path.stem}-page-{page}{file.suffix}", file) for page, file in zip(pages, files, strict=True)
    ]
    more = msg(" Ask for the others with `pages`.") if len(reading.scanned) > len(pages) else ""
    summary = msg("{summary} Shown as pictures: {name_pages}.{more}", reading.summary, name_pages("page", pages), more)
    return replace(reading, summary=summary, pictures=pictures)
