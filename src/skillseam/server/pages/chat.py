"""The chat page. It reads from these routes, and acts through the JSON ones."""

import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from skillseam.conversations.file_list import MOST_FILES
from skillseam.conversations.live import watch_user
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import ProcessEnded, ToolFinished, unwrapped
from skillseam.protocol.messages import msg
from skillseam.server.api.files import file_response
from skillseam.server.api.status import me
from skillseam.server.dependencies import MAX_SEQ, OwnConversation, OwnFiles, TheHost, TheRuntime, Viewer
from skillseam.server.pages import diagrams
from skillseam.server.pages.chat_stream import Painter, updates
from skillseam.server.rendering.files import FileLinks
from skillseam.server.rendering.formats import pretty
from skillseam.server.rendering.language import language_of
from skillseam.server.rendering.links import PageLinks
from skillseam.server.rendering.templates import page

router = APIRouter(include_in_schema=False)
router.include_router(diagrams.router)


@router.get("/")
async def new_chat_page(request: Request, runtime: TheRuntime, user: Viewer) -> Response:
    return page(request, "chat.html", offer=await me(runtime, user), conversation=None)


@router.get("/c/{id}")
async def chat_page(
    request: Request,
    runtime: TheRuntime,
    host: TheHost,
    user: Viewer,
    conversation_id: Annotated[str, Path(alias="id")],
) -> Response:
    try:
        conversation = await host.stores.run(lambda: host.open(user, conversation_id).info)
    except SkillseamError as fault:
        return page(request, "missing.html", status=404, error=fault.error)
    return page(request, "chat.html", offer=await me(runtime, user), conversation=conversation)


@router.get("/stream", response_class=EventSourceResponse)
async def stream_news(runtime: TheRuntime, user: Viewer) -> AsyncIterator[ServerSentEvent]:
    async for event in watch_user(runtime.live, user):
        yield ServerSentEvent(raw_data=json.dumps({"state": "idle", "news": [event.to_json()], "blocks": {}}))


@router.get("/c/{id}/stream", response_class=EventSourceResponse)
async def stream_blocks(
    request: Request,
    runtime: TheRuntime,
    conversation: OwnConversation,
    since: Annotated[int | None, Query(ge=1, le=MAX_SEQ)] = None,
) -> AsyncIterator[ServerSentEvent]:
    files = FileLinks(conversation.spec.id, conversation.workspace)
    is_admin = await runtime.stores.run(runtime.stores.is_admin, conversation.spec.owner)
    sets_key = is_admin and not runtime.settings.temporal_address
    painter = Painter(language_of(request), files, sets_key, PageLinks.of(request, runtime.settings))
    async for update in updates(conversation, runtime.stores, painter, since):
        yield ServerSentEvent(raw_data=update)


@router.get("/c/{id}/files")
async def files_panel(request: Request, conversation: OwnConversation) -> Response:
    files = FileLinks(conversation.spec.id, conversation.workspace)
    return page(request, "chat/files.html", listed=await conversation.files(), files=files, most=MOST_FILES)


@router.get("/c/{id}/results/{seq}")
async def whole_result(
    conversation: OwnConversation, files: OwnFiles, seq: Annotated[int, Path(ge=1, le=MAX_SEQ)], changes: bool = False
) -> Response:
    """A card shows only the start of a big one, and of its `changes`."""
    for event in (await conversation.events(seq - 1))[:1]:
        if isinstance(event := unwrapped(event), ToolFinished | ProcessEnded):
            if changes and isinstance(data := event.result.structured_data, dict):
                return file_response("changes.txt", await files.output(str(data.get("changesFile"))), inline=True)
            return PlainTextResponse(pretty(event.result.to_json()))
    message = msg("There is no such result.")
    raise SkillseamError("conversation", "invalid_input", message, msg("Open it from its card."))
