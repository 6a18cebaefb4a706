"""What a task is, and how code judges its answer."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from material import Row

_NUMBER = re.compile(r"(\d[\d,]*(?:\.\d+)?)\s*(万)?")
_CHINESE = re.compile(r"[\u4e00-\u9fff]")


@dataclass(frozen=True)
class Task:
    name: str
    turns: Sequence[str]
    """Only the last one's answer is judged."""
    expected: Sequence[float | str]
    """Numbers and patterns that the answer must hold."""
    files: Sequence[str] = ()
    needs_no_tool: bool = False

    def faults(self, answer: str, calls: int) -> list[str]:
        numbers = [float(n.replace(",", "")) * (10_000 if wan else 1) for n, wan in _NUMBER.findall(answer)]
        faults = [
            f"lacks {wanted}"
            for wanted in self.expected
            if not (
                re.search(wanted, answer, re.IGNORECASE)
                if isinstance(wanted, str)
                else any(math.isclose(number, wanted, abs_tol=0.051) for number in numbers)
            )
        ]
        if bool(_CHINESE.search(self.turns[-1])) != bool(_CHINESE.search(answer)):
            faults.append("is in the wrong language")
        return faults + (["used a tool"] if self.needs_no_tool and calls else [])


def total(rows: Sequence[Row], column: str, where: Callable[[Row], bool] = lambda _: True) -> float:
    return float(sum(row[column] for row in rows if where(row)))


def totals_by(rows: Sequence[Row], group: str, column: str) -> list[tuple[str, int]]:
    """Highest first."""
    sums: Counter[str] = Counter()
    for row in rows:
        sums[row[group]] += row[column]
    return sums.most_common()
