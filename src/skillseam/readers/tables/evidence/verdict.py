"""Weighs the evidence on each column of figures."""

import re
from collections.abc import Iterator

from skillseam.protocol.messages import joined, msg
from skillseam.protocol.text import one_line
from skillseam.readers.tables.engine import to_json
from skillseam.readers.tables.evidence.amounts import find_amounts
from skillseam.readers.tables.evidence.columns import about_column
from skillseam.readers.tables.evidence.kinds import about_kinds, added_across
from skillseam.readers.tables.evidence.rows import about_marked_rows, about_sections, about_wholes, quoted_row
from skillseam.readers.tables.evidence.survey import MAX_GROUPS, Doubt, Survey
from skillseam.readers.tables.layout.totals import is_sum
from skillseam.readers.tables.phrases import listed
from skillseam.readers.tables.values.cells import kind_of

SHOWN_TOTALS = 12


def weigh(survey: Survey) -> None:
    """Gives each column its role and, if its figures are not to be taken together, the reason and the groups."""
    shown = find_amounts(survey)
    if not survey.figures:
        return
    layout, columns = survey.layout, survey.columns
    labels = {n: " ".join(cell for cell in row if kind_of(cell) == "text") for n, row in layout.totals.items()}
    for n in list(labels)[-SHOWN_TOTALS:]:
        if values := {columns[k].name: to_json(stated[n]) for k, stated in layout.stated.items() if n in stated}:
            survey.sheet.totals.append({"row": n, "label": one_line(labels[n], 60), "values": values})
    confirmed = {k for k in survey.having("amount") if _is_confirmed(survey, k)}
    shared = [] if confirmed else [*about_sections(survey), *about_wholes(survey)]
    for k in survey.figures:
        doubts = list(layout.doubts.get(k, ()))
        if k not in confirmed:
            doubts += _about_totals(survey, k, labels, confirmed=bool(confirmed))
            doubts += about_column(survey, k) if columns[k].role == "amount" else ()
            doubts += [*shared, *about_marked_rows(survey, k)]
        doubts += about_kinds(survey, k, confirmed=k in confirmed)
        if doubts:
            _withhold(survey, k, doubts)
        elif columns[k].role == "amount" and k not in shown:
            columns[k].role = "measure"
        elif columns[k].role == "amount" and k not in confirmed:
            columns[k].across = added_across(survey)


def _is_confirmed(survey: Survey, k: int) -> bool:
    stated = survey.layout.stated.get(k)
    total = survey.rows(f"coalesce(fsum(c{k}), 0) FROM typed")[0][0] if stated else 0
    return any(is_sum(value, total, survey.sheet.rows) for value in (stated or {}).values())


def _about_totals(survey: Survey, k: int, labels: dict[int, str], *, confirmed: bool) -> Iterator[Doubt]:
    """The file has totals, and none is the sum of this column: they are of parts that it does not add, or wrong."""
    stated = survey.layout.stated.get(k, {})
    rows = [quoted_row(n, labels[n], value) for n, value in stated.items() if value]
    if rows and (survey.columns[k].role == "amount" or not confirmed):
        yield Doubt(msg("no total that the file states is the sum of all its rows: {items}", listed(rows, 5)))


def _withhold(survey: Survey, k: int, doubts: list[Doubt]) -> None:
    column, splits = survey.columns[k], list(dict.fromkeys(doubt.split for doubt in doubts))
    column.doubt = joined("; ", [doubt.why for doubt in doubts[: 2 if doubts[0].split else 1]])
    column.parts = column.parts if len(doubts) == 1 else []
    if not all(splits):
        return
    if all(re.fullmatch(r"c\d+", split) for split in splits):
        column.by = [survey.columns[int(split[1:])].name for split in splits]
    label = "concat_ws(' / ', " + ", ".join(f"coalesce(({split})::VARCHAR, '(blank)')" for split in splits) + ")"
    value = f"fsum(c{k})" if column.role == "amount" else f"avg(c{k})"
    rows = survey.rows(
        f"{label}, {value} AS v FROM typed GROUP BY 1 HAVING v NOTNULL ORDER BY min(n) LIMIT {MAX_GROUPS}"
    )
    column.parts = [[one_line(name, 60), to_json(value)] for name, value in rows] if len(rows) < MAX_GROUPS else []
