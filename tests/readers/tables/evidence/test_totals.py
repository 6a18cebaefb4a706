"""A total is given on evidence alone. The tables are in the two text files beside this one."""

import random
import re
from pathlib import Path

import pytest

from skillseam.readers.tables import jobs
from skillseam.readers.tables.model import Source

SCENARIOS = "Team,Scenario,Amount\nWeb,Actual,1200\nWeb,Budget,1500\nShop,Actual,900\nShop,Budget,700\n"


def tables(name):
    text = (Path(__file__).parent / name).read_text(encoding="utf-8")
    found = re.findall(r"^== (\S+): ?(.*)\n((?:.+\n)+)", text, re.M)
    return [pytest.param(file, set(filter(None, sums.split(", "))), rows, id=file) for file, sums, rows in found]


def summed(report):
    return {column["name"] for column in report.data["sheets"][0]["columns"] if "sum" in column}


@pytest.mark.parametrize(("name", "expected", "text"), tables("adding_up.txt") + tables("not_adding_up.txt"))
def test_only_what_adds_up_has_a_sum(files, name, expected, text):
    report = files.profile(files.write(text, name))
    assert summed(report) == expected, report.data["warnings"]
    assert set(re.findall(r"^Total (.+): [^ ]+\.$", report.digest, re.M)) <= expected


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        (SCENARIOS, 'Amount, each apart: "Actual" 2,100, "Budget" 2,200.'),
        ("Month,Shop,Stock\n2024-01,a,5\n2024-01,b,7\n2024-02,a,4\n2024-02,b,9\n", '"2024-01" 12, "2024-02" 13.'),
        ("Item,Amount\na,$10\nb,€20\nc,$5\n", '"$" 15, "€" 20.'),
        ("Item,Amount\nStaff,520\nof which pensions,61\nRent,184\n", '"(other rows)" 704'),
        ("Order,Order total,Amount\nA,50,20\nA,50,30\nB,95,95\n", "comes to 145 if counted once"),
        ("Date,Amount\n2024-03-01,300\n2024-03-02,-120\n", "net of 300 and -120."),
        ("Poste,Montant\nVentes,1824\nAchats,713\nReste,1111\n", "The rows:\n1: Poste | Montant\n2: Ventes | 1824"),
    ],
)
def test_what_is_given_in_place_of_a_total(files, text, fact):
    assert fact in files.profile(text).digest


@pytest.mark.parametrize(
    ("header", "labels", "across"),
    [
        ("Lipp,Revenue", ("kehtiv", "tühistatud", "kehtiv"), "Lipp"),
        ("Remark,Revenue", ("", "never came", ""), "Remark"),
        ("Category,Revenue", ("Stall", "Hall", "Raffle"), None),
        ("Region,Amount", ("North", "South", "East"), None),
        ("Status,Revenue", ("Paid", "Overdue", "Paid"), None),
    ],
)
def test_a_sum_across_groups_that_may_be_unlike_says_so_and_gives_each(files, header, labels, across):
    report = files.profile(book(header, labels))
    column = report.data["sheets"][0]["columns"][2]
    assert (column["sum"], column.get("across")) == (1781, across and [across])
    assert (f"Total {column['name']}: 1,781." in report.digest) == (not across)
    assert (f"all rows added together, whatever their {across}: 1,781." in report.digest) == bool(across)
    assert re.search(rf'"{labels[1]}"( with)? 562', report.digest)


