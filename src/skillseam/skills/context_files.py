"""AGENTS.md and TOOLS.md as prompt sections: the bundled ones, then the user's, then the project's."""

import logging
from functools import partial
from importlib.resources import files
from pathlib import Path

from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.text import well_formed
from skillseam.seams.context import CallContext
from skillseam.seams.integration import PromptSection
from skillseam.system.encoding import decode_text

FILE_NAMES = ("AGENTS.md", "TOOLS.md")
FILE_BYTES = 8_000
SMALL_FILE_BYTES = 400
MAX_BYTES_READ = 2**20

log = logging.getLogger(__name__)


def context_sections(home: Path, project: Path) -> list[PromptSection]:
    def bundled(name: str) -> str:
        return files("skillseam").joinpath("bundled", name).read_text(encoding="utf-8")

    def users(context: CallContext, limit: int | None = None) -> str:
        return _read_all(context, "user's", [home / name for name in FILE_NAMES], limit)

    def project_files(context: CallContext) -> list[Path]:
        folder = (context.workspace.root if context.workspace.bound else project).resolve()
        # A link in a cloned project, or one that a command left, must not put another file in the prompt.
        paths = [folder / name for name in FILE_NAMES if (folder / name).resolve().is_relative_to(folder)]
        return paths if folder != home else []

    def projects(context: CallContext, limit: int | None = None) -> str:
        return _read_all(context, "project's", project_files(context), limit)

    def notices(context: CallContext) -> list[ErrorInfo]:
        used = [well_formed(str(path)) for path in project_files(context) if path.is_file() and _text_of(path)]
        messages = (msg("The model is given the instructions in {path}.", path) for path in used)
        return [ErrorInfo(kind="config", code="project_instructions", message=message) for message in messages]

    users_briefly, projects_briefly = (partial(text, limit=SMALL_FILE_BYTES) for text in (users, projects))
    return [
        PromptSection("skillseam:agents", bundled("AGENTS.md"), order=10, small_text=bundled("AGENTS.small.md")),
        PromptSection("skillseam:tools", bundled("TOOLS.md"), order=20, small_text=""),
        PromptSection("skillseam:user", users, order=30, small_text=users_briefly),
        PromptSection("skillseam:project", projects, order=40, small_text=projects_briefly, notices=notices),
    ]


def _read_all(context: CallContext, whose: str, paths: list[Path], limit: int | None) -> str:
    # Bytes, since a token is about three of them in any language: each file gets a twelfth of the window at most.
    limit = limit or min(FILE_BYTES, (context.model or ModelTraits()).context_tokens // 4)
    texts = {path.name: _read(path, limit) for path in paths if path.is_file()}
    return "\n\n".join(f"The {whose} {name}:\n\n{text}" for name, text in texts.items() if text)


def _text_of(path: Path, *, warn: bool = False) -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_BYTES_READ))[0].replace("\r\n", "\n").replace("\r", "\n").strip()
    except (OSError, SkillseamError) as fault:
        if warn:
            log.warning("%s is left out of the prompt: %s", path, fault)
        return ""


def _read(path: Path, limit: int) -> str:
    text = _text_of(path, warn=True)
    kept = text.encode()[:limit].decode(errors="ignore")
    if kept == text:
        return text
    log.warning("Only the first %d characters of %s fit in the prompt.", len(kept), path)
    return f"{kept}\n[Cut here, to fit the prompt.]"
