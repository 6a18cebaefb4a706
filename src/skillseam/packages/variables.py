"""The variables that every command starts from. Of the user's own, only the time zone and certificates pass."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillseam.packages.registries import certificate_bundle

_WINDOWS_ESSENTIALS = ("SYSTEMROOT", "COMSPEC", "PATHEXT") if os.name == "nt" else ()


def plain_variables(home: Path) -> dict[str, str]:
    return {name: os.environ[name] for name in ("TZ", *_WINDOWS_ESSENTIALS) if name in os.environ} | {
        "HOME": str(home),
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
        "MPLBACKEND": "Agg",
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        "UV_NO_SYSTEM_CONFIG": "1",  # The sandbox hides that file, and uv stops at one that it cannot read.
    }


def keep_path_in_login_shells(home: Path) -> None:
    """The system's profile resets PATH, and `python3` would then be another than the one with the skill's packages."""
    for name in (".profile", ".zprofile"):
        with suppress(FileExistsError), (home / name).open("x", encoding="utf-8") as profile:
            profile.write('PATH="${SKILL_LOGIN_PATH:-$PATH}"\n')


def proxy_variables(configured: Mapping[str, str]) -> dict[str, str]:
    """For an installer that runs with no sandbox, and so must find the user's proxy by itself."""
    from urllib.request import getproxies

    return {f"{scheme}_proxy": address for scheme, address in {**getproxies(), **configured}.items()}


def certificate_files() -> dict[str, Path]:
    """By variable. Each library looks for the authorities that the user trusts under a name of its own."""
    bundle, for_node = certificate_bundle(), Path(os.environ.get("NODE_EXTRA_CA_CERTS", ""))
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
    files = dict.fromkeys(names, bundle) if bundle else {}
    return files | ({"NODE_EXTRA_CA_CERTS": for_node.resolve()} if for_node.is_file() else {})
