"""The manual's code runs, as it is written."""

import asyncio
import json
import os
import shutil
import signal
import sys
import tomllib
from subprocess import PIPE

import pytest
from jinja2 import ChoiceLoader, DictLoader
from support.bench import collect
from support.manual import BLOCKS, ROOT, code_of, every_block
from support.scripted import call, text_of

from skillseam.server.rendering.templates import environment, fragment

PLUGINS = {"A whole plugin", "Tools", "Models", "Type adapters", "Prompt sections", "Extractors"}
PLUGINS |= {"More folders of skills"}
TRIED_BELOW = {("plugins", heading) for heading in PLUGINS}
TRIED_BELOW |= {("api", "OpenAI clients"), ("contributing", "Adding a page"), ("contributing", "Testing a page")}


def defined(page, heading):
    names = {"__name__": "example"}
    exec(code_of(page, heading, "python"), names)
    return names


def with_plugin(bench, heading, **options):
    runtime = bench.runtime(**options)
    defined("plugins", heading)["plugin"](runtime.resources)
    return runtime


def start(*command, **options):
    return asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE, **options)


async def output_of(code, folder):
    process = await start(sys.executable, "-c", code, cwd=folder)
    output, errors = await process.communicate()
    assert (process.returncode, errors.decode()) == (0, "")
    return output.decode()


@every_block("python", lambda block: block[:2] not in TRIED_BELOW)
async def test_a_program_runs(bench, server, block):
    assert "def plugin(" not in block.code, "Give this plugin a test that uses it."
    shutil.copy(ROOT / "examples/sales.xlsx", bench.root)
    output = await output_of(block.code, bench.root)
    assert output.split()[-1:] == (["final"] if "Runtime(" in block.code else [])


def test_the_whole_plugin_is_found_by_its_entry_point(bench, monkeypatch):
    project = tomllib.loads(code_of("plugins", "A whole plugin", "toml"))["project"]
    ((group, entries),) = project["entry-points"].items()
    ((name, target),) = entries.items()
    bench.file(f"site/{target.partition(':')[0]}.py", code_of("plugins", "A whole plugin", "python"))
    bench.file("site/words-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1\n")
    bench.file("site/words-1.dist-info/entry_points.txt", f"[{group}]\n{name} = {target}\n")
    monkeypatch.setenv("PYTHONPATH", str(bench.root / "site"))
    done = bench.command("tool", "run", "count_words", "--input", '{"text": "one two three"}', "--json")
    assert json.loads(done.stdout)["structuredData"] == 3


async def test_the_tool_runs_only_once_it_is_approved(bench):
    runtime = with_plugin(bench, "Tools")
    assert (await runtime.run_tool("ring_bell", {}, yes=True)).status == "blocked_missing_permission"
    chat = runtime.conversation()
    assert (await bench.turn(chat, "Ring", call("ring_bell"))).kinds[-1] == "question"
    assert [result.summary for result in (await collect(chat.answer("once"))).results] == ["Rang the bell."]


async def test_the_model_answers(bench):
    events = await collect(with_plugin(bench, "Models", model="echo:any").conversation().send("Hello there"))
    assert "Hello there" in events.of("final")[0].text
    (usage,) = events.of("usage")
    assert (usage.model, usage.cost) == ("echo:any", 0.001) and usage.input_tokens == usage.output_tokens > 0


async def test_the_added_folders_skill_runs_its_script(bench, monkeypatch):
    (bench.root / "team-skills").mkdir()
    bench.skill("tides", script="print('High at', 2 * 3)").rename(bench.root / "team-skills/tides")
    monkeypatch.chdir(bench.root)
    events = await bench.turn(with_plugin(bench, "More folders of skills").conversation(), "/tides")
    assert events.statuses == ["ok"] and events.results[0].structured_data["stdout"] == "High at 6\n"


async def test_the_adapter_reads_its_file(bench):
    bench.skill("diary", metadata={"skillseam": {"type": "document", "fileTypes": [".ics"]}})
    chat = with_plugin(bench, "Type adapters").conversation()
    events = await bench.turn(chat, "/diary", attachments=[bench.file("week.ics", "SUMMARY:Dentist\n")])
    assert events.statuses == ["ok"] and "SUMMARY:Dentist" in text_of(bench.model.requests[0])


async def test_the_section_reaches_the_prompt(bench):
    await bench.turn(with_plugin(bench, "Prompt sections").conversation(), "How far?")
    assert "in metres" in bench.model.requests[0].messages[0].text


async def test_the_extractor_raises_the_risk(bench):
    bench.skill("infra", "When you are sure, do a terraform apply.")
    catalog = await with_plugin(bench, "Extractors").seams.get_skill_catalog("global")
    (infra,) = (skill for skill in catalog if skill.skill_key == "infra")
    assert infra.risk_level == "high" and "terraform" in [need.name for need in infra.needs]


@pytest.fixture
def at_site(site, monkeypatch):
    """Points an example at the test's own server."""
    monkeypatch.setenv("SKILLSEAM_TOKEN", site.token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def moved(code):
        assert code.count("http") == code.count("http://127.0.0.1:8765") == 1
        return code.replace("http://127.0.0.1:8765", site.url)

    return moved


async def test_the_openai_client_gets_an_answer_about_its_file(bench, at_site):
    bench.model.steps = [call("table_profile", file="sales.xlsx"), "Sales grew."]
    assert "Sales grew." in await output_of(at_site(code_of("api", "OpenAI clients", "python")), ROOT)
    assert "Revenue" in text_of(bench.model.requests[-1])


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
async def test_curl_sends_a_file_and_follows_the_turn(at_site):
    script = at_site(code_of("api", "The API", "sh"))
    process = await start("sh", "-e", "-c", script, cwd=ROOT, start_new_session=True)
    try:
        seen = await asyncio.wait_for(process.stdout.readuntil(b'"final"'), 120)
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        await process.communicate()
    assert b"sales.xlsx" in seen


@pytest.fixture
def templates():
    added = {"things.html": "Adding a page", "cards/example.html": "Adding a card"}
    assert {block.heading for block in BLOCKS if block.language == "html"} == set(added.values())
    loader = DictLoader({name: code_of("contributing", heading, "html") for name, heading in added.items()})
    for language in ("en", "zh"):
        environment(language).loader = ChoiceLoader([loader, environment(language).loader])
    yield
    environment.cache_clear()


async def test_the_added_page_passes_its_own_test(templates, site, chromium):
    site.server.config.app.include_router(defined("contributing", "Adding a page")["router"])
    await defined("contributing", "Testing a page")["test_things_are_listed"](site, chromium)


def test_the_card_draws(templates):
    data = {"readings": [["Cork", 12]], "source": "https://example.com/"}
    drawn = fragment("en", "cards/example.html", data=data)
    assert "Cork" in drawn and 'href="https://example.com/"' in drawn
