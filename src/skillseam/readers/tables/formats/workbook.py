"""Excel and OpenDocument workbooks, through calamine."""

import datetime
import gc
import itertools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import python_calamine as calamine

from skillseam.protocol.messages import msg
from skillseam.protocol.text import counted
from skillseam.readers import limits
from skillseam.readers.sniff import FileKind, damaged, encrypted
from skillseam.readers.tables.formats.grid import Grid, Stage, fill_down
from skillseam.readers.tables.formats.recalculate import find_libreoffice, recalculate
from skillseam.readers.tables.formats.unseen import Unseen, find_unseen
from skillseam.readers.tables.model import Source
from skillseam.readers.tables.phrases import column_letters, listed
from skillseam.readers.tables.values.cells import kind_of

_COMMA_OR_GROUPS = re.compile(r"\d[,，]\d|\d\.\d{3}\.")
_DECIMAL_COMMA = re.compile(r"\D{0,4}[\d.\s]*\d,\d\d?\s?[%€]?\s*")
_DIGITS = re.compile(r"^\s*-?\d+(\.\d+)?\s*$", re.M)


def read_workbook(source: Source, kind: FileKind, stage: Stage) -> Iterator[Grid]:
    with ThreadPoolExecutor(1) as beside, _explained(source.name):
        scan = beside.submit(find_unseen, source.path, kind, stage)
        if kind == "ods":
            scan.result()  # Repeated rows can stand for billions of cells, so they are counted first.
        sheets = _sheets(source.path)
        first = list(itertools.islice(sheets, 1))  # calamine lets the scan run meanwhile.
        written = unseen = scan.result()
        if any(own.uncomputed for own in written.values()) and (copy := recalculate(source.path, kind, stage.scratch)):
            first, sheets, unseen = [], _sheets(copy), find_unseen(copy, "xlsx", stage)
        for about, sheet in itertools.chain(first, sheets):
            grid = Grid(about.name, about.visible != calamine.SheetVisibleEnum.Visible)
            own = unseen.get(about.name, Unseen())
            grid.warnings += _warnings(own, written.get(about.name, Unseen()), recalculated=unseen is not written)
            if sheet is not None:
                _put(sheet, grid, own, stage)
            yield grid


def _sheets(path: Path) -> Iterator[tuple[calamine.SheetMetadata, calamine.CalamineSheet | None]]:
    # By path, calamine would go by the file's name.
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            yield about, book.get_sheet_by_name(about.name) if about.typ == calamine.SheetTypeEnum.WorkSheet else None


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise encrypted(name) from None
    except calamine.CalamineError as fault:
        if cells := re.search(r"(\d+) cells requested", str(fault)):
            limits.check_count(name, int(cells[1]), limits.MAX_CELLS, msg("cells"))
        raise damaged(name, str(fault)[:200]) from None


def _put(sheet: calamine.CalamineSheet, grid: Grid, unseen: Unseen, stage: Stage) -> None:
    if sheet.end is None:
        return
    stage.check_size(sheet.end[0] + 1, sheet.end[1] + 1)
    grid.merges = sheet.merged_cell_ranges or unseen.merges
    gc.disable()  # Millions of new cells, none of them garbage.
    try:
        rows = sheet.to_python(skip_empty_area=False)
        fill_down(rows, grid.merges)
        grid.true_numbers = not any(_DECIMAL_COMMA.fullmatch(c) for row in rows[:500] for c in row if type(c) is str)
        columns = [_spelled(cells, k, grid, unseen) for k, cells in enumerate(zip(*rows, strict=True))]
        del rows
        stage.put_rows(grid, zip(*columns, strict=True))
    finally:
        gc.enable()


def _spelled(cells: Sequence[Any], k: int, grid: Grid, unseen: Unseen) -> Sequence[Any]:
    """A column's cells in forms whose text reads back as the same value."""
    kinds = set(map(type, cells))
    # With no number in the column, only the opening of its text is looked at.
    texts = "\n".join([cell for cell in cells[: 20_000 if kinds == {str} else 100_000] if type(cell) is str])
    if _DIGITS.search(texts[:20_000], texts.find("\n") + 1):  # The first text is the column's name.
        grid.digits_as_text.add(k)
    if float in kinds and all(1e15 <= cell < 1e20 for cell in cells if type(cell) is float):
        cells = [f"{Decimal(f'{cell:.15g}'):f}" if type(cell) is float else cell for cell in cells]
        place = column_letters(k)
        warning = msg("Column {place} holds long codes as numbers, of which the file kept only 15 digits.", place)
        grid.warnings.append(warning)
    elif float in kinds:
        cells = [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell for cell in cells
        ]
        # Beside text with decimal commas, a true 1.234 must not read as 1234.
        if (not grid.true_numbers or _COMMA_OR_GROUPS.search(texts)) and _mostly_numbers(cells[:500]):
            cells = [f"{cell}e0" if type(cell) is float and re.search(r"\.\d+$", str(cell)) else cell for cell in cells]
    if digits := unseen.padded.get(k):
        cells = [f"{cell:0{digits}}" if type(cell) is int else cell for cell in cells]
    if kinds & {datetime.datetime, datetime.time, datetime.timedelta}:
        cells = [str(_to_the_second(cell)) for cell in cells]
    return cells


def _mostly_numbers(cells: Sequence[Any]) -> bool:
    kinds = [kind_of(str(cell)) for cell in cells]
    return kinds.count("number") >= kinds.count("text")


def _to_the_second(cell: Any) -> Any:
    """Times are stored as fractions of a day, and so often a hair off."""
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime.time):
        return _to_the_second(datetime.datetime.combine(datetime.date.min, cell)).time()
    if isinstance(cell, datetime.datetime) and cell.microsecond and cell.year < 9999:
        return (cell + datetime.timedelta(seconds=0.5)).replace(microsecond=0)
    return cell


def _warnings(unseen: Unseen, written: Unseen, *, recalculated: bool) -> Iterator[str]:
    if cells := written.uncomputed:
        subject = msg("{formulas} with no stored value ({items})", counted(len(cells), "formula"), listed(cells, 3))
        if recalculated:
            yield msg("LibreOffice computed {subject}.", subject)
        else:
            failed = msg("LibreOffice could not compute them")
            remedy = failed if find_libreoffice() else msg("Install LibreOffice to compute them")
            warning = msg("Found {what}, read as {read}. {remedy}; saving the file in a spreadsheet program also does.")
            yield warning.format(subject, "0" if written.placeholders else msg("empty"), remedy)
    if cells := unseen.errors:
        yield msg("Found {cells}, read as empty: {items}.", counted(len(cells), "error cell"), listed(cells, 3))
    if written.hidden_rows:
        yield msg("The data includes {hidden}.", counted(written.hidden_rows, "hidden row"))
    if written.hidden_columns:
        yield msg("The data includes {hidden}.", counted(written.hidden_columns, "hidden column"))
