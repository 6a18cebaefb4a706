"""Makes a query compute what its question asks for: money, a count, an average, a difference or a share."""

import re

from skillseam.guided.tables import sql
from skillseam.guided.tables.conditions import columns_of, mend_conditions, stated_in
from skillseam.guided.tables.draft import Draft, aggregates_in, parts_of
from skillseam.guided.tables.question import ROW, Question
from skillseam.guided.tables.schema import PIECES, PRICE, Column, is_named, name_pattern

_OF_A_PERIOD = {
    "month": r"monthly|(?:per|a) month|each month,? on average|平均每个?月|月平?均|每个?月平均",
    "day": r"daily|(?:per|a) day|each day,? on average|平均每[天日]|日均",
}
_IS_ALREADY_OF_ONE = re.compile("salary|pay|rent|rate|month|daily|[薪月日租]|工资", re.I)
_COUNTED = r"(?:how many|number of) (?:different |distinct |unique )?{0}(?<=s)|(?:多少|几)[个位名家种]?(?:不同的?)?{0}"
_GOODS = re.compile("product|item|[商产货物][品料]", re.I)
_COUNTS_PIECES = re.compile(
    r"(?:how many|number of|most|fewest) (?:units|pieces|copies|VALUE(?:e?s)? (?:were|was|did|do|has|have|that|sold))\b"
    r"|(?:多少|几)[件台本箱瓶双套只把支盒杯袋]|(?:[卖买售购货]|卖出)了?(?:多少|几)个|销量|件数",
    re.I,
)
_COUNTS_ROWS = re.compile(
    r"(?:how many|number of|most|fewest) (?:(?!units|of|in|on|per)\w+ ){0,2}"
    r"(?:orders|rows|times|invoices|records|entries|transactions|deliveries)\b"
    r"|(?:多少|几)(?:[笔单条次行]|[个张]\w{0,2}单)|订单数|[笔次]数",
    re.I,
)
_FEWER = re.compile(r"how (?:much|many) (?:\w+ )?(?:less|fewer|lower)|比.+[少低].*(?:多少|几)", re.I)


def mend_figures(draft: Draft, question: Question) -> None:
    _money(draft, question)
    _pieces(draft, question)
    _counts(draft, question)
    _total(draft, question)
    if question.asks("average"):
        _average(draft, question)
    if question.asks("difference", "change"):
        _difference(draft, question)
    elif question.asks("share"):
        _share(draft, question)
    _in_per_cent(draft, question)


def across_tables(draft: Draft, question: Question) -> str | None:
    """For a figure such as a budget less what was spent, whose parts the model takes from two tables as if from one."""
    figure = re.sub(r"\w+\.(?=[^\W\d])| FILTER \((?:[^()]|\([^()]*\))*\)", "", " ".join(draft.figures))
    owners = {one: question.table_of(one) for one in aggregates_in(figure)}
    if len(draft.figures) != 1 or draft.limit or question.split or len({one.short for one in owners.values()}) < 2:
        return None
    for aggregate, table in owners.items():
        conditions = [one for one in dict.fromkeys([*draft.conditions, *draft.filters]) if table.has(one)]
        mend_conditions(part := Draft([aggregate], table.short, conditions), question.about(table))
        figure = figure.replace(aggregate, f"({part})")
    return f"SELECT {figure}"


def _money(draft: Draft, question: Question) -> None:
    """Money is each row's price times its quantity, once."""
    for money in (column for column in question.columns.values() if column.formula):
        count, price = (question.columns[name] for name in sql.names_in(money.formula))
        factor = rf"(?:{count.short}|{price.short}|{money.short})"
        products = rf"SUM\({factor}\) \* (?:(?:SUM|AVG)\({factor}\)|{factor}\b)|SUM\({factor} \* {factor}\)"
        for product in re.findall(products, str(draft)):
            draft.replace(product, f"SUM({money.short})")
        if not (is_named(price.name, question.text) or PRICE.search(question.text)):
            draft.replace(f"SUM({price.short})", f"SUM({money.short})")
            if re.search(rf"\b(?:{ROW}) (?:value|size)|客单价|订单金额", question.text, re.I):
                draft.replace(price.short, money.short)


