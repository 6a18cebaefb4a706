"""Reads every sheet of a file, whatever its name says that it is."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import PICTURES, WORKBOOKS, FileKind, sniff
from skillseam.readers.tables.building.sheet import guess_columns, read_sheet
from skillseam.readers.tables.engine import connect
from skillseam.readers.tables.formats import archive, records
from skillseam.readers.tables.formats.delimited import read_delimited
from skillseam.readers.tables.formats.grid import Grid, Stage
from skillseam.readers.tables.layout.beside import table_starts
from skillseam.readers.tables.layout.header import find_header
from skillseam.readers.tables.model import Book, Source
from skillseam.readers.tables.phrases import column_letters, listed

MAX_SHEETS = 1000
_READERS = {"text": read_delimited, "json": records.read_json, "parquet": records.read_parquet}


def load(source: Source, folder: Path, scratch: Path, overridden: str | None) -> Book:
    """`overridden` names the sheet that the source's `header_row` is for."""
    book = Book(source.name, folder, [])
    with connect(scratch / "spill") as connection:
        stage = Stage(connection, scratch, source.name, partial(guess_columns, source))
        grids = (part for grid in _grids(source, stage) for part in _side_by_side(stage, grid, overridden))
        for n, grid in enumerate(grids, 1):
            limits.check_count(source.name, n, MAX_SHEETS, msg("sheets or more"))
            header_row = source.header_row if grid.name == overridden else None
            book.sheets.append(read_sheet(stage, grid, source, header_row, folder / f"{n}.parquet"))
    if not book.sheets:
        message = msg("{name} has no table in it.", source.name)
        fix = msg("Read it with document_read, or attach another file.")
        raise SkillseamError("attachment", "file_empty", message, fix)
    if hidden := [sheet.name for sheet in book.sheets if sheet.hidden]:
        book.warnings.append(msg("The workbook has hidden sheets: {items}. They may be out of date.", listed(hidden)))
    return book


def _side_by_side(stage: Stage, grid: Grid, overridden: str | None) -> Iterator[Grid]:
    """Each table of a sheet as a sheet of its own, unless the caller gave its header. The stage holds each in turn."""
    guessing = grid.name != overridden and not grid.header_row and any(map(any, grid.head))
    starts = table_starts(grid, find_header(grid, None))[0] if guessing else []
    if not starts:
        yield grid
        return
    # No workbook allows a colon in a sheet's name, so these are never taken.
    edges = list(itertools.pairwise([0, *starts, grid.width]))
    others = [f"{grid.name} {column_letters(start)}:{column_letters(stop - 1)}" for start, stop in edges[1:]]
    warning = msg("Tables side by side were read apart, as the sheets {items}.", listed([grid.name, *others]))
    grid.warnings.append(warning)
    for name, (start, stop) in zip([grid.name, *others], edges, strict=True):
        yield stage.narrow(grid, name, start, stop)


def _in_archive(source: Source, kind: FileKind, stage: Stage) -> Iterator[Grid]:
    for member in archive.unpacked(source, kind, stage.scratch):
        for grid in _grids(member, stage, packed=True):
            if kind == "zip":
                grid.name = member.name if grid.name == "Sheet1" else f"{member.name} {grid.name}"
            yield grid


def _grids(source: Source, stage: Stage, *, packed: bool = False) -> Iterator[Grid]:
    kind = sniff(source.path, source.name, also=("parquet",) if packed else ("parquet", "zip", "gzip"))
    if kind in ("zip", "gzip"):
        return _in_archive(source, kind, stage)
    if kind in _READERS:
        return _READERS["json" if kind == "text" and records.holds_json(source) else kind](source, stage)
    if kind in ("html", "mhtml", "xml-spreadsheet"):
        from skillseam.readers.tables.formats.markup import read_markup

        return read_markup(source, kind, stage)
    if kind in WORKBOOKS:
        from skillseam.readers.tables.formats.workbook import read_workbook

        return read_workbook(source, kind, stage)
    if kind not in PICTURES:
        return records.read_document(source, stage)
    message = msg("{name} is a {kind} picture, not a table.", source.name, kind.upper())
    raise SkillseamError("attachment", "file_unsupported", message, msg("Read it with document_read."))
