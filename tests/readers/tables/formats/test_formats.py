import datetime
import http.server
import threading

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from support.table_files import WRITERS

from skillseam.protocol.errors import SkillseamError
from skillseam.readers.tables import cache, load
from skillseam.readers.tables.formats import delimited


def as_text(separator, encoding, line_end):
    def write(files, rows):
        lines = (separator.join(f'"{c}"' if separator in str(c) else str(c) for c in row) for row in rows)
        return files.write(line_end.join(lines) + line_end, "export.xls", encoding)

    return write


def misnamed(kind):
    return lambda files, rows: files.write(WRITERS[kind](rows), "export.xls" if kind != "xlsx" else "misnamed.csv")


CONTAINERS = {kind: misnamed(kind) for kind in ("xlsx", "xls", "xlsb", "ods", "xml", "html", "mhtml", "zip", "gz")}
texts = st.builds(
    as_text,
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
AMOUNTS = [
    lambda value: value,
    lambda value: f"{value:,.2f}",
    lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", "\u00a0,")),
    lambda value: f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}",
    lambda value: f"￥{value:.2f}".translate({ord(c): ord(c) + 0xFEE0 for c in "0123456789.-"}),
    lambda value: f"{value / 10_000:.6f}万",
    lambda value: f"{value * 100:.0f}%",
]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d %b %Y", "%B %d, %Y", "%Y年%m月%d日", "%Y%m%d"]
records = st.tuples(
    st.from_regex(r"0[0-9]{4}", fullmatch=True),
    st.sampled_from(["华东地区", "北京分公司", "North, upper", "Total Tools"]),
    st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)),
    st.integers(-(10**8), 10**9).map(lambda cents: cents / 100),
)


@given(
    rows=st.lists(records, min_size=1, max_size=8),
    write=st.one_of(texts, st.sampled_from(list(CONTAINERS.values()))),
    amount=st.sampled_from(AMOUNTS),
    date=st.sampled_from(DATES),
    title=st.booleans(),
    total=st.booleans(),
    note=st.booleans(),
)
def test_a_table_reads_back_the_same_in_any_spelling(shared_files, rows, write, amount, date, title, total, note):
    rows = [("00001", "华东地区", datetime.date(2024, 3, 25), 1234.56), *rows]
    header = ["编号", "客户", "日期", "金额"]
    written = [["销售报表"], []] * title + [header]
    written += [[code, name, day.strftime(date), amount(value)] for code, name, day, value in rows]
    written += [["合计", "", "", amount(round(sum(row[3] for row in rows), 2))]] * total + [["注：未经审计"]] * note
    table = shared_files.read(write(shared_files, written))
    assert table.columns == header
    assert table.rows == [[code, name, day.isoformat(), value] for code, name, day, value in rows]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_is_read_with_its_error_cells(files, container):
    table = files.read(
        CONTAINERS[container](files, [["名称", "数量"], ["打印纸", 1.5], ["硒鼓", "#DIV/0!"], ["文件柜", 3]])
    )
    assert table.rows == [["打印纸", 1.5], ["硒鼓", None], ["文件柜", 3]]
    assert "#DIV/0!" in table.warnings


@pytest.mark.parametrize(
    ("encoding", "name", "value"),
    [("big5", "產品名稱", "臺北門市"), ("cp932", "商品名", "東京のりんご"), ("cp1252", "Société", "Crème brûlée")],
)
def test_legacy_encodings_are_recognised(files, encoding, name, value):
    table = files.read(files.write(f"{name},n\n{value},1\n", encoding=encoding))
    assert (table.columns, table.rows) == ([name, "n"], [[value, 1]])


def test_lines_that_no_separator_fits_are_not_read_as_one_column_silently(files):
    table = files.read('"mpg" "cyl"\n"Mazda RX4" 21 6\n"Datsun 710" 22.8 4\n"Valiant" 18.1 6\n')
    assert "No separator fits" in table.warnings


def test_the_caller_overrides_the_encoding(files):
    assert files.read(files.write("x,n\nΑθήνα,1\n", encoding="cp1253"), encoding="cp1253")["x"] == ["Αθήνα"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("Report, final\nMade by A, B\na;b\nx;2,5\ny;4,5\n", [["x", 2.5], ["y", 4.5]]),
        ("a,b\nx,p;q\ny,r;s\n", [["x", "p;q"], ["y", "r;s"]]),
        ("a\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("a b\n1   2\n3 4\n", [[1, 2], [3, 4]]),
        ("Full name\nAnn Lee\nBen Ray\n", [["Ann Lee"], ["Ben Ray"]]),
        ("a，b\n甲，2\n乙，4\n", [["甲", 2], ["乙", 4]]),
        ("sep=^\na^b\nx,y^2\n", [["x,y", 2]]),
        ('a, b\n"x, y", 2\n', [["x, y", 2]]),
        ('a,b\n="007",1\n="010",2\n', [["007", 1], ["010", 2]]),
        ('a,b\n"two\nlines",1\n5" disk,2\n"Big" box,3\n', [["two\nlines", 1], ['5" disk', 2], ["Big box", 3]]),
        ('a,b\n"say \\"hi\\", ok",1\nx,2\n', [['say "hi", ok', 1], ["x", 2]]),
        ("a,b,c\nx,1\ny,2,3\n", [["x", 1, None], ["y", 2, 3]]),
        ("```csv\na,b\nx,1\ny,2\n```\n", [["x", 1], ["y", 2]]),
        ("| a | b |\n|---|---|\n| x | 1 |\n| y | 2 |\n", [["x", 1], ["y", 2]]),
    ],
)
def test_separators_and_quotes(files, text, rows):
    assert files.read(text).rows == rows


