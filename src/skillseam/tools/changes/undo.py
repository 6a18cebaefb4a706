"""Put back what one turn changed in a bound workspace."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.shape import Prose, Shape
from skillseam.protocol.text import well_formed
from skillseam.seams.context import Workspace
from skillseam.seams.workspace import real_path
from skillseam.tools.changes.journal import (
    KEPT_TURNS,
    Change,
    Journal,
    Version,
    open_journal,
    put_back,
    same,
    version_at,
)
from skillseam.tools.changes.lock import try_lock
from skillseam.tools.changes.scan import stamp_at

_CHANGED_SINCE = msg("it was changed since; force the undo to put it back anyway")
_NO_COPY = msg("it was too large to keep a copy of")


class UndoReport(Shape):
    turn: int
    restored: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    skipped: dict[str, Prose] = {}  # noqa: RUF012
    """By path, why it was left as it is."""
    changed_since: tuple[str, ...] = ()
    """Those of `skipped` that `force` would undo."""
    set_aside: str | None = None
    """The folder that holds the files that were removed or replaced."""

    def __str__(self) -> str:
        lines = [msg("Restored {name}", name) for name in self.restored]
        lines += [msg("Removed {name}", name) for name in self.removed]
        lines += [msg("Left {name}: {why}.", name, why) for name, why in self.skipped.items()]
        if self.set_aside:
            lines.append(msg("What was removed or replaced is in {set_aside}", self.set_aside))
        return joined("\n", lines) or msg("Everything was as before already.")


def undo_turn(workspace: Workspace, turn: int | None = None, *, force: bool = False) -> UndoReport:
    """Undo a turn, by default the latest with changes. `force` also undoes files that were changed since."""
    if not workspace.bound:
        message = msg("Only changes to a folder bound with --workspace can be undone.")
        raise SkillseamError("conversation", "nothing_to_undo", message, msg("Attach the file again to start afresh."))
    if not workspace.root.is_dir():
        message = msg("The workspace {root} is gone.", workspace.root)
        raise SkillseamError("conversation", "file_missing", message, msg("Put the folder back."))
    if (unlock := try_lock(workspace)) is None:
        message = msg("A command is running in this workspace.")
        raise SkillseamError("conversation", "conversation_conflict", message, msg("Wait for it to end, or cancel it."))
    try:
        with open_journal(workspace) as journal:
            return _Undo(workspace, journal, _chosen(turn, journal.turns()), force).run()
    finally:
        unlock()


def _chosen(turn: int | None, turns: list[int]) -> int:
    if not turns:
        fix = msg("Changes are kept for the last {kept_turns} turns that made any.", KEPT_TURNS)
        raise SkillseamError("conversation", "nothing_to_undo", msg("There are no changes to undo."), fix)
    if turn is not None and turn not in turns:
        fix = msg("Choose one of: {turns}.", ", ".join(map(str, turns)))
        raise SkillseamError("conversation", "nothing_to_undo", msg("Turn {turn} has no changes to undo.", turn), fix)
    return turns[0] if turn is None else turn


def _identity(version: Version) -> tuple[int, int, int]:
    return version.stamp.inode, version.stamp.size, version.stamp.modified


class _Undo:
    def __init__(self, workspace: Workspace, journal: Journal, turn: int, force: bool) -> None:
        self._private, self._root = workspace.private, workspace.root.resolve()
        self._journal, self._turn, self._force = journal, turn, force
        self._restored: list[str] = []
        self._removed: list[str] = []
        self._skipped: dict[str, str] = {}
        self._aside: Path | None = None

    def run(self) -> UndoReport:
        changes = self._journal.changes(self._turn)
        self._move_back(changes)
        # Children go before their folders, and folders come back before their children.
        cleared = [change for change in reversed(changes) if self._attempt(change, clearing=True)]
        for change in reversed(cleared):
            self._attempt(change, clearing=False)
        for change in changes:
            if self._skipped.get(change.name) in (None, _NO_COPY):
                self._journal.forget(self._turn, change.name)
        return UndoReport(
            turn=self._turn,
            restored=tuple(map(well_formed, sorted(self._restored))),
            removed=tuple(map(well_formed, sorted(self._removed))),
            skipped={well_formed(name): why for name, why in sorted(self._skipped.items())},
            changed_since=tuple(sorted(well_formed(n) for n, why in self._skipped.items() if why == _CHANGED_SINCE)),
            set_aside=str(self._aside) if self._aside else None,
        )

    def _move_back(self, changes: list[Change]) -> None:
        """A file with no copy can still come back if the turn only moved it."""
        created = {_identity(change.after): change.name for change in changes if change.after and not change.before}
        for change in changes:
            before, path = change.before, self._root / change.name
            if not before or before.digest or before.stamp.is_folder or _identity(before) not in created:
                continue
            moved = self._root / created[_identity(before)]
            direct = all(real_path(place) == place for place in (path, moved))
            if direct and not os.path.lexists(path) and before.same_as(version_at(moved, stamp_at(moved))):
                with suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    moved.rename(path)
                    self._restored.append(change.name)

    def _attempt(self, change: Change, *, clearing: bool) -> bool:
        path = self._root / change.name
        try:
            if real_path(path.parent) == path.parent:
                return self._clear(change, path) if clearing else self._restore(change, path)
            if clearing:
                return change.before is not None  # The link in the way may itself be undone by then.
            self._skipped[change.name] = msg("a folder above it is now a link")
        except OSError as fault:
            self._skipped[change.name] = reason_of(fault) or str(fault)
        return False

    def _clear(self, change: Change, path: Path) -> bool:
        """Take the turn's version out of the way, and say whether an older one is to be put back."""
        before, now = change.before, version_at(path, stamp_at(path))
        if same(before, now):
            return False
        if before and not before.stamp.is_folder and not before.digest:
            self._skipped[change.name] = _NO_COPY
            return False
        if not self._force and (change.mixed or not same(change.after, now)):
            self._skipped[change.name] = _CHANGED_SINCE
            return False
        if now and now.stamp.is_folder:
            if not (before and before.stamp.is_folder) and not any(path.iterdir()):
                path.rmdir()
        elif now:
            self._set_aside(change, path)
        return before is not None

    def _set_aside(self, change: Change, path: Path) -> None:
        """Nothing is deleted: a file that looks new may be an ignored one that the turn only moved."""
        if self._aside is None:
            (self._private / "undone").mkdir(exist_ok=True)
            self._aside = Path(tempfile.mkdtemp(prefix=f"turn-{self._turn}-", dir=self._private / "undone"))
        kept = self._aside / change.name
        kept.parent.mkdir(parents=True, exist_ok=True)
        if change.before is None:
            shutil.move(path, kept)
            self._removed.append(change.name)
        else:
            shutil.copy2(path, kept, follow_symlinks=False)
            if not stat.S_ISREG(change.before.stamp.mode):
                path.unlink()

    def _restore(self, change: Change, path: Path) -> bool:
        assert change.before
        stamp, content = change.before.stamp, self._journal.content(change.before.digest) or b""
        if stamp.is_folder:
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(stat.S_IMODE(stamp.mode))
            return True
        put_back(path, stamp.mode, content)
        self._restored.append(change.name)
        return True
