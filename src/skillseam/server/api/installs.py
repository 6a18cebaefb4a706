"""Finding, installing, updating and removing skills. A change is reviewed, then agreed to by the review's id."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from skillseam.server.dependencies import Admin, Body, TheRuntime, Viewer
from skillseam.skills.install.fetching import MAX_SKILLS
from skillseam.skills.install.installer import SEARCH_RESULTS
from skillseam.skills.install.shapes import Edits, Found, Installed, Outcome, Review
from skillseam.skills.install.source import parse_source
from skillseam.team.skills import pull_skills

router = APIRouter(prefix="/api", tags=["installs"])


class NewReview(Body):
    source: str
    names: Annotated[tuple[str, ...], Field(max_length=MAX_SKILLS)] = ()
    """Which of the source's skills; `*` for all."""


class UpdateCheck(Body):
    keys: Annotated[tuple[str, ...], Field(max_length=MAX_SKILLS)] = ()
    """With none, every installed skill."""


class Agreement(Body):
    review_id: str
    edits: Edits | None = None


@router.get("/installs/search")
async def search_skills(
    runtime: TheRuntime,
    user: Viewer,
    q: Annotated[str, Query(max_length=1000)],
    limit: Annotated[int, Query(ge=1, le=100)] = SEARCH_RESULTS,
) -> Found:
    """Skills that are here, then those of the registries."""
    return await runtime.installer.search(q, list(await runtime.catalog_of(user)), limit)


@router.get("/installs")
async def list_installs(runtime: TheRuntime, _: Admin) -> list[Installed]:
    """The lock file's skills."""
    await pull_skills(runtime.stores)
    return runtime.installer.installed()


@router.post("/installs/reviews")
async def review_source(body: NewReview, runtime: TheRuntime, _: Admin) -> Review:
    """Fetch and vet a source. Nothing is installed."""
    return await runtime.installer.review(parse_source(body.source), body.names)


@router.post("/installs/updates")
async def review_updates(body: UpdateCheck, runtime: TheRuntime, user: Admin) -> Review:
    """Fetch and vet the latest versions. Nothing is installed."""
    catalog = await runtime.catalog_of(user)
    return await runtime.installer.review_updates([runtime.installer.name_of(key, catalog) for key in body.keys])


@router.post("/installs")
async def apply_review(body: Agreement, runtime: TheRuntime, _: Admin) -> Outcome:
    """Install or update exactly what a review showed."""
    return await runtime.installer.apply(body.review_id, body.edits)


@router.delete("/installs/{key}")
async def remove_install(key: str, runtime: TheRuntime, user: Admin) -> Outcome:
    """Remove an installed skill, with every user's packages, keys and grants for it."""
    return await runtime.installer.remove([runtime.installer.name_of(key, await runtime.catalog_of(user))])
