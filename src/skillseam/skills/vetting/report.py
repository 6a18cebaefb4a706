"""The result of vetting, as data and as plain text."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from skillseam.packages.ecosystems import by_need_kind
from skillseam.protocol.capability import Need, RiskLevel
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.permission import Permission
from skillseam.protocol.shape import Prose, Shape
from skillseam.protocol.text import counted
from skillseam.skills.vetting.disguises import visible

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_COUNTS = {"high": msg("{n} high"), "medium": msg("{n} medium"), "low": msg("{n} low")}


class Finding(Shape):
    rule: str
    severity: Severity
    message: Prose
    file: str
    """Relative to the skill's folder."""
    line: int = 0
    """From 1; 0 when it is about the whole file."""
    excerpt: str = ""
    """One line, in which each hidden character is written as <U+200B>."""

    @classmethod
    def of(cls, rule: str, severity: Severity, message: str, file: str, line: int = 0, excerpt: str = "") -> "Finding":
        return cls(rule=rule, severity=severity, message=message, file=file, line=line, excerpt=excerpt)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Vetting(Shape):
    skill_key: str
    risk_level: RiskLevel = "low"
    needs: tuple[Need, ...] = ()
    permissions: tuple[Permission, ...] = ()
    """What it would ask for when it runs. Installing grants none."""
    findings: tuple[Finding, ...] = ()
    """The most severe first."""
    left_out: int = 0
    """Further findings, none more severe than a listed one of its rule."""
    files_read: int = 0
    files_unread: int = 0

    @property
    def worst(self) -> Severity | None:
        return self.findings[0].severity if self.findings else None

    def summary(self) -> str:
        counts = Counter(finding.severity for finding in self.findings)
        found = joined(", ", (_COUNTS[one].format(counts[one]) for one in SEVERITIES if counts[one])) or msg("none")
        files = counted(self.files_read, "file")
        if self.files_unread:
            return msg("Findings: {found} ({files} read, {n:,} not read).", found, files, self.files_unread)
        return msg("Findings: {found} ({files} read).", found, files)

    def render(self, limit: int | None = None) -> str:
        """Safe to print. `limit` is the most findings to show."""
        return joined("\n", map(visible, self._lines(limit)))

    def _lines(self, limit: int | None) -> Iterator[str]:
        packages = {kind: ecosystem.labels[1] for kind, ecosystem in by_need_kind().items()}
        titles = {"env": "Variables", "program": "Programs", **packages, "os": "Systems"}
        needs = {title: [_named(need) for need in self.needs if need.kind == kind] for kind, title in titles.items()}
        yield "Needs:" if any(needs.values()) else msg("Needs: nothing.")
        yield from (f"  {title}: {', '.join(names)}" for title, names in needs.items() if names)
        asking = msg("Would be allowed, if you approve when it runs, to:")
        yield asking if self.permissions else msg("Would be allowed nothing more.")
        yield from (msg("  {permission}", permission) for permission in self.permissions)
        yield self.summary()
        shown = self.findings[:limit]
        for finding in shown:
            yield msg("  {upper:6} {place}: {message}", finding.severity.upper(), finding.place, finding.message)
            if finding.excerpt:
                yield f"         {finding.excerpt}"
        if more := len(self.findings) - len(shown) + self.left_out:
            yield msg("  And {n:,} more.", more)


def _named(need: Need) -> str:
    return " or ".join((need.name, *need.alternatives)) + (" (optional)" if need.optional else "")
