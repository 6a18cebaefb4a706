"""Makes a query's conditions those of its question: code reads values, periods and limits better than the model."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillseam.guided.tables import sql
from skillseam.guided.tables.amounts import limits_in
from skillseam.guided.tables.draft import Draft, aggregates_in
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import Column, name_pattern
from skillseam.guided.wording import figure_values
from skillseam.readers.tables.engine import literal

_LEAVES_OUT = re.compile(
    r"(?:\b(?:not|non|except|exclud\w+|other than|besides|apart from|without|leav\w+ out|ignor\w+|outside)|n't)[ -]"
    r"(?:(?:the|an?|any|in|from|for|of|yet|been|count\w*|includ\w+|by|to|at) )*$"
    r"|(?:[排剔扣]?除了?|不含|不包[括含]|不算|不是|不在|去掉|非|未|(?<!有)没有?|不) ?$",
    re.I,
)
_SAYS_NO = re.compile(r"\b(?:not?|non|except|exclud|other than|besides|apart|without|out|ignor|un)|n't|[除不非未没外]")
_SPEAKS_OF_TIME = re.compile(
    r"\d|\b(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|week|month|quarter|year|half|summer|winter|spring|autumn"
    r"|fall|recent|late|earl|overdue|expir|due|morning|afternoon|evening|night|\w*day)|[年月季周日天号期春夏秋冬午晚早近]",
    re.I,
)
_LIMIT = re.compile(r"(.+?) *(?<![<>!])([<>]=?|=) *(\d+(?:\.\d+)?)")
_EQUALS = re.compile(r"(\w+) (?:= ('(?:[^']|'')*')|IN \(.*\))", re.I)
_STRING = re.compile(r"'((?:[^']|'')*)'")


class Stated(NamedTuple):
    """A condition that the question itself spells out."""

    column: Column
    condition: str
    place: int


def columns_of(text: str, question: Question) -> list[Column]:
    """Those that a part of a query uses."""
    names = sql.names_in(text)
    return [column for column in question.columns.values() if column.short in names]


def stated_in(question: Question, draft: Draft) -> list[Stated]:
    """In the question's order. A value that it leaves out, or that two columns have, is not among them."""
    found = [
        Stated(column, f"{column.short} = {literal(value)}", place)
        for column, value, place, is_left_out in _named(question)
        if not is_left_out
    ]
    dates = question.dates
    named = [column for column in dates if re.search(name_pattern(column.name), question.text, re.I)]
    used = [column for column in columns_of(str(draft), question) if column.is_date]
    if date := next((some[0] for some in (dates, named, used) if len(some) == 1), None):
        conditions = [(period.condition(date), period.start) for period in question.periods]
        if all(condition for condition, _ in conditions):
            found += [Stated(date, condition, place) for condition, place in conditions if condition]
    return sorted(found, key=lambda one: one.place)


def _named(question: Question) -> Iterator[tuple[Column, str, int, bool]]:
    text = question.text.replace("_", " ")
    every = [value.lower() for column in question.columns.values() for value in column.named]
    for column in question.columns.values():
        places = [(found, value) for value in column.named if (found := re.search(name_pattern(value), text, re.I))]
        is_left_out, end = False, 0
        for found, value in sorted(places, key=lambda one: one[0].start()):
            is_listed = end and re.fullmatch(r"\W*(?:and|n?or|[和与或及])?\W*", text[end : found.start()])
            if not is_listed:
                is_left_out = bool(_LEAVES_OUT.search(text[: found.start()]))
            is_left_out |= bool(re.match(r"\w{0,3}[以之除]外| (?:excluded|aside)", text[found.end() :]))
            end = found.end()
            if every.count(value.lower()) == 1 and value.lower() not in question.columns:
                yield column, value, found.start(), is_left_out


def certain_in(question: Question) -> list[str]:
    """The conditions that code can write without the model."""
    mend_conditions(draft := Draft([], ""), question)
    return draft.conditions


def mend_conditions(draft: Draft, question: Question) -> None:
    if len(draft.figures) == 1 and len(parts := sql.split(draft.figures[0], r"\bFILTER\b")) == 2:
        figure, rest = parts
        if aggregates_in(figure) == [figure] and sql.closing(rest, 0) == len(rest):  # Then it is a WHERE.
            draft.conditions += draft.filters
            draft.replace(draft.figures[0], figure)
    draft.conditions = [_limited(_spelled(one, question), question) for one in draft.conditions]
    draft.having = _limited(draft.having, question)
    for inner in draft.filters:
        draft.replace(inner, _limited(_spelled(inner, question), question))
    _values(draft, question)
    _periods(draft, question)
    _earlier(draft, question)


def _spelled(condition: str, question: Question) -> str:
    """With each value as the table has it, and on the column that has it."""
    test = _EQUALS.fullmatch(condition)
    columns = columns_of(test[1], question) if test else []
    if not (test and columns and columns[0].facts["type"] == "text"):
        return condition
    if not columns[0].values:  # Among many names, the question may give only a part of one.
        is_a_part = test[2] and not columns[0].named and test[2][1:-1].lower() in question.text.lower()
        return f"{test[1]} ILIKE '%{test[2][1:-1]}%'" if is_a_part else condition
    for written in {one.replace("''", "'") for one in _STRING.findall(condition)} - set(columns[0].values):
        same = [value for value in columns[0].values if value.lower() == written.lower()]
        near = [value for value in columns[0].values if written.lower() in value.lower()]
        owners = [one for one in question.columns.values() if written in (*one.values, *one.named)]
        if len(owners) == 1 and test[2]:
            return f"{owners[0].short} = {test[2]}"
        if len(found := same or near) == 1 and not (_SAYS_NO.match(found[0]) and not same):
            condition = condition.replace(literal(written), literal(found[0]))
    return condition


