import ast

import pytest
import translations
from starlette.requests import Request
from support.waiting import until

from skillseam import SkillseamError
from skillseam.manage.models.admin import DOWNLOAD_JOB
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import joined, msg, on_page
from skillseam.protocol.text import counted
from skillseam.server.rendering.language import catalogue, language_of, script_words, translate

ADVICE = "Run `.venv/bin/python scripts/translations.py`; docs/contributing.md says what to do."


def test_the_catalogue_has_every_message_in_chinese_and_no_other():
    def entries(made):
        return {(entry.id, *entry.auto_comments) for entry in made}

    made = translations.extracted("zh")
    assert entries(made) ^ entries(catalogue("zh")) == set(), ADVICE
    assert list(translations.faults(made)) == [], ADVICE


def test_what_a_page_may_show_is_marked():
    assert list(translations.source_faults()) == [], ADVICE


def test_the_check_finds_prose_that_is_not_marked():
    source = """
fix = "Try again." if again else msg("Give up.")
raise SkillseamError("tool", "file_missing", f"There is no {name}.", msg("Attach {name}.", name))
"""
    assert sorted(node.lineno for node in translations.unmarked(ast.parse(source))) == [2, 3]


def test_the_browser_gets_only_the_words_of_its_scripts():
    assert script_words("zh") and "Try again." not in script_words("zh")


@pytest.mark.parametrize(
    ("message", "chinese"),
    [
        (joined(" ", [msg("The upload broke off."), msg("Try again.")]), "上传中断。请重试。"),
        (msg("Try again.") + " Buy a boat.", "请重试。 Buy a boat."),
        (msg("{name} is empty.", "Try again. {0}"), "Try again. {0} 是空的。"),
        (counted(1200, "row"), "1,200 行"),
        ("Try again.", "Try again."),
        (msg("Reworded since: {fix}", msg("Try again.")), "Reworded since: Try again."),
    ],
)
def test_messages_are_translated_and_all_else_stays(message, chinese):
    assert translate(message, "zh") == chinese
    assert translate(message, "en") == message


def test_a_fix_has_its_own_words_on_a_page():
    error = ErrorInfo(kind="auth", code="key_invalid", message="No.", fix=on_page("Add --yes.", msg("Try again.")))
    assert str(error) == translate(str(error), "en", page=False) == "No. Fix: Add --yes."
    assert translate(str(error), "en") == "No. Fix: Try again."
    assert translate(error.fix, "zh") == "请重试。"


@pytest.mark.parametrize(
    ("accepted", "cookie", "language"),
    [
        ("", "", "en"),
        ("zh-CN,zh;q=0.9,en;q=0.8", "", "zh"),
        ("fr, en;q=0.5, zh-TW;q=0.7", "", "zh"),
        ("en-US,zh", "", "en"),
        ("zh;q=0", "", "en"),
        ("zh;q=many,;;", "", "en"),
        ("zh", "en", "en"),
        ("en", "zh", "zh"),
        ("zh", "../x", "zh"),
    ],
)
def test_the_cookie_comes_before_the_browsers_wish(accepted, cookie, language):
    headers = [(b"accept-language", accepted.encode()), (b"cookie", f"skillseam_language={cookie}".encode())]
    assert language_of(Request({"type": "http", "headers": headers})) == language


async def test_a_refusal_is_in_the_readers_language(site):
    async with site.client_with(None) as nobody:
        response = await nobody.get("/api/me", headers={"Accept-Language": "zh-CN"})
    error = response.json()["error"]
    assert (error["code"], error["message"][-1], error["fix"][-1]) == ("token_invalid", "。", "。")


@pytest.mark.parametrize(("headers", "piped"), [({}, True), ({"X-Skillseam-Page": "1"}, False)])
async def test_only_a_command_is_told_to_pipe_a_key_in(site, headers, piped):
    response = await site.client.put("/api/skills/web-search/keys/SOME_KEY", json={"value": " "}, headers=headers)
    assert ("pipe it in" in response.json()["error"]["fix"]) is piped


IN_CHINESE = {"Accept-Language": "zh-CN", "X-Skillseam-Page": "1"}


async def test_a_warning_that_a_script_prints_is_in_the_pages_own_words(serve):
    site = await serve(model=None)
    saved = await site.client.put("/api/settings/model", json={"model": "openai:a"}, headers=IN_CHINESE)
    warning = saved.json()["warning"]
    assert (warning["message"], warning["fix"]) == ("OpenAI 需要密钥。", "请在设置中输入该模型的密钥。")


async def test_a_failed_download_is_told_in_the_readers_language(site):
    async def fail(job):
        job.say(msg("Try again."))
        raise SkillseamError("provider", "download_failed", msg("The disk is full."), msg("Try again."))

    site.runtime.jobs.start(DOWNLOAD_JOB, fail)
    await until(lambda: site.runtime.jobs.report(DOWNLOAD_JOB).state == "failed")
    download = (await site.client.get("/api/models", headers=IN_CHINESE)).json()["embedded"]["download"]
    assert download["error"]["fix"] == "请重试。"
    assert translate(site.runtime.jobs.report(DOWNLOAD_JOB).lines[0], "zh") == "请重试。"


async def test_a_page_is_not_sent_to_the_api_document_for_what_was_typed(site):
    refused = await site.client.put("/api/settings/keys", json={"address": "a", "apiKey": "\x01"}, headers=IN_CHINESE)
    assert refused.json()["error"]["fix"] == "请修改后重试。"


async def test_a_skills_page_says_in_chinese_how_to_install_a_program(bench, site):
    bench.skill("cutter", metadata={"openclaw": {"requires": {"bins": ["no-such-program"]}}})
    assert "请在本机安装 no-such-program" in (await site.client.get("/skills/cutter", headers=IN_CHINESE)).text
