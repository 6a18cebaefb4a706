"""Finds the signs that a table is not one block of like records: sections, and rows that hold other rows."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.tables.building.body import among_rows
from skillseam.readers.tables.engine import literal
from skillseam.readers.tables.evidence.labels import sense_of, way_of
from skillseam.readers.tables.evidence.sums import find_sums
from skillseam.readers.tables.evidence.survey import MAX_GROUPS, Doubt, Survey
from skillseam.readers.tables.layout.totals import row_label
from skillseam.readers.tables.phrases import figure, listed, rows_named
from skillseam.readers.tables.values.dates import MONTHS
from skillseam.readers.tables.values.names import any_of, importance, names_a_quantity, says

MAX_SEARCHED_CELLS = 200_000
"""A row that holds others does so in each column, so in a long table the main ones tell."""
_SPAN = re.compile(r"(?:\d{4}年)?(\d\d?) ?(?:(?:-|–|to) ?(\d\d?)|\+|and over|岁及?以上) ?(?:years|岁|月)?")
_AREA = re.compile(r"(?!south africa)(\w+ )?(africa|asia|europe|america|oceania)|.* income( countries)?", re.I)
_MONTH = re.compile(rf"(?i)(?:\d{{4}}\W?)?(?:{'|'.join(MONTHS)}|\d\d?月份?|\d{{4}}[-/年]\d\d?月?)\.?(?:\W\d{{2,4}})?")
_PLACE = any_of("state|province|area|country|geo|geography|entity", "地区|省")
_NO_RECORD = {
    "part": msg("{row} is part of another row"),
    "balance": msg("{row} is a balance"),
    "carried": msg("{row} is a balance"),
    "statistic": msg("{row} is an average"),
}


def about_sections(survey: Survey) -> Iterator[Doubt]:
    """Headings such as the months part a dated list without making its rows unlike."""
    sections, repeats = survey.layout.sections, survey.layout.header_repeats
    if sections and (repeats or not survey.dated or any(sense_of(text) or way_of(text) for text in sections.values())):
        cases = "".join(f"WHEN n > {n} THEN {literal(sections[n])} " for n in sorted(sections, reverse=True))
        why = msg("the rows are in sections ({items})", listed([one_line(text, 30) for text in sections.values()], 3))
        yield Doubt(why, f"CASE {cases}ELSE '(first rows)' END" if len(sections) < MAX_GROUPS else "")
    elif repeats and not survey.times and survey.distinct(*survey.labels) <= 0.6 * survey.size:
        yield Doubt(msg("the same rows come again under another header"))
    if survey.layout.indented:
        yield Doubt(msg("labels are indented as parts of others, in {rows}", rows_named(survey.layout.indented)))


def about_wholes(survey: Survey) -> Iterator[Doubt]:
    """Labels, or else single rows, that hold others."""
    wholes = {k: whole for k in survey.groups if (whole := _sum_of_others(survey, k) or _above_others(survey, k))}
    for k, whole in wholes.items():
        yield Doubt(
            msg("{label!r} in {name} covers the same ground as other rows", one_line(whole, 40), survey.names[k]),
            f"c{k}",
        )
    searched = sorted(survey.having("amount") or survey.having("measure"), key=lambda k: importance(survey.names[k]))
    searched = searched[: max(1, min(20, MAX_SEARCHED_CELLS // survey.sheet.rows))]
    # In a very long log, a total that has a date as the records do also has a label, which was weighed above.
    days = [k for k in survey.having("time") if survey.sheet.rows > MAX_SEARCHED_CELLS]
    if wholes or not searched or (days and not survey.rows(f"n FROM typed WHERE c{days[0]} ISNULL LIMIT 1")):
        return
    cells = ", ".join(f"coalesce(c{k}, 0)::DOUBLE" for k in searched)
    columns = list(survey.connection.execute(f"SELECT {cells} FROM typed").fetchnumpy().values())
    if places := find_sums(columns, roughly=not survey.dated):
        label = f"c{survey.labels[0]}::VARCHAR" if survey.labels else "NULL"
        found = [survey.rows(f"n, {label}, c{searched[0]} FROM typed LIMIT 1 OFFSET {n}")[0] for n in places[:3]]
        yield Doubt(msg("some rows add up to others, as at {items}", listed([quoted_row(*row) for row in found])))


def quoted_row(n: int, label: str | None, value: float | None) -> str:
    text = f"{one_line(label or '', 40)} {'' if value is None else figure(value)}"
    return msg("row {n} ({text})", n, text.strip())


def _sum_of_others(survey: Survey, k: int) -> str:
    """As a world is of its countries in each year, or one side of a journal of the other."""
    labels, sums = list(survey.groups[k]), np.array([list(each.values()) for each in survey.groups[k].values()], float)
    if not sums.size or not 1.5 < 1.5 * len(labels) < survey.sheet.rows:
        return ""
    if places := find_sums(list(sums.T[:20]), roughly=survey.crosses(k)):
        return labels[places[0]]
    # Each side of a journal, and each way to break one whole down, comes to the same.
    even = np.ptp(sums[:, 0]) < 0.005 and sums[0, 0] and survey.distinct(survey.having("amount")[0]) > survey.size / 3
    return labels[0] if even and survey.size > 3 and not survey.crosses(k) else ""


def _above_others(survey: Survey, k: int) -> str:
    """Such as 65+ beside 85+, a year among months, a continent among countries, or 4 beside 4.1."""
    groups = survey.groups[k]
    spans = sorted((int(span[1]), -int(span[2] or 999), span[0]) for span in map(_SPAN.fullmatch, groups) if span)
    found = [one[2] for one, other in itertools.pairwise(spans) if other[0] < -one[1] and 2 * len(spans) > len(groups)]
    areas = list(filter(_AREA.fullmatch, groups))
    if 2 * len(areas) < len(groups) and says(_PLACE, survey.names[k]):
        found += areas
    if len(months := list(filter(_MONTH.fullmatch, groups))) > max(1, len(groups) / 2):
        found += [label for label in groups if label not in months]
    sizes = [next(iter(sums.values()), 0) for sums in groups.values()]
    if len(sizes) > 3 and 2 * max(sizes[0], sizes[-1]) > sum(sizes) > 0 and says(_PLACE, survey.names[k]):
        found.append(list(groups)[sizes.index(max(sizes))])  # A country above some of its states.
    for label, following in itertools.pairwise(groups if not survey.is_log else ()):
        is_child = re.fullmatch(rf"{re.escape(label)}(?: ?[.:>].+|(?<=\d)\d+)", following)
        found += [label] if is_child and any(groups[label].values()) else []
    return next(iter(found), "")


def about_marked_rows(survey: Survey, k: int) -> Iterator[Doubt]:
    """A firm may be called Total, so that word needs two signs: its plain form, the largest figure, no dates."""
    for kind, rows in survey.layout.marked.items():
        these = among_rows(rows)
        sql = f"arg_max(n, abs(c{k})), arg_max(c{k}, abs(c{k})) FROM typed WHERE c{k} <> 0 AND"
        (n, value), (_, other) = (survey.rows(f"{sql} {where}")[0] for where in (these, f"NOT {these}"))
        if not (n and other):
            continue
        label = next((cell for cell in rows[n] if row_label([cell]) == kind), "")
        plain = (kind != "loose" or names_a_quantity(label[5:])) and not label.lower().startswith("all ")
        if kind in _NO_RECORD:
            split = f"if({these}, {literal(label)}, '(other rows)')"
            yield Doubt(_NO_RECORD[kind].format(quoted_row(n, label, value)), split if kind != "statistic" else "")
        elif plain + (abs(value) >= abs(other)) + (not survey.dated) > 1:
            yield Doubt(msg("{row} reads as a total of other rows", quoted_row(n, label, value)))