@pytest.mark.parametrize(
    ("text", "warning"),
    [("a,b\nx,1\ny,1,200\nz,3\n", "more fields than usual in row 3"), ("a,b,c\nx,1,2\ny,3,4\nz,5", "cut short")],
)
def test_ragged_rows_are_reported(files, text, warning):
    assert warning in files.read(text).warnings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("odd", ["", '"two\nlines",0\r\n', "a stray,0,cell\r\n", "another line end,0\n"])
def test_a_large_file_reads_as_a_small_one_does(files, monkeypatch, encoding, odd):
    text = "销售报表\r\n\r\n地区名称,金额\r\n" + "华东,1.5\r\n" * 20 + odd + "合计,30\r\n\r\n注：未经审计\r\n"
    path = files.write(text, encoding=encoding)
    small = files.read(path)
    monkeypatch.setattr(delimited, "DIRECT_BYTES", 0)
    files.cache = files.folder / "another cache"
    assert files.read(path) == small
    assert sum(small["金额"]) == 30


def test_a_large_file_whose_only_foreign_bytes_come_late_is_decoded(files, monkeypatch):
    monkeypatch.setattr(delimited, "DIRECT_BYTES", 0)
    monkeypatch.setattr(delimited, "_OPENING", 100)
    rows = [["Shop", "Sales"], *([f"S{n}", n] for n in range(3000)), ["北京市朝阳区第一分店", 5]]
    table = files.read(files.write(rows, encoding="gbk"))
    assert table.rows == rows[1:]


def test_marks_in_html_never_join_a_figure(files):
    rows = "<tr><td>A<td>560<sup>1</sup><tr><td>B<td><s>30</s>60<tr><td>C<td>7</html><tr><td>D<td>8"
    table = files.read(f"<table><tr><th>Item<th>Amount{rows}</table>")
    assert table["Amount"] == [560, None, 7, 8]
    assert "footnote marks" in table.warnings and "~~30~~60" in table.warnings


def test_a_bad_byte_far_down_a_large_file_is_reported(files, monkeypatch):
    monkeypatch.setattr(delimited, "DIRECT_BYTES", 0)
    table = files.read(("Shop,Sales\n" + "北京,1\n" * 5000).encode() + b"A\xff,2\n")
    assert (table.rows[0], table.rows[-1]) == (["北京", 1], ["A\ufffd", 2])
    assert "not valid utf-8" in table.warnings


def test_json_under_a_comment_is_json_in_any_encoding(files):
    assert files.read(files.write('// exported\n[{"a": 1, "b": 2}]', encoding="utf-16")).rows == [[1, 2]]


def test_html_spans_are_laid_out(files):
    head = "<tr><th rowspan=2>Team<th colspan=2>H1<tr><th>In<th>Out"
    table = files.read(f"<h1>Plan</h1><table>{head}<tr><td rowspan=2>A<td>1<td>2<tr><td>3<td>4&nbsp;</table>")
    assert (table.columns, table.rows) == (["Team", "H1 In", "H1 Out"], [["A", 1, 2], ["A", 3, 4]])


def test_hidden_and_empty_sheets_are_listed_but_not_chosen(files):
    path = files.workbook({"Old": [["n"], [1]], "Blank": [], "New": [["n"], [2]]}, hidden=["Old"])
    assert [(s["name"], s["rows"]) for s in files.profile(path).data["sheets"]] == [
        ("Old", 1),
        ("Blank", 0),
        ("New", 1),
    ]
    assert files.read(path).rows == [[2]]
    assert "hidden sheets: Old" in files.read(path).warnings
    assert files.read(path, sheet="old").rows == files.read(path, sheet="1").rows == [[1]]


def test_a_cover_sheet_points_to_the_larger_one(files):
    path = files.workbook({"About": [["Sales export"], ["Made by a script"]], "Data": [["n"], [1], [2]]})
    assert "Data has more rows" in files.read(path).warnings


