"""Pictures in a request, for any wire format."""

import base64
from collections.abc import Sequence
from pathlib import Path

from skillseam.protocol.attachment import Artifact
from skillseam.protocol.model import Message

MAX_PICTURE_BYTES = 20_000_000


def with_pictures_after_results(messages: Sequence[Message]) -> list[Message]:
    """Only a user's message may hold pictures everywhere, and nothing may come between the results of one step."""
    ordered: list[Message] = []
    waiting: list[Artifact] = []
    for position, message in enumerate(messages, start=1):
        ordered.append(message)
        if message.role == "tool":
            waiting += message.pictures
            if waiting and (position == len(messages) or messages[position].role != "tool"):
                caption = f"Pictures from the results above: {', '.join(picture.name for picture in waiting)}"
                ordered.append(Message("user", caption, pictures=waiting))
                waiting = []
    return ordered


def picture_url(picture: Artifact, max_bytes: int = MAX_PICTURE_BYTES) -> tuple[str, str]:
    """Its URL, or else words to send in its place: a picture that is gone must not break every later turn."""
    if picture.url and not picture.path:
        return picture.url, ""
    path = Path(picture.path or "")
    try:
        # A command may have put a link to an outside file, or a pipe, where the picture was.
        usable = path.is_file() and not path.is_symlink() and path.stat().st_size <= max_bytes
        data = path.read_bytes() if usable else b""
    except OSError:
        data = b""
    if not data:
        return "", f"[The picture {picture.name} is not shown: it is missing or over {max_bytes / 1e6:g} MB.]"
    return f"data:{picture.media_type};base64,{base64.b64encode(data).decode()}", ""
