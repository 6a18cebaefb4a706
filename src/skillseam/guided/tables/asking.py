"""The two ways to ask for a query. Both begin alike, so the engine reads the examples once, and a table once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from skillseam.guided.tables.grammar import any_of, grammar
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.sql import clauses, statement
from skillseam.guided.wording import taught
from skillseam.protocol.model import Message

OVERVIEW, OTHER = "OVERVIEW", "OTHER"

_RULES = (
    "You turn a question about a table into one DuckDB query, with every condition that it states and no other. "
    f"Reply {OVERVIEW} if it only asks to analyse or summarise the file, and {OTHER} if it is not about the table."
)
_LOANS = (
    "CREATE TABLE t (loan TEXT, lent DATE /* 2023 */, branch IN ('Kew','Ely','Rye'), genre IN ('Crime','Poetry'), "
    "reader TEXT, returned IN ('no','yes'), copies INT, fee REAL, waived REAL);\n"
)
_VISITS = "CREATE TABLE t (日期 DATE /* 2024 */, 科室 IN ('内科','外科','儿科'), 医生 TEXT, 人次 INT, 药费 REAL);\n"
_CHECK = "\nDoes Q ask only for rows where {}?"
YES, NO = "YES", "NO"
check_of = _CHECK.format
_EXAMPLES = (
    (f"{_LOANS}Q: Crime loans in Ely", "SELECT COUNT(*) FROM t WHERE genre = 'Crime' AND branch = 'Ely';"),
    (
        "Q: How many more copies did Kew lend than Rye?",
        "SELECT SUM(copies) FILTER (branch = 'Kew') - SUM(copies) FILTER (branch = 'Rye') FROM t;",
    ),
    ("Q: What share of the loans is still out?", "FROM t SELECT 100 * COUNT(*) FILTER (returned = 'no') / COUNT(*);"),
    ("Q: Take a look at this sheet", OVERVIEW),
    ("Q: How much did Rye take?" + check_of("returned = 'yes'"), NO),
    ("Q: Which branch took the most money?", "FROM t SELECT branch, SUM(fee) GROUP BY branch ORDER BY 2 DESC LIMIT 1;"),
    ("Q: Thanks! How far away is the moon?", OTHER),
    ("Q: 五月诗集收了多少钱？", "FROM t WHERE month(lent) = 5 AND genre = 'Poetry' SELECT SUM(fee);"),
    ("Q: How many are still out?" + check_of("returned = 'no'"), YES),
    ("Q: What is left for Ann to pay?", "SELECT SUM(fee - waived) FROM t WHERE reader = 'Ann';"),
    ("Q: Which loan cost most, and whose was it?", "SELECT loan, reader, fee FROM t ORDER BY fee DESC LIMIT 1;"),
    (
        f"{_VISITS}Q: 第三季度哪位医生接诊的人最多？有多少？",
        "SELECT 医生, SUM(人次) FROM t WHERE quarter(日期) = 3 GROUP BY 医生 ORDER BY 2 DESC LIMIT 1;",
    ),
    ("Q: What did children's medicine cost?" + check_of("科室 = '儿科'"), YES),
    ("Q: 儿科一共看了多少人？", "FROM t WHERE 科室 = '儿科' SELECT SUM(人次);"),
    ("Q: 其中六月的有多少？", "FROM t WHERE 科室 = '儿科' AND month(日期) = 6 SELECT SUM(人次);"),
    ("Q: 帮我总结一下这份数据", OVERVIEW),
    ("Q: 三月的药费是多少？" + check_of("科室 = '内科'"), NO),
    ("Q: 各科室的平均药费", "SELECT 科室, AVG(药费) FROM t GROUP BY 科室;"),
)
SAME, _NEW = "SAME", "NEW"
_SUBJECT_RULES = (
    f"The user has a result from a table. Reply {SAME} if the message only asks to draw, save or export that result, "
    f"{_NEW} if it names which data to draw or save, and {OTHER} if it is not about data."
)
_SUBJECTS = (
    ("Graph this", SAME),
    ("Who wrote the plot of Jaws?", OTHER),
    ("按部门画个图", _NEW),
    ("另存为表格", SAME),
    ("写封信并保存", OTHER),
    ("Save that in a new spreadsheet", SAME),
    ("Export all the rows", _NEW),
    ("画成折线图", SAME),
    ("What is a Gantt chart?", OTHER),
    ("Could you plot that for me?", SAME),
    ("帮我做个图表看看", SAME),
    ("And a scatter chart", SAME),
)
OPENING = taught(_RULES, _EXAMPLES)


class Way(NamedTuple):
    grammar: str
    begun: str = ""


VERDICT = Way(f"root ::= {any_of((YES, NO))}")


def request(schema: str, earlier: tuple[str, str] | None, question: str, notes: Sequence[str] = ()) -> list[Message]:
    """`earlier` is the last question and its query, which this one may build on."""
    asked = "\n".join([f"Q: {question}", *(f"-- {note}" for note in notes)])
    if earlier is None:
        return [*OPENING, Message("user", f"{schema}\n{asked}")]
    before = [Message("user", f"{schema}\nQ: {earlier[0]}"), Message("assistant", f"{earlier[1]};")]
    return [*OPENING, *before, Message("user", asked)]


def subject_of(text: str) -> tuple[list[Message], str]:
    """With its grammar. It is asked apart, since among queries such a model takes "Chart that" for another subject."""
    return [*taught(_SUBJECT_RULES, _SUBJECTS), Message("user", text)], f"root ::= {any_of((SAME, _NEW, OTHER))}"


def plainly(question: Question, others: Sequence[str]) -> Way:
    """One statement in the usual order, or one of the other words."""
    if not others:
        return Way(_held_to('" " rest ";"', question, filters=True), "SELECT")
    return Way(_held_to(f'"SELECT " rest ";" | {any_of(others)}', question, filters=True))


def rows_first(question: Question, source: str, certain: Sequence[str], *, may_narrow: bool, compares: bool) -> Way:
    """The rows, and then what to compute. Code begins it with the conditions of which it is certain.

    With a WHERE, such a model cannot set two groups of rows side by side, and with FILTER it makes up conditions.
    """
    more = f'(" {"AND" if certain else "WHERE"} " text)? ' * may_narrow
    begun = f"FROM {source} WHERE {' AND '.join(certain)}" if certain else f"FROM {source}"
    return Way(_held_to(f'{more}" SELECT " rest ";"', question, filters=compares), begun)


def _held_to(root: str, question: Question, *, filters: bool) -> str:
    columns = [column.short for table in question.tables for column in table.shown(question.text)]
    return grammar(root, ["t", *(table.short for table in question.tables)], columns, filters=filters)


def query_in(reply: str) -> str:
    """With its clauses in the usual order. A server that takes no grammar may put words or a fence round it."""
    found = re.search(r"\b(?:SELECT|FROM|WITH)\b(?:'[^']*'|(?!```)[^;])*", reply)
    sql = re.sub(r"\s*\n\s*", " ", found[0]).strip() if found else ""
    head, selects, tail = sql.partition(" SELECT ")
    before, after = clauses(head), clauses(f"SELECT {tail}")
    if (
        selects
        and not clauses(sql)
        and "FROM" in before
        and after
        and before["FROM"] == after.get("FROM", before["FROM"])
    ):
        # Having begun with FROM, it may name the table again, or add a condition.
        both = [f"({part['WHERE']})" for part in (before, after) if "WHERE" in part]
        return statement(before | after | ({"WHERE": " AND ".join(both)} if both else {}))
    return statement({"SELECT": "*"} | parts) if (parts := clauses(sql)) else sql
