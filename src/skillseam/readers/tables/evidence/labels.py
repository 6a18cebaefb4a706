"""What a column's heading says of its labels, and what a label or a title says of the figures."""

import re
from functools import lru_cache

from skillseam.readers.tables.values import names, numbers
from skillseam.readers.tables.values.names import any_of, ending, nature_of, says, words

LINES = re.compile("^name$|[ck]ategor|account|item|^line$|heading|classification|类别|分类|科目|项目")
ENTRY_TYPE = re.compile(
    "^(?:transaction|txn|trans|entry|record|doc|document|account|voucher|movement) (?:type|kind)$"
    "|^(?:direction|side|(?:cash )?flow|entry|transaction|txn|movement|(?:交易|单据|账[务目])类型|区分|方向)$"
)
TYPE = re.compile(
    "^(?:(?:invoice )?t[yi]p[eo]?|kind|nature|activity|action|operation|reason|(?:发票|业务)?类型|[性属][质性]|业务)$"
)
VIEWS = ending(
    "(?:e?s[cz]enari[ou]?|scénario|cenário|vers[iã]\\w+|revis[iã]\\w+|measure|metric|indicator"
    "|variable|parameter|analyte|kpi|element|^level)(?: name)?",
    "指标|层级|版本|口径|情景",
)
SCALE = ending("band|bracket|tier|stage|step|plan|option", "档|阶段|方案")
STATUS = any_of(
    "state|statut|estado|stato|état|situa[cç]\\w+|stan|stav|durumu?|tila|outcome",
    "status|статус|состояние|[状狀][态態况況]|ステータス|상태",
)
STANDING = re.compile(
    r"^(?:(?:un|not |part\w* |fully )?(?:paid|billed|invoiced|reconciled|shipped|delivered|fulfilled|received)"
    "|open|closed|(?:over|past )?due|successful|succeeded|success|on hold|dispatched|current|late|checked.(?:in|out)"
    "|pending|awaiting.*|partial|outstanding|sent|submitted|approved|confirmed|cleared|posted|settled|issued"
    "|complete|completed|done|processing|processed|active|in (?:progress|transit|stock|use|storage)|ok|low"
    "|reorder|reimbursed|under .*|ongoing|awarded|gemahnt|impayée?|en retard|en cours|vencid[oa]|da pagare"
    "|bezahlt|offen|überfällig|payée?|en attente|pagad[oa]|pag[oa]|pagat[oa]|pendi?ente|betaald"
    "|[已未待](?:支?付款?|收[款货]?|发[货放]|完成|结[算清]|签收|报销|开票|审[核批]|缴[费纳]?)|(?:交易|支付)?成功|完成|正常|..中"
    "|yes|no|y|n|true|false|是|否|cash|cheque|check|card|online|bank transfer|现金|微信|支付宝|刷卡)$"
)
"""The states in which a row is known to count, and ways to pay."""
FELL_THROUGH = re.compile(
    r"\b(?:void|cancel|an+ul|geannul|e?storn|refund|re[ei]?mbo|rimbors|erstatt|return|retour|devol|devue|revers"
    r"|reje[cti]|recha[zc]|re[cf]us|rifiut|abgelehnt|afgewezen|declin|denied|fail|unsuccess|lost|perd|withdr|expire|lapse"
    r"|draft|entwurf|borrador|brouillon|duplic|delet|supersed|substitu|charge.?back|disput|bounce|writt?en?.off|no.?show|abandon"
    r"|not (?:awarded|approved|selected)|iptal|makul|zru[sš]|peru|tühist|odrzu|отмен|аннул|возврат)"
    "|[废廢退拒驳冲]|取消|撤[销回]|关闭|關閉|失[败敗]|草稿|无效|未(?:中标|通过)|キャンセル|返[品金]|취소|환불"
)
"""There are countless states in which a row counts, and few in which it does not."""
VOID = re.compile(r"^(?:is )?(?:void|cancel|refund|return|reversed|deleted)|作废|取消|退[款货]")
MOVEMENT = any_of(
    "payment|transfer|credit|debit|adjustment|withdrawal|redeem(?:ed)?|redemption|issued|payout|paid out|expense",
    "[转退提回][账款现]",
)
CURRENCIES = ending("currency(?: code)?|curr|ccy|währung|whg|devise|moneda|valuta", "[币幣][种别別種]|货币|通貨")
UNITS = ending("unit|unit size|uom|unit of measure|einheit|unité|unidad", "[单單単]位")
MONEY_UNIT = re.compile(
    rf"(?<!\w)({numbers.CURRENCY}|(?i:(?:dollar|euro|pound|yen|thousand|million)s?)|[美欧日港英][元币镑])$"
)
UNIT = re.compile(
    rf"{numbers.UNITS}|%|each|ea|box(es)?|(pack|case|bag|bottle|roll|dozen|tonne|litre|piece)s?|[个卷桶袋瓶包盒套]",
    re.I,
)
IN_UNIT = re.compile(rf"[(（]([万亿千]?(?:{numbers.UNITS}|{numbers.CURRENCY}|%))[)）]$")
_SORT = re.compile("method|tender|card|paid|pa[yg]a?ment|方式| type$| by$|..类型$|[人组]$")
_SENSES = {
    "apart": ending(
        "(?<!non )(?<!for )profit|loss|margin|surplus|deficit|ebit|ebitda|net income|net pay|résultat|variance"
        "|^(?:void|voided|cancell?ed|failed|declined|rejected|superseded|storniert|annulée?)"
        "|^(?:last|prior|previous) (?:year|period)|^[lp]y",
        "利润|毛利|ergebnis|作废|取消|失败|关闭|[上去]年|同期|^上期|vorjahr",
    ),
    "plan": ending("budget|budgeted|forecast|^plan|planned|target|estimate|projected|^quote", "预算|^计划|目标|预测"),
    "back": ending(
        "^(?:refund|refunded|return|returned|credit (?:note|memo)|chargeback|gutschrift|avoir)", "^退[款货]"
    ),
    "income": ending("income|revenue|turnover|paycheck|einnahmen?|recette|ingreso|omzet", "收入|売上高?|erlöse"),
    "owed": ending("liabilit(?:y|ie)|payable|equity|loan|mortgage|creditor|passif|passiva", "负债|权益|借款|应付账款"),
    "rate": ending("rate(?!s)|ratio|^average.*", "[%率]"),
}
_IN = any_of(
    "income(?! tax)|revenue|sale|sold|sell|takings|proceeds|receipt|received|earned|earning|deposit|dividend|interest"
    "|donation|grant|funding|contribution|offering|sponsorship|fundrais(?:er|ing)|top up|repayment|cashback"
    "|salary|wages|einnahmen?|recette|ingreso|spenden|ven[dt][ae]|donor",
    "[收入卖捐]|[进到]账|销[售项]|充值|工资|奖金|[拨回]款|所得|营业|利息|[会缴]费|赞助|売上|수입",
)
_OUT = any_of(
    "expense|expenditure|cost|costo|spend|spending|spent|paid|bought|buy|purchase|withdrawal|payout|outlay|outgoing"
    "|fee|bill|deduction|disbursement|ausgaben?|dépense|gasto|spes[ae]|despesa|^sent$",
    "[支出付购买費]|领用|[开报]销|进[货项]|(?<![经班会])费|지출",
)
_SPENT_ON = any_of(
    "rent|hire|repair|maintenance|insurance|utilitie|grocerie|food|meal|dining|dinner|lunch|travel|transport|taxi|train"
    "|hotel|fuel|parking|shopping|entertainment|office|supplie|software|postage|printing|equipment|consumable|material"
    "|marketing|cleaning",
    "[房场]租|水电|[餐饮材]|交通|差旅|住宿|办公|娱乐|维修|日用|人工",
)
_SIDE = re.compile("[cdhs]|[cd]r|in|out|soll|haben|[借贷]方?")
_BOTH_WAYS = re.compile(
    r"收入?支|收付|出入|进[出销]|\bin\W+(?:and )?out\b|(?:income|revenue|einnahmen) (?:or )?(?:exp|ausg)"
)
_JOINED = re.compile(r"(\w+) ?(?:\b(?:and|or|vs|und|et|y)\b|[&与和及]) ?(\w+)")


