"""A skill's files: how they are taken out of a source, hashed, and compared."""

import difflib
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.messages import msg
from skillseam.skills.discovery import GENERATED
from skillseam.skills.folder import MAX_FILES
from skillseam.skills.install.tree import Tree, is_finders, too_large, unsafe
from skillseam.system.atomic import sha256_of

MAX_LINK_HOPS = 8
MAX_DIFFED_BYTES = 200_000
MAX_DIFF_CHARACTERS = 40_000
_NOT_LITTER = {".git", ".hg", ".svn", "node_modules", ".venv", "venv", "site-packages"}

Files = Mapping[str, str]
"""By relative path, each file's SHA-256."""


def is_litter(name: str) -> bool:
    return (name in GENERATED and name not in _NOT_LITTER) or is_finders(name)


def files_of(folder: Path) -> dict[str, str]:
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_litter(name)]
        for path in (Path(parent, name) for name in (*folders, *names) if not is_litter(name)):
            if path.is_symlink():
                files[path.relative_to(folder).as_posix()] = f"link:{path.readlink()}"
            elif path.is_file():
                files[path.relative_to(folder).as_posix()] = sha256_of(path)
    return dict(sorted(files.items()))


def content_hash(files: Files) -> str:
    """The hash of what `sha256sum` would print for the files, in order. Times and modes play no part."""
    listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(files.items()))
    return f"sha256:{hashlib.sha256(os.fsencode(listing)).hexdigest()}"


def case_clash(files: Files) -> str | None:
    """A name that macOS and Windows would take for an earlier one."""
    first = {name.casefold(): name for name in reversed(list(files))}
    return next((name for name in files if first[name.casefold()] != name), None)


def differing(one: Files, other: Files) -> list[str]:
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))


def take_out(tree: Tree, folder: Path, into: Path) -> list[str]:
    """Copy one skill, with each link replaced by what it leads to. Gives the generated folders that are left out.

    Those are left out since loading and vetting skip them, so they would be code that nobody has seen.
    """
    entries = _entries(tree, folder)
    copy, left_out = Tree(into), []
    into.mkdir(parents=True)
    for count, (name, path) in enumerate(_resolved(entries, "", "", ()), 1):
        if count > MAX_FILES:
            raise too_large(msg("The skill holds more than {n:,} files.", MAX_FILES))
        if path.name in GENERATED:
            left_out += [name] if path.name in _NOT_LITTER - {".git"} else []
            continue
        # A local folder can change while it is read, and a file must not turn into a link or a pipe.
        flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        with os.fdopen(os.open(path, os.O_RDONLY | flags), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise unsafe(msg("{name!r} is neither a file nor a folder.", name[:200]))
            copy.add_file(name, file, status.st_size, status.st_mode)
    return left_out


@dataclass(frozen=True)
class _Link:
    target: str


def _entries(tree: Tree, folder: Path) -> dict[str, Path | _Link]:
    entries: dict[str, Path | _Link] = {}
    for parent, folders, names in os.walk(folder, onerror=_raise):
        for path in (Path(parent, name) for name in (*folders, *names) if not is_finders(name)):
            if path.is_symlink() and path.name not in GENERATED:
                entries[path.relative_to(folder).as_posix()] = _Link(str(path.readlink()))
            elif path.name in GENERATED or not path.is_dir():
                entries[path.relative_to(folder).as_posix()] = path
        folders[:] = [name for name in folders if name not in GENERATED and not is_finders(name)]
        if len(entries) > MAX_FILES:
            raise too_large(msg("The skill holds more than {n:,} files.", MAX_FILES))
    for path, target in tree.links.items():
        if path.is_relative_to(folder) and GENERATED.isdisjoint(path.relative_to(folder).parts):
            entries[path.relative_to(folder).as_posix()] = _Link(target)
    return entries


def _resolved(
    entries: Mapping[str, Path | _Link], start: str, shown_as: str, through: tuple[str, ...]
) -> Iterator[tuple[str, Path]]:
    """The files at or below `start`, under the names that they get."""
    below = [start] if start in entries else [name for name in entries if not start or name.startswith(f"{start}/")]
    if through and not below:
        raise unsafe(msg("The link {through!r} leads nowhere.", through[-1][:200]))
    for name in below:
        entry, new_name = entries[name], shown_as + name[len(start) :]
        if isinstance(entry, Path):
            yield new_name, entry
            continue
        target = os.path.normpath(Path(name).parent / entry.target).replace(os.sep, "/")
        if Path(target).anchor or target.partition("/")[0] == "..":
            raise unsafe(msg("The link {name!r} leaves the skill's folder.", name[:200]))
        if target == "." or name in through or len(through) >= MAX_LINK_HOPS:
            raise unsafe(msg("The link {name!r} leads back to itself.", name[:200]))
        yield from _resolved(entries, target, new_name, (*through, name))


def _raise(fault: OSError) -> None:
    raise fault


def own_changes(installed: Files, present: Files, proposed: Files) -> tuple[list[str], list[str]]:
    """The user's changes that an update leaves alone, and those to files that it changes too."""
    edited = [name for name in differing(installed, present) if present.get(name) != proposed.get(name)]
    folders = {parent.as_posix() for name in proposed for parent in Path(name).parents}

    def clashes(name: str) -> bool:
        in_the_way = name in folders or any(parent.as_posix() in proposed for parent in Path(name).parents)
        return in_the_way or installed.get(name) != proposed.get(name)

    return [name for name in edited if not clashes(name)], [name for name in edited if clashes(name)]


def carry_over(names: Sequence[str], old: Path, new: Path) -> None:
    """Make these paths in `new` what they are in `old`, also where they are absent."""
    for name in names:
        (new / name).unlink() if (new / name).is_file() else shutil.rmtree(new / name, ignore_errors=True)
    for name in names:
        # A name below one of the user's links is no file of this folder.
        inside = (old / name).parent.resolve() == (old.resolve() / name).parent
        if inside and ((old / name).is_symlink() or (old / name).is_file()):
            for parent in Path(name).parents:
                if (new / parent).is_file():
                    (new / parent).unlink()
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old / name, new / name, follow_symlinks=False)


def diff_of(names: Sequence[str], old: Path, new: Path) -> str:
    diff = ""
    for name in names:
        before, after = _lines(old / name), _lines(new / name)
        if before is None or after is None:
            diff += msg("{name} differs, and is not a short text.\n", name)
        else:
            diff += "".join(f"{line}\n" for line in difflib.unified_diff(before, after, name, name, lineterm=""))
        if len(diff) > MAX_DIFF_CHARACTERS:
            return f"{diff[:MAX_DIFF_CHARACTERS]}\n[Cut here.]\n"
    return diff


def _lines(path: Path) -> list[str] | None:
    if path.is_symlink() or not path.is_file():
        return []
    try:
        return path.read_text(encoding="utf-8").splitlines() if path.stat().st_size <= MAX_DIFFED_BYTES else None
    except UnicodeDecodeError:
        return None
