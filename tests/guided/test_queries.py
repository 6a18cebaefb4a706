"""Questions about tables. The scripted model stands for a small one, slips and all."""

import asyncio
from pathlib import Path

import pytest
from support.scripted import call, text_of
from support.table_files import zipped

from skillseam import ModelTraits
from skillseam.guided import own_steps
from skillseam.guided.tables import asking, reading, sql
from skillseam.guided.tables.querying import agree
from skillseam.guided.tables.question import Question
from skillseam.guided.tables.schema import Column, Table, is_named
from skillseam.guided.tables.slips import slips_in
from skillseam.guided.wording import saying
from skillseam.system.tasks import stop
from skillseam.tools.tables.service import TableToolService

SALES = "城市,销售额\n北京,120\n上海,345\n北京,50\n"
TICKETS = "Queue,Owner,Hours to fix\nBilling,Bo,3\nBilling,Al,50\nLogin,Bo,60\nLogin,Al,2\nBilling,Bo,70\nLogin,Cy,2\n"
WORKBOOK = Path(__file__).parents[2] / "examples/sales.xlsx"


@pytest.fixture
def chat(bench):
    bench.model.model_traits = ModelTraits(small=True, context_tokens=8000)
    return bench.runtime().conversation()


def doubts(events):
    return [notice.error.code for notice in events.of("notice")]


async def test_two_queries_that_agree_give_the_figure_and_what_it_is(bench, chat):
    steps = "SELECT SUM(销售额) FROM t WHERE 城市 = '北京';", "FROM t WHERE 城市 IN ('北京') SELECT SUM(销售额);"
    events = await bench.turn(chat, "北京卖了多少？", *steps, attachments=[bench.file("a.csv", SALES)])
    first, second = bench.model.requests
    assert "城市 IN ('上海','北京')" in text_of(first) and "OVERVIEW" not in first.grammar
    assert text_of(second).endswith("Q: 北京卖了多少？\nBegin with: FROM t WHERE 城市 = '北京'")
    assert second.messages[:-1] == first.messages[:-1] and '" SELECT "' in second.grammar
    assert events[-1].text == "**170**\n\n计算方式（a.csv）：在城市为“北京”的行中，销售额的合计。"
    assert [use.tool_name for use in events.of("tool_use")] == ["skill_use", "table_query"] and not doubts(events)

    steps = ["SELECT 城市, SUM(销售额) FROM t GROUP BY 1;"] * 2
    events = await bench.turn(chat, "画个柱状图", "NEW", *steps)
    asked = text_of(bench.model.requests[1])
    assert steps[0] not in asked and "WHERE 城市 = '北京';" in asked
    assert "| 上海 | 345 |" in events[-1].text and events.results[0].artifacts[0].name == "a-bar.svg"


async def test_a_service_that_can_go_on_with_a_reply_is_given_its_start(bench, chat):
    bench.model.continues_replies = True
    await bench.turn(
        chat, "北京卖了多少？", *["SELECT SUM(销售额) FROM t;"] * 2, attachments=[bench.file("a.csv", SALES)]
    )
    first, second = (request.messages for request in bench.model.requests)
    assert first[:-1] == second[:-1] and (second[-1].role, second[-1].text) == (
        "assistant",
        "FROM t WHERE 城市 = '北京'",
    )


async def test_a_condition_that_is_written_twice_and_then_disowned_is_a_second_reading(bench, chat):
    query, file = "SELECT COUNT(*) FROM t WHERE queue = 'Login';", bench.file("a.csv", TICKETS)
    events = await bench.turn(chat, "How many are there?", query, query, "NO", attachments=[file])
    first, second = events[-1].text.split("Second reading:")
    assert "**6**" in first and "**3**" in second and doubts(events) == ["answer_unsure"]
    query = "SELECT COUNT(*) FROM t WHERE queue = 'Billing';"
    events = await bench.turn(chat, "账单类的有几个？", query, query, "NO")
    first, second = events[-1].text.split("第二种理解：")
    assert "**3**" in first and "**6**" in second and doubts(events) == ["answer_unsure"]
    events = await bench.turn(chat, "账单类的有几个？", query, query, "YES")
    assert events[-1].text.startswith("**3**") and not doubts(events)


