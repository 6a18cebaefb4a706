"""Puts the embedding model in the Hugging Face cache. It blocks, so only the indexing process runs it."""

import hashlib
import re
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from skillseam.protocol.errors import SkillseamError
from skillseam.skills.ranking.encoder import MODEL, MODEL_FILES


def fetch_model() -> Path:
    """The folder that holds the model's files. The hub is asked only for what is missing."""
    cached = [hub.try_to_load_from_cache(MODEL, name) for name in MODEL_FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).absolute().parent
    if constants.HF_HUB_OFFLINE:
        message = "The embedding model is not downloaded, and offline mode is on."
        raise SkillseamError("skill", "download_failed", message, f"Unset HF_HUB_OFFLINE, or run: hf download {MODEL}")
    try:
        paths = [_download(name) for name in MODEL_FILES]
    except Exception as fault:  # The client's faults share no base: its HTTP library's, its own, and the disk's.
        cause = str(fault).strip().partition("\n")[0][:200].rstrip(".") or type(fault).__name__
        message = f"The embedding model cannot be downloaded: {cause}."
        raise SkillseamError("skill", "download_failed", message, "Check the network and HF_ENDPOINT.") from None
    return paths[0].absolute().parent


def _download(name: str) -> Path:
    """The client restarts an interrupted file, so short-lived commands would never finish a large one."""
    url = hub.hf_hub_url(MODEL, name)
    found = hub.get_hf_file_metadata(url)
    if found.etag and found.size and re.fullmatch("[0-9a-f]{64}", found.etag):
        blobs = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=MODEL, repo_type="model"), "blobs")
        blobs.mkdir(parents=True, exist_ok=True)
        with FileLock(blobs / f"{found.etag}.lock"):
            if not (blobs / found.etag).exists():
                _resume(url, blobs / found.etag, found.size)
    return Path(hub.hf_hub_download(MODEL, name))


def _resume(url: str, blob: Path, size: int) -> None:
    """A large file's blob is named for its SHA-256."""
    partial = blob.with_suffix(".incomplete")
    with partial.open("ab") as file:
        if file.tell() < size:
            http_get(url, file, resume_size=file.tell(), headers=build_hf_headers(), expected_size=size)
    with partial.open("rb") as content:
        is_intact = hashlib.file_digest(content, "sha256").hexdigest() == blob.name
    if not is_intact:
        partial.unlink()
        raise ValueError("the file was damaged on its way here")
    partial.replace(blob)
