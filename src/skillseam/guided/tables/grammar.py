"""The SQL that a small model may write. Left free, it makes up columns, and loses itself in aliases and unions."""

from collections.abc import Iterable

_WORDS = "AND OR NOT IN IS NULL LIKE ILIKE BETWEEN TRUE FALSE DISTINCT CASE WHEN THEN ELSE END CURRENT_DATE"
_FUNCTIONS = """sum avg median min max count stddev abs round coalesce lower length year quarter month week day hour
    dayname date_trunc date_diff strftime"""
_RULES = r"""
rest ::= list (" FROM " source)? (" WHERE " text)? (" GROUP BY " list)? (" HAVING " text)? order? limit?
source ::= table (" JOIN " table " ON " text)? | "(SELECT " rest ")"
order ::= " ORDER BY " list (" ASC" | " DESC")?
limit ::= " LIMIT " [0-9]+ (" OFFSET " [0-9]+)?
list ::= text ("," text)*
text ::= ([ 0-9.*/+<>=!%-] | "'" [^'\n]* "'" | (table ".")? column | word | function? "(" list ")" | special)+
special ::= "(SELECT " rest ")" | "CAST(" text " AS " [A-Z]+ ")" | "OVER (" ("PARTITION BY " text)? order? ")"
"""


def grammar(root: str, tables: Iterable[str], columns: Iterable[str], *, filters: bool) -> str:
    """`root` may use `rest`, which is all that follows SELECT, and `text`, which is any expression."""
    choices = {
        "table": tables,
        "column": columns,
        "word": [*_WORDS.split(), *["FILTER"] * filters],
        "function": [*_FUNCTIONS.split(), *_FUNCTIONS.upper().split()],
    }
    rules = (f"{name} ::= {any_of(words)}" for name, words in choices.items())
    return f"root ::= {root}{_RULES}" + "\n".join(rules)


def any_of(words: Iterable[str]) -> str:
    return " | ".join(f'"{word}"' for word in dict.fromkeys(words))
