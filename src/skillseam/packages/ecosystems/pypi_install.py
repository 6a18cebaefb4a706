"""Installs Python packages with uv: ready-made wheels where there are any, and from source where not."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from skillseam.packages.build import Build
from skillseam.packages.ecosystem import BASE_PYTHON, PYTHON_FOLDERS
from skillseam.packages.ecosystems.pypi_names import DISTRIBUTION_BY_IMPORT
from skillseam.packages.ecosystems.pypi_registry import python_registry
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.pypi import PypiDialect, canonical_name, site_packages
from skillseam.protocol.messages import msg

_TRY_IMPORT = """\
import faulthandler, sys
faulthandler.dump_traceback_later(60, exit=True)
try:
    __import__(sys.argv[1])
except ImportError as fault:
    sys.exit(f"ImportError: {str(fault)[:200]}")
"""


def uv_program() -> Path:
    import uv

    return Path(uv.find_uv_bin()).resolve()


def make_virtual_environment(folder: Path) -> None:
    import venv

    venv.create(folder, symlinks=sys.platform != "win32")
    # Only one sitecustomize is ever loaded, and a command may bring its own.
    hook = 'import sys; exec("try: import skill_startup\\nexcept ImportError: pass")\n'
    (site_packages(folder) / "skill_startup.pth").write_text(hook, encoding="utf-8")


async def install_python(build: Build, wanted: Sequence[Package]) -> None:
    await asyncio.to_thread(make_virtual_environment, build.folder)
    if await _uv(build, wanted, trusted=True) is None:
        build.kept += wanted
    else:
        await _install_what_can_be(build, wanted)
    modules = site_packages(build.folder)
    for record in modules.glob("*.dist-info"):
        name, _, version = record.stem.rpartition("-")
        build.versions[canonical_name(name)] = version
    # Commands cannot write bytecode here, and would compile a large library again on every import.
    compile_all = [BASE_PYTHON, "-IS", "-m", "compileall", "-qq", "-x", r"/site-packages/.*/tests?/", modules]
    await build.run(compile_all, None, trusted=False, read=PYTHON_FOLDERS)
    if build.confined:
        await _try_imports(build)


async def _try_imports(build: Build) -> None:
    """A lesser-known package may need what it does not declare, and scripts report that as "not installed"."""
    modules, python = site_packages(build.folder), PypiDialect().programs_folder(build.folder) / "python"
    for name in {package.name for package in build.kept} - set(DISTRIBUTION_BY_IMPORT.values()):
        module = name.replace("-", "_")
        if any(os.path.lexists(modules / path) for path in (module, f"{module}.py")):
            argv = [python, "-P", "-c", _TRY_IMPORT, module]
            reason = await build.run(argv, None, trusted=False, read=PYTHON_FOLDERS)
            if reason and "ImportError: " in reason:
                build.import_errors[name] = reason.rpartition("ImportError: ")[2]


async def _install_what_can_be(build: Build, wanted: Sequence[Package]) -> None:
    # uv starts the environment's Python, and with it any `.pth` file. So trusted steps only ever see it empty.
    for package in wanted:
        if reason := await _uv(build, [*build.kept, package], "--dry-run", trusted=True):
            build.failed[package] = reason
        else:
            build.kept.append(package)
    if build.kept and (reason := await _uv(build, build.kept, trusted=True)):
        build.failed |= dict.fromkeys(build.kept, reason)
        build.kept.clear()
    for package, first_reason in list(build.failed.items()):
        if "wheel" not in first_reason and "source" not in first_reason:
            continue
        if not build.confined:
            build.failed[package] = msg("It has no wheel for this system, and source is built only in a sandbox.")
        elif reason := await _uv(build, [*build.kept, package], trusted=False):
            withheld = python_registry(credentials=True) != python_registry(credentials=False)
            hint = msg(" Source is built without your index's credentials: put a wheel of it in that index.")
            build.failed[package] = reason + (hint if withheld else "")
        else:
            build.kept.append(package)
            del build.failed[package]


async def _uv(build: Build, packages: Sequence[Package], *options: str, trusted: bool) -> str | None:
    registry, uv = python_registry(credentials=trusted), uv_program()
    # A hard link would let one environment's files stand for another's.
    argv = [uv, "pip", "install", "--python", build.folder, "--cache-dir", build.cache(trusted), "--link-mode=copy"]
    argv += ["--no-config", "--no-progress", "--no-python-downloads", *registry.options, *options]
    argv += [*(["--no-build"] if trusted else []), "--", *(package.spec for package in packages)]
    # With no package's code running, only the user's own index can lead uv to another host.
    return await build.run(argv, registry, trusted=trusted, read=[uv, *PYTHON_FOLDERS], may_follow=lambda _: trusted)
