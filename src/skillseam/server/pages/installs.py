"""The parts of the Skills page that find, review, update and remove skills."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.stored_messages import json_with_messages
from skillseam.server.api.installs import NewReview, UpdateCheck, review_source, review_updates
from skillseam.server.dependencies import Admin, TheRuntime, Viewer
from skillseam.server.rendering.templates import page

router = APIRouter(prefix="/installs", include_in_schema=False)


@router.get("/hits")
async def hits_part(
    request: Request, runtime: TheRuntime, user: Viewer, q: Annotated[str, Query(max_length=1000)]
) -> Response:
    found, searched = json_with_messages(await runtime.installer.search(q, [])), runtime.settings.search_registries
    return page(request, "installs/found.html", found=found, searched=searched, admin=runtime.stores.is_admin(user))


@router.post("/review")
async def review_part(request: Request, body: NewReview, runtime: TheRuntime, user: Admin) -> Response:
    return page(request, "installs/dialog.html", review=json_with_messages(await review_source(body, runtime, user)))


@router.post("/updates")
async def updates_part(request: Request, body: UpdateCheck, runtime: TheRuntime, user: Admin) -> Response:
    return page(request, "installs/dialog.html", review=json_with_messages(await review_updates(body, runtime, user)))


@router.get("/record/{key}")
async def record_part(request: Request, key: str, runtime: TheRuntime, user: Admin) -> Response:
    """Empty for a skill that was not installed."""
    try:
        name = runtime.installer.name_of(key, await runtime.catalog_of(user))
    except SkillseamError as fault:
        if fault.error.code != "skill_not_installed":
            raise
        name = None
    record = next((skill for skill in runtime.installer.installed() if skill.name == name), None)
    return page(request, "installs/record.html", record=record, key=key)
