"""Finds a model's files on the hub and downloads them. It runs in a child process, so it may block."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx2
import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import FileMetadataError, HfHubHTTPError, OfflineModeIsEnabled

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.system.download import TIMEOUT_SECONDS, DamagedDownload, download

HUB_FAULTS = (httpx2.HTTPError, OfflineModeIsEnabled, FileMetadataError, ValueError)
PREFERRED_QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0")
_PART = re.compile(r"-\d+-of-\d+(?=\.\w+$)")
_WEIGHTS = re.compile(r"model(-\d+-of-(\d+))?\.safetensors")
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    url: str = ""
    digest: str = ""
    cached: Path | None = None
    """Where the Hugging Face cache holds it already."""

    def target(self, folder: Path) -> Path:
        return folder / PurePosixPath(self.name).name

    def bytes_to_fetch(self, folder: Path) -> int:
        if self.cached or self.target(folder).exists():
            return 0
        partial = self.partial(folder)
        return max(self.size - (partial.stat().st_size if partial.exists() else 0), 0)

    def partial(self, folder: Path) -> Path:
        return folder / f"{self.target(folder).name}.part"


@dataclass(frozen=True)
class Listing:
    repository: str
    revision: str
    names: Sequence[str]

    def file(self, name: str) -> HubFile:
        cached = hf.try_to_load_from_cache(self.repository, name, revision=self.revision)
        if isinstance(cached, str):
            return HubFile(name, Path(cached).stat().st_size, cached=Path(cached))
        url = hf.hf_hub_url(self.repository, name, revision=self.revision)
        try:
            found = hf.get_hf_file_metadata(url, timeout=max(constants.HF_HUB_ETAG_TIMEOUT, TIMEOUT_SECONDS))
        except HUB_FAULTS as fault:
            raise _hub_fault(f"{self.repository}/{name}", fault) from None
        if found.size is None:
            raise _hub_fault(name, ValueError(msg("it gave no size")))
        return HubFile(name, found.size, url, found.etag or "")


def list_repository(repository: str) -> Listing:
    """With no hub in reach, list what the Hugging Face cache holds."""
    try:
        info = hf.model_info(repository, timeout=TIMEOUT_SECONDS)
        return Listing(repository, info.sha or "main", [sibling.rfilename for sibling in info.siblings or ()])
    except HUB_FAULTS as fault:
        failure = _hub_fault(repository, fault)
    cache = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    if not (cache / "refs" / "main").is_file():
        raise failure
    snapshot = cache / "snapshots" / (cache / "refs" / "main").read_text().strip()
    names = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()]
    if not any(name.endswith((".gguf", ".safetensors")) for name in names):
        raise failure
    return Listing(repository, snapshot.name, names)


def fetch(file: HubFile, folder: Path, advance: Callable[[], None]) -> None:
    target, partial = file.target(folder), file.partial(folder)
    if target.exists():
        return
    if file.cached:
        partial.unlink(missing_ok=True)
        try:
            os.link(file.cached.resolve(), target)
            return
        except OSError:
            shutil.copyfile(file.cached, partial)
    else:
        _download(file, folder, advance)
    partial.rename(target)


def _download(file: HubFile, folder: Path, advance: Callable[[], None]) -> None:
    try:
        download(file.url, file.partial(folder), file.size, file.digest, advance)
    except DamagedDownload:
        message = msg("{name} was damaged on its way here, and has been deleted.", file.name)
        fix = msg("Try again, or set HF_ENDPOINT to a mirror.")
        raise SkillseamError("provider", "download_failed", message, fix, True) from None
    except HUB_FAULTS as fault:
        raise _hub_fault(file.name, fault) from None


def _hub_fault(what: str, fault: Exception) -> SkillseamError:
    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2] or constants.ENDPOINT
    status = fault.response.status_code if isinstance(fault, HfHubHTTPError | httpx2.HTTPStatusError) else None
    if status in (401, 403, 404):
        fix = msg("Check the name. For a private or gated model, accept its terms and set HF_TOKEN.")
        message = msg("{host} does not serve {what} (HTTP {status}).", host, what, status)
        return SkillseamError("provider", "model_unknown", message, fix)
    if isinstance(fault, OfflineModeIsEnabled):
        message = msg("{what} is not downloaded, and offline mode is on.", what)
        return SkillseamError("provider", "download_failed", message, msg("Unset HF_HUB_OFFLINE and try again."))
    cause = f"HTTP {status}" if status else str(fault).partition("\n")[0][:200].rstrip(".") or type(fault).__name__
    fix = msg("Check the network, HTTPS_PROXY and HF_ENDPOINT, then try again; the download goes on where it stopped.")
    message = msg("{what} cannot be fetched from {host}: {cause}.", what, host, cause)
    return SkillseamError("provider", "download_failed", message, fix, retryable=True)


def gguf_files(repository: str, names: Sequence[str], choice: str) -> list[str]:
    """One model's file, or all of its parts. Empty for a repository with no GGUF model."""
    models: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.lower().endswith(".gguf") and not re.search("mmproj|imatrix", name.rpartition("/")[2].lower()):
            models.setdefault(_PART.sub("", name), []).append(name)
    if not models:
        return []
    if parts := models.get(_PART.sub("", choice)):
        return parts
    for wanted in [choice] if choice else PREFERRED_QUANTISATIONS:
        pattern = re.compile(rf"(^|[-_./]){re.escape(wanted.removesuffix('.gguf'))}([-./])", re.IGNORECASE)
        if matches := list(filter(pattern.search, models)):
            return models[min(matches, key=len)]
    if not choice and len(models) == 1:
        return next(iter(models.values()))
    message = msg("{repository} has no GGUF file for {choice}.", repository, choice or msg("a usual quantisation"))
    fix = msg("Use local:{repository}:FILE, with one of: {list}.", repository, ", ".join(list(models)[:12]))
    raise SkillseamError("provider", "model_unknown", message, fix)


def convertible_files(repository: str, names: Sequence[str]) -> list[str]:
    """The small files come first, so that a model that cannot be converted is refused before its weights arrive."""
    weights = [match for name in sorted(names) if (match := _WEIGHTS.fullmatch(name))]
    if not weights or len(weights) < int(weights[0][2] or 1) or not set(_NEEDED) <= set(names):
        message = msg("{name} holds neither a GGUF file nor complete safetensors weights with a tokenizer.", repository)
        raise SkillseamError("provider", "model_unknown", message, msg("Name a repository that holds GGUF files."))
    return [*_NEEDED, *({"chat_template.jinja"} & set(names)), *(match[0] for match in weights)]
