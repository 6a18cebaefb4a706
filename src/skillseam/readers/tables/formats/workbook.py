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
from skillseam.readers.tables.formats.grid import Grid, Stage, comments_warning, fill_down, shown
from skillseam.readers.tables.formats.unseen import Unseen, find_unseen
from skillseam.readers.tables.model import Source
from skillseam.readers.tables.phrases import cell_name, column_letters, listed
from skillseam.readers.tables.values.cells import NO_VALUE, kind_of

_BINARY = ("xls", "xlsb")
_COMMA_OR_GROUPS = re.compile(r"\d[,，]\d|\d\.\d{3}\.")
_DECIMAL_COMMA = re.compile(r"\D{0,4}[\d.\s]*\d,\d\d?\s?[%€]?\s*")
_DIGITS = re.compile(r"^\s*-?\d+(\.\d+)?\s*$", re.M)


def read_workbook(source: Source, kind: FileKind, stage: Stage) -> Iterator[Grid]:
    with ThreadPoolExecutor(1) as beside, _explained(source.name):
        scan = beside.submit(find_unseen, source.path, kind, stage)
        if kind == "ods":
            scan.result()  # Repeated rows can stand for billions of cells, so they are counted first.
        sheets = _sheets(source.path, kind)
        first = list(itertools.islice(sheets, 1))  # calamine lets the scan run meanwhile.
        unseen = scan.result()
        copy = _computed(source.path, stage.scratch) if any(own.uncomputed for own in unseen.values()) else None
        for about, sheet in _sheets(copy, kind) if copy else itertools.chain(first, sheets):
            grid = Grid(about.name, about.visible != calamine.SheetVisibleEnum.Visible)
            own = unseen.get(about.name, Unseen())
            grid.warnings += _warnings(own, computed=bool(copy))
            own.uncomputed = [] if copy else own.uncomputed
            grid.merges = sheet.merged_cell_ranges if kind in _BINARY and sheet else own.merges
            if sheet is not None:
                _put(sheet, grid, own, stage)
            yield grid


def _computed(path: Path, scratch: Path) -> Path | None:
    """A copy with the values of its formulas. No macro runs, and nothing outside the file is read."""
    import formualizer

    try:
        formualizer.recalculate_xlsx_file(str(path), str(scratch / "computed.xlsx"))
    except (OSError, ValueError, RuntimeError):
        return None
    return scratch / "computed.xlsx"


def _sheets(path: Path, kind: FileKind) -> Iterator[tuple[calamine.SheetMetadata, calamine.CalamineSheet | None]]:
    # By path, calamine would go by the file's name.
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            has_cells = about.typ == calamine.SheetTypeEnum.WorkSheet
            yield about, book.get_sheet_by_name(about.name, load_merged_cells=kind in _BINARY) if has_cells else None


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
    gc.disable()  # Millions of new cells, none of them garbage.
    try:
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        fill_down(rows, grid.merges)
        grid.true_numbers = not any(_DECIMAL_COMMA.fullmatch(c) for row in rows[:500] for c in row if type(c) is str)
        for n, k in unseen.uncomputed:
            if n < len(rows) and k < len(rows[n]):
                rows[n][k] = NO_VALUE
        for n, k, form in unseen.forms:
            if n < len(rows) and k < len(rows[n]) and type(rows[n][k]) in (int, float):
                text = shown(rows[n][k], form)
                rows[n][k] = text if grid.true_numbers else re.sub(r"(\.\d+)(?![\de])", r"\1e0", text, count=1)
                grid.formatted.add(k)
        columns = [_spelled(cells, k, grid) for k, cells in enumerate(zip(*rows, strict=True))]
        del rows
        stage.put_rows(grid, zip(*columns, strict=True))
    finally:
        gc.enable()


def _spelled(cells: Sequence[Any], k: int, grid: Grid) -> Sequence[Any]:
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
    if calamine.CellError in kinds:
        cells = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in cells]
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


def _warnings(unseen: Unseen, *, computed: bool) -> Iterator[str]:
    if cells := [cell_name(*place) for place in unseen.uncomputed]:
        subject = msg("{formulas} with no stored value ({items})", counted(len(cells), "formula"), listed(cells, 3))
        failed = msg("Could not compute {subject}. Save the file in a spreadsheet program.", subject)
        yield msg("Computed {subject}.", subject) if computed else failed
    yield from comments_warning(unseen.comments)
    if unseen.hidden_rows:
        yield msg("The data includes {hidden}.", counted(unseen.hidden_rows, "hidden row"))
    if unseen.hidden_columns:
        yield msg("The data includes {hidden}.", counted(unseen.hidden_columns, "hidden column"))
