"""A review as plain text, for the command and for the question in chat."""

from collections.abc import Iterator, Sequence

from skillseam.protocol.messages import joined, msg
from skillseam.protocol.text import counted
from skillseam.skills.install.shapes import Changes, Installed, Proposal
from skillseam.skills.vetting.disguises import visible

NAMES_SHOWN = 12


def version_of(skill: Installed) -> str:
    """Short. A source that has no versions is told apart by its content."""
    return skill.version[:12] if len(skill.version) >= 40 else skill.version or skill.content_hash[:19]


def describe(proposal: Proposal, findings: int | None = None) -> str:
    """Safe to print. What an update newly needs comes first."""
    head = joined("\n", map(visible, _head(proposal)))
    return f"{head}\n{proposal.vetting.render(findings)}"


def _head(proposal: Proposal) -> Iterator[str]:
    changes, place = proposal.changes, f"{proposal.source} ({proposal.path})" if proposal.path else proposal.source
    if changes:
        old, new = version_of(changes.before), version_of(proposal)
        yield msg("Update {name} from {old} to {new}, from {place}", proposal.name, old, new, place)
    else:
        yield msg("Install {name} {version_of}, from {place}", proposal.name, version_of(proposal), place)
    yield from (msg("Warning: {warning}", warning) for warning in proposal.warnings)
    if proposal.configured_grants:
        yield msg("Allowed by config.toml, unasked, to: {grants}", "; ".join(map(str, proposal.configured_grants)))
    if changes:
        yield from _changes(changes)
    else:
        yield msg("Its author says: {description}", proposal.description)
    yield msg("{files}, {bytes}.", counted(proposal.file_count, "file"), counted(proposal.size, "byte"))


def _changes(changes: Changes) -> Iterator[str]:
    new = [f"{need.name} ({need.kind.replace('_', ' ')})" for need in changes.new_needs]
    yield msg("New needs: {new}", ", ".join(new) or msg("none"))
    lists: dict[str, Sequence[str]] = {
        msg("Would newly ask to"): [str(permission) for permission in changes.new_permissions],
        msg("Grants that end"): [str(permission) for permission in changes.ended_grants],
        msg("No longer needs"): [need.name for need in changes.dropped_needs],
        "Added": changes.added,
        "Changed": changes.changed,
        "Removed": changes.removed,
        msg("Your changes, which stay"): changes.kept,
        msg("Changed both by you and by the update"): changes.conflicts,
    }
    for title, names in lists.items():
        more = f", and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        if names:
            yield f"{title}: {', '.join(names[:NAMES_SHOWN])}{more}"
    yield from (msg("  {note}", note) for note in changes.changelog)