def is_part(heading: str) -> bool:
    """Who, where, which product and which sort of it divide a whole into parts. A category or a type may not."""
    is_open = any(says(form, heading) for form in (LINES, TYPE, ENTRY_TYPE, STATUS, VOID, _BOTH_WAYS))
    return not is_open and any(
        says(form, heading) for form in (names.SUBJECT, names.PARTY, names.CODE, names.DOCUMENT, _SORT)
    )


def are_opposites(heading: str, one: str, other: str) -> bool:
    """By their own words, or by a heading such as Dr/Cr or Revenue or Expense."""
    pair = {words(one), words(other)}
    named = pair <= set(re.split(r"\W+", heading.lower())) or says(_BOTH_WAYS, heading)
    return named or set(map(way_of, pair)) == {"in", "out"} or all(map(_SIDE.fullmatch, pair))


@lru_cache(maxsize=1 << 14)
def sense_of(label: str) -> str:
    """What a row's label says that its figure is."""
    text = re.sub(r"\s*[(\[](?!%).*|[:)\s\d]+$", "", words(label))
    sense = next((sense for sense, pattern in _SENSES.items() if pattern.search(text)), "")
    return sense or (nature_of(label) if nature_of(label) in ("count", "level") else "")


@lru_cache(maxsize=1 << 14)
def way_of(text: str) -> str:
    """`Rent received` comes in, though rent goes out."""
    return "in" if says(_IN, text) else "out" if says(_OUT, text) or says(_SPENT_ON, text) else ""


def way_of_title(title: str) -> str:
    """It is "one" if the title names what the money is, but not which way it goes."""
    pairs = _JOINED.findall(words(title).replace("payment", "cost"))
    if says(_BOTH_WAYS, title) or any(set(map(way_of, pair)) == {"in", "out"} for pair in pairs):
        return "both"
    if says(_IN, title) or says(_OUT, title):
        return way_of(title)
    named = (word for word in names.words_in(title) if not names.is_bare(word) and not word.endswith("费"))
    return "one" if any(map(names.names_money, named)) or says(names.DOCUMENT, title) else ""
