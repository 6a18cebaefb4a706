"""Finds the columns whose figures hold or repeat those of other rows: balances, levels, and an order's own total."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from skillseam.protocol.messages import msg
from skillseam.readers.tables.evidence.survey import Doubt, Survey, agree
from skillseam.readers.tables.phrases import figure
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import head_of, nature_of, says, words

_HELD = re.compile("(?<!order )(?<!sales )value$|价值$|市值")
MOST_ROWS = 0.6
"""A balance starts again with each account, so it need not follow in every row."""


def about_column(survey: Survey, k: int) -> Iterator[Doubt]:
    own, beside = survey.values(k), list(map(survey.values, survey.beside(k)))
    changes = [*beside, *(one - other for one, other in itertools.combinations(beside, 2))]
    if any(_moving(own, change) is not None for change in changes) or _only_grows(survey, k):
        yield Doubt(msg("each figure carries on from the one before, as a running balance does"))
    elif survey.times and _is_level(survey, k):
        when = f"c{survey.times[0]}" if survey.periodic and len(survey.times) == 1 else ""
        yield Doubt(msg("it is a level at each {name}, not a flow", survey.names[survey.times[0]]), when)
    yield from _about_signs(survey, k) if own.min() >= 0 else ()
    if (
        key := next((key for key in survey.labels + survey.times if _repeats_within(survey, k, key)), None)
    ) is not None:
        (once,) = survey.rows(f"fsum(v) FROM (SELECT any_value(c{k}) AS v FROM typed GROUP BY c{key})")[0]
        why = msg("it repeats on each row of one {key}, and comes to {once} if counted once for each")
        yield Doubt(why.format(survey.names[key], figure(once or 0)))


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
                sides = {
                    by: set(zip(itertools.compress(survey.sample[by][rows], moved), rises, strict=True))
                    for by in survey.labels
                }
                fits = (by for by in sides if len(sides[by]) == 2)
                why = msg("it has both money in and money out, as {name} shows", survey.names[other])
                yield Doubt(why, next((f"c{by}" for by in fits if survey.distinct(by) == 2), ""))


def _only_grows(survey: Survey, k: int) -> bool:
    """As a meter does. Takings may grow too, but hardly without one fall in two years of months."""
    if not survey.times or None in (times := survey.sample[survey.times[0]]) or isinstance(times[0], str):
        return False
    things = [str([survey.sample[by][n] for by in survey.labels if survey.periodic]) for n in range(survey.size)]
    rows = sorted(zip(things, times, survey.values(k), strict=True))
    steps = [after[2] - one[2] for one, after in itertools.pairwise(rows) if after[0] == one[0] and after[1] > one[1]]
    nature = nature_of(survey.names[k])
    enough = 3 if nature == "weight" else math.inf if not survey.periodic else 24 if nature in ("money", "pay") else 6
    enough = 2 if survey.periodic and nature == "count" and words(survey.names[k]).startswith("total ") else enough
    return len(set(steps)) > 1 and min(steps) >= 0 and sum(map(bool, steps)) >= max(enough, len(rows) / 2)


def _is_level(survey: Survey, k: int) -> bool:
    nature, head = nature_of(survey.names[k]), head_of(survey.names[k])
    if nature == "level":  # Unless each row is another thing, with a date of its own.
        things = [survey.names[by] for by in survey.labels if survey.distinct(by) == survey.size]
        first = survey.names[0] in things and not re.search("balance|saldo|solde|[余餘]额|残高", head)
        return not (first or any(says(form, thing) for thing in things for form in (names.SUBJECT, names.DOCUMENT)))
    # The same things counted in each period may be a stock, unless something speaks of a flow.
    around = set(map(nature_of, [*survey.title_words, *(survey.names[time] for time in survey.times)]))
    if "level" in around and (nature == "count" or says(names.ANY_FIGURE, head)):
        return survey.periodic
    bare = re.fullmatch("count|number|quantity|qty|units|数量|人数", head) or (head == "total" and not survey.beside(k))
    others = (survey.names[other] for other in survey.beside(k))
    around |= {"money" for name in others if names.names_money(name) and not _HELD.search(head_of(name))}
    return survey.periodic and bool(_HELD.search(head) or bare) and not around & {"money", "count"}


def _repeats_within(survey: Survey, k: int, key: int) -> bool:
    """As an order's total does on each of its lines. A fee that is the same each month was paid each time."""
    count, heading = survey.distinct(key), survey.names[key]
    if count == survey.size or survey.distinct(key, k) > count or None in survey.sample[key]:
        return False
    if survey.distinct(*range(len(survey.names))) == count:  # Duplicates are reported as such.
        return False
    tally = Counter(dict(zip(survey.sample[key], survey.sample[k], strict=True)).values())
    chance = sum((times / count) ** 2 for times in tally.values()) ** (survey.size - count)
    varying = [other for other in survey.having("amount") if survey.distinct(key, other) > count]
    at_once = survey.distinct(key, *survey.times) == count
    stem = words(heading).split(" ")[0][:5].removesuffix("号")
    if len(stem) > 1 and stem in words(survey.names[k]) and len(tally) > 1:  # It is named after the key.
        return at_once or not survey.periodic
    if at_once and (says(names.DOCUMENT, heading) or nature_of(survey.names[k]) == "level"):
        return chance < (0.05 if not varying else 1 if names.names_money(survey.names[k]) else 0.2)
    has_lines = any(survey.distinct(key, other) > count for other in survey.beside(k))
    is_one_event = at_once and survey.dated and key not in survey.times
    if chance < 0.001 and has_lines and (is_one_event or _HELD.search(head_of(survey.names[k]))):
        return True
    return chance < 0.05 and max(varying, default=0) > k and (at_once or not survey.periodic)
