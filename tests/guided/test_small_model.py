import pytest
from support.scripted import call, text_of

from skillseam import ModelTraits, tool
from skillseam.guided.wording import language_of, unsupported_figures

SALES = "城市,销售额\n北京,120\n上海,345\n北京,50\n"


@pytest.fixture
def chat(bench):
    bench.model.model_traits = ModelTraits(small=True, context_tokens=8000)
    return bench.runtime().conversation()


def offers(bench):
    return [([schema["function"]["name"] for schema in r.tools], r.must_call) for r in bench.model.requests]


async def test_small_talk_gets_no_tools(bench, chat):
    await bench.turn(chat, "你好")
    assert offers(bench) == [([], False)]


async def test_a_figure_that_no_result_holds_is_left_out_or_flagged(bench, chat):
    steps = "OTHER", "- Total: 515\n- Elsewhere: 4,074\n- No gaps"
    events = await bench.turn(chat, "Write to Ann", *steps, attachments=[bench.file("a.csv", SALES)])
    assert events[-1].text == "- Total: 515\n- No gaps" and "4,074" in events.of("notice")[0].error.message
    events = await bench.ask("What is 17% of 240?", "It is 41.8.")
    assert events.of("notice")[0].error.code == "figure_unsupported" and events[-1].text == "It is 41.8."


async def test_a_script_skill_must_be_run_once_loaded_but_not_when_blocked(bench, chat):
    usage, script = "```bash\npython3 scripts/main.py PORT\n```", "import sys\nprint('six at', sys.argv[1])"
    bench.skill("tides", usage, description="Tide tables for harbours.", script=script)
    bench.skill("keyed", usage, script=script, metadata={"openclaw": {"requires": {"env": ["KEYED_TOKEN"]}}})
    await bench.turn(chat, "/tides Cork", call("shell_run", command="python3 scripts/main.py Cork"))
    assert offers(bench) == [(["shell_run"], True), ([], False)] and "six at Cork" in text_of(bench.model.requests[-1])
    assert str(bench.skills) not in text_of(bench.model.requests[0])
    events = await bench.turn(chat, "/keyed 科克港的潮汐")
    assert offers(bench) == [] and events[-1].text.startswith("这件事没有办成。") and "KEYED_TOKEN" in events[-1].text


async def test_a_programs_own_tools_are_offered_by_shared_words(bench):
    def named(name):
        def function():
            return name

        function.__name__ = name
        return tool(function)

    bench.model.model_traits = ModelTraits(small=True)
    tools = [named(f"count_{animal}") for animal in ("ants", "bees", "cats", "dogs", "eels", "yaks")]
    await bench.turn(bench.runtime(tools=tools).conversation(), "Any yaks?")
    ((names, _),) = offers(bench)
    assert (names[0], len(names)) == ("count_yaks", 4)


@pytest.mark.parametrize(
    ("answer", "doubtful"),
    [
        ("157,081 or 157081", []),
        ("About 157 thousand, 15.7万", []),
        ("36.7%, top 3", []),
        ("157,080 and 4.5", ["157,080", "4.5"]),
    ],
)
def test_a_rounded_figure_is_supported_and_a_changed_one_is_not(answer, doubtful):
    assert unsupported_figures(answer, ["Total: 157,081. Share: 0.3666."]) == doubtful


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("使用 acme-xlsx 这个 skill，帮我分析下", "zh"),
        ("これを分析して", "ja"),
        ("What is the total of 销售额 by region?", ""),
        ("请用英文总结这个文件", ""),
        ("谁的英语成绩最高？", "zh"),
        ("把第一段翻译成英文", ""),
    ],
)
def test_the_language_to_answer_in_is_the_messages_own(text, expected):
    assert language_of(text) == expected
