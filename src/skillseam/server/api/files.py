"""Files into a conversation, and out of it."""

import re
from pathlib import Path as FilePath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, BackgroundTasks, Header, Path, Query, Request
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from skillseam.protocol.attachment import Artifact, Attachment, ConversationFile, media_type_of
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.server.dependencies import MAX_SEQ, OwnConversation, OwnFiles, TheHost
from skillseam.store.attachments import MAX_BYTES
from skillseam.store.folders import open_real

_SHOWN_AS_IT_IS = re.compile(r"image/.*|audio/.*|video/.*|application/pdf|text/html")
_SHOWN_AS_TEXT = re.compile(r"text/.*|application/(json|xml|javascript|x-sh|yaml|toml)")
# `sandbox` gives a page an origin of its own and no scripts, so it cannot act as the user or call another host.
_INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'self'"
_BYTES = {"*/*": {"schema": {"type": "string", "format": "binary"}}}
_A_FILE: dict[int | str, dict[str, Any]] = {200: {"content": _BYTES}}

Inline = Annotated[bool, Query(description="For showing in a browser, where the type allows, and not for saving.")]

router = APIRouter(prefix="/api/conversations/{id}", tags=["files"])


@router.post(
    "/attachments",
    status_code=201,
    max_body_size=MAX_BYTES,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BYTES["*/*"]}}},
)
async def upload_attachment(
    request: Request,
    host: TheHost,
    conversation: OwnConversation,
    afterwards: BackgroundTasks,
    name: Annotated[str, Query(min_length=1, max_length=1024)],
    content_length: Annotated[int | None, Header(include_in_schema=False)] = None,
) -> Attachment:
    """The body is the file itself. Give the `id` among a message's `attachments`."""
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        fix = msg("Send the file's own bytes, as `curl --data-binary @FILE` does.")
        raise SkillseamError("attachment", "invalid_input", msg("The upload is a form, and not a file."), fix)
    try:
        upload = await host.files_of(conversation).upload(name, request.stream(), content_length)
    except ClientDisconnect:
        message = msg("The upload broke off.")
        raise SkillseamError("attachment", "invalid_input", message, msg("Attach the file again.")) from None
    afterwards.add_task(host.read_ahead, conversation.spec, FilePath(upload.path))
    return upload


@router.delete("/attachments/{uploadId}", status_code=204)
async def discard_attachment(files: OwnFiles, upload_id: Annotated[str, Path(alias="uploadId")]) -> None:
    """Remove an upload that no message has attached."""
    await files.discard_upload(upload_id)


@router.get("/files")
async def list_files(conversation: OwnConversation) -> list[ConversationFile]:
    """Deliverables first, then attachments, then the rest. `/versions` gives each version."""
    return await conversation.files()


@router.get("/files.zip", response_class=StreamingResponse, responses={200: {"content": {"application/zip": {}}}})
async def download_files(conversation: OwnConversation) -> StreamingResponse:
    """The latest version of each."""
    title = (await conversation.read_info()).title or conversation.id
    headers = download_header(f"{title.replace('/', ' ')}.zip")
    return StreamingResponse(await conversation.zip(), media_type="application/zip", headers=headers)


@router.get("/files/{name:path}", response_class=FileResponse, responses=_A_FILE)
async def get_file(files: OwnFiles, name: str, inline: Inline = False) -> FileResponse:
    """A file in the workspace, as it is now."""
    path = await files.file(name)
    return file_response(path.name, path, inline)


@router.get("/versions/{seq}/{index}", response_class=FileResponse, responses=_A_FILE)
async def get_version(
    files: OwnFiles,
    seq: Annotated[int, Path(ge=1, le=MAX_SEQ, description="That of a `user`, `tool_result` or `final` event.")],
    index: Annotated[int, Path(ge=0, description="Its place among the event's `attachments` or `artifacts`.")],
    inline: Inline = False,
) -> FileResponse:
    """An attachment or an artifact, as it was given."""
    return _as_given(*await files.given(seq, index), inline)


@router.get("/artifacts/{toolCallId}/{index}", response_class=FileResponse, responses=_A_FILE)
async def get_artifact(
    files: OwnFiles,
    tool_call_id: Annotated[str, Path(alias="toolCallId", description="Or the `process` of a `process_ended` event.")],
    index: Annotated[int, Path(ge=0, description="Its place among the result's `artifacts`.")],
    inline: Inline = False,
) -> FileResponse:
    """As the call left it."""
    return _as_given(*await files.artifact(tool_call_id, index), inline)


def download_header(name: str, disposition: str = "attachment") -> dict[str, str]:
    plain = re.sub(r"[^A-Za-z0-9._ -]", "_", name)
    exact = quote(name, safe="", errors="replace")
    return {"Content-Disposition": f"{disposition}; filename=\"{plain}\"; filename*=UTF-8''{exact}"}


def _as_given(file: Attachment | Artifact, path: FilePath, inline: bool) -> FileResponse:
    return file_response(FilePath(file.path or file.name).name, path, inline)


def file_response(name: str, path: FilePath, inline: bool) -> FileResponse:
    media_type = media_type_of(name)
    as_it_is, as_text = _SHOWN_AS_IT_IS.fullmatch(media_type), _SHOWN_AS_TEXT.fullmatch(media_type)
    # Never as a script or a style sheet, which our own pages' policy would trust.
    if as_text and not as_it_is and (inline or media_type.endswith(("script", "css"))):
        media_type = "text/plain"
    headers = download_header(name, "inline" if inline and (as_it_is or as_text) else "attachment")
    # A browser's PDF viewer has a sandbox of its own, and will not start inside another.
    headers["Content-Security-Policy"] = _INERT if media_type == "application/pdf" else f"sandbox; {_INERT}"
    return opened_response(name, path, media_type, headers)


def opened_response(name: str, path: FilePath, media_type: str, headers: dict[str, str]) -> FileResponse:
    try:
        file = open_real(path)
    except OSError as fault:
        message = msg("{name} cannot be read: {strerror}.", name, reason_of(fault))
        raise SkillseamError("attachment", "file_missing", message, msg("Ask for it to be made again.")) from None
    # By its descriptor, so that what is sent is the file that was checked.
    closing = BackgroundTask(file.close)
    return FileResponse(f"/dev/fd/{file.fileno()}", media_type=media_type, headers=headers, background=closing)
