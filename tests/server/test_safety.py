import jsonschema
import pytest
from support.scripted import call


def code(response):
    return response.status_code, response.json()["error"]["code"]


async def test_every_route_but_the_health_checks_needs_the_token(site):
    paths = (await site.client.get("/api/openapi.json")).json()["paths"]
    assert len(paths) > 15
    for token in (None, "wrong"):
        async with site.client_with(token) as stranger:
            opened = {
                path
                for path, methods in (paths | dict.fromkeys(("/", "/api/openapi.json"), ("get",))).items()
                for method in methods
                if (await stranger.request(method, path)).status_code != 401
            }
        assert opened == {"/healthz"}


async def test_a_generated_token_outlasts_a_restart_and_is_private(bench, serve):
    assert (await serve()).token == (await serve()).token
    assert (bench.home / "token").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("host", ["rebound.example", "localhost.rebound.example", "localhost@rebound.example", "["])
async def test_a_foreign_host_name_is_refused(site, host):
    assert code(await site.client.get("/api/me", headers={"Host": host})) == (403, "host_refused")


async def test_a_configured_host_name_is_served(bench, serve):
    bench.config('allowed_hosts = ["Skills.example"]')
    assert (await (await serve()).client.get("/api/me", headers={"Host": "skills.example:443"})).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_a_page_from_another_origin_is_refused(site, headers):
    assert code(await site.client.post("/api/conversations", headers=headers)) == (403, "origin_refused")
    assert (await site.client.post("/api/conversations", headers={"Origin": site.url})).status_code == 201


async def test_an_upload_keeps_its_name_and_stays_in_its_folder(bench, site):
    path = await site.new()
    uploads = [await site.upload(path, name, b"a,b\n1,2\n") for name in ("季度 收入.csv", "../../up.csv", "..")]
    await site.send(path, "Look", attachments=uploads)
    names = [file["name"] for file in (await site.stored(path))[0]["attachments"]]
    assert names == ["季度 收入.csv", "up.csv", "file"]
    download = await site.client.get(f"{path}/files/季度 收入.csv")
    assert download.content == b"a,b\n1,2\n"
    assert "filename*=UTF-8''%E5%AD%A3%E5%BA%A6%20" in download.headers["content-disposition"]
    assert [found.parent.name for found in bench.home.rglob("up.csv")] == ["workspace"]


async def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(bench, serve):
    async def undeclared():
        for _ in range(3):
            yield bytes(2**19)

    bench.config("upload_megabytes = 1")
    site = await serve()
    path = await site.new()
    for body in (bytes(2**20 + 1), undeclared()):
        assert code(await site.client.post(f"{path}/attachments?name=big.bin", content=body)) == (413, "too_large")
    assert not list(bench.home.rglob("big.bin"))


async def test_an_upload_may_be_bigger_than_any_other_request(site):
    path = await site.new()
    assert await site.upload(path, "big.bin", bytes(9 * 2**20))
    assert (await site.client.post(f"{path}/messages", json={"text": "a" * 9 * 2**20})).status_code == 413


async def test_a_link_or_dots_lead_to_no_file_outside_the_workspace(bench, site):
    path = await site.new()
    await site.send(path, "Hello")
    await site.stored(path)
    (next(bench.home.glob("conversations/*/workspace")) / "link").symlink_to(bench.home / "token")
    for name in ("link", "..%2F..%2F..%2Ftoken", str(bench.home / "token").replace("/", "%2F"), "a%00b"):
        assert code(await site.client.get(f"{path}/files/{name}")) == (404, "file_missing")


@pytest.mark.parametrize(
    ("name", "media_type"), [("a.html", "text/html"), ("a.svg", "image/svg"), ("a.js", "text/plain")]
)
async def test_an_artifact_is_served_inert(bench, site, name, media_type):
    bench.model.steps = [call("file_write", path=name, content="<script>fetch('/api/me')</script>")]
    path = await site.new()
    await site.send(path, "Write")
    made = next(event for event in await site.stored(path) if event["type"] == "tool_result")
    for query in ("", "?inline=true"):
        headers = (await site.client.get(f"{path}/artifacts/{made['toolCallId']}/0{query}")).headers
        assert headers["content-security-policy"].startswith("sandbox; default-src 'none'")
        assert headers["content-type"].startswith(media_type)
        assert headers["x-content-type-options"] == "nosniff"


async def test_a_misspelt_field_is_named(site):
    response = await site.client.post(f"{await site.new()}/messages", json={"txt": "Hello"})
    assert code(response) == (422, "invalid_input")
    assert "txt" in response.json()["error"]["message"]


async def test_the_openapi_document_is_built_with_no_warning(site, recwarn):
    assert (await site.client.get("/api/openapi.json")).json()["openapi"]
    assert [str(warning.message) for warning in recwarn if issubclass(warning.category, UserWarning)] == []


async def test_the_openapi_document_gives_each_refusal_the_shape_that_it_has(site):
    document = (await site.client.get("/api/openapi.json")).json()
    for path in ("/api/conversations/{id}", "/v1/models/{model}"):
        shape = document["paths"][path]["get"]["responses"]["default"]["content"]["application/json"]["schema"]
        refused = await site.client.get(path.format(id="none", model="none"))
        assert refused.status_code == 404
        jsonschema.validate(refused.json(), shape | {"components": document["components"]})