async def test_a_slip_is_mended_or_else_doubt_is_said(bench, chat):
    count, file = "SELECT COUNT(*) FROM t WHERE ", bench.file("a.csv", TICKETS)
    steps = count + "owner = 'Bo';", "FROM t WHERE queue = 'Billing' AND hours_to_fix > 8 SELECT COUNT(*);", "NO"
    events = await bench.turn(chat, "Billing tickets for Bo", *steps, attachments=[file])
    assert text_of(bench.model.requests[2]).endswith("only for rows where hours_to_fix > 8?")
    assert events[-1].text.startswith("**2**") and not doubts(events)

    events = await bench.turn(chat, "And for Al?", *[count + "owner = 'Al';"] * 2)
    assert events[-1].text.startswith("**1**") and "Queue is “Billing”" in events[-1].text and not doubts(events)

    events = await bench.turn(chat, "Which took more than two days?", *[count + "hours_to_fix > 2;"] * 2)
    assert "two days is 48 in hours_to_fix" in text_of(bench.model.requests[0])
    assert "in rows where Hours to fix is over 48" in events[-1].text

    events = await bench.turn(chat, "How many took 50 hours?", *["SELECT COUNT(*) FROM t;"] * 2)
    assert doubts(events) == ["answer_unsure"]
    assert events[-1].text.startswith("**I am not sure.** The question has the number 50, which the query does not")

    events = await bench.turn(
        chat, "How busy was Cy?", count + "owner = 'Cy';", "FROM t WHERE owner = 'Cy' SELECT SUM(hours_to_fix);"
    )
    first, second = events[-1].text.split("Second reading:")
    assert "**1**" in first and "**2**" in second and doubts(events) == ["answer_unsure"]

    events = await bench.turn(chat, "How busy was Cy?", count + "owner = 'Cy';", "FROM t SELECT x;")
    assert "No second query confirms" in events[-1].text and "**1**" in events[-1].text

    steps = count + "hours_to_fix = 50;", "FROM t SELECT COUNT(*);"
    events = await bench.turn(chat, "How many took 50 hours?", *steps)
    assert "No second query confirms" in events[-1].text and "**6**" not in events[-1].text

    events = await bench.turn(chat, "How busy was Cy?", *["SELECT nonsense FROM t;"] * 2)
    assert "No query could be written" in events[-1].text and not events.of("tool_use")


async def test_money_is_price_times_quantity_and_a_tie_is_shown(bench, chat):
    file = bench.file("a.csv", "Client,Qty,Unit price\nA*b*,2,5\nCole,1,10\nDunn,1,3\n")
    steps = ["SELECT client FROM t GROUP BY client ORDER BY SUM(amount) DESC LIMIT 1;"] * 2
    answer = (await bench.turn(chat, "Who owes most?", *steps, attachments=[file]))[-1].text
    assert r"| A\*b\* | 10 |" in answer and "| Cole | 10 |" in answer and "Dunn" not in answer
    assert "the total of (Qty × Unit price) for each Client" in answer


async def test_a_month_has_its_name_a_share_its_sign_and_a_winner_is_remembered(bench, chat):
    file = bench.file("a.csv", "Day,Sales\n2025-01-05,30\n2025-03-02,20\n2025-03-09,25\n2025-04-01,25\n")
    steps = ["SELECT day FROM t ORDER BY sales DESC LIMIT 1;"] * 2
    answer = (await bench.turn(chat, "Which month was best?", *steps, attachments=[file]))[-1].text
    assert answer.startswith("- The month of Day: March\n- The total of Sales: 45\n")
    events = await bench.turn(chat, "How many sales were in that month?", *["SELECT COUNT(sales) FROM t;"] * 2)
    assert events[-1].text.startswith("**2**")
    events = await bench.turn(chat, "What share of sales came before March?", *["SELECT SUM(sales) FROM t;"] * 2)
    assert events[-1].text.startswith("**30%**") and "Day is before “2025-03-01”" in events[-1].text


async def test_code_words_an_overview_of_any_sheet_and_leaves_small_talk(bench, chat):
    events = await bench.turn(chat, "Analyse this workbook", "OVERVIEW", attachments=[WORKBOOK])
    assert len(bench.model.requests) == 1 and "Total Revenue: " in events[-1].text and "highest is" in events[-1].text
    events = await bench.turn(chat, "分析第 2 个 sheet", "OVERVIEW")
    assert "Target 合计：165,000" in events[-1].text
    assert "Revenue" not in bench.model.requests[0].messages[-1].text
    assert (await bench.turn(chat, "Thanks!", "OTHER", "Gladly."))[-1].text == "Gladly."


