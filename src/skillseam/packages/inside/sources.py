"""The indexes and registries that a step names. A package there is not the usual registry's package of that name."""

import re
from collections.abc import Mapping, Sequence

from .packages import Ecosystem

PYTHON_SOURCE_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--index", "--default-index", "-f", "--find-links")
_PUBLIC = re.compile(
    r"https?://(?:pypi\.org|pypi\.python\.org|registry\.(?:npmjs\.(?:org|com)|yarnpkg\.com|npmmirror\.com)"
    r"|(?:pypi\.|mirrors\.)+(?:tuna\.tsinghua\.edu\.cn|aliyun\.com|ustc\.edu\.cn))(?:/|$)",
    re.IGNORECASE,
)
_VARIABLES = {
    "pypi": re.compile(r"(?:PIP|UV)_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS)|UV_(?:DEFAULT_)?INDEX"),
    "npm": re.compile(r"(?i)(?:npm_config|yarn|bun_config)_registry"),
}


def is_public(source: str) -> bool:
    """The public registry or a well-known mirror of it, where a name means what it means everywhere."""
    return bool(_PUBLIC.match(source))


def in_variables(ecosystem: Ecosystem, variables: Mapping[str, str]) -> list[str]:
    names = filter(_VARIABLES[ecosystem].fullmatch, variables)
    return [source for name in names for source in variables[name].split()]


def in_npm_settings(settings: str, specs: Sequence[str]) -> list[str]:
    """From lines such as an .npmrc holds. A scope's registry counts only for that scope's packages."""
    found = re.findall(r"""(?m)^[ \t]*(?:(@[\w.-]+):)?registry[ \t]*=[ \t]*["']?([^\s"']+)""", settings)
    return [source for scope, source in found if not scope or any(spec.startswith(f"{scope}/") for spec in specs)]


def address_of(source: str) -> str:
    """Without uv's `name=` before it, a login in it, or a slash after it."""
    return re.sub(r"^[\w.-]+=|(?<=://)[^/\s]+@", "", source).rstrip("/")
