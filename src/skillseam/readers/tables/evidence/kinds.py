"""Finds the columns whose labels divide a table's figures into kinds that do not add up."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache

from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.tables.evidence.survey import Doubt, Survey
from skillseam.readers.tables.phrases import listed
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import any_of, ending, head_of, nature_of, says
from skillseam.readers.tables.values.numbers import CURRENCY, UNITS

MAX_RIVALS = 8
MAX_STATES = 8
_SENSES = {
    "result": ending(
        "(?<!non )(?<!for )profit|loss|margin|surplus|deficit|ebit|ebitda|net income|net pay|résultat",
        "利润|毛利|ergebnis",
    ),
    "owed": ending("liabilit(?:y|ie)|payable|equity|loan|mortgage|creditor|passif|passiva", "负债|权益|借款|应付账款"),
    "owned": ending("asset|receivable|cash|bank|saving|debtor|actif|aktiva", "资产|资金|存款|应收账款"),
    "plan": ending("budget|budgeted|forecast|plan|planned|target|estimate|projected|variance", "预算|计划|目标|预测"),
    "actual": ending("actual|outturn|ist|réel|real", "实际|决算|実績"),
    "void": ending("^(?:void|voided|cancell?ed|failed|declined|rejected|storniert|annulée?)", "作废|取消|失败|关闭"),
    "back": ending(
        "^(?:refund|refunded|return|returned|credit note|credit memo|chargeback|gutschrift|avoir)", "^退[款货]"
    ),
    "income": ending(
        "income|revenue|turnover|^salary|(?:basic|gross) pay|paycheck|einnahmen?|recette|ingreso|omzet",
        "收入|売上高?|erlöse",
    ),
    "in": ending(
        "sale|^(?:(?:money |cash |stock |paid )?in"
        "|receipt|received|deposit|credit|cr|c|h|haben|invoice|sell|export|inflow|incoming)",
        "^[收贷入].?",
    ),
    "out": ending(
        "expense|expenditure|cost|cogs|rent|wage|salarie|purchase|ausgaben?|dépense|gasto|egreso"
        "|^(?:(?:money |cash |stock |paid )?out"
        "|payment|withdrawal|debit|dr|d|s|soll|buy|import|outflow|outgoing|issue|issued)",
        "支出|成本|费用?|kosten|^[付支借出].?",
    ),
    "earlier": ending("^(?:last|prior|previous) (?:year|period)|^[lp]y", "[上去]年(?:同期)?|^上期|vorjahr"),
    "rate": ending("rate(?!s)|ratio|^average.*", "[%率]"),
}
_IN_AND_OUT = ({"in", "out"}, {"income", "out"}, {"income", ""}, {"back", ""}, {"back", "in"}, {"back", "income"})
_UNLIKE = (
    {"owed", "owned"},
    {"plan", "actual"},
    {"void", ""},
    {"result"},
    {"earlier"},
    {"income", "count"},
    {"income", "level"},
)
_MEASURES = ending(
    "(?:scenario|measure|metric|indicator|variable|parameter|analyte|kpi|element|level)(?: name)?", "指标|层级"
)
_SCALE = ending("band|bracket|tier|stage|step", "档|阶段")
LINES = re.compile("^name$|[ck]ategor|account|item|line|类别|分类|科目|项目")
ENTRY_TYPE = re.compile(
    "^(?:transaction|txn|trans|entry|record|doc|document|account|voucher|movement) (?:type|kind)$"
    "|^(?:direction|side|flow|entry|transaction|txn|movement|(?:交易|单据|账[务目])类型|区分|方向)$"
)
TYPE = re.compile(
    f"{ENTRY_TYPE.pattern}"
    "|^(?:(?:invoice )?t[yi]p[eo]?|kind|nature|activity|action|operation|(?:发票|业务)?类型|[性属][质性]|业务)$"
)
_SORT = re.compile(" type$| by$|..类型$|[人组]$")
_STATUS = any_of(
    "state|statut|estado|stato|état|situa[cç]\\w+|stan|stav|durumu?|tila|outcome",
    "status|статус|состояние|[状狀][态態况況]|ステータス|상태",
)
_STANDING = re.compile(
    r"(?:un|not |part\w* |fully )?(?:paid|billed|invoiced|reconciled|shipped|delivered|fulfilled)"
    "|open|closed|(?:over|past )?due|successful|succeeded|success|on hold|dispatched|current|late|checked.(?:in|out)"
    "|pending|awaiting.*|partial|outstanding|sent|issued|submitted|approved|confirmed|received|cleared|posted|settled"
    "|complete|completed|done|processing|processed|active|in (?:progress|transit|stock|use|storage)|ok|low"
    "|reorder|reimbursed|under .*|ongoing|awarded|gemahnt|impayée?|en retard|en cours|vencid[oa]|da pagare"
    "|bezahlt|offen|überfällig|payée?|en attente|pagad[oa]|pag[oa]|pagat[oa]|pendi?ente|betaald"
    "|[已未待](?:支?付款?|收[款货]?|发[货放]|完成|结[算清]|签收|报销|开票|审[核批]|缴[费纳]?)|(?:交易|支付)?成功|完成|正常|运输中"
)
"""The states in which a row is known to count. Any other may be a word for cancelled, in some language."""
_WAY_TO_PAY = re.compile("method|tender|card|paid|payment|方式")
_PARTS = (names.SUBJECT, names.PERSON, names.BUYER, names.SELLER, names.CODE, names.DOCUMENT, _WAY_TO_PAY)
_CURRENCIES = ending("currency(?: code)?|curr|ccy|währung|whg|devise|moneda|valuta", "[币幣][种别別種]|货币|通貨")
_UNITS = ending("unit|uom|unit of measure|einheit|unité|unidad", "[单單単]位")
_UNIT = re.compile(rf"{UNITS}|%|each|ea|box(es)?|(pack|case|bag|bottle|roll|dozen|tonne|litre|piece)s?", re.I)
_BRACKETED_UNIT = re.compile(rf"[(（]([万亿千]?(?:{UNITS}|{CURRENCY}|%))[)）]$")


def about_kinds(survey: Survey, k: int, *, confirmed: bool) -> Iterator[Doubt]:
    """The file's own total settles all but units, which not even the file may add up."""
    for by in (by for by, groups in survey.groups.items() if len(groups) > 1 or _is_void_mark(survey, by)):
        if _tells_units(survey, k, by) or (not confirmed and (_tells_views(survey, k, by) or _opposes(survey, k, by))):
            yield doubt_by(survey, by, msg("{name} tells unlike figures apart ({items})"))
        elif not confirmed and _may_not_count(survey, k, by):
            yield doubt_by(survey, by, msg("some rows may not count, going by their {name} ({items})"))


