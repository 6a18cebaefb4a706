"""The one place where a skill's files become text."""

import os
import re
import stat
from pathlib import Path

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.system.encoding import decode_text

MAX_TEXT_BYTES = 1024 * 1024


def read_text(path: Path) -> str:
    try:
        # Without blocking, or a named pipe called SKILL.md would hang every turn.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:  # noqa: PTH123
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                message = msg("{path} is not a regular file.", path)
                raise SkillseamError("skill", "skill_unreadable", message, msg("Replace it."))
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as fault:
        fix = msg("Mend the link, or remove it.") if path.is_symlink() else msg("Make it a file that you can read.")
        message = msg("{path} cannot be read: {strerror}.", path, reason_of(fault))
        raise SkillseamError("skill", "skill_unreadable", message, fix) from None
    if len(data) > MAX_TEXT_BYTES:
        message = msg("{path} is larger than the limit of {bytes} MB.", path, MAX_TEXT_BYTES // 2**20)
        raise SkillseamError("skill", "skill_too_large", message, msg("Move the long parts to files in references/."))
    text = decode_text(data)[0].rstrip("\0\x1a").lstrip("\ufeff\u200b\u2060")
    if "\0" in text:
        message = msg("{path} is not a text file.", path)
        raise SkillseamError("skill", "skill_unreadable", message, msg("Save it as UTF-8 text."))
    return re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text