def _pieces(draft: Draft, question: Question) -> None:
    """Where a row stands for several things, to count the rows is not to count the things."""
    pieces = next((one for name, one in question.columns.items() if one.is_number and PIECES.search(name)), None)
    if pieces is None:
        return
    text, total = question.text, f"SUM({pieces.short})"
    for value in (value for column in question.columns.values() for value in column.named):
        text = re.sub(re.escape(value), "VALUE", text, flags=re.I)
    counts = [one for one in aggregates_in(str(draft)) if re.fullmatch(r"COUNT\([\w*]+\)", one)]
    if _COUNTS_ROWS.search(text):
        if draft.figures == [total]:
            draft.replace(total, "COUNT(*)")
    elif _COUNTS_PIECES.search(text) and pieces not in columns_of(" ".join(draft.conditions), question):
        for count in counts:
            draft.replace(count, total)


def _counts(draft: Draft, question: Question) -> None:
    for aggregate in aggregates_in(str(draft)):
        function, taken = parts_of(aggregate)
        if function == "COUNT" and re.fullmatch(r"\w+ *(?:[<>=]|IN\b|BETWEEN\b).*", taken):
            draft.replace(aggregate, f"COUNT(*) FILTER ({taken})")
    if len(draft.listed) > 1 or draft.groups or draft.limit or draft.filters or question.asks("average"):
        return
    table, text = question.tables[0], question.text.replace("_", " ")
    for column in (column for column in table.columns if table.repeats(column) and not column.named):
        may_be_pieces = _GOODS.search(column.name) and not question.asks("different")
        if re.search(_COUNTED.format(name_pattern(column.name)), text, re.I) and not may_be_pieces:
            draft.listed, draft.distinct = [f"COUNT(DISTINCT {column.short})"], False


def _total(draft: Draft, question: Question) -> None:
    """Where it should add up, the model may take the highest, or list figures with no names."""
    measures = columns_of(" ".join(draft.listed), question)
    if len(draft.listed) != 1 or not (measures and all(column.is_summed for column in measures)):
        return
    term = draft.listed[0]
    function, taken = parts_of(term) if aggregates_in(term) == [term] else ("", term)
    is_of_a_group = all(question.tables[0].repeats(one) for one in question.columns.values() if one.named)
    is_bare = not (draft.figures or draft.order or draft.distinct) and is_of_a_group
    if (function == "MAX" or is_bare) and not question.asks("low", "high", "best", "typical", "list"):
        draft.listed = [f"SUM({taken})"]


def _average(draft: Draft, question: Question) -> None:
    """The average of a month is not that of a row."""
    if len(draft.figures) != 1 or draft.having or draft.filters:
        return
    figure = draft.figures[0]
    function, taken = parts_of(aggregate := aggregates_in(figure)[0])
    if function in ("SUM", "AVG", "COUNT") and (unit := _averaged_over(question, taken)):
        column, values = unit
        draft.listed = [term for term in draft.listed if term == figure or column not in columns_of(term, question)]
        draft.groups = [term for term in draft.groups if column not in columns_of(term, question)]
        draft.order = draft.order if draft.groups else ""
        draft.replace(figure, f"{aggregate if function == 'COUNT' else f'SUM({taken})'} / COUNT(DISTINCT {values})")
    elif figure == aggregate and function == "SUM" and not question.asks("total", "against the average"):
        draft.replace(aggregate, f"AVG({taken})")


def _averaged_over(question: Question, taken: str) -> tuple[Column, str] | None:
    """The column, and those of its values among which a total is shared."""
    if isinstance(question.split, Column) and "平均每" in question.text:
        return question.split, question.split.short
    dates = question.dates
    is_of_rows = re.search(rf"\b(?:{ROW}) (?:value|size|amount)|每[笔单]|单笔", question.text, re.I)
    if len(dates) == 1 and not (is_of_rows or _IS_ALREADY_OF_ONE.search(taken)):
        for unit, words in _OF_A_PERIOD.items():
            if re.search(words, question.words, re.I):
                return dates[0], f"date_trunc('{unit}', {dates[0].short})"
    return None


