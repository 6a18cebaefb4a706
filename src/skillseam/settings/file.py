"""Reads config.toml, however an editor has saved it."""

import tomllib
from pathlib import Path
from typing import Any

from skillseam.protocol.errors import SkillseamError


def read_config_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        # Windows editors add a byte order mark, or save UTF-16.
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return text.replace("\r\n", "\n").replace("\r", "\n")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise SkillseamError("config", "config_invalid", f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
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
