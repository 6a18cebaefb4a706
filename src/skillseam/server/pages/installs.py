"""The parts of the Skills page that find, review, update and remove skills."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.stored_messages import json_with_messages
from skillseam.server.api.installs import NewReview, TheInstaller, UpdateCheck, review_source, review_updates
from skillseam.server.dependencies import Admin, TheRuntime, Viewer
from skillseam.server.rendering.templates import page

router = APIRouter(prefix="/installs", include_in_schema=False)


@router.get("/hits")
async def hits_part(
    request: Request,
    installer: TheInstaller,
    runtime: TheRuntime,
    user: Viewer,
    q: Annotated[str, Query(max_length=1000)],
) -> Response:
    found, searched = await installer.search(q, []), runtime.settings.search_registries
    return page(
        request,
        "installs/found.html",
        found=json_with_messages(found),
        searched=searched,
        admin=runtime.stores.is_admin(user),
    )


@router.post("/review")
async def review_part(request: Request, body: NewReview, installer: TheInstaller, user: Admin) -> Response:
    return page(request, "installs/dialog.html", review=json_with_messages(await review_source(body, installer, user)))


@router.post("/updates")
async def updates_part(
    request: Request, body: UpdateCheck, installer: TheInstaller, runtime: TheRuntime, user: Admin
) -> Response:
    return page(
        request, "installs/dialog.html", review=json_with_messages(await review_updates(body, installer, runtime, user))
    )


@router.get("/record/{key}")
async def record_part(
    request: Request, key: str, installer: TheInstaller, runtime: TheRuntime, user: Admin
) -> Response:
    """Empty for a skill that was not installed."""
    try:
        name = installer.name_of(key, await runtime.catalog_of(user))
    except SkillseamError as fault:
        if fault.error.code != "skill_not_installed":
            raise
        name = None
    record = next((skill for skill in installer.installed() if skill.name == name), None)
    return page(request, "installs/record.html", record=record, key=key)
