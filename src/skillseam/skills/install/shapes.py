"""What searching, reviewing and installing give: the same for the command, the tools and the routes."""

from typing import Literal

from skillseam.protocol.capability import Need
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.permission import Permission
from skillseam.protocol.shape import Prose, Shape
from skillseam.skills.vetting.report import Vetting

Edits = Literal["keep", "replace"]
"""What happens to a file that both the user and an update have changed."""


class Hit(Shape):
    """A skill that is on offer. All its text is a stranger's."""

    name: str
    description: str = ""
    source: str
    skill: str | None = None
    """Which one, if the source holds several."""
    command: str
    registry: str = ""
    version: str = ""
    installs: int | None = None
    installed: bool = False


class Match(Shape):
    """A skill that is already here."""

    skill_key: str
    description: str
    why: Prose


class Found(Shape):
    skills: tuple[Match, ...] = ()
    hits: tuple[Hit, ...] = ()
    warnings: tuple[Prose, ...] = ()


class Installed(Shape):
    name: str
    """Of its folder."""
    source: str
    path: str = ""
    """Its folder within the source."""
    version: str = ""
    """A registry's version or a commit."""
    content_hash: str


class Changes(Shape):
    """From the installed version to the proposed one."""

    before: Installed
    new_needs: tuple[Need, ...] = ()
    new_permissions: tuple[Permission, ...] = ()
    ended_grants: tuple[Permission, ...] = ()
    """What any user has allowed the installed version, and will be asked for again."""
    dropped_needs: tuple[Need, ...] = ()
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """The user's own changes, which the update does not touch."""
    conflicts: tuple[str, ...] = ()
    changelog: tuple[str, ...] = ()
    diff: str = ""


class Proposal(Installed):
    description: str
    file_count: int
    size: int
    vetting: Vetting
    warnings: tuple[Prose, ...] = ()
    skill_key: str = ""
    """What it will be listed as, which is not its name if a nearer skill keeps that."""
    configured_grants: tuple[Permission, ...] = ()
    """What config.toml allows it without a question."""
    newcomer: bool = False
    """config.toml has grants for its name that were for another skill, and it will not get them."""
    changes: Changes | None = None
    """Set for an update."""


class Review(Shape):
    """What would be installed. It is staged, so agreeing to `id` installs these very bytes."""

    id: str = ""
    skills: tuple[Proposal, ...] = ()
    choices: tuple[Hit, ...] = ()
    """The source stands for several skills, and none was picked."""
    unchanged: tuple[str, ...] = ()
    failures: tuple[ErrorInfo, ...] = ()
    """Of an update or a lock file: the skills that could not be fetched. The others go on."""


class Outcome(Shape):
    installed: tuple[Installed, ...] = ()
    removed: tuple[str, ...] = ()
    backups: tuple[str, ...] = ()
    """Folders that hold the user's edited files which were replaced or removed."""
