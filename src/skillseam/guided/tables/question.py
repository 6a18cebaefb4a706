"""A question beside the tables that it is about, and what code can read in it without the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from skillseam.guided.tables.amounts import COUNT, Conversion, conversions_in, limits_in, value_of
from skillseam.guided.tables.periods import Period, periods_in
from skillseam.guided.tables.schema import SHEET_BY_PLACE, VALUES_SHOWN, Column, Table, name_pattern
from skillseam.guided.tables.sql import clauses
from skillseam.guided.wording import figure_values
from skillseam.readers.tables.engine import literal

ROW = "order|sale|invoice|transaction|purchase|payment|deal|expense|record|row|entry|delivery|booking|shipment"
_OF_ROWS = "value|total|count|volume|amount"
_BIG = "largest|biggest|smallest|longest|shortest|highest|lowest|heaviest|cheapest|(?:most|least) expensive"
_ASKS = {
    "average": r"\b(?:average|mean|avg)\b|平均|[人月日]均|均[价值分]",
    "typical": r"\b(?:per|typical|usual|rate|best|worst|\w+est)|每|率|最|一般|通常",
    "total": r"\b(?:total|altogether|in all|sum|add up)\b|一共|总共|合计|总[计和额]",
    "share": r"(?<!\d )\bper ?cent|\b(?:share|proportion|fraction)\b|what ?%|百分(?:比|之[几多])|占比|比[例重]"
    r"|占.*(?:多少|几成)",
    "difference": r"\b(?:difference|gap)\b|how (?:much|many) (?:\w+ )?(?:more|less|fewer|higher|lower)\b(?! than \d)"
    r"|by how (?:much|many)\W*$|(?<![最有是])[多少高低贵]出?了?多少"
    r"|相差|差[额距多了]|比(?![例重率]).+[多少高低贵][^的有]{0,3}(?:多少|几)",
    "change": r"\b(?:change|grow|grew|growth|increase|decrease|rise|drop)|by how|增[长加幅]|减少|下降|变化",
    "against the average": r"(?:above|below|than)(?: the)? average|[于过]平均",
    "list": r"\b(?:list|what (?:are|were) the)\b|列[出一]|明细|哪些",
    "sorted": r"\b(?:rank|sort|order(?:ed)? (?:by|them))|排[序列个一]",
    "low": r"\b(?:lowest|(?<!at )least|fewest|smallest|cheapest|shortest|min(?:imum)?|bottom)\b|最[低少小短便]|倒数",
    "high": r"\b(?:highest|(?<!at )most(?! recent)|largest|biggest|longest|max(?:imum)?|peak|busiest)\b|最[高多大长贵]",
    "best": r"\b(?:best|worst|top|strongest|weakest|slowest|quietest)\b|最[好差佳忙畅]|前 ?[\d三五十两]|第一(?!季)",
    "which": r"\b(?:which|who|whose|whom)\b|[哪谁]",
    "each": r"\b(?:each|every|per|by)\b|[各每按]|分别",
    "comparison": r"\b(?:compare[ds]?|versus|vs|respectively|separately|each|which)\b|对比|比较|分别|各|[哪谁]",
    "different": r"\b(?:different|distinct|unique)\b|不同|不重复|去重|[几少]种",
    "everything": r"\b(?:overall|all|whole|entire|every\w+|regardless)\b|全[部年公]|所有|整[个体]|总体|不[限分]",
}
_FOLLOWS = re.compile(
    r"^\W*(?:ok(?:ay)?\W+)?(?:and|but|(?:what|how) about|(?:now|then|by|for|in|per)(?!.*\b(?:how|wh\w+)\b))\b"
    r"|\b(?:those|these|them|they|their|its|same|instead|just|only|he|she|his|her)\b"
    r"|\b(?:of|for|in|break|split|was|is|did|does|chart|plot) (?:that|it)\b|\bthat (?:month|quarter|year|period)\b"
    r"|^\W*[那再只换改按]|呢\W*$|其中|[这那]些|里面|当中|同[期样]|(?<![其应])[他她它该]|[这那]个(?:月|季度)",
    re.I,
)
_N = rf"(?!an?\b)({COUNT})"
_TOP = re.compile(
    rf"\b(?:top|bottom|best|worst|which|the|our) {_N}(?= (?!months|quarters|days)|\W*$)"
    rf"|前 ?{_N}(?! ?(?:\d|个?[月季]|天))|最\w的 ?{_N} ?[个名位家种款笔条]|哪 ?{_N} ?[个名位家种款笔条]",
    re.I,
)
_TIME_UNITS = {
    "weekday": "day of the week|weekday|星期几|周几",
    "month": r"months?\b|月(?![薪租])",
    "quarter": r"quarters?\b|季度",
    "year": r"years?\b|年(?![龄级薪])",
    "day": r"days?\b|date\b|天|日期",
}
_RANKED = (
    rf"(?:\b(?:which|what|top|best|worst|busiest|strongest|weakest|slowest|quietest)[ -](?:(?:{COUNT}|selling) )?"
    rf"|哪\w?[个位家种款些类名天]?|最\w的\w?[个位家种款名]?|前\w\w?的)"
)
_SPLIT = r"(?:\b(?:each|every|per|by) |[各每按][个位家种类照一]?)"


@dataclass
class Question:
    text: str
    tables: Sequence[Table]
    earlier: str = ""
    """The question before it, on which it may build."""
    before: Sequence[str] = field(default_factory=list)
    """The conditions that the rows met in the answer to that one."""

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name.lower(): column for table in reversed(self.tables) for column in table.columns}

    @cached_property
    def dates(self) -> list[Column]:
        return [column for column in self.columns.values() if column.is_date]

    @cached_property
    def words(self) -> str:
        """With blanks for the names of files, sheets, columns and values, whose words and digits ask for nothing."""
        names = [name for table in self.tables for name in (table.file, table.sheet)]
        names += [name for column in self.columns.values() for name in (column.name, *column.named)]
        text = SHEET_BY_PLACE.sub(_blank, self.text)
        for name in sorted(filter(None, names), key=len, reverse=True):
            text = re.sub(rf"(?<![a-z0-9]){re.escape(name)}s?(?![a-z0-9])", _blank, text, flags=re.I)
        return text

    def asks(self, *kinds: str) -> bool:
        """Whether it has a word for any of these."""
        return any(re.search(_ASKS[kind], self.words, re.I) for kind in kinds)

    def table_of(self, query: str) -> Table:
        """Shown several tables, the model may take its columns from one and name another."""
        return max(self.tables, key=lambda one: (len(one.has(query)), one.short == clauses(query).get("FROM")))

    def about(self, table: Table) -> "Question":
        return self if len(self.tables) == 1 else replace(self, tables=[table])

    @property
    def follows(self) -> bool:
        """Whether it leans on the question before."""
        return bool(self.earlier and _FOLLOWS.search(self.text))

    @property
    def is_about_one_row(self) -> bool:
        """The largest order is a row, though the largest sales are a total."""
        names = [name for table in self.tables for name in (table.file, table.sheet)]
        rows = "|".join([ROW, *(row for name in names for row in re.findall(r"([a-z]{3,})s\b", name.lower()))])
        largest = rf"\b(?:{_BIG}) (?!total|average)(?:\w+ )?(?:{rows})\b(?! (?:{_OF_ROWS}))"
        one = r"\b(?:single|individual|in one)\b|单[笔次条]|[一那哪][笔次单条张]|最\w的\w{1,3}(?:在|属于|来自)哪"
        return bool(re.search(largest, self.text, re.I) or re.search(one, self.words, re.I))

    @property
    def top(self) -> int | None:
        """How many of a ranking it wants."""
        found = _TOP.search(self.words) if self.asks("low", "high", "best") else None
        return int(value_of(next(filter(None, found.groups())))) if found else None

    @cached_property
    def ranked(self) -> Column | str | None:
        """The column or the unit of time of which it wants the best, as in "which month"."""
        return self._after(_RANKED) or ("weekday" if re.search("星期几|周几", self.text) else None)

    @cached_property
    def split(self) -> Column | str | None:
        """The one by which it wants its figures, as in "for each month"."""
        return self._after(_SPLIT)

    def _after(self, opening: str) -> Column | str | None:
        labels = [one for one in self.columns.values() if not (one.is_number or one.is_date or len(one.named) == 1)]
        found: list[Column | str] = [
            one for one in labels if re.search(opening + name_pattern(one.name), self.text.replace("_", " "), re.I)
        ]
        if not found and self.dates:
            named = (unit for unit, word in _TIME_UNITS.items() if re.search(rf"{opening}(?:{word})", self.words, re.I))
            return next(named, None)
        return found[0] if len(found) == 1 else None

    @cached_property
    def periods(self) -> list[Period]:
        compared = self.asks("difference", "change") and not (self.ranked or self.split)
        known = [int(value[:4]) for column in self.dates for value in column.values]
        years = set(range(min(known, default=0) - 1, max(known, default=0) + 2)) - set(limits_in(self.text))
        # Any other such number is an amount or an ID.
        words = re.sub(r"\d{4,}(?![-/年\d])", lambda one: one[0] if int(one[0]) in years else _blank(one), self.words)
        return periods_in(words, compared=compared, earlier=self.earlier if self.follows else "")

    @cached_property
    def conversions(self) -> list[Conversion]:
        return list(conversions_in(self.text, self.columns.values()))

    @cached_property
    def numbers(self) -> set[float]:
        """Those that it gives in digits, in words, or in another unit."""
        in_words = re.findall(COUNT, re.sub(r"\ban?\b|一[共下]", " ", self.words), re.I)
        return {*figure_values(self.text), *map(value_of, in_words), *(one.converted for one in self.conversions)}

    @property
    def notes(self) -> list[str]:
        """What the model cannot see in the schema, or would not think of."""
        notes = [f"{written} is {number:g} in {column.short}" for written, _, column, number in self.conversions]
        for column in self.columns.values():
            if column.named and not 0 < len(column.values) <= VALUES_SHOWN:
                notes.append(f"{column.short} has {', '.join(map(literal, column.named[:4]))}")
        return notes


def _blank(found: re.Match[str]) -> str:
    """As long as the words were, so that places in the text stay as they are."""
    return " " * len(found[0])
