"""Tasks to time. To time another release, run them with a Python that has it and psutil installed."""

import shutil
from pathlib import Path

from material import ORDERS, SALES, TICKETS
from task import Task, total


def write_more(folder: Path) -> None:
    shutil.copy(Path(__file__).parents[2] / "examples" / "sales.xlsx", folder)


TASKS = [
    Task(
        "en count",
        ["How many urgent tickets are still open?", "And how many are closed?"],
        [sum((row["priority"], row["status"]) == ("urgent", "closed") for row in TICKETS)],
        ["tickets.csv"],
    ),
    Task(
        "en filter",
        ["How much did Helmets bring in, in York?", "What was the amount sold in March?"],
        [total(SALES, "Amount", lambda row: row["Date"].month == 3)],
        ["shop.xlsx"],
    ),
    Task(
        "zh group",
        ["哪个销售员卖出的数量最多？是多少？", "华南地区的红茶卖了多少钱？"],
        [total(ORDERS, "销售额", lambda row: (row["地区"], row["品类"]) == ("华南", "红茶"))],
        ["茶行.xlsx"],
    ),
    Task("en workbook", ["Analyse this workbook"], [157_081], ["sales.xlsx"]),
]
