"""Tables whose cells are ruled on all sides. The rules say which words share a cell, however they were drawn."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from skillseam.readers.documents.document import table_text
from skillseam.readers.documents.pdf_tables import FIGURE, Box, Run, bands_of

Edges = list[tuple[float, float, float]]
"""Sorted. Each has its place across, and its two ends."""
_NEAR = 4


def with_grids(words: list[Run], level: Edges, upright: Edges, join: Callable[[list[Run]], list[Run]]) -> list[Run]:
    """Each such table comes as one run, in place of its first word."""
    cells: dict[Box, list[Run]] = defaultdict(list)
    for word in words if len(upright) > 2 else ():
        x, y = (word.left + word.right) / 2, word.baseline - 0.3 * word.size
        if (sides := _around(upright, x, y)) and (ends := _around(level, y, x)):
            cells[Box(sides[0], ends[0], sides[1], ends[1])].append(word)
    taken: dict[int, list[Run]] = {}
    for boxes in bands_of(cells, _NEAR):
        lines = {box: join([replace(word) for word in cells[box]]) for box in boxes}
        xs, ys = _places(x for box in boxes for x in (box.left, box.right)), _places(box.top for box in boxes)
        # Several figures in one box show that some rules are not drawn.
        body = (runs for box, runs in lines.items() if box.top > ys[0] + _NEAR)
        crowded = any(sum(bool(FIGURE.fullmatch(run.text)) for run in runs) > 1 for runs in body)
        if len(xs) < 3 or len(ys) < 2 or crowded:
            continue
        rows = [[""] * (len(xs) - 1) for _ in ys]
        for box, runs in lines.items():
            row, column = bisect(ys, box.top) - 1, min(bisect(xs, box.left), len(xs) - 1) - 1
            rows[row][column] += " " + "\n".join(run.text for run in runs)
        first, right = cells[boxes[0]][0], max(box.right for box in boxes)
        taken |= {id(word): [] for box in boxes for word in cells[box]}
        taken[id(first)] = [replace(first, text=f"\n\n{table_text(rows)}\n\n", left=xs[0], right=right)]
    return join([run for word in words for run in taken.get(id(word), [word])])


def _around(edges: Edges, place: float, along: float) -> tuple[float, float] | None:
    """The nearest edge on each side."""
    at, found = bisect(edges, (place,)), list[float]()
    for side in (range(at - 1, -1, -1), range(at, len(edges))):
        found += next(([edges[n][0]] for n in side if edges[n][1] - 1 < along < edges[n][2] + 1), [])
    return (found[0], found[1]) if len(found) == 2 else None


def _places(edges: Iterable[float]) -> list[float]:
    """A thick or doubled rule counts once."""
    ordered = sorted(set(edges))
    return [place for at, place in enumerate(ordered) if not at or place - ordered[at - 1] > _NEAR]
