"""Finds the columns whose figures hold or repeat those of other rows: balances, levels, and an order's own total."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from skillseam.protocol.messages import msg
from skillseam.readers.tables.evidence.labels import LINES, is_part, sense_of, way_of
from skillseam.readers.tables.evidence.survey import Doubt, Survey, agree
from skillseam.readers.tables.phrases import figure
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import names_a_flow, nature_of, says, words

MOST_ROWS = 0.6
"""A balance starts again with each account, so it need not follow in every row."""
MIN_RISES = 6
MAX_RIVALS = 8
_AS_OF = re.compile("as (?:of|at)|effective|valid from|snapshot|valuation|生效|截至")


def about_column(survey: Survey, k: int) -> Iterator[Doubt]:
    own, beside = survey.values(k), list(map(survey.values, survey.beside(k)))
    changes = [*beside, *(one - other for one, other in itertools.combinations(beside, 2))]
    keys = [key for key in survey.labels + survey.times if survey.distinct(key) < survey.size]
    if any(_moving(own, change) for change in changes) or any(_only_grows(survey, k, key) for key in (None, *keys)):
        yield Doubt(msg("each figure carries on from the one before, as a running balance does"))
    elif _is_a_term(survey, k):
        yield Doubt(msg("it is the same in every row"))
    elif survey.times and _is_level(survey, k):
        when = f"c{survey.times[0]}" if survey.periodic and len(survey.times) == 1 else ""
        yield Doubt(msg("it is a level at each {name}, not a flow", survey.names[survey.times[0]]), when)
    elif (key := next((key for key in keys if _repeats_within(survey, k, key)), None)) is not None:
        (once,) = survey.rows(f"fsum(v) FROM (SELECT any_value(c{k}) AS v FROM typed GROUP BY c{key})")[0]
        why = msg("it repeats on each row of one {key}, and comes to {once} if counted once for each")
        yield Doubt(why.format(survey.names[key], figure(once or 0)))
    elif not survey.periodic and names.names_money(survey.names[k]) and way_of(survey.names[k]) != "in":
        yield from _about_rivals(survey, k, keys)
    # The value of a quantity goes the same ways as that quantity.
    linked = sorted(survey.tied) if k in survey.tied else [k]
    unsigned = [n for n in linked if min(own.min(), survey.values(n).min()) >= 0]
    yield from dict.fromkeys(doubt for n in unsigned for doubt in _about_signs(survey, n))


def _moving(balance: np.ndarray, change: np.ndarray) -> slice | None:
    """The rows whose changes move the balance, if they do. The newest row may be the last or the first."""
    steps = np.abs(np.diff(balance))
    return next((rows for rows in (slice(1, None), slice(-1)) if agree(steps, np.abs(change[rows]), MOST_ROWS)), None)


def _about_signs(survey: Survey, k: int) -> Iterator[Doubt]:
    """Amounts with no sign, of which some raise a balance and some lower it."""
    for other in survey.beside(k):
        if rows := _moving(survey.values(other), survey.values(k)):
            steps, own = np.diff(survey.values(other)), survey.values(k)[rows]
            # A step of another size is where the next account or meter begins.
            moved = (own > 0) & (np.abs(np.abs(steps) - own) < 0.011)
            rises = steps[moved] > 0
            if min(rises.sum(), (~rises).sum()) > len(rises) // 20:
                sides = {by: itertools.compress(survey.sample[by][rows], moved) for by in survey.labels}
                fits = (by for by in sides if len(set(zip(sides[by], rises, strict=True))) == survey.distinct(by) == 2)
                why = msg("it has both money in and money out, as {name} shows", survey.names[other])
                yield Doubt(why, next((f"c{by}" for by in fits), ""))


def _is_a_term(survey: Survey, k: int) -> bool:
    """As a contract's sum or a loan's rate is, beside the amounts that differ from row to row."""
    is_constant = survey.distinct(k) == 1 and survey.size > 3 and nature_of(survey.names[k]) != "count"
    return is_constant and any(survey.distinct(other) > 1 for other in survey.having("amount"))


def _only_grows(survey: Survey, k: int, key: int | None) -> bool:
    """As a meter does, or a total to date. Takings may grow too, but seldom for long without one fall."""
    if [key] == survey.times:
        return False
    figures, follows = survey.in_turn(k, key)
    steps, enough = np.diff(figures)[follows], max(MIN_RISES + 4 * (key is not None), survey.size / 3)
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= enough and len(set(steps)) > 3)


def _is_level(survey: Survey, k: int) -> bool:
    """Where the same things come again in each period, a figure is a level unless something speaks of a flow."""
    name = survey.names[k]
    if nature_of(name) == "level" or says(_AS_OF, survey.names[survey.times[0]]):
        # Unless each row is another thing, with a date of its own.
        things = [survey.names[by] for by in survey.labels if survey.distinct(by) == survey.size]
        first = survey.names[0] in things and not re.search("balance|saldo|solde|[余餘]额|残高", words(name))
        return not (first or any(says(form, thing) for thing in things for form in (names.SUBJECT, names.DOCUMENT)))
    if not survey.periodic:
        return False
    around = [*names.words_in(survey.layout.title), *(survey.names[other] for other in survey.times)]
    is_paid = nature_of(name) == "pay" or (survey.labelled_by(names.PARTY) and names_a_flow(name))
    if (not is_paid or sense_of(name) == "plan") and any(_is_steady(survey, k, by) for by in survey.labels):
        return True
    if names_a_flow(name):
        return False
    if "level" in map(nature_of, around) or nature_of(name) == "held":
        return True
    is_flow = k in survey.tied or any(map(names_a_flow, [*around, *(survey.names[n] for n in survey.figures)]))
    return not (is_flow or survey.labelled_by(names.PARTY)) and (bool(survey.labels) or nature_of(name) == "count")


def _is_steady(survey: Survey, k: int, thing: int) -> bool:
    """A stock hardly moves from one period to the next, while things differ widely. The same is true of wages."""
    figures, follows = survey.in_turn(k, thing)
    moves = np.abs(figures[1:] / figures[:-1] - 1)[follows]
    return bool(len(moves) > 5 and np.median(moves) < 0.02 and figures.max() > 1.2 * figures.min())


def _repeats_within(survey: Survey, k: int, key: int) -> bool:
    """As an order's total does on each of its lines. A fee that is the same each time was paid each time."""
    count, heading, name = survey.distinct(key), survey.names[key], survey.names[k]
    if survey.distinct(key, k) > count or None in survey.sample[key]:
        return False
    if survey.distinct(*range(len(survey.names))) == count:  # Duplicates are reported as such.
        return False
    tally = Counter(dict(zip(survey.sample[key], survey.sample[k], strict=True)).values())
    chance = sum((times / count) ** 2 for times in tally.values()) ** (survey.size - count)
    stem = words(heading).split(" ")[0][:5].removesuffix("号")
    is_its_own = says(names.DOCUMENT, heading) or (len(stem) > 1 and stem in words(name))
    if chance >= (1 if is_its_own and names.names_money(name) else 0.05):
        return False
    if survey.periodic:  # What is no level was paid in each period, as wages are.
        return is_its_own and nature_of(name) != "pay"
    if is_its_own or nature_of(name) in ("level", "held"):
        return True
    lines = (other for other in survey.beside(k) if nature_of(survey.names[other]) or other in survey.tied)
    has_lines = any(survey.distinct(key, other) > count for other in lines)
    is_charged = nature_of(name) == "pay" or says(names.CHARGED, name)
    payers = (by for by in survey.labels if says(names.PARTY, survey.names[by]))
    if is_charged and any(survey.distinct(key, by) > count for by in payers):  # Each has paid it.
        return False
    in_runs = count >= 8 and sum(1 for _ in itertools.groupby(survey.sample[key])) == count
    if survey.size >= 5 * count and (is_charged or not in_runs):  # A tariff has few prices, for rows all over.
        return has_lines and (says(names.PARTY, heading) or not is_charged)
    return has_lines or count >= 8 or not (names_a_flow(name) or survey.is_one_sided())


