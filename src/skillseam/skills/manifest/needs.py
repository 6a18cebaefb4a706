"""The needs that a manifest states."""

import re
from typing import Any

from skillseam.net.hosts import is_special_grant
from skillseam.packages.ecosystems import by_need_kind
from skillseam.protocol.capability import Need, NeedKind
from skillseam.protocol.messages import msg
from skillseam.skills.infer.names import FILE_SUFFIXES, PROGRAM, VARIABLE, platform_name
from skillseam.skills.manifest.values import ManifestError, boolean, items, mapping, text

_FORMS: dict[NeedKind, tuple[re.Pattern[str], str]] = {
    "env": (VARIABLE, msg("a variable's name")),
    "program": (PROGRAM, msg("a program's name")),
    "script": (re.compile(r"(?![/~])(?!(.*/)?\.\.(/|$)).+"), msg("a path inside the skill's folder")),
    "host": (re.compile(r"((\*\.[\w-]+\.)?[\w-]+(\.[\w-]+)*)(:\d{1,5})?"), msg("a host such as api.example.com")),
    "folder": (re.compile(r"~?/.+"), msg("a folder that starts with / or ~/")),
    "browser": (re.compile("browser"), "the browser"),
}


def need_kinds() -> dict[str, NeedKind]:
    """By their keys under `needs`."""
    packages = {kind.replace("_package", "Packages"): kind for kind in by_need_kind()}
    others = {"scripts": "script", "hosts": "host", "folders": "folder", "browser": "browser", "os": "os"}
    return {"env": "env", "programs": "program"} | packages | others


def read_need(kind: NeedKind, item: Any) -> Need:
    if kind == "os":
        platforms = [platform_name(name) for written in item for name in items(text(written))]
        if not platforms or not all(platforms):
            raise ManifestError(msg("use linux, macos or windows"))
        return Need(kind=kind, name=platforms[0], alternatives=tuple(platforms[1:]), declared=True)
    keys = ("name", "optional", "alternatives", "install")
    details = mapping(item, keys) if isinstance(item, dict) else {"name": item}
    written = text(details.get("name"))
    name = _name(kind, written)
    return Need(
        kind=kind,
        name=name,
        alternatives=tuple(_name(kind, text(other)) for other in items(details.get("alternatives", []))),
        declared=True,
        optional=boolean(details.get("optional", "false")),
        spec=written if kind.endswith("_package") else text(details["install"]) if "install" in details else "",
    )


def _name(kind: NeedKind, written: str) -> str:
    if ecosystem := by_need_kind().get(kind):
        if written.endswith(FILE_SUFFIXES) or not (package := ecosystem.parse(written)):
            message = msg("{written!r} is not a package from the registry, with or without a version", written)
            raise ManifestError(message)
        return package.name
    pattern, form = _FORMS[kind]
    if not pattern.fullmatch(written):
        raise ManifestError(msg("{written!r} is not {form}", written, form))
    if kind == "host" and is_special_grant(written):  # Or `--yes` would open a cloud's metadata service.
        message = msg("{written!r} is a link-local or reserved address, which only the user can grant", written)
        raise ManifestError(message)
    return written.lower() if kind == "host" else written.removeprefix("./")
