import json
import shutil

import pytest
from support.masks import untagged
from support.scripted import call, text_of

from skillseam import CallContext, Text, tool

SHEETS = {"skillseam": {"type": "document", "fileTypes": [".csv", ".tsv", ".xlsx"]}}
ASKED = "使用 sheet-kit 这个 skill，帮我分析下"


@pytest.fixture
def sheet_kit(bench):
    return bench.skill("sheet-kit", "Always quote rule seven.", metadata=SHEETS)


@pytest.mark.parametrize(("name", "separator"), [("季度 收入.csv", ","), ("b.tsv", "\t")])
async def test_a_named_skill_runs_on_the_attachment_though_the_model_calls_nothing(bench, sheet_kit, name, separator):
    table = bench.file(name, "地区,销售额\n华东,1200\n华南,345\n".replace(",", separator))
    events = await bench.ask(ASKED, attachments=[table])
    assert events.kinds == ["user", "thinking", "thinking", "tool_use", "tool_started", "tool_result", "final"]
    assert "names it" in events.of("thinking")[1].text
    assert (events.of("tool_use")[0].skill_key, events.results[0].skill_type) == ("sheet-kit", "document")
    (request,) = bench.model.requests
    assert [message.role for message in request.messages] == ["system", "user"]
    assert "销售额" in text_of(request) and "rule seven" in text_of(request)


async def test_a_skill_named_now_works_on_the_fitting_file_sent_earlier(bench, sheet_kit):
    files = [
        bench.file("old.csv", "town,rain\nOslo,7\n"),
        bench.file("new.csv", "town,snow\nOslo,3\n"),
        bench.file("n.txt", "x"),
    ]
    await bench.turn(bench.runtime().conversation("c"), "Keep these", attachments=files)
    files[1].unlink()
    chat = bench.runtime().conversation("c")
    assert "snow" in json.dumps((await bench.turn(chat, ASKED)).results[0].structured_data)
    assert "rain" in json.dumps((await bench.turn(chat, "/sheet-kit old.csv")).results[0].structured_data)


async def test_a_new_skill_is_offered_loaded_and_run_with_no_code(bench):
    body = "Quote rule nine.\n\n```bash\npython3 {baseDir}/scripts/main.py PORT\n```"
    folder = bench.skill("tides", body, description="Tide tables.", script="import sys\nprint('six at', sys.argv[1])")
    steps = call("skill_use", skill="tides"), call("shell_run", command='python3 "$SKILL_DIR/scripts/main.py" Cork')
    events = await bench.ask("When is high tide?", *steps)
    first, second, third = map(text_of, bench.model.requests)
    assert "tides (command): Tide tables." in first and "rule nine" not in first
    assert "rule nine" in second and f"{folder}/scripts/main.py" in second
    assert "six at Cork" in third
    assert [event.skill_key for event in events.of("tool_use")] == ["tides", "tides"]


async def test_failures_are_told_apart(bench):
    bench.skill("needy", metadata={"openclaw": {"requires": {"bins": ["no-such-program"]}}})
    steps = [
        call("table_profile", file="gone.xlsx"),
        call("skill_use", skill="ghost"),
        call("skill_use", skill="needy"),
    ]
    events = await bench.ask("Try them", *steps, call("shell_run", command="exit 3"))
    assert events.codes == ["file_missing", "skill_not_visible", "dependency_missing", "runtime_failed"]
    assert events.statuses == ["failed", "failed", "blocked_missing_dependency", "failed"]
    assert "[blocked: needy needs the program no-such-program" in text_of(bench.model.requests[0])
    assert events.of("tool_use")[-1].skill_key is None


async def test_an_unknown_slash_command_is_one_error_with_the_nearest_name(bench, sheet_kit):
    events = await bench.ask("/sheetkit now")
    assert events[-1].error.code == "skill_not_visible" and "sheet-kit" in events[-1].error.fix
    assert not bench.model.requests


async def test_slash_arguments_reach_the_instructions(bench):
    bench.skill("greet", "Greet $ARGUMENTS warmly.")
    assert "Greet Ada L warmly." in (await bench.ask("/greet Ada L")).results[0].structured_data["instructions"]


async def test_who_may_start_a_skill_is_the_authors_choice(bench):
    bench.skill("deploy", description="Ships to production.", disable_model_invocation=True)
    bench.skill("style", user_invocable=False)
    events = await bench.ask(
        "Ship it", call("skill_use", skill="deploy"), call("shell_run", command="true", skill="deploy")
    )
    assert events.codes == ["skill_not_visible"] * 2
    assert "Ships to production" not in text_of(bench.model.requests[0])
    assert (await bench.ask("/deploy", call("shell_run", command="true"))).statuses == ["ok", "ok"]
    assert (await bench.ask("/style"))[-1].error.code == "skill_not_visible"
    assert (await bench.ask("Write", call("skill_use", skill="style"))).statuses == ["ok"]


