"""A conversation as a Markdown document."""

import json
import re
from collections.abc import Iterator, Sequence

from skillseam.protocol import events as kinds


def as_markdown(title: str, events: Sequence[kinds.StoredEvent]) -> str:
    return "\n\n".join([f"# {title}", *_blocks(events)]) + "\n"


def _blocks(events: Sequence[kinds.StoredEvent]) -> Iterator[str]:
    inputs = {event.tool_call_id: event.input for event in events if isinstance(event, kinds.ToolUse)}
    for event in events:
        if isinstance(event, kinds.User):
            yield from ("## You", event.text)
            if event.attachments:
                yield f"Attached: {', '.join(file.name for file in event.attachments)}"
            yield "## skillseam"
        elif isinstance(event, kinds.Assistant | kinds.Final):
            yield event.text
        elif isinstance(event, kinds.ToolFinished):
            result = event.result
            given = json.dumps(inputs.get(event.tool_call_id), ensure_ascii=False)
            made = (f"-> {file.url or file.name}" for file in result.artifacts)
            yield f"**{event.tool_name}**: {event.status}"
            yield _fenced("\n".join([given, str(result.error or result.summary), *made]))
        elif isinstance(event, kinds.Question | kinds.Answer):
            yield _fenced(f"{'Asked' if isinstance(event, kinds.Question) else 'Answered'}: {event.text}")
        elif isinstance(event, kinds.Failed):
            yield _fenced(f"Error: {event.error}")
        elif isinstance(event, kinds.Cancelled):
            yield f"*Stopped. {event.reason}*"


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
