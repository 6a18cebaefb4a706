"""A bare Amount with no sign does not say whether it came in or went out, so the rest of the table must."""

import re
from collections import Counter
from collections.abc import Iterator

from skillseam.protocol.messages import msg
from skillseam.readers.tables.evidence.kinds import ENTRY_TYPE, LINES, TYPE, doubt_by, is_part, is_unnamed, sense_of
from skillseam.readers.tables.evidence.survey import Doubt, Survey
from skillseam.readers.tables.values import names
from skillseam.readers.tables.values.names import any_of, head_of, nature_of, says

_IN = any_of(
    "income|revenue|sale|sold|takings|receipt|received|earned|earning|deposit|dividend|interest|donation|grant|funding"
    "|contribution|offering|sponsorship|fundrais(?:er|ing)|top up|repayment|cashback|salary|wages"
    "|einnahmen?|recette|ingreso",
    "[收入卖捐]|[进到]账|销[售项]|充值|工资|奖金|[拨回]款|所得|营业|利息|[会缴]费|赞助",
)
_OUT = any_of(
    "expense|expenditure|cost|spend|spending|spent|paid|bought|purchase|withdrawal|payout|outlay|outgoing|fee|bill"
    "|deduction|disbursement|ausgaben?|dépense|gasto",
    "[支出付购买]|领用|[开报]销|进[货项]|(?<![经班会])费",
)
_COST = any_of(
    "rent|hire|repair|maintenance|insurance|utilitie|grocerie|food|meal|dining|dinner|lunch|travel|transport|taxi|train"
    "|hotel|fuel|parking|shopping|entertainment|office|supplie|software|postage|printing|equipment|consumable|material"
    "|marketing|cleaning",
    "[房场]租|水电|[餐饮材]|交通|差旅|住宿|办公|娱乐|维修|日用|人工",
)
"""What money is commonly spent on."""
_MOVEMENT = any_of(
    "payment|refund|transfer|credit|debit|adjustment|withdrawal|redeem|redemption|dispatched|issued",
    "[转退提回][账款现]",
)
_BOTH_WAYS = re.compile(
    r"收入?支|收付|出入|进[出销]|\bin out\b"
    "|(?:income|revenue|receipt|sale|einnahmen)s? (?:expen|costs|payments|purchases|ausg)"
)
_EXPENSE = re.compile("(?i)expen[sd]|支出")
_TENDER = any_of("cash|cheque|check|card|online|bank transfer", "现金|微信|支付宝|刷卡")
_CATEGORY = re.compile("[ck]ategor|^account|classification|类别|分类|科目")
_PARTY = any_of(
    "donor|recipient|beneficiary|claimant|merchant|tenant|patient|guest|employee|(?:paid|sold) to|received from"
    "|order|receipt|booking|claim|contract",
    r"^(?!voucher|trans|txn|entry|journal|ref|doc|acc|che|line|item|row|rec|ser|user|ca[tr])"
    r"[a-z]{3,} (?:no|id|number)\b|订单|合同|报销人|捐[赠款]人|业主|患者|姓名",
)
"""Besides a buyer or a seller, those who stand on one side only, and papers that do."""
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "是", "否"}


def about_direction(survey: Survey, k: int) -> Iterator[Doubt]:
    """Of the columns that may tell in from out, the plainest divides the figure."""
    why = msg("nothing shows that it all goes one way, and {name} may tell in from out ({items})")
    if (survey.values(k) < 0).mean() >= 0.1:
        return
    for by, labels in survey.groups.items():
        is_either = says(_IN, survey.names[by]) and says(_OUT, survey.names[by]) and len(labels) == 2
        if is_either and all(sums.get(k) for sums in labels.values()):  # As Revenue or Expense is.
            yield doubt_by(survey, by, why)
            return
    if not _is_bare(survey, k):
        return
    ways = {
        by: Counter(_way_of(label) for label, sums in groups.items() if sums.get(k, 0) > 0)
        for by, groups in sorted(survey.groups.items(), key=lambda item: len(item[1]))
        if by in survey.labels
    }
    ways = {by: found for by, found in ways.items() if found.total() > 1}
    kinds = {by: found for by, found in ways.items() if _may_divide(survey, by)}
    told = _told(survey, k)
    both_ways = _is_titled_both_ways(told)
    titled = not both_ways and any(says(_IN, word) or says(_OUT, word) for word in told)
    suspects = [by for by, found in kinds.items() if _names_both_ways(survey, by, found, titled=titled)]
    if both_ways:
        suspects += [*kinds, *ways]
    elif not (titled or _has_one_side(survey, told)):
        # A label that calls its rows expenses sets them apart from the others.
        set_apart = (by for by in kinds if kinds[by][""] and any(map(_EXPENSE.search, survey.groups[by])))
        suspects += [*(by for by in kinds if kinds[by]["in"]), *set_apart]
        spent = [by for by, found in kinds.items() if 2 * found["out"] >= max(found.total(), 3)]
        of_costs = spent or any(says(_COST, word) for word in told)
        doubted = (by for by in kinds if not of_costs or (says(TYPE, survey.names[by]) and by not in spent))
        suspects += [by for by in doubted if _may_be_sides(survey, k, by)]
    if suspects:
        yield doubt_by(survey, suspects[0], why)


