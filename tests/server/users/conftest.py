import copy

import pytest


class Team:
    """Users of one site. Each is that site, as its user's token sees it."""

    def __init__(self):
        self._members = []

    def join(self, site, name, admin=False):
        account, token = site.runtime.stores.users.add(name, admin=admin)
        member = self.sign_in(site, token)
        member.id = account.id
        return member

    def sign_in(self, site, token):
        member = copy.copy(site)
        member.token, member.client = token, site.client_with(token)
        member.stores = site.runtime.stores
        self._members.append(member)
        return member

    async def aclose(self):
        for member in self._members:
            await member.client.aclose()


@pytest.fixture
async def team(serve):
    team = Team()
    yield team
    await team.aclose()
