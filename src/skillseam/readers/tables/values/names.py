"""What a name says. A column whose name is not known here gets a total only on other evidence."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Nature = Literal["rate", "level", "money", "held", "count", "pay", "weight", "period", "vague", ""]
"""A level or a value held adds up across things but not over time. The last four add up in some tables."""


def any_of(words: str, parts: str = "(?!)") -> re.Pattern[str]:
    """Whole words or their plurals, and parts of words where a language joins them."""
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])|{parts}")


def ending(words: str, parts: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{any_of(words, parts).pattern})$")


CODE = re.compile(
    r"(?<![a-z])(?:id|uuid|code|sku|ean|upc|isbn|gtin|zip|postcode|zipcode|barcode|plz|iban|ssn|ref)$|^(?:id|code) "
    r"|^(?:order|invoice|account|customer|part|serial|card|phone|mobile|employee|item|tracking|po)"
    r" ?(?:no\.?|nr\.?|num|number|#)$|nummer$|(?<!序)[号號]$|[编編代号號条條][码碼]$|身份证$|邮编$|コード$"
)
PHONE = re.compile(r"(?<![a-z])(?:phone|tel|telephone|mobile|fax)$|电话$|電話$|手机$")
LABEL = re.compile(
    r"^(?:#|no\.?|nr\.?|n°|s/n|index|row|rank|seq|level|line|item|order|unit|account|konto|compte|rev|revis\w+|version|序号|序號|排名|名次)$"
    r"|^是否|^(?:is|has) |(?<![a-z])(?:no\.?|number|type|status|class|group|category|flag|center|centre)$"
    r"|(?:类别|类型|状态|等级)$"
)
PERIOD = re.compile(
    r"^(?:fiscal |calendar |pay )?(?:year|yr|fy|month|quarter|week|day|hour|period|jahr|monat|année|mois|año|mes)$"
    r"|^(?:年|月|年份|年度|月份|月度|季度|年月|周|期间|期间)$| (?:year|period)$|^year "
)
DATE = any_of("date|datum|fecha|day|dob|birthday|created|updated|due", "datum|日期|日付|时间|時間|生日|日$")
DOCUMENT = any_of(
    "order|invoice|ticket|receipt|voucher|doc|document|po|bill|shipment|claim|booking|contract|policy",
    "[订訂][单單]|[单單][号號]|[发發]票|合同|rechnung|fa[ct]+ur",
)
SUBJECT = any_of(
    "name|product|category|region|country|city|branch|store|shop|site|department|team|employee|customer|client|supplier"
    "|vendor|project|channel|rep|salesperson|warehouse|district|ward|location|material|state|county|school|sex|gender"
    "|age|shift|member|filiale|expense|payment|method|hospital|programme|program|service|source|campaign|fund|sku"
    "|dept|cent(?:re|er)|outlet|office|vehicle|machine|driver|route|room|course|property|platform|carrier",
    "名称|名稱|姓名|产品|商品|品名|类别|地区|区域|城市|店|部门|部門|客户|供应商|渠道|仓库|性别|班[次级组]|销售员|科室|车间|产线",
)
SELLER = any_of("supplier|vendor|payee|merchant|lieferant|fournisseur|proveedor|fornecedor|fornitore", "供应商|支払先")
BUYER = any_of("(?:^|(?<=/)|(?<=/ )|(?<= or ))(?:[ck]liente?|customer|kunde)", "(?:^|/)客户")
PARTY = any_of(
    "^(?:full |last )?name|^nom|employee|staff|member|student|pupil|tenant|worker|department|donor|recipient|owner"
    "|beneficiary|claimant|patient|guest|attendee|volunteer|(?:paid|sold) to|received from",
    f"姓名|员工|工号|氏名|mitarbeiter|报销人|捐[赠款]人|[业户]主|患者|[学學]生|{SELLER.pattern}|{BUYER.pattern}",
)
"""Those who pay or are paid."""
OBSERVED = any_of(
    "patient|subject|sample|specimen|animal|student|pupil|exam|test|score|mark|bmi|height|birth|age|respondent"
    "|plot|mouse|replicate|treatment|dose(?!s)|assay",
    "患者|样[品本]|学[生号]|考试|成绩|语文|身高|读数",
)
"""In a table of these, a figure describes its row and is no part of a whole."""
OF_RATES = any_of(
    r"price|rate|average|mean|median|index|percent|tariff|catalog(?:ue)?"
    r"|(?:fee|pay|salary) (?:schedule|scale|spine)|per (?:capita|head|hour|diem|unit|\d+)",
    "[%价率均]|price|preis|diem",
)
"""A title that says so of the figures below it."""
_RATE = any_of(
    "price|rate|ratio|percent|percentage|pct|share(?!s)|avg|average|mean|median|per|each|score|rating|grade|age|vs"
    "|unit (?:cost|value|amount|weight)|(?<!last )(?<!this )(?<!prior )year|margin|growth|index|min(?!s)|max|minimum"
    "|maximum|limit|threshold|reorder|rank|hourly|wage(?!s)|tariff|point|mark|star|temperature|ph|reading|odometer"
    "|since|largest|highest|lowest|typical|percentile|preço|prezzo|prijs|cena|цена"
    "|prix|precio|taux|unit[aá]i?r(?:e|io)|moyen|moyenne|promedio|pro|je|(?:pack|case|lot) (?:size|qty|quantity)"
    "|^(?:open|close|high|low|retail|wholesale|rrp|msrp)$|(?<=\\()(?:[mμ][gl]|[mc]m|months|yrs|wks)|kw",
    r"(?<!\d)%|\(.*/|[a-z元$€£]/ ?(?:[a-z]{1,5}|\w)\b|preis|satz(?<!umsatz)|schnitt|[单單単售进][价價価]|[价價]格|率"
    "|[占佔]比|比[例重]|均|[同环]比|成[绩績]|分数|[评得总]分|年[龄齡齢]|[温浓]度|指数|单位成本|每|时薪|标准|限额|额度"
    "|安全库存|额定",
)
_LEVEL = any_of(
    "(?:stock|staff|running)(?! (?:cost|hour|sold|purchase|expense))|inventory|on hand|balance|outstanding|headcount"
    "|population|residents|inhabitants|employees|fte|members|subscribers|followers|cumulative"
    "|students|pupils|households|enroll?ment|assets|debt|mrr|arr|rolling|trailing|[ymq]td|ltm|ttm|accumulated"
    "|available|remaining|(?<!past )(?<=. )due$|owed|owing|arrears|to date|opening|closing"
    "|as (?:of|at)|snapshot|(?:month|year) end|saldo|solde",
    "bestand|库存|庫存|在庫|[余餘]额|残高|结[存余]|[人户]口|在[职校册]|累计|期[初末]|[月年]末|盘点|[存贷]款",
)
_REVENUE = ending(
    "revenue|sale|turnover|gmv|takings|vente|venta|venda", "umsatz|omzet|[销銷]售[额額]|营业额|营收|收入|売上高?"
)
_TOTAL = ending(
    r"(?:sub)?totale?|totaal|sum|(?:total|line|extended) price|(?:order|sales|invoice|total) value",
    "summe|合[计計]|总[价计]",
)
CHARGED = any_of("paid|billed|takings|revenue|sale", "[实已][收付缴]|[收缴]费")
_MONEY = ending(
    "profit|income|cost|expense|expenditure|spend|spending|spent|payment|paid|budget|actual|tax|vat|gst|debit|credit"
    "|net|gross|donation|gift|grant|award|funding|contribution|commission|bonus|tip|refund|deposit|withdrawal|receipt"
    "|purchase|freight|shipping|overtime|deduction|due|(?:money|paid|cash) (?:in|out)|netto|brutto|soll|haben"
    "|claim|reimbursement|allocation|dividend|investment|proceeds|payout|subsidy|duty|postage|compensation|claimed|billed|invoiced|(?:dis|reim)bursed"
    "|raised|awarded|collected|principal|royalt(?:y|ie)|offering|pledge|settlement|recharge|levy|toll"
    "|stipend|payable|rebate|penalty|débit|crédit|gasto|ingreso|dépense|recette|ht|ttc|pago|pagado|payé",
    "kosten|ausgaben|einnahmen|利[润潤]|成本|[费費]用?|支出|奖金|[预預决]算|税|款|[额額]|[借贷]方"
    "|[补津]贴|投资|erlös|[产原净]值|小计|[实應应實][发收付缴]|提成|[入出礼罚押]金|액",
)
_ENDINGS: dict[Nature, re.Pattern[str]] = {
    "pay": ending(
        "salary|pay|wages|earning|fee|fine|charge|premium|fare|rent|dues|tuition|(?:monthly|weekly) payment|salaire"
        "|cotisation|h?onorari[ou]s?|honoraire",
        "gehalt|beitrag|gebühr|工[资資]|薪[资酬水]?|租金|給与",
    ),
    "money": re.compile("|".join(pattern.pattern for pattern in (_REVENUE, _TOTAL, _MONEY))),
    "held": ending(r"\w+ value", "价值|市值"),
    "count": ending(
        "units|count|orders|volume|hours|hrs|minutes|mins|visit|visitor|click|view|download|sold|piece|pcs"
        "|items|boxe|cases|pallet|tickets|call|session|impression|transaction|passenger|attendee|attendance|guest|vote"
        "|birth|death|admission|applications|nights|litre|liter|litro|horas|heures|gallon|tonne|ton|kwh|mwh"
        "|usage|consumption|output|production|emission|talk time",
        "menge|stunden|[销銷产用电货]量|[人件次笔单个台箱]数|人次|工时|时长",
    ),
    "weight": ending("weight|kg|lb|poids|peso|mile|mileage|km|distance|duration", "gewicht|重量|净重|里程"),
    "vague": ending("value|wert|valeur|valor", "数值"),
}
_BARE_AMOUNT = (
    "amount(?! of)|amt|montant|importe|importo|monto|bedrag|bel[oø][pb]p?|kwota|сумм?а|částka|tutar|összeg|jumlah"
)
_AMOUNT = any_of(f"{_BARE_AMOUNT}|^revenue", "betrag|金[额額]")
_QUANTITY = any_of(r"quantity|qty|^(?:number|no\.?|#) of|quantité|cantidad|quantità|aantal", "anzahl|[数數]量")
WHEN = (
    r"q[1-4]|h[12]|fy ?\d*|(?:19|20)\d\d(?:[ /]\d\d)*年?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?(?: \d\d)?|(?:last|this|prior) (?:year|month)|target|\d+月|.季度|目标"
)
IN_A_CURRENCY = any_of("usd|eur|gbp|cny|rmb|jpy|chf|cad|aud|inr|base|home|converted", "[$€£¥元円]|本位?币|人民币")
_BESIDE_THE_POINT = re.compile(
    rf"[(\[].*|(?<![a-z])(?:in )?(?:{WHEN}|usd|eur|gbp|cny|rmb|chf|cad|aud|inr)(?![a-z])|万?元|[$€£¥:*]|\d+$"
    r"| (?:[a-z]{2,}ed|taken|given|(?:inc|ex)c?l?\.? \w+)\b"
)
_ANY_FIGURE = ending(
    f"{_BARE_AMOUNT}|value|valor|totale?|sum|summ[ae]|count|number|quantity|qty|units|figure|betrag"
    "|^(?:gross|net|budget|actual|hours)",
    "金[额額]|数[值量]|^人数|价税合计|[交发变][易生动]额|[预决]算数?|금액",
)
_PLAIN_WORD = re.compile("line|lineitem|order|invoice|extended|monthly|worked|on|hand|in|out|of|money|cash")


@lru_cache(maxsize=1 << 14)
def words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[_-]", " ", unicodedata.normalize("NFKC", name[:200]))
    return " ".join(spaced.lower().split())


def says(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.search(words(name)))


def words_in(title: str) -> list[str]:
    """Chinese has no spaces, so a word may end anywhere."""
    whole = re.findall(r"[^\W_]+", words(title))
    return [title, *whole, *(word[:n] for word in whole if not word.isascii() for n in range(2, len(word)))]


def head_of(name: str) -> str:
    """Without its unit, period or participle, a name ends in what it measures: `Total cholesterol` is no total."""
    return " ".join(_BESIDE_THE_POINT.sub(" ", words(name)).split())


@lru_cache(maxsize=1 << 14)
def nature_of(name: str) -> Nature:
    head = head_of(name)
    if says(_RATE, re.sub("(?i)(total|line|extended).price", "", name)):
        return "rate"
    signs: list[tuple[Nature, bool]] = [("level", says(_LEVEL, name)), ("count", says(_QUANTITY, name))]
    signs += [("money", says(_AMOUNT, name)), *((nature, says(form, head)) for nature, form in _ENDINGS.items())]
    signs += [("period", not head and bool(re.search(WHEN, words(name))))]
    return next((nature for nature, shown in signs if shown), "")


def names_a_quantity(name: str) -> bool:
    return nature_of(name) in ("level", "money", "held", "count", "pay")


def names_money(name: str) -> bool:
    return nature_of(name) in ("money", "held", "pay")


def is_bare(name: str) -> bool:
    """Such a name leaves it to the rows to say what is counted."""
    return says(_ANY_FIGURE, head_of(name)) or nature_of(name) in ("period", "")


def names_a_flow(name: str) -> bool:
    """Something that happens in a period, as sales and hours do."""
    rest = re.sub("amount|value|total|count|quantity|qty|units|金额|数量", "", words(name))
    return any(nature_of(word) in ("money", "count", "pay", "weight") for word in [rest, *rest.split()])


def is_plain(name: str) -> bool:
    """No word of it is unknown, and so might make it something else, as in Base tax or Engine hours."""
    parts = head_of(name).split()
    is_qualified = nature_of(name) == "weight" and len(parts) > 1  # A gross weight may have the lorry in it.
    return not is_qualified and all(nature_of(word) or _PLAIN_WORD.fullmatch(word) for word in parts)


def names_a_date(name: str) -> bool:
    return says(DATE, name) and (not names_a_quantity(name) or bool(re.search("date$|日期$|^due$", words(name))))


def is_familiar(name: str) -> bool:
    return bool(nature_of(name)) or any(says(pattern, name) for pattern in (CODE, PERIOD, DATE))


def importance(name: str) -> int:
    """Sorts the likeliest main measure first."""
    ranks = (says(_REVENUE, head_of(name)), says(_AMOUNT, name) or says(_TOTAL, head_of(name)), names_money(name))
    return (*ranks, True).index(True)