def _about_rivals(survey: Survey, k: int, keys: list[int]) -> Iterator[Doubt]:
    """Quotes for one job, or drafts of one estimate, lie close together, which the parts of a whole seldom do."""
    if survey.labelled_by(names.DOCUMENT) or says(names.DOCUMENT, survey.layout.title):
        return
    open_to = (by for by in survey.labels if not is_part(survey.names[by]) or says(names.SELLER, survey.names[by]))
    rivals = [by for by in open_to if not says(LINES, survey.names[by]) and survey.distinct(by) <= MAX_RIVALS]
    for job in (None, *keys):
        figures, follows = survey.in_turn(k, job)
        offers = [each.tolist() for each in np.split(figures, 1 + np.flatnonzero(~follows)) if len(each) > 1]
        # More offers may spread wider.
        close = [min(each) < max(each) <= min(each) * min(2, 1 + (len(each) - 1) / 4) for each in offers]
        if (
            sum(len(each) for each in itertools.compress(offers, close)) > 0.7 * survey.size
            and max(map(len, offers)) <= MAX_RIVALS
        ):
            apart = [by for by in rivals if survey.distinct(by, by if job is None else job) == survey.size]
            if apart or (job is not None and len(close) > 5 and not says(names.PARTY, survey.names[job])):
                why = msg("the figures of each {name} lie close together, as rival quotes or drafts do")
                yield Doubt(why.format(survey.names[(apart or [job or 0])[0]]), f"c{apart[0]}" if apart else "")
                return
