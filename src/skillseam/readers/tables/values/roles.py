"""What a column's name says of it: above all, whether adding it up means anything."""

import re
import unicodedata
from typing import Literal

from skillseam.readers.tables.model import Column

Role = Literal["amount", "measure", "label", "time", "other"]
"""An amount is totalled. A measure, such as a price or a score, is only averaged."""


def _names(words: str, anywhere: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])|{anywhere}")


_CODE = re.compile(
    r"(?<![a-z])(?:id|uuid|code|sku|ean|upc|isbn|gtin|zip|postcode|zipcode|barcode|plz|iban|ssn|ref)$|^id "
    r"|^(?:order|invoice|account|customer|part|serial|card|phone|mobile|employee|item|tracking|po)"
    r" ?(?:no\.?|nr\.?|num|number|#)$|nummer$|(?<!序)[号號]$|[编編代号號条條][码碼]$|身份证$|邮编$|コード$"
)
_DOCUMENT = re.compile(r"(?<!per)(?:^| )(?:order|invoice|ticket|receipt|voucher|doc|document)$")
_CURRENCY_NAME = re.compile(
    r"(?:^| )(?:currency(?: code)?|curr|ccy|währung|whg|devise|moneda|valuta)$|^(?:币种|币别|幣別|幣種|货币|通貨)$"
)
_CONVERTED = re.compile(
    r"(?<![a-z])(?:usd|eur|gbp|cny|rmb|jpy|chf|base|home|local|converted)(?![a-z])|[$€£¥元円]|本位?币|人民币"
)
_PHONE = re.compile(r"(?<![a-z])(?:phone|tel|telephone|mobile|fax)$|电话$|電話$|手机$")
_LABEL = re.compile(
    r"^(?:#|no\.?|nr\.?|n°|s/n|index|row|rank|seq|line|item|order|unit|序号|序號|排名|名次)$|^是否|^(?:is|has) "
    r"|(?<![a-z])(?:no\.?|number|type|status|class|group|category|flag|center|centre)$|(?:类别|类型|状态|等级)$"
)
_PERIOD = re.compile(
    r"^(?:fiscal |calendar )?(?:year|yr|fy|month|quarter|week|day|hour|period|jahr|monat|année|mois|año|mes)$"
    r"|^(?:年|月|年份|年度|月份|月度|季度|年月|周|期间|期間)$| year$|^year "
)
_DATE = _names("date|datum|fecha|day|dob|birthday|created|updated|due", "datum|日期|日付|时间|時間|生日|日$")
_NOT_ADDITIVE = _names(
    "price|rate|ratio|percent|percentage|pct|share|avg|average|mean|median|per|unit cost|score|rating|grade|age|year"
    "|temp|temperature|lat|latitude|lon|long|longitude|margin|growth|index|min|max|prix|precio|cumulative|ytd|yoy"
    "|balance|discount|level|rank",
    "%|preis|单价|單價|単価|价格|價格|售价|进价|率|占比|佔比|比例|比重|均|同比|环比|成绩|成績|分数|评分|得分|年龄|年齡|年齢|温度|指数"
    "|累计|余额|折扣|单位成本",
)
# Best first: the main measure is the first column that matches the earliest of these.
_AMOUNTS = (
    _names("revenue|sale|turnover|gmv|umsatz|vente|venta", "销售额|銷售額|营业额|營業額|营收|收入|売上"),
    _names("total|amount|sum|betrag|montant|importe", "金额|金額|总额|總額|合计|合計|总价|总计"),
    _names(
        "profit|income|cost|expense|spend|salary|wage|pay|payment|budget|target|fee|tax|debit|credit|kosten|actual",
        "利润|利潤|成本|费|費|支出|工资|工資|薪|奖金|预算|預算|目标|税|款|额|額",
    ),
    _names(
        "unit|quantity|qty|count|order|volume|stock|hour|visit|click|view|download|sold|menge|anzahl|quantité",
        "数量|數量|销量|銷量|产量|库存|庫存|[人件次笔单个]数|工时",
    ),
    _names(r"q[1-4]|h[12]|(?:19|20)\d\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", r"\d月|季度"),
)
_SUBJECT = _names(
    "name|item|product|category|type|region|country|city|branch|store|shop|department|team|employee|customer|client"
    "|supplier|vendor|account|description|project|channel|month|quarter",
    "名称|名稱|姓名|项目|項目|产品|商品|类别|地区|区域|城市|门店|部门|部門|客户|供应商|科目|月份",
)
_CURRENCY = re.compile(r"[$€£¥₹₩元円]|^[A-Z]{3}$")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", unicodedata.normalize("NFKC", name))
    return " ".join(spaced.lower().split())


def names_a_code(name: str) -> bool:
    return bool(_CODE.search(_words(name)))


def names_a_phone(name: str) -> bool:
    return bool(_PHONE.search(_words(name)))


def names_a_date(name: str) -> bool:
    words = _words(name)
    return bool(_DATE.search(words)) and (not names_a_quantity(name) or bool(re.search("(?<!to )date$|日期$", words)))


def names_money(name: str) -> bool:
    words = _words(name)
    return any(pattern.search(words) for pattern in _AMOUNTS[:3]) and not (
        _NOT_ADDITIVE.search(words) or _AMOUNTS[3].search(words)
    )


def names_a_quantity(name: str) -> bool:
    return any(pattern.search(_words(name)) for pattern in _AMOUNTS[:-1])


def names_a_period(name: str) -> bool:
    return bool(_PERIOD.search(_words(name)))


def names_a_currency(name: str) -> bool:
    return bool(_CURRENCY_NAME.search(_words(name)))


def names_unconverted_money(name: str) -> bool:
    return names_money(name) and not _CONVERTED.search(_words(name))


def may_identify(name: str) -> bool:
    """The name does not rule out serial numbers."""
    return not is_familiar(name) or bool(_DOCUMENT.search(_words(name)))


def is_familiar(name: str) -> bool:
    return any(pattern.search(_words(name)) for pattern in (_CODE, _PERIOD, _DATE, _NOT_ADDITIVE, *_AMOUNTS))


def heads_a_column(name: str) -> bool:
    """It reads as a column's name, rather than as a value."""
    return is_familiar(name) or bool(_SUBJECT.fullmatch(_words(name)))


def role_of(column: Column) -> Role:
    words = _words(column.name)
    period = column.type != "number" and _PERIOD.search(words) and not names_a_quantity(column.name)
    if period or column.type in ("date", "datetime"):
        return "time"
    if column.type not in ("integer", "number") or (column.type == "integer" and _LABEL.search(words)):
        return "label"
    if not column.measurable:
        return "other"
    if column.unit == "%" or (_NOT_ADDITIVE.search(words) and not re.search("^total price|^总价", words)):
        return "measure"
    known = column.totalled or _CURRENCY.search(column.unit) or any(amount.search(words) for amount in _AMOUNTS)
    return "amount" if known else "measure"


def importance(column: Column) -> tuple[bool, int]:
    """Sorts the likeliest main measure first."""
    words = _words(column.name)
    rank = next((n for n, amount in enumerate(_AMOUNTS) if amount.search(words)), len(_AMOUNTS))
    return role_of(column) != "amount", rank
