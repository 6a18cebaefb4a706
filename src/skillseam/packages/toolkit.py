"""What every skill's commands share, read-only: a bare Python, the installers' stand-ins and two start-up hooks."""

import hashlib
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import packaging

from skillseam.packages import inside
from skillseam.packages.inside.layout import modules_folder
from skillseam.packages.inside.steps import PYTHON_INSTALLERS

BASE_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
PYTHON_FOLDERS = tuple(dict.fromkeys([Path(sys.base_prefix), Path(sys.base_prefix).resolve(), BASE_PYTHON]))
PYTHON_PROGRAMS = ("python", "python3", f"python3.{sys.version_info.minor}")
SITE_VARIABLE = "SKILL_SITE_PACKAGES"
_LINKED = {"inside": Path(inside.__file__).parent.resolve(), "packaging": Path(packaging.__file__).parent.resolve()}

_SHIM = """\
import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "library"))
from inside.shim import main
sys.exit(main(*sys.argv[1:]))
"""

# A virtual environment that a command makes for itself sees the skill's packages too, since it can install none.
# The skill's folder comes last, for `python -m scripts.NAME`.
_PYTHON_STARTUP = f"""\
import os, site, sys
if sys.implementation.cache_tag == {sys.implementation.cache_tag!r}:
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "stand-ins"))
    packages = os.environ.get({SITE_VARIABLE!r})
    if packages and packages not in sys.path:
        site.addsitedir(packages)
if os.environ.get("SKILL_DIR"):
    sys.path.append(os.environ["SKILL_DIR"])
"""

_PIP_MODULE = """\
import os, subprocess, sys
def main(args=None):
    shim = os.path.join(__file__.rpartition("startup")[0], "bin", "pip")
    return subprocess.call([shim, *(sys.argv[1:] if args is None else args)])
"""

# NODE_PATH serves `require` alone. This gives `import` the same second place to look.
_NODE_RESOLVER = """\
const { pathToFileURL } = require("node:url");
const parentURL = pathToFileURL(require("node:path").join(process.env.NODE_PATH || "", "..", "package.json")).href;
exports.resolve = (specifier, context, next) => {
  const original = { ...context };
  const retry = (fault) => {
    if (fault.code !== "ERR_MODULE_NOT_FOUND" || /^([./#]|\\w+:)/.test(specifier)) throw fault;
    return next(specifier, { ...original, parentURL });
  };
  try {
    const found = next(specifier, context);
    return found instanceof Promise ? found.catch(retry) : found;
  } catch (fault) {
    return retry(fault);
  }
};
"""
_NODE_STARTUP = """\
const modules = require("node:module");
if (modules.registerHooks) modules.registerHooks(require("./resolver.cjs"));
else if (modules.register && require("node:worker_threads").isMainThread) {
  modules.register("./resolver.mjs", require("node:url").pathToFileURL(__filename));
}
"""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def uv_program() -> Path:
    import uv

    return Path(uv.find_uv_bin()).resolve()


def make_virtual_environment(folder: Path) -> None:
    import venv

    venv.create(folder, symlinks=sys.platform != "win32")
    # Only one sitecustomize is ever loaded, and a command may bring its own.
    hook = 'import sys; exec("try: import skill_startup\\nexcept ImportError: pass")\n'
    (modules_folder(folder, "pypi") / "skill_startup.pth").write_text(hook, encoding="utf-8")


class Toolkit:
    def __init__(self, root: Path, node_installers: Sequence[str]) -> None:
        """Only the Node installers that the system has get a stand-in, so that `command -v yarn` stays true."""
        self._uv = uv_program()
        self._installers = (*PYTHON_INSTALLERS, *node_installers)
        content = (_SHIM, _PYTHON_STARTUP, _PIP_MODULE, _NODE_RESOLVER, _NODE_STARTUP, _LINKED)
        self.folder = root / f"toolkit-{digest(root, BASE_PYTHON, self._uv, self._installers, content)}"
        self.bare_python = self.folder / "python"
        self.programs = self.folder / "bin"
        self.python_startup = self.folder / "startup"
        self.node_startup = self.folder / "node" / "startup.cjs"

    @property
    def readable(self) -> list[Path]:
        return [self.folder, self._uv, *_LINKED.values(), *PYTHON_FOLDERS]

    def stands_in_for(self, program: str) -> bool:
        return program in self._installers

    def ensure(self) -> None:
        if self.folder.is_dir():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.folder.parent))
        try:
            self._write(draft)
            draft.rename(self.folder)
        except OSError:
            # Another process may have been quicker.
            shutil.rmtree(draft, ignore_errors=True)
            if not self.folder.is_dir():
                raise

    def _write(self, draft: Path) -> None:
        make_virtual_environment(draft / "python")
        shim = shlex.join(map(str, [BASE_PYTHON, "-ISB", self.folder / "shim.py", self._uv]))
        files = {f"bin/{name}": f'#!/bin/sh\nexec {shim} {name} "$@"\n' for name in self._installers} | {
            "shim.py": _SHIM,
            "startup/skill_startup.py": _PYTHON_STARTUP,
            "startup/sitecustomize.py": "import skill_startup\n",
            "startup/stand-ins/pip/__init__.py": _PIP_MODULE,
            "startup/stand-ins/pip/__main__.py": "from pip import main\nraise SystemExit(main())\n",
            "startup/stand-ins/pip/_internal/cli/main.py": "from pip import main\n",
            "node/startup.cjs": _NODE_STARTUP,
            "node/resolver.cjs": _NODE_RESOLVER,
            "node/resolver.mjs": 'export { resolve } from "./resolver.cjs";\n',
        }
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")
            (draft / name).chmod(0o755 if name.startswith("bin/") else 0o644)
        if sys.platform != "win32":
            (draft / "library").mkdir()
            for name, target in _LINKED.items():
                (draft / "library" / name).symlink_to(target)
