import pytest
from support.sites import Network


@pytest.fixture
def network(monkeypatch):
    yield (network := Network(monkeypatch))
    network.close()


@pytest.fixture
def save(bench):
    """Saves variables for a skill, as `skills set` does."""

    async def save(skill, **variables):
        admin = bench.runtime().skill_admin()
        for name, value in variables.items():
            await admin.set_variable(skill, name, value)

    return save
