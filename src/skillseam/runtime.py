"""The only place that wires the parts together. What only some front ends need is made on first use."""

from __future__ import annotations

import logging
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from skillseam.conversations.calls import Calls
from skillseam.conversations.conversation import Conversation
from skillseam.conversations.dispatch import Dispatcher, LocalDispatcher
from skillseam.conversations.host import Host, own_spec
from skillseam.conversations.live import LiveEvents
from skillseam.conversations.quotas import Quotas
from skillseam.conversations.rules import Rules
from skillseam.conversations.schedules.book import Book, Clock, Schedules
from skillseam.conversations.schedules.tool import ScheduleToolService
from skillseam.conversations.turns import Turns
from skillseam.guided import guide_for
from skillseam.llm.endpoint import add_headers
from skillseam.packages.manager import SkillEnvironments, environments_token
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.permission import Ask
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.sandbox.native import NativeSandbox
from skillseam.sandbox.protocol import sandbox_token
from skillseam.seams.adapters import adapters_token
from skillseam.seams.context import DEFAULT_USER, SkillCatalog, ToolService
from skillseam.seams.function_tools import FunctionTool
from skillseam.seams.integration import PromptSection, SeamIntegration, Selection, seam_integration_token
from skillseam.seams.ports import ranker_token, secrets_token
from skillseam.seams.registry import GLOBAL, SeamProviderRegistry
from skillseam.seams.resources import Resources, load_plugins
from skillseam.settings import DEFAULT_SCOPE, USUAL_PORT, local_links, settings_token
from skillseam.settings.loading import load_settings
from skillseam.settings.requests import Effort
from skillseam.skills.context_files import context_sections
from skillseam.skills.discovery import skill_roots
from skillseam.skills.infer.registry import builtin_extractors, extractors_token
from skillseam.skills.install import journal_path
from skillseam.skills.library import SkillLibrary
from skillseam.skills.preflight import NeedChecker
from skillseam.skills.ranking.ranker import SkillRanker
from skillseam.skills.service import installer_token, library_token
from skillseam.store.attachments import FileName, user_path
from skillseam.store.conversations import ConversationInfo, ConversationSpec
from skillseam.store.database import team_extra
from skillseam.store.notes import Memory
from skillseam.store.stores import Stores, stores_token
from skillseam.team.skills import pull_skills
from skillseam.tools.processes.table import Processes, processes_token
from skillseam.tools.skills.install import InstallToolService

