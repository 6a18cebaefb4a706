"""The folders that a command may touch, and those worth asking for when it was refused."""

# The os.path tests never raise, whatever a command has printed.
# ruff: noqa: PTH110, PTH112

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skillseam.net.permissions import lists_host
from skillseam.packages.manager import Environment
from skillseam.protocol.capability import Capability
from skillseam.protocol.permission import Permission, PermissionKind
from skillseam.sandbox.layout import SHORT_PLACES
from skillseam.sandbox.protocol import Access, SandboxReport
from skillseam.seams.context import CallContext
from skillseam.seams.workspace import git_settings, granted_folders, real_path, skill_folders_within

PYTHON_STARTUP = Path(__file__).resolve().with_name("startup")
MAX_OFFERED_FOLDERS = 3
_REFUSAL = re.compile(r"permission denied|not permitted|read-only file|no such file|EACCES|EPERM|EROFS|ENOENT", re.I)
_PATH = re.compile(r"""['"‘`](/[^'"’`\n]+)['"’`]|(?<=: )(/[^:'"\n]+)(?=: )|(?<![\w.:/])(/[^\s:'",)]+)""")
_SYSTEM = ("/proc", "/sys", "/dev", "/run", "/etc", "/usr", "/bin", "/sbin", "/lib", "/System", "/private/etc")
_TOO_WIDE = ("/tmp", "/var", "/var/tmp", "/private", "/private/tmp", "/home", "/Users")


def access_for(
    context: CallContext,
    environment: Environment,
    repositories: Sequence[Path],
    state: Path,
    own: Sequence[Path] = (),
    unkept: Sequence[Path] = (),
) -> Access:
    """`own` are folders of our state that the skill may write, beside its home. `unkept` have no copy for undo."""
    workspace, skill, grants = context.workspace, context.skill, context.grants
    root = workspace.root.resolve()
    code = [Path(skill.path)] if skill and skill.path else []
    read = [*code, *environment.read, PYTHON_STARTUP, workspace.outputs, *granted_folders(context, "folder")]
    write = [root, environment.home, *own, *granted_folders(context, "folder_write")]
    if workspace.read_only:
        read, write, repositories = [*read, *write], [environment.home], ()
    protected = [folder for writable in write for folder in skill_folders_within(context, writable)]
    protected += [path for git in repositories for path in git_settings(git, root)]
    protected += unkept
    return Access(
        read=[path for path in read if path.exists()],
        write=[path for path in write if path.exists()],
        protected=sorted(set(protected)),
        hidden=[path for path in (state, workspace.private) if path.exists()],
        tmp=workspace.tmp,
        hosts=grants.targets(skill, "network"),
    )


def fixed_grants(context: CallContext, variables: Iterable[str]) -> list[Permission]:
    """Those that a command takes with it as it starts."""
    kinds: tuple[PermissionKind, ...] = ("folder", "folder_write", "env")
    held = (Permission(kind=kind, target=one) for kind in kinds for one in context.grants.targets(context.skill, kind))
    return [permission for permission in held if permission.kind != "env" or permission.target in variables]


def is_allowed(context: CallContext, permission: Permission) -> bool:
    """A granted folder covers those below it, and leave to change it covers reading it."""
    if permission.kind not in ("folder", "folder_write"):
        return context.grants.allows(context.skill, permission)
    folders = granted_folders(context, permission.kind, "folder_write")
    return any(map(Path(permission.target).is_relative_to, folders))


def is_listed(skill: Capability | None, permission: Permission, state: Path) -> bool:
    """The skill names this host or folder, so `--yes` may grant it."""
    if permission.kind != "network":
        return permission.kind == "folder" and Path(permission.target) in listed_folders(skill, state)
    return lists_host(skill, permission.target)


def protects_paths(report: SandboxReport) -> bool:
    return report.enforced and all(weakness.code != "protected_paths_writable" for weakness in report.weaknesses)