def _is_bare(survey: Survey, k: int) -> bool:
    """Nothing that is known of its name says which way it goes."""
    name = survey.names[k]
    neutral = re.fullmatch("gross|net|价税合计|(?:交易|发生|变动)金?额", head_of(name))
    return is_unnamed(name) or bool(neutral) or (survey.figures == [k] and not nature_of(name))


def _may_divide(survey: Survey, by: int) -> bool:
    """Kinds of expense do not, and nor do ways to pay."""
    heading, labels = survey.names[by], survey.groups[by]
    if says(_IN, heading) != says(_OUT, heading) and says(LINES, heading):
        return False
    return not is_part(heading) and not all(_TENDER.fullmatch(names.words(label)) for label in labels)


def _way_of(text: str) -> str:
    """`Rent received` comes in, though rent goes out."""
    return "in" if says(_IN, text) else "out" if says(_OUT, text) or says(_COST, text) else ""


def _told(survey: Survey, k: int) -> list[str]:
    """The words of the title and of the column's name. Chinese has no spaces, so a word may end anywhere."""
    whole = [*survey.title_words[1:], *names.words(survey.names[k]).split()]
    return [*whole, *(word[:n] for word in whole if not word.isascii() for n in range(2, len(word)))]


def _is_titled_both_ways(told: list[str]) -> bool:
    """As Receipts and payments is, and Expense receipts or Rent received is not."""
    title = " ".join(told).lower()
    joined = re.findall(r"(\w+) ?(?:\b(?:and|or|vs|und|et|y)\b|[与和及]) ?(\w+)", title)
    ways = ({_way_of(word) or sense_of(word) for word in pair} for pair in joined)
    return bool(_BOTH_WAYS.search(title)) or any(pair in ({"in", "out"}, {"income", "out"}) for pair in ways)


def _names_both_ways(survey: Survey, by: int, ways: Counter[str], *, titled: bool) -> bool:
    """The labels do, whatever the table's parties are. Under a title such as Expenses, grants and wages are costs."""
    heading, labels, opposed = survey.names[by], survey.groups[by], bool(ways["in"] and ways["out"])
    if not says(TYPE, heading):
        return opposed and (len(labels) == 2 or not (titled or survey.labelled_by(names.SELLER)))
    moves = any(says(_MOVEMENT, one) or (len(ways) > 1 and (says(_IN, one) or says(_OUT, one))) for one in labels)
    coded = all(re.fullmatch("[A-Z]{1,6}", label) for label in labels)
    return opposed or ((moves or coded) and not titled) or (says(ENTRY_TYPE, heading) and ways[""] > 0)


def _has_one_side(survey: Survey, told: list[str]) -> bool:
    """The title names what the money is, the rows are things at a price, or their parties are all on one side."""
    named = (word for word in told if sense_of(word) != "plan" and not is_unnamed(word) and not word.endswith("费"))
    return (
        any(names.names_money(word) or says(names.DOCUMENT, word) or says(_PARTY, word) for word in named)
        or {"count", "money"} <= {nature_of(survey.names[other]) for other in survey.figures}
        or survey.labelled_by(names.BUYER) != survey.labelled_by(names.SELLER)
        or survey.labelled_by(_PARTY)
    )


def _may_be_sides(survey: Survey, k: int, by: int) -> bool:
    """This needs no word in the labels."""
    heading = survey.names[by]
    sums = {label: each[k] for label, each in survey.groups[by].items() if each.get(k, 0) > 0}
    is_ledger = survey.dated and nature_of(survey.names[k]) != "count" and survey.is_grouped_by(by)
    if (is_ledger and (says(TYPE, heading) or says(_CATEGORY, heading))) or (says(TYPE, heading) and len(sums) == 2):
        return True
    top, *others = sorted(sums, key=sums.__getitem__, reverse=True)
    balance, rows = sums[top] / sum(map(sums.__getitem__, others)), sum(str(one) == top for one in survey.sample[by])
    size = balance * (survey.size - rows) / max(1, rows)
    if len(sums) == 2:
        # The sides differ in their usual size, or each thing that recurs keeps to one, as rent is never received.
        recurring = (other for other in survey.labels if 2 < survey.distinct(other) <= survey.size / 2)
        sided = any(survey.distinct(by, other) == survey.distinct(other) for other in recurring)
        differ = (sided and not says(LINES, heading)) or (survey.size > 6 and not 1 / 1.5 < size < 1.5)
        return differ and not _YES_OR_NO.issuperset(map(str.lower, sums))
    # Books roughly balance: a few wages pay for many small costs, or many small sales for a few bills.
    return survey.size > 4 and 0.7 < balance < 3 and not 1 / 3 < size < 3