def _limited(condition: str, question: Question) -> str:
    """With the question's own comparison, in the column's unit."""
    if not (test := _LIMIT.fullmatch(condition)) or len(sql.split(condition, r"\b(?:AND|OR|NOT)\b")) > 1:
        return condition
    columns, number, limits = columns_of(test[1], question), float(test[3]), limits_in(question.text)
    if any(column.is_date for column in columns):
        return condition
    for _, written, column, converted in question.conversions:
        if test[1] == column.short and number in (written, converted):
            return f"{test[1]} {limits.get(written, test[2])} {converted:.15g}"
    if len(columns) == 1 and columns[0].facts.get("unit") == "%" and test[1] == columns[0].short:
        for percent in (one for one in limits if number in (one, one / 100) and f"{one:g}%" in question.text):
            return f"{test[1]} {limits[percent]} {percent / 100:.15g}"
    return f"{test[1]} {limits[number]} {test[3]}" if number in limits else condition


def _on(column: Column, conditions: list[str], question: Question) -> list[str]:
    return [one for one in conditions if columns_of(one, question) == [column]]


def _values(draft: Draft, question: Question) -> None:
    named, says_no = list(_named(question)), _SAYS_NO.search(question.words.lower())
    for column in question.columns.values():
        wanted = [(literal(value), is_left_out) for owner, value, _, is_left_out in named if owner is column]
        own = _on(column, draft.conditions, question)
        others = [*(one for one in draft.conditions if one not in own), *draft.figures, draft.having]
        if len({is_left_out for _, is_left_out in wanted}) != 1 or any(
            value in " ".join(others) for value, _ in wanted
        ):
            continue
        values, is_left_out = [value for value, _ in wanted], wanted[0][1]
        picks = [one for one in own if _EQUALS.fullmatch(one)]
        used = [value.strip("'").lower() in " ".join(own).lower() for value in values]
        if is_left_out:
            is_right = not any(used) if picks else all(used)
        else:  # "Not" may stand far from what it denies, and then the model reads it better.
            is_right = (all(used) and len(picks) == len(own) == 1) or bool(own and says_no)
        if not is_right:
            one, several = ("<>", "NOT IN") if is_left_out else ("=", "IN")
            test = f"{one} {values[0]}" if len(values) == 1 else f"{several} ({', '.join(values)})"
            draft.conditions = [*(one for one in draft.conditions if one not in own), f"{column.short} {test}"]


def _periods(draft: Draft, question: Question) -> None:
    stated = [one for one in stated_in(question, draft) if one.column.is_date]
    dated = [one for one in draft.conditions if _is_a_period(one, question)]
    if stated and not any(stated[0].column in columns_of(one, question) for one in draft.filters):
        joint = " AND " if all(period.side for period in question.periods) else " OR "
        whole = joint.join(one.condition for one in stated)
        dated = _on(stated[0].column, dated, question) if len(stated) > 1 else dated
        draft.conditions = [one for one in draft.conditions if one not in dated]
        draft.conditions.append(f"({whole})" if len(stated) > 1 else whole)
    elif not _SPEAKS_OF_TIME.search(_without_units(question)):
        draft.conditions = [one for one in draft.conditions if one not in dated or one in question.before]


def _without_units(question: Question) -> str:
    """To ask for the best month is to name no period."""
    return "" if isinstance(question.ranked, str) and not re.search(r"\d|[季半]", question.words) else question.words


def _is_a_period(condition: str, question: Question) -> bool:
    columns = columns_of(condition, question)
    return len(columns) == 1 and columns[0].is_date and bool(re.search(r"\d", condition))


def _earlier(draft: Draft, question: Question) -> None:
    """A question that leans on the last keeps its conditions, but for those on a column that it speaks of itself."""
    if not question.follows or question.asks("everything"):
        return
    used = columns_of(" ".join([*draft.conditions, *draft.filters, *draft.groups]), question)
    spoken_of = [*used, *(one for one in (question.ranked, question.split) if isinstance(one, Column))]
    for condition in question.before:
        columns = columns_of(condition, question)
        if columns and not any(column in spoken_of for column in columns):
            draft.conditions.append(condition)


def unasked(draft: Draft, question: Question) -> list[str]:
    """The conditions for which code finds no ground in the question. Another word or language may still be one."""
    said = question.text.lower()
    found = []
    for condition in draft.conditions:
        columns = columns_of(condition, question)
        if len(columns) != 1 or columns[0].is_date or columns[0].named or condition in question.before:
            continue
        values = [value.strip("%").lower() for value in _STRING.findall(condition)]
        if values:
            is_grounded = any(_is_echoed(value, said) for value in values)
        else:
            own = figure_values(re.sub(rf"\b{columns[0].short}\b", "", condition))
            is_grounded = any({number, number * 100} & question.numbers for number in own)
        is_a_flag = len(columns[0].values) == 2 or columns[0].facts["type"] == "boolean" or "NULL" in condition.upper()
        is_singled_out = columns[0] in (question.ranked, question.split)
        if not (is_grounded or (is_a_flag and not is_singled_out and _is_echoed(columns[0].name.lower(), said))):
            found.append(condition)
    return found


def _is_echoed(name: str, text: str) -> bool:
    """Whether the text has a piece of it, as "unpaid" has of Paid, and 退回 of 已退回."""
    words = [word[:5] for word in re.findall(r"[a-z0-9]+", name)]
    pieces = [one[start : start + 2] for one in re.findall(r"[^\W\da-z_]+", name) for start in range(len(one) - 1 or 1)]
    is_a_word = any(re.search(rf"(?<![a-z]){word}(?![a-z])" if len(word) < 4 else word, text) for word in words)
    return is_a_word or any(piece in text for piece in pieces)
