"""The conversation's tables as a small model is shown them: short names, and the values that it may pick from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from skillseam.guided.tables.sql import names_in
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.readers import terms
from skillseam.readers.tables.engine import connect, literal, quoted
from skillseam.seams.context import CallContext

SHEETS_READ = 12
SHEETS_SHOWN = 3
COLUMNS_SHOWN = 20
COLUMNS_SEARCHED = 60
VALUES_KNOWN = 40
VALUES_SHOWN = 8
VALUE_CHARACTERS = 30

_TYPES = {"integer": "INT", "number": "REAL", "datetime": "TIMESTAMP", "boolean": "BOOL"}
PRICE = re.compile(r"price|\brate\b|unit.?cost|cost.?(?:per|each)|[单單售]价|價|价格|时薪", re.I)
PIECES = re.compile("quantity|qty|units|pieces|copies|数量|件数|销量|台数")
_QUANTITY = re.compile(r"quantity|qty|units|hours|nights|stock|on.?hand|数量|件数|销量|库存|工时", re.I)
_AMOUNT = re.compile(r"amount|total|revenue|sales|value|金额|[售业]额|总价|合计|收入", re.I)
_ORDINALS = {
    word: number
    for words in (("first", "second", "third", "fourth", "fifth"), "一二三四五")
    for number, word in enumerate(words, 1)
}
SHEET_BY_PLACE = re.compile(
    r"\b(first|second|third|fourth|fifth|last|\d+)(?:st|nd|rd|th)? (?:work)?(?:sheet|tab)\b|\bsheet (\d+)"
    r"|(?:第\s*([\d一二三四五]+)|(最后)一?)\s*[个张]?\s*(?:sheet|工作表|表)",
    re.IGNORECASE | re.ASCII,
)
_OTHER_SHEET = re.compile(r"\b(?:an)?other (?:work)?(?:sheet|tab)\b|另外?一?[个张]?\s*(?:sheet|工作表|表)", re.I | re.A)


@dataclass
class Column:
    name: str
    short: str
    facts: JsonObject
    """As the profile has them."""
    values: list[str] = field(default_factory=list)
    """All of a text column's, if they are few; a date column's first and last."""
    named: list[str] = field(default_factory=list)
    """The values that the message names."""
    example: str = ""
    formula: str = ""
    """For a column that the table lacks, and questions take for granted."""

    @property
    def is_number(self) -> bool:
        return self.facts["type"] in ("integer", "number")

    @property
    def is_summed(self) -> bool:
        return bool(self.formula) or "sum" in self.facts or bool(self.facts.get("onlyBy"))

    @property
    def day(self) -> str:
        """Its dates in a query, without any time of day."""
        return self.short if self.facts["type"] == "date" else f"CAST({self.short} AS DATE)"

    @property
    def is_date(self) -> bool:
        return bool(self.facts["type"].startswith("date"))


@dataclass
class Table:
    file: str
    sheet: str
    place: int
    rows: int
    columns: list[Column]
    warnings: list[str] = field(default_factory=list)
    """Those that any query of it gets."""
    short: str = "t"
    sheets: int = 1
    """How many its file has."""

    def repeats(self, column: Column) -> bool:
        """Whether its values are groups of rows, and not names of single ones."""
        return 0 < (len(column.values) or column.facts.get("distinct", 0)) <= self.rows / 2 and not column.is_date

    def shown(self, text: str) -> list[Column]:
        wanted = sorted(self.columns, key=lambda one: not (one.formula or one.named or is_named(one.name, text)))
        return [column for column in self.columns if column in wanted[:COLUMNS_SHOWN]]

    def has(self, query: str) -> set[str]:
        """Those of its columns that a part of a query uses."""
        return {column.short for column in self.columns} & set(names_in(query))

    def echoes(self, text: str) -> set[str]:
        """What it mentions, and the words of its names that the text has in any form."""
        names = " ".join([self.sheet, *(column.name for column in self.columns)])
        own, said = ({terms.stem(word) for word in terms.words(one)} for one in (names, text))
        return self.mentions(text) | (own & said)

    def mentions(self, text: str) -> set[str]:
        names = {name for name in (self.sheet, *(column.name for column in self.columns)) if is_named(name, text)}
        return {name.lower() for name in names.union(*(column.named for column in self.columns))}


def is_named(name: str, text: str) -> bool:
    """As a whole word, in the singular or the plural. A unit in brackets is no part of a name."""
    return bool(re.search(name_pattern(name), text.replace("_", " ").lower()))


def name_pattern(name: str) -> str:
    """It matches nothing for a name that may as well be any word of a sentence."""
    name = re.sub(r"(?<=\w) ?[(（].*", "", name).replace("_", " ").lower()
    if not terms.words(name) and not re.search(r"[^\W\d]\W?\d|\d[^\W\d]", name):
        return "(?!)"
    stem = re.escape(name.removesuffix("s") if len(name) > 3 else name)
    stem = re.sub(r"(?<=\w{3})(?:y|ie)$", "(?:y|ie)", stem)
    # Chinese sets no space between a word and a number or a Latin word.
    return rf"{'(?<![a-z0-9])' * name[0].isascii()}{stem}(?:e?s)?{'(?![a-z0-9])' * name[-1].isascii()}"


async def tables_in(context: CallContext, file: str, text: str) -> list[Table]:
    profile = await context.call_tool("table_profile", {"file": file})
    sheets = profile.structured_data["sheets"] if profile.ok else []
    tables: list[Table] = []
    for place, sheet in enumerate(sheets, 1):
        is_wanted = is_named(sheet["name"], text) or (len(tables) < SHEETS_READ and not sheet.get("hidden"))
        if is_wanted and sheet["rows"] > file.lower().endswith(".json"):  # Settings are no table.
            shorts = _short_names([column["name"] for column in sheet["columns"]])
            columns = [Column(one["name"], short, one) for one, short in zip(sheet["columns"], shorts, strict=True)]
            tables.append(table := Table(file, sheet["name"], place, sheet["rows"], columns, sheets=len(sheets)))
            await _read_values(context, table, text)
            columns += _amount_of(columns)
    return tables


async def _read_values(context: CallContext, table: Table, text: str) -> None:
    columns = [column for column in table.columns if column.facts["type"] == "text" or column.is_date]
    cells, folded = [], literal(text.lower())
    for column in (columns := columns[:COLUMNS_SEARCHED]):
        name = quoted(column.name)
        named = f"list(DISTINCT {name}) FILTER (contains({folded}, rtrim(lower({name}), 's')))[:200]"
        few = f"approx_top_k({name}[:200], {VALUES_KNOWN + 1})"
        cells.append(f"[[min({name})::TEXT, max({name})::TEXT], []]" if column.is_date else f"[{few}, {named}]")
    sql = f"SELECT {', '.join([*cells, 'count(*)'])} FROM t"
    result = await context.call_tool("table_query", {"file": table.file, "sheet": table.sheet, "sql": sql})
    if not result.ok:
        return
    table.warnings = result.structured_data["warnings"]
    for column, (values, named) in zip(columns, result.structured_data["rows"][0], strict=False):
        values = sorted(filter(None, values or ()))
        column.values, column.example = values if len(values) <= VALUES_KNOWN else [], next(iter(values), "")
        column.named = sorted(value for value in named or () if is_named(value, text))
    longer = [name for column in table.columns for name in (column.name, *column.named) if is_named(name, text)]
    for column in columns:
        column.named = [value for value in column.named if is_named(value, without(text, value, longer))]


def without(text: str, value: str, names: Sequence[str]) -> str:
    """A question about New York does not name York."""
    for name in names:
        text = re.sub(re.escape(name), " ", text, flags=re.I) if len(name) > len(value) else text
    return text


def _amount_of(columns: Sequence[Column]) -> list[Column]:
    """Without it, such a model takes the sum of the prices for the money."""
    numbers = [column for column in columns if column.is_number]
    prices = [column for column in numbers if PRICE.search(column.name) and column.facts.get("unit") != "%"]
    counts = [column for column in numbers if _QUANTITY.search(column.name) and column not in prices]
    if not (len(prices) == len(counts) == 1) or any(_AMOUNT.search(column.name) for column in numbers):
        return []
    name = "amount" if prices[0].name.isascii() else "金额"
    formula = f"{quoted(counts[0].name)} * {quoted(prices[0].name)}"
    taken = any(column.short == name for column in columns)
    return [] if taken else [Column(name, name, {"type": "number"}, formula=f"({formula})")]


def _short_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Such a model writes its best SQL with names that need no quotes."""
    shorts: list[str] = []
    for name in names:
        short = re.sub(r"\W+", "_", name.lower().replace("%", " pct")).strip("_")[:40] or "c"
        short = f"c_{short}" if short[0].isdigit() else short
        while short in _taken_words() or short in shorts or short in taken:
            short += "_"
        shorts.append(short)
    return shorts


