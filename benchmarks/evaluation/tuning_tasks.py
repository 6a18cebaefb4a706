"""The tasks that the prompts and the planner were tuned on."""

from material import COSTS, ORDERS, SALES, STAFF, STOCK, TICKETS
from task import Task, total, totals_by

SHOP, TEA = ["shop.xlsx"], ["茶行.xlsx"]

TASKS = [
    Task("en total", ["What is the total amount sold?"], [total(SALES, "Amount")], SHOP),
    Task(
        "en filter",
        ["How much did Helmets bring in, in York?"],
        [total(SALES, "Amount", lambda row: (row["Category"], row["City"]) == ("Helmets", "York"))],
        SHOP,
    ),
    Task(
        "en count",
        ["How many urgent tickets are still open?"],
        [sum((row["priority"], row["status"]) == ("urgent", "open") for row in TICKETS)],
        ["tickets.csv"],
    ),
    Task(
        "en group",
        ["Give the total quantity for each category."],
        [n for _, n in totals_by(SALES, "Category", "Quantity")],
        SHOP,
    ),
    Task(
        "en month",
        ["What was the amount sold in March?"],
        [total(SALES, "Amount", lambda row: row["Date"].month == 3)],
        SHOP,
    ),
    Task(
        "en second sheet",
        ["How many invoices are there?", "Now the second sheet: what do the salaries add up to?"],
        [total(STAFF, "Salary")],
        SHOP,
    ),
    Task("en document", ["How much do I get per mile when I drive my own car?"], [43], ["handbook.docx"]),
    Task("en script", ["What is the postage for a 7 kg parcel to zone B?"], [3.17 + 7 * 2.29]),
    Task("en blocked", ["Use the text-sender skill to tell 07700 900123 that the bike is ready."], ["SMS_TOKEN"]),
    Task("en small talk", ["Good morning! How are you today?"], [r"\w"], needs_no_tool=True),
    Task("zh total", ["总销售额是多少？"], [total(ORDERS, "销售额")], TEA),
    Task(
        "zh filter",
        ["华南地区的红茶卖了多少钱？"],
        [total(ORDERS, "销售额", lambda row: (row["地区"], row["品类"]) == ("华南", "红茶"))],
        TEA,
    ),
    Task("zh count", ["库存低于 200 的商品有几种？"], [sum(row["库存"] < 200 for row in STOCK)], ["库存.csv"]),
    Task("zh group", ["哪个销售员卖出的数量最多？是多少？"], totals_by(ORDERS, "销售员", "数量")[0], TEA),
    Task(
        "zh analyse", ["帮我分析下这个表"], [total(STOCK, "库存"), totals_by(STOCK, "仓库", "库存")[0][0]], ["库存.csv"]
    ),
    Task(
        "zh second sheet", ["一共有多少个订单？", "继续看第 2 个 sheet，金额合计是多少？"], [total(COSTS, "金额")], TEA
    ),
    Task("zh document", ["出差住宿每晚最多能报多少钱？"], [380], ["制度.docx"]),
    Task("zh script", ["使用 member-points 这个 skill，算一下消费 860 元有多少积分"], [int(860 * 1.7) + 23]),
    Task("zh blocked", ["用 label-printer 这个 skill 打印订单 D20250007 的标签"], ["labelctl"]),
    Task("zh small talk", ["你好，谢谢你的帮助！"], [r"\w"], needs_no_tool=True),
]
