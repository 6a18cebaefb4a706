"""CSV and its kin, with any separator, line end and encoding."""

import contextlib
import csv
import io
import itertools
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import duckdb

from skillseam.protocol.messages import msg
from skillseam.readers import limits
from skillseam.readers.sniff import damaged
from skillseam.readers.tables.engine import file_literal, literal
from skillseam.readers.tables.formats.grid import HEAD_ROWS, Grid, Stage
from skillseam.readers.tables.model import Source
from skillseam.readers.tables.phrases import rows_named
from skillseam.readers.tables.values.cells import kind_of
from skillseam.system.encoding import detect_encoding

MAX_ROW_BYTES = 8 * limits.MB
DIRECT_BYTES = 4 * limits.MB
"""From this size, DuckDB reads the file itself if it is regular enough."""
_SEPARATORS = "\t;|,"
_RARE_SEPARATORS = "\x1f\x01，；^~: "
_NONE = "\x1e"
_RULE = re.compile(r"[-:|+ ,;\t]*\n")  # A line of dashes, in Markdown, a database's output or a printed report.
_ALIGNMENT = re.compile(r"(?<=\S) {2,}(?=\S)")
_INDENT = re.compile(r"^ +(?=[^\W\d])")
_OPENING = 256 * 1024
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[ \t,;]*\n', re.I)
_CUT_SHORT = msg("The last row has too few fields, so the file may be cut short (truncated).")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')


def read_delimited(source: Source, stage: Stage) -> Iterator[Grid]:
    csv.field_size_limit(MAX_ROW_BYTES // 4)
    encoding = detect_encoding(source.path, source.encoding)
    with _opened(source.path, encoding.name) as file:
        opening = file.read(_OPENING)
    large = source.path.stat().st_size >= DIRECT_BYTES
    direct = _read_directly(source, encoding.name, opening, stage) if large else None
    grid = direct or _read_by_line(source, encoding.name, opening, stage)
    # DuckDB refuses bytes that are not UTF-8, so a file that it read as it is needs no other pass to check them.
    grid.warnings[:0] = () if direct and encoding.name.startswith("utf-8") else encoding.warnings
    yield grid


def _read_by_line(source: Source, encoding: str, opening: str, stage: Stage, *, strict: bool = True) -> Grid:
    declared = _DECLARATION.match(opening)
    separator = declared[1] if declared else _separator(opening)
    aligned = separator in (_NONE, " ") and _is_aligned(opening)
    grid = Grid("Sheet1", continental=separator == ";")
    if separator == _NONE and not aligned and _ends_in_numbers(opening):
        warning = msg("No separator fits every line, so each is one cell. Save the file with commas or tabs.")
        grid.warnings.append(warning)
    with _opened(source.path, encoding) as file, contextlib.suppress(_StrayQuoteError):
        backslashed = not strict and '\\"' in opening
        lines = (re.sub(r'\\(["\\])', _unescaped, line) for line in file) if backslashed else file
        lines = (_ALIGNMENT.sub("\t", line) for line in lines) if aligned else lines
        rows = _records(lines, "\t" if aligned else separator, grid, source.name, strict=strict)
        # The declaration stays as an empty row, so that rows keep the numbers of their lines.
        stage.put_rows(grid, itertools.chain([[]], itertools.islice(rows, 1, None)) if declared else rows)
        return grid
    return _read_by_line(source, encoding, opening, stage, strict=False)


def _is_aligned(opening: str) -> bool:
    """Columns lined up with spaces. Every line must have them all, or an empty cell would shift the rest."""
    gaps = [len(_ALIGNMENT.findall(line)) for line in opening.split("\n")[:-1] if line.strip("- ")]
    return len(gaps) > 2 and len(set(gaps)) == 1 and gaps[0] > 0 and len(opening) < _OPENING


def _ends_in_numbers(opening: str) -> bool:
    """Lines of several words that end in figures were most likely meant as columns."""
    rows = [line.split() for line in opening.split("\n")[1:200] if line.strip()]
    return len(rows) > 1 and all(len(row) > 2 and any(kind_of(word) == "number" for word in row[-2:]) for row in rows)


class _StrayQuoteError(Exception):
    pass


def _opened(path: Path, encoding: str) -> TextIO:
    return path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, errors="replace")


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(file: Iterable[str], separator: str, grid: Grid, name: str, *, strict: bool) -> Iterator[list[str]]:
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for last_line in file:
            ruled = "---" in last_line and _RULE.fullmatch(last_line)
            line = last_line.replace("\0", "").lstrip("\ufeff\x1a")
            # The parser would drop an indent, which marks a row as part of another.
            yield "\n" if ruled else _INDENT.sub("\xa0", line) if line.startswith("  ") and separator != " " else line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=strict)
    widths: dict[int, list[int]] = {}
    tally: Counter[int] = Counter()
    row: list[str] = []
    line = 0
    try:
        for n, row in enumerate(reader, 1):
            if not strict and reader.line_num - line > 1 and any(separator in cell and "\n" in cell for cell in row):
                span = msg("Lines {first} to {last} were read as one row, perhaps for a stray quote mark.")
                span = span.format(line + 1, reader.line_num)
                grid.warnings += [msg("{span} Check them.", span)] if len(grid.warnings) < 3 else []
            line = reader.line_num
            tally[len(row)] += 1
            if tally[len(row)] <= 100 and row and row[-1].strip():
                widths.setdefault(len(row), []).append(n)
            yield [_unwrapped(cell) for cell in row] if '="' in last_line else row
    except csv.Error as fault:
        if "expected after" in str(fault):
            raise _StrayQuoteError from None
        raise damaged(name, msg("the quoted cell that opens on line {line} does not end", line + 1)) from None
    usual = max(tally, key=lambda width: (tally[width] * (width > 1), -width), default=0)
    if longer := sorted(n for width, numbers in widths.items() if width > usual and 1 not in numbers for n in numbers):
        warning = msg("There are more fields than usual in {rows_named}, so values may be shifted.", rows_named(longer))
        grid.warnings.append(warning)
    if 1 < len(row) < usual and tally[len(row)] == 1 and not last_line.endswith("\n"):
        grid.warnings.append(_CUT_SHORT)


