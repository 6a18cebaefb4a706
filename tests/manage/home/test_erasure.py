import asyncio

from skillseam.manage.home.retention import erase_user, follow_erasures
from skillseam.packages.manager import _name_for, folders_of_user
from skillseam.server.chores import worker_chores
from skillseam.team.records import drop_packages


def log_in(home, user, skill):
    (folder := folders_of_user(home, user)[-1] / _name_for(f"installed:{skill}")).mkdir(parents=True)
    (folder / "login").write_text(user)


def logins(home):
    return sorted(path.read_text() for path in home.rglob("login"))


async def test_an_erased_users_homes_go_from_every_machine_and_nobody_elses(bench):
    stores = (runtime := bench.runtime()).stores
    ada, bo, cy = (stores.users.add(name)[0] for name in ("ada", "bo", "cy"))

    def use_skills():
        for account in (ada, bo, cy):
            log_in(bench.home, account.id, "removed")
            log_in(bench.home, account.id, "mail")
        drop_packages(bench.home, "removed")

    for account in (ada, bo, cy):
        stores.users.remove(account)
    await erase_user(stores, runtime.turns, ada.id)
    await erase_user(stores, runtime.turns, bo.id)
    stores.users.restore(bo)
    stores.users.remove(bo)  # This time the data is to be kept.
    use_skills()  # What a machine that took no part in the erasures still holds.
    await follow_erasures(stores)
    assert logins(bench.home) == sorted([bo.id, cy.id] * 2)
    await erase_user(stores, runtime.turns, cy.id)
    assert logins(bench.home) == [bo.id] * 2


async def test_a_worker_follows_an_erasure_that_it_missed(bench):
    stores = (runtime := bench.runtime()).stores
    await erase_user(stores, runtime.turns, ada := stores.users.add("ada")[0].id)
    log_in(bench.home, ada, "mail")
    async with worker_chores(runtime), asyncio.timeout(30):
        while any(folder.exists() for folder in folders_of_user(bench.home, ada)):
            await asyncio.sleep(0.01)
    assert logins(bench.home) == []