def book(header, labels):
    """Six dated rows. Each label is the cells between a date and an amount."""
    amounts = (410, 295, 231, 388, 267, 190)
    rows = (f"2024-03-{n * n + 1:02},{labels[n % 3]},{amount}\n" for n, amount in enumerate(amounts))
    return f"Date,{header}\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("name", "header", "labels"),
    [
        ("club", "Category,Amount", ("Stall", "Hall", "Raffle")),
        ("club", "Category,Sum", ("Stall", "Hall", "Raffle")),
        ("scouts", "Type,Amount", ("Subs", "Camp", "Badges")),
        ("payments", "Type,Amount", ("Received", "Paid", "Paid")),
        ("wallet", "Paid in/out,Amount", ("Sent", "Received", "Received")),
        ("invoices", "Customer,Doc type,Total", ("a,INV", "b,PMT", "b,CN")),
        ("statement", "Supplier,Type,Amount", ("a,Bill", "b,Bill payment", "b,Bill payment")),
        ("taxi", "Entry type,Gross", ("Fare", "Fuel", "Toll")),
        ("garage", "Job no,Type,Amount", ("a,Labour", "b,Parts bought", "c,Parts bought")),
        ("city", "Revenue or Expense,Amount", ("R", "E", "E")),
        ("home", "Heading,Amount", ("Groceries", "Wages", "Fuel")),
        ("food_truck", "Category,Amount", ("Takings", "Gas", "Pitch")),
        ("家庭收支", "分类,金额", ("兼职", "宠物", "人情")),
        ("trust", "Heading,Amount", ("Support", "Program expense", "Admin expense")),
        ("小店", "类型,金额", ("卖货", "进货", "杂费")),
        ("发票", "发票类型,价税合计", ("销项", "进项", "进项")),
        ("资金明细", "交易类型,交易金额", ("转入", "转出", "手续费")),
        ("仓库", "类型,数量", ("采购入库", "生产领用", "生产领用")),
    ],
)
def test_what_may_go_both_ways_with_no_sign_is_given_by_group(files, name, header, labels):
    report = files.profile(files.write(book(header, labels), f"{name}.csv"))
    sheet = report.data["sheets"][0]
    assert (summed(report), sheet["columns"][-1]["onlyBy"]) == (set(), header.split(",")[-2:-1])
    assert dict(sheet["byCategory"][0]["values"])[labels[0].split(",")[-1]] == 798


@pytest.mark.parametrize(
    ("name", "header", "labels"),
    [
        ("Costs in March", "Category,Amount", ("Seeds", "Grants", "Wages")),
        ("rent_received", "Type,Amount", ("Flat", "Garage", "Shop")),
        ("home", "Category,Amount", ("Groceries", "Gym", "Fuel")),
        ("list", "Donor,Type,Amount", ("a,Once", "b,Monthly", "b,Once")),
        ("list", "Job no,Type,Amount", ("a,Install", "b,Survey", "c,Service")),
        ("list", "Type,Amount", ("Cash", "Cheque", "Bank transfer")),
        ("list", "支出类别,金额", ("机械", "利息", "其他")),
        ("expense_receipts", "Category,Amount", ("Phone", "Books", "Post")),
        ("clinic", "Visit type,Amount", ("New", "Review", "Review")),
        ("记账", "分类,金额", ("餐饮", "交通", "宠物")),
    ],
)
def test_what_is_shown_to_go_one_way_keeps_its_total(files, name, header, labels):
    assert (
        files.profile(files.write(book(header, labels), f"{name}.csv")).data["sheets"][0]["columns"][-1]["sum"] == 1781
    )


def test_the_files_own_totals_are_quoted_and_nothing_is_added_across_them(files):
    sheet = files.profile("Item,Amount\na,412\nb,228\nTotal assets,640\nc,183\nd,457\nTotal debts,640\n").data[
        "sheets"
    ][0]
    assert sheet["statedTotals"] == [
        {"row": 4, "label": "Total assets", "values": {"Amount": 640}},
        {"row": 7, "label": "Total debts", "values": {"Amount": 640}},
    ]
    assert sheet["columns"][1] == {"name": "Amount", "type": "integer", "onlyBy": [], "min": 183, "max": 457}
    assert (sheet["byCategory"], sheet["wholeSheet"][3]) == ([], "4: Total assets | 640")


def test_no_figure_by_group_is_given_while_something_else_is_counted_twice(files):
    text = SCENARIOS.replace("Web", "Overall") + "Bar,Actual,200\nBar,Budget,350\n"
    assert files.profile(text).data["sheets"][0]["byCategory"] == []


@pytest.mark.parametrize(
    "rows",
    [
        "Revenue,1000\nCost of sales,400\nGross profit,600\nRent,100\nNet income,500",
        "Ventas,52310\nCompras,20177\nMargen,32133\nAlquiler,1200",
        "Leeds,1200.5\nYork,3100\nHull,650.25\nFirm,4950.75",
        "Land,5001\na,1900\nb,1600\nc,1013\nd,470",
        "a,100\nb,250\nNorth,350\nc,400\nd,50\ne,200\nSouth,650",
        "North,4300.5\na,1200.5\nb,3100\nOnline,77\nSouth,1737\nc,650\nd,1087",
    ],
)
def test_a_line_that_holds_others_stays_and_leaves_no_total(files, rows):
    report = files.profile(f"Line,Amount\n{rows}\n")
    assert (report.data["sheets"][0]["rows"], summed(report)) == (rows.count("\n") + 1, set())