def link_granted_folders(context: CallContext, home: Path) -> None:
    """A program looks for its login under $HOME, which is the skill's own, so granted folders appear there."""
    granted = granted_folders(context, "folder", "folder_write")
    # A grant names the real folder, and the skill may know it by a link, as with dotfiles kept elsewhere.
    for folder in [*granted, *(named for named in _named_folders(context.skill) if real_path(named) in granted)]:
        users = next((path for path in (Path.home(), real_path(Path.home())) if path in folder.parents), None)
        link = home.resolve() / folder.relative_to(users) if users else None
        # The skill writes its own home, and may have put a link where a parent folder should be.
        if link and real_path(link.parent) == link.parent:
            with suppress(OSError):
                link.parent.mkdir(parents=True, exist_ok=True)
                if link.is_dir() and not link.is_symlink():
                    link.rmdir()
                link.symlink_to(real_path(folder))


def listed_folders(skill: Capability | None, state: Path, *, declared_only: bool = False) -> list[Path]:
    """The real outside folders that a skill names, that exist, and that may be granted."""
    folders = map(real_path, _named_folders(skill, declared_only))
    return [folder for folder in folders if os.path.exists(folder) and may_offer(folder, state)]


def _named_folders(skill: Capability | None, declared_only: bool = False) -> list[Path]:
    needs = skill.needs_of("folder") if skill else []
    names = [need.name for need in needs if not declared_only or (need.declared and not need.optional)]
    names = [re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(Path.home()), name) for name in names]
    return [Path(os.path.normpath(name)) for name in names if Path(name).is_absolute()]


def refused_folders(context: CallContext, output: str, home: Path, state: Path) -> list[Permission]:
    """What a failed command's own messages say that it could not reach, where a grant would help."""
    return folders_to_ask_for(context, _refused_paths(output, home), state)


def folders_to_ask_for(context: CallContext, refusals: Iterable[tuple[Path, str]], state: Path) -> list[Permission]:
    """A refusal is a real path, and the message that was printed of it, if any."""
    workspace = context.workspace
    listed = listed_folders(context.skill, state)
    readable = granted_folders(context, "folder")
    skills = [Path(skill.path) for skill in (*context.skills, context.skill) if skill and skill.path]
    settled = [*map(real_path, (workspace.root, workspace.private, *skills, *granted_folders(context, "folder_write")))]
    wanted: dict[Permission, None] = {}
    for path, message in refusals:
        exists = os.path.exists(path)
        folder = next((folder for folder in listed if path.is_relative_to(folder)), None)
        missing = re.search("no such file|ENOENT", message, re.I)
        if any(map(path.is_relative_to, settled)) or (missing and not exists):
            continue
        if folder is None:
            options = (path,) if os.path.isdir(path) else (path.parent, path)
            folder = next((p for p in options if os.access(p, os.R_OK) and may_offer(p, state)), None)
        if folder:
            writes = not exists or any(map(path.is_relative_to, readable)) or "read-only" in message.lower()
            if writes and workspace.read_only:
                continue
            wanted[Permission(kind="folder_write" if writes else "folder", target=str(folder))] = None
    return list(wanted)[:MAX_OFFERED_FOLDERS]


def _refused_paths(output: str, home: Path) -> Iterator[tuple[Path, str]]:
    for message in filter(_REFUSAL.search, output.splitlines()):
        for found in _PATH.finditer(message):
            # A message starts with the name of the program that complains.
            if found.start():
                path = Path(os.path.normpath(found[found.lastindex or 0]))
                yield real_path(Path.home() / path.relative_to(home) if path.is_relative_to(home) else path), message


def may_offer(folder: Path, state: Path) -> bool:
    real = real_path(folder)
    if str(real).startswith(SHORT_PLACES) or any(
        real_path(whole).is_relative_to(real) for whole in (Path.home(), state, *_TOO_WIDE)
    ):
        return False
    return not any(real.is_relative_to(real_path(closed)) for closed in (state, *_SYSTEM))
