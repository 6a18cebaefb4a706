"""What a request offers to match on: its words, its files' types, and the type of skill that it suggests."""

import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from skillseam.protocol.capability import SkillType
from skillseam.protocol.text import well_formed
from skillseam.readers.terms import stem, words

END_CHARACTERS = 1_000
"""Of a long message, this much counts at each end."""
MAX_FILE_TYPES = 8

_EXTENSIONS = {
    "spreadsheet": "xlsx xlsm xlsb xls ods csv tsv numbers",
    "document": "pdf docx doc odt rtf epub pages",
    "presentation": "pptx ppt odp",
    "image": "png jpg jpeg gif webp heic svg bmp tif tiff",
    "video": "mp4 mov mkv webm avi",
    "audio": "mp3 m4a wav ogg flac aac opus",
    "code": "py js jsx ts tsx java kt go rs c h cpp cs rb php swift sh sql html css vue ipynb",
    "text": "md txt rst",
    "data": "json jsonl xml yaml yml parquet",
    "archive": "zip tar gz 7z rar",
}
_KINDS = {f".{extension}": kind for kind, extensions in _EXTENSIONS.items() for extension in extensions.split()}
_SAME_FORMAT = ({".jpg", ".jpeg"}, {".htm", ".html"}, {".yml", ".yaml"}, {".tif", ".tiff"}, {".md", ".markdown"})
_ADDRESS = re.compile(r"https?://|\bwww\.", re.I)
_QUESTION = re.compile(r"[?？]|^\s*(?:who|what|when|where|which)\b|谁|什么|哪|多少|吗", re.I)
_RECENT = re.compile(
    r"\b(?:latest|news|recent(?:ly)?|today|yesterday|(?:this|last) (?:night|week|month|year))\b"
    "|最新|最近|今天|昨天|今年|新闻",
    re.I,
)
_PERSONAL = re.compile(r"\b(?:i|my|our|we)\b|(?<![帮给诉])我", re.I)


@dataclass(frozen=True)
class Request:
    text: str
    """What is embedded: the message, and the kinds of file that came with it."""
    words: Sequence[str]
    """One for each stem."""
    file_types: frozenset[str]
    skill_type: SkillType | None


def read_request(message: str, file_names: Sequence[str]) -> Request:
    if len(message) > 2 * END_CHARACTERS:
        message = f"{message[:END_CHARACTERS]} {message[-END_CHARACTERS:]}"
    suffixes = list(dict.fromkeys(filter(None, (PurePath(name).suffix.lower() for name in file_names))))
    files = " ".join(f"{suffix[1:]} {_kind(suffix)}".strip() for suffix in suffixes[:MAX_FILE_TYPES])
    text = well_formed(f"{message} ({files})" if files else message).strip()
    distinct = {stem(word): word for word in words(_ADDRESS.sub(" ", text))}
    file_types = frozenset(suffixes).union(*(same for same in _SAME_FORMAT if same.intersection(suffixes)))
    return Request(text, list(distinct.values()), file_types, _suggested_type(message, bool(file_names)))


def _kind(suffix: str) -> str:
    family = mimetypes.types_map.get(suffix, "").partition("/")[0]
    return _KINDS.get(suffix) or (family if family in _EXTENSIONS else "")


def _suggested_type(message: str, has_files: bool) -> SkillType | None:
    if has_files:
        return "document"
    if _ADDRESS.search(message):
        return "browser"
    # A question about the world of late, and not about the user's own affairs, is one for a search.
    if _QUESTION.search(message) and _RECENT.search(message) and not _PERSONAL.search(message):
        return "search"
    return None
