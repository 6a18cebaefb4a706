"""`file_read`, `file_write`, `file_edit` and `file_present`, within the same bounds as a command."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from skillseam.chat.deliverables import MOST_DELIVERABLES, presented
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, well_formed
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.masking import ANY_MASK, MASK, Masker, mask_refused, resolved
from skillseam.seams.ports import Secrets, secrets_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.seams.workspace import readable_path, writable_path
from skillseam.settings import settings_token
from skillseam.system.atomic import write_atomically
from skillseam.system.encoding import decode_text
from skillseam.tools.changes.report import artifact_at
from skillseam.tools.changes.scan import content_at
from skillseam.tools.changes.tracking import run_to_end, track_changes
from skillseam.tools.files import reading
from skillseam.tools.files.outside import NamedFolders
from skillseam.tools.files.text import decode_file, edited
from skillseam.tools.masking import masker_for

MAX_WRITE_BYTES = 10 << 20
_NEVER_TEXT = (".xlsx", ".xlsm", ".xls", ".ods", ".docx", ".pptx", ".png", ".jpg", ".jpeg", ".zip")
_TEXT: JsonObject = {"type": "string"}
_NUMBER: JsonObject = {"type": "integer", "minimum": 1}


class FileToolService:
    id = "skillseam:files"
    description = "Reads and writes text files in the workspace"

    def __init__(self, secrets: Secrets, state: Path) -> None:
        self._secrets, self._state = secrets, state

    def schema(self, scope: str) -> Sequence[ToolSchema]:
        return [
            function_schema(
                "file_read",
                "Read a text file or list a folder in the workspace, /tmp or a skill. offset and limit count lines.",
                {"path": _TEXT, "offset": _NUMBER, "limit": _NUMBER, "encoding": _TEXT},
                ["path"],
            ),
            function_schema(
                "file_write", "Create or replace a text file.", {"path": _TEXT, "content": _TEXT}, ["path", "content"]
            ),
            function_schema(
                "file_edit",
                "Replace `old`, which must occur exactly once in the file, with `new`.",
                {"path": _TEXT, "old": _TEXT, "new": _TEXT, "encoding": _TEXT},
                ["path", "old", "new"],
            ),
            function_schema(
                "file_present",
                "Give the user finished files, below your answer.",
                {"paths": {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": MOST_DELIVERABLES}},
                ["paths"],
            ),
        ]

    def runs_alone(self, tool_name: str) -> bool:
        return tool_name != "file_read"

    def resolves_masks(self, tool_name: str) -> bool:
        return tool_name in ("file_write", "file_edit")

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        context = replace(context, workspace=replace(context.workspace, state=self._state))
        if tool_name == "file_present":
            return await asyncio.to_thread(_present, context, args["paths"])
        context, name = replace(context, masker=await masker_for(context, self._secrets)), args["path"]
        try:
            if tool_name == "file_read":
                return await asyncio.to_thread(reading.read, readable_path(context, name), args, context.masker.text)
            return await _change(context, args, _write if tool_name == "file_write" else _edit)
        except OSError as fault:
            unread, unwritten = msg("{name} cannot be read: {why}."), msg("{name} cannot be written: {strerror}.")
            message = (unread if tool_name == "file_read" else unwritten).format(name, reason_of(fault))
            if isinstance(fault, PermissionError):
                raise SkillseamError("tool", "permission_denied", message, msg("Check its permissions.")) from None
            raise SkillseamError("tool", "invalid_input", message, msg("Check the path, and the free space.")) from None


def _present(context: CallContext, names: Sequence[str]) -> ToolResult:
    files = list({file.path: file for file in (presented(context, name) for name in names)}.values())
    return ToolResult(ok=True, summary=msg("Presented {files}.", counted(len(files), "file")), artifacts=files)


_Change = Callable[[CallContext, Path, JsonObject], str]


async def _change(context: CallContext, args: JsonObject, change: _Change) -> ToolResult:
    name = args["path"]
    path = writable_path(context, name)
    async with track_changes(context, [path]) as changes:
        # A command that held the lock until now may have put a link in the way.
        if writable_path(context, name) != path:
            message = msg("{name} was moved just now.", name)
            raise SkillseamError("tool", "invalid_input", message, msg("Try again."), retryable=True)
        if name.endswith("/") or (os.path.lexists(path) and not path.is_file()):
            message = msg("{name} is a folder or a special file.", name)
            raise SkillseamError("tool", "invalid_input", message, msg("Name a text file."))
        if path.exists() and not os.access(path, os.W_OK):
            message = msg("{name} is read-only.", name)
            raise SkillseamError("tool", "permission_denied", message, msg("Save it under another name."))
        if changes.unkept:
            return changes.unkept.question()
        summary = await run_to_end(lambda: change(context, path, _unmasked(args, path, context.masker)))
    artifacts = changes.artifacts or list(filter(None, [artifact_at(path.name, path)]))
    return ToolResult(ok=True, summary=summary, structured_data=changes.to_json(), artifacts=artifacts, digest="")


def _unmasked(args: JsonObject, path: Path, masker: Masker) -> JsonObject:
    """A mask stands for what this very file holds, so no secret is lost from it, and none is copied to another."""
    if not any("[masked" in args.get(field, "") for field in ("content", "old", "new")):
        return args
    held = decode_text(content_at(path, MAX_WRITE_BYTES) or b"", args.get("encoding"))[0]
    secrets = masker.masks_for(held)
    args = resolved(args, secrets)
    # Beside a secret, even a mask that was copied badly or shortened would take its place.
    for mask in (ANY_MASK if secrets else MASK).findall(args["content" if "content" in args else "new"]):
        if mask not in held:
            raise mask_refused(mask)
    return args


def _write(context: CallContext, path: Path, args: JsonObject) -> str:
    name, content = args["path"], well_formed(args["content"]).encode()
    if path.suffix.lower() in _NEVER_TEXT:
        message = msg("A {suffix} file is not text, so {name} would not open.", path.suffix, name)
        raise SkillseamError("tool", "invalid_input", message, msg("Make it with a script, or choose a text format."))
    _check_size(name, len(content))
    done = msg("Replaced {name} ({size}).") if path.exists() else msg("Wrote {name} ({size}).")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return done.format(name, counted(len(content), "byte"))


def _edit(context: CallContext, path: Path, args: JsonObject) -> str:
    name, old, new = args["path"], args["old"], well_formed(args["new"])
    if not old or old == new:
        message = msg("`old` is empty, or the same as `new`.")
        raise SkillseamError("tool", "invalid_input", message, msg("Give the text to replace, and what replaces it."))
    if (found := readable_path(context, name)) != path:
        writable_path(context, str(found))  # It is the skill's own file, and this says so.
    _check_size(name, path.stat().st_size + len(new))
    data = path.read_bytes()
    file = decode_file(data, name, args.get("encoding"))
    write_atomically(path, edited(data, file, name, old, new))
    return joined(" ", (msg("Edited {name}.", name), *file.warnings))


def _check_size(name: str, size: int) -> None:
    if size > MAX_WRITE_BYTES:
        message = msg("{name} would have {n:,} bytes, and the limit is {bytes} MB.", name, size, MAX_WRITE_BYTES >> 20)
        raise SkillseamError("tool", "too_large", message, msg("Use a script through shell_run."))


def plugin(resources: Resources) -> None:
    seams, state = resources.use(seam_integration_token), resources.use(settings_token).home
    seams.register_tool_service(GLOBAL, FileToolService(resources.use(secrets_token), state))
    seams.wrappers.register(GLOBAL, NamedFolders(state))