def test_what_a_workbook_hides_or_shows_by_format(files):
    path = files.folder / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Shop", "Share", "Amount", "Card"])
        for n in (1, 2):
            sheet.write(n, 0, n, book.add_format({"num_format": "00000"}))
            sheet.write(n, 1, n / 4, book.add_format({"num_format": "0%"}))
            sheet.write(n, 3, 6222021234567890000)
        sheet.write_formula("C2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("C3", "=1+1", None, 2)
        sheet.set_row(2, options={"hidden": True})
    table = files.read(path)
    assert [row[:3] for row in table.rows] == [["00001", 0.25, None], ["00002", 0.5, 2]]
    assert table["Card"][0].startswith("622202123456789")
    for warning in ("'#DIV/0!' (row 2)", "1 hidden row", "15 digits"):
        assert warning in table.warnings


def scripted(files, formula="=A2*B2"):
    book = openpyxl.Workbook()
    book.active.append(["Units", "Price", "Amount"])
    book.active.append([3, 2.5, formula])
    book.save(files.folder / "order.xlsx")
    return files.folder / "order.xlsx"


def test_formulas_with_no_value_are_computed(files):
    table = files.read(scripted(files))
    assert table.rows == [[3, 2.5, 7.5]]
    assert "Computed 1 formula with no stored value (C2)" in table.warnings
    book = files.workbook({"Lines": [["Item", "Cost"], ["b", "=VLOOKUP(A2,Rates!A:B,2,FALSE)*2"]], "Rates": [["b", 4]]})
    assert files.read(book).rows == [["b", 8]]


def test_a_formula_that_cannot_be_computed_leaves_no_total(files):
    report = files.profile(files.workbook([["Item", "Cost"], ["a", 5], ["b", "=NOSUCH(1)"], ["c", "=B2*3"]]))
    assert "No single total of Cost" in report.digest


def test_a_formula_follows_no_link(files):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline())

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        fetch = f'=_xlfn.WEBSERVICE("http://127.0.0.1:{server.server_port}/")'
        table = files.read(files.workbook([["Units", "Amount", "Link"], [3, "=A2*2.5", fetch]]))
        server.shutdown()
    assert table["Amount"] == [7.5]
    assert not requests


@pytest.mark.parametrize(
    ("make", "code", "cause"),
    [
        (lambda files: files.write(b""), "file_empty", "empty"),
        (lambda files: files.write(scripted(files).read_bytes()[:900]), "file_damaged", "cut short"),
        (lambda files: files.write('a,b\n"open,1\nx,2\n'), "file_damaged", "line 2"),
        (lambda files: files.write(bytes(range(256)) * 4), "file_unsupported", "unknown kind"),
        (lambda files: files.write(b"\x89PNG\r\n\x1a\n"), "file_unsupported", "not a table"),
        (lambda files: files.write('[{"a": 1},\n{"a": 2'), "file_damaged", "line 2"),
        (lambda files: files.write(WRITERS["gz"]([["a"], [1]])[:-6]), "file_damaged", "cut short"),
        (lambda files: files.write(WRITERS["parquet"]([["a"], [1]])[:-9]), "file_damaged", "cut short"),
        (lambda files: files.write("<html><body>Please log in</body></html>"), "file_empty", "no table"),
        (lambda files: files.write("a," * 5000 + "\n"), "file_too_large", "columns"),
        (lambda files: files.write("<table><tr><td colspan=999999999>x</table>"), "file_too_large", "columns"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(files, make, code, cause):
    with pytest.raises(SkillseamError) as refusal:
        files.profile(make(files))
    assert (refusal.value.error.kind, refusal.value.error.code) == ("attachment", code)
    assert cause in refusal.value.error.message


@pytest.mark.parametrize("cells", [["A1", "ZZ1000000"], ["ZZ1", *(f"A{n}" for n in range(999_000, 1_000_000))]])
def test_values_in_far_corners_are_refused_before_the_sheet_is_built(files, cells):
    book = openpyxl.Workbook()
    for cell in cells:
        book.active[cell] = 1
    book.save(files.folder / "far.xlsx")
    with pytest.raises(SkillseamError, match="cells, over the limit"):
        files.profile(files.folder / "far.xlsx")


def test_a_file_is_parsed_once_per_content(files, monkeypatch):
    parsed, parse = [], load.load
    monkeypatch.setattr(load, "load", lambda source, *rest: parsed.append(source.name) or parse(source, *rest))
    monkeypatch.setattr(cache, "REHASH_BELOW_BYTES", 0)
    files.profile(files.write("n\n1\n", "a.csv"))
    assert files.read(files.write("n\n1\n", "a.csv")).rows == [[1]]
    assert files.read(files.write("n\n22\n", "a.csv")).rows == [[22]]
    assert parsed == ["a.csv", "a.csv"]


def test_the_cache_survives_loss_and_odd_folder_names(files):
    files.cache = files.folder / "it's [a] c=1 *"
    files.read("n\n1\n")
    next(files.cache.glob("*/*.parquet")).unlink()
    assert files.read("n\n1\n").rows == [[1]]
