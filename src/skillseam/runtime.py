"""The only place that wires the parts together."""

import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Self

from skillseam.conversations.calls import CallOptions, run_single_call
from skillseam.conversations.conversation import Conversation
from skillseam.conversations.parts import Parts, parts_token
from skillseam.conversations.quotas import Quotas
from skillseam.conversations.turns import stop
from skillseam.guided import Guides
from skillseam.manage.home.old_origins import adopt_old_origins
from skillseam.packages.manager import SkillEnvironments, environments_token
from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Ask, parse_permission
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.sandbox.native import NativeSandbox
from skillseam.sandbox.protocol import sandbox_token
from skillseam.seams.adapters import adapters_token
from skillseam.seams.context import DEFAULT_USER, ToolService
from skillseam.seams.function_tools import FunctionTool
from skillseam.seams.integration import PromptSection, SeamIntegration, Selection, seam_integration_token
from skillseam.seams.ports import ranker_token, secrets_token
from skillseam.seams.registry import GLOBAL, SeamProviderRegistry
from skillseam.seams.resources import Resources, load_plugins
from skillseam.settings import Settings, load_settings, settings_token
from skillseam.skills.context_files import context_sections
from skillseam.skills.infer.registry import builtin_extractors, extractors_token
from skillseam.skills.library import SkillLibrary
from skillseam.skills.preflight import NeedChecker
from skillseam.skills.ranking.ranker import SkillRanker
from skillseam.skills.roots import skill_roots
from skillseam.skills.service import library_token
from skillseam.store.attachments import FileName, user_path
from skillseam.store.bucket import Bucket
from skillseam.store.conversations import ConversationInfo
from skillseam.store.database import DATABASE_FILE, Database
from skillseam.store.reserve import Reserve
from skillseam.store.sealed_secrets import SealedSecrets
from skillseam.store.secrets import KEYS_FILE, SecretFile, SecretStore
from skillseam.store.shared_files import SharedFiles
from skillseam.team.skills import pull_skills


class Runtime:
    """Skills, tools and a model, ready to chat. An argument that is left out comes from the settings."""

    def __init__(
        self,
        *,
        skills: Sequence[FileName] | None = None,
        tools: Sequence[ToolService | Callable[..., Any]] = (),
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        home: FileName | None = None,
        project: FileName | None = None,
    ) -> None:
        settings = load_settings(model=model, base_url=base_url, api_key=api_key, home=home)
        grants = {key: [parse_permission(text) for text in texts] for key, texts in settings.grants.items()}
        _make_home(settings.home)
        self.resources = Resources()
        self._sandbox = NativeSandbox(settings.home)
        self._ranker = SkillRanker(settings.cache)
        self._environments = SkillEnvironments(settings.home, self._sandbox)
        place = url.get_secret_value() if (url := settings.database_url) else settings.home / DATABASE_FILE
        database = Database(place, Reserve(settings.home))
        secrets = _open_secrets(settings, database)
        if database.upgraded and database.path:
            adopt_old_origins(settings.home / "skills", settings.home, database, secrets)
        self.seams = SeamIntegration(NeedChecker(self._environments, secrets, settings).problems)
        files = SharedFiles(database, Bucket(settings.files_url), settings.home) if settings.files_url else None
        self._parts = Parts(settings, self.seams, database, secrets, self._ranker, grants, model, files)
        self._sandbox.storage = Quotas(self._parts)

        project_folder = user_path(project or Path.cwd()).absolute()
        self._provide(settings, secrets, project_folder, [skills] if isinstance(skills, str | os.PathLike) else skills)
        self.seams.register_guides(GLOBAL, Guides())
        for section in context_sections(settings.home, project_folder):
            self.seams.register_prompt_section(GLOBAL, section)
        for name, agent in settings.agents.items():
            self.seams.register_selection(name, Selection("config:agent", agent.tools, agent.skills))
            self.seams.register_prompt_section(name, PromptSection("config:agent", agent.instructions, order=50))
        self._parts.plugin_faults.extend(load_plugins(self.resources))
        for tool in tools:
            self.seams.register_tool_service(GLOBAL, tool if hasattr(tool, "execute") else FunctionTool(tool))  # type: ignore[arg-type]

    async def __aenter__(self) -> Self:
        try:
            await pull_skills(self._parts)
        except SkillseamError as fault:  # `doctor` must still be able to say what is wrong.
            logging.getLogger(__name__).warning("The installed skills may be out of date here. %s", fault)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Cancel running turns, and stop every process that this runtime started."""
        await stop(list(self._parts.running))
        await self.seams.aclose()
        await self._ranker.aclose()
        await self._sandbox.aclose()
        self._parts.database.close()

    def conversation(
        self,
        conversation_id: str | None = None,
        *,
        workspace: FileName | None = None,
        agent: str | None = None,
        user: str = DEFAULT_USER,
    ) -> Conversation:
        """Open a conversation. A new id, or none, starts one. `workspace` binds a folder of the user's own."""
        return Conversation(self._parts, user, conversation_id, agent, workspace)

    def conversations(self, *, user: str = DEFAULT_USER) -> list[ConversationInfo]:
        """Latest first."""
        return self._parts.conversations.latest_first(user)

    async def run_tool(
        self,
        name: str,
        args: JsonObject,
        *,
        attachments: Sequence[FileName] = (),
        workspace: FileName | None = None,
        agent: str | None = None,
        user: str = DEFAULT_USER,
        yes: bool = False,
        ask: Callable[[Ask], Awaitable[str]] | None = None,
        on_status: Callable[[str], None] | None = None,
    ) -> ToolResult:
        """Run one tool with no model, under the same checks as in chat. Without `ask`, nothing is asked."""
        options = CallOptions(attachments, workspace, agent, user, yes, ask, on_status)
        return await run_single_call(self._parts, name, args, options)

    def _provide(
        self, settings: Settings, secrets: SecretStore, project: Path, skills: Sequence[FileName] | None
    ) -> None:
        extractors = builtin_extractors()
        explicit = None if skills is None else [user_path(folder).absolute() for folder in skills]
        roots = skill_roots(settings, project, explicit)
        library = SkillLibrary(
            roots,
            settings.cache,
            settings.home / "overlays",
            lambda: extractors.get_for(GLOBAL),
            settings.home / "skills",
        )
        provide = self.resources.provide
        provide(seam_integration_token, self.seams)
        provide(parts_token, self._parts)
        provide(settings_token, settings)
        provide(secrets_token, secrets)
        provide(ranker_token, self._ranker)
        provide(sandbox_token, self._sandbox)
        provide(environments_token, self._environments)
        provide(extractors_token, extractors)
        provide(library_token, library)
        provide(adapters_token, SeamProviderRegistry())


def _open_secrets(settings: Settings, database: Database) -> SecretStore:
    if database.path:
        return SecretFile(settings.home / KEYS_FILE)
    return SealedSecrets(database, settings.secret_key.get_secret_value() if settings.secret_key else None)


def _make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(home, os.W_OK):
            raise PermissionError(0, msg("it is not writable"))
    except OSError as fault:
        message = msg("{home} cannot be the home folder: {strerror}.", home, reason_of(fault))
        fix = msg("Set SKILLSEAM_HOME to a folder of yours.")
        raise SkillseamError("config", "config_invalid", message, fix) from None