def doubt_by(survey: Survey, by: int, why: str) -> Doubt:
    items = listed([one_line(label, 20) for label in survey.groups[by]], 4)
    return Doubt(why.format(survey.names[by], items), f"c{by}")


def is_part(heading: str) -> bool:
    """Who, where, which product and which sort of it divide a whole into parts. A category or a type may not."""
    is_open = says(LINES, heading) or says(TYPE, heading)
    return not is_open and any(says(form, heading) for form in (*_PARTS, _SORT, _STATUS))


def added_across(survey: Survey) -> list[str]:
    """The columns whose groups a sum takes together, though nothing shows that they are parts of one whole."""
    known = (*_PARTS, _CURRENCIES, _UNITS, LINES)
    return [
        survey.names[by]
        for by in sorted(survey.labels, key=survey.distinct)
        if survey.is_grouped_by(by)
        and (says(_STATUS, survey.names[by]) or not any(says(form, survey.names[by]) for form in known))
        and not all(_STANDING.fullmatch(names.words(label)) for label in survey.groups[by])
    ][:2]


def about_rivals(survey: Survey) -> Iterator[Doubt]:
    """Quotes for one job, or drafts of one estimate, lie close together, which the parts of a whole seldom do."""
    money = [k for k in survey.having("amount") if names.names_money(survey.names[k])]
    k = min(money, key=lambda k: names.importance(survey.names[k]), default=None)
    by_period = any(survey.columns[time].type in ("text", "integer") for time in survey.times)
    billed = survey.labelled_by(names.DOCUMENT) or says(names.DOCUMENT, survey.layout.title)
    if k is None or by_period or billed or sense_of(survey.names[k]) in ("in", "income"):
        return
    for by in survey.labels:
        heading = survey.names[by]
        parts = any(says(form, heading) for form in (names.SUBJECT, names.PERSON, names.CODE, LINES))
        rivals = not parts or says(names.SELLER, heading) or (heading.lower() == "name" and len(survey.figures) == 1)
        if rivals and any(_lie_close(survey, k, by, job) for job in (None, *survey.labels)):
            why = msg("the figures of each {name} lie close together, as rival quotes or drafts do", heading)
            yield Doubt(why, f"c{by}")
            return


def _lie_close(survey: Survey, k: int, by: int, job: int | None) -> bool:
    """The whole table is about one job, unless a column names several. More offers may spread wider."""
    if survey.distinct(by) > MAX_RIVALS or survey.distinct(by, by if job is None else job) < survey.size:
        return False
    offers = defaultdict(list)
    for n in survey.values(k).nonzero()[0].tolist():
        offers[None if job is None else survey.sample[job][n]].append(survey.values(k)[n])
    close = [min(each) < max(each) <= min(each) * min(2, 1 + (len(each) - 1) / 4) for each in offers.values()]
    return sum(close) > 0.7 * len(close)


def _is_void_mark(survey: Survey, by: int) -> bool:
    """A column such as Refunded, or a status that is empty where all is well."""
    heading = survey.names[by]
    is_flag = sense_of(names.words(heading).removeprefix("is ").removeprefix("是否").rstrip("?")) in ("void", "back")
    return survey.distinct(by) > 1 and (says(_STATUS, heading) or is_flag)


