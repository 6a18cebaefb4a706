"""What each column is: by its name, by the table around it, and by how its figures follow from those beside them."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from skillseam.readers.tables.evidence.survey import Survey, agree
from skillseam.readers.tables.model import Column, Role
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import head_of, nature_of, says
from skillseam.readers.tables.values.numbers import CURRENCY

_PERIOD_VALUE = re.compile(rf"(?:(?:{names.WHEN})[-/ ]?(?:\d\d\b)?){{1,2}}")
_IN_BULK = re.compile(r"\((?:kg|t|lbs?|tonnes|kwh)\)")
_TAX_BASIS = re.compile("net|gross|vat|gst|netto|brutto|ht|ttc")


def give_roles(survey: Survey) -> None:
    for column, values in zip(survey.columns, survey.sample, strict=True):
        column.role = _plain_role(column, [value for value in values if value is not None])
    if _numbers_the_rows(survey):
        survey.columns[0].role = "label"
    for k in survey.figures:
        if survey.columns[k].role == "measure" and _adds_up(survey, k):
            survey.columns[k].role = "amount"
    for k in survey.figures[:40]:
        _follow_products(survey, k)
        if survey.columns[k].role == "amount":
            _follow_parts(survey, k)
            survey.columns[k].role = "rate" if _is_cost_of_one(survey, k) else "amount"


def _plain_role(column: Column, values: Sequence[Any]) -> Role:
    name, whole = column.name, column.type == "integer" and not column.unit
    period = column.type != "number" and says(names.PERIOD, name) and not names.names_a_quantity(name)
    period |= not nature_of(name) and bool(values) and all(_PERIOD_VALUE.fullmatch(str(v).lower()) for v in values)
    if period or column.type in ("date", "datetime"):
        return "time"
    if column.type not in ("integer", "number") or (whole and says(names.LABEL, name)):
        return "label"
    if column.role == "amount" and column.unit != "%":  # The file adds it up itself.
        return "amount"
    if whole and (not names.is_familiar(name) or name.lower().endswith("order")) and _is_serial(values):
        return "label"
    return "rate" if column.unit == "%" or nature_of(name) == "rate" else "measure"


def _numbers_the_rows(survey: Survey) -> bool:
    """Whatever its name, if the first column counts up by one beside the table's figures."""
    figures = survey.having("amount", "rate", "measure")
    if len(figures) < 2 or survey.columns[0].role != "measure" or survey.size < 8:
        return False
    return bool(np.mean(np.diff(survey.values(0)) == 1) > 0.9)


def _is_serial(values: Sequence[int]) -> bool:
    """Numbers that were handed out in turn: all different, and too close together for that to be chance."""
    if len(values) < 3 or len(set(values)) < len(values) or min(values) < 0:
        return False
    spread = (max(values) - min(values) + 1) / len(values)
    if len({after > before for before, after in itertools.pairwise(values)}) == 1:
        return spread == 1 or (len(values) >= 8 and spread <= 20 and min(values) >= 1000)
    return (len(values) >= 8 and spread == 1) or (len(values) >= 100 and spread <= 10)


