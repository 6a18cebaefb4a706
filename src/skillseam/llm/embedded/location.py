"""What a `local:` name means, and where its file is kept. Everything here is quick and offline."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import name_of, provider_of

PROVIDER = "local"
_PART = r"[A-Za-z0-9][\w.-]*"
_HUB_NAME = re.compile(
    rf"(?:(?:https://)?(?:huggingface|hf)\.co/)?({_PART}/{_PART})(?:[:/](?:(?:blob|resolve)/main/)?([\w./+-]+))?"
)
_FORMS = msg("Use local:default, local:/path/to/model.gguf, local:OWNER/REPO or local:OWNER/REPO:QUANT.")


@dataclass(frozen=True)
class HubModel:
    name: str
    title: str
    repositories: tuple[str, ...]
    """The first that the hub serves is used."""
    choice: str = ""
    """A quantisation or a file."""

    @property
    def folder(self) -> Path:
        return _assets_cache() / "skillseam" / "models" / quote(self.name.replace("/", "--"), safe="")

    @property
    def ready_folder(self) -> Path:
        """Appears in one step, and only when it is complete."""
        return self.folder / "ready"

    def ready_file(self) -> Path | None:
        return min(self.ready_folder.glob("*.gguf"), default=None)  # The first part of a split model.


DEFAULT = HubModel("default", "SmolLM3-3B", ("ggml-org/SmolLM3-3B-GGUF", "HuggingFaceTB/SmolLM3-3B"))
DEFAULT_DOWNLOAD_BYTES = (1_900_000_000, 6_200_000_000)
"""From each of its repositories, roughly. The second is needed only where the hub does not serve the first."""


def locate(model: str) -> Path | HubModel:
    name = name_of(model).strip()
    if name == DEFAULT.name:
        return DEFAULT
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises for an unknown user.
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
        return path.absolute()
    hub_name = _HUB_NAME.fullmatch(name.removesuffix("/"))
    if hub_name and not hub_name[1].endswith(".gguf") and len(name) < 200:
        repository, choice = hub_name[1], hub_name[2] or ""
        title = repository.partition("/")[2]
        return HubModel(f"{repository}--{choice}" if choice else repository, title, (repository,), choice)
    message = msg("{name!r} is neither a GGUF file nor a hub repository.", name)
    raise SkillseamError("config", "model_unknown", message, _FORMS)


def is_downloaded(model: str) -> bool:
    """Whether a `local:` model can start with no network. False for any other name."""
    if provider_of(model) != PROVIDER:
        return False
    try:
        place = locate(model)
        return isinstance(place, Path) or place.ready_file() is not None
    except (SkillseamError, OSError):
        return False


def size_in_words(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def _assets_cache() -> Path:
    # The rule of huggingface_hub, which is slow to import and reads the variables only once.
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
    return Path(os.path.expandvars(os.environ.get("HF_ASSETS_CACHE") or Path(home) / "assets")).expanduser()
