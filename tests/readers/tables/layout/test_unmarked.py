"""What only arithmetic or the layout shows: totals with no word for it, and tables side by side."""

import random
import re

import pytest

BRANCHES = "Leeds,12,1200.5\nYork,30,3100\nHull,7,650.25\n"


@pytest.mark.parametrize(
    "rows",
    [
        f"{BRANCHES}Company,49,4950.75\n",
        f"England,49,4950.75\n{BRANCHES}",
        f"{BRANCHES}FY2024,,4950.75\n",
        f"全 国,50,5010\n{BRANCHES}",
        f"総数,49,4950.75\n{BRANCHES}",
        "North,42,4300.5\nLeeds,12,1200.5\nYork,30,3100\nEast,7,650.25\nHull,7,650.25\nGrand Total,49,4950.75\n",
        "Leeds,12,1200.5\nYork,30,3100\nNorth,42,4300.5\nHull,7,650.25\nEast,7,650.25\n*,49,4950.75\n",
        "Leeds,12,1200.5\nYork,30,3100\nCarried forward,42,4300.5\nBrought forward,42,4300.5\nHull,7,650.25\n",
        f"{BRANCHES}Total: branches,49,4950.75\nTotal: account,55,6000\n",
        f"{BRANCHES}小計,,4950.75\n消費税(10%),,495\n合計,,5445.75\n",
        f"{BRANCHES}Nettobetrag,,4950.75\nzzgl. 19% MwSt.,,940.64\nRechnungsbetrag,,5891.39\n",
        f"{BRANCHES},Subtotal,4950.75\n,VAT 20%,990.15\n,Total due,5940.9\nThank you\n",
    ],
)
def test_a_total_is_found_whatever_its_label(files, rows):
    table = files.read(f"Branch,Orders,Revenue\n{rows}")
    assert table["Revenue"] == [1200.5, 3100, 650.25]
    assert "total row" in table.warnings


@pytest.mark.parametrize(("last", "rows"), [(6000, 3000), (9000, 3001)])
def test_the_last_row_of_a_long_table_is_checked_against_all_the_others(files, last, rows):
    text = "Shop,Sales\n" + "".join(f"S{n},{1 + n % 3}\n" for n in range(3000)) + f"Chain,{last}\n"
    assert files.read(text, "SELECT count(*) FROM t").rows == [[rows]]


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("Item,Cost\nA,100\nB,200\nC,400\nD,700\n", True),
        ("Date,Amount\n2024-01-05,1200.5\n2024-01-15,310.25\n2024-01-25,99.1\n2024-02-01,1609.85\n", True),
        ("Area,Men,Women\nLand,1001,2003\nA,400,900\nB,300,600\nC,200,300\nD,100,200\n", True),
        ("Plan,Price\nBasic,9.99\nPlus,19.99\nDuo,29.99\n", False),
        ("Name,Fee\nA,1234.5\nB,1234.5\nC,77.25\nD,77.25\n", False),
        ("Brand,Sales\nA,30\nB,12\nC,9\nAll others,49\n", False),
    ],
)
def test_a_row_that_may_add_up_by_chance_stays(files, text, warned):
    table = files.read(text)
    assert len(table.rows) == text.count("\n") - 1
    assert ("may be totals" in table.warnings) == warned


def test_tables_side_by_side_become_sheets_and_lose_no_row_to_the_others_total(files):
    text = "Product,Sales,,Region,Target\nA,10,,East,100\nB,20,,West,200\nC,35,,Total,300\nD,40\nTotal,105\n"
    left, right = files.read(text), files.read(text, sheet="Sheet1 D:E")
    assert (left.columns, left["Sales"]) == (["Product", "Sales"], [10, 20, 35, 40])
    assert right.rows == [["East", 100], ["West", 200]]
    assert "Sheet1 D:E" in left.warnings
    assert len(files.read(text, header_row=1).columns) == 4


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("姓名,成绩,,姓名,成绩\n甲,80,,丁,70\n乙,90,,戊,65\n", True),
        ("Order,Amount,,Carrier,Fee\na,10,,x,4\nb,25,,,\nc,2,,y,3\nd,4,,,\n", True),
        ("Item,Q1,Q2,,H1,H2\na,1,2,,3,4\nb,5,9,,7,8\nc,2,2,,,\nd,4,3,,,\n", False),
    ],
)
def test_an_empty_column_alone_does_not_split_a_table(files, text, warned):
    table = files.read(text)
    assert len(table.columns) == text.split("\n")[0].count(",")
    assert ("side by side" in table.warnings) == warned


TOWNS = {
    "North": {"Yorks": [1200.5, 3100], "Lancs": [650.25, 87, 912]},
    "South": {"Kent": [431], "Devon": [77.1, 2050]},
}


def outline(name, node, totals_first):
    if isinstance(node, float | int):
        return [[name, node]], node
    children = node.items() if isinstance(node, dict) else ((f"{name} {n}", leaf) for n, leaf in enumerate(node))
    parts = [outline(child, below, totals_first) for child, below in children]
    rows, total = [row for part, _ in parts for row in part], round(sum(value for _, value in parts), 2)
    return ([[name, total], *rows] if totals_first else [*rows, [name, total]]), total


