"""The steps of an install from conda-forge. Each runs in the sandbox, in the build's folder."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .reports import report
from .well_known import PREFERRED_ON_CONDA

_NOT_EXPORTED = ("PATH", "PWD", "OLDPWD", "SHLVL", "_")
_ACTIVATE = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done >/dev/null 2>&1; env -0'


class _Progress:
    """rattler calls many more methods than this one, and takes a number from some."""

    def __init__(self, size: int) -> None:
        self._size, self._done = size, dict[int, int]()

    def on_download_progress(self, download: int, done: int, _: int | None) -> None:
        self._done[download] = done
        report(done=sum(self._done.values()), size=self._size)

    def __getattr__(self, _: str) -> Any:
        return lambda number=0, *_: number


def plan(cache: str, *specs: str) -> None:
    asyncio.run(_solve(Path(cache), specs))


def fetch(cache: str, *specs: str) -> None:
    import rattler

    async def install() -> None:
        records, size = await _solve(Path(cache), specs)
        # A package's own scripts run later, and a hard link would let them change the shared cache.
        config = rattler.Config.from_toml("allow-hard-links = false")
        options: dict[str, Any] = {"config": config, "client": _client(), "reporter": _Progress(size)}
        await rattler.install(
            records, Path.cwd(), Path(cache, "unpacked"), execute_link_scripts=False, show_progress=False, **options
        )

    asyncio.run(install())


def finish(run_scripts: str, *names: str) -> None:
    """Make `programs`: those of the packages that were asked for, and any other that the machine lacks."""
    prefix, exported = Path.cwd(), {}
    records = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    shutil.rmtree("conda-meta")  # It holds addresses, and so perhaps the mirror's password.
    if run_scripts:
        base = os.environ | {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
        for record in records:
            if (script := prefix / "bin" / f".{record['name']}-post-link.sh").exists():
                own = {"PREFIX": str(prefix), "PKG_NAME": record["name"], "PKG_VERSION": record["version"]}
                subprocess.run(["bash", script], env=base | own, check=False)
        listing = subprocess.run(["bash", "-c", _ACTIVATE], env=base, capture_output=True, check=False).stdout
        pairs = (entry.partition("=")[::2] for entry in os.fsdecode(listing).split("\0"))
        exported = {name: value for name, value in pairs if name.isidentifier() and base.get(name) != value}
    exported = {name: text for name, text in exported.items() if name not in _NOT_EXPORTED}
    exports = "".join(f"export {name}={shlex.quote(text)}\n" for name, text in exported.items())
    for libraries in prefix.glob("lib/python3*/site-packages"):  # A library finds its data by them, as a program does.
        (libraries / "skill_activate.pth").write_text(f"import os; os.environ.update({exported!a} | os.environ)\n")
    own_files = {file for record in records if record["name"] in names for file in record["files"]}
    (programs := prefix / "programs").mkdir()
    for path in prefix.glob("bin/[!.]*"):
        if f"bin/{path.name}" in own_files or not shutil.which(path.name):
            (programs / path.name).write_text(f'#!/bin/sh\n{exports}exec {shlex.quote(str(path))} "$@"\n')
            (programs / path.name).chmod(0o755)


def _client() -> Any:
    from rattler.networking import Client
    from rattler.networking.middleware import RetryMiddleware

    return Client([RetryMiddleware(int(os.environ["CONDA_RETRIES"]))])


async def _solve(cache: Path, specs: tuple[str, ...]) -> tuple[list[Any], int]:
    import rattler
    from rattler.exceptions import SolverError

    gateway, channels = rattler.Gateway(cache / "index", client=_client()), os.environ["CONDA_CHANNELS"].split()
    options: dict[str, Any] = {"gateway": gateway, "virtual_packages": rattler.VirtualPackage.detect()}
    # These give way to what was asked for. A program in Python can do with a Python of its own.
    for wishes in ([os.environ["CONDA_PYTHON"], *PREFERRED_ON_CONDA], [os.environ["CONDA_PYTHON"]], PREFERRED_ON_CONDA):
        with suppress(SolverError):
            records = await rattler.solve(channels, specs, constraints=wishes, **options)
            break
    else:
        records = await rattler.solve(channels, specs, **options)
    new = [
        one for one in records if not (cache / "unpacked" / f"{one.name.normalized}-{one.version}-{one.build}").exists()
    ]
    size = sum(record.size or 0 for record in new)
    report(versions={record.name.normalized: str(record.version) for record in records}, size=size)
    return records, size
