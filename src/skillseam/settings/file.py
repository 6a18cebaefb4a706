"""Reads config.toml, however an editor has saved it."""

import tomllib
from pathlib import Path
from typing import Any

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.system.encoding import decode_text


def read_config_text(path: Path) -> str:
    try:
        text = decode_text(path.read_bytes())[0]
        return text.replace("\r\n", "\n").replace("\r", "\n")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as fault:
        message = msg("{path} cannot be read: {strerror}.", path, reason_of(fault))
        raise SkillseamError("config", "config_invalid", message, msg("Make it a file that you can read.")) from None


def read_config(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(read_config_text(path))
    except tomllib.TOMLDecodeError as fault:
        fix = msg("Correct that line, or move the file away.")
        message = msg("{path} is not valid TOML: {fault}.", path, fault)
        raise SkillseamError("config", "config_invalid", message, fix) from None
    if "mcpServers" in saved:
        saved["mcp_servers"] = saved.pop("mcpServers")
    if "home" in saved:
        fix = msg("Remove that line, and set SKILLSEAM_HOME instead.")
        message = msg("{path} cannot move the home folder that holds it.", path)
        raise SkillseamError("config", "config_invalid", message, fix)
    return saved
