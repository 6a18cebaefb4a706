"""Programs from the signed archive of Debian or Ubuntu, unpacked beside the system and never into it."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillseam.packages import registries
from skillseam.packages.build import Build
from skillseam.packages.ecosystem import digest
from skillseam.packages.ecosystems.system import SystemEcosystem
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.inside.system import DebDialect, debian_is_here
from skillseam.packages.registries import Registry, hide_credentials
from skillseam.protocol.messages import msg

_PLACES = (
    "sourcelist",
    "sourceparts",
    "trusted",
    "trustedparts",
    "preferences",
    "preferencesparts",
    "netrc",
    "netrcparts",
)
# The user's hooks need root, and what would waive a signature is left out too.
_KEPT_SETTING = re.compile(
    r"(?i)(?:Acquire::(?!Allow|Languages|Compression|IndexTargets)\S+|APT::(?:Default-Release|Architectures?\S*)) "
)
_OUR_SETTINGS = """\
Dir::Etc::main "/dev/null";
Dir::Etc::parts "{empty}";
Dir::State::lists "{cache}/lists";
Dir::State::extended_states "{empty}/none";
Dir::Cache "{cache}";
Dir::Cache::archives "{cache}/archives";
Dir::Log "{empty}";
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::GzipIndexes "true";
APT::Install-Recommends "false";
APT::Cmd::Pattern-Only "true";
APT::Sandbox::User "root";
"""
# By variable, the folders of `root` that go on it, and what it must still name when it is set.
_SEARCHED = {
    "LD_LIBRARY_PATH": (("usr/lib/*-linux-*", "lib/*-linux-*", "usr/lib"), ()),
    "PERL5LIB": (("usr/share/perl5", "usr/lib/*-linux-*/perl5/*"), ()),
    "GI_TYPELIB_PATH": (("usr/lib/*-linux-*/girepository-1.0",), ()),
    "QT_PLUGIN_PATH": (("usr/lib/*-linux-*/qt?/plugins",), ()),
    "XDG_DATA_DIRS": (("usr/share",), ("/usr/local/share", "/usr/share")),
    "TEXMFCNF": (("etc/texmf/web2c", "usr/share/texlive/texmf-dist/web2c"), ()),
    "TEXMFHOME": (("../texmf",), ()),
    "FONTCONFIG_FILE": (("../fonts.conf",), ()),
}


class Deb(DebDialect, SystemEcosystem):
    need_kind = "deb_package"
    labels = msg("Debian package"), msg("Debian packages")
    needed = msg("{skill_key} needs {spec} from the system's archive")
    trusting = msg("If you trust it, add it to the system's apt sources, and retry.")
    worker, finisher = "deb_worker", "relocation"

    def is_available(self) -> bool:
        return debian_is_here()

    def registry(self, search_path: str, *, credentials: bool) -> Registry:
        places, settings = _apt_settings()
        lists = [places["Dir::Etc::sourcelist"], *sorted(places["Dir::Etc::sourceparts"].glob("*"))]
        text = "\n".join(read_text(path) or "" for path in lists if path.suffix in (".list", ".sources"))
        text = re.sub(r"(?m)^\s*#.*", "", text)
        addresses = list(dict.fromkeys(re.findall(r"\b(?:https?|file):/\S+", text)))
        keys = [Path(name) for name in re.findall(r"(?i)signed-by(?:=|: *)(/[^\s,\]]+)", text)]
        # Inside the sandbox the only way out is our proxy, which then goes through the user's.
        proxy = {
            scheme.lower(): to for scheme, to in re.findall(r'(?im)^Acquire::(https?)::Proxy "(http.*)";', settings)
        }
        options = [
            line for line in settings.splitlines() if _KEPT_SETTING.match(line) and "::proxy" not in line.lower()
        ]
        certificates = registries.certificate_bundle()
        return Registry(
            address=hide_credentials(addresses[0]) if addresses else str(lists[0]),
            variables={"APT_SOURCES": digest(text)},
            hosts=registries.hosts_of(addresses),
            read=registries.existing([*places.values(), *keys, *map(registries.local_folder, addresses), certificates]),
            options=[*options, *(f'{key} "{path}";' for key, path in places.items())],
            proxies=({"https": proxy["http"]} if "http" in proxy else {}) | proxy,
            sources=addresses,
        )

    def settings(self, build: Build, wanted: Sequence[Package]) -> Registry:
        registry, side = self.registry(build.search_path, credentials=True), build.side(trusted=True)
        (side / "empty").mkdir(exist_ok=True)
        ours = _OUR_SETTINGS.format(cache=build.shared_cache, empty=side / "empty")
        (side / "apt.conf").write_text("\n".join([*registry.options, ours]), encoding="utf-8")
        own = {"APT_CONFIG": str(side / "apt.conf"), "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
        return replace(registry, variables=registry.variables | own)

    def variables(self, build: Path, toolkit: Path) -> dict[str, str]:
        """For the whole command, so that a library or a font serves Python's packages too."""
        variables = {}
        for name, (patterns, usual) in _SEARCHED.items():
            if found := [os.path.normpath(path) for pattern in patterns for path in (build / "root").glob(pattern)]:
                variables[name] = os.pathsep.join([*found, *usual])
        return variables


def package_with(library: str) -> str:
    """Debian's policy names a package after its shared library. Empty for a file with no version."""
    if not (found := re.fullmatch(r"(.+)\.so\.(\d+)", library.lower().replace("_", "-"))):
        return ""
    if re.fullmatch(r"libg(?:lib|io|object|module|thread)-2\.0", found[1]):  # GLib's come in one.
        return "libglib2.0-0"
    return f"{found[1]}{'-' * found[1][-1].isdigit()}{found[2]}"


def _apt_settings() -> tuple[dict[str, Path], str]:
    """Where apt keeps its sources, its keys and the list of what is installed, and all of its settings."""

    def ask(*arguments: str) -> str:
        return subprocess.run(["/usr/bin/apt-config", *arguments], capture_output=True, text=True, check=False).stdout

    keys = [*(f"Dir::Etc::{place}" for place in _PLACES), "Dir::State::status"]
    said = ask("shell", *(word for number, key in enumerate(keys) for word in (f"V{number}", f"{key}/f")))
    paths = dict(re.findall(r"(?m)^V(\d+)='(.*)'$", said))
    return {key: Path(paths.get(str(number), os.devnull)) for number, key in enumerate(keys)}, ask("dump")
