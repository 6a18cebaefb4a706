"""The document tool: `document_read`."""

from collections.abc import Sequence

from skillseam.protocol.attachment import Artifact, media_type_of
from skillseam.protocol.model import ModelTraits, ToolSchema
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.readers.documents.document import Request
from skillseam.readers.worker import ReaderPool
from skillseam.seams.adapters import adapters_token
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.seams.workspace import readable_path
from skillseam.tools.documents.adapter import DocumentAdapter

CALL_SECONDS = 180
CHARS_IN_CHAT = 9_000
CHARS_OUTSIDE_CHAT = 1_000_000
_TEXT: JsonObject = {"type": "string"}


class DocumentToolService:
    id = "skillseam:documents"
    description = "Reads and searches Word, PowerPoint, PDF and text files"

    def __init__(self) -> None:
        self._pool = ReaderPool()

    def schema(self, scope: str) -> Sequence[ToolSchema]:
        properties = {
            "file": _TEXT,
            "pages": {"type": ["string", "integer"], "description": "Pages or slides, as 2-5,9"},
            "search": {"type": "string", "description": "Words to find, in the file's language"},
            "offset": {"type": "integer", "minimum": 0},
            "encoding": _TEXT,
        }
        description = "Read or search a PDF, docx, pptx, HTML, JSON or text file, or see a picture."
        return [function_schema("document_read", description, properties, ["file"])]

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        from skillseam.readers.documents.jobs import read

        path = readable_path(context, args["file"])
        request = Request(
            path,
            path.name,
            _room(context.model),
            pages=str(args.get("pages", "")).strip(),
            search=args.get("search", "").strip(),
            offset=int(args.get("offset", 0)),
            encoding=args.get("encoding") or None,
            picture_folder=context.workspace.pictures if context.model and context.model.vision else None,
        )
        reading = await self._pool.run(read, request, timeout=CALL_SECONDS)
        return ToolResult(
            ok=True,
            summary=reading.summary,
            structured_data=reading.data,
            digest=reading.digest,
            artifacts=[
                Artifact(name=name, media_type=media_type_of(name), path=str(file), show_to_model=True)
                for name, file in reading.pictures
            ],
            render_hints=RenderHints(card="document"),
        )

    async def aclose(self) -> None:
        await self._pool.aclose()


def _room(model: ModelTraits | None) -> int:
    """Little enough that a model is shown all of it, though in Chinese a character is about a token."""
    return min(CHARS_IN_CHAT, max(2000, model.context_tokens // 3)) if model else CHARS_OUTSIDE_CHAT


def plugin(resources: Resources) -> None:
    resources.use(seam_integration_token).register_tool_service(GLOBAL, DocumentToolService())
    resources.use(adapters_token).register(GLOBAL, DocumentAdapter())
