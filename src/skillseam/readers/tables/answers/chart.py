"""Bar, line and scatter charts as SVG. Labels stay text, so the viewer's fonts draw them and we need none."""

import datetime
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any, Literal

from rich.cells import cell_len

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.tables.engine import to_json
from skillseam.readers.tables.phrases import figure

ChartKind = Literal["bar", "line", "scatter"]
MAX_POINTS: dict[ChartKind, int] = {"bar": 100, "line": 5000, "scatter": 5000}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#000000")
FONTS = "system-ui, 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', 'WenQuanYi Micro Hei', sans-serif"
WIDTH, RIGHT, TOP, BOTTOM = 900, 850, 80, 420
LETTER = 7
Series = dict[str, list[float | None]]
Scale = Callable[[float], float]


def draw(kind: ChartKind, title: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], caution: str) -> str:
    """The first column is x. Each other numeric column is a series; so is each label of a (x, label, number) result."""
    xs, series = _series(kind, columns, rows)
    values = [value for line in series.values() for value in line if value is not None]
    ticks = _ticks([*values, 0] if kind == "bar" else values)
    left = 24 + LETTER * max(len(figure(tick)) for tick in ticks)
    y = _scale(ticks[0], ticks[-1], BOTTOM, TOP)
    positions, labels = _x_axis(kind, xs, left)

    measured = ", ".join(series) if columns[-1] in series else columns[-1]
    parts = [_text(WIDTH / 2, 30, one_line(title or f"{measured} / {columns[0]}", 80), 'font-size="17"')]
    for tick in ticks:
        parts.append(f'<path d="M{left} {y(tick):.1f}H{RIGHT}" stroke="{"#888" if tick == 0 else "#e4e4e4"}"/>')
        parts.append(_text(left - 8, y(tick) + 4, figure(tick), 'text-anchor="end"'))
    widest = LETTER * max(cell_len(label) for _, label in labels)
    slanted = widest + 8 > (RIGHT - left) / len(labels)
    for x, label in labels:
        slant = f'text-anchor="end" transform="rotate(-60 {x:.1f} {BOTTOM + 18})"'
        parts.append(_text(x, BOTTOM + 18, label, slant if slanted else ""))
    height = BOTTOM + 60 + (round(widest * 0.87) if slanted else 0)
    parts.append(_text((left + RIGHT) / 2, height - 14, one_line(columns[0], 40), 'font-size="13"'))
    for line in textwrap.wrap(caution, 110)[:3]:  # A picture is passed on without the result's warnings.
        height += 18
        parts.append(_text(WIDTH / 2, height - 12, line, 'fill="#b00020"'))
    parts += _legend(list(series), left)
    parts += _marks(kind, xs, positions, series, y, (RIGHT - left) / len(xs))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="{FONTS}" font-size="12" text-anchor="middle" fill="#222">\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _is_number(value: Any) -> bool:
    return type(to_json(value)) in (int, float)


