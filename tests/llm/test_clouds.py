"""The clouds' own libraries, with made-up credentials and loopback servers. No metadata address is asked."""

import hashlib
import hmac
import json
import re
import sys
import time
from contextlib import aclosing

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from llm.loopback import (
    Handler,
    Loopback,
    Reply,
    ask,
    collect,
    failure,
    messaged,
    refused,
    responded,
    streamed,
    text_of,
)
from support.page import assert_accessible, expect

from skillseam.llm.endpoint import check_endpoint, find_endpoint
from skillseam.llm.families import family_of
from skillseam.llm.service import ServerService
from skillseam.llm.transport import reply_request
from skillseam.manage.models.choice import Choice
from skillseam.protocol.errors import SkillseamError
from skillseam.settings import Settings

PROJECT = "/v1/projects/p-1/locations/global"
AZURE, MANTLE = "https://r.openai.azure.com", "https://bedrock-mantle.eu-west-1.api.aws"
VERTEX = f"https://aiplatform.googleapis.com{PROJECT}"


class CloudHandler(Handler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers, b""))
        self.respond(200, b'{"data": [{"id": "openai.gpt-5.4"}]}')

    def do_POST(self):
        body, cloud = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if self.path == "/token":
            cloud.issued += 1
            return self.respond(200, b'{"access_token": "google-token-%d", "expires_in": 3600}' % cloud.issued)
        cloud.seen.append((self.path, self.headers, body))
        usual = messaged if "anthropic" in self.path else responded if "responses" in self.path else streamed
        reply = cloud.replies.pop(0) if cloud.replies else usual("Hi")
        return self.respond(reply.status, reply.body, reply.headers)


@pytest.fixture
def cloud(monkeypatch, tmp_path, closed_port):
    with Loopback(CloudHandler) as server:
        server.seen, server.replies, server.issued = [], [], 0
        variables = {
            "AZURE_OPENAI_ENDPOINT": f"{server.url}/",
            "AWS_BEDROCK_BASE_URL": server.url,
            "GOOGLE_VERTEX_BASE_URL": server.url + PROJECT,
            "AWS_REGION": "eu-west-1",
            "BOTO_CONFIG": tmp_path / "absent",
            "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
            "PATH": tmp_path,  # With no real az or gcloud.
            "https_proxy": closed_port,
            "http_proxy": closed_port,
            "no_proxy": "127.0.0.1",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        yield server


@pytest.fixture
async def say():
    async with aclosing(ServerService(Settings())) as service:

        async def say(model):
            return text_of(await collect(service.stream(ask(model))))

        say.service = service
        yield say


@pytest.mark.parametrize(
    ("model", "address", "url"),
    [
        ("azure:gpt-5.4", f"{AZURE}/openai/v1/", f"{AZURE}/openai/v1/responses"),
        ("azure:mine", AZURE, f"{AZURE}/openai/v1/chat/completions"),
        ("azure:claude-sonnet-5-5", f"{AZURE}/anthropic/v1/messages", f"{AZURE}/anthropic/v1/messages"),
        ("azure:gpt-4o", classic := f"{AZURE}/openai/deployments/d/chat/completions?api-version=2024-10-21", classic),
        ("bedrock:openai.gpt-5.4", None, f"{MANTLE}/openai/v1/responses"),
        ("bedrock:openai.gpt-oss-120b", None, f"{MANTLE}/v1/chat/completions"),
        ("bedrock:anthropic.claude-sonnet-5-5", f"{MANTLE}/v1", f"{MANTLE}/anthropic/v1/messages"),
        ("vertex:gemini-3.5-flash", None, f"{VERTEX}/endpoints/openapi/chat/completions"),
        ("vertex:claude-x@1", None, f"{VERTEX}/publishers/anthropic/models/claude-x@1:streamRawPredict"),
        ("vertex:mine", f"{VERTEX}/endpoints/123", f"{VERTEX}/endpoints/123/chat/completions"),
        ("azure:gpt-4o", f"{AZURE}/models", f"{AZURE}/models/chat/completions"),
        ("bedrock:claude-x", "https://gateway.example/v1", "https://gateway.example/v1/chat/completions"),
    ],
)
def test_where_a_model_is_asked(model, address, url, scratch_home, monkeypatch):
    (scratch_home / ".aws").mkdir()
    (scratch_home / ".aws/config").write_text("[default]\nregion = us-east-1\n[profile work]\nregion = eu-west-1")
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p-1")
    endpoint = find_endpoint(model, Settings(model=model, base_url=address))
    assert str(reply_request(endpoint, model.partition(":")[2])[0]) == url
    assert endpoint.uses_machines_credentials == ("gateway" not in url)


def test_a_clouds_spelling_of_a_name_finds_its_family():
    assert family_of("us.anthropic.claude-sonnet-4-5") == family_of("claude-sonnet-4-5@20250929")
    assert family_of("claude-sonnet-4-5") == family_of("claude-sonnet-4-5@20250929") != family_of("unknown")


@pytest.mark.parametrize(
    ("provider", "library", "variable"),
    [
        ("azure", "azure.identity", "AZURE_OPENAI_ENDPOINT"),
        ("bedrock", "botocore", "AWS_REGION"),
        ("vertex", "google.auth", "GOOGLE_CLOUD_PROJECT"),
    ],
)
async def test_what_is_missing_is_named(provider, library, variable, say, request, monkeypatch):
    model = f"{provider}:m"
    assert variable in (await failure(say(model))).fix
    cloud = request.getfixturevalue("cloud")
    error = await failure(say(model))
    assert error.code == "key_missing" and "login" in error.fix and not cloud.seen
    monkeypatch.setitem(sys.modules, library, None)
    error = await failure(say(f"{provider}:other"))
    assert error.code == "dependency_missing" and f"--extra {provider}" in error.fix
    check_endpoint(model, find_endpoint(model, Settings(model=model, api_key="a-key")))


async def test_azure_takes_its_commands_sign_in_or_a_key(cloud, say, tmp_path, monkeypatch):
    await failure(say("azure:gpt-5.4"))
    token = json.dumps({"accessToken": "azure-token", "expires_on": int(time.time()) + 7200})
    (tmp_path / "az").write_text(f"#!/bin/sh\necho \"$@\" >> {tmp_path}/asked\necho '{token}'")
    (tmp_path / "az").chmod(0o700)
    assert [await say("azure:gpt-5.4") for _ in range(2)] == ["Hi"] * 2
    assert (tmp_path / "asked").read_text().count("https://cognitiveservices.azure.com") == 1
    cloud.replies = [refused(404, "The API deployment for this resource does not exist.", code="DeploymentNotFound")]
    assert (await failure(say("azure:gpt-5.4"))).code == "model_unknown"
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "a-key")
    assert [await say(model) for model in ("azure:mine", "azure:claude-x")] == ["Hi"] * 2
    sent = [(headers["Authorization"], headers["api-key"], headers["x-api-key"]) for _, headers, _ in cloud.seen]
    assert sent[2:] == [("Bearer azure-token", None, None), (None, "a-key", None), (None, None, "a-key")]


