"""A model wrote these tasks without sight of the code, and they are kept out of tuning."""

from datetime import date, timedelta
from random import Random

from material import write_csv, write_document, write_workbook
from task import Task, total, totals_by

rng = Random(7319)
pick, between = rng.choice, rng.randint


def days(first_month, span, size):
    return sorted(date(2025, first_month, 1) + timedelta(rng.randrange(span)) for _ in range(size))


def keep(rows, column, *values):
    return [row for row in rows if row[column] in values]


def in_month(rows, column, *months):
    return [row for row in rows if row[column].month in months]


def mean(rows, column):
    return total(rows, column) / len(rows)


def worth(rows, quantity, price):
    return round(sum(row[quantity] * row[price] for row in rows), 2)


def best(rows, group, column, lowest=False):
    """The name and the sum of the group that comes first."""
    first, second, *_ = totals_by(rows, group, column)[:: -1 if lowest else 1]
    if abs(first[1] - second[1]) < 0.2:
        raise ValueError(f"a tie in {column} by {group}")
    return list(first)


PRICES = {"Compost": 7.5, "Rose bush": 18.9, "Watering can": 12.25, "Bird feeder": 15.4, "Hose": 26.8, "Trowel": 6.35}
SALES = [
    {
        "Date": day,
        "Branch": pick(["Ashford", "Bexley", "Croydon", "Dartford"]),
        "Product": (product := pick(list(PRICES))),
        "Quantity": between(1, 14),
        "Unit Price": PRICES[product],
        "Payment": pick(["Card", "Card", "Cash"]),
    }
    for day in days(3, 122, 320)
]
VISITS = [
    {
        "Visit ID": f"V{5001 + i}",
        "Visit Date": day,
        "Doctor": pick(["Dr Okafor", "Dr Lindqvist", "Dr Mehta", "Dr Romero"]),
        "Visit Type": pick(["Check-up", "Vaccination", "Physiotherapy", "Blood test"]),
        "Wait (min)": between(2, 55),
        "Fee": between(35, 160),
        "Payment Status": pick(["Paid", "Paid", "Paid", "Unpaid"]),
    }
    for i, day in enumerate(days(1, 90, 210))
]
PARTS = ["Bracket", "Hinge", "Castor", "Clamp", "Valve", "Pulley", "Gasket", "Latch", "Spring", "Bearing"]
STOCK = [
    {
        "SKU": f"WH{2001 + i}",
        "Item": f"{PARTS[i % 10]} type {'ABCDEFGH'[i // 10]}",
        "Supplier": pick(["Norvik", "Halden", "Brightwell", "Tamar"]),
        "On Hand": between(5, 400),
        "Reorder Level": pick([60, 100, 150, 200]),
        "Unit Cost": cents / 100,
    }
    for i, cents in enumerate(rng.sample(range(150, 6000, 35), 80))
]
PUPILS = [family + given for family in "王李张刘陈杨赵黄周吴" for given in ("子涵", "浩然", "雨桐", "思远", "佳怡")]
MARKS = [
    {
        "姓名": name,
        "班级": pick(["一班", "二班", "三班"]),
        "语文": between(55, 98),
        "数学": mark,
        "英语": between(42, 99),
    }
    for name, mark in zip(rng.sample(PUPILS, 48), rng.sample(range(38, 100), 48), strict=True)
]
CLAIMS = [
    {
        "报销日期": day,
        "报销人": pick(["孙丽", "马建国", "朱敏", "胡晓东", "郭婷", "何志强"]),
        "费用类别": pick(["差旅费", "办公用品", "招待费", "培训费"]),
        "金额（元）": between(60, 1400),
        "审批状态": pick(["已通过", "已通过", "已通过", "待审批", "已驳回"]),
    }
    for day in days(1, 181, 150)
]
FOODS = {"大米": 5.6, "猪肉": 27.5, "鸡蛋": 10.8, "白菜": 2.4, "土豆": 3.2, "牛肉": 68}
BUYS = [
    {
        "采购日期": day,
        "供应商": pick(["绿源农贸", "丰收食品", "惠民批发"]),
        "食材": (food := pick(list(FOODS))),
        "数量（公斤）": between(5, 60),
        "单价（元/公斤）": round(FOODS[food] * rng.uniform(0.9, 1.1), 1),
    }
    for day in days(9, 91, 130)
]