def _measure(draft: Draft) -> str | None:
    """The one thing that the query adds up or counts, whichever rows it takes it from."""
    found = set()
    for function, taken in map(parts_of, aggregates_in(" ".join(draft.listed))):
        if case := re.fullmatch(r"CASE WHEN .+ THEN (.+?)(?: ELSE \w+)? END", taken):
            taken = case[1]
        is_a_count = function == "COUNT_IF" or taken == "1" or (function == "COUNT" and "DISTINCT" not in taken)
        found.add("COUNT(*)" if is_a_count else f"{function}({taken})")
    return found.pop() if len(found) == 1 else None


def _difference(draft: Draft, question: Question) -> None:
    """Between two values of a column, or two periods."""
    stated, measure = stated_in(question, draft), _measure(draft)
    sides = [one for one in stated if sum(other.column is one.column for other in stated) == 2]
    if len(sides) != 2 or not measure or question.split or question.ranked not in (None, sides[0].column):
        return
    if sides[0].column.is_date and re.search(r"\b(?:from|between) $|从$", question.text[: sides[0].place], re.I):
        sides.reverse()
    first, second = (f"{measure} FILTER ({one.condition})" for one in sides)
    figure = f"{second} - {first}" if _FEWER.search(question.text) else f"{first} - {second}"
    is_relative = question.asks("share") or re.search(r"\brate\b|增长率|[增涨降]幅", question.words)
    kept = [one for one in (*draft.conditions, *draft.filters) if sides[0].column not in columns_of(one, question)]
    draft.become(f"100 * ({figure}) / {second}" if is_relative else figure, kept)
    if question.asks("which"):
        draft.listed[:0] = first, second


def _share(draft: Draft, question: Question) -> None:
    """The rows of the whole must stay in the query, though the model often filters them out."""
    measure = _measure(draft) or ""
    is_a_rate = any(column.facts.get("unit") == "%" for column in columns_of(measure, question))
    if measure.startswith(("SUM", "COUNT")) and not is_a_rate:
        if not draft.groups:
            stated = stated_in(question, draft)
            every = list(dict.fromkeys([*draft.conditions, *draft.filters]))
            for one in (one for one in stated if sum(other.column is one.column for other in stated) == 1):
                every = [*(other for other in every if columns_of(other, question) != [one.column]), one.condition]
            if part := _part(every, draft, question):
                every.remove(part)
                draft.become(f"100 * {measure} FILTER ({part}) / {measure}", every)
        elif len(draft.figures) == 1 and not (draft.filters or draft.conditions):
            draft.replace(draft.figures[0], f"100 * {measure} / (SELECT {measure} FROM {draft.table})")


def _in_per_cent(draft: Draft, question: Question) -> None:
    """A part over its whole is a share, whatever the question calls it."""
    for figure in draft.figures:
        if len(sides := sql.split(figure, "/")) == 2 and len(sql.split(figure, "[-+]")) == 1 and "100" not in figure:
            part, whole = (set(Draft([side], "").filters) for side in sides)
            if question.asks("share") or (part > whole and _measure(Draft([figure], ""))):
                draft.replace(figure, f"100 * {figure}")


def _part(conditions: list[str], draft: Draft, question: Question) -> str | None:
    """Which condition picks the part. The others pick the whole."""
    places = {one.condition: one.place for one in stated_in(question, draft)}
    own = [one for one in conditions if one not in question.before] or conditions
    timeless = [one for one in own if not any(column.is_date for column in columns_of(one, question))] or own
    if len(timeless) == 1:
        return timeless[0]
    for condition in (one for one in timeless if one not in places):
        pieces = [*re.findall(r"\d+", condition), *(column.name for column in columns_of(condition, question))]
        found = [place for piece in pieces if (place := question.text.lower().find(piece.lower())) >= 0]
        if not found:  # The model mostly writes conditions in the question's order.
            return next((one for one in reversed(draft.filters) if one in timeless), None)
        places[condition] = found[0]
    word = re.search(r"占|'s? (?:share|per)|\bas a (?:share|per|propor)", question.text)
    before = [one for one in timeless if word and places[one] < word.start()]
    return max(before or timeless, key=places.__getitem__, default=None)
