"""Does for Debian's TeX Live, unpacked under `root`, what its install scripts would do as root."""

import os
import subprocess
from pathlib import Path

_DIST = "usr/share/texlive/texmf-dist"
_TREES = {
    "TEXMFROOT": "usr/share/texlive",
    "TEXMFDEBIAN": "usr/share/texmf",
    "TEXMFSYSVAR": "var/lib/texmf",
    "TEXMFSYSCONFIG": "etc/texmf",
}
# Each list of hyphenation patterns, with the file that starts it, and its last line.
_HYPHENATION = (
    ("language.dat", "language.us", ""),
    ("language.def", "language.us.def", "\\uselanguage{USenglish}"),
    ("language.dat.lua", "language.us.lua", "}"),
)
_SETTINGS = "etc/texmf/web2c", f"{_DIST}/web2c"


def set_up(root: Path, programs: Path) -> None:
    if not (root / _DIST / "web2c/texmf.cnf").exists():
        if (root / _DIST).is_dir():  # The machine has TeX, and these only add to it.
            (root.parent / "texmf").symlink_to(root / _DIST)
        return
    lists = root / "var/lib/tex-common"
    _write(root / _SETTINGS[0] / "texmf.cnf", "".join(f"{name} = {root / tree}\n" for name, tree in _TREES.items()))
    _write(root / _SETTINGS[1] / "fmtutil.cnf", _joined(lists, "fmtutil-cnf/*/*.cnf"))
    _write(root / _SETTINGS[1] / "updmap.cfg", _joined(lists, "fontmap-cfg/*/*.cfg"))
    for name, english, last in _HYPHENATION:
        path = root / _DIST / "tex/generic/config" / name
        _write(path, f"{_joined(path.parent, english)}{last}\n")
    for index in (root / _DIST / "ls-R", root / _TREES["TEXMFDEBIAN"] / "ls-R"):
        index.unlink(missing_ok=True)  # A link to the machine's.
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}:/usr/bin:/bin",
        "TEXMFCNF": ":".join(str(root / folder) for folder in _SETTINGS),
    }
    for step in (["mktexlsr"], ["updmap-sys", "--nohash"], ["fmtutil-sys", "--all", "--no-strict"], ["mktexlsr"]):
        done = subprocess.run(step, env=os.environ | variables, capture_output=True, errors="replace", check=False)
        if done.returncode:
            raise RuntimeError(f"{step[0]}: {done.stderr[-500:]}")


def _joined(folder: Path, pattern: str) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob(pattern)))


def _write(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8")
