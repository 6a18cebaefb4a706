"""A skill in the home's own folder was once known by its whole path. What was saved under that moves to its origin."""

from pathlib import Path

from skillseam.packages.manager import move_homes
from skillseam.skills.roots import origin_of
from skillseam.store.choices import move_choices
from skillseam.store.database import Database
from skillseam.store.secrets import SecretStore


def adopt_old_origins(skills: Path, home: Path, database: Database, secrets: SecretStore) -> None:
    """`skills` is where they were then. What is already saved under the new origin stays."""
    folders = {file.parent for file in skills.resolve().rglob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")}
    for old, new in ((str(folder), origin_of(folder, skills)) for folder in folders):
        move_choices(database, old, new)
        move_homes(home, old, new)
        for user, saved in secrets.everything().items():
            for name, value in saved.get(old, {}).items():
                secrets.put(user, new, name, saved.get(new, {}).get(name, value))
                secrets.put(user, old, name, None)
