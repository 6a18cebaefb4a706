"""Forty model-written office tasks that were used in tuning: tables, documents, overviews and small talk."""

import random
from collections import Counter
from datetime import date, timedelta
from statistics import mean

from docx import Document
from material import write_csv, write_workbook
from task import Task

rng = random.Random(7741)


def day(days):
    return date(2025, 1, 1) + timedelta(days=rng.randrange(days))


PRICES = {"Desk": 310, "Chair": 145.5, "Monitor": 229, "Lamp": 38.25, "Cabinet": 184}
ORDERS = [
    {
        "Order No": f"SO-{4100 + i}",
        "Order Date": day(181),
        "Customer": rng.choice(["Alder Ltd", "Birchwood", "Cobalt Inc", "Dunmore", "Elmstead", "Foxglove"]),
        "Region": rng.choice(["North", "South", "East", "West"]),
        "Product": (product := rng.choice(list(PRICES))),
        "Quantity": rng.randint(1, 18),
        "Unit Price": PRICES[product],
        "Status": rng.choices(["Delivered", "Pending", "Cancelled"], [7, 2, 1])[0],
    }
    for i in range(160)
]
BUDGETS = {"Marketing": 9000, "Engineering": 12500, "Finance": 7000, "Support": 8200}
CLAIMS = [
    {
        "Claim": f"C{700 + i}",
        "Date": day(273),
        "Department": rng.choice(list(BUDGETS)),
        "Category": rng.choice(["Travel", "Meals", "Software", "Training"]),
        "Amount": round(rng.uniform(15, 680), 2),
        "Approved": rng.choices(["Yes", "No"], [4, 1])[0],
    }
    for i in range(110)
]
INVOICES = [
    {
        "Invoice": f"INV-{2300 + i}",
        "Supplier": rng.choice(["Harbor Print", "Juniper IT", "Kestrel Freight", "Larch Catering"]),
        "Due date": day(240).isoformat(),
        "Invoice total": (billed := rng.randint(20, 480) * 10),
        "Amount paid": rng.choice([billed, billed, billed // 2, 0]),
    }
    for i in range(64)
]
STAFF = [
    {
        "工号": f"E{1001 + i}",
        "部门": rng.choice(["销售部", "研发部", "财务部", "行政部"]),
        "城市": rng.choice(["北京", "上海", "成都"]),
        "入职日期": date(2018, 1, 1) + timedelta(days=rng.randrange(2700)),
        "基本工资": rng.randint(55, 220) * 100,
        "奖金": rng.randint(0, 80) * 50,
        "请假天数": rng.choice([0, 0, 0, 1, 2, 3, 4, 6]),
    }
    for i in range(72)
]
TARGETS = {"朝阳店": 90000, "海淀店": 85000, "浦东店": 110000, "天河店": 70000}
GOODS = {"电饭煲": 299, "空气炸锅": 369, "吸尘器": 899, "加湿器": 159, "电水壶": 89}
SALES = [
    {
        "日期": day(181),
        "门店": rng.choice(list(TARGETS)),
        "商品": (goods := rng.choice(list(GOODS))),
        "渠道": rng.choice(["线上", "线下"]),
        "销量": (sold := rng.randint(1, 12)),
        "销售额": sold * GOODS[goods],
    }
    for _ in range(150)
]
STOCK = [
    {
        "物料编号": f"WL{301 + i}",
        "类别": rng.choice(["办公用品", "电子配件", "包装材料"]),
        "仓库": rng.choice(["一号仓", "二号仓", "三号仓"]),
        "库存数量": rng.randint(5, 400),
        "安全库存": rng.choice([50, 80, 120]),
        "单价": round(rng.uniform(2, 90), 1),
    }
    for i in range(56)
]

HANDBOOK = {
    "Working hours": "The standard week is 37.5 hours. Everyone is expected to be reachable from 10:00 to 15:00.",
    "Probation": "New employees serve four months of probation, with a review after the first 6 weeks.",
    "Annual leave": "Full-time staff get 26 days a year. Up to 7 unused days may be carried into the next year.",
    "Sickness": "Tell your manager before 09:30. A doctor's note is needed after 3 days of absence in a row.",
    "Remote work": "Staff may work from home 2 days a week. The company pays $320 once towards a home desk.",
    "Travel": "Hotels are reimbursed up to $185 a night, and meals up to $55 a day. Book flights in economy.",
    "Training": "Each employee has $1,400 a year for courses and conferences, subject to a manager's approval.",
    "Equipment": "Laptops are replaced every 36 months. Report a lost device to the help desk within 24 hours.",
    "Leaving": "After probation, an employee who resigns must give 8 weeks of notice in writing.",
}
LEASE = {
    "Premises": "The landlord lets the third floor, of 420 square metres, for use as offices only.",
    "Term": "The lease runs for 5 years from 1 March 2025.",
    "Rent": "The rent is $9,600 a month, payable in advance on the first working day.",
    "Deposit": "On signing, the tenant pays a security deposit of $27,500, returned within 45 days of leaving.",
    "Late payment": "Sums that are overdue bear interest at 1.5% a month.",
    "Parking": "The tenant has the use of 14 spaces in the basement at no further charge.",
    "Repairs": "The landlord maintains the roof, lifts and heating. The tenant maintains the interior.",
    "Insurance": "The tenant keeps public liability cover of at least $2,000,000.",
    "Early termination": "After the second year, the tenant may end the lease by giving 120 days of written notice.",
}
CONTRACT = {
    "合同标的": "乙方向甲方供应多功能打印机共35台，并负责安装调试。",
    "合同价款": "合同总价为人民币468000元，已含税费及运费。",
    "付款方式": "签约后10个工作日内支付总价的30%作为预付款，验收合格后支付65%，其余5%作为质保金。",
    "交货": "乙方应于收到预付款后25日内将全部设备送达甲方指定地点。",
    "验收": "甲方应在到货后7日内完成验收，并出具书面验收单。",
    "质量保证": "设备保修期为18个月，自验收合格之日起计算。保修期内乙方应在4小时内响应报修。",
    "违约责任": "乙方逾期交货的，每逾期一日按合同总价的0.3%支付违约金，累计不超过总价的12%。",
    "保密": "双方的保密义务在合同终止后3年内继续有效。",
    "争议解决": "协商不成的，提交杭州仲裁委员会仲裁。",
}
GENERAL_EN = (
    "This section is to be read together with the rest of this document. Anyone who is in doubt about how it applies "
    "should ask before acting, and keep a record of the reply. An exception holds only if it is agreed in writing by "
    "those with the authority to do so, and one exception does not create a right to another. "
)
GENERAL_ZH = (
    "本条应与本合同其他条款一并理解。双方应本着诚实信用的原则履行各自义务，并妥善保存往来文件。"
    "对本条的任何变更，均须经双方授权代表书面确认后方可生效，一方未及时行使权利不视为放弃该权利。"
)


def write_docx(path, title, sections, general):
    document = Document()
    document.add_heading(title, 0)
    for heading, text in sections.items():
        document.add_heading(heading, 1)
        for paragraph in (text, general * 2, general):
            document.add_paragraph(paragraph)
    document.save(path)


def write_more(folder):
    budgets = [{"Department": name, "Budget": budget} for name, budget in BUDGETS.items()]
    targets = [{"门店": name, "销售目标": target} for name, target in TARGETS.items()]
    write_workbook(folder / ORD[0], {"Orders": ORDERS})
    write_workbook(folder / EXP[0], {"Claims": CLAIMS, "Budgets": budgets})
    write_workbook(folder / PAY[0], {"工资表": STAFF})
    write_workbook(folder / SHOP[0], {"销售明细": SALES, "门店目标": targets})
    write_csv(folder / INV[0], INVOICES, "utf-8")
    write_csv(folder / STK[0], STOCK, "gbk")
    write_docx(folder / BOOK[0], "Staff handbook", HANDBOOK, GENERAL_EN)
    write_docx(folder / LET[0], "Office lease", LEASE, GENERAL_EN)
    write_docx(folder / BUY[0], "设备采购合同", CONTRACT, GENERAL_ZH)


ORD, EXP, INV = ["furniture_orders.xlsx"], ["expense_claims_2025.xlsx"], ["supplier_invoices.csv"]
PAY, SHOP, STK = ["员工工资表.xlsx"], ["上半年门店销售.xlsx"], ["物料库存.csv"]
BOOK, LET, BUY = ["staff_handbook.docx"], ["office_lease.docx"], ["设备采购合同.docx"]


def where(rows, **equal):
    return [row for row in rows if all(row[column] == value for column, value in equal.items())]


def total(rows, column):
    return round(sum(row[column] for row in rows), 2)


def worth(rows, count="Quantity", price="Unit Price"):
    return round(sum(row[count] * row[price] for row in rows), 2)


def ranked(rows, column, measure):
    """(group, figure) pairs, largest first."""
    figures = Counter({name: measure(where(rows, **{column: name})) for name in {row[column] for row in rows}})
    return figures.most_common()


def in_months(rows, column, *months):
    return [row for row in rows if row[column].month in months]


def takings(rows):
    return total(rows, "销售额")


BIGGEST = max(INVOICES, key=lambda row: row["Invoice total"])
BEST = max(range(1, 7), key=lambda month: takings(in_months(SALES, "日期", month)))
TOP_PAID = max(STAFF, key=lambda row: row["基本工资"])

ENGLISH = [
    Task(
        "en filtered total",
        ["How much did we spend on travel?"],
        [total(where(CLAIMS, Category="Travel"), "Amount")],
        EXP,
    ),
    Task(
        "en two filters",
        ["How many orders in the West region are still pending?"],
        [len(where(ORDERS, Region="West", Status="Pending"))],
        ORD,
    ),
    Task("en document", ["How many unused vacation days can I roll over to next year?"], [r"\b7\b|seven"], BOOK),
    Task(
        "en best customer",
        ["Who is our biggest customer by revenue, and how much did they order?"],
        list(ranked(ORDERS, "Customer", worth)[0]),
        ORD,
    ),
    Task("en month", ["What do the claims for March add up to?"], [total(in_months(CLAIMS, "Date", 3), "Amount")], EXP),
    Task(
        "en small talk",
        ["Good morning! What kinds of things can you help me with?"],
        ["file|document|spreadsheet|question|data|table"],
        needs_no_tool=True,
    ),
    Task(
        "en still owed",
        ["How much do we still owe Juniper IT?"],
        [sum(r["Invoice total"] - r["Amount paid"] for r in where(INVOICES, Supplier="Juniper IT"))],
        INV,
    ),
    Task(
        "en breakdown",
        ["Give me the total expenses for each department."],
        [total(where(CLAIMS, Department=name), "Amount") for name in BUDGETS],
        EXP,
    ),
    Task(
        "en follow-up",
        ["How many chairs were ordered in total?", "And monitors?"],
        [total(where(ORDERS, Product="Monitor"), "Quantity")],
        ORD,
    ),
    Task("en Chinese document", ["How long is the warranty under this contract?"], [18], BUY),
    Task(
        "en second sheet",
        ["How much of Engineering's budget is left after all its claims?"],
        [BUDGETS["Engineering"] - total(where(CLAIMS, Department="Engineering"), "Amount")],
        EXP,
    ),
    Task(
        "en largest",
        ["Which invoice is the largest, and which supplier is it from?"],
        [BIGGEST["Invoice"], BIGGEST["Supplier"]],
        INV,
    ),
    Task(
        "en difference",
        ["What's the difference in units ordered between the North and the South?"],
        [total(where(ORDERS, Region="North"), "Quantity") - total(where(ORDERS, Region="South"), "Quantity")],
        ORD,
    ),
    Task("en overview", ["Can you give me a quick summary of this file?"], [len(INVOICES), "supplier"], INV),
    Task(
        "en average",
        ["What's the average meal claim?"],
        [mean(row["Amount"] for row in where(CLAIMS, Category="Meals"))],
        EXP,
    ),
    Task(
        "en before a date",
        ["How many invoices were due before 1 May 2025?"],
        [sum(row["Due date"] < "2025-05-01" for row in INVOICES)],
        INV,
    ),
    Task("en lease", ["If we want to get out of the lease early, how much notice do we have to give?"], [120], LET),
    Task(
        "en share",
        ["What percentage of orders were cancelled?"],
        [100 * len(where(ORDERS, Status="Cancelled")) / len(ORDERS)],
        ORD,
    ),
    Task(
        "en threshold",
        ["How many claims over $400 were not approved?"],
        [sum(row["Amount"] > 400 for row in where(CLAIMS, Approved="No"))],
        EXP,
    ),
    Task(
        "en quarter",
        ["What was the total value of delivered orders in Q2?"],
        [worth(in_months(where(ORDERS, Status="Delivered"), "Order Date", 4, 5, 6))],
        ORD,
    ),
]
CHINESE = [
    Task("zh filtered total", ["海淀店上半年一共卖了多少钱？"], [takings(where(SALES, 门店="海淀店"))], SHOP),
    Task(
        "zh average",
        ["研发部的平均基本工资是多少？"],
        [mean(row["基本工资"] for row in where(STAFF, 部门="研发部"))],
        PAY,
    ),
    Task(
        "zh stock value",
        ["帮我算一下二号仓的库存总金额"],
        [worth(where(STOCK, 仓库="二号仓"), "库存数量", "单价")],
        STK,
    ),
    Task("zh document", ["供应商晚交货的话，每天要赔多少违约金？"], [r"0\.3\s*[%％]|千分之三|1,?404"], BUY),
    Task(
        "zh best seller",
        ["哪个商品卖出的件数最多？卖了多少件？"],
        list(ranked(SALES, "商品", lambda rows: total(rows, "销量"))[0]),
        SHOP,
    ),
    Task(
        "zh since a date",
        ["2023年及以后入职的员工有多少人？"],
        [sum(row["入职日期"].year >= 2023 for row in STAFF)],
        PAY,
    ),
    Task(
        "zh two columns",
        ["有多少种物料的库存低于安全库存？"],
        [sum(row["库存数量"] < row["安全库存"] for row in STOCK)],
        STK,
    ),
    Task("zh English document", ["这份租约的押金是多少？"], [27500], LET),
    Task(
        "zh follow-up",
        ["4月份的销售额是多少？", "其中线上的有多少？"],
        [takings(in_months(where(SALES, 渠道="线上"), "日期", 4))],
        SHOP,
    ),
    Task(
        "zh breakdown",
        ["统计一下各部门的人数"],
        [rf"{name}\D{{0,12}}{count}(?!\d)" for name, count in ranked(STAFF, "部门", len)],
        PAY,
    ),
    Task("zh small talk", ["你好，今天辛苦了，谢谢你！"], ["客气|谢|高兴|帮|你好|您好"], needs_no_tool=True),
    Task(
        "zh second sheet",
        ["浦东店的销售额离目标还差多少？"],
        [TARGETS["浦东店"] - takings(where(SALES, 门店="浦东店"))],
        SHOP,
    ),
    Task(
        "zh added columns",
        ["销售部的基本工资加奖金一共要发多少？"],
        [sum(row["基本工资"] + row["奖金"] for row in where(STAFF, 部门="销售部"))],
        PAY,
    ),
    Task(
        "zh best month",
        ["哪个月的销售额最高？"],
        [rf"{BEST}\s*月|2025-0{BEST}|{'一二三四五六'[BEST - 1]}月|月份?\W{{0,6}}0?{BEST}(?!\d)"],
        SHOP,
    ),
    Task(
        "zh English table",
        ["Kestrel Freight 的发票总额是多少？"],
        [total(where(INVOICES, Supplier="Kestrel Freight"), "Invoice total")],
        INV,
    ),
    Task("zh overview", ["帮我看看这个表里都有些什么"], [len(STOCK), "仓库|库存数量"], STK),
    Task(
        "zh threshold",
        ["上海的员工里，请假超过2天的有几个？"],
        [sum(row["请假天数"] > 2 for row in where(STAFF, 城市="上海"))],
        PAY,
    ),
    Task("zh English handbook", ["出差住酒店每晚最多能报销多少？"], [185], BOOK),
    Task(
        "zh comparison",
        ["线上和线下哪个销售额高？高多少？"],
        [ranked(SALES, "渠道", takings)[0][0], takings(where(SALES, 渠道="线上")) - takings(where(SALES, 渠道="线下"))],
        SHOP,
    ),
    Task("zh follow-up row", ["基本工资最高的员工工号是多少？", "他是哪个部门的？"], [TOP_PAID["部门"]], PAY),
]
TASKS = [task for pair in zip(ENGLISH, CHINESE, strict=True) for task in pair]
