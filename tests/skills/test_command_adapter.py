import json

import pytest

ECHO = "import json, sys\nprint(json.dumps(sys.argv[1:]))"
FORECAST = {
    "command": "python3 {skillDir}/scripts/main.py {port} --days={days} {metric} --chart={chart}",
    "parameters": {
        "port": {"type": "string"},
        "days": {"type": "integer", "default": 1},
        "metric": {"type": "boolean", "required": False},
        "chart": {"type": "file", "required": False},
    },
}


@pytest.fixture
def use(bench):
    bench.skill("tides", script=ECHO, metadata={"skillseam": {"entrypoints": {"forecast": FORECAST}}})
    runtime = bench.runtime()

    async def use(**skill_input):
        return await runtime.run_tool("skill_use", {"skill": "tides", "input": skill_input})

    return use


def argv(result):
    assert result.ok, result.error
    return json.loads(result.structured_data["stdout"])


@pytest.mark.parametrize(
    "port", ["a; touch x", "$(id) `id` $SKILL_DIR", "it's {days}", "/tmp/x scripts/main.py", "两个 词\n*"]
)
async def test_an_argument_stays_one_argument(use, port):
    assert argv(await use(entrypoint="forecast", arguments={"port": port})) == [port, "--days=1"]


@pytest.mark.parametrize(
    "arguments",
    [["Cork", "metric=true", "3"], ["--days", "3", "--metric", "Cork"], {"port": "Cork", "days": 3.0, "metric": True}],
)
async def test_arguments_go_by_position_or_by_name(use, arguments):
    assert argv(await use(arguments=arguments)) == ["Cork", "--days=3", "--metric"]


@pytest.mark.parametrize(("arguments", "said"), [(["--dayz"], "no parameter --dayz"), (["Cork", "--days"], "no value")])
async def test_a_mistyped_option_is_never_taken_for_a_value(use, arguments, said):
    assert said in (await use(arguments=arguments)).error.message


async def test_every_bad_argument_is_reported_before_anything_runs(use):
    result = await use(entrypoint="forecast", arguments={"days": "soon", "chart": "gone.png"})
    assert result.status == "blocked_invalid_input"
    assert [problem.code for problem in result.preflight.blockers] == ["invalid_input", "invalid_input", "file_missing"]
    assert "forecast(port: string, days?: integer" in result.error.fix
    assert "forecast(" in (await use(entrypoint="hindcast")).error.fix


async def test_loading_alone_lists_the_entrypoints_and_runs_none_that_needs_an_argument(use):
    data = (await use()).structured_data
    assert "stdout" not in data and data["entrypoints"][0].startswith("forecast(port")


@pytest.mark.parametrize(("risk", "runs"), [("low", True), ("high", False)])
async def test_naming_runs_a_lone_script_only_if_its_risk_is_low(bench, risk, runs):
    bench.skill("dice", "Run `python3 scripts/main.py`.", script="print(4)", metadata={"skillseam": {"risk": risk}})
    (result,) = (await bench.ask("/dice")).results
    assert result.structured_data.get("stdout") == ("4\n" if runs else None)


@pytest.mark.parametrize(("printed", "card"), [('[{"port": "Cork", "metres": 4}]', "table"), ("no tides", "command")])
async def test_output_goes_on_the_manifests_card_when_it_can_be_drawn_there(bench, printed, card):
    bench.skill("tides", script=f"print({printed!r})", metadata={"skillseam": {"render": "table"}})
    result = await bench.runtime().run_tool("skill_use", {"skill": "tides", "input": {"run": True}})
    assert result.render_hints.card == card
    assert result.structured_data.get("rows") == ([["Cork", 4]] if card == "table" else None)


def test_a_scheduler_can_run_a_skill_and_learns_when_nothing_ran(bench):
    bench.skill("echo", "```bash\npython3 scripts/main.py WORD\n```", script=ECHO)
    bench.skill("advice")
    done = bench.command("skills", "run", "echo", "--json", "--", "--loud", "a b")
    assert (done.returncode, json.loads(done.stdout)["structuredData"]["stdout"]) == (0, '["--loud", "a b"]\n')
    done = bench.command("skills", "run", "advice")
    assert done.returncode == 1 and "needs a model" in done.stdout
