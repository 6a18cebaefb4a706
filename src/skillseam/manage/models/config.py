"""Changes what config.toml says of models, and keeps the rest of the file as the user wrote it."""

import copy
import tomllib
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from filelock import FileLock
from tomlkit.exceptions import TOMLKitError

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg, on_page
from skillseam.settings import SERVER_SETTINGS, TRAIT_SETTINGS, Settings
from skillseam.settings.loading import load_settings, read_config, read_config_text
from skillseam.system.atomic import write_private

MODEL_SETTINGS = ("model", *SERVER_SETTINGS, *TRAIT_SETTINGS, "providers", "models", "api_keys", "fallback_models")

Config = dict[str, Any]
"""config.toml, or one of its tables, as plain data."""
T = TypeVar("T")


def current_config(settings: Settings) -> Config:
    config = read_config(settings.config_file)
    load_settings(config, home=settings.home)  # It names the fault in a file that has been spoilt since the start.
    return config


def file_alone(config: Config, home: Path | None = None) -> Settings:
    """What this says of the models, with no variable before it."""
    unset: Config = dict.fromkeys(("model", *SERVER_SETTINGS)) | ({"home": home} if home else {})
    return Settings(**unset | {name: config[name] for name in MODEL_SETTINGS if name in config})


def edit_config(settings: Settings, change: Callable[[Config], T]) -> T:
    """Nothing is written if `change` raises."""
    path = settings.config_file
    try:
        with FileLock(settings.home / "config.lock"):
            before = current_config(settings)
            outcome = change(after := copy.deepcopy(before))
            load_settings(after, home=settings.home)  # A file that would not open is never written.
            write_private(path, _rewritten(read_config_text(path), before, after))
    except OSError as fault:
        message = msg("{path} cannot be saved: {strerror}.", path, reason_of(fault))
        fix = on_page(msg("Set SKILLSEAM_HOME to a folder of yours."), msg("Check its permissions."))
        raise SkillseamError("config", "store_failed", message, fix) from None
    return outcome


def _rewritten(text: str, before: Config, after: Config) -> str:
    """The result is read back, since tomlkit can misplace a value among scattered tables, and a value may be a key."""
    _apply(wanted := tomllib.loads(text), before, after)
    for edit in (_apply, _replace_tables):
        with suppress(TOMLKitError, tomllib.TOMLDecodeError, ValueError):
            edit(document := tomlkit.parse(text), before, after)
            if tomllib.loads(edited := tomlkit.dumps(document)) == wanted:
                return edited
    fix = msg("Write each of its tables under a [heading] of its own, and try again.")
    raise SkillseamError("config", "config_invalid", msg("config.toml cannot be changed in its present layout."), fix)


def _apply(table: MutableMapping[str, Any], before: Config, after: Config) -> None:
    for name, value in after.items():
        if value == before.get(name):
            continue
        if isinstance(value, dict) and name in before:
            _apply(table[name], before[name], value)
        else:
            table[name] = value
    for name in before.keys() - after.keys():
        del table[name]


def _replace_tables(document: MutableMapping[str, Any], before: Config, after: Config) -> None:
    """Each group of tables that changes is written anew, without its comments."""
    changed = [name for name, value in before.items() if isinstance(value, dict) and value != after.get(name)]
    for name in changed:
        del document[name]
    _apply(document, {name: value for name, value in before.items() if name not in changed}, after)