async def test_unlike_figures_are_given_apart_and_their_sum_is_doubted(bench, chat):
    text = "部门,口径,金额\n甲,实际,120\n甲,预算,150\n乙,实际,95\n乙,预算,70\n"
    files = [bench.file("a.zip", zipped({"a.csv": text})), bench.file("b.zip", zipped({"b.md": "Notes"}))]
    answer = (await bench.turn(chat, "帮我分析下", "OVERVIEW", attachments=files))[-1].text
    assert "215" in answer and "220" in answer and "435" not in answer and "不能相加" in answer
    events = await bench.turn(chat, "总金额是多少？", *["SELECT SUM(金额) FROM t;"] * 2)
    assert events[-1].text.startswith("**我不确定。**") and events[-1].text.count("口径") == 1
    assert len(bench.model.requests) == 2 and "实际" in events[-1].text


def question(text):
    def column(name, kind, *values):
        named = [value for value in values if kind == "text" and is_named(value, text)]
        return Column(name, name, {"type": kind} | ({} if values else {"sum": 1}), list(values), named)

    columns = [column("city", "text", "Leeds", "York"), column("team", "text", "Red", "Blue", "Green")]
    columns += [column("sold", "date", "2025-01-01", "2025-12-01"), column("kg", "number"), column("cost", "number")]
    columns += [column("qty", "integer")]
    return Question(text, [Table("a.csv", "a", 1, 90, columns)])


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        ("Red orders", "count(*) FROM t", "count(*) FROM t WHERE team = 'Red'"),
        ("红队", "count(*) FROM t WHERE team = '红'", "count(*) FROM t WHERE team = 'Red'"),
        ("Costs over 1.5万", "count(*) FROM t", "count(*) FROM t WHERE cost > 15000"),
        ("All the orders", "count(*) FROM t WHERE cost > 100", "count(*) FROM t"),
        ("Orders in March", "count(*) FROM t", "count(*) FROM t WHERE sold BETWEEN '2025-03-01' AND '2025-03-31'"),
        ("平均 cost", "sum(cost) FROM t", "avg(cost) FROM t"),
        ("Total cost", "avg(cost) FROM t", "sum(cost) FROM t"),
        ("Red's share", "count(*) FROM t WHERE team = 'Red'", "avg((team = 'Red')::INT) FROM t"),
        ("The difference in cost", "max(cost), min(cost) FROM t", "max(cost) - min(cost) FROM t"),
        ("The cost in Q2", "sum(cost) FROM t", "sum(cost) FROM t WHERE quarter(sold) = 2"),
        ("Cost by team", "sum(cost) FROM t", "team, sum(cost) FROM t GROUP BY 1"),
        ("All the kg", "sum(cost) FROM t", "sum(kg) FROM t"),
        ("哪队最多", "team, max(kg) FROM t GROUP BY 1", "team, sum(kg) FROM t GROUP BY 1 ORDER BY 2 DESC"),
    ],
)
def test_each_known_slip_is_caught_and_its_mended_query_passes(text, wrong, right):
    assert slips_in(sql.tree_of(f"SELECT {wrong}"), question(text))
    assert slips_in(sql.tree_of(f"SELECT {right}"), question(text)) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The cost across all teams", "sum(cost) FROM t"),
        ("How many were Red?", "count(*) FROM t WHERE team = 'Red'"),
        ("How many kg did it cost us?", "sum(kg) FROM t"),
        ("The highest cost of each team", "team, max(cost) FROM t GROUP BY 1"),
    ],
)
def test_a_word_in_passing_is_no_slip(text, query):
    assert slips_in(sql.tree_of(f"SELECT {query}"), question(text)) == []


async def test_a_part_of_a_name_finds_it(bench, chat):
    file = bench.file("a.csv", "Client,Due\nAlder Ltd,7\n" + "".join(f"Shop {n}x Ltd,{n}\n" for n in range(50)))
    steps = ["SELECT SUM(due) FROM t WHERE client = 'Alder';"] * 2
    answer = (await bench.turn(chat, "What is due from Alder?", *steps, attachments=[file]))[-1].text
    assert answer.startswith("**7**") and "Client matches “%Alder%”" in answer


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (
            "count(DISTINCT a) FROM t WHERE b = 1 AND (c < 2 OR d IS NULL)",
            "the number of different values of a, in rows where b is 1 and (c is under 2 or d is empty)",
        ),
        (
            "a, avg(b) AS total FROM t GROUP BY 1 HAVING count(*) >= 3 ORDER BY total LIMIT 2",
            "the average of b for each a, in all rows; only where the number of rows is at least 3; "
            "lowest first by the average of b; the first 2",
        ),
        (
            "sum(a) FILTER (month(d) = 3) - sum(a) FROM t",
            "the total of a (where the month of d is 3) − the total of a, in all rows",
        ),
        ("sum(a) OVER () FROM t", None),
        ("a FROM t JOIN u USING (a)", None),
    ],
)
def test_a_query_is_worded_whole_or_not_at_all(query, words):
    assert (found := reading.computed(f"SELECT {query}")) == words
    assert found is None or "the " not in saying("多少")(found)


