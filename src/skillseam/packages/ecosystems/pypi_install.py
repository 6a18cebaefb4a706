"""Installs Python packages with uv: ready-made wheels where there are any, and from source where not."""

import asyncio
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from skillseam.packages.build import TIMEOUT_SECONDS, Build, Unreachable
from skillseam.packages.ecosystem import BASE_PYTHON, PYTHON_FOLDERS, Plan
from skillseam.packages.ecosystems.pypi_names import DISTRIBUTION_BY_IMPORT
from skillseam.packages.ecosystems.pypi_registry import python_registry
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.pypi import PypiDialect, canonical_name, site_packages
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.system.folders import remove_folder

UPGRADE_SECONDS = 90
IMPORT_SECONDS = 60
EARLIER_DAYS = (180, 730)
"""How far back to look for releases that work together."""
_HAS_MOVED = re.compile(r"AttributeError|ImportError: cannot import name|\w+: No module named '\w+\.")
# Any other fault may come from the lack of a key, a file or the network, which a command has.
_TRY_IMPORT = """\
import sys
try:
    __import__(sys.argv[1])
except (ImportError, AttributeError, SyntaxError, OSError) as fault:
    if not isinstance(fault, OSError) or "shared object" in str(fault):
        print(f"\\ncannot import: {type(fault).__name__}:", *str(fault)[:300].split())
"""


def uv_program() -> Path:
    import uv

    return Path(uv.find_uv_bin()).resolve()


def make_virtual_environment(folder: Path) -> None:
    import venv

    venv.create(folder, symlinks=sys.platform != "win32")
    _add_startup(folder)


def _add_startup(folder: Path) -> None:
    # Only one sitecustomize is ever loaded, and a command may bring its own.
    hook = 'import sys; exec("try: import skill_startup\\nexcept ImportError: pass")\n'
    (site_packages(folder) / "skill_startup.pth").write_text(hook, encoding="utf-8")


async def plan_python(build: Build, wanted: Sequence[Package]) -> Plan | None:
    await asyncio.to_thread(make_virtual_environment, build.folder)
    if any(package.site for package in wanted) or await _uv(build, wanted, "--dry-run", trusted=True):
        return None
    return Plan(_planned(build))


async def install_python(build: Build, wanted: Sequence[Package]) -> None:
    await _start_empty(build)
    if not wanted:
        return
    if any(package.site for package in wanted) or await _uv(build, wanted, trusted=True):
        await _install_what_can_be(build, wanted)
    else:
        build.kept += wanted
    if build.confined and build.kept:
        await _replace_old_wheels(build)
    await _finish(build)
    # A date that the user has set stands.
    if "UV_EXCLUDE_NEWER" not in python_registry(credentials=False).variables:
        for days in EARLIER_DAYS:
            if broken := [name for name, error in build.import_errors.items() if _HAS_MOVED.match(error)]:
                await _try_earlier_releases(build, broken, days)


def _python_of(build: Build) -> Path:
    return build.base / "bin" / "python3" if build.base and (build.base / "bin" / "python3").exists() else BASE_PYTHON


async def _start_empty(build: Build) -> None:
    build.folder.mkdir(exist_ok=True)
    if (python := _python_of(build)) == BASE_PYTHON:
        await asyncio.to_thread(make_virtual_environment, build.folder)
    elif reason := await build.run([python, "-Im", "venv", "--without-pip", build.folder], None, trusted=True):
        raise SkillseamError("skill", "dependency_missing", reason, msg("Ask for another version of Python."))
    else:
        _add_startup(build.folder)


async def _finish(build: Build) -> None:
    build.versions = {name: version for name, version, _ in _distributions(build)}
    # Commands cannot write bytecode here, and would compile a large library again on every import.
    # With neither a time nor this folder in it, the bytecode is the same file in every build.
    options = ["-qq", "-x", r"/site-packages/.*/tests?/", "--invalidation-mode=unchecked-hash", "-s", build.folder]
    compile_all = [_python_of(build), "-IS", "-m", "compileall", *options, site_packages(build.folder)]
    await build.run(compile_all, None, trusted=False, read=PYTHON_FOLDERS)
    if build.confined:
        await _try_imports(build)


async def _try_earlier_releases(build: Build, broken: Sequence[str], days: int) -> None:
    """A library may not have kept up with what it builds on. The newest releases stay unless earlier ones do better."""
    day = (datetime.now(UTC) - timedelta(days)).date().isoformat()
    build.emit(msg("{names} cannot be imported. Trying the releases of {day}", ", ".join(broken), day))
    newest, earlier = build.folder.rename(build.scratch / "newest"), replace(build, import_errors={})
    await _start_empty(earlier)
    with suppress(Unreachable):
        if not await _uv(earlier, build.kept, f"--exclude-newer={day}", trusted=True):
            await _finish(earlier)
            if earlier.import_errors.keys() < build.import_errors.keys():
                build.versions, build.import_errors = earlier.versions, earlier.import_errors
                await asyncio.to_thread(remove_folder, newest)
                return
    await asyncio.to_thread(remove_folder, build.folder)
    newest.rename(build.folder)


