"""What code makes of a small model's query, given the question."""

import pytest

from skillseam.guided.tables.conditions import unasked
from skillseam.guided.tables.draft import Draft
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import Column, Table, is_named, meant
from skillseam.guided.tables.trying import mended


def question(text, earlier="", before=(), years=("2025", "2025")):
    def column(name, kind, *values, **facts):
        named = [value for value in values if kind == "text" and is_named(value, text)]
        return Column(name, name, {"type": kind} | facts, list(values), named)

    columns = [
        column("sold", "date", f"{years[0]}-01-01", f"{years[1]}-12-01"),
        column("city", "text", "Leeds", "York", "Bath"),
        column("team", "text", "Red", "Blue", "Green"),
        column("品类", "text", "红茶", "绿茶", "已退回"),
        column("paid", "text", "no", "yes"),
        column("buyer", "text"),
        column("hours", "integer", sum=1),
        column("qty", "integer", sum=1),
        column("price", "number"),
        Column("amount", "amount", {"type": "number"}, formula='("qty" * "price")'),
    ]
    return Question(text, [Table("a.csv", "a", 1, 90, columns)], earlier, before)


async def mend(asked, query, is_meant=False):
    async def verdict(condition):
        return is_meant

    return (await mended(f"SELECT {query}", asked, verdict)).removeprefix("SELECT ")


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("in March", "month(sold) = 3"),
        ("May I see sales for may?", "month(sold) = 5"),
        ("in Q3", "month(sold) BETWEEN 7 AND 9"),
        ("in the second quarter of 2024", "sold BETWEEN '2024-04-01' AND '2024-06-30'"),
        ("in the second half of the year", "month(sold) BETWEEN 7 AND 12"),
        ("in the first three months", "month(sold) BETWEEN 1 AND 3"),
        ("from March to May", "month(sold) BETWEEN 3 AND 5"),
        ("in March and May", "(month(sold) = 3 OR month(sold) = 5)"),
        ("between 10 March and 20 May", "sold BETWEEN '2025-03-10' AND '2025-05-20'"),
        ("between 1 and 15 March 2025", "sold BETWEEN '2025-03-01' AND '2025-03-15'"),
        ("from March 1 to March 15, 2025", "sold BETWEEN '2025-03-01' AND '2025-03-15'"),
        ("from 2025-02-03 through 2025-02-10", "sold BETWEEN '2025-02-03' AND '2025-02-10'"),
        ("on June 3rd", "sold = '2025-06-03'"),
        ("after June", "sold > '2025-06-30'"),
        ("on or after 1 July", "sold >= '2025-07-01'"),
        ("before 2025", "year(sold) < 2025"),
        ("after March but before June", "(sold > '2025-03-31' AND sold < '2025-06-01')"),
        ("十一月份", "month(sold) = 11"),
        ("2024年2月", "sold BETWEEN '2024-02-01' AND '2024-02-29'"),
        ("3到5月", "month(sold) BETWEEN 3 AND 5"),
        ("3月1日到15日", "sold BETWEEN '2025-03-01' AND '2025-03-15'"),
        ("第二季度", "month(sold) BETWEEN 4 AND 6"),
        ("上半年", "month(sold) BETWEEN 1 AND 6"),
        ("7月1日（含）以后", "sold >= '2025-07-01'"),
        ("6月底之前", "sold <= '2025-06-30'"),
    ],
)
async def test_code_writes_the_period_that_a_question_names(text, condition):
    assert await mend(question(text), "COUNT(*) FROM t WHERE month(sold) = 1") == f"COUNT(*) FROM t WHERE {condition}"


@pytest.mark.parametrize("text", ["the first week of March", "3月上旬", "last month", "on 3 March"])
async def test_a_period_that_code_cannot_read_is_left_to_the_model(text):
    query = "COUNT(*) FROM t WHERE sold BETWEEN '2025-03-01' AND '2025-03-07'"
    assert await mend(question(text, years=("2024", "2025")), query) == query


@pytest.mark.parametrize(
    ("text", "written", "wanted"),
    [
        ("Red orders in York", "team = 'red'", "team = 'Red' AND city = 'York'"),
        ("Red orders", "city = 'Red'", "team = 'Red'"),
        ("Red orders", "team = 'Red' AND paid = 'yes' AND hours > 8 AND year(sold) = 2025", "team = 'Red'"),
        ("York and Bath together", "city = 'York' AND city = 'Bath'", "city IN ('York', 'Bath')"),
        ("All but those not in York or Bath", "city = 'York'", "city NOT IN ('York', 'Bath')"),
        ("除了红茶", "品类 = '红茶'", "品类 <> '红茶'"),
        ("有没有红茶", "品类 = '红茶'", "品类 = '红茶'"),
        ("退回的", "品类 = '退回'", "品类 = '已退回'"),
        ("Unpaid ones", "paid = 'no'", "paid = 'no'"),
        ("With 10 hours or more", "hours > 10", "hours >= 10"),
        ("No more than 1,000 hours", "hours > 1000", "hours <= 1000"),
        ("More than two days", "hours >= 2", "hours > 48"),
        ("不到5小时", "hours <= 5", "hours < 5"),
    ],
)
async def test_the_conditions_become_the_questions_own(text, written, wanted):
    assert await mend(question(text), f"COUNT(*) FROM t WHERE {written}") == f"COUNT(*) FROM t WHERE {wanted}"