def _adds_up(survey: Survey, k: int) -> bool:
    column, nature, head = survey.columns[k], nature_of(survey.names[k]), head_of(survey.names[k])
    nature = nature or ("weight" if says(_IN_BULK, column.name) else "")
    money = bool(re.fullmatch(CURRENCY, column.unit)) or says(names.IN_A_CURRENCY, column.name)
    unnamed = nature in ("period", "vague", "pay") or head == "" or names.ANY_FIGURE.fullmatch(head)
    listed = nature == "money" and not survey.times and "count" not in map(nature_of, survey.names)
    if (unnamed or listed) and says(names.OF_RATES, survey.layout.title):
        return False
    parties = (names.DOCUMENT, names.PERSON, names.BUYER, names.SELLER)
    if listed and all(_TAX_BASIS.fullmatch(head_of(survey.names[other])) for other in survey.figures):
        return any(map(survey.labelled_by, parties))  # With no date, quantity or party, nothing was sold.
    logged = bool(survey.labels) and (survey.dated or survey.labelled_by(names.DOCUMENT))
    largest = np.abs(survey.values(k)).max()
    match nature:
        case "money" | "level" | "count":
            is_tax_rate = head in ("vat", "tax", "gst") and survey.distinct(k) <= 3 and largest <= 25
            is_finding = survey.observed and re.search("^(total|income|合计)$|count$|volume$", head)
            return money or not (is_tax_rate or is_finding)
        case "pay":  # A list of jobs or services gives prices. One of people or dates gives what was paid.
            return (logged and not survey.periodic) or survey.labelled_by(names.PERSON) or not survey.labels
        case "weight":
            return logged and not survey.observed
        case "period" | "vague":  # Something else must say what the figures are.
            titled = any(map(names.names_a_quantity, [*survey.title_words, *(survey.names[n] for n in survey.labels)]))
            traded = survey.dated and any(map(survey.labelled_by, (names.DOCUMENT, names.BUYER, names.SELLER)))
            own = survey.labelled_by(names.SUBJECT) and not survey.labelled_by(re.compile("country"))
            parts = nature == "period" and own and (column.type == "integer" or largest > 200)
            return not survey.observed and (money or titled or traded or parts)
    if survey.observed:
        return False
    # In many languages a name begins with what it measures, as Litres collectés does. Payment terms has few values.
    varied, leading = survey.distinct(k) > min(20, survey.size / 2), nature_of(head.partition(" ")[0])
    if varied and (leading == "count" or (logged and leading in ("money", "weight"))):
        return True
    if len(survey.figures) > 1:
        return False
    if varied and logged and not survey.periodic and head == names.words(column.name) and _is_paid(survey, k):
        return True
    if money or column.unit == "h":  # A sign alone marks prices too.
        return not head or (logged and not survey.periodic)
    is_plural = re.search("[a-z]{2}[^sui]s$", head) and not says(names.DATE, head)
    return bool(is_plural) and column.type == "integer" and not survey.periodic


def _is_paid(survey: Survey, k: int) -> bool:
    """Payments differ many times over. So do some readings, but those have no party, and no words for each row."""
    sizes = np.abs(survey.values(k)[survey.values(k) != 0])
    if len(sizes) < 5 or sizes.max() < 4 * sizes.min() or not np.allclose(sizes, sizes.round(2), rtol=0):
        return False
    in_cents = not np.allclose(sizes, sizes.round(1), rtol=0)
    worded = [by for by in survey.labels if not re.search(r"\d", str(survey.sample[by][0]))]
    described = in_cents and any(survey.distinct(by) > 0.6 * survey.size for by in worded)
    return described or (sizes.max() > 200 and any(map(survey.labelled_by, (names.BUYER, names.SELLER))))


def _follow_products(survey: Survey, k: int) -> None:
    """A quantity times another figure is an amount, and that other figure is a price."""
    columns, own = survey.columns, survey.values(k)
    for count, price in itertools.permutations(survey.beside(k), 2):
        known = columns[count].role == "amount" and nature_of(columns[count].name) in ("count", "level", "weight")
        known |= [columns[n].role for n in (k, count, price)] == ["amount", "measure", "rate"]
        counts = columns[count].type == "integer" and columns[count].role == "measure" and not survey.observed
        if known or (counts and columns[k].role == "measure" and survey.distinct(count) > 1):
            telling = survey.values(count) != 1
            if agree(own[telling], (survey.values(count) * survey.values(price))[telling]):
                _count_as_amounts(survey, [k, count] if known else [k])
                if known and nature_of(columns[price].name) != "count":
                    columns[price].role = "rate"


def _follow_parts(survey: Survey, k: int) -> None:
    """The columns just before or after an amount are amounts too, if they add up to it."""
    place = survey.figures.index(k)
    for parts in (survey.figures[:place][::-1], survey.figures[place + 1 :][:40]):
        for count, total in enumerate(itertools.accumulate(map(survey.values, parts)), 1):
            if count > 1 and agree(survey.values(k), total):
                _count_as_amounts(survey, parts[:count])


def _count_as_amounts(survey: Survey, these: list[int]) -> None:
    for column in (survey.columns[k] for k in these):
        column.role = "amount" if column.role == "measure" else column.role


def _is_cost_of_one(survey: Survey, k: int) -> bool:
    """A cost that is below the price beside it, or that stands beside a stock."""
    if not re.fullmatch("(?!.*(?:total|总)).*(?:cost|成本)", head_of(survey.names[k])):
        return False
    if prices := [
        other for other in survey.beside(k) if re.search("(?i)price|retail|rrp|msrp|价", survey.names[other])
    ]:
        return any(np.mean(survey.values(k) <= survey.values(price)) > 0.8 for price in prices)
    return any(re.search("(?i)stock|on.hand|库存", survey.names[other]) for other in survey.beside(k))
