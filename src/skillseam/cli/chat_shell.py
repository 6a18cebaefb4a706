"""The prompt of `skillseam chat`, and its own few commands."""

import os
import shlex
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import closing, nullcontext
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from rich.console import Console

from skillseam.cli.cards import grid, plain
from skillseam.cli.driving import drive
from skillseam.cli.files import print_files
from skillseam.cli.processes import Ends, print_processes, stop_process
from skillseam.cli.skills.views import print_skills
from skillseam.cli.steering import Steering
from skillseam.cli.terminal import at_terminal, input_reader, print_error, printable
from skillseam.cli.turn_view import NAMES_SHOWN, TurnView
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Event, Steer, User
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.runtime import Runtime
from skillseam.store.attachments import check_files, user_path
from skillseam.system.tasks import doing

RECALLED_CONVERSATIONS = 5
COMMANDS = {
    "/attach": "send the files that follow with your next message",
    "/files": "list its files, with their versions",
    "/history": "show this conversation again",
    "/skills": "list the skills; /KEY runs one",
    "/processes": "list what is still running, with its links and latest output",
    "/stop": "stop the process whose id follows, or the latest",
    "/retry": "go on after a failure or the limit of steps, or else send your last message again",
    "/again": "ask again in a branch, in the words that follow if there are any; this conversation stays whole",
    "/read-only": "let nothing in the workspace be changed; `/read-only off` ends that",
    "/rename": "give this conversation the title that follows",
    "/undo": "take back the last turn's changes to files",
    "/redo": "take back the last undo",
    "/new": "start another conversation",
    "/help": "show this",
    "/exit": "leave; so does Ctrl-D",
}


