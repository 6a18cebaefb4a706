"""The `skillseam skills` commands that find, install, update and remove skills."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from skillseam.cli import common
from skillseam.cli.common import AsJson
from skillseam.cli.terminal import print_json, print_warning

if TYPE_CHECKING:
    from skillseam.runtime import Runtime
    from skillseam.seams.context import SkillCatalog
    from skillseam.skills.install.installer import Installer


Agreed = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. The skill is granted nothing by this.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the review, and change nothing.")]
OnEdits = Annotated[
    Literal["keep", "replace"] | None, typer.Option("--edits", help="For files that both you and an update changed.")
]


def search(
    query: Annotated[list[str], typer.Argument(metavar="WORDS...", help="What the skill should do.")],
    limit: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="The most to show of each kind.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find skills: those that are here, then on ClawHub and skills.sh."""

    async def job(runtime: Runtime) -> None:
        from skillseam.cli.skills.install_views import print_found
        from skillseam.protocol.text import well_formed

        found = await _installer(runtime).search(well_formed(" ".join(query)), list(await _catalog(runtime)), limit)
        print_json(found.to_json()) if as_json else print_found(found)

    common.run(job)


def install(
    source: Annotated[
        str, typer.Argument(help="A ClawHub slug, owner/repo, a git or web address, a file or a folder.")
    ],
    names: Annotated[
        list[str] | None, typer.Option("--skill", "-s", metavar="NAME", help="Which of several; repeatable.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every skill in the source.")] = False,
    edits: OnEdits = None,
    yes: Agreed = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Show what a skill needs and what vetting finds in it, then install it."""

    async def job(runtime: Runtime) -> int:
        from skillseam.cli.skills.install_views import Reviewer, choose
        from skillseam.skills.install.fetching import EVERY_SKILL
        from skillseam.skills.install.source import parse_source

        installer = _installer(runtime)
        review = await installer.review(parse_source(source), [EVERY_SKILL] if everything else names or ())
        if review.choices and not (dry_run and as_json):
            chosen = choose(review.choices, may_ask=not yes)
            review = await installer.review(parse_source(chosen[0].source), [hit.skill for hit in chosen if hit.skill])
        return await Reviewer(installer, yes, dry_run, as_json).finish(review, edits)

    common.run(job)


def update(
    keys: Annotated[list[str] | None, typer.Argument(metavar="[KEY]...", help="Only these; otherwise all.")] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the changed lines too.")] = False,
    edits: OnEdits = None,
    yes: Agreed = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Show what has changed in installed skills, new needs first, then update them."""

    async def job(runtime: Runtime) -> int:
        from skillseam.cli.skills.install_views import Reviewer

        installer = _installer(runtime)
        review = await installer.review_updates(await _names(runtime, keys) if keys else ())
        return await Reviewer(installer, yes, dry_run, as_json, diff).finish(review, edits)

    common.run(job)


def sync(
    lock_file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", readable=False, help="A skills.lock; otherwise this home's own.")
    ] = None,
    edits: OnEdits = None,
    yes: Agreed = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Install the skills of a lock file, each with exactly the content that it records."""

    async def job(runtime: Runtime) -> int:
        from skillseam.cli.skills.install_views import Reviewer
        from skillseam.team.skills import changing_skills

        if not dry_run:
            async with changing_skills(runtime.stores):
                pass  # Other machines get what was written here by hand.
        installer = _installer(runtime)
        review = await installer.review_lock(lock_file or installer.shelf.lock_path)
        return await Reviewer(installer, yes, dry_run, as_json).finish(review, edits)

    common.run(job)


def remove(
    keys: Annotated[list[str], typer.Argument(metavar="KEY...", help="As `skills list` shows them.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """Remove an installed skill with its packages, keys and grants. Its data and your edits are set aside."""

    async def job(runtime: Runtime) -> None:
        from skillseam.cli.skills.install_views import print_outcome

        outcome = await _installer(runtime).remove(await _names(runtime, keys))
        print_json(outcome.to_json()) if as_json else print_outcome(outcome)
        for key in sorted({*keys, *outcome.removed} & set(runtime.settings.grants)):
            print_warning(f"config.toml still has grants for {key}; remove them there.")

    common.run(job)


def _installer(runtime: Runtime) -> Installer:

    return runtime.installer


async def _catalog(runtime: Runtime) -> SkillCatalog:
    from skillseam.seams.context import DEFAULT_USER

    return await runtime.catalog_of(DEFAULT_USER)


async def _names(runtime: Runtime, keys: list[str]) -> list[str]:
    catalog = await _catalog(runtime)
    return [_installer(runtime).name_of(key, catalog) for key in keys]
