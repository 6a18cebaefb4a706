"""Puts the locked version of uv in .tools/bin, using only the standard library."""

import hashlib
import io
import platform
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
import zipfile
from pathlib import Path
from typing import Any


def with_pip(version: str) -> bytes | None:
    """pip comes first, because it knows the user's mirror."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", folder, f"uv=={version}"]
        subprocess.run(command, capture_output=True, check=False)
        return next((wheel.read_bytes() for wheel in Path(folder).glob("uv-*.whl")), None)


def from_lock(wheels: list[dict[str, Any]]) -> bytes:
    """Some systems ship Python without pip. On Linux the musl build is static, so it runs anywhere."""
    system = "macosx" if sys.platform == "darwin" else "musllinux"
    for wheel in wheels:
        if system in wheel["url"] and platform.machine() in wheel["url"].rpartition("/")[2]:
            with urllib.request.urlopen(wheel["url"], timeout=120) as response:
                return bytes(response.read())
    raise OSError(f"there is no build for {sys.platform} on {platform.machine()}")


def main(root: Path) -> None:
    lock = tomllib.loads((root / "uv.lock").read_text(encoding="utf-8"))
    uv = next(package for package in lock["package"] if package["name"] == "uv")
    print(f"Fetching uv {uv['version']}, which builds the environment.", file=sys.stderr)
    wheel = with_pip(uv["version"]) or from_lock(uv["wheels"])
    if f"sha256:{hashlib.sha256(wheel).hexdigest()}" not in {known["hash"] for known in uv["wheels"]}:
        raise OSError("the download does not match uv.lock")
    archive = zipfile.ZipFile(io.BytesIO(wheel))
    target = root / ".tools" / "bin" / "uv"
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as partial:
        partial.write(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
    Path(partial.name).chmod(0o755)
    Path(partial.name).replace(target)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except OSError as fault:
        sys.exit(f"Error: uv could not be fetched: {fault}. Fix: check your network, or install uv yourself.")
