"""What an extractor may say about a skill: a need, an entrypoint, or a clue to any other field."""

from dataclasses import dataclass
from typing import Any, get_args

from skillseam.protocol.capability import Capability, Entrypoint, Evidence, InputKind, Need, OutputKind
from skillseam.protocol.messages import msg
from skillseam.skills.infer.names import words

MAX_EVIDENCE = 4
"""So many lines are kept for a field."""
LIST_FIELDS = ("input_kinds", "output_kinds", "trigger_hints", "supported_file_types")
_SINGLE = ("skill_type", "risk_level", "call_pattern", "result_shape")
_CHOICES: dict[str, tuple[Any, ...]] = {name: get_args(Capability.model_fields[name].annotation) for name in _SINGLE}
_CHOICES |= {"input_kinds": get_args(InputKind), "output_kinds": get_args(OutputKind)}
_CHOICES |= dict.fromkeys(("requires_files", "model_invocable", "user_invocable"), (True, False))
_TEXT_FIELDS = words(
    "display_name trigger_hints supported_file_types default_entrypoint argument_hint entrypoints warnings"
)


@dataclass(frozen=True, slots=True)
class Clue:
    """One value for a field of Capability, or one item for a list. Where values compete, their weights add up."""

    field: str
    value: Any
    evidence: Evidence | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        is_text = self.field in _TEXT_FIELDS and isinstance(self.value, str)
        if not is_text and self.value not in _CHOICES.get(self.field, ()):
            raise ValueError(msg("{value!r} is not a value for {field!r}", self.value, self.field))


Finding = Clue | Need | Entrypoint