if TYPE_CHECKING:
    from skillseam.manage.jobs import Jobs
    from skillseam.manage.models.admin import ModelAdmin
    from skillseam.manage.skills.admin import SkillAdmin, SkillSetup
    from skillseam.manage.skills.index import SkillIndex
    from skillseam.skills.install.installer import Installer
    from skillseam.tools.mcp.sign_ins import SignIns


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
        reasoning_effort: Effort | None = None,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        home: FileName | None = None,
        project: FileName | None = None,
    ) -> None:
        asked = {"reasoning_effort": reasoning_effort, "extra_body": extra_body}
        self.settings = settings = load_settings(model=model, base_url=base_url, api_key=api_key, home=home, **asked)
        if headers:
            add_headers(settings, headers)
        self.stores = stores = Stores(settings)
        self.sandbox = NativeSandbox(settings.home)
        self.ranker = SkillRanker(settings.cache)
        self.environments = SkillEnvironments(settings.home, self.sandbox)
        self.seams = SeamIntegration(NeedChecker(self.environments, stores.secrets, settings).problems)
        self.live = LiveEvents()
        self.processes = Processes(settings.process_idle_seconds)
        self.calls = Calls(stores, self.seams, self.processes)
        self.turns = Turns(settings, self.calls, self.ranker, self.live, partial(pull_skills, stores), guide_for)
        self.sandbox.storage = quotas = Quotas(settings, stores, self.turns.running)
        self._rules = Rules(settings, stores, quotas)

        folder = user_path(project or Path.cwd()).absolute()
        skills = [skills] if isinstance(skills, str | os.PathLike) else skills
        roots = skill_roots(settings, folder, None if skills is None else [user_path(one).absolute() for one in skills])
        extractors = builtin_extractors()
        self._extractors = partial(extractors.get_for, GLOBAL)
        overlays, installed = settings.home / "overlays", settings.home / "skills"
        self.library = SkillLibrary(roots, settings.cache, overlays, self._extractors, installed)

        self.resources = Resources()
        provide = self.resources.provide
        provide(seam_integration_token, self.seams)
        provide(settings_token, settings)
        provide(stores_token, stores)
        provide(secrets_token, stores.secrets)
        provide(ranker_token, self.ranker)
        provide(sandbox_token, self.sandbox)
        provide(processes_token, self.processes)
        provide(environments_token, self.environments)
        provide(extractors_token, extractors)
        provide(library_token, self.library)
        provide(adapters_token, SeamProviderRegistry())
        provide(installer_token, lambda: self.installer)
        self._register(folder, tools)
        if journal_path(settings.home).exists():
            self.installer.shelf.read()  # Finishes what a killed process left.

    async def __aenter__(self) -> Self:
        try:
            await pull_skills(self.stores)
        except SkillseamError as fault:  # `doctor` must still be able to say what is wrong.
            logging.getLogger(__name__).warning("The installed skills may be out of date here. %s", fault)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Cancel running turns, and stop every process that this runtime started."""
        for part in (self.turns, self.seams, self.library, self.ranker, self.sandbox):
            await part.aclose()
        self.stores.database.close()

    def conversation(
        self,
        conversation_id: str | None = None,
        *,
        workspace: FileName | None = None,
        agent: str | None = None,
        user: str = DEFAULT_USER,
    ) -> Conversation:
        """Open a conversation. A new id, or none, starts one. `workspace` binds a folder of the user's own."""
        return self._own_conversation(own_spec(self.settings, self.stores, user, conversation_id, agent, workspace))

    def conversations(self, search: str = "", *, user: str = DEFAULT_USER) -> list[ConversationInfo]:
        """Latest first. With `search`, those that have all its words."""
        return self.stores.conversations.search(user, search)

    def memory(self, *, user: str = DEFAULT_USER) -> Memory:
        """The user's notes."""
        return Memory(self.stores, user)

    def schedules(self, *, user: str = DEFAULT_USER) -> Schedules:
        """The user's messages that are sent at set times."""

        async def skills_of(agent: str | None) -> SkillCatalog:
            return await self.catalog_of(user, self.settings.scope_of(agent))

        return Schedules(self.book_of(user), self.host, self._own_conversation, skills_of)

    def sign_ins(self, *, user: str = DEFAULT_USER) -> SignIns:
        """The user's sign-ins to MCP servers."""
        from skillseam.tools.mcp.sign_ins import SignIns

        return SignIns(self.settings, self.stores, user)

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
        scope, show = self.settings.scope_of(agent), on_status or (lambda _: None)
        return await self.calls.run_once(user, scope, name, args, attachments, workspace, yes, ask, show)

    def host(self, dispatcher: Dispatcher | None = None) -> Host:
        """For a server. By default its own process runs the turns."""
        # The links of a worker's processes lead through a server. Those of a command lead to a port of its own.
        self.processes.links.pattern = self.settings.links_url or local_links(USUAL_PORT)
        dispatcher = dispatcher or LocalDispatcher(self.stores, self.turns, self.live)
        return Host(self.stores, self.turns, self.live, self._rules, dispatcher)

    def book_of(self, user: str) -> Book:
        return Book(user, self._rules, self.clock)

    @cached_property
    def clock(self) -> Clock | None:
        if self.settings.temporal_address is None:
            return None
        with team_extra("temporal_address"):
            from skillseam.team.temporal.schedules import TemporalClock
        return TemporalClock(self.settings, self.stores, self.live)

    async def catalog_of(self, user: str, scope: str = DEFAULT_SCOPE) -> SkillCatalog:
        """With what another machine has only just installed."""
        await pull_skills(self.stores)
        return (await self.calls.context(user, scope)).skills

    def skill_admin(self, user: str = DEFAULT_USER, agent: str | None = None) -> SkillAdmin:
        from skillseam.manage.skills.admin import SkillAdmin

        return SkillAdmin(self.calls, self.ranker, user, self.settings.scope_of(agent))

    def skill_setup(self, user: str = DEFAULT_USER) -> SkillSetup:
        from skillseam.manage.skills.admin import SkillSetup

        return SkillSetup(self.environments.of(user), self.stores.choices(user))

    @cached_property
    def skill_index(self) -> SkillIndex:
        from skillseam.manage.skills.index import SkillIndex

        return SkillIndex(self.settings, self.calls, self.live, self.library, self.ranker, self.sandbox.system_path())

    @cached_property
    def installer(self) -> Installer:
        from skillseam.manage.skills.surroundings import RuntimeSurroundings
        from skillseam.skills.install.installer import Installer
        from skillseam.team.installer import SharedInstaller

        stores = self.stores
        needs = self.settings, self.ranker, self._extractors, RuntimeSurroundings(stores, self.seams)
        return SharedInstaller(stores, stores.files, *needs) if stores.files else Installer(*needs)

    @cached_property
    def jobs(self) -> Jobs:
        from skillseam.manage.jobs import Jobs

        return Jobs()

    @cached_property
    def model_admin(self) -> ModelAdmin:
        from skillseam.manage.models.admin import ModelAdmin

        return ModelAdmin(self.settings, self.stores, self.seams, self.turns.steps.learned_traits, self.jobs)

    def _own_conversation(self, spec: ConversationSpec) -> Conversation:
        return Conversation(spec, self.stores, self.turns, self.live)

    def _register(self, project: Path, tools: Sequence[ToolService | Callable[..., Any]]) -> None:
        seams = self.seams
        seams.register_tool_service(
            GLOBAL,
            InstallToolService(
                lambda: self.installer, lambda user: self.stores.run(self.stores.is_admin, user), self.catalog_of
            ),
        )
        seams.register_tool_service(GLOBAL, ScheduleToolService(self.book_of))
        for section in context_sections(self.settings.home, project):
            seams.register_prompt_section(GLOBAL, section)
        for name, agent in self.settings.agents.items():
            seams.register_selection(name, Selection("config:agent", agent.tools, agent.skills))
            seams.register_prompt_section(name, PromptSection("config:agent", agent.instructions, order=50))
        self.plugin_faults = load_plugins(self.resources)
        for tool in tools:
            seams.register_tool_service(GLOBAL, tool if hasattr(tool, "execute") else FunctionTool(tool))  # type: ignore[arg-type]
