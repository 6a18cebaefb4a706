"""Checks a query against its question, for the slips that code can notice and cannot mend."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skillseam.guided.tables import sql
from skillseam.guided.tables.amounts import COUNT, IN_WORDS
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import PIECES, is_named, without
from skillseam.guided.tables.sql import Node
from skillseam.guided.wording import figure_values
from skillseam.protocol.messages import msg
from skillseam.readers.tables.engine import literal

_A_TOTAL = re.compile("total|sum|合计|总[计和额]")
_BEFORE_A_GROUP = r"(?:\b(?:each|per|by|which|many|different) |[各每按哪]\w?|(?:多少|几)\w)"
_PERIOD = re.compile(r"\b(?:quarter|Q[1-4]|(?:first|second) half|week(?:end|day)s?)\b|季度|[上下]半年|周末", re.I)
_NAMES_A_PERIOD = re.compile("date|day|week|month|quarter|period|[日周月季期]")
_TESTS = ("COMPARISON", "BETWEEN", "COMPARE_IN", "COMPARE_NOT_IN")


class Slip(NamedTuple):
    told: str
    """For the user."""
    advice: str
    """For the model, when it is asked again."""


def slips_in(tree: Node, question: Question) -> list[Slip]:
    checks = ignored_values, _ignored_columns, _ignored_period, _unknown_values, _numbers, _operations
    return list(dict.fromkeys(slip for check in checks for slip in check(tree, question)))


def unmatched(tree: Node, question: Question) -> Iterator[Slip]:
    """For a query that found nothing. A wrong period or a misspelt name is a likelier cause than a true nought."""
    for date in filter(None, map(question.columns.get, set(sql.columns_in(list(sql.nodes(tree, *_TESTS)))))):
        if date.is_date and len(date.values) == 2:
            told = msg("Nothing was found, and {column} runs from {first} to {last}.").format(date.name, *date.values)
            yield Slip(told, f"{date.short} runs from {' to '.join(date.values)}")
    for test in sql.nodes(tree, "COMPARE_EQUAL", "COMPARE_IN"):
        column = next(filter(None, map(question.columns.get, sql.columns_in(test))), None)
        if column and column.facts["type"] == "text" and not column.values:
            for value in (value for value in sql.strings_in(test) if value not in column.named):
                told = msg("Nothing was found for {value}, which {column} may spell otherwise.", value, column.name)
                yield Slip(told, f"match {column.short} with ILIKE and %; it has such as {literal(column.example)}")


def _ignored_columns(tree: Node, question: Question) -> Iterator[Slip]:
    """Of figures and of groups. The name of an ID is only a word for the rows, and "total" may be only a word."""
    if any(term["class"] == "STAR" for term in tree.get("select_list", ())):
        return
    used, rows = sql.columns_in(tree), min(table.rows for table in question.tables)
    longer = [*used, *(value for column in question.columns.values() for value in column.named)]
    named = {
        name: one for name, one in question.columns.items() if is_named(name, without(question.text, name, longer))
    }
    figures = [name for name, column in named.items() if {"sum", "mean"} & set(column.facts)]
    for name, column in named.items():
        is_a_word = _A_TOTAL.fullmatch(name) or (PIECES.search(name) and sql.calls(tree, "count_star"))
        is_figure = name in figures and not (is_a_word or set(figures) & set(used))
        is_singled_out = re.search(_BEFORE_A_GROUP + re.escape(name), question.text, re.I)
        if name not in used and (is_figure or (is_singled_out and 1 < len(column.values) <= rows / 2)):
            yield _unused(column.name, column.short)


def ignored_values(tree: Node, question: Question) -> Iterator[Slip]:
    used = [text.strip("%").lower() for text in sql.strings_in(tree)]
    tested = sql.columns_in(list(sql.nodes(tree, *_TESTS)))
    listed = [] if sql.modifier(tree, "LIMIT") else sql.columns_in(tree.get("group_expressions"))
    for name, column in question.columns.items():
        # Of two values, "not open" is rightly written as the other.
        if not (name in listed or (name in tested and len(column.values) == 2 and set(used) & _folded(column.values))):
            for value in column.named:
                if not any(text and text in value.lower() for text in used) and value.lower() not in question.columns:
                    yield _unused(value, f"{column.short} = {literal(value)}")


def _unknown_values(tree: Node, question: Question) -> Iterator[Slip]:
    for test in sql.nodes(tree, "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"):
        side = test.get("left") or test["children"][0]
        column = question.columns.get(sql.columns_in(side)[0]) if side["class"] == "COLUMN_REF" else None
        if column and column.values and not column.is_date and not list(sql.nodes(test, "SUBQUERY")):
            for value in (value for value in sql.strings_in(test) if value not in column.values):
                told = msg("No row has {value} as its {column}.", value, column.name)
                yield Slip(told, f"{column.short} is one of {', '.join(map(literal, column.values[:20]))}")


def _numbers(tree: Node, question: Question) -> Iterator[Slip]:
    used = sql.numbers_in(tree) + [float(n) for text in sql.strings_in(tree) for n in re.findall(r"\d+", text)]
    converted = {number for _, number, _, _ in question.conversions}
    dates = question.dates
    years = {float(value[:4]) for column in dates for value in column.values}
    words = question.words
    for period in question.periods if dates else ():  # Code writes those as conditions itself.
        words = words[: period.start].ljust(period.end) + words[period.end :]
    words = re.sub(r"\bQ\d|\d\s*季|\d(?:nd|rd)\b", " ", words, flags=re.I)
    for number in figure_values(words):
        if not (_among(number, used) or _among(number / 100, used) or number in converted or {number} == years):
            told = msg("The question has the number {n:.15g}, which the query does not use.", number)
            yield Slip(told, f"use the number {number:.15g}")
    said = f"{question.text} {question.earlier}"
    given = [0, 1, *figure_values(said), *(wanted for *_, wanted in question.conversions)]
    given += [IN_WORDS[word.lower()] for word in re.findall(COUNT, said, re.I) if word.lower() in IN_WORDS]
    if re.search(r"hundred|thousand|million|ty\b|teen\b|dozen|[十百千万]|及格", said, re.I):
        return
    for test in sql.nodes(tree, "COMPARISON", "BETWEEN"):
        side = test.get("left") or test["input"]
        if side["class"] == "COLUMN_REF" and not re.search("month|quarter|月|季", sql.columns_in(side)[0]):
            for number in sql.numbers_in([one for one in test.values() if isinstance(one, dict) and "literal" in one]):
                if not (_among(number, given) or _among(number * 100, given)):
                    told = msg("The query uses the number {n:.15g}, which the question does not have.", number)
                    yield Slip(told, "add no condition that the question does not state")


def _ignored_period(tree: Node, question: Question) -> Iterator[Slip]:
    named = [question.text[one.start : one.end] for one in question.periods] + _PERIOD.findall(question.words)
    dated = {name for name, column in question.columns.items() if column.is_date or _NAMES_A_PERIOD.search(name)}
    if named and question.dates and not dated & set(sql.columns_in(tree)):
        yield _unused(named[0], question.dates[0].short)


def _operations(tree: Node, question: Question) -> Iterator[Slip]:
    divides = bool(sql.calls(tree, "/"))
    averages = bool(sql.calls(tree, "avg", "mean"))
    named = [name for name in question.columns if is_named(name, question.text) and name in sql.columns_in(tree)]
    if question.asks("average") and not (averages or divides):
        yield Slip(msg("The question asks for an average, and the query takes none."), "use AVG")
    if averages and question.asks("total") and not question.asks("average", "typical"):
        yield Slip(msg("The question asks for a total, and the query takes an average."), "use SUM")
    is_column = any(question.columns[name].facts.get("unit") == "%" for name in named)
    if question.asks("share") and not (divides or averages or is_column):
        yield Slip(msg("The question asks for a share, and the query divides nothing."), "divide the part by the whole")
    if question.asks("difference") and not sql.calls(tree, "-", "date_diff", "datediff"):
        yield Slip(msg("The question asks for a difference, and the query subtracts nothing."), "subtract, with FILTER")
    ends = map(question.columns.get, sql.columns_in(sql.calls(tree, "min", "max")))
    if any(one and one.is_summed for one in ends) and not question.asks("low", "high", "best", "typical", "difference"):
        yield Slip(msg("The query takes one end of a ranking, which the question does not ask for."), "use SUM")
    is_list = tree.get("group_expressions") and not (question.asks("each") or tree.get("having"))
    is_sorted = any(one["orders"] for one in sql.nodes(tree, "ORDER_MODIFIER"))
    is_ranked = is_sorted or (sql.calls(tree, "min", "max") and not is_list)
    if question.asks("low", "high") and not is_ranked:
        yield Slip(msg("The question asks for a ranking, and the query ranks nothing."), "use ORDER BY and LIMIT")


def _unused(named: str, remedy: str) -> Slip:
    return Slip(msg("The question names {value}, which the query does not use.", named), f"use {remedy}")


def _among(number: float, numbers: Sequence[float]) -> bool:
    return any(math.isclose(number, other, rel_tol=1e-3) for other in numbers)


def _folded(values: Sequence[str]) -> set[str]:
    return {value.lower() for value in values}