def aws_signature(method, path, headers, body, secret):
    """Worked out from the request as it arrived."""
    scope, names = re.search(r"Credential=\w+/(\S+), SignedHeaders=(\S+),", headers["Authorization"]).groups()
    lines = [f"{name}:{headers[name]}" for name in names.split(";")]
    request = "\n".join([method, path, "", *lines, "", names, hashlib.sha256(body).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


async def test_bedrock_is_signed_and_takes_new_credentials_with_no_restart(cloud, say, scratch_home, monkeypatch):
    def configure(secret):
        lines = f"aws_access_key_id = MADEUP\naws_secret_access_key = {secret}\naws_session_token = session-of-{secret}"
        (scratch_home / ".aws").mkdir(exist_ok=True)
        (scratch_home / ".aws/credentials").write_text(f"[default]\n{lines}")

    configure("old")
    cloud.replies = [refused(403, "The token session-of-old has expired")]
    error = await failure(say(model := "bedrock:anthropic.claude-sonnet-5-5"))
    assert error.code == "key_invalid" and "The token *** has" in error.message and "aws sso login" in error.fix
    configure("new")
    assert await say(model) == "Hi"
    assert [one.name for one in await say.service.list_models(model)] == ["openai.gpt-5.4"]
    for method, (path, headers, body) in zip(("POST", "GET"), cloud.seen[1:], strict=True):
        assert "/eu-west-1/bedrock-mantle/" in headers["Authorization"]
        assert headers["Authorization"].endswith(aws_signature(method, path, headers, body, "new"))
    cloud.replies = [Reply(b"", 307, {"Location": f"{cloud.url}/moved"})]
    await failure(say(model))
    assert [path for path, _, _ in cloud.seen[2:]] == ["/v1/models", "/anthropic/v1/messages"]
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-key")
    assert await say(model) == "Hi" and cloud.seen[-1][1]["Authorization"] == "Bearer a-key"


async def test_vertex_uses_a_service_account_only_at_its_own_address(cloud, say, tmp_path, monkeypatch):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    account = {"type": "service_account", "client_email": "a@example.com", "token_uri": f"{cloud.url}/token"}
    account |= {"private_key": rsa.generate_private_key(65537, 1024).private_bytes(*form).decode(), "project_id": "p-1"}
    (tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    assert [await say(f"vertex:{name}") for name in ("gemini-3.5-flash", "gemini-3.5-flash", "claude-x")] == ["Hi"] * 3
    assert [headers["Authorization"] for _, headers, _ in cloud.seen] == [f"Bearer google-token-{n}" for n in (1, 1, 2)]
    gemini, _, claude = (json.loads(body) for _, _, body in cloud.seen)
    assert gemini["model"] == "google/gemini-3.5-flash" and "anthropic_version" in claude and "model" not in claude

    async with aclosing(ServerService(Settings(model="vertex:m", base_url=f"{cloud.url}/v1"))) as elsewhere:
        await collect(elsewhere.stream(ask("vertex:m")))
    assert cloud.seen[-1][1]["Authorization"] == "Bearer none" and cloud.issued == 2


async def test_one_azure_resources_key_does_not_follow_to_another(bench, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", AZURE)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up-key-of-r")
    admin = bench.runtime(model=None).model_admin
    with pytest.raises(SkillseamError, match="is for another address"):
        await admin.save_form(Choice("azure:gpt-5.4", "https://other.openai.azure.com"))
    assert await admin.save_form(Choice("azure:gpt-5.4", "https://r.services.ai.azure.com")) is None


async def test_settings_chooses_a_cloud(serve, chromium, cloud, monkeypatch):
    site = await serve(model=None)
    page = await chromium.open(site, "/settings?provider=bedrock", language="zh")
    await expect(page.get_by_label("地址", exact=True)).to_have_value(cloud.url)
    await page.get_by_role("button", name="测试").click()
    await expect(page.locator("#outcome .danger")).to_contain_text("没有找到可用的 Bedrock 凭据")
    await assert_accessible(page)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    await page.get_by_role("button", name="保存").click()
    await expect(page.locator("#current")).to_contain_text("bedrock:openai.gpt-5.4")
    await site.send(path := await site.new(), "Hello")
    assert (await site.stored(path))[-1]["text"] == "Hi"
