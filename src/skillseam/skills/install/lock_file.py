"""`skills.lock`: for each installed skill, where it came from and exactly what it held."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import Shape
from skillseam.readers.limits import MAX_TEXT_BYTES, check_size
from skillseam.skills.install.shapes import Installed
from skillseam.system.encoding import decode_text

FORMAT = 1

FolderName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,99}$")]


class Locked(Shape):
    source: str
    path: str = ""
    version: str = ""
    content_hash: Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
    files: dict[str, str] = {}  # noqa: RUF012
    """As they were installed, which tells the user's edits from the author's."""
    newcomer: Annotated[bool, Field(exclude_if=lambda newcomer: not newcomer)] = False
    """`[grants]` had its name for another skill when it was installed, so those grants are not its own."""

    def named(self, name: str) -> Installed:
        return Installed(name=name, **self.model_dump(by_alias=False, exclude={"files", "newcomer"}))


class _LockFile(Shape):
    lock_version: int
    skills: dict[FolderName, Locked]


def read_lock(path: Path) -> dict[str, Locked]:
    fix = msg("Repair it, or restore it from a copy.")
    try:
        check_size(str(path), path.stat().st_size, MAX_TEXT_BYTES, fix)
        content = json.loads(decode_text(path.read_bytes())[0])
        version = content.get("lockVersion") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            message = msg("{path} is in a format that this release does not know.", path)
            raise SkillseamError("config", "store_too_new", message, msg("Upgrade skillseam."))
        return dict(_LockFile.model_validate(content).skills)
    except FileNotFoundError:
        return {}
    except OSError as fault:
        message = msg("{path} cannot be read: {strerror}.", path, reason_of(fault))
    except ValidationError as faults:
        first = faults.errors()[0]
        place = ".".join(map(str, first["loc"]))[:200] or msg("the top")
        message = msg("{path} is not a lock file of skills, at {place}: {first}.", path, place, first["msg"])
    except (ValueError, RecursionError) as fault:
        message = msg("{path} is not valid JSON: {fault}.", path, fault)
    raise SkillseamError("config", "lock_invalid", message, fix)


def lock_text(skills: dict[str, Locked]) -> str:
    """In order and without times, so that two machines with the same skills write the same file."""
    return _LockFile(lock_version=FORMAT, skills=dict(sorted(skills.items()))).model_dump_json(indent=2) + "\n"
