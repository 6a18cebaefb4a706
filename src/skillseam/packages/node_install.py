"""Installs Node packages with npm: first their files, then their install scripts, apart."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skillseam.packages.build import Build
from skillseam.packages.inside.layout import modules_folder
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.packages import Package
from skillseam.packages.registries import npm_registry
from skillseam.packages.system_packages import program_fix
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg


async def install_node(build: Build, wanted: Sequence[Package]) -> None:
    """Of two specs for one name, the earlier one stays."""
    if not shutil.which("npm", path=build.search_path):
        message = msg("{name} is a Node package, and npm is not installed.", wanted[0].name)
        raise SkillseamError("skill", "dependency_missing", message, program_fix("npm"))
    packages = list({package.name: package for package in reversed(wanted)}.values())[::-1]
    if await _fetch(build, packages) is None:
        build.kept += packages
    else:
        for package in packages:
            if reason := await _fetch(build, [*build.kept, package]):
                build.failed[package] = reason
            else:
                build.kept.append(package)
        _write_manifest(build, build.kept)
    modules = modules_folder(build.folder, "npm")
    for manifest in [*modules.glob("*/package.json"), *modules.glob("@*/*/package.json")]:
        build.versions[manifest.parent.relative_to(modules).as_posix()] = str(_json(manifest).get("version", ""))
    # This file records addresses, which may hold the registry's password.
    lock = modules / ".package-lock.json"
    has_scripts = any(entry.get("hasInstallScript") for entry in _json(lock).get("packages", {}).values())
    lock.unlink(missing_ok=True)
    if has_scripts:
        reason = await _npm(build, "rebuild", trusted=False) if build.confined else msg("They run only in a sandbox.")
        if reason:
            build.emit(msg("Not every install script ran, so a package may be incomplete. {reason}", reason))


async def _fetch(build: Build, packages: Sequence[Package]) -> str | None:
    _write_manifest(build, packages)
    # A git dependency runs its `prepare` script even with --ignore-scripts.
    return await _npm(build, "install", "--ignore-scripts", "--git=false", trusted=True)


def _write_manifest(build: Build, packages: Sequence[Package]) -> None:
    manifest = {"private": True, "dependencies": {package.name: package.constraint or "*" for package in packages}}
    (build.folder / "package.json").write_text(json.dumps(manifest), encoding="utf-8")


async def _npm(build: Build, *arguments: str, trusted: bool) -> str | None:
    registry, side = npm_registry(build.search_path, credentials=trusted), build.side(trusted)
    (side / ".npmrc").write_text("\n".join(registry.options), encoding="utf-8")
    argv = [shutil.which("npm", path=build.search_path), *arguments, f"--prefix={build.folder}"]
    argv += [f"--userconfig={side / '.npmrc'}", f"--cache={build.cache(trusted)}", f"--logs-dir={side}"]
    argv += ["--no-package-lock", "--no-audit", "--no-fund", "--fetch-retry-mintimeout=500"]
    # A mirror may keep its files on a host beside its own. Any other was named by a package.
    domain = (urlsplit(registry.address).hostname or "").partition(".")[2]

    def is_sibling(host: str) -> bool:
        return trusted and "." in domain and host.partition(":")[0].endswith(f".{domain}")

    return await build.run(argv, registry, trusted=trusted, may_follow=is_sibling)


def _json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path) or "{}")
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
