"""Whether a skill can run here, and if not, everything that stands in the way."""

from collections.abc import Iterable
from typing import Literal, get_args

from skillseam.protocol.capability import Evidence
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.permission import Permission
from skillseam.protocol.shape import Shape

BlockedStatus = Literal[
    "blocked_missing_dependency", "blocked_missing_env", "blocked_missing_permission", "blocked_invalid_input"
]
BLOCKED_CODES: dict[str, str] = {
    "blocked_missing_dependency": "dependency_missing",
    "blocked_missing_env": "env_missing",
    "blocked_missing_permission": "permission_denied",
    "blocked_invalid_input": "invalid_input",
}


class Problem(ErrorInfo):
    status: BlockedStatus
    blocking: bool = True
    """False for what stops only a command that uses it."""
    evidence: Evidence | None = None
    mended_by: Permission | None = None
    """The approval that would remove this problem."""


class Preflight(Shape):
    status: Literal["ready"] | BlockedStatus = "ready"
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "Preflight":
        order = get_args(BlockedStatus)
        ranked = tuple(sorted(problems, key=lambda problem: (not problem.blocking, order.index(problem.status))))
        return cls(status=ranked[0].status if ranked and ranked[0].blocking else "ready", problems=ranked)

    @property
    def blockers(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.blocking]
