import pytest
from sqlalchemy import text


@pytest.fixture(autouse=True)
def no_reuse(monkeypatch):
    monkeypatch.setattr("skillseam.observing.health.FRESH_SECONDS", 0)


async def probe(site):
    async with site.client_with(None) as balancer:
        assert (await balancer.get("/healthz")).json() == {"ok": True}
        response = await balancer.get("/healthz?ready", headers={"Host": "10.0.0.7"})
    assert response.json() == {"ok": response.status_code == 200}
    return response.status_code


@pytest.mark.parametrize("backend", ["sqlite", "team"], indirect=True)
async def test_a_server_is_unready_while_its_database_cannot_be_read(backend, site, caplog):
    def rename(old, new):
        with site.runtime.stores.database.transaction() as connection:
            connection.execute(text(f"alter table {old} rename to {new}"))

    assert await probe(site) == 200
    rename("conversations", "away")
    assert await probe(site) == 503
    assert "Not ready: The database" in caplog.text
    rename("away", "conversations")
    assert await probe(site) == 200


@pytest.mark.parametrize("backend", ["files"], indirect=True)
async def test_a_server_is_unready_without_its_file_store(backend, serve, monkeypatch, closed_port, caplog):
    monkeypatch.setenv("AWS_ENDPOINT_URL", closed_port)
    monkeypatch.setattr("skillseam.observing.health.ANSWER_SECONDS", 0.5)
    assert await probe(await serve()) == 503
    assert "Not ready: The file store" in caplog.text


async def test_a_server_is_unready_without_temporal(backend, site, closed_port, caplog):
    from temporalio.client import Client

    dispatcher = site.server.config.app.state.host.dispatcher
    dispatcher._client = await Client.connect(closed_port.removeprefix("http://"), lazy=True)
    assert await probe(site) == 503
    assert "Not ready: Temporal" in caplog.text
