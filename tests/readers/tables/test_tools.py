import csv
import datetime
import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
import pytest_asyncio

from skillseam.seams.integration import SeamIntegration
from skillseam.seams.registry import GLOBAL
from skillseam.tools.changes.undo import undo_turn
from skillseam.tools.tables.service import TableToolService

EXAMPLE = Path(__file__).parents[3] / "examples" / "sales.xlsx"
ORDERS = "地区,日期,金额\n华东,2024-01-05,10\n华南,2024-01-06,5\n华东,2024-02-07,2.5\n"
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def service(tmp_path_factory):
    service = TableToolService(tmp_path_factory.mktemp("cache"))
    yield service
    await service.aclose()


@pytest.fixture
def call(service, context):
    seams = SeamIntegration()
    seams.register_tool_service(GLOBAL, service)
    (context.workspace.root / "orders.csv").write_text(ORDERS, encoding="utf-8")
    shutil.copy(EXAMPLE, context.workspace.root)

    async def call(tool="table_query", file="orders.csv", **args):
        return await seams.execute_tool(GLOBAL, tool, {"file": file, **args}, context)

    return call


async def test_the_example_is_profiled_with_its_true_total(call):
    rows = list(openpyxl.load_workbook(EXAMPLE)["Orders"].values)[1:]
    result = await call("table_profile", "sales.xlsx")
    assert [(s["name"], s["rows"]) for s in result.structured_data["sheets"]] == [("Orders", 360), ("Targets", 4)]
    assert f"Total Revenue: {sum(row[-1] for row in rows):,.0f}." in result.digest
    assert (result.render_hints.card, result.structured_data["warnings"]) == ("table", [])
    assert "Total Target: 165,000." in (await call("table_profile", "sales.xlsx", sheet=2)).digest


async def test_a_query_gives_json_values_and_labelled_lines(call):
    result = await call(sql="SELECT `地区`, min(日期) AS first, sum(金额) AS total FROM t GROUP BY 1 ORDER BY 3 DESC;")
    assert result.structured_data["rows"] == [["华东", "2024-01-05", 12.5], ["华南", "2024-01-06", 5]]
    assert "地区: 华东; first: 2024-01-05; total: 12.5" in result.digest


async def test_any_sql_value_becomes_json(call):
    sql = "SELECT 0.1::DOUBLE + 0.2 AS a, 1.50 AS a, 'nan'::DOUBLE, [DATE '2024-01-02'], now() > '2020-01-01', now()"
    data = (await call(sql=sql)).structured_data
    assert data["rows"][0][:5] == [0.3, 1.5, None, ["2024-01-02"], True]
    assert data["columns"][:2] == ["a", "a"]


async def test_sheets_and_files_can_be_joined(call):
    sql = "SELECT (SELECT sum(Target) FROM Targets), (SELECT count(*) FROM goals), (SELECT sum(金额) FROM other)"
    tables = {"goals": {"sheet": "Targets"}, "other": {"file": "orders.csv"}}
    assert (await call(file="sales.xlsx", sql=sql, tables=tables)).structured_data["rows"] == [[165_000, 4, 17.5]]


async def test_a_cut_result_says_so(call):
    result = await call(sql="FROM t", limit=2)
    assert len(result.structured_data["rows"]) == 2
    assert "first 2 rows" in result.structured_data["warnings"][0]
    assert "more than 2 rows" in result.digest


@pytest.mark.parametrize("sql", ["SELECT sales FROM t", "SELECT * FROM sheet1", "SELEC 1"])
async def test_bad_sql_is_told_the_real_names(call, sql):
    error = (await call(file="sales.xlsx", sql=sql)).error
    assert error.code == "invalid_input"
    assert '"Unit price" number' in error.fix
    assert '"Targets"' in error.fix


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{secret}')",
        "SELECT * FROM '{secret}'",
        "SELECT * FROM query('FROM read_csv(''{secret}'')')",
        "SELECT (SELECT count(*) FROM glob('{secret}'))",
        "COPY t TO '{secret}'",
        "ATTACH '{secret}.db'",
        "SET enable_external_access = true",
        "SELECT 1; DROP VIEW t",
        "PRAGMA database_list",
        "",
    ],
)
async def test_a_query_reaches_nothing_but_its_tables(call, tmp_path, sql):
    secret = tmp_path / "secret.csv"
    secret.write_text("word\nswordfish\n")
    result = await call(sql=sql.format(secret=secret))
    assert result.error.code == "invalid_input"
    assert "swordfish" not in result.model_dump_json()
    assert secret.read_text() == "word\nswordfish\n"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ({"file": "gone.csv"}, "file_missing"),
        ({"file": "../outside.csv"}, "permission_denied"),
        ({"tables": {"o": {"file": "../outside.csv"}}}, "permission_denied"),
        ({"saveAs": "../outside.csv"}, "permission_denied"),
        ({"file": "."}, "invalid_input"),
        ({"sheet": "Nope"}, "invalid_input"),
        ({"headerRow": 99}, "invalid_input"),
        ({"encoding": "klingon"}, "invalid_input"),
        ({"tables": {"T": {}}}, "invalid_input"),
        ({"tables": {"o": {"file": 3}}}, "invalid_input"),
        ({"saveAs": "out.exe"}, "invalid_input"),
        ({"saveAs": "orders.csv/out.csv"}, "invalid_input"),
        ({"chart": "scatter"}, "invalid_input"),
    ],
)
async def test_bad_arguments_get_a_cause_and_a_fix(call, args, code):
    error = (await call(sql="FROM t", **args)).error
    assert (error.code, bool(error.fix)) == (code, True)


