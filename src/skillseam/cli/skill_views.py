"""How skills look in the terminal: the list, and one skill with the evidence behind it."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from skillseam.app.skill_admin import SkillStatus
from skillseam.cli.cards import grid, plain
from skillseam.protocol.capability import Need
from skillseam.protocol.permission import Permission
from skillseam.protocol.text import one_line
from skillseam.skills.adapters.command import signature
from skillseam.skills.preflight import all_needs

_READINESS = {
    "ready": ("ready", "green"),
    "blocked_missing_dependency": ("needs an install", "yellow"),
    "blocked_missing_env": ("needs a key", "yellow"),
    "blocked_missing_permission": ("needs approval", "yellow"),
    "blocked_invalid_input": ("needs input", "yellow"),
}
_FIELDS = (
    "skillType",
    "inputKinds",
    "outputKinds",
    "supportedFileTypes",
    "requiresFiles",
    "riskLevel",
    "defaultEntrypoint",
    "callPattern",
    "resultShape",
    "triggerHints",
)


def skills_table(statuses: Sequence[SkillStatus]) -> Table:
    rows = [
        [
            plain(s.capability.skill_key, "bold"),
            s.capability.skill_type,
            _readiness(s),
            one_line(s.capability.description, 90),
        ]
        for s in statuses
    ]
    return grid(["Skill", "Type", "State", "What it does"], rows)


def skill_page(status: SkillStatus, variables: Sequence[str], granted: Sequence[Permission]) -> Group:
    return Group(*_sections(status, variables, granted))


def _sections(status: SkillStatus, variables: Sequence[str], granted: Sequence[Permission]) -> Iterator[RenderableType]:
    skill = status.capability
    yield Text.assemble(plain(skill.skill_key, "bold"), "  ", _readiness(status))
    yield plain(skill.path or skill.origin, "dim")
    yield plain(f"\n{skill.description}\n")
    values = skill.to_json()
    rows = [
        [
            name,
            _value(values[name]),
            plain("\n".join(one_line(str(e), 140) for e in skill.evidence.get(name, ())[:3]), "dim"),
        ]
        for name in _FIELDS
        if values[name] not in (None, [])
    ]
    yield grid(["Field", "Value", "From"], rows)
    if needs := all_needs(skill):
        yield Text()
        yield grid(["Needs", "Name", "How known", "From"], [_need_row(need) for need in needs])
    problems = [f"{'Blocks' if p.blocking else 'May stop a command'}: {p}" for p in status.preflight.problems]
    lists = {
        "Entrypoints": [signature(entrypoint) for entrypoint in skill.entrypoints],
        "Saved variables": variables,
        "Allowed to": [str(permission) for permission in granted],
        "Problems": problems,
        "Warnings": skill.warnings,
    }
    for title, lines in lists.items():
        if lines:
            yield Text(f"\n{title}", "bold")
            yield plain("\n".join(f"  {line}" for line in lines), "yellow" if title in ("Problems", "Warnings") else "")


def _readiness(status: SkillStatus) -> Text:
    return Text(*_READINESS[status.preflight.status]) if status.enabled else Text("disabled", "dim")


def _value(value: object) -> str:
    return (
        ", ".join(value)
        if isinstance(value, list)
        else ("yes" if value else "no")
        if isinstance(value, bool)
        else str(value)
    )


def _need_row(need: Need) -> list[object]:
    how = ("declared" if need.declared else "inferred") + (", optional" if need.optional else "")
    source = plain(one_line(str(need.evidence or ""), 140), "dim")
    return [need.kind.replace("_", " "), " or ".join((need.name, *need.alternatives)), how, source]
