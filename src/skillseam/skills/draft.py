"""A capability in the making: it gathers findings, takes corrections, and derives what follows from them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any

from pydantic.alias_generators import to_camel

from skillseam.packages.ecosystems import by_need_kind
from skillseam.protocol.capability import Capability, Entrypoint, Evidence, Need, NeedKind
from skillseam.protocol.messages import msg
from skillseam.skills.infer.findings import LIST_FIELDS, MAX_EVIDENCE, Clue, Finding
from skillseam.skills.infer.formats import FAMILY_BY_EXTENSION

MAX_NEEDS_OF_A_KIND = 100
MAX_ITEMS = 50
_RISKS = ("low", "medium", "high")
_REACHING_OUT = ("env", "host", "browser", "_package")
_INPUT_OF_TYPE = {"document": "file", "search": "query", "browser": "url", "api": "arguments"}
_OUTPUT_OF_TYPE = {"search": "sources", "browser": "page", "api": "record"}
_json_name = cache(to_camel)
_claim = attrgetter("declared", "optional", "spec", "alternatives", "used_by")


def need_id(kind: NeedKind, name: str) -> tuple[NeedKind, str]:
    return kind, ecosystem.canonical(name) if (ecosystem := by_need_kind().get(kind)) else name


@dataclass
class Draft:
    warnings: list[str] = field(default_factory=list)
    needs: dict[tuple[NeedKind, str], Need] = field(default_factory=dict)
    entrypoints: dict[str, Entrypoint] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, list[Evidence]] = field(default_factory=dict)
    stated: set[str] = field(default_factory=set)
    """Fields that a manifest gave, to which nothing more is derived."""
    _clues: defaultdict[str, list[Clue]] = field(default_factory=lambda: defaultdict(list))

    def add(self, finding: Finding) -> None:
        if isinstance(finding, Clue):
            if finding.field == "warnings":
                self.warnings.append(finding.value)
            else:
                self._clues[finding.field].append(finding)
        elif isinstance(finding, Need):
            key = need_id(finding.kind, finding.name)
            self.needs[key] = _merge(self.needs[key], finding) if key in self.needs else finding
        else:
            self.entrypoints.setdefault(finding.name, finding)

    def settle(self) -> None:
        """Weigh the clues: lists take every value, risk takes the highest, and the rest go to the heaviest."""
        for name, clues in self._clues.items():
            weights: Counter[Any] = Counter()
            for clue in clues:
                weights[clue.value] += clue.weight  # type: ignore[assignment]  # A Counter adds floats as well.
            if name in LIST_FIELDS:
                self.fields[name] = chosen = list(weights)[:MAX_ITEMS]
            else:
                self.fields[name] = max(weights, key=_RISKS.index if name == "risk_level" else weights.__getitem__)
                chosen = [self.fields[name]]
            heaviest = sorted(clues, key=lambda clue: -clue.weight)
            self.evidence[name] = [clue.evidence for clue in heaviest if clue.evidence and clue.value in chosen]
        self.fields.pop("entrypoints", None)
        # An alternative that satisfies one need is not a second need of its own.
        for need in [need for need in self.needs.values() if not need.optional]:
            for key in (need_id(need.kind, name) for name in need.alternatives):
                if (other := self.needs.get(key)) and not other.declared and need.name not in other.alternatives:
                    self.needs[key] = other.model_copy(update={"optional": True})

    def state(self, name: str, value: Any, evidence: Evidence) -> None:
        self.fields[name], self.evidence[name] = value, [evidence]
        self.stated.add(name)

    def finish(self, **identity: Any) -> Capability:
        needs = self._bounded_needs()
        self._derive(needs)
        required = [need for need in needs if not need.optional]
        evidence = {_json_name(name): _distinct(lines) for name, lines in self.evidence.items()}
        return Capability(
            **self.fields | identity,
            requires_env=tuple(need.name for need in required if need.kind == "env"),
            requires_runtime=tuple(need.name for need in required if need.kind == "program"),
            needs=tuple(needs),
            entrypoints=tuple(self.entrypoints.values()),
            evidence={name: lines for name, lines in evidence.items() if lines},
            warnings=tuple(dict.fromkeys(self.warnings))[:MAX_ITEMS],
        )

    def _bounded_needs(self) -> list[Need]:
        counts: Counter[str] = Counter()
        needs = []
        for need in sorted(self.needs.values(), key=lambda need: (need.kind, need.optional, not need.declared)):
            counts[need.kind] += 1
            if counts[need.kind] <= MAX_NEEDS_OF_A_KIND:
                needs.append(need)
            else:
                warning = msg("Only the first {n} needs of the kind {kind} are kept.", MAX_NEEDS_OF_A_KIND, need.kind)
                self.warnings.append(warning)
        return needs

    def _derive(self, needs: list[Need]) -> None:
        """After the manifests, so that a corrected type or a removed need carries through."""
        skill_type = self.fields.setdefault("skill_type", "command")
        file_types = self.fields.get("supported_file_types", [])
        if self.fields.get("default_entrypoint") not in self.entrypoints:
            self.fields.pop("default_entrypoint", None)
            self.evidence.pop("default_entrypoint", None)
        if "requires_files" not in self.stated and (skill_type != "document" or not file_types):
            self.fields.pop("requires_files", None)
            self.evidence.pop("requires_files", None)
        reach = next((need for need in needs if need.kind.endswith(_REACHING_OUT) and not need.optional), None)
        reach = reach or next((need for need in needs if need.kind in ("host", "browser")), None)
        if "risk_level" not in self.stated and self.fields.get("risk_level", "low") == "low":
            if reach:
                self.fields["risk_level"] = "medium"
                self.evidence["risk_level"] = [reach.evidence] if reach.evidence else []
            elif skill_type in _OUTPUT_OF_TYPE:
                self._follow("risk_level", "medium", "skill_type")

        is_tabular = bool(file_types) and FAMILY_BY_EXTENSION.get(file_types[0]) == "table"
        parameters = [parameter for entry in self.entrypoints.values() for parameter in entry.parameters]
        takes_arguments = bool(parameters) or any(entry.takes_arguments for entry in self.entrypoints.values())
        self._extend("input_kinds", "text", "")
        self._extend("input_kinds", _INPUT_OF_TYPE.get(skill_type), "skill_type")
        self._extend("input_kinds", "file" if file_types else None, "supported_file_types")
        self._extend("input_kinds", "file" if any(each.type == "file" for each in parameters) else None, "entrypoints")
        self._extend("input_kinds", "arguments" if takes_arguments else None, "entrypoints")
        self._extend("output_kinds", "text", "")
        self._extend("output_kinds", _OUTPUT_OF_TYPE.get(skill_type), "skill_type")
        self._extend("output_kinds", "table" if is_tabular else None, "supported_file_types")

        if "entrypoints" in self.stated and self.entrypoints:
            self._follow("call_pattern", "template", "entrypoints")
        elif self.entrypoints and skill_type != "document":
            self._follow("call_pattern", "script", "entrypoints")
        elif skill_type != "command":
            self._follow("call_pattern", "adapter", "skill_type")
        if skill_type in ("document", "search", "browser"):
            shape = "table" if skill_type == "document" and is_tabular else skill_type
            self._follow("result_shape", shape, "skill_type")
        elif self.entrypoints:
            self._follow("result_shape", "command", "entrypoints")

    def _follow(self, name: str, value: str, cause: str) -> None:
        if name == "risk_level" or name not in self.fields:
            self.fields[name], self.evidence[name] = value, self.evidence.get(cause, [])[:1]

    def _extend(self, name: str, value: str | None, cause: str) -> None:
        values = self.fields.setdefault(name, [])
        if value and name not in self.stated and value not in values:
            values.append(value)
            self.evidence.setdefault(name, []).extend(self.evidence.get(cause, [])[:1])


def _distinct(lines: list[Evidence]) -> tuple[Evidence, ...]:
    first: dict[tuple[str, int], Evidence] = {}
    for line in lines:
        first.setdefault((line.file, line.line), line)
    return tuple(first.values())[:MAX_EVIDENCE]


def _merge(first: Need, second: Need) -> Need:
    """A declared need outweighs an inferred one, and a required one an optional one."""
    if _claim(first) == _claim(second) and first.evidence:
        return first
    strong, weak = sorted((first, second), key=lambda need: (not need.declared, need.optional))
    has_version = weak.kind.endswith("_package") and strong.spec == strong.name
    return strong.model_copy(
        update={
            "spec": (weak.spec or strong.spec) if has_version else (strong.spec or weak.spec),
            "alternatives": strong.alternatives or (() if strong.declared else weak.alternatives),
            "used_by": tuple(sorted({*strong.used_by, *weak.used_by})),
            "evidence": strong.evidence or weak.evidence,
        }
    )
