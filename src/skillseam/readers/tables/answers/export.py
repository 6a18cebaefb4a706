"""Saves a query's result. Text stays text: no cell becomes a formula."""

import csv
import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.readers.tables.engine import to_json

MAX_XLSX_ROWS = 1_048_575
MAX_XLSX_TEXT = 32_767
MAX_SAVED_BYTES = 2 * 1024**3
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.,\s]*$)|[\t\r]")
Rows = Iterable[Sequence[Any]]


def write_csv(path: Path, columns: Sequence[str], rows: Rows, warnings: list[str]) -> int:
    """With a byte order mark, without which Excel misreads UTF-8."""
    count = size = 0
    changed: Counter[str] = Counter()

    def inert(column: str, value: Any) -> Any:
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ")
        if isinstance(value, str) and _FORMULA.match(value):
            changed[column] += 1
            return f"'{value}"
        return to_json(value)

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, columns, columns))
        for row in rows:
            count += 1
            size += writer.writerow(map(inert, columns, row))
            if size > MAX_SAVED_BYTES:
                message = msg("The saved result would be larger than 2 GB.")
                raise SkillseamError("tool", "invalid_input", message, msg("Select fewer rows or columns."))
    if changed:
        warning = msg(
            "{name} has an apostrophe before {n:,} value(s) that a spreadsheet would take for formulas, in: "
            "{columns}. Save as .xlsx to keep them exactly."
        )
        warnings.append(warning.format(path.name, changed.total(), ", ".join(list(changed)[:10])))
    return count


def write_xlsx(path: Path, columns: Sequence[str], rows: Rows) -> int:
    import xlsxwriter

    count = 0
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
        sheet = book.add_worksheet("Result")
        forms = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.time: "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
        bold = book.add_format({"bold": True})
        widths = [cell_len(name) for name in columns]
        for n, name in enumerate(columns):
            sheet.write_string(0, n, name, bold)
        for count, row in enumerate(rows, 1):
            if count > MAX_XLSX_ROWS:
                message = msg("A sheet holds at most {n:,} rows.", MAX_XLSX_ROWS)
                raise SkillseamError("tool", "invalid_input", message, msg("Save the result as .csv."))
            for n, value in enumerate(row):
                _write_cell(sheet, count, n, value, styles)
                if count <= 200:
                    widths[n] = max(widths[n], cell_len(str(to_json(value))))
        for n, width in enumerate(widths):
            sheet.set_column(n, n, min(width + 2, 60))
        sheet.freeze_panes(1, 0)
    return count


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    plain = to_json(value)
    if type(value) in styles and getattr(value, "year", 1900) >= 1900:  # Excel has no earlier dates.
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif isinstance(plain, bool):
        sheet.write_boolean(row, column, plain)
    elif isinstance(plain, float) or (isinstance(plain, int) and abs(plain) < 10**15):
        sheet.write_number(row, column, plain)
    elif plain is not None:
        text = str(plain)
        if len(text) > MAX_XLSX_TEXT:
            message = msg("A cell holds at most {n:,} characters.", MAX_XLSX_TEXT)
            raise SkillseamError("tool", "invalid_input", message, msg("Save the result as .csv."))
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])  # Else it would be written as markup.
        else:
            sheet.write_string(row, column, text)
