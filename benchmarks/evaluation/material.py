"""The files and skills that the tasks use. All are invented, and seeded, so plain Python knows every answer."""

import csv
import datetime
import random
from pathlib import Path
from typing import Any

import docx
import xlsxwriter

Row = dict[str, Any]
_chance = random.Random(11)


def _day() -> datetime.date:
    return datetime.date(2025, _chance.randint(1, 12), _chance.randint(1, 28))


SALES: list[Row] = [
    {
        "Invoice": f"INV-{1000 + number}",
        "Date": _day(),
        "City": _chance.choice(("Leeds", "York", "Bath", "Derby", "Hull")),
        "Category": _chance.choice(("Bikes", "Helmets", "Lights", "Locks")),
        "Channel": _chance.choice(("Online", "Store")),
        "Quantity": _chance.randint(1, 9),
        "Amount": _chance.randint(20, 1500),
    }
    for number in range(240)
]
STAFF: list[Row] = [
    {"Name": name, "Team": _chance.choice(("Workshop", "Sales", "Office")), "Salary": _chance.randint(240, 520) * 100}
    for name in ("Ames", "Boyd", "Cole", "Dunn", "Egan", "Ford", "Gale", "Hart", "Ince", "Joy", "Kerr", "Lamb")
]
ORDERS: list[Row] = [
    {
        "订单号": f"D{20250000 + number}",
        "日期": _day(),
        "地区": _chance.choice(("华东", "华南", "华北", "西南")),
        "品类": _chance.choice(("绿茶", "红茶", "乌龙茶", "普洱")),
        "销售员": _chance.choice(("王芳", "李强", "赵敏", "陈杰", "周琳")),
        "数量": _chance.randint(1, 30),
        "销售额": _chance.randint(80, 4000),
    }
    for number in range(200)
]
COSTS: list[Row] = [
    {"月份": f"{month}月", "项目": item, "金额": _chance.randint(1500, 9000)}
    for month in range(1, 7)
    for item in ("房租", "物流", "广告")
]
TICKETS: list[Row] = [
    {
        "ticket": 5000 + number,
        "priority": _chance.choice(("low", "normal", "urgent")),
        "agent": _chance.choice(("ana", "ben", "cy", "dee")),
        "status": _chance.choice(("open", "closed", "closed")),
        "hours": _chance.randint(1, 40),
    }
    for number in range(150)
]
STOCK: list[Row] = [
    {"商品": f"{colour}{item}", "仓库": _chance.choice(("上海仓", "成都仓", "天津仓")), "库存": _chance.randint(3, 900)}
    for colour in ("红色", "蓝色", "黑色", "白色", "绿色")
    for item in ("雨伞", "水杯", "背包", "台灯", "毛巾", "拖鞋")
]

HANDBOOK = {
    "Opening hours": "The shop opens at 8:30 on weekdays and closes at 18:00.",
    "Uniform": "Staff wear the green apron, and closed shoes in the workshop.",
    "Holidays": "Full-time staff have 27 days of paid holiday a year.",
    "Training": "New mechanics are supervised for their first 14 weeks.",
    "Travel": "Journeys in your own car are repaid at 43 pence a mile.",
    "Returns": "A customer may return an unused bike within 45 days.",
    "Keys": "The spare keys are kept by the workshop lead.",
}
RULES = {
    "考勤": "员工每天上午九点前到岗，迟到超过二十分钟按半天事假处理。",
    "差旅": "出差住宿标准为每晚 380 元，超出部分由个人承担。",
    "报销": "发票应在费用发生后 35 天内提交财务部。",
    "采购": "单笔超过 6500 元的采购须由总经理批准。",
    "保密": "客户名单不得带离办公室。",
    "培训": "新员工入职后须完成 16 学时的茶叶知识培训。",
}

_PARCEL = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("kilograms", type=float)
parser.add_argument("zone", choices=["A", "B", "C"])
args = parser.parse_args()
print(f"Price: {3.17 + args.kilograms * {'A': 1.13, 'B': 2.29, 'C': 4.71}[args.zone]:.2f} pounds")
"""
_POINTS = """import sys
amount = float(sys.argv[1])
print(f"可得积分：{int(amount * 1.7) + 23}")
"""
SKILLS = {
    "parcel-price": (
        "description: Work out the postage for a parcel from its weight and delivery zone.",
        "Run the script with the weight in kilograms and the zone (A, B or C):\n\n"
        "```bash\npython3 scripts/run.py 2.5 A\n```",
        _PARCEL,
    ),
    "member-points": (
        "description: 根据消费金额计算会员积分。",
        "运行脚本，参数是消费金额（元）：\n\n```bash\npython3 scripts/run.py 100\n```",
        _POINTS,
    ),
    "text-sender": (
        "description: Send a text message to a phone number.\n"
        'metadata: {"openclaw": {"requires": {"env": ["SMS_TOKEN"]}}}',
        "```bash\npython3 scripts/run.py NUMBER TEXT\n```",
        "import sys\nprint('Sent to', sys.argv[1])\n",
    ),
    "label-printer": (
        'description: 打印快递标签。\nmetadata: {"openclaw": {"requires": {"bins": ["labelctl"]}}}',
        "```bash\nlabelctl print 订单号\n```",
        "",
    ),
}


def write_all(folder: Path) -> None:
    write_workbook(folder / "shop.xlsx", {"Sales": SALES, "Staff": STAFF})
    write_workbook(folder / "茶行.xlsx", {"订单": ORDERS, "费用": COSTS})
    write_csv(folder / "tickets.csv", TICKETS, "utf-8")
    write_csv(folder / "库存.csv", STOCK, "gb18030")
    write_document(
        folder / "handbook.docx", HANDBOOK, "This section applies to everyone, and is reviewed from time to time. "
    )
    write_document(folder / "制度.docx", RULES, "本条适用于全体员工，由行政部负责解释，并将根据实际情况适时修订。")
    for name, parts in SKILLS.items():
        write_skill(folder, name, *parts)


def write_skill(folder: Path, name: str, front: str, body: str, script: str) -> None:
    skill = folder / "skills" / name
    (skill / "scripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text(f"---\nname: {name}\n{front}\n---\n\n{body}\n", encoding="utf-8")
    if script:
        (skill / "scripts" / "run.py").write_text(script, encoding="utf-8")


def write_workbook(path: Path, sheets: dict[str, list[Row]]) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, values in enumerate([list(rows[0]), *(list(row.values()) for row in rows)]):
                sheet.write_row(position, 0, values)


def write_csv(path: Path, rows: list[Row], encoding: str) -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_document(path: Path, sections: dict[str, str], padding: str) -> None:
    """Padded, so that a small model cannot be shown the whole."""
    document = docx.Document()
    for heading, fact in sections.items():
        document.add_heading(heading, 1)
        for paragraph in (padding * 5, fact, padding * 5):
            document.add_paragraph(paragraph)
    document.save(str(path))
