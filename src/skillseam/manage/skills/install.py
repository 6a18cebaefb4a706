"""Joins the installer to what a runtime keeps about skills: keys, grants, packages, and who is an admin."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from skillseam.conversations.parts import DEFAULT_SCOPE, Parts, parts_token
from skillseam.seams.context import SkillCatalog
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.skills.infer.registry import extractors_token
from skillseam.skills.install import journal_path
from skillseam.skills.service import GetInstaller, installer_token
from skillseam.team.skills import pull_skills
from skillseam.tools.skills.install import InstallToolService

if TYPE_CHECKING:
    from skillseam.skills.install.installer import Installer


async def catalog_of(parts: Parts, user: str, scope: str = DEFAULT_SCOPE) -> SkillCatalog:
    await pull_skills(parts)
    return await parts.seams.freeze_skills(scope, parts.choices(user).disabled_origins())


def plugin(resources: Resources) -> None:
    parts, extractors = resources.use(parts_token), resources.use(extractors_token)

    def make_installer() -> "Installer":
        from skillseam.manage.skills.surroundings import RuntimeSurroundings
        from skillseam.skills.install.installer import Installer
        from skillseam.team.installer import SharedInstaller

        make: Callable[..., Installer] = partial(SharedInstaller, parts, parts.files) if parts.files else Installer
        return make(parts.settings, parts.ranker, partial(extractors.get_for, GLOBAL), RuntimeSurroundings(parts))

    installer = cast("GetInstaller", cache(make_installer))
    resources.provide(installer_token, installer)
    parts.seams.register_tool_service(GLOBAL, InstallToolService(installer, parts.is_admin, partial(catalog_of, parts)))
    if journal_path(parts.settings.home).exists():
        installer().shelf.read()  # Finishes what a killed process left.
