import pytest

from skillseam.protocol.errors import SkillseamError
from skillseam.system.encoding import decode_text, detect_encoding

TABLES = {
    "gbk": "编号,城市,销售额\n1,上海,12\n",
    "big5": "編號,城市,銷售額\n1,臺北,12\n",
    "cp932": "番号,都市,売上高\n1,札幌,12\n",
    "cp949": "번호,도시,금액\n1,서울,12\n",
    "cp1250": "Ilość,Miasto,Sprzedaż\n1,Łódź,12\n",
    "cp1251": "Номер,Город,Сумма\n1,Москва,12\n",
    "cp1252": "Größe,Stadt,Gebühr\n1,Köln,12\n",
    "cp1253": "Αριθμός,Πόλη,Πωλήσεις\n1,Αθήνα,12\n",
    "iso8859-7": "Αριθμός,Πόλη,Πωλήσεις\n1,Άρτα,12\n",
    "cp1254": "Sıra,Şehir,Satış\n1,İstanbul,12\n",
    "cp1255": "מספר,עיר,מכירות\n1,ירושלים,12\n",
    "cp1256": "الرقم,المدينة,المبيعات\n1,القاهرة,12\n",
    "cp874": "ลำดับ,จังหวัด,ยอดขาย\n1,เชียงใหม่,12\n",
}


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("城市,人口\n上海,1\n", "gbk"),
        ("name\n李四\n", "gbk"),
        ("姓名,部門\n陳大文,會計\n", "gbk"),
        ("价格,𠮷\n€5,1\n", "gb18030"),
        ("姓名,成績\n", "big5"),
        ("品名,数\nりんご,3\n", "shift_jis"),
        ("氏名,年齢\n髙橋,3\n", "cp932"),
        ("이름,금액\n김철수,3\n", "cp949"),
        ("Имя;Город\nИван;Москва\n", "cp1251"),
        ("Miasto\nŁódź\nWrocław\n", "cp1250"),
        ("José,1\n", "cp1252"),
        ("Date,Text,Amount\n2024-03-01,Fuel,£45.10\n2024-03-02,Books,£22.00\n2024-03-08,Train,£31.20\n", "cp1252"),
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


@pytest.mark.parametrize("rows", [0, 2000])
@pytest.mark.parametrize("codec", TABLES)
def test_a_table_is_read_in_its_own_alphabet_however_many_figures_it_has(codec, rows):
    text = TABLES[codec] + "".join(f"{n},ABC,{n / 7}\n" for n in range(rows))
    decoded, encoding = decode_text(text.encode(codec))
    assert (decoded, encoding.warnings) == (text, ())


@pytest.mark.parametrize(
    "data",
    [
        "price\n£5\n£120\n".encode("cp1252"),
        "item,price\nTea,£5\n".encode("cp1252"),
        "北京,上海,".encode() + b"\xff" + ",广州".encode(),
    ],
)
def test_a_guess_from_no_real_words_is_a_warning(data):
    assert "uncertain" in decode_text(data)[1].warnings[0]


def test_an_override_wins_and_says_when_it_does_not_fit():
    data = "価格".encode("cp932")
    assert decode_text(data, "gbk")[0] == data.decode("gbk")
    assert "not valid utf-8" in decode_text(data, "utf8")[1].warnings[0]
    assert decode_text("a,b\n".encode("utf-16-le"), "utf-16")[0] == "a,b\n"


@pytest.mark.parametrize("label", ["klingon", "zip", "idna", "a\0"])
def test_an_unknown_override_is_refused(label):
    with pytest.raises(SkillseamError, match="not a text encoding"):
        decode_text(b"a", label)


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [("windows-1252", "£5", "cp1252"), ("gb2312", "销售额", "utf-8"), ("utf-8", "销售额", "gbk")],
)
def test_a_declared_encoding_counts_only_if_the_bytes_agree(label, text, codec):
    page = f'<meta charset="{label}"><p>{text}</p>'
    assert decode_text(page.encode(codec))[0] == page


@pytest.mark.parametrize("line_end", [b"\n", b" "])
@pytest.mark.parametrize(("text", "codec"), [("北京分公司", "gb18030"), ("é", "utf-8")])
def test_the_whole_of_a_large_file_is_checked(tmp_path, text, codec, line_end):
    path = tmp_path / "late.csv"
    path.write_bytes((b"1,plain" + line_end) * 400_000 + f"2,{text}\n".encode(codec))
    encoding = detect_encoding(path)
    assert (encoding.name, encoding.warnings) == (codec, ())


def test_ascii_is_utf8_so_that_an_edit_can_add_any_character():
    encoding = decode_text(b"a +AGE- ~{<:Ky~}\n")[1]
    assert (encoding.name, encoding.warnings) == ("utf-8", ())


def test_a_stray_zero_byte_is_not_taken_for_utf16():
    assert decode_text(b"name,amount\nAda,1\0\nBob,22\n")[1].name == "utf-8"


def test_a_label_that_is_on_every_row_does_not_outweigh_the_other_words():
    kinds = ["Crédito parcelado loja", "Crédito à vista", "Débito à vista"]
    rows = (f"{n};Mastercard;{kind};{n};Aprovada" for n, kind in enumerate(kinds * 40))
    text = "\n".join(["NSU;Bandeira;Forma de pagamento;Valor líquido;Status", *rows])
    assert decode_text(text.encode("cp1252"))[0] == text
