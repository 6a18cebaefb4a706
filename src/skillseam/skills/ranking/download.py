"""Puts the embedding model in the Hugging Face cache. It blocks, so only the indexing process runs it."""

from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.file_download import repo_folder_name

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.skills.ranking.encoder import MODEL, MODEL_FILES
from skillseam.system.download import download, is_sha256


def fetch_model() -> Path:
    """The folder that holds the model's files. The hub is asked only for what is missing."""
    cached = [hub.try_to_load_from_cache(MODEL, name) for name in MODEL_FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).absolute().parent
    if constants.HF_HUB_OFFLINE:
        message = msg("The embedding model is not downloaded, and offline mode is on.")
        fix = msg("Unset HF_HUB_OFFLINE, or run: hf download {model}", MODEL)
        raise SkillseamError("skill", "download_failed", message, fix)
    try:
        paths = [_download(name) for name in MODEL_FILES]
    except Exception as fault:  # The client's faults share no base: its HTTP library's, its own, and the disk's.
        cause = str(fault).strip().partition("\n")[0][:200].rstrip(".") or type(fault).__name__
        message = msg("The embedding model cannot be downloaded: {cause}.", cause)
        raise SkillseamError("skill", "download_failed", message, msg("Check the network and HF_ENDPOINT.")) from None
    return paths[0].absolute().parent


def _download(name: str) -> Path:
    """A large file is put where the client looks for it, under its SHA-256."""
    url = hub.hf_hub_url(MODEL, name)
    found = hub.get_hf_file_metadata(url)
    if found.etag and found.size and is_sha256(found.etag):
        blob = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=MODEL, repo_type="model"), "blobs", found.etag)
        blob.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(blob.with_suffix(".lock")):
            if not blob.exists():
                download(url, partial := blob.with_suffix(".incomplete"), found.size, found.etag)
                partial.replace(blob)
    return Path(hub.hf_hub_download(MODEL, name))
