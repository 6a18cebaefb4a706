"""The child process that downloads a model, and converts it if it must. It may be killed at any moment."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from skillseam.llm.embedded import hub
from skillseam.llm.embedded.hub import convertible_files, gguf_files
from skillseam.llm.embedded.location import HubModel, size_in_words
from skillseam.protocol.errors import SkillseamError, full_disk
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.system.child import Report, run_as_child

SPARE_BYTES = 200_000_000
REPORT_EVERY_SECONDS = 0.5
_MOVE_CACHE = msg("set HF_HOME to a folder on another disk")


def prepare(order: JsonObject, report: Report) -> None:
    model = HubModel(**order)
    try:
        model.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(model.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            report({"text": msg("Waiting for another process that is fetching {title}", model.title)})
            lock.acquire()
        if not model.ready_file():
            _build(model, report)
    except OSError as fault:
        message = msg("{title} cannot be saved in {folder}: {why}.", model.title, model.folder, fault.strerror or fault)
        if full_disk(fault):
            fix = msg("Free some space, or {move_cache}.", _MOVE_CACHE)
            raise SkillseamError("provider", "disk_full", message, fix) from None
        fix = msg("Set HF_HOME to a folder you can write.")
        raise SkillseamError("provider", "download_failed", message, fix) from None


def _build(model: HubModel, report: Report) -> None:
    listing, files = _find(model)
    # One folder a revision, so that a resumed download never mixes two versions.
    downloads = model.folder / f"download-{quote(listing.revision, safe='')}"
    for leftover in model.folder.iterdir():
        if leftover.is_dir() and leftover != downloads:
            shutil.rmtree(leftover)
    downloads.mkdir(exist_ok=True)
    if files[0].name.lower().endswith(".gguf"):
        _require_space(model, sum(file.bytes_to_fetch(downloads) for file in files))
        _Download(model, files, downloads, report).fetch(files)
        downloads.rename(model.ready_folder)
    else:
        _convert(model, files, downloads, report)


def _convert(model: HubModel, files: Sequence[hub.HubFile], downloads: Path, report: Report) -> None:
    from skillseam.llm.embedded import convert

    weights = [file for file in files if file.name.endswith(".safetensors")]
    weights_size = sum(file.size for file in weights)
    quantisation = convert.choose_quantisation(model.choice, weights_size)
    converted_size = weights_size * convert.SHARE_OF_SOURCE[quantisation]
    _require_space(model, sum(file.bytes_to_fetch(downloads) for file in files) + converted_size)
    download = _Download(model, files, downloads, report)
    download.fetch([file for file in files if file not in weights])
    source = convert.Source(downloads, model.title)
    download.fetch(weights)

    building = model.folder / "building"
    building.mkdir()
    text = msg("Converting {title} for this machine, once", model.title)
    source.write(
        building / "model.gguf", quantisation, lambda done, total: report({"text": text, "done": done, "total": total})
    )
    building.rename(model.ready_folder)
    shutil.rmtree(downloads)


def _find(model: HubModel) -> tuple[hub.Listing, list[hub.HubFile]]:
    failures: list[SkillseamError] = []
    for repository in model.repositories:
        try:
            listing = hub.list_repository(repository)
            names = gguf_files(repository, listing.names, model.choice) or convertible_files(repository, listing.names)
            files = [listing.file(name) for name in names]
        except SkillseamError as fault:
            failures.append(fault)
            continue
        # A hub that is busy for a moment is no reason for the larger download.
        if all(file.cached for file in files) or not any(failure.retryable for failure in failures):
            return listing, files
    raise failures[-1]


def _require_space(model: HubModel, needed: float) -> None:
    free = shutil.disk_usage(model.folder).free
    if free < needed + SPARE_BYTES:
        message = msg("{title} needs {size} in {folder}, but only {left} is free.")
        message = message.format(model.title, size_in_words(needed + SPARE_BYTES), model.folder, size_in_words(free))
        raise SkillseamError("provider", "disk_full", message, msg("Free some space, or {move_cache}.", _MOVE_CACHE))


class _Download:
    def __init__(self, model: HubModel, files: Sequence[hub.HubFile], folder: Path, report: Report) -> None:
        self._files, self._folder, self._report = files, folder, report
        self._total = sum(file.size for file in files if not file.cached)
        self._text = msg("Downloading {title} ({words}, once)", model.title, size_in_words(self._total))
        self._next_report = 0.0

    def fetch(self, files: Sequence[hub.HubFile]) -> None:
        self._show()
        for file in files:
            hub.fetch(file, self._folder, self._advance)
        self._show()

    def _advance(self) -> None:
        if time.monotonic() >= self._next_report:
            self._show()

    def _show(self) -> None:
        self._next_report = time.monotonic() + REPORT_EVERY_SECONDS
        if self._total:
            missing = sum(file.bytes_to_fetch(self._folder) for file in self._files)
            self._report({"text": self._text, "done": self._total - missing, "total": self._total})


if __name__ == "__main__":
    run_as_child(prepare)
