"""Where a model is served, and with which key."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from skillseam.llm.presets import COMPATIBLE, PRESETS, Preset
from skillseam.protocol.errors import SkillseamError
from skillseam.settings import EMBEDDED_MODEL, Settings

_ANY_SERVER = Preset("The model server", "", None, "NAME")


@dataclass(frozen=True)
class Endpoint:
    provider: str
    preset: Preset
    base_url: str
    key: str = field(default="", repr=False)
    key_source: str = "SKILLSEAM_API_KEY"
    """The variable that a user should correct when the key is refused."""

    @property
    def host(self) -> str:
        """The host and port, without any password that the address holds."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")


def settings_apply_to(model: str, settings: Settings) -> bool:
    """The address, key and traits in the settings belong to the provider of the model that the settings name."""
    return model.partition(":")[0] == (settings.model or EMBEDDED_MODEL).partition(":")[0]


def find_endpoint(model: str, settings: Settings) -> Endpoint:
    provider, _, name = model.partition(":")
    preset = PRESETS.get(provider, _ANY_SERVER)
    if not name.strip():
        fix = f"Add its name, as in {provider}:{preset.example_model}."
        raise SkillseamError("config", "model_unknown", f"{model!r} names a provider but no model.", fix)
    own = settings_apply_to(model, settings)
    base_url = _checked_address((own and settings.base_url) or preset.base_url, model)
    keys = {"SKILLSEAM_API_KEY": settings.api_key.get_secret_value()} if own and settings.api_key else {}
    keys |= {name: os.environ.get(name, "") for name in (preset.key_variable, *preset.other_key_variables) if name}
    for source, value in keys.items():
        if key := value.strip():
            if not (key.isascii() and key.isprintable()):
                message = f"The key in {source} holds a character that no key has."
                raise SkillseamError("auth", "key_invalid", message, "Copy the key again, with nothing around it.")
            return Endpoint(provider, preset, base_url, key, source)
    if preset.key_variable and base_url == preset.base_url:
        raise SkillseamError("auth", "key_missing", f"{preset.label} needs a key.", f"Set {preset.key_variable}.")
    return Endpoint(provider, preset, base_url)


def _checked_address(address: str, model: str) -> str:
    example = "such as http://localhost:8000/v1"
    if not address:
        fix = f"Set SKILLSEAM_MODEL to a {COMPATIBLE}: model, and SKILLSEAM_BASE_URL to its server, {example}."
        raise SkillseamError("config", "config_invalid", f"{model} needs the address of its server.", fix)
    address = address.strip()
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not address.isprintable() or " " in address:
        fix = f"Set SKILLSEAM_BASE_URL, or base_url in config.toml, to a whole address, {example}."
        raise SkillseamError("config", "config_invalid", "The model's base URL is not an http or https address.", fix)
    return address.removesuffix("/chat/completions")
