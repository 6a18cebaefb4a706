"""The migrations run for a process's first new SQLite home. Later ones get the statements that they came to."""

from alembic import command

_upgrade = command.upgrade
_statements = []


def replaying_migrations(monkeypatch):
    monkeypatch.setattr(command, "upgrade", _upgrade_or_replay)


def _upgrade_or_replay(config, revision):
    connection = config.attributes["connection"]
    driver = connection.connection.driver_connection
    wants_all = connection.dialect.name == "sqlite" and revision == "head"
    is_new = wants_all and not driver.execute("select 1 from sqlite_master").fetchall()
    if is_new and _statements:
        for statement in _statements:
            driver.execute(statement)
        return
    _upgrade(config, revision)
    if is_new:
        _statements.extend(list(driver.iterdump())[1:-1])  # Without its BEGIN and COMMIT.
