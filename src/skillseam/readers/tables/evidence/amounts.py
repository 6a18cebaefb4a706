"""A figure is an amount if the file adds it up, if arithmetic ties it to one, or if its name says so."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from skillseam.readers.tables.evidence.survey import Survey, agree
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import head_of, importance, names_a_quantity, names_money, nature_of, says
from skillseam.readers.tables.values.numbers import CURRENCY

MAX_TERMS = 4
_TAX_BASIS = re.compile("net|gross|vat|gst|netto|brutto|ht|ttc")
_OF_ONE = re.compile("(?!.*(?:total|总)).*(?:cost|profit|成本|毛利)")
_PRICE = re.compile("price|retail|rrp|msrp|价")


def find_amounts(survey: Survey) -> set[int]:
    """Gives that role to each that may be one, and returns those for which the evidence is enough for a total."""
    _follow_products(survey)
    _follow_sums(survey)
    measures = survey.having("measure")
    named = [k for k in measures if _may_add_up(survey, k)]
    if any(nature_of(survey.names[k]) == "pay" and k not in {*named, *survey.tied} for k in measures):
        # Beside a fee that is only a price, other money is a price too, unless it is revenue.
        named = [k for k in named if not (names_money(survey.names[k]) and importance(survey.names[k]))]
    # A second total is worth little, and is one more chance to be wrong. So its name must be plain.
    plain = (k for k in named if names.is_plain(survey.names[k]))
    shown = {*survey.having("amount"), *survey.tied, *plain}
    main = min(named, key=lambda k: (importance(survey.names[k]), -abs(survey.values(k).sum())), default=None)
    if main is not None and (survey.is_log or len(measures) <= 2 or not importance(survey.names[main])):
        shown.add(main)
    shown |= {part for k in shown for part in _parts(survey, k)}
    for k in shown.union(named).intersection(measures):
        survey.columns[k].role = "amount"
    return shown


def _may_add_up(survey: Survey, k: int) -> bool:
    """By its name, in a table of this shape."""
    column, nature, head = survey.columns[k], nature_of(survey.names[k]), head_of(survey.names[k])
    others, title = [survey.names[other] for other in survey.beside(k)], survey.layout.title
    in_money = bool(re.fullmatch(CURRENCY, column.unit)) or says(names.IN_A_CURRENCY, column.name)
    of_parties, has_events = survey.labelled_by(names.PARTY), survey.is_log and bool(survey.labels)
    if _is_of_one(survey, k) or (not has_events and says(names.OF_RATES, title) and nature != "level"):
        return False
    if others and all(_TAX_BASIS.fullmatch(head_of(name)) for name in (head, *others)):
        return bool(survey.times) or of_parties or has_events  # With no date, quantity or party, nothing was sold.
    match nature:
        case "money" | "held" | "level" | "count":
            is_tax_rate = head in ("vat", "tax", "gst") and survey.distinct(k) <= 3 and survey.values(k).max() <= 25
            is_finding = survey.observed and re.search("^(total|income|合计)$|count$|volume$|value$|^quantity$", head)
            return in_money or not (is_tax_rate or is_finding)
        case "pay":  # A list of jobs or services gives prices. One of people or dates gives what was paid.
            return has_events or of_parties or not survey.labels
        case "weight":
            is_main = not any(map(nature_of, others)) or survey.labelled_by(names.DOCUMENT)
            return survey.dated and is_main and not survey.observed
        case "period" | "vague":  # Something else must say what the figures are.
            titled = any(map(names_a_quantity, [*names.words_in(title), *(survey.names[n] for n in survey.labels)]))
            own = survey.labelled_by(names.SUBJECT) and not survey.labelled_by(re.compile("country"))
            parts = nature == "period" and own and (column.type == "integer" or survey.values(k).max() > 200)
            return not survey.observed and (in_money or titled or parts or (has_events and survey.is_one_sided()))
    # In many languages a name begins with what it measures, as Litres collectés does.
    leading = nature_of(head.partition(" ")[0])
    if leading in ("money", "pay") and has_events and not survey.observed and (of_parties or _is_paid(survey, k)):
        return True
    if survey.observed or (others and not (leading == "count" and survey.dated)):
        return False
    if in_money or column.unit == "h":  # A sign alone marks prices too.
        return not head or has_events
    is_plural = re.search("[a-z]{2}[^sui]s$", head) and not says(names.DATE, head) and column.type == "integer"
    is_paid = has_events and (leading == "money" or (head == names.words(column.name) and _is_paid(survey, k)))
    return leading == "count" or is_paid or (bool(is_plural) and not survey.periodic)


def _is_of_one(survey: Survey, k: int) -> bool:
    """A cost or a profit that is below the price beside it, or that stands beside a stock."""
    if not _OF_ONE.fullmatch(head_of(survey.names[k])):
        return False
    prices = [survey.values(other) for other in survey.beside(k) if says(_PRICE, survey.names[other])]
    in_stock = any(re.search("(?i)stock|on.hand|库存", survey.names[other]) for other in survey.beside(k))
    return any(np.mean(survey.values(k) <= price) > 0.8 for price in prices) if prices else in_stock


def _is_paid(survey: Survey, k: int) -> bool:
    """Payments differ many times over. So do some readings, but those have no party, and no words for each row."""
    sizes = np.abs(survey.values(k)[survey.values(k) != 0])
    if len(sizes) < 5 or sizes.max() < 4 * sizes.min() or not np.allclose(sizes, sizes.round(2), rtol=0):
        return False
    in_cents = not np.allclose(sizes, sizes.round(1), rtol=0)
    worded = [by for by in survey.labels if not re.search(r"\d", str(survey.sample[by][0]))]
    described = in_cents and any(survey.distinct(by) > 0.6 * survey.size for by in worded)
    return described or (sizes.max() > 200 and survey.labelled_by(names.PARTY))


def _follow_products(survey: Survey) -> None:
    """A quantity times another figure is an amount, and that other figure is a price."""
    columns, prices = survey.columns, set[int]()
    for k in survey.having("amount", "measure")[:40]:
        for count, price in itertools.permutations(survey.beside(k), 2):
            own, many, each = (nature_of(columns[n].name) for n in (k, count, price))
            known = many in ("count", "level", "weight") or (own == "money" and columns[price].role == "rate")
            is_priced = columns[price].role == "rate" and columns[price].unit != "%" and many != "money"
            is_whole = columns[count].type == "integer" and survey.distinct(count) > 1 and own in ("", "money", "pay")
            if columns[count].role != "rate" and (known or ((is_whole or is_priced) and not survey.observed)):
                telling = survey.values(count) != 1
                if agree(survey.values(k)[telling], (survey.values(count) * survey.values(price))[telling]):
                    survey.tied |= {k, count} if known else {k}
                    prices |= {n for n in (count, price) if own and nature_of(columns[n].name) == "pay" and not known}
                    columns[price].role = "rate" if known and each != "count" else columns[price].role
    for k in prices:  # Of days and a day's pay, only the second may have a known name.
        columns[k].role = "rate"


def _follow_sums(survey: Survey) -> None:
    """In a record of dealings, what is worked out from the columns just before it is an amount, as a net weight is."""
    if survey.observed or not (survey.is_log and survey.is_one_sided()):
        return
    for place, k in enumerate(survey.figures[:40]):
        before = [survey.values(n) for n in survey.figures[:place] if survey.columns[n].role != "rate"][-MAX_TERMS:]
        ways = (signs for count in range(2, len(before) + 1) for signs in itertools.product((1, -1), repeat=count))
        totals = (np.dot(signs, before[-len(signs) :]) for signs in ways)
        if survey.columns[k].role != "rate" and any(agree(survey.values(k), total) for total in totals):
            survey.tied.add(k)


def _parts(survey: Survey, k: int) -> Iterator[int]:
    """The columns just before or after an amount are amounts too, if they add up to it."""
    place = survey.figures.index(k)
    for parts in (survey.figures[:place][::-1][:40], survey.figures[place + 1 :][:40]):
        for count, total in enumerate(itertools.accumulate(map(survey.values, parts)), 1):
            if count > 1 and agree(survey.values(k), total):
                yield from parts[:count]