def _may_not_count(survey: Survey, k: int, by: int) -> bool:
    """Among dealings, those that fell through are few, and have a state that is not the commonest."""
    dealings = survey.dated or survey.labelled_by(names.DOCUMENT) or survey.labelled_by(names.CODE)
    if not (dealings and _is_void_mark(survey, by)) or survey.distinct(by) > MAX_STATES:
        return False
    rows = Counter(str(label).lower() for label in survey.sample[by])
    del rows[max(rows, key=rows.__getitem__)]
    others = {label.lower() for label, sums in survey.groups[by].items() if sums.get(k, 0) > 0}
    unknown = sum(rows[label] for label in others if not _STANDING.fullmatch(names.words(label)))
    are_places = all(re.fullmatch("[A-Z]{2}", label) for label in survey.groups[by])
    return 0 < unknown <= 0.4 * survey.size and not are_places


def _tells_units(survey: Survey, k: int, by: int) -> bool:
    nature, heading, labels = nature_of(survey.names[k]), survey.names[by], survey.groups[by]
    if len({label.lower().rstrip("s.") for label in labels}) < 2:
        return False
    if says(_CURRENCIES, heading) or all(re.fullmatch(CURRENCY, label) for label in labels):
        return nature not in ("count", "weight") and not says(names.IN_A_CURRENCY, survey.names[k])
    if "country" in heading.lower() and re.search("(?i)local|lcu", survey.names[k]):
        return True
    known = sum(bool(_UNIT.fullmatch(label)) for label in labels) / len(labels)
    beside = abs(k - by) == 1 and nature in ("count", "vague", "period", "")
    is_unit = known > 0.7 or (says(_UNITS, heading) and (known > 0 or beside))
    counted = any(nature_of(survey.names[other]) in ("count", "level") for other in survey.figures if other != k)
    return is_unit and not (counted and nature in ("money", "pay", "rate"))


def _tells_views(survey: Survey, k: int, by: int) -> bool:
    """Where each thing has a row for each of a few labels, those are parts of it only if the heading says so."""
    heading, labels = survey.names[by], survey.groups[by]
    if says(_MEASURES, heading) or (says(_SCALE, heading) and len(labels) == survey.sheet.rows):
        return True
    if len(labels) == 2 and set(re.split(r"\W+", heading.lower())) >= {label.lower() for label in labels}:
        return not _is_netted(labels, k)  # As Dr/Cr does, it names two opposites.
    few = len(labels) <= min(12 if is_unnamed(survey.names[k]) else 2, survey.size / 2)
    return few and by in survey.labels and not says(names.SUBJECT, heading) and survey.crosses(by, density=0.6)


def _is_netted(groups: Mapping[str, Mapping[int, float]], k: int) -> bool:
    """Money out is written as negative, so the sum is the net."""
    return len({sums[k] > 0 for sums in groups.values() if sums.get(k)}) > 1


def is_unnamed(name: str) -> bool:
    return says(names.ANY_FIGURE, head_of(name)) or nature_of(name) == "period"


def _opposes(survey: Survey, k: int, by: int) -> bool:
    """Whether the labels speak of opposites, such as income and costs, or of figures of several sorts."""
    heading, groups = survey.names[by], survey.groups[by]
    if says(names.SUBJECT, heading) and not says(LINES, heading):
        return False
    own = [label for label, sums in groups.items() if sums.get(k) or not any(sums.values())]
    senses = {sense_of(label) for label in own if len(label) > 1 or len(groups) == 2}
    grouping = len(groups) <= 0.75 * survey.sheet.rows
    if says(_WAY_TO_PAY, heading) or (
        survey.dated and not grouping and (len(groups) > 6 or all(" " in text for text in groups))
    ):
        senses &= {"", "income", "back", "void"}  # Credit is a way to pay there, and free text has every word.
    if survey.dated and not survey.periodic:
        senses -= {"owed", "count", "level", "result"}
    subject = set(map(sense_of, [survey.names[k], heading, *survey.title_words])) & {"income", "out"}
    if subject == {"income"} and "out" not in senses:
        senses -= {"income"}  # These are kinds of income.
    if subject == {"out"} and not any("income" in label.lower() or "收入" in label for label in own):
        senses -= {"income", "in"}  # A salary is a cost there.
    units = {found[1] for label in groups if (found := _BRACKETED_UNIT.search(label))}
    if is_unnamed(survey.names[k]) and not survey.dated and (len(units) > 1 or senses > {"rate"}):
        return True
    netted = _is_netted(groups, k) and (grouping or survey.dated)
    return any(pair <= senses for pair in (*_UNLIKE, *(() if netted else _IN_AND_OUT)))


@lru_cache(maxsize=1 << 14)
def sense_of(label: str) -> str:
    """What a row's label says that its figure is."""
    text = re.sub(r"\s*[(\[](?!%).*|[:)\s\d]+$", "", names.words(label))
    sense = next((sense for sense, pattern in _SENSES.items() if pattern.search(text)), "")
    return sense or (nature_of(label) if nature_of(label) in ("count", "level") else "")