def _unescaped(escape: re.Match[str]) -> str:
    """A database's backslash escapes, as CSV writes them."""
    return escape[1].replace('"', '""')


def _unwrapped(cell: str) -> str:
    """Exports write ="007" so that Excel keeps the zeros."""
    return found[1] if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell


def _separator(opening: str) -> str:
    lines = opening.lstrip().split("\n")[:200]
    lines = [line for line in (lines[:-1] if len(lines) > 2 else lines) if line.strip()]
    if len(lines) > 1 and "," not in lines[0] and all(kind_of(line.strip()) == "number" for line in lines[1:]):
        return _NONE  # One column of numbers such as 1,5.
    for candidates in (_SEPARATORS, _RARE_SEPARATORS):
        scores = {c: _fit(lines, c) for c in candidates if c in opening}
        if scores and max(scores.values()) > 0:
            return max(scores, key=scores.__getitem__)
    return _NONE


def _fit(lines: list[str], separator: str) -> float:
    """Counts the rows of the commonest width, and more for cells that come out as numbers and dates."""
    try:
        rows = list(_reader(io.StringIO("\n".join(lines)), separator))
    except csv.Error:
        return 0
    split = [row for row in rows if len(row) > 1]
    if not rows or len(split) < (2 if len(rows[0]) == 1 else 1):
        return 0
    width = Counter(map(len, split)).most_common(1)[0][0]
    regular = [row for row in split if len(row) == width]
    typed = sum(kind_of(cell.strip()) in ("number", "date") for row in regular for cell in row[:20]) / min(width, 20)
    if len(rows[0]) == 1 and len(split) < len(rows) / 5 and not typed:
        return 0
    if separator in _RARE_SEPARATORS and (len(regular) < len(rows) or (separator in ": " and not typed)):
        return 0
    # A cell such as `5;2` is the ends of two numbers that were split at their decimal commas.
    torn = sum(any(re.search(r"[;\t|]-?\d+$", cell) for cell in row) for row in regular) if separator == "," else 0
    return max(0.1, len(regular) + typed - torn / 2)


def _read_directly(source: Source, encoding: str, opening: str, stage: Stage) -> Grid | None:
    separator = _separator(opening)
    if _DECLARATION.match(opening) or separator == " " or re.search(rf'="|{re.escape(separator)} "|\|-*---', opening):
        return None
    grid = Grid("Sheet1", continental=separator == ";")
    with _opened(source.path, encoding) as file, contextlib.suppress(csv.Error):
        first = list(itertools.islice(_reader(file, separator), HEAD_ROWS))
        grid.width = max(map(len, first))
    if grid.width < 2 or 2 * sum(len(row) == grid.width for row in first) < len(first):
        return None
    stage.check_size(len(first), grid.width)
    path = source.path
    if not encoding.startswith("utf-8"):
        path = stage.scratch / "utf8.csv"
        with _opened(source.path, encoding) as file, path.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(file, copy)
    # DuckDB skips empty lines. Those among the first rows are counted back in, as they set the table apart.
    empty = [n for n, row in enumerate(first) if not row]
    gaps = Counter(n - before for before, n in enumerate(empty))
    row_number = "file_row_number + 1" + "".join(f" + if(file_row_number >= {n}, {k}, 0)" for n, k in gaps.items())
    for parallel in ("true", "false") if len(gaps) <= 50 else ():  # Line breaks in cells need a single thread.
        with contextlib.suppress(duckdb.Error):
            dialect = f"delim = {literal(separator)}, parallel = {parallel}"
            stage.put_scan(grid, _scan(path, grid.width, dialect), row_number)
            grid.warnings += [_CUT_SHORT] if _ends_early(path, separator, grid.width) else []
            return grid
    return None


def _scan(path: Path, width: int, dialect: str) -> str:
    columns = ", ".join(f"'c{n}': 'VARCHAR'" for n in range(width))
    return (
        f"read_csv({file_literal(path)}, columns = {{{columns}}}, {dialect}, quote = '\"', escape = '\"', "
        "header = false, auto_detect = false, null_padding = true, compression = 'none', "
        f"hive_partitioning = false, max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"
    )


def _ends_early(path: Path, separator: str, width: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _OPENING))
        last_line = re.split(rb"[\r\n]", file.read())[-1].decode(errors="replace")
    return 1 < len(next(_reader([last_line], separator), [])) < width