async def test_a_condition_in_other_words_stays_if_the_model_holds_to_it():
    asked, query = question("约克有几单"), "COUNT(*) FROM t WHERE city = 'York'"
    assert unasked(Draft.of(f"SELECT {query}"), asked) == ["city = 'York'"]
    assert await mend(asked, query, is_meant=True) == query


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("And in York?", "city = 'York' AND month(sold) = 3"),
        ("那四月呢？", "month(sold) = 4 AND city = 'Bath'"),
        ("How many of those were Red?", "team = 'Red' AND month(sold) = 3 AND city = 'Bath'"),
        ("And York overall?", "city = 'York'"),
        ("How many orders has York?", "city = 'York'"),
    ],
)
async def test_a_follow_up_keeps_the_conditions_that_it_does_not_change(text, wanted):
    asked = question(text, "Bath in March?", ["month(sold) = 3", "city = 'Bath'"])
    assert await mend(asked, "COUNT(*) FROM t") == f"COUNT(*) FROM t WHERE {wanted}"


BY_CITY = "city, SUM(qty) FROM t GROUP BY city ORDER BY SUM(qty)"


@pytest.mark.parametrize(
    ("text", "written", "wanted"),
    [
        ("Which city sold most?", "city FROM t ORDER BY qty DESC LIMIT 1", f"{BY_CITY} DESC LIMIT 1"),
        ("Which city sold most?", "MAX(qty) FROM t", f"{BY_CITY} DESC LIMIT 1"),
        ("Which city sold least?", "SUM(qty) FROM t GROUP BY city ORDER BY 1 DESC LIMIT 1", f"{BY_CITY} LIMIT 1"),
        ("The top three cities", "city, SUM(qty) AS n FROM t GROUP BY 1 ORDER BY n DESC", f"{BY_CITY} DESC LIMIT 3"),
        ("Which city is second best?", f"{BY_CITY} DESC LIMIT 2", f"{BY_CITY} DESC LIMIT 1 OFFSET 1"),
        (
            "哪个月卖得最多",
            "sold FROM t WHERE qty = (SELECT MAX(qty) FROM t)",
            "month(sold), SUM(qty) FROM t GROUP BY month(sold) ORDER BY SUM(qty) DESC LIMIT 1",
        ),
        (
            "Which buyer placed the largest order?",
            "MAX(amount) FROM t",
            "buyer, sold, city, team, 品类, paid, amount FROM t ORDER BY amount DESC LIMIT 1",
        ),
        ("How many in all?", "COUNT(*) FILTER (month(sold) = 1) FROM t", "COUNT(*) FROM t"),
        (
            "What percentage of unpaid orders are from York?",
            "100 * COUNT(*) FILTER (city = 'York' AND paid = 'no') / COUNT(*) FROM t",
            "100 * COUNT(*) FILTER (city = 'York') / COUNT(*) FROM t WHERE paid = 'no'",
        ),
        (
            "Compare March and April",
            "SUM(qty) FROM t WHERE month(sold) IN (3, 4)",
            "SUM(qty) FILTER (month(sold) = 3), SUM(qty) FILTER (month(sold) = 4) FROM t "
            "WHERE (month(sold) = 3 OR month(sold) = 4)",
        ),
        ("All the hours", "SUM(hours)", "SUM(hours) FROM t"),
        ("Average hours by team", "SUM(hours) FROM t", "team, AVG(hours) FROM t GROUP BY team"),
        ("平均每月卖多少", "AVG(qty) FROM t", "SUM(qty) / COUNT(DISTINCT date_trunc('month', sold)) FROM t"),
        ("How many cities?", "COUNT(*) FROM t", "COUNT(DISTINCT city) FROM t"),
        ("How many Reds were sold?", "COUNT(*) FROM t", "SUM(qty) FROM t WHERE team = 'Red'"),
        ("How many Red orders?", "SUM(qty) FROM t", "COUNT(*) FROM t WHERE team = 'Red'"),
        ("卖了多少台", "COUNT(qty) FROM t", "SUM(qty) FROM t"),
        (
            "Which city is busier, York or Bath, and by how much?",
            f"{BY_CITY} DESC LIMIT 1",
            "SUM(qty) FILTER (city = 'York'), SUM(qty) FILTER (city = 'Bath'), "
            "SUM(qty) FILTER (city = 'York') - SUM(qty) FILTER (city = 'Bath') FROM t",
        ),
        ("Which city sold most?", "SUM(qty), city FROM t GROUP BY 2 ORDER BY 2 DESC", f"{BY_CITY} DESC LIMIT 1"),
        (
            "The payment rate",
            "COUNT(*) FILTER (paid = 'yes') / COUNT(*) FROM t",
            "100 * COUNT(*) FILTER (paid = 'yes') / COUNT(*) FROM t",
        ),
        (
            "The total of the 5 largest",
            "SUM(qty) FROM t ORDER BY qty DESC LIMIT 5",
            "SUM(qty) FROM (SELECT * FROM t ORDER BY qty DESC LIMIT 5)",
        ),
        ("What is left over?", "MAX(qty - hours) FROM t", "SUM(qty - hours) FROM t"),
        ("York's hours", "hours FROM t", "SUM(hours) FROM t WHERE city = 'York'"),
        ("The revenue", "SUM(qty) * SUM(price) FROM t", "SUM(amount) FROM t"),
        ("Red ones", "COUNT(team = 'Red') FROM t", "COUNT(*) FILTER (team = 'Red') FROM t"),
        (
            "Compare York and Bath",
            "SUM(qty) FROM t",
            "city, SUM(qty) FROM t WHERE city IN ('York', 'Bath') GROUP BY city",
        ),
        (
            "How many more Red did York sell than Bath?",
            "SUM(qty) FROM t WHERE city = 'York'",
            "SUM(qty) FILTER (city = 'York') - SUM(qty) FILTER (city = 'Bath') FROM t WHERE team = 'Red'",
        ),
        (
            "The change from April to May",
            "SUM(qty) FROM t",
            "SUM(qty) FILTER (month(sold) = 5) - SUM(qty) FILTER (month(sold) = 4) FROM t",
        ),
        (
            "What share of York's orders is Red?",
            "COUNT(*) FILTER (team = 'Red' AND city = 'York') / COUNT(*) FROM t",
            "100 * COUNT(*) FILTER (team = 'Red') / COUNT(*) FROM t WHERE city = 'York'",
        ),
        (
            "红茶占三月的比例",
            "SUM(qty) / (SELECT SUM(qty) FROM t) FROM t WHERE 品类 = '红茶'",
            "100 * SUM(qty) FILTER (品类 = '红茶') / SUM(qty) FROM t WHERE month(sold) = 3",
        ),
    ],
)
async def test_the_query_computes_what_is_asked_for(text, written, wanted):
    assert await mend(question(text), written) == wanted


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The highest qty of each team", "team, MAX(qty) FROM t GROUP BY 1"),
        ("How many units were in the orders?", "SUM(qty) FROM t"),
        ("York to Bath", "SUM(qty) FILTER (city = 'York') / SUM(qty) FILTER (city = 'Bath') FROM t"),
        ("List York's hours", "hours FROM t WHERE city = 'York'"),
        ("What is the highest qty?", "MAX(qty) FROM t"),
        ("Which city has the highest price?", "city, price FROM t ORDER BY price DESC LIMIT 1"),
        ("How many are above average?", "COUNT(*) FROM t WHERE qty > (SELECT AVG(qty) FROM t)"),
        ("Which teams sold over 50?", "team FROM t GROUP BY team HAVING SUM(qty) > 50"),
        ("From 5 to 9 hours", "COUNT(*) FROM t WHERE hours BETWEEN 5 AND 9"),
        ("York, or else Red", "COUNT(*) FROM t WHERE city = 'York' OR team = 'Red'"),
    ],
)
async def test_a_right_query_is_left_as_it_is(text, query):
    assert await mend(question(text), query) == query


@pytest.mark.parametrize(
    ("text", "last", "sheets"),
    [
        ("Which product is returned most?", None, ["Returns"]),
        ("What was refunded?", "Orders", ["Returns"]),
        ("And on the other sheet?", "Orders", ["Returns"]),
        ("How many products?", None, ["Orders", "Returns"]),
        ("How many products?", "Returns", ["Returns"]),
    ],
)
def test_the_model_sees_the_sheets_that_a_question_may_mean(text, last, sheets):
    names = {"Orders": ["Product", "Units"], "Returns": ["Product", "Refund"]}
    tables = [
        Table("a.xlsx", sheet, place, 9, [Column(name, name.lower(), {"type": "text"}) for name in columns])
        for place, (sheet, columns) in enumerate(names.items(), 1)
    ]
    assert [table.sheet for table in meant(tables, text, last and ("a.xlsx", last))] == sheets
