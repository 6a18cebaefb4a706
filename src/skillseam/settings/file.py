"""Reads config.toml, however an editor has saved it."""

import tomllib
from pathlib import Path
from typing import Any

from skillseam.protocol.errors import SkillseamError
from skillseam.system.encoding import decode_text


def read_config_text(path: Path) -> str:
    try:
        text = decode_text(path.read_bytes())[0]
        return text.replace("\r\n", "\n").replace("\r", "\n")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as fault:
        message = f"{path} cannot be read: {fault.strerror}."
        raise SkillseamError("config", "config_invalid", message, "Make it a file that you can read.") from None


def read_config(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(read_config_text(path))
    except tomllib.TOMLDecodeError as fault:
        fix = "Correct that line, or move the file away."
        raise SkillseamError("config", "config_invalid", f"{path} is not valid TOML: {fault}.", fix) from None
    if "mcpServers" in saved:
        saved["mcp_servers"] = saved.pop("mcpServers")
    if "home" in saved:
        fix = "Remove that line, and set SKILLSEAM_HOME instead."
        raise SkillseamError("config", "config_invalid", f"{path} cannot move the home folder that holds it.", fix)
    return saved
