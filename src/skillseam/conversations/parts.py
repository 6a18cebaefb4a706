"""The wired parts, as one user with one agent sees them."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillseam.chat.journal import Journal
from skillseam.conversations.live import LiveEvents
from skillseam.conversations.recent import RecentHistories
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.events import User
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.permission import Permission
from skillseam.seams.context import DEFAULT_USER, Workspace
from skillseam.seams.integration import SeamIntegration
from skillseam.seams.masking import Masker
from skillseam.seams.ports import Ranker
from skillseam.seams.resources import Token
from skillseam.settings import EMBEDDED_MODEL, Settings
from skillseam.store.attachments import user_path
from skillseam.store.audit import AuditTrail
from skillseam.store.choices import SkillChoices
from skillseam.store.conversations import ConversationSpec, ConversationStore
from skillseam.store.database import Database
from skillseam.store.secrets import SecretStore
from skillseam.store.shared_files import SharedFiles
from skillseam.store.transcript import SqlTranscript
from skillseam.store.users import UserStore

DEFAULT_SCOPE = "default"


@dataclass(frozen=True)
class Holder:
    """The task that has a conversation's lock. It runs one turn at most, so cancelling it reaches no other."""

    task: asyncio.Task[None]
    journal: Journal

    @property
    def user(self) -> User | None:
        return self.journal.turn.user if self.journal.turn else None


@dataclass
class StorageFigure:
    size: int = 0
    measured_at: float = 0
    renewing: asyncio.Task[None] | None = None


@dataclass(frozen=True)
class Parts:
    settings: Settings
    seams: SeamIntegration
    database: Database
    secrets: SecretStore
    ranker: Ranker
    configured_grants: Mapping[str, Sequence[Permission]]
    chosen_model: str | None
    """Given as a flag or an argument, and so above an agent's."""
    files: SharedFiles | None = None
    live: LiveEvents = field(default_factory=LiveEvents)
    recent: RecentHistories = field(default_factory=RecentHistories)
    learned_traits: dict[str, ModelTraits] = field(default_factory=dict)
    plugin_faults: list[ErrorInfo] = field(default_factory=list)
    running: dict[asyncio.Task[None], str] = field(default_factory=dict)
    """Turns in progress, each with its conversation's key."""
    holders: dict[str, Holder] = field(default_factory=dict)
    """By conversation's key, from before the task stores anything."""
    storage: dict[str, StorageFigure] = field(default_factory=dict)
    """By user. Uploads and commands both add to it."""
    last_skills: dict[str, dict[str, Capability]] = field(default_factory=dict)
    """By conversation's key, least recent first: the skills that its last turn saw."""

    @property
    def conversations(self) -> ConversationStore:
        return ConversationStore(self.database)

    @property
    def users(self) -> UserStore:
        return UserStore(self.database)

    @property
    def audit(self) -> AuditTrail:
        return AuditTrail(self.database)

    def masker(self, user: str, workspace: Workspace | None = None) -> Masker:
        """With a key that another machine has only just saved."""
        self.secrets.refresh(user)
        return self.secrets.masker(user, workspace.root if workspace else None)

    def transcript(self, spec: ConversationSpec) -> SqlTranscript:
        return SqlTranscript(self.database, spec, self.workspace_of(spec).private)

    def choices(self, user: str) -> SkillChoices:
        return SkillChoices(
            self.database, user, self.configured_grants, self.settings.own_skills, admin=self.is_admin(user)
        )

    def is_admin(self, user: str) -> bool:
        """May install skills, and change what all users share."""
        return user == DEFAULT_USER or any(account.admin for account in self.users.present([user]).values())

    def scope_of(self, agent: str | None) -> str:
        if agent is not None and agent not in self.settings.agents:
            fix = (
                msg(
                    "Use one of {agents}, or add [agents.{agent}] to {config_file}.",
                    ", ".join(self.settings.agents),
                    agent,
                    self.settings.config_file,
                )
                if self.settings.agents
                else msg("Add [agents.{agent}] to {config_file}.", agent, self.settings.config_file)
            )
            raise SkillseamError("config", "agent_unknown", msg("There is no agent named {agent!r}.", agent), fix)
        return agent or DEFAULT_SCOPE

    def model_of(self, agent: str | None) -> str:
        agents = self.settings.agents
        return (
            self.chosen_model
            or (agents[agent].model if agent in agents else None)
            or self.settings.model
            or EMBEDDED_MODEL
        )

    def workspace(self, private: Path, bound: str | None) -> Workspace:
        root = Path(bound) if bound else private / "workspace"
        return Workspace(root, private, bound=bound is not None, state=self.settings.home)

    def workspace_of(self, spec: ConversationSpec) -> Workspace:
        return self.workspace(self.settings.home / "conversations" / spec.key, spec.workspace)

    def checked_folder(self, folder: str | Path) -> str:
        path, home = user_path(folder).resolve(), self.settings.home
        if self.settings.temporal_address:
            message = msg("A folder of this machine cannot be a workspace, since any worker may run the turn.")
            raise SkillseamError("config", "invalid_input", message, msg("Attach the files instead."))
        if not path.is_dir():
            fix = msg("Create it, or give another folder with --workspace.")
            message = msg("The workspace {folder} is not a folder.", folder)
            raise SkillseamError("attachment", "file_missing", message, fix)
        if path.is_relative_to(home) or Path.home().resolve().is_relative_to(path):
            message = msg("{path} cannot be a workspace, since commands could then reach your keys and settings.", path)
            raise SkillseamError("config", "invalid_input", message, msg("Bind one project's folder."))
        return str(path)


parts_token: Token[Parts] = Token("parts")
"""How our own front ends reach what is not public."""


def make_folders(workspace: Workspace) -> None:
    workspace.tmp.mkdir(parents=True, exist_ok=True)
    if not workspace.bound:
        workspace.root.mkdir(exist_ok=True)
