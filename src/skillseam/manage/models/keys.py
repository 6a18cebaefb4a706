"""The keys in config.toml. A saved key is under its address in [api_keys], and nowhere else.

One that the user wrote beside a model or a provider comes first, until a key is saved for its address.
"""

from collections.abc import Iterator

from skillseam.llm.endpoint import find_endpoint
from skillseam.llm.presets import PRESETS
from skillseam.manage.models.config import Config
from skillseam.protocol.model import provider_of
from skillseam.protocol.shape import Shape
from skillseam.settings import Settings
from skillseam.settings.loading import load_settings
from skillseam.settings.models import address_of, offered_models

KEY_SETTINGS = ("api_key", "api_key_variable")


class SavedKey(Shape):
    address: str
    """Empty for a key that was written with no address."""
    models: list[str]
    """Those on offer at that address."""
    count: int
    """How many different keys the file holds for it."""


def saved_keys(config: Config, settings: Settings) -> list[SavedKey]:
    found: dict[str, set[str]] = {}
    written = [(address, table.get("api_key")) for address, table in _tables(config)]
    for address, key in [*written, *config.get("api_keys", {}).items()]:
        if key:
            found.setdefault(address_of(address), set()).add(key)
    served = {model: find_endpoint(model, settings).address for model in offered_models(settings)}
    return [
        SavedKey(address=at, models=[model for model in served if at and served[model] == at], count=len(keys))
        for at, keys in found.items()
    ]


def put_key(config: Config, address: str, key: str) -> None:
    _drop(config, address, KEY_SETTINGS)
    config.setdefault("api_keys", {})[address] = key


def drop_key(config: Config, address: str) -> None:
    _drop(config, address, ("api_key",))
    settings = _as_run(config)
    models = [*offered_models(settings), *settings.models, *(f"{name}:" for name in settings.providers)]
    endpoints = [find_endpoint(model, settings) for model in models]
    if any(one.address == address and one.preset.key_variable and not one.is_vendors for one in endpoints):
        # With no entry at all, the key in the vendor's own variable would be sent here instead.
        config.setdefault("api_keys", {})[address] = ""


def file_top_key(config: Config) -> tuple[str, str]:
    """Put the top-level key under its address, before the model beside it changes. Gives both, or empty texts.

    The keys that it hid go, or they would come back in its place.
    """
    if not config.get("api_key") or not (address := _top_address(config)):
        return "", ""
    key, model = config.pop("api_key"), config["model"]
    hidden = (config.get("models", {}).get(model), config.get("providers", {}).get(provider_of(model)))
    for its_address, table in list(_tables(config)):
        if its_address == address and any(table is one for one in hidden):
            for name in KEY_SETTINGS:
                table.pop(name, None)
    _drop_saved(config, address)
    config.setdefault("api_keys", {})[address] = key
    return address, key


def model_key_addresses(config: Config) -> dict[str, str]:
    """By model, the address that a key in its own table is for."""
    settings = _as_run(config)
    # The default's table is below the top level, so it takes no address from there.
    below = settings.model_copy(update={"base_url": None})
    return {
        model: find_endpoint(model, below if model == settings.model else settings).address
        for model, table in config.get("models", {}).items()
        if table.keys() & KEY_SETTINGS
    }


def address_in(config: Config, model: str) -> str:
    return find_endpoint(model, _as_run(config)).address


def _as_run(config: Config) -> Settings:
    """With SKILLSEAM_BASE_URL where it applies, but with the file's own model and address."""
    return load_settings(config, model=config.get("model"), base_url=config.get("base_url"))


def _top_address(config: Config) -> str:
    settings = _as_run(config)
    return find_endpoint(settings.model, settings).address if settings.model else address_of(settings.base_url or "")


def _tables(config: Config) -> Iterator[tuple[str, Config]]:
    """Each table in which a key may be written, with the address that such a key is for."""
    yield _top_address(config), config
    for model, address in model_key_addresses(config).items():
        yield address, config["models"][model]
    for name, table in config.get("providers", {}).items():
        yield address_of(table.get("base_url") or (PRESETS[name].base_url if name in PRESETS else "")), table


def _drop(config: Config, address: str, names: tuple[str, ...]) -> None:
    for table in [table for its_address, table in _tables(config) if its_address == address]:
        for name in names:
            table.pop(name, None)
    _drop_saved(config, address)


def _drop_saved(config: Config, address: str) -> None:
    for spelling in [one for one in config.get("api_keys", {}) if address_of(one) == address]:
        del config["api_keys"][spelling]