def test_a_reply_gives_one_statement_in_the_usual_order():
    assert (
        asking.query_in("Here:\n```sql\nFROM t WHERE a = 'x;FROM'\nSELECT b\n```")
        == "SELECT b FROM t WHERE a = 'x;FROM'"
    )
    assert asking.query_in("FROM t SELECT a FROM t ORDER BY 1;") == "SELECT a FROM t ORDER BY 1"
    assert asking.query_in("FROM t ORDER BY a LIMIT 1;") == "SELECT * FROM t ORDER BY a LIMIT 1"
    assert asking.query_in("FROM t WHERE a OR b SELECT c WHERE d;") == "SELECT c FROM t WHERE (a OR b) AND (d)"
    assert sql.tree_of("SELECT 1; SELECT 2") is sql.tree_of("DROP TABLE t") is None
    names = {"month": '"Month"', "a": '"A b"'}
    assert (
        sql.renamed("month(a), month, 'a', EXTRACT(month FROM a)", names)
        == """month("A b"), "Month", 'a', EXTRACT(month FROM "A b")"""
    )


def test_results_agree_in_any_order_and_with_more_columns():
    assert agree([["a", 1], ["b", 2.0]], [[2, "b", 7], [1, "a", 7]])
    assert not agree([["a", 1], ["b", 2]], [["a", 2], ["b", 1]]) and not agree([[1]], [[1], [1]])
    assert not agree([[1], [1]], [[1], [2]])


async def test_another_models_failed_query_is_not_built_on(bench):
    chat, file = bench.runtime().conversation(), bench.file("a.csv", TICKETS)
    await bench.turn(chat, "Count them.", call("table_query", sql="SELECT 1"), "I could not.", attachments=[file])
    bench.model.model_traits = ModelTraits(small=True, context_tokens=8000)
    events = await bench.turn(bench.runtime().conversation(chat.id), "Rows?", *["SELECT COUNT(*) FROM t;"] * 2)
    assert events[-1].text.startswith("**6**")


async def test_an_attached_table_is_read_ahead_as_its_question_will_begin(bench):
    bench.model.model_traits, read = ModelTraits(small=True, context_tokens=8000), []
    bench.model.warm = lambda model, openings: read.extend(openings)
    runtime, file = bench.runtime(), bench.file("a.csv", TICKETS)
    await runtime.turns.warm((chat := runtime.conversation()).spec, file)
    await bench.turn(chat, "How many are Bo's?", *["SELECT COUNT(*) FROM t;"] * 2, attachments=[file])
    *opening, asked = bench.model.requests[0].messages
    assert read[-1][:-1] == opening and asked.text.startswith(read[-1][-1].text + "How many")


async def test_reading_ahead_takes_one_reader_and_gives_up_on_a_slow_file(bench, monkeypatch):
    bench.model.model_traits, warmed, opened = ModelTraits(small=True, context_tokens=8000), [], asyncio.Queue()
    bench.model.warm = lambda model, openings: warmed.append(len(openings))

    async def endless(service, source):
        opened.put_nowait(source.name)
        await asyncio.Event().wait()

    monkeypatch.setattr(TableToolService, "profile", endless)
    runtime, file = bench.runtime(), bench.file("a.csv", TICKETS)
    first = asyncio.create_task(runtime.turns.warm(spec := runtime.conversation().spec, file))
    await opened.get()
    await runtime.turns.warm(spec, file)
    assert opened.empty() and warmed == [2]
    await stop([first])
    monkeypatch.setattr(own_steps, "AHEAD_SECONDS", 0.01)
    await runtime.turns.warm(spec, file)
    assert warmed == [2, 2] and not own_steps._opening_ahead.locked()


