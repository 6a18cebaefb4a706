"""Makes a query group and rank its rows as its question asks."""

import re
from dataclasses import replace

from skillseam.guided.tables.conditions import columns_of, stated_in
from skillseam.guided.tables.draft import Draft, aggregates_in, parts_of
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import Column

LABELS_OF_A_ROW = 5

_RUNNER_UP = re.compile(r"\b(?:(second|2nd)|third|3rd)[ -](?:\w+est|most|best|worst|least)|第(?:(二)|三)(?![季个])")


def mend_grouping(draft: Draft, question: Question) -> None:
    is_one_figure = len(draft.figures) == 1 and not (draft.labels or draft.groups or question.ranked)
    if question.top and is_one_figure and draft.order and not aggregates_in(draft.order):
        rows = replace(draft, listed=["*"], limit=str(question.top))  # For the total of the five largest.
        draft.become(draft.figures[0], [])
        draft.table = f"({rows})"
        return
    _split(draft, question)
    if question.asks("low", "high", "best") and not (question.split or draft.having or len(draft.groups) > 1):
        _rank(draft, question)
    _label_the_figures(draft, question)


def label_of(subject: Column | str | None, draft: Draft, question: Question) -> str | None:
    """What to group by, for a column or a unit of time."""
    if not isinstance(subject, str):
        return subject.short if subject else None
    dates = question.dates
    dates = dates if len(dates) == 1 else [one for one in columns_of(str(draft), question) if one.is_date]
    if len(dates) != 1:
        return None
    name, is_one_year = dates[0].short, len({value[:4] for value in dates[0].values}) == 1
    labels = {"day": dates[0].day, "weekday": f"dayname({name})", "year": f"year({name})"}
    return labels.get(subject) or (f"{subject}({name})" if is_one_year else f"date_trunc('{subject}', {name})")


def _split(draft: Draft, question: Question) -> None:
    """A figure for each group that is asked for, or for each of the values that are compared."""
    if not draft.figures or draft.groups or draft.limit or question.asks("low", "high", "best"):
        return
    label = label_of(question.split, draft, question)
    compared = [column for column in question.columns.values() if len(column.named) > 1]
    if not label and len(compared) == 1 and question.asks("comparison") and not draft.filters:
        label = compared[0].short
    periods = [one.condition for one in stated_in(question, draft) if one.column.is_date]
    is_plain = aggregates_in(draft.figures[0]) == draft.listed
    if not label and len(periods) > 1 and question.asks("comparison") and is_plain:
        draft.listed = [f"{draft.figures[0]} FILTER ({period})" for period in periods]
    # "The average per customer" may be one figure.
    may_be_one = question.asks("average") and ("/" in draft.figures[0] or " per " in question.text)
    if label and not may_be_one:
        draft.listed, draft.groups = [label, *draft.figures], [label]


def _rank(draft: Draft, question: Question) -> None:
    """The best month is the one with the best total, and not the one that has the largest row."""
    is_by_name = any(one.facts["type"] == "text" for one in question.columns.values() if one.short == draft.order)
    by = draft.figures[0] if len(draft.figures) == 1 and (is_by_name or not draft.order) else draft.order
    function, taken = parts_of(by) if aggregates_in(by) == [by] else ("", by)
    measures = columns_of(taken, question)
    if not (aggregates_in(by) or (measures and all(column.is_number for column in measures))):
        return
    table, label = question.tables[0], _ranked(draft, question)
    is_of_rows = function in ("MAX", "MIN") or not aggregates_in(by)
    is_a_group = isinstance(question.ranked, str) or all(map(table.repeats, columns_of(label, question)))
    if question.is_about_one_row and (is_of_rows or function == "SUM"):
        if not (question.asks("which") or draft.labels or question.top):
            return
        names = [column.short for column in table.columns if not column.is_number][:LABELS_OF_A_ROW]
        listed, draft.groups, by = [label, *names], [], taken
    elif label and is_of_rows and not is_a_group:
        listed, draft.groups, by = [label, *draft.labels], [], taken
    elif label and (not is_of_rows or question.asks("average") or all(one.is_summed for one in measures)):
        listed, draft.groups = [label, *(one for one in draft.figures if one != by)], [label]
        by = f"{'AVG' if question.asks('average') else 'SUM'}({taken})" if is_of_rows else by
    else:
        return
    draft.listed = [*dict.fromkeys(term for term in listed if term not in ("", by)), by]
    if question.asks("low") != question.asks("high"):
        draft.descending = question.asks("high")
    elif not draft.order:
        draft.descending = function != "MIN" and not re.search("worst|weakest|最差", question.words)
    draft.order, draft.distinct = by, False
    if runner_up := _RUNNER_UP.search(question.words):
        draft.limit = f"1 OFFSET {1 if any(runner_up.groups()) else 2}"
    elif question.top:
        draft.limit = str(question.top)
    elif question.asks("sorted") or (question.asks("low") and question.asks("high")):
        draft.limit = ""
    else:
        draft.limit = draft.limit or "1"


def _ranked(draft: Draft, question: Question) -> str:
    """What the ranking is of, if the question or the query says."""
    shown = [column for column in columns_of(" ".join(draft.labels), question) if not column.is_number]
    own = shown[0].short if len(shown) == 1 and not shown[0].is_date and question.asks("which", "best") else ""
    return label_of(question.ranked, draft, question) or next(iter(draft.groups), own)


def _label_the_figures(draft: Draft, question: Question) -> None:
    """A group's figure is told with its name, and who is highest with how high."""
    has_an_end = any(parts_of(figure)[0] in ("MAX", "MIN") for figure in draft.figures)
    if draft.figures and not (draft.groups or has_an_end):
        draft.groups = [term for term in draft.labels if columns_of(term, question)]
    if not draft.distinct and "*" not in draft.listed:
        draft.listed = [*(term for term in draft.groups if term not in draft.listed), *draft.listed]
        if draft.limit and draft.order and draft.order not in draft.listed:
            draft.listed.append(draft.order)
