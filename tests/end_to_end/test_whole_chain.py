"""Promises that each layer could keep alone, and the chain still break."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.scripted import call, text_of
from support.tools import Door

from skillseam import ModelTraits


def stdout_of(events):
    return [result.structured_data["stdout"] for result in events.results if "stdout" in result.structured_data]


async def test_the_namesake_that_is_listed_under_the_bare_name_is_the_one_that_runs(bench, scratch_home, monkeypatch):
    monkeypatch.delenv("SKILLSEAM_SKILLS_PATH")
    for owner, place in {"project": bench.root, "user": scratch_home}.items():
        written = bench.skill("report", f"Follow the {owner}.", script=f"print('{owner}')")
        shutil.move(written, place / ".agents/skills/report")
    runtime = bench.runtime(skills=None)
    steps = call("skill_use", skill="report"), call("shell_run", command="python3 scripts/main.py")
    events = await bench.turn(runtime.conversation(), "Go", *steps)
    listed = (await runtime.skill_admin().status("report")).capability
    assert Path(listed.path).is_relative_to(bench.root) and str(scratch_home) in "".join(listed.warnings)
    assert "Follow the project." in text_of(bench.model.requests[-1]) and stdout_of(events)[-1] == "project\n"


@pytest.mark.parametrize(("window", "whole"), [(128_000, True), (8_000, False)])
async def test_long_instructions_reach_the_model_whole_or_with_a_way_to_the_rest(bench, window, whole):
    rules = [f"Rule {number}: keep each figure beside the source that it came from." for number in range(400)]
    bench.skill("ledger", "\n".join(rules))
    bench.model.model_traits = ModelTraits(context_tokens=window)
    chat = bench.runtime().conversation()
    await bench.turn(chat, "Go", call("skill_use", skill="ledger"))
    shown = bench.model.requests[-1].messages[-1].text
    assert all(rule in shown for rule in rules) == whole
    if not whole:
        lacking = next(rule for rule in rules if rule not in shown)
        await bench.turn(chat, "More", call("result_read", **json.loads(re.search(r'\{"call": .*?\}', shown)[0])))
        assert lacking[-20:] in bench.model.requests[-1].messages[-1].text


async def test_a_program_counts_only_where_commands_run_and_the_user_can_overrule_that(bench, monkeypatch):
    program = bench.file(bench.home / "bin/forge", "#!/bin/sh\n")  # No command may see into our home.
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    bench.skill("s", metadata={"openclaw": {"requires": {"bins": ["forge"]}}})
    events = await bench.ask("Go", call("shell_run", command="forge"), call("skill_use", skill="s"))
    assert shutil.which("forge") and events.statuses[0] != "ok"
    assert events.statuses[1] == "blocked_missing_dependency"

    bench.file(bench.home / "overlays/s.yaml", "remove: {bins: [forge]}")
    assert (await bench.ask("/s")).statuses == ["ok"]


async def test_no_command_gets_the_models_key(bench, monkeypatch):
    for name in ("SKILLSEAM_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "the-models-own")
    # Backwards, since the key itself would be masked.
    bench.skill("s", script="import os; print(str(os.environ)[::-1])")
    steps = [call("shell_run", command="python3 scripts/main.py", skill="s"), call("shell_run", command="env | rev")]
    seen = [text[::-1] for text in stdout_of(await bench.ask("Go", *steps))]
    assert len(seen) == 2 and all("PATH" in text and "the-models-own" not in text for text in seen)


async def test_a_flood_of_output_leaves_the_next_turn_small_and_can_still_be_read(bench):
    chat = bench.runtime().conversation()
    (flood,) = (await bench.turn(chat, "Go", call("shell_run", command="yes 123456789 | head -c 20000000"))).results
    kept = flood.structured_data["stdoutFile"]
    events = await bench.turn(chat, "How much?", call("shell_run", command=f"wc -c < {kept}"))
    assert (stdout_of(events), events[-1].type) == (["20000000\n"], "final")
    assert kept in text_of(bench.model.requests[0]) and len(text_of(bench.model.requests[0])) < 30_000


async def test_an_attachment_keeps_its_name_for_the_model_and_for_scripts_turns_and_a_restart_later(bench):
    chat = bench.runtime().conversation("c")
    await bench.turn(chat, "Keep this", attachments=[bench.file("季度 收入.csv", "收入\n7\n")])
    await bench.turn(chat, "Something else")
    events = await bench.turn(
        bench.runtime().conversation("c"), "Now", call("shell_run", command="cat '季度 收入.csv'")
    )
    assert "季度 收入.csv" in text_of(bench.model.requests[0]) and stdout_of(events) == ["收入\n7\n"]


async def test_what_a_script_writes_is_a_download_on_its_card(bench, site):
    bench.model.steps = [call("shell_run", command="echo words > summary.docx")]
    await site.send(path := await site.new(), "Write it")
    await site.stored(path)
    async with site.client.stream("GET", path.replace("/api/conversations", "/c") + "/stream") as stream:
        async for line in stream.aiter_lines():
            if link := re.search(r'href=\\?"(/api/[^"\\]*/artifacts/[^"\\?]*)', line):
                break
    download = await site.client.get(link[1])
    assert download.content == b"words\n" and "summary.docx" in download.headers["content-disposition"]


def test_what_a_script_writes_is_a_real_path_in_the_terminal(bench, server):
    server.steps = [call("shell_run", command="echo words > summary.docx")]
    done = bench.command("ask", "Write it")
    assert Path(re.search(r"/\S+/summary\.docx", done.stdout + done.stderr)[0]).read_text() == "words\n"


async def test_a_call_that_is_written_in_the_reply_needs_the_usual_approval(bench, server):
    server.steps = ['<tool_call>{"name": "open", "arguments": {}}</tool_call>']
    events = await bench.turn(bench.runtime(tools=[door := Door()], model=None).conversation(), "Open it")
    assert (events[-1].type, events[-1].permissions[0].target, door.opened) == ("question", "door.example", 0)