async def test_a_figure_from_two_tables_takes_each_part_from_its_own(bench, chat):
    files = [
        bench.file("a.csv", "Team,Spent\nRed,5\nRed,7\nBlue,1\n"),
        bench.file("b.csv", "Team,Budget\nRed,20\nBlue,9\n"),
    ]
    steps = ["SELECT SUM(budget) - SUM(spent) FROM t WHERE team = 'Red';"] * 2
    events = await bench.turn(chat, "What is left of Red's budget after what it spent?", *steps, attachments=files)
    assert events[-1].text.startswith("**8**") and not doubts(events)


async def test_finding_nothing_is_never_sure_and_a_split_or_a_period_is_no_overview(bench, chat):
    steps = *["SELECT owner FROM t WHERE hours_to_fix < 0;"] * 2, "YES"
    events = await bench.turn(chat, "Who missed the target?", *steps, attachments=[bench.file("a.csv", TICKETS)])
    assert "may have been misread" in events[-1].text and doubts(events) == ["answer_unsure"]
    await bench.turn(chat, "Overall by queue", *["SELECT queue, COUNT(*) FROM t GROUP BY 1;"] * 2)
    assert "OVERVIEW" not in bench.model.requests[0].grammar
    file = bench.file("b.csv", "Day,Sales\n2025-01-05,30\n2025-03-02,20\n")
    await bench.turn(chat, "Sales in March", *["SELECT SUM(sales) FROM t;"] * 2, attachments=[file])
    assert "OVERVIEW" not in bench.model.requests[0].grammar


async def test_a_result_is_saved_when_it_is_asked_for_as_a_file(bench, chat):
    steps, file = ["SELECT queue, COUNT(*) FROM t GROUP BY 1;"] * 2, bench.file("a.csv", TICKETS)
    events = await bench.turn(chat, "tickets by queue, as a new workbook", *steps, attachments=[file])
    assert "Saved as result.xlsx." in events[-1].text


@pytest.mark.parametrize("second", ["FROM t SELECT SUM(hours_to_fix);", "FROM t SELECT nonsense;"])
async def test_a_query_with_and_without_an_idle_condition_does_not_confirm_itself(bench, chat, second):
    steps = "SELECT COUNT(*) FROM t WHERE hours_to_fix > 1;", second, "NO"
    events = await bench.turn(chat, "一共多少？", *steps, attachments=[bench.file("a.csv", TICKETS)])
    assert "**6**" in events[-1].text and doubts(events) == ["answer_unsure"]


@pytest.mark.parametrize(
    ("name", "short"), [("Show", "show_"), ("Full", "full_"), ("Order", "order_"), ('a"b\\c', "a_b_c"), ("😀", "c")]
)
async def test_a_column_of_any_name_can_be_asked_about(bench, chat, name, short):
    header = name.replace('"', '""')
    file = bench.file("a.csv", f"\"{header}\",Pay\nO'Brien,3\nAl,5\nO'Brien,7\nAl,1\n")
    steps = [f"SELECT SUM(pay) FROM t WHERE {short} = 'O''Brien';"] * 2
    events = await bench.turn(chat, "Total pay of O'Brien?", *steps, attachments=[file])
    assert f'column ::= "{short}" | "pay"' in bench.model.requests[0].grammar
    assert events[-1].text.startswith("**10**") and not doubts(events)


@pytest.mark.parametrize("text", ["What is the plot of Hamlet?", "Write a poem and save it as poem.txt"])
async def test_a_word_for_a_chart_or_a_file_does_not_make_a_message_a_question_about_the_table(bench, chat, text):
    await bench.turn(
        chat, "How many are Bo's?", *["SELECT COUNT(*) FROM t;"] * 2, attachments=[bench.file("a.csv", TICKETS)]
    )
    events = await bench.turn(chat, text, "OTHER", "Here it is.")
    assert '"OTHER"' in bench.model.requests[0].grammar and events[-1].text == "Here it is."


@pytest.mark.parametrize(("second", "is_sure"), [("SUM(销售额)", True), ("MAX(销售额) + 1", False)])
async def test_saving_it_saves_the_last_result_and_is_as_sure_as_that_was(bench, chat, second, is_sure):
    steps = [f"SELECT 城市, {figure} FROM t GROUP BY 1;" for figure in ("SUM(销售额)", second)]
    first = await bench.turn(chat, "各城市的销售额", *steps, attachments=[bench.file("a.csv", SALES)])
    events = await bench.turn(chat, "Save it as sums.csv", "SAME")
    saved = Path(events.results[0].artifacts[0].path).read_text(encoding="utf-8-sig")
    assert sorted(saved.splitlines()[1:]) == ["上海,345", "北京,170"]
    assert (not doubts(first), not doubts(events)) == (is_sure, is_sure)