@cache
def _taken_words() -> frozenset[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    with connect(None) as connection:
        reserved = [word for (word,) in connection.execute(query).fetchall()]
    return frozenset((*reserved, "t", "between", "filter", "interval", "over"))


def meant(tables: Sequence[Table], text: str, last: tuple[str, str] | None) -> list[Table]:
    """Shown two tables, such a model mixes up their columns, so it sees only those that the message points to.

    `last` is the file and sheet that were last asked about.
    """
    if place := SHEET_BY_PLACE.search(text):
        word = next(filter(None, place.groups())).lower()
        final = max(table.place for table in tables if table.file == tables[0].file)
        number = int(word) if word.isdigit() else final if word in ("last", "最后") else _ORDINALS.get(word)
        if found := [table for table in tables if table.place == number]:
            return found[:1]
    others = [table for table in tables if (table.file, table.sheet) != last]
    if _OTHER_SHEET.search(text):
        tables = (others if last else others[1:]) or tables
    chosen: list[Table] = []
    covered: set[str] = set()
    for table in sorted(tables, key=lambda one: (-len(one.echoes(text)), one in others)):
        # Of two that fit equally, only the model can tell which is meant, unless one was just asked about.
        is_level = chosen and chosen[0] in others and table.echoes(text) == chosen[0].echoes(text)
        if table.echoes(text) - covered or is_level:
            chosen.append(table)
            covered |= table.echoes(text)
    chosen = (chosen or list(tables))[:SHEETS_SHOWN]
    if len(chosen) > 1:
        taken = [column.short for table in chosen for column in table.columns]
        for table, short in zip(chosen, _short_names([table.sheet for table in chosen], taken), strict=True):
            table.short = short
    return chosen


def created(table: Table, text: str) -> str:
    """It is the same for every question, unless the table is wide, so the engine reads it only once."""
    return f"CREATE TABLE {table.short} ({', '.join(_described(column, table) for column in table.shown(text))});"


def _described(column: Column, table: Table) -> str:
    facts, short = column.facts, column.short
    if facts["type"] == "text" and 0 < len(column.values) <= min(VALUES_SHOWN, max(table.rows - 1, 3)):
        return f"{short} IN ({','.join(literal(one_line(value, VALUE_CHARACTERS)) for value in column.values)})"
    remark = ""
    if column.formula:
        remark = "money"
    elif column.is_date:
        remark = " to ".join(dict.fromkeys(value[:4] for value in column.values))
    elif facts.get("unit") == "%":
        remark = "0.1 is 10%"
    elif column.values:
        remark = f"as {literal(one_line(column.example, VALUE_CHARACTERS))}"
    return f"{short} {_TYPES.get(facts['type'], facts['type'].upper())}" + (f" /* {remark} */" if remark else "")