async def test_saved_text_never_becomes_a_formula(call):
    sql = "SELECT '=1+1' AS \"=a\", '@x' AS b, -5 AS c, '007' AS d, DATE '2024-03-05' AS e, '<r>x</r>' AS f"
    (book,) = (await call(sql=sql, saveAs="out/result.xlsx")).artifacts
    header, row = openpyxl.load_workbook(book.path).active.rows
    assert [cell.value for cell in row] == ["=1+1", "@x", -5, "007", datetime.datetime(2024, 3, 5), "<r>x</r>"]
    assert header[0].data_type == row[0].data_type == "s"
    (text,) = (await call(sql=sql, saveAs="result.csv")).artifacts
    header, row = csv.reader(Path(text.path).read_text(encoding="utf-8-sig").splitlines())
    assert (header[0], row[:5]) == ("'=a", ["'=1+1", "'@x", "-5", "007", "2024-03-05"])


async def test_a_csv_says_which_values_it_had_to_change(call):
    sql = "FROM (VALUES ('Ada', '+44 20 7946 0958', '@ada'), ('Bo', '-', '@bo')) AS v(name, phone, handle)"
    result = await call(sql=sql, saveAs="people.csv")
    (warning,) = result.structured_data["warnings"]
    assert "before 2 value(s)" in warning and "in: handle. Save as .xlsx" in warning and "apostrophe" in result.digest
    assert not (await call(sql=sql, saveAs="people.xlsx")).structured_data["warnings"]


async def test_saving_writes_every_row_and_overwrites_nothing(call, context):
    result = await call(sql="FROM range(1000)", limit=1, saveAs="orders.csv")
    assert result.artifacts[0].name == "orders-2.csv"
    assert "1,000 rows as orders-2.csv" in result.summary
    assert len(Path(result.artifacts[0].path).read_bytes().splitlines()) == 1001
    assert (context.workspace.root / "orders.csv").read_text(encoding="utf-8") == ORDERS


@pytest.mark.parametrize(
    ("chart", "sql", "label", "marks"),
    [
        ("bar", "SELECT 地区, sum(金额) AS 合计 FROM t GROUP BY 1", "华东", 2),
        ("line", "SELECT 日期, 地区, 金额 FROM t", "华南", 3),
        ("scatter", "SELECT 金额, -金额 AS 退款 FROM t", "退款", 3),
    ],
)
async def test_charts_keep_their_labels_as_text(call, chart, sql, label, marks):
    (picture,) = (await call(sql=sql, chart=chart, title="销售 <script>&")).artifacts
    svg = ElementTree.parse(picture.path)
    assert picture.media_type == "image/svg+xml"
    assert {label, "销售 <script>&"} <= {text.text for text in svg.iterfind(".//{*}text")}
    assert len(svg.findall(".//{*}title")) == marks


async def test_the_schemas_are_short(service):
    assert len(json.dumps(service.schema(GLOBAL))) < 1800


async def test_saved_rows_and_charts_can_be_undone(service, context):
    bound = replace(context, workspace=replace(context.workspace, bound=True), turn=1)
    (bound.workspace.root / "orders.csv").write_text(ORDERS, encoding="utf-8")
    args = {"file": "orders.csv", "sql": "SELECT 地区, 金额 FROM t", "saveAs": "out/sums.csv", "chart": "bar"}
    assert len((await service.execute(bound, "table_query", args)).artifacts) == 2
    assert {"out/sums.csv", "out/sums.svg"} <= set(undo_turn(bound.workspace).removed)
    assert [path.name for path in bound.workspace.root.iterdir()] == ["orders.csv"]


async def test_a_parsed_copy_goes_with_the_last_file_that_had_its_content(files):
    first, second = files.write(ORDERS, "a.csv"), files.write(ORDERS, "b.csv")
    assert files.read(first) == files.read(second)
    for deleted, copies in ((first, 1), (second, 0)):
        deleted.unlink()
        await TableToolService(files.cache).aclose()
        assert len(list(files.cache.rglob("*.parquet"))) == copies
