"""What "reads the system" covers: programs, libraries, settings and the toolchains on PATH, less their secrets."""

# os.path is quicker here, and unlike pathlib it answers no for what it may not look at.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH114, PTH116, PTH117

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from skillseam.seams.workspace import real_path

_LINUX = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store", "/gnu/store", "/run/current-system"),
    *("/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/ghostscript", "/var/lib/libreoffice"),
    *("/var/lib/texmf", "/var/lib/dictionaries-common", "/var/lib/aspell", "/var/lib/gems", "/var/lib/xml-core"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm"),
)
_MACOS = (
    *("/usr", "/bin", "/sbin", "/etc", "/nix/store", "/Applications", "/System/Library", "/System/Cryptexes"),
    *("/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Java"),
    *("/Library/Frameworks", "/Library/TeX", "/var/db/timezone", "/var/db/dyld", "/var/select"),
)
_SETTINGS = ("/etc", "/usr/etc", "/usr/local/etc")
# Containers keep applications and their data here, and machine-wide variables often hold a proxy's password.
_NOT_SYSTEM = ("/usr/src", "/usr/local/src", "/usr/local/var", "/etc/environment", "/etc/ssl/private", "/etc/ssh")
# Within each settings folder. Everyone can read these, though a mirror's password is often in them.
_PACKAGE_SETTINGS = (
    *("pip.conf", "pip.ini", "pip", "uv", "xdg/pip", "xdg/uv", "conda", "npmrc", "yarnrc", "gemrc", "apk/repositories"),
    *("apt/auth.conf", "apt/auth.conf.d", "apt/apt.conf", "apt/apt.conf.d", "apt/sources.list", "apt/sources.list.d"),
    *("yum.conf", "yum.repos.d", "dnf/dnf.conf", "zypp/repos.d"),
)
_NAMES_PACKAGE_SETTINGS = (
    "PIP_CONFIG_FILE",
    "UV_CONFIG_FILE",
    "NETRC",
    "NPM_CONFIG_GLOBALCONFIG",
    "NPM_CONFIG_USERCONFIG",
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
# A toolchain's root also holds logins and caches (~/.cargo/credentials.toml), so only these parts are read.
_TOOLCHAIN_PARTS = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "Frameworks", "Python"),
    *("version", "versions", "installs", "plugins", "pyenv.d", "rbenv.d", "shims"),  # Version managers.
    *("Cellar", "opt", "Library/Homebrew", "conda-meta", "fonts", "ssl/cacert.pem", "ssl/cert.pem"),
    *("etc/fonts", "etc/ca-certificates", "etc/openssl@3/cert.pem", "etc/ImageMagick-7"),
    *("pkg/tool", "pkg/include", "go.env", "conf/security", "release", "texmf-dist"),
)


@dataclass(frozen=True)
class System:
    read: tuple[Path, ...]
    secret: tuple[Path, ...]
    own: tuple[Path, ...]
    """The code that skillseam itself runs. A command that could change it would be outside on our next start."""


def program_folders(state: Path) -> list[Path]:
    named = dict.fromkeys(Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry))
    return [folder for folder in named if os.path.isdir(folder) and _may_show(folder, state) and _is_as_named(folder)]


def path_stamp() -> list[tuple[object, ...]]:
    """Differs whenever `program_folders` may, at the cost of one `stat` for each entry of PATH."""
    stamp: list[tuple[object, ...]] = []
    for entry in os.get_exec_path():
        with contextlib.suppress(OSError):
            status = os.stat(entry)
            stamp.append((entry, status.st_dev, status.st_ino, status.st_ctime_ns))
    return stamp


def bubblewrap() -> str:
    """Never from PATH, which may hold a project's folder that commands can write."""
    return shutil.which("bwrap", path="/usr/bin:/usr/local/bin:/run/current-system/sw/bin") or ""


def supervisor_packages() -> list[Path]:
    """The folders of our own package and of nono."""
    nono = find_spec("nono_py")
    return [Path(__file__).parents[1], *([Path(nono.origin).parent] if nono and nono.origin else [])]


