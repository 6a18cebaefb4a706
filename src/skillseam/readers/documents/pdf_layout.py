"""Puts the runs of text on a page into reading order: columns one after another, tables row by row.

The order in which a page was drawn is good evidence, so it stands unless the geometry clearly says otherwise.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median

from skillseam.readers.documents.pdf_tables import FIGURE, Cell, Columns, Row, Run, bands_of, with_tables

_WIDE = re.compile("[\u2e80-\ud7af\uff00-\uffef]")
_MAX_GUTTERS = 8


Rules = Callable[[float, float, float], int]
"""How many ruled lines cross this `x` between this top and this bottom."""


def page_text(runs: list[Run], rules: Rules, carried: Columns) -> str:
    """`runs` are in the order of drawing."""
    ordered = [run for area in _areas(runs, rules) for run in with_tables(list(_rows_of(area, rules)), carried)]
    return re.sub(r"\s*\n\n\s*", "\n\n", _lines_text(ordered)).strip()


def _areas(runs: list[Run], rules: Rules, depth: int = 0) -> list[list[Run]]:
    """Those that are each read from top to bottom, in their order."""
    for position, run in enumerate(runs):
        run.drawn = position
    if len(runs) > 3 and depth < 20:
        bands = bands_of(runs)
        gutters = dict.fromkeys([*_gutters_at_jumps(runs), *_gutters_at_edges(runs)])
        stretches = [(gutter, *span) for gutter in gutters for span in _clear_stretches(bands, gutter)]
        stretches.sort(key=lambda found: bands[found[1]][0].top - bands[found[2] - 1][0].top)  # The tallest first.
        for gutter, first, end in stretches:
            if columns := _columns(_flat(bands[first:end]), gutter, rules):
                groups = [_flat(bands[:first]), *columns, _flat(bands[end:])]
                return [area for group in groups for area in _areas(group, rules, depth + 1)]
    return [runs]


def _flat(bands: Iterable[list[Run]]) -> list[Run]:
    return sorted((run for band in bands for run in band), key=lambda run: run.drawn)


def _gutters_at_jumps(runs: list[Run]) -> Iterator[float]:
    """Where the drawing jumps far up and to the right, just right of the column that it leaves."""
    jumps = [(last, first) for last, first in pairwise(runs) if last.top - first.top > 3 * last.size]
    for last, first in sorted(jumps, key=lambda jump: jump[1].top - jump[0].top)[:_MAX_GUTTERS]:
        if last.right < first.left:
            passed = (run for run in runs if run.drawn <= last.drawn and first.top <= run.bottom <= last.bottom)
            yield max(run.right for run in passed if run.right < first.left) + 1


def _gutters_at_edges(runs: list[Run]) -> list[float]:
    """Just left of where several runs begin."""
    margin = min(run.left for run in runs)
    edges = Counter(int(run.left) for run in runs if run.left > margin + 4 * run.size)
    return [edge - 2.0 for edge, count in edges.most_common(_MAX_GUTTERS) if count > 1]


def _clear_stretches(bands: list[list[Run]], gutter: float) -> Iterator[tuple[int, int]]:
    """Ranges of bands that nothing crosses the gutter in, less a running head or foot."""
    crossed = [at for at, band in enumerate(bands) if any(run.left < gutter < run.right for run in band)]
    for before, end in pairwise([-1, *crossed, len(bands)]):
        first = before + 1
        while end - first > 2 and _is_margin(bands[first:end], gutter, 1):
            first += 1
        while end - first > 2 and _is_margin(bands[first:end][::-1], gutter, -1):
            end -= 1
        if end > first:
            yield first, end


def _gap(one: list[Run], other: list[Run]) -> float:
    upper, lower = (one, other) if one[0].top < other[0].top else (other, one)
    return lower[0].top - max(run.bottom for run in upper)


def _is_margin(bands: list[list[Run]], gutter: float, step: int) -> bool:
    """Whether the first band is a running head or, with `step` -1 and the bands from the bottom, a running foot."""
    edge, near, far = bands[:3]
    if _gap(edge, near) < 1.2 * near[0].size or not all(run.is_level_with(edge[0]) for run in edge):
        return False
    rest = {run.drawn: run for band in bands[1:] for run in band}
    linked = [(run, rest[run.drawn + step]) for run in edge if run.drawn + step in rest]
    sides_continued = {run.left >= gutter for run, other in linked if (run.left >= gutter) == (other.left >= gutter)}
    if len({run.left >= gutter for run in edge}) > 1:
        drawn_together = max(run.drawn for run in edge) - min(run.drawn for run in edge) < len(edge)
        if sides_continued and not drawn_together:
            return False
    elif (step > 0) in sides_continued:  # The right column's own first line, or the left column's last.
        return False
    drawn_apart = not linked and not any(min(rest) < run.drawn < max(rest) for run in edge)
    return drawn_apart or _gap(edge, near) > 1.5 * _gap(near, far)


def _columns(runs: list[Run], gutter: float, rules: Rules) -> list[list[Run]] | None:
    left, right = [run for run in runs if run.left < gutter], [run for run in runs if run.left >= gutter]
    if len(left) < 2 or not right or _overlap(left, right) <= 0:
        return None
    if len(right) == 1 and (right[0] is not runs[-1] or right[0].bottom > left[-1].top):
        return None  # A lone line is a column only if the drawing jumped up to it.
    sections = _sections(runs)
    crossings = sum((one.left < gutter) != (other.left < gutter) for one, other in pairwise(runs))
    lines = min(len(bands_of(left)), len(bands_of(right)))
    if crossings >= lines and lines > 1:
        # Drawn line by line across the gutter, as a table is. Only what reads as running text is taken for columns.
        if lines < 3 or len(sections) < 0.8 * lines or not _is_prose(left, right, gutter):
            return None
        return [left, right] if rules(gutter, runs[0].top, max(run.bottom for run in runs)) < 2 else None
    if len(sections) > 1:
        return sections if len(sections) == 2 else None  # More are a table's rows.
    if _is_table(left, right) or (lines < 5 and all(len(run.text) < 20 for run in runs)):  # Or a table's headings.
        return None
    head = _masthead(left, right)
    return [head, left, [run for run in right if run not in head]]


def _masthead(left: list[Run], right: list[Run]) -> list[Run]:
    """A few lines that stand over the right column, and were not drawn as its beginning."""
    bands = bands_of(right)
    for count in range(1, min(len(bands), 5)):
        head, rest = _flat(bands[:count]), _flat(bands[count:])
        around_left = head[-1].drawn < left[-1].drawn < rest[0].drawn
        after_all = head[0].drawn > rest[-1].drawn > rest[0].drawn > left[-1].drawn
        if (around_left or after_all) and _gap(bands[count - 1], bands[count]) > head[-1].size / 2:
            return head
    return []


def _overlap(one: list[Run], other: list[Run]) -> float:
    bottom = min(max(run.bottom for run in side) for side in (one, other))
    return bottom - max(min(run.top for run in side) for side in (one, other))


def _sections(runs: list[Run]) -> list[list[Run]]:
    """Cut wherever all that is drawn later lies below all that was drawn before, and begins back at the left."""
    highest_later = list(accumulate((run.top for run in reversed(runs)), min))[::-1]
    sections, lowest = [[runs[0]]], runs[0].bottom
    for at, (before, run) in enumerate(pairwise(runs), 1):
        if highest_later[at] >= lowest and run.right < before.left:
            sections.append([])
        sections[-1].append(run)
        lowest = max(lowest, run.bottom)
    return sections


def _is_prose(left: list[Run], right: list[Run], gutter: float) -> bool:
    """Lines of several words that fill their column, and are not labels or whole sentences beside others."""
    short = sum(len(run.text.split()) + len(_WIDE.findall(run.text)) / 2 < 4 for run in left + right)
    beside = [max(band, key=lambda run: run.right) for band in bands_of(left)]
    labels = sum(run.text.endswith((":", "?", ".", "：", "？", "。")) for run in beside)
    fill = median((run.right - run.left) / (gutter - run.left) for run in beside)
    return short < 0.3 * len(left + right) and labels < len(beside) / 2 and fill >= 0.5


def _is_table(left: list[Run], right: list[Run]) -> bool:
    """Drawn column by column, but level row by row, and one side is mostly figures."""
    fewer, more = sorted((left, right), key=len)
    baselines = {round(run.baseline) for run in more}
    level = sum(not baselines.isdisjoint(range(round(run.baseline) - 1, round(run.baseline) + 2)) for run in fewer)
    return level >= 0.6 * len(fewer) and any(_mostly_figures(side) for side in (left, right))


def _mostly_figures(runs: list[Run]) -> bool:
    return sum(bool(FIGURE.fullmatch(run.text)) for run in runs) >= max(2, 0.5 * len(runs))


def _rows_of(runs: list[Run], rules: Rules) -> Iterator[Row]:
    """Lines drawn one under another with no rule between them, such as those of a wrapped cell, stay together."""
    stacks = [[run] for run in runs[:1]]
    for last, run in pairwise(runs):
        under = run.left < last.right and last.left < run.right and 0 < run.baseline - last.baseline < 2 * run.size
        if not under or last.is_table or run.is_table or rules(run.left + 1, last.bottom + 0.1 * last.size, run.top):
            stacks.append([])
        stacks[-1].append(run)
    for band in bands_of([Cell(stack) for stack in stacks]):
        rows = _rows(_flat(band))
        # Stacked lines that each have a figure beside them are a table's rows, and not one wrapped cell.
        stacked = {run.drawn for cell in band if len(cell) > 1 for run in cell}
        doubted = [row for row in rows if any(run.drawn in stacked for run in row)] or rows
        figure_rows = sum(len(row) > 1 and any(FIGURE.fullmatch(run.text) for run in row) for row in doubted)
        headed = figure_rows and len(rows) == 2 and len(rows[0]) == 1 and rows[1][0].text[0].isupper()
        if len(rows) == 1 or headed or figure_rows >= max(2, 0.6 * len(doubted)):
            yield from ([Cell([run]) for run in sorted(row, key=lambda run: run.left)] for row in rows)
            continue
        band.sort(key=lambda cell: cell[0].drawn)
        turns = [at for at, (last, cell) in enumerate(pairwise(band), 1) if cell.left < last.right]
        yield from (band[start:end] for start, end in pairwise([0, *turns, len(band)]))


def _rows(runs: list[Run]) -> list[list[Run]]:
    rows: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.baseline):
        if not rows or not run.is_level_with(rows[-1][0]):
            rows.append([])
        rows[-1].append(run)
    return rows


def _lines_text(runs: Sequence[Run]) -> str:
    """Cells on one line are parted by a tab, and paragraphs by an empty line."""
    steps = [after.baseline - run.baseline for run, after in pairwise(runs) if after.top > run.bottom]
    leading = median(steps) if steps else 0
    pieces = [runs[0].text] if runs else []
    for before, run in pairwise(runs):
        if run.is_level_with(before) and run.left >= before.left:
            gap = (run.left - before.right) / run.size
            pieces.append("\t" if gap > 1.2 else "" if -1 < gap < 0.15 else " ")
        else:
            pieces.append("\n\n" if run.baseline - before.baseline > max(1.35 * leading, 1.5 * run.size) else "\n")
        pieces.append(run.text)
    return "".join(pieces)
