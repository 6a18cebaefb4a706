"""What the planner decides, and why."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from skillseam.protocol.shape import JsonObject, Prose, Shape


class Candidate(Shape):
    skill_key: str
    path: str | None = None
    score: float = 0.0
    why: Prose = ""


class PlannedCall(Shape):
    tool_call_id: str
    tool_name: str
    input: JsonObject
    skill_key: str | None = None
    """The one skill that this call acts as."""
    skill_origin: str | None = None
    """Which skill had that key when the call was planned."""
    started_by: Literal["model", "planner"] = "model"
    fault: Prose | None = None
    """Why the model's call cannot be run as it was sent, such as arguments that are not JSON."""
    unmask: Annotated[tuple[str, ...], Field(exclude_if=lambda masks: not masks)] = ()
    """Masks in `input` where the model wrote the value itself. The call runs with that value."""


class PlannerDecision(Shape):
    """The candidates and why, then either calls to make or a final answer alone."""

    candidates: tuple[Candidate, ...] = ()
    reasoning: Prose = ""
    remark: str = ""
    """What the model said beside its calls."""
    calls: tuple[PlannedCall, ...] = ()
    answer: str | None = None

    @model_validator(mode="after")
    def _never_both(self) -> Self:
        if self.calls and self.answer is not None:
            raise ValueError("a decision has calls or an answer, never both")
        return self
