"""Whether the server is up, what it offers to the viewer, and the audit trail."""

import os
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from skillseam.conversations.live import watch_user
from skillseam.observing.health import Readiness
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import Prose, Shape
from skillseam.protocol.text import well_formed
from skillseam.server.dependencies import MAX_SEQ, Admin, TheRuntime, Viewer
from skillseam.store.attachments import user_path
from skillseam.store.audit import AuditEntry

MOST_FOLDER_ENTRIES = 5_000

router = APIRouter(prefix="/api", tags=["status"])
probe_router = APIRouter(tags=["status"])
"""For a load balancer or an orchestrator. It is open, so it tells only yes or no."""


class AgentInfo(Shape):
    name: str
    model: str


class Offer(Shape):
    user: str
    admin: bool
    model: str
    agents: list[AgentInfo]
    upload_bytes: int


class Folder(Shape):
    path: str
    parent: str | None
    folders: list[str]
    refusal: Prose | None
    """Why this one cannot be a workspace."""


@router.get("/me")
async def me(runtime: TheRuntime, user: Viewer) -> Offer:
    return Offer(
        user=await runtime.stores.run(runtime.stores.users.name_of, user),
        admin=await runtime.stores.run(runtime.stores.is_admin, user),
        model=runtime.settings.model_of(None),
        agents=[AgentInfo(name=name, model=runtime.settings.model_of(name)) for name in runtime.settings.agents],
        upload_bytes=runtime.settings.upload_megabytes * 2**20,
    )


@router.get("/events", response_class=EventSourceResponse)
async def stream_changes(runtime: TheRuntime, user: Viewer) -> AsyncIterator[ServerSentEvent]:
    """`skills_changed`, `conversations_changed` and `models_changed`. A conversation's stream has these too."""
    async for event in watch_user(runtime.live, user):
        yield ServerSentEvent(raw_data=event.model_dump_json())


@router.get("/folders")
def list_folders(runtime: TheRuntime, _: Admin, path: str = "") -> Folder:
    """The folders in one of the server's, for choosing a workspace. By default, where the server was started."""
    try:
        folder = user_path(path).resolve() if path else Path.cwd()
        with os.scandir(folder) as entries:
            names = [e.name for e in islice(entries, MOST_FOLDER_ENTRIES) if e.is_dir() and not e.name.startswith(".")]
    except (OSError, ValueError):
        message = msg("{path} is not a folder that can be read.", path[:200])
        raise SkillseamError("attachment", "file_missing", message, msg("Check the path.")) from None
    try:
        runtime.stores.checked_folder(folder)
        refusal = None
    except SkillseamError as fault:
        refusal = fault.error.message
    parent = None if folder.parent == folder else str(folder.parent)
    folders = sorted((name for name in names if well_formed(name) == name), key=str.casefold)
    return Folder(path=str(folder), parent=parent, folders=folders, refusal=refusal)


@router.get("/audit")
async def list_audit(
    runtime: TheRuntime,
    _: Admin,
    user: Annotated[str | None, Query(max_length=100, description="Done by or to this user, by name or id.")] = None,
    before: Annotated[int | None, Query(ge=0, le=MAX_SEQ, description="An entry's `id`, for the next page.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[AuditEntry]:
    """Grants, revocations, installs, key changes and user changes, latest first."""
    owner = None if user is None else await runtime.stores.run(runtime.stores.users.id_of, user)
    return await runtime.stores.run(runtime.stores.audit.latest_first, limit, before=before, user=owner)


class Health(Shape):
    ok: bool


@probe_router.get("/healthz", responses={503: {"model": Health, "description": "Not ready; the log says why."}})
async def health(request: Request, response: Response, ready: str | None = None) -> Health:
    """Whether the process is alive. With `?ready`, whether its stores answer and it is not draining."""
    readiness: Readiness = request.app.state.readiness
    ok = ready is None or await readiness.ready()
    response.status_code = 200 if ok else 503
    return Health(ok=ok)
