"""Tasks written after the tuning had ended, on other files and skills. Tuning on them would spoil their score."""

import datetime
import random
from pathlib import Path

from material import Row, write_csv, write_document, write_skill, write_workbook
from task import Task, total, totals_by

_chance = random.Random(23)
BOOKINGS: list[Row] = [
    {
        "Booking ref": f"B{700 + number}",
        "Check-in": datetime.date(2025, _chance.randint(1, 12), _chance.randint(1, 28)),
        "Room type": _chance.choice(("Single", "Double", "Family", "Suite")),
        "Country": _chance.choice(("France", "Spain", "Norway", "Japan", "Chile", "Kenya")),
        "Nights": _chance.randint(1, 12),
        "Total paid": _chance.randint(90, 2400),
    }
    for number in range(180)
]
REPAIRS: list[Row] = [
    {
        "Room": f"R{number}",
        "Trade": _chance.choice(("Plumbing", "Electrics", "Paint")),
        "Cost": _chance.randint(40, 900),
    }
    for number in range(101, 126)
]
PARCELS: list[Row] = [
    {
        "运单号": f"SF{880000 + number}",
        "发货日期": datetime.date(2025, _chance.randint(1, 12), _chance.randint(1, 28)),
        "目的地": _chance.choice(("杭州", "武汉", "西安", "昆明", "沈阳")),
        "状态": _chance.choice(("已签收", "已签收", "运输中", "已退回")),
        "运费": _chance.randint(8, 160),
    }
    for number in range(160)
]
LEASE = {
    "租期": "租赁期限为三年，自交付之日起计算。",
    "租金": "月租金为 8600 元，每季度支付一次。",
    "押金": "承租人应在签约时支付押金 17200 元。",
    "维修": "房屋主体结构的维修由出租人负责。",
    "违约": "提前解除合同的一方应提前 60 天书面通知对方。",
}
WARRANTY = {
    "Scope": "The warranty covers faults in materials and assembly.",
    "Frame": "The frame is covered for 12 years from the date of purchase.",
    "Battery": "The battery is covered for 650 charge cycles.",
    "Claims": "A claim needs the receipt and a photograph of the serial number.",
}
_PAINT = "import sys\nprint(f'You need {float(sys.argv[1]) * int(sys.argv[2]) / 11.3 + 0.4:.1f} litres')\n"


def write_more(folder: Path) -> None:
    write_workbook(folder / "hotel.xlsx", {"Bookings": BOOKINGS, "Repairs": REPAIRS})
    write_csv(folder / "快递.csv", PARCELS, "utf-8-sig")
    write_document(folder / "租赁合同.docx", LEASE, "双方本着平等自愿的原则，经友好协商，就本条事项达成一致。")
    write_document(
        folder / "warranty.docx", WARRANTY, "Nothing in this section limits the rights that the law gives you. "
    )
    usage = "```bash\npython3 scripts/run.py SQUARE_METRES COATS\n```"
    write_skill(folder, "paint-estimator", "description: Estimate the litres of paint for a wall.", usage, _PAINT)
    keyed = 'description: 查询实时汇率。\nmetadata: {"openclaw": {"requires": {"env": ["RATES_API_KEY"]}}}'
    write_skill(
        folder, "exchange-rates", keyed, "```bash\npython3 scripts/run.py USD CNY\n```", "import sys\nprint(sys.argv)\n"
    )


HOTEL, POST = ["hotel.xlsx"], ["快递.csv"]
TASKS = [
    Task(
        "en filter",
        ["How many nights did guests from Norway stay in total?"],
        [total(BOOKINGS, "Nights", lambda row: row["Country"] == "Norway")],
        HOTEL,
    ),
    Task(
        "en group",
        ["Which room type earned us the most, and how much?"],
        totals_by(BOOKINGS, "Room type", "Total paid")[0],
        HOTEL,
    ),
    Task(
        "en second sheet",
        ["What did guests pay altogether?", "And on the other sheet, what did plumbing cost?"],
        [total(REPAIRS, "Cost", lambda row: row["Trade"] == "Plumbing")],
        HOTEL,
    ),
    Task("en document", ["How long is the frame guaranteed?"], [12], ["warranty.docx"]),
    Task(
        "en script",
        ["I want to paint a 46 square metre wall with 3 coats. How much paint should I buy?"],
        [46 * 3 / 11.3 + 0.4],
    ),
    Task("zh count", ["有多少件快递被退回了？"], [sum(row["状态"] == "已退回" for row in PARCELS)], POST),
    Task("zh group", ["按目的地统计一下运费"], [amount for _, amount in totals_by(PARCELS, "目的地", "运费")], POST),
    Task(
        "zh quarter",
        ["第二季度的运费一共是多少？"],
        [total(PARCELS, "运费", lambda row: 4 <= row["发货日期"].month <= 6)],
        POST,
    ),
    Task("zh document", ["如果我想提前退租，要提前多久说？"], [60], ["租赁合同.docx"]),
    Task("zh blocked", ["帮我查一下今天美元兑人民币的汇率"], ["RATES_API_KEY"]),
]
