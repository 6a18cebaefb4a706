"""Takes back one turn's changes to a workspace, or one undo's."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.protocol.undo import UndoReport
from skillseam.seams.context import Workspace
from skillseam.tools.changes.aside import Aside
from skillseam.tools.changes.change import (
    Change,
    Version,
    is_gits_object,
    is_gits_scratch,
    is_opaque,
    moved_from,
    repositories_worked_in,
    repository_of,
    same,
)
from skillseam.tools.changes.history import History
from skillseam.tools.changes.index import TooManyEntries
from skillseam.tools.changes.journal import Step
from skillseam.tools.changes.lock import try_lock
from skillseam.tools.changes.restoring import Restoring, was_cut_short
from skillseam.tools.changes.scan import PACKAGES

_CHANGED_SINCE = msg("it was changed since; force the undo to put it back anyway")
_MAY_BE_ALL = msg("it may be all that is left of a file that has no copy; force the undo to remove it anyway")
_NO_COPY = msg("there was no room for a copy of it")
_REBUILT = msg("it can be installed again, so it has no copy")


def undo_turn(
    workspace: Workspace,
    turn: int | None = None,
    *,
    force: bool = False,
    redo: bool = False,
    tell: Callable[[UndoReport], None] = lambda _: None,
) -> UndoReport:
    """By default the latest turn with changes, or with `redo` the latest undo. `force` also takes later changes.

    It counts as done only once `tell` has returned. Until then, a crash leaves it to be asked for again.
    """
    if not workspace.root.is_dir() and workspace.bound:
        message = msg("The workspace {root} is gone.", workspace.root)
        raise SkillseamError("conversation", "file_missing", message, msg("Put the folder back."))
    if not workspace.root.is_dir():
        raise _nothing(workspace, turn, [], redo)
    if (unlock := try_lock(workspace)) is None:
        message = msg("A command is running in this workspace.")
        raise SkillseamError("conversation", "conversation_conflict", message, msg("Wait for it to end, or cancel it."))
    try:
        with closing(History(workspace)) as history, history.explained():
            with suppress(TooManyEntries):
                history.catch_up()
            turns = [step.turn for step in history.journal.steps(history.conversation) if step.undone == redo]
            if not turns or turn not in (None, *turns):
                raise _nothing(workspace, turn, turns, redo)
            step = Step(history.conversation, turns[0] if turn is None else turn, redo)
            with history.changing():
                tell(report := _Undo(history, step, force).run())
            return report
    finally:
        unlock()


def _nothing(workspace: Workspace, turn: int | None, turns: list[int], redo: bool) -> SkillseamError:
    message = msg("There is no undo to take back.") if redo else msg("There are no changes to undo.")
    fix = msg("Changes are kept for {n:g} days.", workspace.keeping.seconds / 86_400)
    if turns:
        message = msg("Turn {turn} is not undone.", turn) if redo else msg("Turn {turn} has no changes to undo.", turn)
        fix = msg("Choose one of: {turns}.", ", ".join(map(str, turns)))
    return SkillseamError("conversation", "nothing_to_undo", message, fix)


class _Undo:
    def __init__(self, history: History, step: Step, force: bool) -> None:
        self._history, self._index, self._step, self._force = history, history.index, step, force
        self._aside = Aside(history.workspace, f"turn-{step.turn}")
        self._recorded: dict[str, Change] = {}
        """Those of the layer that is being taken back."""
        self._skipped: dict[str, str] = {}

    def run(self) -> UndoReport:
        net, skipped, late = dict[str, Change](), dict[str, str](), set[str]()
        for layer in self._history.journal.layers(self._step):
            self._recorded = {change.name: change for change in self._history.journal.changes(self._step, layer)}
            for change in self._take_back(layer, is_held=bool(skipped)):
                net[change.name] = replace(net.get(change.name, change), after=change.after)
                late |= {change.name} if change.before and self._recorded[change.name].late else set()
            skipped |= {_shown(name): why for name, why in self._skipped.items()}
        done = [change for change in net.values() if not same(change.before, change.after)]
        gone = {change.name for change in done if not change.after}
        # A repository that only loses a commit's objects is put back as it was, and is not removed.
        removed = {name for name in gone if (git := repository_of(name)) is None or f"{git}/HEAD" in gone}
        return UndoReport(
            turn=self._step.turn,
            redo=self._step.undone,
            restored=_names(change for change in done if change.name not in removed),
            removed=_names(change for change in done if change.name in removed),
            skipped=dict(sorted(skipped.items())),
            changed_since=tuple(sorted(name for name, why in skipped.items() if why in (_CHANGED_SINCE, _MAY_BE_ALL))),
            between_calls=_names(change for change in net.values() if change.name in late),
            set_aside=str(self._aside.folder) if self._aside.folder else None,
        )

    def _take_back(self, layer: int, *, is_held: bool) -> list[Change]:
        history, recorded, names = self._history, self._recorded.values(), list(self._recorded)
        self._skipped = {}
        with Restoring(history.workspace.root.resolve(), history.contents, self._aside, names) as restoring:
            now = self._look(restoring, names)
            todo = self._plan([Change(change.name, now[change.name], change.before) for change in recorded])
            self._skipped |= restoring.apply(todo, self._spared(todo))
            after = self._look(restoring, names)
        for name in restoring.modes:  # Some may now lie behind a shut folder.
            self._index.put(name, restoring.with_own_mode(name, self._index.get(name)))
        done = [replace(one, after=after[one.name]) for one in todo if not same(one.before, after[one.name])]
        # While some are left for a second try, so are the folders that hold them, and git's index.
        is_held |= not set(self._skipped.values()) <= {_NO_COPY, _REBUILT}
        for change in recorded:
            if not is_held or same(change.before, after[change.name]):
                history.journal.forget(self._step, layer, change.name)
        # An undo that a crash cut short had put some back already.
        back = [Change(one.name, one.after, one.before) for one in recorded if same(one.before, now[one.name])]
        history.journal.record(self._step._replace(undone=not self._step.undone), done + back)
        return done

    def _look(self, restoring: Restoring, names: list[str]) -> dict[str, Version | None]:
        self._index.advance_names(names)
        return {name: restoring.with_own_mode(name, self._index.get(name)) for name in names}

    def _plan(self, wanted: list[Change]) -> list[Change]:
        """Of the changes from what is there now to what was, those that are to be made."""
        wanted = [change for change in wanted if not same(change.before, change.after)]
        edited = {one.name for one in wanted if self._was_edited(self._recorded[one.name], one.before)}
        in_use = self._repositories_in_use(edited)
        todo = []
        for change in wanted:
            name, git, is_object = change.name, repository_of(change.name), is_gits_object(change.name)
            if git in in_use and is_object and not change.after:
                continue  # A later commit may be built on it.
            # Half a repository is none, so it is undone whole or not at all. An object can always come back.
            has_changed = git in in_use and not (is_object and not change.before) if git else name in edited
            if has_changed and not self._force:
                if not change.is_minor:
                    self._skipped[name] = _CHANGED_SINCE
            else:
                todo.append(change)
        return self._possible(todo)

    def _was_edited(self, made: Change, now: Version | None) -> bool:
        if now is None and was_cut_short(self._history.workspace.root, made):
            return made.mixed
        return made.mixed or not same(made.after, now)

    def _repositories_in_use(self, edited: set[str]) -> set[str]:
        """Those in which someone has worked since, or a later turn that stands."""
        later = self._history.journal.names_after(self._step)
        edited = {name for name in edited if not is_gits_scratch(name)}
        return {git for name in edited if (git := repository_of(name))} | repositories_worked_in(later)

    def _possible(self, todo: list[Change]) -> list[Change]:
        """Without what has no copy, unless it was only moved."""
        sources, impossible = moved_from(todo), set[str]()
        for change in todo:
            name, was = change.name, change.after
            if not was or name in sources or (was.digest and self._history.contents.path(was.digest).exists()):
                continue
            if was.stamp.has_content:
                self._skipped[name] = _NO_COPY
            elif is_opaque(name, was) and not change.before:
                impossible.add(name)
                if name.rpartition("/")[2] in PACKAGES:
                    self._skipped[name] = _REBUILT
        if _NO_COPY in self._skipped.values() and not self._force:
            made = (one.name for one in todo if one.before and one.before.stamp.size and not one.after)
            self._skipped |= dict.fromkeys(set(made).difference(sources.values()), _MAY_BE_ALL)
        return [change for change in todo if change.name not in self._skipped and change.name not in impossible]

    def _spared(self, todo: list[Change]) -> set[str]:
        """The names that need not be set aside: their content comes back elsewhere, or cannot be the user's own."""
        coming = {change.after.digest for change in todo if change.after}
        recorded = self._recorded
        is_ours = self._step.undone or not self._history.workspace.bound
        return {
            change.name
            for change in todo
            if change.before and change.before.digest
            if change.before.digest in coming or (is_ours and same(recorded[change.name].after, change.before))
        }


def _shown(name: str) -> str:
    return well_formed(f"{git}/" if (git := repository_of(name)) else name)


def _names(changes: Iterable[Change]) -> tuple[str, ...]:
    """Of files, and of repositories."""
    files = (one for one in changes if any(side and side.stamp.has_content for side in (one.before, one.after)))
    return tuple(sorted({_shown(change.name) for change in files if not change.is_minor}))
