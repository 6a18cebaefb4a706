"""Questions about documents: code finds the passages, the model answers from them alone, and code quotes the source."""

import re
from collections.abc import Sequence

from skillseam.chat.guide import Aside, Step
from skillseam.chat.turn import Call
from skillseam.guided.wording import as_text, figure_values, in_language, saying, taught, unsupported_figures, unsure
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext
from skillseam.tools.documents.service import DocumentToolService

QUESTION_CHARACTERS = 300
QUOTE_CHARACTERS = 300

_FIND, _NONE = "FIND", "NONE"
_KINDS = 'root ::= "FIND" | "WHOLE" | "OTHER"'
_SORTING = (
    "The user has shared a document. Sort their message. FIND: it asks for something that the document may state. "
    "WHOLE: it asks for a summary or review of all of it. OTHER: it is small talk, or a job that needs no document."
)
_EXAMPLES = (
    ("Can I bring my dog?", _FIND),
    ("What is this about?", "WHOLE"),
    ("迟到了会怎么样", _FIND),
    ("Thanks, that helps!", "OTHER"),
    ("帮我概括一下", "WHOLE"),
    ("notice period", _FIND),
    ("写一首关于秋天的诗", "OTHER"),
)
SORTING = taught(_SORTING, _EXAMPLES)
ANSWERING = [
    Message(
        "system",
        "Answer the question in one short sentence, from the passages alone, and copy their numbers and units exactly. "
        f"If they do not say, reply {_NONE}.",
    )
]
_SENTENCE_END = re.compile(r"(?<=[。！？；])|(?<=[.!?;])\s+|\n")


async def execute(service: DocumentToolService, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
    """Such a model cannot try other words, so its every search goes by meaning too."""
    return await service.execute(context, tool_name, args, by_meaning=True)


async def find(text: str, files: Sequence[str], ask: Aside) -> Step | None:
    """None unless the model says that the message asks for something in them."""
    text = one_line(text, QUESTION_CHARACTERS)
    if not text or _FIND not in await ask([*SORTING, Message("user", text)], _KINDS):
        return None
    return Step([("document_read", {"file": file, "search": text}) for file in files])


async def answer(text: str, calls: Sequence[Call], ask: Aside) -> Step:
    say, found = saying(text), [(call.use.input["file"], call.finished.result) for call in calls if call.finished]
    shown = "\n\n".join(result.digest or "" for _, result in found)
    reply = await ask([*ANSWERING, Message("user", f"{shown}\n\nQuestion: {text}\n{in_language(text)}".strip())])
    passages = [
        (rank, file, passage)
        for file, result in found
        for rank, passage in enumerate(filter(None, re.split(r"(?m)^\[\w+ \d+.*\]\n", result.digest or "")))
    ]
    figures = set(figure_values(reply)) - set(figure_values(text))
    sources = [one for one in passages if figures & set(figure_values(one[2]))]
    rank, file, passage = min(sources or passages or [(0, found[0][0], "")], key=lambda one: one[0])
    sentences = [one for one in _SENTENCE_END.split(passage) if figures & set(figure_values(one))] or [passage]
    quote = f"> {as_text(one_line(' '.join(sentences), QUOTE_CHARACTERS))}"
    if not reply or _NONE in reply:
        return unsure(say, [msg("No answer to this was found. The nearest passage in {file} follows.", file)], quote)
    reasons = []
    if stray := unsupported_figures(reply, [shown, text]):
        reasons.append(msg("The passages that were found do not have {figures}.", ", ".join(stray[:5])))
    elif rank:
        reasons.append(msg("Another passage fits the question better than the one that this answer comes from."))
    parts = reply, say(msg("From {file}:", as_text(file))), quote
    return unsure(say, reasons, *parts) if reasons else Step(answer="\n\n".join(parts))