def _distributions(build: Build) -> Iterator[tuple[str, str, Path]]:
    for record in site_packages(build.folder).glob("*.dist-info"):
        name, _, version = record.stem.rpartition("-")
        yield canonical_name(name), version, record


async def _replace_old_wheels(build: Build) -> None:
    """Wheels alone may have led to an ancient release, whose successors come as source.

    What has compiled code is never built for that, since it takes long and seldom works. Nor is anything else waited
    for: the wheels stay unless their successors are built, apart from the environment, in a short time.
    """
    is_pure = {name: "-none-any" in (read_text(record / "WHEEL") or "") for name, _, record in _distributions(build)}
    if not any(is_pure.values()) or _withholds_credentials():
        return
    options = [f"--upgrade-package={name}" if pure else f"--only-binary={name}" for name, pure in is_pure.items()]
    if await _uv(build, build.kept, "--dry-run", *options, trusted=False, seconds=UPGRADE_SECONDS):
        return
    newer = [Package("pypi", name, f"{name}=={to}", f"=={to}") for name, to in _planned(build).items()]
    apart = f"--target={build.side(trusted=False) / 'newer'}"
    if newer and not await _uv(build, newer, "--no-deps", apart, trusted=False, seconds=UPGRADE_SECONDS):
        await _uv(build, newer, "--no-deps", trusted=False)


def _planned(build: Build) -> dict[str, str]:
    """By name, the versions that the last dry run would install."""
    return dict(re.findall(r"(?m)^ \+ (\w[\w.-]*)==(\S+)", build.output))


def _withholds_credentials() -> bool:
    return python_registry(credentials=True) != python_registry(credentials=False)


async def _try_imports(build: Build) -> None:
    """A package may need what it does not declare, or be too old for what it does."""
    python, asked_for = PypiDialect().programs_folder(build.folder) / "python", {package.name for package in build.kept}
    for name, _, record in list(_distributions(build)):
        if name in asked_for and (module := _main_module(name, record)):
            argv = [python, "-P", "-c", _TRY_IMPORT, module]
            await build.run(argv, None, trusted=False, read=PYTHON_FOLDERS, seconds=IMPORT_SECONDS)
            if faults := re.findall(r"(?m)^cannot import: (.+)", build.output):
                build.import_errors[name] = faults[-1]


def _main_module(name: str, record: Path) -> str | None:
    tops = set(re.findall(r"(?m)^(\w+)(?:/__init__)?\.py,", read_text(record / "RECORD") or ""))
    named = (top for top in sorted(tops) if name in (canonical_name(top), DISTRIBUTION_BY_IMPORT.get(top)))
    return next(named, min(tops) if len(tops) == 1 else None)


async def _install_what_can_be(build: Build, wanted: Sequence[Package]) -> None:
    # uv starts the environment's Python, and with it any `.pth` file. So trusted steps only ever see it empty.
    if named := [package for package in wanted if not package.site]:
        await build.keep_what_goes_together(named, lambda packages: _uv(build, packages, "--dry-run", trusted=True))
    if build.kept and (reason := await _uv(build, build.kept, trusted=True)):
        build.give_up(reason)
    unbuilt = [package for package, reason in build.failed.items() if "wheel" in reason or "source" in reason]
    for package in [*(package for package in wanted if package.site), *unbuilt]:
        if not build.confined:
            build.failed[package] = msg("It has no wheel for this system, and source is built only in a sandbox.")
        elif reason := await _uv(build, [*build.kept, package], trusted=False):
            hint = msg(" Source is built without your index's credentials: put a wheel of it in that index.")
            build.failed[package] = reason + (hint if _withholds_credentials() else "")
            if refused := [host for host in build.refused_hosts if host not in build.granted]:
                build.hosts[package] = [*build.granted, *refused]
                said = msg("It downloads from {hosts}. Run its install as a command, to be asked for that.")
                build.failed[package] = said.format(", ".join(refused))
        else:
            build.hosts[package] = list(build.granted)
            build.kept.append(package)
            build.failed.pop(package, None)


async def _uv(
    build: Build, packages: Sequence[Package], *options: str, trusted: bool, seconds: float = TIMEOUT_SECONDS
) -> str | None:
    registry, uv = python_registry(credentials=trusted), uv_program()
    # A hard link would let one environment's files stand for another's.
    argv = [uv, "pip", "install", "--python", build.folder, "--cache-dir", build.cache(trusted), "--link-mode=copy"]
    argv += ["--no-config", "--no-progress", "--no-python-downloads", *registry.options, *options]
    argv += [*(["--no-build"] if trusted else []), "--", *(package.spec for package in packages)]
    # With no package's code running, only the user's own index can lead uv to another host.
    run = partial(build.run, read=[uv, *PYTHON_FOLDERS], may_follow=lambda _: trusted, from_git=packages)
    return await run(argv, registry, trusted=trusted, seconds=seconds)
