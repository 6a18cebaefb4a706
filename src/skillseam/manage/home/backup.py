"""A backup, which is a SQLite home; and the copy of such a home into the stores that are set."""

import tempfile
from contextlib import closing
from pathlib import Path

import tomlkit

from skillseam.manage.home.transfer import SqliteHome, Transfer
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.settings import Settings
from skillseam.settings.loading import read_config_text
from skillseam.store import copying, tables
from skillseam.store.database import DATABASE_FILE, Database
from skillseam.store.folders import remove_folder
from skillseam.store.sealed_secrets import SealedSecrets
from skillseam.store.secrets import KEYS_FILE, SecretFile
from skillseam.store.stores import Stores
from skillseam.system.atomic import write_private

_STORE_SETTINGS = ("database_url", "files_url", "temporal_address")


async def back_up(stores: Stores, folder: Path) -> Transfer:
    """The database gets its name last, so a backup that was cut short is no home."""
    if folder.is_relative_to(stores.home):
        message = msg("{folder} is inside the home that it would back up.", folder)
        raise SkillseamError("config", "invalid_input", message, msg("Name a folder elsewhere."))
    if folder.exists() and (not folder.is_dir() or any(path.name != "lost+found" for path in folder.iterdir())):
        message = msg("{folder} is not an empty folder.", folder)
        raise SkillseamError("config", "invalid_input", message, msg("Name a new one."))
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    before, unfinished = set(folder.iterdir()), folder / f"{DATABASE_FILE}.unfinished"
    try:
        with closing(Database(unfinished)) as database:
            copying.copy_sealed_keys(stores.database, database)
            if stores.database.path:
                copying.copy_keys(stores.secrets, SecretFile(folder / KEYS_FILE))
            else:
                stores.secrets.everything()  # Fails now, and not at a restore, if secret_key does not open them.
            await (transfer := Transfer(stores, SqliteHome(folder, database))).run()
        _detach(folder / "config.toml", _STORE_SETTINGS if stores.database.path else (*_STORE_SETTINGS, "secret_key"))
        for lock in folder.glob(f"{unfinished.name}.*.lock"):
            lock.unlink()
        unfinished.rename(folder / DATABASE_FILE)
    except BaseException:
        for path in set(folder.iterdir()) - before:
            remove_folder(path) if path.is_dir() else path.unlink()
        raise
    return transfer


async def copy_in(settings: Settings, stores: Stores, folder: Path, *, with_keys: bool = True) -> Transfer:
    if stores.database.path == folder / DATABASE_FILE:
        fix = msg("Set database_url, and files_url if you use one; or name another home with --from.")
        raise SkillseamError("config", "config_invalid", msg("This home would be copied into itself."), fix)
    if not (folder / DATABASE_FILE).is_file():
        message = msg("{folder} is not a SQLite home or a finished backup: it has no {file}.", folder, DATABASE_FILE)
        raise SkillseamError("config", "file_missing", message, msg("Name the right folder with --from."))
    if copying.is_open(folder / DATABASE_FILE):
        message = msg("A server or a chat is using {folder}, and what it stores from now on would be left behind.")
        fix = msg(
            "Stop it first. To copy a home as it is now, run `skillseam home backup DIR` there and copy from DIR."
        )
        raise SkillseamError("config", "invalid_input", message.format(folder), fix)
    settings.cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.cache) as scratch, stores.database.alone("copy"):
        copying.snapshot_file(folder / DATABASE_FILE, snapshot := Path(scratch, DATABASE_FILE))
        with closing(Database(snapshot)) as database:
            _check(database, stores.database)
            if with_keys:
                _unseal_keys(database, settings, stores)
                copying.copy_keys(SecretFile(folder / KEYS_FILE), stores.secrets)
            await (transfer := Transfer(SqliteHome(folder, database), stores)).run()
    return transfer


def _check(source: Database, target: Database) -> None:
    if copying.has_rows(source, tables.files):
        fix = msg("Run `skillseam home backup DIR` with that home's own settings, and copy from the backup.")
        raise SkillseamError("config", "invalid_input", msg("That home keeps its files in a file store."), fix)
    ours = copying.changed_at(source)
    if copying.has_shared_rows(target) or any(at > ours.get(key, 0) for key, at in copying.changed_at(target).items()):
        message = msg("The database to copy into is already in use, or has had its copy.")
        raise SkillseamError("config", "invalid_input", message, msg("Copy into a new database, or a new home."))


def _unseal_keys(backup: Database, settings: Settings, stores: Stores) -> None:
    secret_key = settings.secret_key
    sealed = SealedSecrets(backup, secret_key.get_secret_value() if secret_key else None)
    try:
        sealed.everything()
    except SkillseamError as fault:
        fix = msg("Set the secret_key of the team that made this backup. If it is lost, add --without-keys.")
        raise SkillseamError("config", "config_invalid", fault.error.message, fix) from None
    copying.copy_keys(sealed, stores.secrets)


def _detach(config: Path, settings: tuple[str, ...]) -> None:
    """Or the backup would open the stores that it was made of, and hold what unseals its keys."""
    document = tomlkit.parse(read_config_text(config))
    if [document.pop(name) for name in settings if name in document]:
        write_private(config, tomlkit.dumps(document))