@pytest.mark.parametrize("most", [9, 999, 99_999])
def test_figures_at_random_keep_their_total(files, most):
    chance = random.Random(most)
    for count in (6, 40, 3000):
        rows = [["Shop", "Sales"], *([f"S{n}", chance.randint(1, most)] for n in range(count))]
        assert summed(files.profile(rows)) == {"Sales"}


@pytest.mark.parametrize(
    ("odd", "total"),
    [
        ([["Chain", "EUR", 100 * 2100 + 2100 * 2099 // 2]], None),
        ([["World", "EUR", 9_000_000]], None),
        ([["Last", "USD", 5]], None),
        ([[], ["Wer", "Was", "Wieviel"], ["a", "EUR", 5]], None),
        ([[], ["Customer", "Reason", "Refund"], ["a", "late", 5]], 100 * 2100 + 2100 * 2099 // 2),
    ],
)
def test_no_rule_stops_far_down(files, odd, total):
    rows = [["Shop", "Currency", "Sales"], *([f"S{n}", "EUR", 100 + n] for n in range(2100)), *odd]
    assert files.profile(rows).data["sheets"][0]["columns"][2].get("sum") == total


@pytest.mark.parametrize(("usual", "odd"), [("EUR", "USD"), ("支出", "收入"), ("Actual", "Budget")])
def test_one_unlike_row_is_found_where_no_sample_looks(files, usual, odd):
    rows = [[f"2024-03-{1 + n // 200:02}", odd if n == 2777 else usual, n * n % 997] for n in range(5000)]
    assert summed(files.profile([["Date", "X", "Amount"], *rows])) == set()


@pytest.mark.parametrize(
    ("sql", "warned"),
    [
        ("SELECT sum(Amount) FROM t", True),
        ("SELECT Team, avg(amount * 2) FROM t GROUP BY 1", True),
        ("SELECT sum(x) FROM (SELECT Scenario, Amount AS x FROM t)", True),
        ("SELECT sum(a.Amount) FROM t a JOIN t b ON a.Scenario = b.Scenario", True),
        ("SELECT sum(Amount) FROM t WHERE Scenario = 'Actual' OR Scenario = 'Budget'", True),
        ("SELECT sum(Amount) FROM t WHERE Scenario = 'Actual' OR Team = 'Web'", True),
        ("SELECT sum(Amount) FROM t WHERE Scenario = 'Actual' AND (Team = 'Web' OR Team = 'Shop')", False),
        ("SELECT Scenario, sum(Amount) FROM t GROUP BY ALL", False),
        ("SELECT sum(Amount) FROM t WHERE Scenario = 'Actual'", False),
        ("SELECT sum(Amount) FROM t WHERE Scenario IN ('Actual')", False),
        ("SELECT sum(Amount) FILTER (Scenario = 'Actual') FROM t", False),
        ("SELECT count(Amount), max(Amount) FROM t", False),
    ],
)
def test_a_query_that_adds_across_kinds_is_warned(shared_files, sql, warned):
    assert ("Scenario tells unlike figures apart" in shared_files.read(SCENARIOS, sql).warnings) == warned


def test_a_second_figure_with_no_total_of_its_own_is_still_warned_of(files):
    text = "Job,Agreed cost,Amount\nA,500,20\nA,500,31\nA,500,47\nB,950,95\nB,950,12\nC,120,64\nC,120,8\n"
    assert "repeats on each row of one Job" in files.read(text, 'SELECT sum("Agreed cost") FROM t').warnings


def test_a_sum_of_prices_is_warned_but_not_their_products(files):
    text = "Item,Qty,Price\na,2,5\nb,3,7\n"
    assert "its sum means nothing" in files.read(text, "SELECT sum(Price) FROM t").warnings
    assert not files.read(text, "SELECT sum(Price * Qty), avg(Price) FROM t").warnings


def test_a_chart_across_kinds_carries_the_warning(files):
    source, picture = Source(files.write(SCENARIOS), "a.csv"), files.folder / "a.svg"
    sql = "SELECT Team, sum(Amount) FROM t GROUP BY 1"
    jobs.query(jobs.Query(source, sql, 10, chart="bar", chart_to=picture), files.cache)
    assert "no single total" in picture.read_text()