def survey(state: Path) -> System:
    """Walks the settings folders and PATH, so call it once, and off the event loop."""
    base = [Path(name) for name in (_MACOS if sys.platform == "darwin" else _LINUX)]
    folders = program_folders(state)
    toolchains = [part for folder in folders for part in _toolchain(folder)]
    toolchains += _linked_programs(folders, [*base, *toolchains])
    toolchains += [Path(value) for name in _CERTIFICATES if os.path.isabs(value := os.environ.get(name, ""))]
    interpreter = [part for step in _steps(Path(sys.executable)) for part in (step, *_toolchain(step.parent))]
    shown = [path for path in dict.fromkeys(toolchains) if _may_show(path, state)]
    secret = [*map(Path, _NOT_SYSTEM), *(path for folder in _SETTINGS for path in _private_entries(folder))]
    secret += _package_settings()
    if any(_home().is_relative_to(folder) for folder in base):
        secret.append(_home())
    own = [Path(__file__).parents[1], *(Path(prefix) / "lib" for prefix in {sys.prefix, sys.base_prefix})]
    own += [Path(sys.prefix) / "bin", Path(sys.prefix) / "pyvenv.cfg"] if sys.prefix != sys.base_prefix else []
    return System((*base, *shown, *interpreter), tuple(secret), tuple(own))


def _package_settings() -> list[Path]:
    """Installs get what they need from these through us, so no command has to read them."""
    named = [Path(value) for name, value in os.environ.items() if name.upper() in _NAMES_PACKAGE_SETTINGS]
    shared = [folder for folder in os.environ.get("XDG_CONFIG_DIRS", "").split(os.pathsep) if os.path.isabs(folder)]
    usual = [Path(folder, name) for folder in (*_SETTINGS, *shared) for name in _PACKAGE_SETTINGS]
    return [*filter(os.path.isfile, named), *usual]


def _home() -> Path:
    return real_path(os.path.expanduser("~"))


def _may_show(path: Path, state: Path) -> bool:
    real = real_path(path)
    return not real.is_relative_to(state) and not _holds_everything(real)


def _holds_everything(folder: Path) -> bool:
    shared = (_home() / ".local" / "share", _home() / ".config", Path(tempfile.gettempdir()).resolve())
    return any(path.is_relative_to(folder) for path in shared)


def _is_as_named(folder: Path) -> bool:
    """A project's folders may be on PATH, and a command may have left links there. Those lead only to programs."""
    real = real_path(folder)
    return real.name in _PROGRAM_FOLDERS or real == Path(os.path.normpath(folder)) or real.is_relative_to("/usr")


def _toolchain(folder: Path) -> Iterator[Path]:
    if not _holds_everything(real_path(folder)):
        yield folder
    root, real_root = folder.parent, os.path.realpath(folder.parent)
    if folder.name not in _PROGRAM_FOLDERS:
        return
    if Path(real_root) == _home() / ".local":
        yield root / "lib"
    elif not _holds_everything(Path(real_root)):
        parts = (root / part for part in _TOOLCHAIN_PARTS if os.path.exists(root / part))
        yield from (part for part in parts if os.path.realpath(part).startswith(real_root + os.sep))


def _linked_programs(folders: Iterable[Path], known: Iterable[Path]) -> list[Path]:
    """The installations that links on PATH lead to, as pipx, npm and vendors' packages make them."""
    covered = tuple(f"{path}{os.sep}" for path in known)
    usual = ("/usr/bin", "/usr/local/bin", str(_home() / "bin"), str(_home() / ".local" / "bin"))
    found: list[Path] = []
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        for entry in _entries(folder):
            if not entry.is_symlink() or os.path.realpath(entry).startswith(covered):
                continue
            target = real_path(entry)
            if os.path.isfile(target) and os.access(target, os.X_OK):
                installation = _installation(target)
                found += [Path(entry.path), *installation] if installation or folder in usual else []
    return found


def _installation(program: Path) -> list[Path]:
    if "node_modules" in program.parts:
        return [Path(*program.parts[: program.parts.index("node_modules") + 1])]
    if program.parent.name in _PROGRAM_FOLDERS:
        folders = [step.parent for step in _steps(program.with_name("python"))]
        named = [folder for folder in folders if folder.name in _PROGRAM_FOLDERS and _is_as_named(folder)]
        return [part for folder in named for part in _toolchain(folder)]
    return [Path(*program.parts[:3])] if program.is_relative_to("/opt") else []


def _steps(path: Path) -> list[Path]:
    """A path, and each one that it links to in turn."""
    steps = [path]
    while os.path.islink(steps[-1]) and len(steps) < 40:
        steps.append(Path(os.path.normpath(steps[-1].parent / steps[-1].readlink())))
    return steps


def _private_entries(folder: str) -> Iterator[Path]:
    """What we can read there though not everyone can: password hashes, private keys and the like."""
    for entry in _entries(folder):
        try:
            mode = entry.stat(follow_symlinks=False).st_mode
        except OSError:
            continue
        needed = stat.S_IROTH | stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH
        if mode & needed != needed:
            if os.access(entry, os.R_OK) or os.access(entry, os.X_OK):
                yield Path(entry.path)
        elif stat.S_ISDIR(mode):
            yield from _private_entries(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
