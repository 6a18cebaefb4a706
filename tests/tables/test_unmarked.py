"""What only arithmetic or the layout shows: totals with no word for it, and tables side by side."""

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
        ("Line,2024\nRevenue,1000.5\nMaterials,410\nWages,190\nProfit,400.5\n", True),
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