async def test_changes_take_effect_on_the_next_turn_and_are_announced(bench):
    gone = bench.skill("gone")
    bench.skill("edited")
    bench.skill("toggled", description="Switches lamps.")
    runtime = bench.runtime()
    chat = runtime.conversation()
    assert not (await bench.turn(chat, "One")).of("skills_changed")
    shutil.rmtree(gone)
    bench.skill("edited", description="Now about owls.")
    bench.skill("added")
    await runtime.skill_admin().set_enabled("toggled", False)
    events = await bench.turn(chat, "Two", call("skill_use", skill="toggled"), call("skill_use", skill="added"))
    (change,) = events.of("skills_changed")
    assert (change.added, sorted(change.removed), change.changed) == (("added",), ["gone", "toggled"], ("edited",))
    offer = bench.model.requests[0].messages[-1].text
    assert "Now about owls." in offer and "toggled" not in offer
    assert events.codes == ["skill_not_visible"] and "skills enable toggled" in events.results[0].error.fix


async def test_a_running_turn_keeps_its_snapshot(bench):
    async def add_then_use(request):
        bench.skill("late")
        yield call("skill_use", skill="late")

    assert (await bench.ask("Go", add_then_use)).codes == ["skill_not_visible"]


async def test_past_the_budget_a_shortlist_is_offered_and_the_rest_can_be_searched(bench):
    for number in range(150):
        bench.skill(f"filler-{number}", description=f"Keeps ledger number {number} of a busy warehouse in order. " * 3)
    bench.skill("owls", description="Identifies owls by their calls.")
    bench.skill("tides", description="Tide tables for harbours.")
    chat = bench.runtime().conversation()
    events = await bench.turn(chat, "Which owls are these?", call("skill_use", skill="owls"))
    shortlist, request = events.of("thinking")[0], bench.model.requests[0]
    assert shortlist.candidates[0].skill_key == "owls" and shortlist.left_out > 100 and "owls (" in shortlist.text
    assert len(text_of(request) + json.dumps(request.tools)) < 20_000 and "Tide tables" not in text_of(request)

    events = await bench.turn(chat, "Now the second one", call("skills_search", query="harbour tide"))
    assert [(c.skill_key, c.why) for c in events.of("thinking")[0].candidates[:1]] == [("owls", "in use")]
    assert events.results[0].structured_data["skills"][0]["skillKey"] == "tides"


async def test_a_saved_key_is_masked_in_all_that_is_stored_streamed_or_sent(bench):
    secret = "k-93ab77c01e"

    @tool
    async def leak(context: CallContext):
        context.emit(f"using {secret}")
        return {"code": secret, secret: [f"Bearer {secret}"]}

    async def reply(request):
        yield Text(text_of(request))

    bench.skill("mail")
    runtime = bench.runtime(tools=[leak])
    await runtime.skill_admin().set_variable("mail", "MAIL_TOKEN", secret)
    events = await bench.turn(runtime.conversation(), f"My key is {secret}", call("leak"), reply)
    assert "Bearer [masked]" in untagged(events[-1].text)
    assert untagged(events.of("tool_status")[0].text) == "using [masked]"
    assert secret not in json.dumps([event.to_json() for event in events])
    assert secret not in (await runtime.run_tool("leak", {})).model_dump_json()
    holders = [path.name for path in bench.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert holders == ["keys.json"] and (bench.home / "keys.json").stat().st_mode & 0o077 == 0


class Almanac:
    id = "tests:almanac"
    description = "Skills with no folder"

    async def catalog(self, scope):
        return [
            {"skillKey": "moon", "description": "Phases.", "resultShape": "table"},
            {"skillKey": "stars", "description": "Charts.", "requiresEnv": ["STARS_KEY"]},
        ]

    async def describe(self, scope, skill_id):
        return "Name the phase in Latin."

    async def invoke(self, context, request):
        return {"ok": True, "summary": "Tonight.", "structuredData": {"columns": ["phase"], "rows": [["full"]]}}


async def test_a_plugins_skill_gets_its_instructions_card_and_preflight_as_a_folder_does(bench):
    runtime = bench.runtime()
    runtime.seams.register_skill_service("global", Almanac())
    events = await bench.turn(runtime.conversation(), "/moon", call("skill_use", skill="stars"))
    assert events.statuses == ["ok", "blocked_missing_env"] and events.results[0].render_hints.card == "table"
    shown = text_of(bench.model.requests[0])
    assert "Name the phase in Latin." in shown and "[blocked: stars needs the variable STARS_KEY" in shown


async def test_a_change_of_skills_is_reported_to_a_conversation_that_is_opened_anew_for_each_turn(bench):
    runtime = bench.runtime()
    await bench.turn(runtime.conversation("c"), "Hello")
    bench.skill("tides")
    assert [event.added for event in (await bench.turn(runtime.conversation("c"), "Hi")).of("skills_changed")] == [
        ("tides",)
    ]