def _series(kind: ChartKind, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> tuple[list[Any], Series]:
    rows = [row for row in rows if kind == "bar" or row[0] is not None]
    numeric = [n for n in range(1, len(columns)) if any(_is_number(row[n]) for row in rows)]
    if not numeric:
        raise _unfit(msg("A chart needs rows with a label or x first, then at least one number."))
    if len(columns) == 3 and numeric == [2] and kind != "scatter" and len({str(r[:2]) for r in rows}) == len(rows):
        xs = list({str(row[0]): row[0] for row in rows}.values())
        cells = {(str(x), _label(name)): to_json(value) for x, name, value in rows}
        series = {name: [cells.get((str(x), name)) for x in xs] for name in dict.fromkeys(key[1] for key in cells)}
    else:
        xs = [row[0] for row in rows]
        series = {columns[n]: [to_json(row[n]) for row in rows] for n in numeric}
    if len(xs) > MAX_POINTS[kind] or len(series) > len(COLOURS):
        message = msg("A {kind} chart shows at most {n:,} rows and {n2} series.", kind, MAX_POINTS[kind], len(COLOURS))
        raise _unfit(message)
    if kind == "scatter" and not all(_is_number(x) or isinstance(x, datetime.date) for x in xs):
        raise _unfit(msg("A scatter chart needs numbers or dates in its first column."))
    return xs, series


def _unfit(message: str) -> SkillseamError:
    fix = msg(
        "Select x first and aggregate, as in: SELECT region, sum(revenue) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 20."
    )
    return SkillseamError("tool", "invalid_input", message, fix)


def _x_axis(kind: ChartKind, xs: list[Any], left: float) -> tuple[list[float], list[tuple[float, str]]]:
    """Where each row goes, and the labels. Numbers and dates are placed by value, anything else in even steps."""
    if kind != "bar" and all(map(_is_number, xs)):
        ticks = _ticks([float(x) for x in xs])
        scale = _scale(ticks[0], ticks[-1], left, RIGHT)
        whole = all(isinstance(x, int) for x in xs)
        labels = [(scale(tick), f"{tick:.12g}") for tick in ticks if not whole or tick == round(tick)]
        return [scale(float(x)) for x in xs], labels
    if kind != "bar" and all(isinstance(x, datetime.date) for x in xs):
        days = [x.toordinal() + getattr(x, "hour", 0) / 24 + getattr(x, "minute", 0) / 1440 for x in xs]
        positions = list(map(_scale(min(days), max(days), left + 10, RIGHT - 10), days))
    else:
        positions = [left + (RIGHT - left) * (n + 0.5) / len(xs) for n in range(len(xs))]
    labels = []
    for position, label in sorted(zip(positions, map(_label, xs), strict=True)):
        if not labels or position - labels[-1][0] >= (14 if kind == "bar" else 40):
            labels.append((position, label))
    return positions, labels


def _label(value: Any) -> str:
    return "(blank)" if value is None else one_line(str(to_json(value)).removesuffix("T00:00:00"), 20)


def _ticks(values: Sequence[float]) -> list[float]:
    low, high = min(values), max(values)
    if math.isclose(low, high):
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 6 >= high - low)
    return [float(f"{n * step:.12g}") for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * ((value - low) / (high - low) if high > low else 0.5)


def _marks(
    kind: ChartKind, xs: list[Any], positions: list[float], series: Series, y: Scale, slot: float
) -> Iterator[str]:
    for n, (name, values) in enumerate(series.items()):
        points = sorted(zip(positions, xs, values, strict=True), key=lambda point: point[0])
        path, pen = "", "M"
        for position, x, value in points:
            if value is None:
                pen = "M"
                continue
            tip = f"<title>{_escaped(f'{_label(x)}, {name}: {figure(value)}')}</title>"
            if kind == "bar":
                width, top = slot * 0.8 / len(series), min(y(value), y(0))
                start = position - slot * 0.4 + n * width
                box = f'x="{start:.1f}" y="{top:.1f}" width="{width:.1f}" height="{abs(y(value) - y(0)):.1f}"'
                yield f'<rect {box} fill="{COLOURS[n]}">{tip}</rect>'
                if LETTER * len(figure(value)) < width:
                    yield _text(start + width / 2, top - 5, figure(value))
            else:
                centre = f'cx="{position:.1f}" cy="{y(value):.1f}" r="{3 if len(xs) <= 300 else 1.5}"'
                yield f'<circle {centre} fill="{COLOURS[n]}">{tip}</circle>'
                path, pen = f"{path}{pen}{position:.1f} {y(value):.1f}", "L"
        if kind == "line":
            yield f'<path d="{path}" fill="none" stroke="{COLOURS[n]}" stroke-width="2"/>'


def _legend(names: list[str], x: float) -> Iterator[str]:
    for name, colour in zip(names, COLOURS, strict=False):
        shown = one_line(name, 40)
        while len(shown) > 2 and LETTER * cell_len(shown) + 28 > (RIGHT - 60) / len(names):
            shown = f"{shown[:-2]}…"
        yield f'<rect x="{x}" y="48" width="10" height="10" fill="{colour}"/>'
        yield _text(x + 14, 57, shown, 'text-anchor="start"')
        x += LETTER * cell_len(shown) + 28


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return escape(re.sub("[\x00-\x1f\ufffe\uffff]", " ", text))
