"""One contract, for keys.json and for PostgreSQL."""

import pytest
from sqlalchemy import select, update
from support.masks import untagged

from skillseam import Capability, SkillseamError
from skillseam.store.tables import sealed_keys

MAIL, TIDES = (Capability(skill_key=key, description=key, origin=f"installed:{key}") for key in ("mail", "tides"))
VALUE = 'first "line" 密钥\nsecond line'

both = pytest.mark.parametrize("backend", ["sqlite", "postgres"], indirect=True)
postgres = pytest.mark.parametrize("backend", ["postgres"], indirect=True)


@pytest.fixture
def opened(backend, bench):
    return lambda: bench.runtime().stores


@both
async def test_a_key_belongs_to_one_user_and_one_skill(opened):
    secrets = opened().secrets
    for user, skill in (("ada", MAIL), ("ada", TIDES), ("bob", MAIL), ("bob", TIDES)):
        secrets.save(user, skill, "KEY", "old")
        secrets.save(user, skill, "KEY", f"{user} {skill.skill_key}")
    secrets.save("ada", MAIL, "NEVER_SAVED", None)

    def held():
        return [
            value
            for user in ("ada", "bob")
            for skill in (MAIL, TIDES)
            for value in secrets.for_skill(user, skill).values()
        ]

    assert held() == ["ada mail", "ada tides", "bob mail", "bob tides"]
    secrets.forget(TIDES.origin)
    assert held() == ["ada mail", "bob mail"]
    secrets.forget_user("bob")
    assert held() == ["ada mail"]
    assert secrets.everything() == {"ada": {MAIL.origin: {"KEY": "ada mail"}}}
    secrets.save("ada", MAIL, "KEY", None)
    assert held() == []


@both
async def test_another_process_sees_and_masks_a_new_key(opened):
    writer, reader = opened().secrets, opened()
    stamp = reader.secrets.stamp()
    assert not reader.secrets.for_skill("ada", MAIL)
    writer.save("ada", MAIL, "KEY", VALUE)
    assert untagged(reader.masker("ada").text(f"{VALUE}, second line")) == "[masked]\n[masked], [masked]"
    assert reader.secrets.for_skill("ada", MAIL) == {"KEY": VALUE} and reader.secrets.stamp() != stamp
    reader.secrets.also_mask("the server's")
    assert untagged(reader.secrets.masker("ada").text("the server's")) == "[masked]"
    for other in ("bob", None):
        assert untagged(reader.secrets.masker(other).text(f"{VALUE} the server's")) == f"{VALUE} [masked]"


@postgres
async def test_a_row_is_encrypted_and_opens_only_in_its_place(opened, bench):
    stores = opened()
    stores.secrets.save("ada", MAIL, "KEY", VALUE)
    with stores.database.transaction() as connection:
        assert "line" not in str(connection.execute(select(sealed_keys)).all())
        connection.execute(update(sealed_keys).values(owner="bob"))
    assert not (bench.home / "keys.json").exists()
    with pytest.raises(SkillseamError, match="cannot be read"):
        stores.secrets.for_skill("bob", MAIL)


@postgres
async def test_a_wrong_or_missing_secret_key_is_named_and_loses_nothing(opened, backend, monkeypatch):
    opened().secrets.save("ada", MAIL, "KEY", VALUE)
    for key in ("x" * 32, ""):
        monkeypatch.setenv("SKILLSEAM_SECRET_KEY", key)
        secrets = opened().secrets
        assert secrets.masker("ada").text(VALUE) == VALUE and not secrets.for_skill("ada", TIDES)
        with pytest.raises(SkillseamError, match="secret_key"):
            secrets.for_skill("ada", MAIL)
    with pytest.raises(SkillseamError, match="secret_key is not set"):
        secrets.save("ada", MAIL, "KEY", "another")
    monkeypatch.setenv("SKILLSEAM_SECRET_KEY", backend["SKILLSEAM_SECRET_KEY"])
    assert opened().secrets.for_skill("ada", MAIL) == {"KEY": VALUE}


@postgres
async def test_keys_can_be_saved_again_on_the_page_after_the_secret_key_is_lost(
    backend, bench, serve, opened, monkeypatch
):
    bench.skill("mail", metadata={"openclaw": {"requires": {"env": ["KEY"]}}})
    await bench.runtime().skill_admin().set_variable("mail", "KEY", VALUE)
    monkeypatch.setenv("SKILLSEAM_SECRET_KEY", "x" * 32)
    client = (await serve()).client
    assert "secret_key" in (await client.get("/skills/mail")).text
    assert (await client.get("/api/skills")).status_code == 200
    await client.put("/api/skills/mail/keys/KEY", json={"value": "the-new-value"})
    assert (await client.get("/api/skills/mail")).json()["preflight"]["status"] == "ready"
