"""Finds the template that draws a result or a question by its type. No card knows any skill."""

import logging
import re
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateNotFound
from markupsafe import Markup

from skillseam.net.untrusted import unmark_data
from skillseam.protocol.events import Question
from skillseam.protocol.planning import PlannedCall
from skillseam.protocol.result import ToolResult
from skillseam.server.rendering.files import FileLinks
from skillseam.server.rendering.templates import environment

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,60}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drawing:
    """What a template drew, and what it set at its top level."""

    html: Markup
    own_previews: bool = False
    folded: bool = False
    approve: str = ""


def draw_result(language: str, call: PlannedCall, result: ToolResult, files: FileLinks) -> Drawing | None:
    data = unmark_data(result.structured_data) if isinstance(result.structured_data, dict) else {}
    hints = result.render_hints
    names = [hints.view, *([] if result.structured_data is None else [hints.card, "generic"])]
    return _first_that_draws(language, "cards", names, {"call": call, "result": result, "data": data, "files": files})


def draw_question(language: str, call: PlannedCall, question: Question, files: FileLinks) -> Drawing | None:
    context = {"call": call, "question": question, "details": question.details, "files": files}
    return _first_that_draws(language, "questions", [question.view] if question.details else [], context)


def _first_that_draws(language: str, folder: str, names: list[str | None], context: dict[str, Any]) -> Drawing | None:
    for name in dict.fromkeys(name for name in names if name and _NAME.fullmatch(name)):
        try:
            drawn = environment(language).get_template(f"{folder}/{name}.html").make_module(context)
        except TemplateNotFound:
            continue
        except Exception as fault:  # A plugin may ask for a card and bring other fields.
            log.info("%s/%s.html cannot draw this: %r", folder, name, fault)
            continue
        settings = {key: getattr(drawn, key) for key in ("own_previews", "folded", "approve") if hasattr(drawn, key)}
        return Drawing(Markup(str(drawn).strip()), **settings)
    return None