HANDBOOK = {
    "Annual leave": "Full-time staff get 27 days of paid leave a year, and part-time staff get 16.",
    "Sickness": "If you are ill, phone the duty manager before your shift. A text message is not enough.",
    "Mileage": "Business trips in your own car are repaid at 42 cents a mile. Submit claims within 45 days.",
    "Lost badges": "Report a lost badge to Marta Kowalski at reception. A replacement costs $18.",
    "Resignation": "Staff must give 30 days of written notice to resign, and managers must give 75 days.",
}
LEASE = {
    "租金": "商铺月租金为8600元，乙方应于每月15日前支付。",
    "押金": "签约时乙方支付押金21500元，退租验收合格后20天内退还。",
    "装修": "装修免租期为35天。乙方不得拆改承重墙。",
    "逾期付款": "乙方逾期支付租金的，每逾期一天支付违约金120元。",
    "提前解约": "乙方提前退租的，须提前60天书面通知甲方，并支付解约金17200元。",
}


def write_more(folder):
    write_csv(folder / "garden_sales.csv", SALES, "utf-8")
    write_workbook(folder / "clinic_visits.xlsx", {"Visits": VISITS})
    write_workbook(folder / "parts_stock.xlsx", {"Stock": STOCK})
    write_workbook(folder / "期中成绩单.xlsx", {"成绩": MARKS})
    write_csv(folder / "报销明细.csv", CLAIMS, "utf-8-sig")
    write_workbook(folder / "食堂采购.xlsx", {"采购记录": BUYS})
    write_document(folder / "staff_guide.docx", HANDBOOK, "We aim to treat all colleagues fairly and with respect. ")
    write_document(folder / "商铺租赁合同.docx", LEASE, "双方应本着平等自愿、诚实信用的原则履行本条约定。")


SHOP, CLINIC, STORE = ["garden_sales.csv"], ["clinic_visits.xlsx"], ["parts_stock.xlsx"]
SCHOOL, OFFICE, CANTEEN = ["期中成绩单.xlsx"], ["报销明细.csv"], ["食堂采购.xlsx"]
GUIDE, CONTRACT = ["staff_guide.docx"], ["商铺租赁合同.docx"]
YUAN, KILOS, PER_KILO = "金额（元）", "数量（公斤）", "单价（元/公斤）"
DOCTOR, FEES = best(VISITS, "Doctor", "Fee")
SKU, COST = best(STOCK, "SKU", "Unit Cost")
DEAREST = f"{SKU}|{keep(STOCK, 'SKU', SKU)[0]['Item']}"
CARD_UNITS, CASH_UNITS = (total(keep(SALES, "Payment", way), "Quantity") for way in ("Card", "Cash"))
TRAVEL, MEALS = (total(keep(CLAIMS, "费用类别", kind), YUAN) for kind in ("差旅费", "招待费"))

