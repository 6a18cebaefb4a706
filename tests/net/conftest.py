import pytest
from support.sites import Network

from skillseam.conversations.parts import parts_token
from skillseam.manage.skills.admin import SkillAdmin


@pytest.fixture
def network(monkeypatch):
    yield (network := Network(monkeypatch))
    network.close()


@pytest.fixture
def save(bench):
    """Saves variables for a skill, as `skills set` does."""

    async def save(skill, **variables):
        admin = SkillAdmin(bench.runtime().resources.use(parts_token), "local", None)
        for name, value in variables.items():
            await admin.set_variable(skill, name, value)

    return save
