"""A Chat Completions request, read as one new message and the history before it."""

import base64
import binascii
import hashlib
import json
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, Field

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.store.attachments import MAX_FILES

MAX_MESSAGES = 5_000


class FilePart(BaseModel):
    filename: str | None = None
    file_data: str | None = None
    file_id: str | None = None


class ImagePart(BaseModel):
    url: str


class Part(BaseModel):
    type: str = Field(description="`text`, `refusal`, `file` or `image_url`.")
    text: str = ""
    file: FilePart | None = None
    image_url: ImagePart | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Other fields, such as `temperature` and the client's own `tools`, are accepted and have no effect."""

    model: str
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tool_choice: Literal["auto", "none"] | None = None


@dataclass
class Exchange:
    said: str = ""
    files: list[FilePart] = field(default_factory=list)
    answer: str | None = None


@dataclass(frozen=True)
class Dialogue:
    model: str
    instructions: str
    earlier: Sequence[Exchange]
    latest: Exchange

    def digest(self, answer: str | None = None) -> str:
        """Of the history before the latest message; with its answer, of the history that the next request brings."""
        exchanges = self.earlier if answer is None else [*self.earlier, replace(self.latest, answer=answer)]
        # The instructions are left out, since clients put the time of day in them.
        facts: list[Any] = [
            (one.said.strip(), [file.model_dump() for file in one.files], "".join((one.answer or "").split()))
            for one in exchanges
        ]
        return hashlib.sha256(json.dumps([self.model, facts]).encode()).hexdigest()


def read_dialogue(request: ChatRequest) -> Dialogue:
    instructions: list[str] = []
    exchanges: list[Exchange] = []
    for message in request.messages:
        parts = (
            message.content if isinstance(message.content, list) else [Part(type="text", text=message.content or "")]
        )
        text = well_formed("\n".join(part.text for part in parts if part.text))
        if message.role in ("system", "developer"):
            instructions.append(text)
        elif message.role == "user":
            if not exchanges or exchanges[-1].answer is not None:
                exchanges.append(Exchange())
            exchanges[-1].said = f"{exchanges[-1].said}\n\n{text}".strip()
            exchanges[-1].files += [file for part in parts if (file := _file_of(part))]
        elif exchanges:
            exchanges[-1].answer = f"{exchanges[-1].answer or ''}\n\n{text}".strip()
    if not exchanges or exchanges[-1].answer is not None:
        raise _refused(msg("The last message is not the user's."), msg("End `messages` with the message to answer."))
    if sum(len(exchange.files) for exchange in exchanges) > MAX_FILES:
        raise _refused(msg("The messages hold over {max_files} files.", MAX_FILES), msg("Start a new conversation."))
    return Dialogue(request.model, "\n\n".join(instructions), exchanges[:-1], exchanges[-1])


def decoded(file: FilePart) -> tuple[str, bytes]:
    """The name and content of a file given as a `data:` URL, or as bare base64."""
    data = file.file_data or ""
    head, _, payload = data.partition(",") if data.startswith("data:") else (";base64", "", data)
    try:
        is_base64 = head.endswith(";base64")
        content = base64.b64decode("".join(payload.split()), validate=True) if is_base64 else unquote_to_bytes(payload)
    except (binascii.Error, ValueError):
        raise _refused(msg("A file's data is not base64."), msg("Send it as data:TYPE;base64,DATA.")) from None
    suffix = mimetypes.guess_extension(head.removeprefix("data:").partition(";")[0]) or ""
    return file.filename or f"file{suffix}", content


def _file_of(part: Part) -> FilePart | None:
    if part.type not in ("text", "refusal", "file", "image_url"):
        message = msg("A message cannot hold a part of the type {type!r}.", part.type[:40])
        raise _refused(message, msg("Send it as a `file` part."))
    if part.file and part.file.file_data is None and part.file.file_id is None:
        raise _refused(msg("A file part has no content."), msg("Give its `file_data` or its `file_id`."))
    if part.image_url and not part.image_url.url.startswith("data:"):
        raise _refused(msg("A picture is not fetched from an address."), msg("Send it as a data: URL."))
    return FilePart(file_data=part.image_url.url) if part.image_url else part.file


def _refused(message: str, fix: str) -> SkillseamError:
    return SkillseamError("conversation", "invalid_input", message, fix)