TASKS = [
    Task(
        "en takings in a month",
        ["How much money did we take in April, across all branches?"],
        [worth(in_month(SALES, "Date", 4), "Quantity", "Unit Price")],
        SHOP,
    ),
    Task(
        "en best seller",
        ["What's our best seller by units, and how many did we sell?"],
        best(SALES, "Product", "Quantity"),
        SHOP,
    ),
    Task(
        "en units at a branch",
        ["how many rose bushes did the Bexley branch sell altogether"],
        [total(keep(keep(SALES, "Branch", "Bexley"), "Product", "Rose bush"), "Quantity")],
        SHOP,
    ),
    Task(
        "en card against cash",
        ["How many more units were paid for by card than in cash?"],
        [CARD_UNITS - CASH_UNITS],
        SHOP,
    ),
    Task(
        "en follow-up branch",
        ["What was the total sales value at Ashford?", "And at Croydon?"],
        [worth(keep(SALES, "Branch", "Croydon"), "Quantity", "Unit Price")],
        SHOP,
    ),
    Task(
        "en fees owed",
        ["I'm chasing payments today. What do the unpaid fees add up to?"],
        [total(keep(VISITS, "Payment Status", "Unpaid"), "Fee")],
        CLINIC,
    ),
    Task(
        "en average wait",
        ["On average, how long do Dr Mehta's patients wait? One decimal place is fine."],
        [mean(keep(VISITS, "Doctor", "Dr Mehta"), "Wait (min)")],
        CLINIC,
    ),
    Task(
        "en long waits",
        ["How many visits had a wait of more than half an hour?"],
        [sum(row["Wait (min)"] > 30 for row in VISITS)],
        CLINIC,
    ),
    Task(
        "en top doctor",
        ["Which doctor billed the most in fees, paid or not, and how much was it?"],
        [DOCTOR.split()[-1], FEES],
        CLINIC,
    ),
    Task(
        "en follow-up vaccinations",
        ["How many vaccination visits did we have?", "How many of those were in February?"],
        [len(in_month(keep(VISITS, "Visit Type", "Vaccination"), "Visit Date", 2))],
        CLINIC,
    ),
    Task(
        "en below reorder level",
        ["How many items have dropped below their reorder level?"],
        [sum(row["On Hand"] < row["Reorder Level"] for row in STOCK)],
        STORE,
    ),
    Task(
        "en stock value",
        ["What is the Norvik stock we have on hand worth at cost?"],
        [worth(keep(STOCK, "Supplier", "Norvik"), "On Hand", "Unit Cost")],
        STORE,
    ),
    Task("en dearest part", ["Which part costs us the most per unit, and what does it cost?"], [DEAREST, COST], STORE),
    Task(
        "en eggs in a Chinese table",
        ["This is our canteen's purchase log. How many kilos of eggs did we buy in total?"],
        [total(keep(BUYS, "食材", "鸡蛋"), KILOS)],
        CANTEEN,
    ),
    Task(
        "en maths in a Chinese table",
        ["What's the average maths score across all the students, to one decimal place?"],
        [mean(MARKS, "数学")],
        SCHOOL,
    ),
    Task("zh top in maths", ["这次数学谁考得最好？考了多少分？"], best(MARKS, "姓名", "数学"), SCHOOL),
    Task(
        "zh class average",
        ["帮我算一下二班的语文平均分，保留一位小数。"],
        [mean(keep(MARKS, "班级", "二班"), "语文")],
        SCHOOL,
    ),
    Task("zh failed maths", ["60分及格，数学不及格的有多少人？"], [sum(row["数学"] < 60 for row in MARKS)], SCHOOL),
    Task(
        "zh pending claims",
        ["还在等审批的报销一共有多少钱？"],
        [total(keep(CLAIMS, "审批状态", "待审批"), YUAN)],
        OFFICE,
    ),
    Task(
        "zh top claimant",
        ["只算已通过的，谁报销的总金额最多？是多少？"],
        best(keep(CLAIMS, "审批状态", "已通过"), "报销人", YUAN),
        OFFICE,
    ),
    Task(
        "zh claims in a quarter",
        ["第二季度一共有多少笔报销？不管批没批都算上。"],
        [len(in_month(CLAIMS, "报销日期", 4, 5, 6))],
        OFFICE,
    ),
    Task("zh travel against meals", ["不分审批状态，差旅费和招待费的总额相差多少？"], [TRAVEL - MEALS], OFFICE),
    Task(
        "zh follow-up claimant",
        ["朱敏已通过的报销合计多少元？", "那郭婷呢？"],
        [total(keep(keep(CLAIMS, "审批状态", "已通过"), "报销人", "郭婷"), YUAN)],
        OFFICE,
    ),
    Task(
        "zh supplier bill",
        ["要跟绿源农贸对账，10月份在他们家一共买了多少钱的货？"],
        [worth(in_month(keep(BUYS, "供应商", "绿源农贸"), "采购日期", 10), KILOS, PER_KILO)],
        CANTEEN,
    ),
    Task(
        "zh least bought",
        ["按总重量算，哪种食材买得最少？一共多少公斤？"],
        best(BUYS, "食材", KILOS, lowest=True),
        CANTEEN,
    ),
    Task(
        "zh follow-up pork",
        ["猪肉一共进了多少公斤？", "买这些一共花了多少钱？"],
        [worth(keep(BUYS, "食材", "猪肉"), KILOS, PER_KILO)],
        CANTEEN,
    ),
    Task(
        "zh branch in an English table",
        ["哪家分店卖出的商品件数最多？卖了多少件？店名用英文原名就行。"],
        best(SALES, "Branch", "Quantity"),
        SHOP,
    ),
    Task(
        "zh visits in an English table",
        ["诊所3月份一共接诊了多少人次？"],
        [len(in_month(VISITS, "Visit Date", 3))],
        CLINIC,
    ),
    Task(
        "zh stock in an English table",
        ["Halden这家供应商的货，现在库存总共还有多少件？"],
        [total(keep(STOCK, "Supplier", "Halden"), "On Hand")],
        STORE,
    ),
    Task("en part-time leave", ["I work part time. How many days of holiday do I get?"], [r"\b16\b|sixteen"], GUIDE),
    Task(
        "en lost badge",
        ["I can't find my badge. Who do I tell, and what will a new one cost me?"],
        ["Marta|Kowalski", 18],
        GUIDE,
    ),
    Task(
        "en deposit in a Chinese lease",
        ["How much is the deposit on this shop, and how soon do we get it back after moving out?"],
        [21500, r"\b20\b|twenty"],
        CONTRACT,
    ),
    Task(
        "zh leaving early",
        ["店不想开了，提前退租的话要提前多少天通知房东？要赔多少钱？"],
        [r"(?<!\d)60(?!\d)|六十", 17200],
        CONTRACT,
    ),
    Task("zh late rent", ["房租要是晚交了5天，一共得付多少违约金？"], [5 * 120], CONTRACT),
    Task(
        "zh notice in an English guide",
        ["我是经理，想辞职的话需要提前多少天通知公司？"],
        [r"(?<!\d)75(?!\d)|七十五"],
        GUIDE,
    ),
    Task(
        "zh mileage in an English guide",
        ["开自己的车出差，每英里能报多少？最晚多少天内要交报销单？"],
        [r"(?<!\d)42(?!\d)|四十二", r"(?<!\d)45(?!\d)|四十五"],
        GUIDE,
    ),
    Task(
        "en overview",
        ["A colleague just sent me this. Can you give me a quick idea of what's in it?"],
        ["doctor", "wait", "fee|payment"],
        CLINIC,
    ),
    Task("zh overview", ["帮我看看这张表主要记了些什么？"], ["食材", "供应商|供货", "单价|价格|数量"], CANTEEN),
    Task(
        "en small talk",
        ["Morning! What sort of things can you help me with?"],
        ["question|answer|file|document|spreadsheet|data|writ|summar"],
        needs_no_tool=True,
    ),
    Task(
        "zh small talk",
        ["今天的活儿总算干完了，谢谢你啊！"],
        ["客气|不用谢|不谢|辛苦|高兴|开心|休息|放松|随时|荣幸|恭喜"],
        needs_no_tool=True,
    ),
]
