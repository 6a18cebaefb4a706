"""Each column that divides the rows must be shown to part one whole, or else the figure is given by its groups."""

import re
from collections import Counter
from collections.abc import Iterator

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.tables.evidence import labels as vocabulary
from skillseam.readers.tables.evidence.labels import ENTRY_TYPE, LINES, STATUS, TYPE, is_part, sense_of, way_of
from skillseam.readers.tables.evidence.survey import Doubt, Survey
from skillseam.readers.tables.phrases import listed
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import is_bare, nature_of, says

MAX_STATES = 8


def about_kinds(survey: Survey, k: int, *, confirmed: bool) -> Iterator[Doubt]:
    """The file's own total settles all but units, which not even the file may add up."""
    dividers = sorted(
        (by for by, groups in survey.groups.items() if max(len(groups), survey.distinct(by)) > 1), key=survey.distinct
    )
    whys = {}
    for by in dividers:
        if _tells_units(survey, k, by) or (not confirmed and (_tells_views(survey, k, by) or _opposes(survey, k, by))):
            whys[by] = msg("{name} tells unlike figures apart ({items})")
        elif not confirmed and _may_not_count(survey, k, by):
            whys[by] = msg("some rows may not count, going by their {name} ({items})")
    if not (whys or confirmed) and survey.columns[k].role == "amount" and (survey.values(k) < 0).mean() < 0.1:
        why = msg("nothing shows that it all goes one way, and {name} may tell in from out ({items})")
        whys = dict.fromkeys([by for by in dividers if by in survey.labels and _may_be_sides(survey, k, by)][:1], why)
    for by, why in whys.items():
        items = listed([one_line(label, 20) for label in survey.groups[by]], 4)
        yield Doubt(why.format(survey.names[by], items), f"c{by}")


def added_across(survey: Survey) -> list[str]:
    """The columns whose groups a sum takes together, though nothing shows that they are parts of one whole."""
    unknown = (by for by in survey.labels if survey.is_grouped_by(by) and not _is_harmless(survey, by))
    headings = (survey.names[by] for by in sorted(unknown, key=survey.distinct))
    return [heading for heading in headings if not says(LINES, heading) and not says(vocabulary.UNITS, heading)][:2]


def _is_harmless(survey: Survey, by: int) -> bool:
    return is_part(survey.names[by]) or all(says(vocabulary.STANDING, label) for label in survey.groups[by])


def _tells_units(survey: Survey, k: int, by: int) -> bool:
    nature, heading, labels = nature_of(survey.names[k]), survey.names[by], survey.groups[by]
    if len({label.lower().rstrip("s.") for label in labels}) < 2:
        return False
    local = "country" in heading.lower() and re.search("(?i)local|lcu", survey.names[k])
    written = {(found := vocabulary.MONEY_UNIT.search(label)) and found[1] for label in labels}
    if local or says(vocabulary.CURRENCIES, heading) or (len(written) > 1 and all(written)):
        return nature not in ("count", "weight") and not says(names.IN_A_CURRENCY, survey.names[k])
    known = sum(bool(vocabulary.UNIT.fullmatch(label)) for label in labels) / len(labels)
    is_unit = known > 0.5 or (says(vocabulary.UNITS, heading) and (known > 0 or (abs(k - by) == 1 and nature != "pay")))
    counted = (
        any(nature_of(survey.names[other]) in ("count", "level") for other in survey.beside(k)) or k in survey.tied
    )
    return is_unit and not (nature in ("money", "pay", "rate") and (counted or not known))


def _tells_views(survey: Survey, k: int, by: int) -> bool:
    """Where each thing has a row for each of a few labels, those are parts of it only if the heading says so."""
    heading, count = survey.names[by], len(survey.groups[by])
    if says(vocabulary.VIEWS, heading) or (says(vocabulary.SCALE, heading) and count == survey.sheet.rows):
        return True
    is_flow = names.names_a_flow(survey.names[k])
    most = 12 if not is_flow else 2 if len(survey.labels) == 1 else 4
    is_few = by in survey.labels and 1 < count <= min(most, survey.size / 2)
    return is_few and not is_part(heading) and survey.crosses(by, density=0.6)


