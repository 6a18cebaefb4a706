"""Makes Debian's packages, unpacked under `root`, work from there. It takes no mount, so it holds in every sandbox.

A path leads into `root` where that has the file and the machine does not, and else to the machine's own.
"""

# pathlib would follow the links that are still to be mended.
# ruff: noqa: PTH110, PTH112, PTH114, PTH115, PTH118, PTH120, PTH211

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

from . import tex

_PROGRAM_FOLDERS = ("usr/bin", "bin", "usr/games", "usr/sbin", "sbin")
_NEVER_READ = ("usr/share/doc", "usr/share/man", "usr/share/info", "usr/share/lintian")
_ALTERNATIVE = re.compile(r"--(?:install|slave)\s+(/\S+)\s+\S+\s+(/\S+)")
# Settings that a package's install script would copy into place.
_COPIED = {"usr/lib/libreoffice/share/.registry": "etc/libreoffice/registry"}
_PATH = re.compile(rb"(?:(?<![\w./}$)-])|(?<=file://)|(?<=:-))/(?:usr|etc|var|opt)/(?:[\w.+/-]|\$\w|\$\{\w+\})+")
_VARIABLE = re.compile(rb"\$\{?(\w+)\}?")
_ASSIGNED = re.compile(rb"""(?m)^(\w+)=["']?([\w.+-]+)["']?$""")
_DATA_FOLDER = re.compile(rb"/usr/share/(?=([\w.+-]+))")
_LIBRARY_FOLDER = re.compile(rb"/usr/lib/[\w.+/-]+")
# As long as `/usr/share/`, so it can stand for that in a compiled program. Each launcher opens this descriptor.
_DATA_BY_DESCRIPTOR = b"/dev/fd/9//"
_LAUNCHER = """\
#!/bin/sh
LD_LIBRARY_PATH={libraries}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}} exec {program} "$@" 9<{root}/usr/share
"""
_LARGEST_SETTINGS = 1_000_000
_FONTS = """<?xml version="1.0"?>
<fontconfig>
<include ignore_missing="yes">/etc/fonts/fonts.conf</include>
<include ignore_missing="yes">{root}/etc/fonts/conf.avail</include>
<dir>{root}/usr/share/fonts</dir>
<cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>
"""


def finish(scripts: str, *_: str) -> None:
    """`scripts` is empty where no package's code may run."""
    root = str(Path("root").absolute())
    Path(root).mkdir(exist_ok=True)
    for name in _NEVER_READ:
        shutil.rmtree(f"{root}/{name}", ignore_errors=True)
    _do_what_install_scripts_would(root)
    for path in filter(os.path.islink, list(_files(root))):
        _mend_link(root, path)
    # Found through a link, a library would look for its neighbours beside the link.
    linked = (os.path.realpath(path) for path in Path(root).glob("usr/lib/*/lib*.so*") if path.is_symlink())
    libraries = {os.path.dirname(path) for path in linked if path.startswith(root)}
    for path in _files(root):
        if not os.path.islink(path):
            libraries |= _mend_paths(root, Path(path))
    if os.path.isdir(f"{root}/usr/share/fonts"):
        Path("fonts.conf").write_text(_FONTS.format(root=escape(root)), encoding="utf-8")
    _write_launchers(root, sorted(libraries, key=lambda folder: ("-linux-" in Path(folder).name, folder)))
    if scripts:
        tex.set_up(Path(root), Path("programs").absolute())


def _write_launchers(root: str, libraries: list[str]) -> None:
    Path("programs").mkdir()
    Path(root, "usr/share").mkdir(parents=True, exist_ok=True)
    for program in (path for folder in reversed(_PROGRAM_FOLDERS) for path in Path(root, folder).glob("*")):
        values = {"program": str(program), "root": root, "libraries": ":".join(libraries or [f"{root}/usr/lib"])}
        quoted = {name: shlex.quote(value) for name, value in values.items()}
        Path("programs", program.name).write_text(_LAUNCHER.format(**quoted))
        Path("programs", program.name).chmod(0o755)


def _files(root: str) -> Iterator[str]:
    for folder, below, names in os.walk(root):
        yield from (path for name in (*below, *names) if os.path.islink(path := f"{folder}/{name}") or name in names)


def _do_what_install_scripts_would(root: str) -> None:
    """They need root, so they are read and not run."""
    for source, target in _COPIED.items():
        if os.path.isdir(f"{root}/{source}"):
            shutil.copytree(f"{root}/{source}", f"{root}/{target}", dirs_exist_ok=True)
    for script in sorted(Path("control").glob("*/postinst")):
        for link, target in _ALTERNATIVE.findall(script.read_text(errors="replace").replace("\\\n", " ")):
            if os.path.lexists(root + target) and not os.path.lexists(root + link) and not os.path.exists(link):
                Path(root + link).parent.mkdir(parents=True, exist_ok=True)
                os.symlink(target, root + link)
    shutil.rmtree("control", ignore_errors=True)


def _mend_link(root: str, link: str) -> None:
    meant = os.path.normpath(os.path.join(os.path.dirname(link.removeprefix(root)), written := os.readlink(link)))
    is_ours = os.path.lexists(root + meant)
    if written.startswith("/") == is_ours:
        Path(link).unlink()
        os.symlink(os.path.relpath(root + meant, os.path.dirname(link)) if is_ours else meant, link)


def _mend_paths(root: str, path: Path) -> set[str]:
    """Gives the folders of private libraries that a compiled file names."""

    def is_ours(name: bytes) -> bool:
        return os.path.lexists(os.fsencode(root) + name) and not os.path.exists(name)

    def moved(found: re.Match[bytes]) -> bytes:
        known = dict(_ASSIGNED.findall(found.string)) if b"$" in found[0] else {}
        if not is_ours(_VARIABLE.sub(lambda variable: known.get(variable[1], b""), found[0])):
            return found[0]
        if found.string.endswith(b"file://", 0, found.start()):
            return quote(root).encode() + found[0]
        # A script may leave the path unquoted.
        return (os.fsencode(root) if shlex.quote(root) == root else _DATA_BY_DESCRIPTOR + b"../..") + found[0]

    with path.open("rb") as file:
        start = file.read(4)
    is_settings = path.is_relative_to(f"{root}/etc") or path.name.endswith(("rc", ".conf", ".cfg", ".ini"))
    named = []
    if start == b"\x7fELF":
        content = path.read_bytes()
        mended = _DATA_FOLDER.sub(lambda one: _DATA_BY_DESCRIPTOR if is_ours(one[0] + one[1]) else one[0], content)
        # An X server starts its keyboard compiler from this folder, or with none, from PATH.
        if b"xkbcomp" in mended and is_ours(b"/usr/bin/xkbcomp"):
            mended = mended.replace(b"\0/usr/bin\0", bytes(10))
        named = [Path(root + name.decode()) for name in set(_LIBRARY_FOLDER.findall(content)) if is_ours(name)]
    elif (start.startswith(b"#!") or is_settings) and path.stat().st_size < _LARGEST_SETTINGS:
        content = path.read_bytes()
        mended = content if b"\0" in content else _PATH.sub(moved, content)
    else:
        return set()
    if mended != content:
        path.chmod(path.stat().st_mode | 0o200)
        path.write_bytes(mended)
    return {str(folder) for folder in named if any(folder.glob("lib*.so*"))}
