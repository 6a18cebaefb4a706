"""Lets any OpenAI client chat with the skills.

Such a client resends the whole history and knows no conversation. A history that we wrote leads back to its
conversation, with its files and results; any other starts a new one.
"""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import partial
from io import BytesIO
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Path, Request, Response, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse

from skillseam.chat.executor import approval_in
from skillseam.chat.turn import last_compaction
from skillseam.conversations.checks import checked_text
from skillseam.conversations.conversation import Conversation
from skillseam.conversations.host import Host
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import User
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.server.api.openai_reply import Piece, Reply
from skillseam.server.api.openai_request import ChatRequest, Dialogue, FilePart, decoded, read_dialogue
from skillseam.server.dependencies import TheHost, TheRuntime, Viewer
from skillseam.server.errors import openai_error
from skillseam.store.attachments import MAX_BYTES

DEFAULT_MODEL = "skillseam"
MAX_REQUEST_BYTES = 128 * 2**20
PING_SECONDS = 15
CHUNK_BYTES = 2**20

_A_COMPLETION: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

router = APIRouter(prefix="/v1", tags=["openai"])


@router.get("/models")
async def list_openai_models(runtime: TheRuntime) -> JsonObject:
    """`skillseam`, and `skillseam:NAME` for each agent."""
    names = [DEFAULT_MODEL, *(f"{DEFAULT_MODEL}:{agent}" for agent in runtime.settings.agents)]
    return {"object": "list", "data": [_described(name) for name in names]}


@router.get("/models/{model:path}")
async def get_openai_model(host: TheHost, model: str) -> JsonObject:
    _agent_of(host, model)
    return _described(model)


@router.post("/files", max_body_size=MAX_BYTES)
async def upload_openai_file(host: TheHost, user: Viewer, file: UploadFile) -> JsonObject:
    """For a file too big to send inside a message. It is kept in a conversation of its own, which is never listed."""
    holder = await host.stores.run(host.create, user)
    saved = await host.files_of(holder).upload(file.filename or "file", _chunks_of(file), file.size)
    facts = {"bytes": saved.size, "filename": saved.name, "created_at": int(time.time()), "purpose": "user_data"}
    return {"id": f"file-{holder.spec.id}-{saved.id}", "object": "file", "status": "processed", **facts}


@router.delete("/files/{fileId}")
async def delete_openai_file(host: TheHost, user: Viewer, file_id: Annotated[str, Path(alias="fileId")]) -> JsonObject:
    """A conversation that attached it keeps its own copy."""
    holder = await _holder_of(host, user, file_id)
    await host.files_of(holder).discard_upload(file_id.rpartition("-")[2])
    if not (await holder.read_info()).last_seq:
        await holder.delete()
    return {"id": file_id, "object": "file", "deleted": True}


@router.post("/chat/completions", max_body_size=MAX_REQUEST_BYTES, responses=_A_COMPLETION)
async def create_chat_completion(request: Request, host: TheHost, user: Viewer, body: ChatRequest) -> Response:
    completion = await host.stores.run(_Completion, request, host, user, read_dialogue(body))
    pieces = await completion.begin()
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return StreamingResponse(completion.chunks(pieces, with_usage), media_type="text/event-stream")
    return JSONResponse(await completion.whole(pieces))