def _opposes(survey: Survey, k: int, by: int) -> bool:
    """Whether some labels say that their figures are of another sort than the rest, as Budget or Refund does."""
    heading, groups = survey.names[by], survey.groups[by]
    if is_part(heading) and (says(names.SUBJECT, heading) or says(names.PARTY, heading)):
        return False  # A firm may be called Budget.
    own = [label for label, sums in groups.items() if sums.get(k) or not any(sums.values())]
    terms = [label for label in own if not survey.is_log or len(label.split()) < 4]  # The rest describe a record.
    senses = {""} if len(terms) < len(own) else set()
    senses |= set(map(sense_of, terms)) - ({"back"} if says(vocabulary.VOID, survey.names[k]) else set())
    ways = set(map(way_of, own))
    unlike = {"apart", "plan"} if len(groups) <= 0.75 * survey.size or not survey.is_log else set()
    is_netted = len({sums[k] > 0 for sums in groups.values() if sums.get(k)}) > 1
    if not (is_netted and (survey.dated or survey.is_grouped_by(by))):
        if len(own) == 2 and vocabulary.are_opposites(heading, *own):
            return True
        unlike |= {"back"} if _way_told(survey, k) == "in" and "out" not in ways else {"back", "income"}
    is_open = is_bare(survey.names[k]) or nature_of(survey.names[k]) == "level"
    if is_open and not survey.is_log and not _way_told(survey, k):  # The lines of a statement.
        unlike |= {"owed", "rate", "count", "level"} if "in" in ways else {"owed", "rate"}
        senses |= {"rate"} if len({found[1] for found in map(vocabulary.IN_UNIT.search, own) if found}) > 1 else set()
    return len(senses) > 1 and bool(senses & unlike)


def _may_not_count(survey: Survey, k: int, by: int) -> bool:
    heading = survey.names[by]
    labels = [label for label, sums in survey.groups[by].items() if sums.get(k, 0) > 0]
    if says(vocabulary.VOID, heading):  # A column that marks those which fell through.
        return survey.distinct(by) <= MAX_STATES and any(not says(vocabulary.STANDING, label) for label in labels)
    return says(STATUS, heading) and any(says(vocabulary.FELL_THROUGH, label) for label in labels)


def _way_told(survey: Survey, k: int) -> str:
    """By the column's name, by the title, or by a party such as a donor."""
    parties = (way_of(survey.names[by]) for by in survey.labels if says(names.PARTY, survey.names[by]))
    return way_of(survey.names[k]) or vocabulary.way_of_title(survey.layout.title) or max(parties, default="")


def _may_be_sides(survey: Survey, k: int, by: int) -> bool:
    """A bare Amount with no sign does not say whether it came in or went out, so the rest of the table must."""
    heading, told = survey.names[by], _way_told(survey, k)
    ways = Counter(way_of(label) for label, sums in survey.groups[by].items() if sums.get(k, 0) > 0)
    is_type, count = says(TYPE, heading) or says(ENTRY_TYPE, heading), ways.total()
    if not is_bare(survey.names[k]) or count < 2 or (way_of(heading) and says(LINES, heading)):  # Kinds of expense.
        return False
    if _is_harmless(survey, by):
        return told == "both" and len(survey.labels) == 1
    if told == "both" or (is_type and ways["in"] and ways["out"]) or (says(ENTRY_TYPE, heading) and ways[""]):
        return True
    if told in ("in", "out"):
        return False
    moves = {says(vocabulary.MOVEMENT, label) for label in survey.groups[by]}
    if (
        (any(moves) and (is_type or count < 4))
        or (is_type and count == 2)
        or (ways["in"] and (is_type or not (told or survey.is_one_sided())))
    ):
        return True
    is_ledger = survey.dated and nature_of(survey.names[k]) != "count" and not survey.tied
    if told or ways["out"] > max(1, count / 2) or not (is_type or is_ledger) or count > 0.85 * survey.size:
        return False
    if not (is_type or says(LINES, heading)):  # Any two words may be in and out, in some language.
        is_worded = not re.search(r"\d", "".join(survey.groups[by])) and not survey.labelled_by(names.DOCUMENT)
        return count == 2 and is_worded
    return not survey.is_one_sided()