@pytest.mark.parametrize("totals_first", [False, True])
@pytest.mark.parametrize("grand", ["none", "same end", "other end", "labelled"])
def test_subtotals_with_no_label_are_found_on_every_level(files, totals_first, grand):
    rows, total = outline("England", TOWNS, totals_first)
    if grand != "same end":
        rows.remove(["England", total])
    if grand in ("other end", "labelled"):
        rows.insert(len(rows) * totals_first, ["Total" if grand == "labelled" else "England", total])
    assert files.read([["Place", "Sales"], *rows])["Sales"] == [1200.5, 3100, 650.25, 87, 912, 431, 77.1, 2050]


@pytest.mark.parametrize("copies", [1, 200])
def test_subtotals_that_cannot_be_proven_get_a_warning(files, copies):
    regions = [{"A": [n + 1200.5, n + 3100, n + 17.1], "B": [n + 650.25, n + 87.5]} for n in range(copies)]
    rows = [
        row for region in regions for row in [*outline("", region, False)[0][:-1], ["Online", region["A"][0] + 0.4]]
    ]
    assert "may be totals" in files.read([["Place", "Sales"], *rows]).warnings


@pytest.mark.parametrize("most", [9, 99, 999, 99_999])
def test_figures_at_random_are_not_taken_for_totals(files, most):
    chance = random.Random(most)
    for count in (12, 20, 40, 100):
        table = files.read([["Shop", "Sales"], *([f"S{n}", chance.randint(1, most)] for n in range(count))])
        assert (len(table.rows), table.warnings) == (count, "")


@pytest.mark.parametrize(
    "lines",
    [
        "Revenue,1000,900\nCost of sales,400,300\nGross profit,600,600\nRent,100,100\nNet income,500,500\n",
        "Revenue,1000.5,\nMaterials,410,\nWages,190,\nProfit,400.5,\n",
        "Sales,900,800\nFees,100,50\nTotal revenue,1000,850\n"
        "Rent,300,200\nWages,150,90\nTotal costs,450,290\nEBIT,550,560\n",
        "Revenue,1000,900\nCOGS,(400),(300)\nGross margin,600,600\nTax,(90),(80)\nNet profit,510,520\n",
        "一、营业收入,5000,4000\n减：营业成本,3000,2500\n二、营业利润,2000,1500\n减：所得税,500,300\n三、净利润,1500,1200\n",
        "Turnover,52310,48100\nPurchases,20177,19020\nWhat is left,32133,29080\nRent,1200,1100\n",
    ],
)
def test_a_statement_keeps_its_derived_lines_and_gets_no_total(files, lines):
    report = files.profile(f"Line,2024,2023\n{lines}")
    sheet = report.data["sheets"][0]
    assert sheet["rows"] == lines.count("\n") - lines.count("Total")
    assert "sum" not in sheet["columns"][1]
    assert "are worked out from others" in report.digest


@pytest.mark.parametrize(
    ("lines", "warned"),
    [
        ("Revenue,1000\nCosts,400\nNet income,450\n", True),
        ("Sales,500\nMarketing,300\nLegal,200\nSupport,150\n", False),
        ("Net salary,3000\nRent,900\nFees,40\n", False),
        ("Net pay Ann,500\nNet pay Bo,300\nNet pay Cy,200\nNet pay Di,150\n", False),
        ("Rod,40\nReel,25\nNet,15\n", False),
    ],
)
def test_a_line_is_not_taken_for_derived_without_proof(files, lines, warned):
    data = files.profile(f"Line,Amount\n{lines}").data
    assert data["sheets"][0]["columns"][1]["sum"] == sum(map(int, re.findall(r"\d+", lines)))
    assert ["may be worked out" in warning for warning in data["warnings"]] == [True] * warned


@pytest.mark.parametrize(
    "second",
    [
        "Region,Target\nEast,100\nWest,200\n",
        "Total,65\nWho,Budget\nEast,100\nWest,200\n",
        "Wann,Wer,Wieviel\n2024-01-05,Ann,100\n2024-01-06,Bo,200\n",
        "地区,目标\n华东,100\n华南,200\n合计,300\n",
    ],
)
def test_a_table_that_touches_the_one_above_is_left_out(files, second):
    text = f"Product,Sales\nA,10\nB,20\nC,35\n{second}"
    first, row = files.read(text), 5 + second.startswith("Total")
    assert first.rows == [["A", 10], ["B", 20], ["C", 35]]
    assert f"Set headerRow to {row}" in first.warnings
    assert [cells[-1] for cells in files.read(text, header_row=row).rows] == [100, 200]


@pytest.mark.parametrize("row", ["D,absent", "D,out of stock", "Gift item,no price", "South,Sales"])
def test_words_in_place_of_a_figure_do_not_start_a_table(files, row):
    assert files.read(f"Product,Sales\nA,10\nB,20\n{row}\nE,7\nF,9\n")["Sales"] == [10, 20, None, 7, 9]


@pytest.mark.parametrize("rest", ["", "D,40\nTotal,105\n"])
def test_tables_that_touch_side_by_side_lose_no_row_to_the_others_total(files, rest):
    text = f"Product,Sales,Region,Target\nA,10,East,100\nB,20,West,200\nC,35,Total,300\n{rest}"
    assert files.read(text)["Sales"] == [10, 20, 35] + [40] * bool(rest)
    assert files.read(text, sheet="Sheet1 C:D").rows == [["East", 100], ["West", 200]]


@pytest.mark.parametrize(
    "rows", ["A,10,Men,100\nA,10,Women,200\nA,10,Total,300\n", "A,10,USD,100\nB,20,USD,200\nTotal,30,USD,300\n"]
)
def test_one_wide_table_is_not_split_at_its_total(files, rows):
    assert len(files.read(f"Place,Area,Kind,Count\n{rows}").columns) == 4
