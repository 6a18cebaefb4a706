"""Makes what a team would have of a kept home: PostgreSQL's dump with the sealed keys, the bucket, and a backup.

Run it after `make_home.py`, in tests/, as `../scripts/with-servers ../.venv/bin/python -m promises.make_team ARCHIVE`.
All is written by the command, so with an earlier release's source on PYTHONPATH it is that release's.
"""

import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from obstore.store import S3Store
from promises.keeping import CHECKOUT, SECRET_KEY, packed, team_of, unpack
from support.command import COMMAND
from support.team import settings_for


def main(archive):
    with tempfile.TemporaryDirectory() as scratch, settings_for("files") as variables:
        root = Path(scratch).resolve()
        unpack(archive, root)
        os.environ.update(variables, SKILLSEAM_SECRET_KEY=SECRET_KEY, HOME=scratch, SKILLSEAM_HOME=str(root / "home"))
        for words in (["copy"], ["backup", root / "backup"]):
            subprocess.run([*COMMAND, "home", *words], check=True)
        options = ["--inserts", "--no-owner", "--no-privileges", variables["SKILLSEAM_DATABASE_URL"]]
        dump = subprocess.check_output([CHECKOUT / ".tools/servers/bin/pg_dump", *options], text=True)
        (root / "database.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump))  # Only psql reads these.
        bucket = S3Store.from_url(variables["SKILLSEAM_FILES_URL"])
        for name in (entry["path"] for entry in bucket.list().collect()):
            (root / "bucket" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "bucket" / name).write_bytes(bucket.get(name).bytes())
        with tarfile.open(team_of(archive), "x:xz") as team:
            for name in ("database.sql", "bucket", "backup"):
                team.add(root / name, name, filter=packed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
