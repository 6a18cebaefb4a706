"""What a mended query still gets wrong, as far as code can tell. Each slip is a reason that the user is given."""

import math
import re
from collections.abc import Iterable, Iterator

from skillseam.guided.tables import sql
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import PIECES, is_named, without
from skillseam.guided.tables.sql import Node
from skillseam.guided.wording import figure_values
from skillseam.protocol.messages import msg

_A_TOTAL = re.compile("total|sum|合计|总[计和额]")
_PERIOD = re.compile(r"\b(?:quarter|Q[1-4]|(?:first|second) half|week(?:end|day)?s?)\b|季度|[上下]半年|周末", re.I)
_NAMES_A_PERIOD = re.compile("date|day|week|month|quarter|period|[日周月季期]")
_UNREAD_NUMBER = re.compile(r"hundred|thousand|million|ty\b|teen\b|dozen|[十百千万]|及格", re.I)
_TESTS = ("COMPARISON", "BETWEEN", "COMPARE_IN", "COMPARE_NOT_IN")


def slips_in(tree: Node, question: Question) -> list[str]:
    unused = [name for check in (_values, _columns, _period) for name in check(tree, question)]
    slips = [msg("The question names {value}, which the query does not use.", name) for name in unused]
    checks = _unknown_values, _unused_numbers, _unknown_numbers, _operations
    return list(dict.fromkeys([*slips, *(slip for check in checks for slip in check(tree, question))]))


def _values(tree: Node, question: Question) -> Iterator[str]:
    used = {text.strip("%").lower() for text in sql.strings_in(tree)} - {""}
    listed = [] if sql.modifier(tree, "LIMIT") else sql.columns_in(tree.get("group_expressions"))
    for name, column in question.columns.items():
        # Of two values, "not open" is rightly written as the other.
        is_either = len(column.values) == 2 and any(value.lower() in used for value in column.values)
        for value in () if name in listed or is_either else column.named:
            if not any(text in value.lower() for text in used) and value.lower() not in question.columns:
                yield value


def _columns(tree: Node, question: Question) -> Iterator[str]:
    """Of figures and of groups. The name of an ID is only a word for the rows, and "total" may be only a word."""
    if any(term["class"] == "STAR" for term in tree.get("select_list", ())):
        return
    used = sql.columns_in(tree)
    longer = [*used, *(value for column in question.columns.values() for value in column.named)]
    named = {
        name: one for name, one in question.columns.items() if is_named(name, without(question.text, name, longer))
    }
    figures = [name for name, column in named.items() if {"sum", "mean"} & set(column.facts)]
    for name, column in named.items():
        is_a_word = _A_TOTAL.fullmatch(name) or (PIECES.search(name) and sql.calls(tree, "count_star"))
        is_figure = name in figures and not (is_a_word or set(figures) & set(used))
        is_a_group = column in (question.split, question.ranked) and question.tables[0].repeats(column)
        if name not in used and (is_figure or is_a_group):
            yield column.name


def _period(tree: Node, question: Question) -> Iterator[str]:
    dated = {name for name, column in question.columns.items() if column.is_date or _NAMES_A_PERIOD.search(name)}
    if question.dates and not dated & set(sql.columns_in(tree)):
        named = [question.text[one.start : one.end] for one in question.periods] + _PERIOD.findall(question.words)
        yield from named[:1]


def _unknown_values(tree: Node, question: Question) -> Iterator[str]:
    for test in sql.nodes(tree, "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"):
        side = test.get("left") or test["children"][0]
        column = question.columns.get(sql.columns_in(side)[0]) if side["class"] == "COLUMN_REF" else None
        if column and column.values and not column.is_date and not list(sql.nodes(test, "SUBQUERY")):
            for value in (value for value in sql.strings_in(test) if value not in column.values):
                yield msg("No row has {value} as its {column}.", value, column.name)


def _unused_numbers(tree: Node, question: Question) -> Iterator[str]:
    used = sql.numbers_in(tree) + [float(n) for text in sql.strings_in(tree) for n in re.findall(r"\d+", text)]
    used += [one.number for one in question.conversions if _among(one.converted, used)]
    years = {float(value[:4]) for column in question.dates for value in column.values}
    words = question.words
    for period in question.periods if question.dates else ():  # Code writes those as conditions itself.
        words = words[: period.start].ljust(period.end) + words[period.end :]
    for number in figure_values(re.sub(r"\bQ\d|\d\s*季|\d(?:nd|rd)\b", " ", words, flags=re.I)):
        if not (_among(number, used) or _among(number / 100, used) or {number} == years):
            yield msg("The question has the number {n:.15g}, which the query does not use.", number)


def _unknown_numbers(tree: Node, question: Question) -> Iterator[str]:
    if _UNREAD_NUMBER.search(f"{question.text} {question.earlier}"):
        return
    given = {0, 1, *question.numbers, *figure_values(" ".join(question.before))}
    for test in sql.nodes(tree, "COMPARISON", "BETWEEN"):
        side = test.get("left") or test["input"]
        if side["class"] == "COLUMN_REF" and not re.search("month|quarter|月|季", sql.columns_in(side)[0]):
            for number in sql.numbers_in([one for one in test.values() if isinstance(one, dict) and "literal" in one]):
                if not (_among(number, given) or _among(number * 100, given)):
                    yield msg("The query uses the number {n:.15g}, which the question does not have.", number)


def _operations(tree: Node, question: Question) -> Iterator[str]:
    divides, averages = sql.calls(tree, "/"), sql.calls(tree, "avg", "mean")
    named = [name for name in question.columns if is_named(name, question.text) and name in sql.columns_in(tree)]
    if question.asks("average") and not (averages or divides):
        yield msg("The question asks for an average, and the query takes none.")
    if averages and question.asks("total") and not question.asks("average", "typical"):
        yield msg("The question asks for a total, and the query takes an average.")
    is_column = any(question.columns[name].facts.get("unit") == "%" for name in named)
    if question.asks("share") and not (divides or averages or is_column):
        yield msg("The question asks for a share, and the query divides nothing.")
    if question.asks("difference") and not sql.calls(tree, "-", "date_diff", "datediff"):
        yield msg("The question asks for a difference, and the query subtracts nothing.")
    is_list = tree.get("group_expressions") and not (question.asks("each") or tree.get("having"))
    is_sorted = any(one["orders"] for one in sql.nodes(tree, "ORDER_MODIFIER"))
    if question.asks("low", "high") and not (is_sorted or (sql.calls(tree, "min", "max") and not is_list)):
        yield msg("The question asks for a ranking, and the query ranks nothing.")


def _among(number: float, numbers: Iterable[float]) -> bool:
    return any(math.isclose(number, other, rel_tol=1e-3) for other in numbers)
