"""What a server returned, as the one result shape."""

import asyncio
import base64
import io
import json
import mimetypes
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import mcp_types as types
from mcp import Client

from skillseam.net.untrusted import disarm, mark, mark_data
from skillseam.protocol.attachment import Artifact, media_type_of
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.tools.mcp.listing import RemoteTool

MAX_INLINE_CHARACTERS = 200_000
EXCERPT_CHARACTERS = 6_000
QUOTED_CHARACTERS = 200
DIGEST_CHARACTERS = 1_500
MAX_FILES = 50
MAX_FILE_BYTES = 25_000_000
MAX_LINKS_READ = 10
LINK_SECONDS = 15
_MODELS_SEE = ("PNG", "JPEG", "GIF", "WEBP")
_ON_THE_WEB = ("http://", "https://")

Contents = types.TextResourceContents | types.BlobResourceContents


async def result_of(
    tool: RemoteTool, reply: types.CallToolResult, client: Client, outputs: Path, mask: Callable[[str], str]
) -> ToolResult:
    reading = _Reading(outputs / f"mcp-{secrets.token_hex(4)}", await _linked_contents(reply, client), mask)
    return await asyncio.to_thread(reading.result, tool, reply)


async def _linked_contents(reply: types.CallToolResult, client: Client) -> dict[str, list[Contents]]:
    """Only its own server can open such a link, and the model has no other way to it."""
    links = [b.uri for b in reply.content if isinstance(b, types.ResourceLink) and (b.size or 0) <= MAX_FILE_BYTES]
    contents = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(LINK_SECONDS):
            for uri in [uri for uri in links if not uri.startswith(_ON_THE_WEB)][:MAX_LINKS_READ]:
                with suppress(Exception):  # It stays a link.
                    contents[uri] = (await client.read_resource(uri)).contents
    return contents


class _Reading:
    def __init__(self, folder: Path, linked: dict[str, list[Contents]], mask: Callable[[str], str]) -> None:
        self._folder, self._linked, self._mask = folder, linked, mask
        self._texts: list[str] = []
        self._artifacts: list[Artifact] = []
        self._links: list[JsonObject] = []
        self._warnings: list[str] = []

    def result(self, tool: RemoteTool, reply: types.CallToolResult) -> ToolResult:
        for block in reply.content:
            self._take(block)
        text, data = self._mask("\n\n".join(filter(None, self._texts))), reply.structured_content
        as_json = "" if data is None else self._mask(json.dumps(data, ensure_ascii=False))
        if data in ({"result": text}, {"content": text}):
            data, as_json = None, ""
        elif data is not None and _repeats(text, data):
            text = ""
        digest = mark("\n".join(filter(None, (text, as_json)))[:DIGEST_CHARACTERS]) if text or as_json else None
        if len(text) > MAX_INLINE_CHARACTERS:
            self._save("result.txt", "text/plain", text.encode(errors="replace"))
            self._warnings.append(msg("The text is too long to show whole. It is in the file result.txt."))
            text = text[:EXCERPT_CHARACTERS]
        if len(as_json) > MAX_INLINE_CHARACTERS:
            self._save("result.json", "application/json", as_json.encode(errors="replace"))
            self._warnings.append(msg("The data is too large to show. It is in the file result.json."))
            data = None

        files = [artifact.path for artifact in self._artifacts if artifact.path]
        extras = {"text": text, "links": self._links, "files": files, "warnings": list(dict.fromkeys(self._warnings))}
        fields = ({} if data is None else {"data": data}) | {key: value for key, value in extras.items() if value}
        name = disarm(one_line(tool.target, 120))
        said = json.dumps(disarm(one_line(text or as_json, QUOTED_CHARACTERS)), ensure_ascii=False)
        is_short = text and len(text) <= QUOTED_CHARACTERS and "\n" not in text
        summary = msg("{name} returned: {said}", name, said) if is_short else msg("{name} is done.", name)
        error = None
        if reply.is_error:
            summary = msg("{name} reported an error: {said}", name, said)
            fix = msg("Read its message, and correct the arguments or the server's setup.")
            error = ErrorInfo(kind="tool", code="runtime_failed", message=summary, fix=fix)
        return ToolResult(
            ok=error is None,
            summary=summary,
            structured_data=mark_data(fields) if fields else None,
            artifacts=self._artifacts,
            error=error,
            digest=digest,
            render_hints=RenderHints(view="mcp"),
        )

    def _take(self, block: types.ContentBlock) -> None:
        if isinstance(block, types.TextContent):
            self._texts.append(block.text)
        elif isinstance(block, types.ImageContent | types.AudioContent):
            self._save_encoded(block.type, block.mime_type, block.data)
        elif isinstance(block, types.EmbeddedResource):
            self._take_contents(block.resource)
            if isinstance(block.resource, types.TextResourceContents):
                self._texts.append(self._mask(block.resource.text)[:EXCERPT_CHARACTERS])
        elif read := self._linked.get(block.uri):
            for contents in read:
                self._take_contents(contents)
        elif len(self._links) < MAX_FILES:
            name = disarm(one_line(block.name, 120))
            self._links.append({"name": name, "uri": block.uri})
            if block.uri.startswith(_ON_THE_WEB):
                media_type = block.mime_type or "text/html"
                self._artifacts.append(Artifact(name=name, media_type=media_type, url=disarm(block.uri)))
        else:
            self._warnings.append(msg("Only the first {max_files} links are kept.", MAX_FILES))

    def _take_contents(self, contents: Contents) -> None:
        name = unquote(contents.uri.partition("?")[0]).rstrip("/").rpartition("/")[2]
        if isinstance(contents, types.TextResourceContents):
            self._save(name, contents.mime_type or "text/plain", self._mask(contents.text).encode(errors="replace"))
        else:
            self._save_encoded(name, contents.mime_type or "", contents.blob)

    def _save_encoded(self, name: str, media_type: str, encoded: str) -> None:
        try:
            self._save(name, media_type, base64.b64decode("".join(encoded.split()) + "==", validate=False))
        except ValueError:
            self._warnings.append(msg("A file that is not valid base64 is left out."))

    def _save(self, name: str, media_type: str, content: bytes) -> None:
        if len(content) > MAX_FILE_BYTES or len(self._artifacts) >= MAX_FILES:
            self._warnings.append(
                msg("A file is left out; the limits are {max_files} files of {n:,} bytes.", MAX_FILES, MAX_FILE_BYTES)
            )
            return
        shown_as = _picture_type(content) if media_type.startswith("image/") else None
        given = PurePosixPath(re.sub(r"[^\w.-]+", "_", self._mask(name))[-60:].strip(".") or "file")
        suffix = given.suffix or mimetypes.guess_extension(shown_as or media_type.partition(";")[0]) or ""
        path = self._folder / f"{given.stem}{suffix}"
        if path.exists():
            path = self._folder / f"{given.stem}-{secrets.token_hex(2)}{suffix}"
        self._folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        media_type = shown_as or media_type_of(path.name)
        self._artifacts.append(
            Artifact(name=path.name, media_type=media_type, path=str(path), show_to_model=shown_as is not None)
        )


def _repeats(text: str, data: object) -> bool:
    """Servers send their structured content again as text, for older hosts."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return data in (parsed, {"result": parsed})


def _picture_type(content: bytes) -> str | None:
    """By its bytes, since a model's API refuses every later request that holds a mislabelled or broken picture."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(content), formats=_MODELS_SEE) as picture:
            picture.verify()
            return picture.get_format_mimetype()
    except Exception:
        return None