class _Completion:
    def __init__(self, request: Request, host: Host, user: str, dialogue: Dialogue) -> None:
        self._request, self._host, self._user, self._dialogue = request, host, user, dialogue
        agent = _agent_of(host, dialogue.model)
        checked_text(dialogue.latest.said, may_be_empty=bool(dialogue.latest.files))
        known = host.stores.conversations.claim_history(user, dialogue.digest()) if dialogue.earlier else None
        self._is_new = known is None
        self._conversation = host.create(user, agent=agent) if known is None else host.open(user, known)
        self._files = host.files_of(self._conversation)
        self._reply, self._message_id = Reply(self._link_to), ""
        self._turn: int | None = None
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": dialogue.model}

    async def begin(self) -> AsyncGenerator[Piece]:
        conversation, dialogue = self._conversation, self._dialogue
        exchanges = [*dialogue.earlier, dialogue.latest] if self._is_new else [dialogue.latest]
        uploads = [await self._upload(file) for exchange in exchanges for file in exchange.files]
        if self._is_new and dialogue.earlier:
            await self._host.seed(conversation, [(one.said, one.answer or "") for one in dialogue.earlier])
        after, turn = (await conversation.read_info()).last_seq, await conversation.open_turn()
        questions = turn.questions if turn else []
        message_id = None
        if questions and not uploads:
            message_id = await conversation.post_if_answer(questions[0], dialogue.latest.said)
        answering = message_id is not None
        if turn and message_id:
            self._turn = turn.user.seq
            answer = approval_in(dialogue.latest.said) if questions[0].permissions else ""
            if others := [one for one in questions[1:] if not questions[0].settles(one, answer)]:
                return self._reply.ask(others[0])
        else:
            instructions = "" if dialogue.instructions == await self._last_instructions() else dialogue.instructions
            message_id = await conversation.post(
                dialogue.latest.said,
                uploads=partial(self._files.uploads, uploads),
                instructions=instructions,
                replaces_question=True,
            )
        self._message_id = message_id
        is_owed = partial(self._host.stores.run, lambda: answering or self._is_owed(after))
        return self._reply.read(conversation.watch(after), message_id, is_owed)

    async def _last_instructions(self) -> str:
        """Those that the model still reads. A compaction folds them away, and they are then sent again."""
        events, _ = await self._host.stores.transcript(self._conversation.spec).read()
        kept_from = compaction.kept_from if (compaction := last_compaction(events)) else 0
        sent = [event.instructions for event in events if isinstance(event, User) and event.seq >= kept_from]
        sent += [message.instructions for message in await self._host.stores.run(self._conversation.waiting)]
        return next(filter(None, reversed(sent)), "")

    async def whole(self, pieces: AsyncGenerator[Piece]) -> JsonObject:
        watcher = asyncio.create_task(self._cancel_on_disconnect())
        try:
            async for _ in pieces:
                pass
        finally:
            watcher.cancel()
        await self._host.stores.run(self._remember, self._reply.answer)
        choice = {"index": 0, "message": {"role": "assistant", "content": self._reply.answer}, "finish_reason": "stop"}
        reply = {"object": "chat.completion", "choices": [choice], "usage": self._reply.tokens()}
        return self._head | reply | self._ours

    async def chunks(self, pieces: AsyncGenerator[Piece], with_usage: bool) -> AsyncIterator[str]:
        head = self._head | {"object": "chat.completion.chunk"}

        def chunk(delta: Piece, finish: str | None = None) -> JsonObject:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        try:
            yield _line(chunk({"role": "assistant", "content": ""}))
            async with aclosing(_with_pauses(pieces)) as paced:
                async for piece in paced:
                    yield _line(chunk(piece)) if piece else ": ping\n\n"
            await self._host.stores.run(self._remember, self._reply.streamed)
            yield _line(chunk({}, "stop") | self._ours)
            if with_usage:
                yield _line(head | {"choices": [], "usage": self._reply.tokens()})
        except SkillseamError as fault:
            yield _line({"error": openai_error(fault.error)})
        finally:
            # Hanging up is such a client's only way to say stop.
            if not self._reply.ended:
                with anyio.CancelScope(shield=True):
                    await self._stop()
        yield "data: [DONE]\n\n"

    @property
    def _ours(self) -> JsonObject:
        artifacts = [
            {"name": name, "url": url} | ({"presented": True} if name in self._reply.presented else {})
            for name, url in self._reply.artifacts.items()
        ]
        return {"skillseam": {"conversationId": self._conversation.spec.id, "artifacts": artifacts}}

    async def _cancel_on_disconnect(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        await asyncio.shield(self._stop())

    async def _stop(self) -> None:
        """Only our own turn: the open one may be someone else's, before ours begins or after it has ended."""
        try:
            await self._host.stores.run(self._conversation.withdraw, self._message_id)
        except SkillseamError:
            await self._conversation.cancel(self._turn, self._message_id)

    def _is_owed(self, after: int) -> bool:
        """Our message waits, or its turn has begun since. It may have been withdrawn on the page."""
        waits = any(message.id == self._message_id for message in self._conversation.waiting())
        since, _ = self._host.stores.transcript(self._conversation.spec).after(after)
        return waits or any(getattr(event, "message_id", None) == self._message_id for event in since)

    def _remember(self, content: str) -> None:
        self._host.stores.conversations.note_history(self._conversation.spec, self._dialogue.digest(content))

    def _link_to(self, path: str) -> str:
        return f"{self._request.base_url}api/conversations/{self._conversation.id}/{path}"

    async def _upload(self, file: FilePart) -> str:
        if file.file_id is None:
            name, content = decoded(file)
            return (await self._files.upload(name, _chunks_of(UploadFile(BytesIO(content))), len(content))).id
        holder = await _holder_of(self._host, self._user, file.file_id)
        saved = await self._host.files_of(holder).uploaded(file.file_id.rpartition("-")[2])
        with saved.open("rb") as source:
            return (await self._files.upload(saved.name, _chunks_of(UploadFile(source)))).id


def _described(model: str) -> JsonObject:
    return {"id": model, "object": "model", "created": 0, "owned_by": "skillseam"}


def _agent_of(host: Host, model: str) -> str | None:
    agent = model.removeprefix(f"{DEFAULT_MODEL}:")
    if model != DEFAULT_MODEL and agent not in host.rules.settings.agents:
        message = msg("There is no model {model!r} here.", model[:100])
        raise SkillseamError("config", "model_not_found", message, msg("Use skillseam, or another from /v1/models."))
    return None if model == DEFAULT_MODEL else agent


async def _holder_of(host: Host, user: str, file_id: str) -> Conversation:
    try:
        return await host.stores.run(host.open, user, file_id.removeprefix("file-").partition("-")[0])
    except SkillseamError:
        message = msg("There is no file {file_id!r} here.", file_id[:100])
        raise SkillseamError("attachment", "file_missing", message, msg("Upload it to /v1/files again.")) from None


async def _with_pauses(pieces: AsyncGenerator[Piece]) -> AsyncGenerator[Piece]:
    """An empty piece now and then, so that no proxy takes a long command for a dead connection."""
    while True:
        coming = asyncio.ensure_future(anext(pieces, None))
        try:
            while not (await asyncio.wait([coming], timeout=PING_SECONDS))[0]:
                yield {}
        finally:
            coming.cancel()
        if (piece := coming.result()) is None:
            return
        yield piece


async def _chunks_of(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(CHUNK_BYTES):
        yield chunk


def _line(data: JsonObject) -> str:
    return f"data: {json.dumps(data)}\n\n"
