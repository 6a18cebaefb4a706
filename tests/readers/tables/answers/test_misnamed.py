import pytest

from skillseam.protocol.errors import SkillseamError

SHEETS = {
    "Orders": [["Region", "Quantity", "Unit price", "销售额"], ["East", 2, 1.5, 3]],
    "Targets": [["Region", "Goal"], ["East", 9]],
}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT sum(Qty) FROM t", "There is no column Qty. Did you mean Quantity?"),
        ("SELECT t.Quantty FROM t", "There is no column Quantty. Did you mean Quantity?"),
        ("SELECT unit_price FROM t", 'There is no column unit_price. Did you mean "Unit price"?'),
        ("SELECT 1 FROM t GROUP BY price", 'There is no column price. Did you mean "Unit price"?'),
        ("SELECT * EXCLUDE (Regions) FROM t", "There is no column Regions. Did you mean Region?"),
        ("FROM t JOIN Targets USING (Regio)", "There is no column Regio. Did you mean Region?"),
        ("SELECT 销售 FROM t", "There is no column 销售. Did you mean 销售额?"),
        ("SELECT Goals FROM t", "There is no column Goals. Did you mean Goal in Targets?"),
        ("SELECT Goal FROM t", "There is no column Goal in that part of the query. It is a column of Targets."),
        ("SELECT zzz FROM t", 'There is no column zzz. The columns of t are Region, Quantity, "Unit price", 销售额.'),
        ("SELECT * FROM sales", "There is no table sales. Did you mean t?"),
        ("SELECT * FROM target", "There is no table target. Did you mean Targets?"),
        ("SELECT Targets.Goal FROM t", "The query uses Targets, which its FROM does not name, or names by an alias."),
    ],
)
def test_the_message_names_the_nearest_real_name(files, sql, message):
    with pytest.raises(SkillseamError) as fault:
        files.read(files.workbook(SHEETS), sql)
    assert fault.value.error.message == message


def test_a_bare_name_of_several_words_is_understood_but_text_is_left_alone(files):
    sql = "SELECT sum(unit price) AS total, 'Unit price' AS label FROM t WHERE Unit price > 1"
    assert files.read(files.workbook(SHEETS), sql).rows == [[1.5, "Unit price"]]
