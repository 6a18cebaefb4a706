import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillseam.protocol.errors import SkillseamError
from skillseam.readers.encoding import decode_text, detect_encoding

WORDS = {
    "gb18030": ["城市", "销售额", "王小明", "备注", "上海", "已发货", "笔记本电脑", "财务部", "单价", "深圳"],
    "cp950": ["城市", "銷售額", "王小明", "備註", "臺北", "已出貨", "筆記型電腦", "財務部", "單價", "高雄"],
    "cp932": ["都市", "売上高", "山田太郎", "備考", "札幌", "発送済み", "パソコン", "経理部", "単価", "ﾃｽﾄ"],
    "cp1252": ["Größe", "café", "São Paulo", "año", "12 €", "Müller", "l’été", "Malmö", "20 °C", "città"],
}


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("城市,人口\n上海,1\n", "gbk"),
        ("name\n李四\n", "gbk"),
        ("姓名,部門\n陳大文,會計\n", "gbk"),
        ("学校,1\n", "gbk"),
        ("价格,𠮷\n€5,1\n", "gb18030"),
        ("姓名,成績\n", "big5"),
        ("品名,数\nりんご,3\n", "shift_jis"),
        ("氏名,年齢\n髙橋,3\n", "cp932"),
        ("이름,금액\n김철수,3\n", "cp949"),
        ("Имя;Город\nИван;Москва\n", "cp1251"),
        ("Miasto\nŁódź\nWrocław\n", "cp1250"),
        ("José,1\n", "cp1252"),
        ("price\n£5\n", "cp1252"),
        ("Größe;Menge\n", "latin-1"),
        ("Müller,Köln,Straße\n", "mac_roman"),
        ("σ,μ,Ελλάδα,да,½°\n", "utf-8"),
        ("kept \ufffd as it is", "utf-8"),
    ],
)
def test_a_short_file_is_read_rightly(text, codec):
    assert decode_text(text.encode(codec))[0] == text


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["a,b\n1,2\n", "一月份的销售情况很好\n", "Привет мир", "x 😀\n"])
def test_unicode_is_read_with_or_without_a_mark(text, codec, mark):
    decoded, encoding = decode_text((mark + text).encode(codec))
    assert (decoded, encoding.warnings) == (text, ())


@given(st.data(), st.sampled_from(sorted(WORDS)), st.sampled_from([",", ";", "\t", "\r\n"]))
def test_any_few_words_read_back_the_same(data, codec, separator):
    text = separator.join(data.draw(st.lists(st.sampled_from(WORDS[codec]), min_size=3, max_size=8, unique=True)))
    assert decode_text(text.encode(codec))[0] == text


def test_a_close_call_is_a_warning_that_shows_both_readings():
    text, encoding = decode_text("茅盾".encode("gbk"))
    assert "uncertain" in encoding.warnings[0]
    assert text in encoding.warnings[0]


def test_an_override_wins_and_says_when_it_does_not_fit():
    data = "価格".encode("cp932")
    assert decode_text(data, "gbk")[0] == data.decode("gbk")
    assert "not valid utf-8" in decode_text(data, "utf8")[1].warnings[0]
    assert decode_text("a,b\n".encode("utf-16-be"), "utf-16")[0] == "a,b\n"


@pytest.mark.parametrize("label", ["klingon", "zip", "idna", "a\0"])
def test_an_unknown_override_is_refused(label):
    with pytest.raises(SkillseamError, match="not a text encoding"):
        decode_text(b"a", label)


def test_a_declared_encoding_counts_only_if_the_bytes_agree():
    assert decode_text("Ελλάδα".encode("cp1253"), declared="windows-1253")[0] == "Ελλάδα"
    assert decode_text("销售额".encode(), declared="gb2312")[0] == "销售额"
    assert decode_text("销售额".encode("gbk"), declared="utf-8")[0] == "销售额"


def test_the_whole_of_a_large_file_is_checked(tmp_path):
    path = tmp_path / "late.csv"
    path.write_bytes(b"1,plain\n" * 400_000 + "2,北京分公司\n".encode("gbk"))
    assert detect_encoding(path).name == "gb18030"


def test_one_bad_byte_does_not_spoil_utf8():
    text, encoding = decode_text("北京,上海,".encode() + b"\xff" + ",广州".encode())
    assert text == "北京,上海,\ufffd,广州"
    assert "not valid utf-8" in encoding.warnings[0]


def test_a_stray_zero_byte_is_not_taken_for_utf16():
    assert decode_text(b"name,amount\nAda,1\0\nBob,22\n")[1].name == "utf-8"