class ChatShell:
    def __init__(
        self, runtime: Runtime, conversation_id: str | None, workspace: Path | None, agent: str | None, yes: bool
    ) -> None:
        self._runtime = runtime
        self._yes = yes
        self._chat = runtime.conversation(conversation_id, workspace=workspace, agent=agent)
        self._console = Console()
        self._files: list[Path] = []
        self._plan: list[JsonObject] = []
        self._completer = _Completer()
        self._next_piped_line = input_reader()
        self._ends = Ends(self._chat, 0)

    async def run(self, files: list[Path], read_only: bool = False) -> None:
        self._files = check_files(files)
        if read_only:
            await self._chat.set_read_only(True)
        self._note(f"{self._chat.model}, conversation {self._chat.id}. /help lists commands; Ctrl-C cancels a turn.")
        if events := await self._chat.events():
            TurnView.replay(events, self._plan)
            self._ends = Ends(self._chat, events[-1].seq)
            await self._drive(self._chat.resume(can_ask=at_terminal(), yes=self._yes))
        reader = PromptSession[str](history=await self._recall(), completer=self._completer) if at_terminal() else None
        while True:
            try:
                async with self._ends.told():
                    line = (await self._read(reader)).strip()
                if line in ("/exit", "/quit"):
                    break
                if line:
                    await self._handle(line)
            except KeyboardInterrupt:
                if reader is None:
                    raise
            except EOFError:
                break
            except SkillseamError as fault:
                print_error(fault.error)
        if await self._chat.events():
            self._note(f"To go on: skillseam chat -c {shlex.quote(self._chat.id)}")

    async def _read(self, reader: PromptSession[str] | None) -> str:
        if reader:
            self._completer.skills = await self._runtime.seams.get_skill_catalog(self._chat.scope)
            async with doing([self._runtime.turns.warm(self._chat.spec, self._files[-1] if self._files else None)]):
                return await reader.prompt_async("read-only> " if self._chat.spec.read_only else "> ")
        if line := await self._next_piped_line():
            return line
        raise EOFError

    async def _handle(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        if command == "/attach":
            self._files += check_files(_paths_in(rest))
            self._note(f"Your next message carries: {', '.join(file.name for file in self._files)}")
        elif command == "/files":
            print_files(await self._chat.files())
        elif command == "/history":
            TurnView.replay(await self._chat.events())
        elif command == "/skills":
            print_skills(await self._runtime.skill_admin(agent=self._chat.agent).statuses())
        elif command == "/processes":
            print_processes(self._chat.processes())
        elif command == "/stop":
            self._ends.known.add((await stop_process(self._chat, rest.strip())).id)
        elif command == "/retry":
            await self._drive(self._chat.retry(can_ask=at_terminal(), yes=self._yes))
        elif command == "/again":
            await self._again(rest.strip() or None)
        elif command == "/read-only":
            await self._set_read_only(rest.strip())
        elif command == "/rename":
            self._chat.rename(rest)
        elif command in ("/undo", "/redo"):
            report = await (self._chat.undo if command == "/undo" else self._chat.redo)(force=rest.strip() == "force")
            self._console.print(plain(report.cut(NAMES_SHOWN).told), soft_wrap=True)
        elif command == "/new":
            if self._chat.processes():
                self._note(f"Processes go on there: skillseam conversations processes {shlex.quote(self._chat.id)}")
            was_read_only = self._chat.spec.read_only
            self._chat = self._runtime.conversation(workspace=self._chat.bound_folder, agent=self._chat.agent)
            if was_read_only:
                await self._chat.set_read_only(True)
            self._ends, self._plan = Ends(self._chat, 0), []
            self._note(f"Conversation {self._chat.id}.")
        elif command == "/help":
            self._console.print(grid(["Type", "To"], list(COMMANDS.items())))
        else:
            await self._send(line)

    async def _again(self, text: str | None) -> None:
        original = self._chat.id
        self._chat, message_id = await self._chat.again(None, text, can_ask=at_terminal(), yes=self._yes)
        self._ends, self._plan = Ends(self._chat, self._chat.info.last_seq), []
        self._note(f"Branch {self._chat.id}. To go back: skillseam chat -c {shlex.quote(original)}")
        await self._drive(self._chat.follow(message_id))

    async def _set_read_only(self, word: str) -> None:
        if word not in ("", "on", "off"):
            raise SkillseamError("config", "invalid_input", f"{word!r} is not on or off.", "Type /read-only off.")
        await self._chat.set_read_only(word != "off")
        self._note("Files can be changed again." if word == "off" else "Nothing in the workspace can be changed.")

    async def _send(self, text: str) -> None:
        """A message that is refused leaves its files for the next, but for any that are gone."""
        events = self._chat.send(text, self._files, can_ask=at_terminal(), yes=self._yes)
        try:
            await self._drive(events)
        except SkillseamError:
            self._files = [file for file in self._files if os.access(file, os.R_OK)]
            raise
        self._files = []

    async def _drive(self, events: AsyncIterator[Event]) -> None:
        is_typed_at = at_terminal() and sys.stdout.isatty() and sys.platform != "win32"
        with closing(Steering(self._chat, self._yes)) if is_typed_at else nullcontext() as steering:
            await drive(self._chat, events, yes=self._yes, ends=self._ends, steering=steering, plan=self._plan)

    async def _recall(self) -> InMemoryHistory:
        """The arrow keys recall from the transcripts, so a deleted conversation leaves no second copy."""
        earlier = [
            info.id for info in self._runtime.conversations()[:RECALLED_CONVERSATIONS] if info.id != self._chat.id
        ]
        chats = [*map(self._runtime.conversation, reversed(earlier)), self._chat]
        return InMemoryHistory([e.text for chat in chats for e in await chat.events() if isinstance(e, User | Steer)])

    def _note(self, text: str) -> None:
        self._console.print(plain(text, "dim"), soft_wrap=True)


def _paths_in(text: str) -> list[str]:
    """A path typed with its spaces, or several as a terminal quotes dragged files."""
    if not text.strip():
        raise SkillseamError("attachment", "invalid_input", "No file is named.", "Type /attach FILE.")
    try:
        return [text.strip()] if os.path.lexists(user_path(text.strip())) else shlex.split(text)
    except ValueError:
        return [text.strip()]


class _Completer(Completer):
    def __init__(self) -> None:
        self.skills: list[Capability] = []

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        if text.startswith("/attach "):
            path = Document(text.removeprefix("/attach "))
            yield from PathCompleter(expanduser=True).get_completions(path, complete_event)
        elif text.startswith("/") and " " not in text:
            skills = {f"/{s.skill_key}": s.argument_hint or s.description for s in self.skills if s.user_invocable}
            for name, about in (skills | COMMANDS).items():
                if name.startswith(text):
                    yield Completion(name, -len(text), display_meta=one_line(printable(about), 70))
