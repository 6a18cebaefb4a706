import pytest

CURL = "```bash\ncurl https://api.tides.org/v1/harbours\n```"


def test_a_skill_of_instructions_alone_has_the_defaults(shelf):
    skill = shelf.load(body="Write in short sentences.", description="Advice on style.")
    assert (skill.skill_type, skill.call_pattern, skill.risk_level) == ("command", "instructions", "low")
    assert (skill.needs, skill.entrypoints, skill.warnings) == ((), (), ())


@pytest.mark.parametrize(
    ("description", "body", "skill_type", "card", "takes", "gives"),
    [
        ("Analyse Excel workbooks.", "", "document", "table", "file", "table"),
        ("读取并总结 PDF 文档。", "", "document", "document", "file", "text"),
        ("Search the web for news.", "", "search", "search", "query", "sources"),
        ("Fill in forms with Playwright.", "", "browser", "browser", "url", "page"),
        ("Heights of the tide.", CURL, "api", "generic", "arguments", "record"),
        ("Generate images without browser automation.", "", "command", "generic", "text", "image"),
    ],
)
def test_the_type_carries_through_to_kinds_and_card(shelf, description, body, skill_type, card, takes, gives):
    skill = shelf.load(description=description, body=body)
    assert (skill.skill_type, skill.result_shape) == (skill_type, card)
    assert takes in skill.input_kinds
    assert gives in skill.output_kinds
    assert skill_type == "command" or skill.evidence["skillType"][0].text in f"description: {description}\n{body}"


@pytest.mark.parametrize(
    ("description", "body", "file_types"),
    [
        ("Create, read or edit spreadsheets (.xlsx, .csv).", "", {".xlsx", ".csv"}),
        ("Convert Word documents to PDF.", "", {".docx"}),
        ("Generate PDF reports from Markdown.", "", {".md"}),
        ("把 CSV 转成 PDF。", "", {".csv"}),
        ("A Node.js client that returns JSON, from https://a.sh/x.pdf", "Call `.json()`; edit config.yaml.", set()),
        ("Edit slides. Do not use for PDF files.", "", set()),
        ("Transcribe audio.", "## Supported formats\n- mp3, wav\n\n## Output formats\n- srt", {".mp3", ".wav"}),
        ("Speech by OpenAI, with output formats such as mp3.", "", set()),
        ("Draw a cover.", "```bash\n/tides post.md --ref style.webp -o cover.gif\n```", {".md", ".webp"}),
        ("Tide tables.", "```bash\ntides download chart today.pdf\n```", set()),
        ("Trim videos.", "```bash\nffmpeg -i input.mov -o clip.gif\n```", {".mov"}),
    ],
)
def test_file_types_are_inputs_only(shelf, description, body, file_types):
    assert set(shelf.load(description=description, body=body).supported_file_types) == file_types


def test_only_a_skill_that_cannot_start_from_nothing_requires_a_file(shelf):
    assert shelf.load("a", description="Extract tables from PDF files.").requires_files
    assert not shelf.load("b", description="Create or edit PDF files.").requires_files


@pytest.mark.parametrize(
    ("description", "body", "code", "risk"),
    [
        ("Count words.", "", "print(1)", "low"),
        ("Count words.", "", "import pandas", "medium"),
        ("Count words.", "", "urllib.request.urlopen(address)", "medium"),
        ("Heights.", CURL.replace("curl", "curl -X POST").replace("harbours", "search"), None, "medium"),
        ("Heights.", CURL.replace("curl", "curl -X DELETE"), None, "high"),
        ("Release it.", "```sh\ngit push\n```", None, "high"),
        ("Send emails to a list.", "", "print(1)", "high"),
        ("Deploy with care: a checklist.", "Think first.", None, "low"),
    ],
)
def test_risk_follows_what_the_skill_reaches(shelf, description, body, code, risk):
    skill = shelf.load(description=description, body=body, files={"scripts/run.py": code} if code else {})
    assert skill.risk_level == risk
    assert bool(skill.evidence.get("riskLevel")) == (risk != "low")


def test_a_lone_script_is_the_default_entrypoint(shelf):
    files = {
        "scripts/heights.py": '"""Print the heights."""\nimport helper\nhelper.show()',
        "scripts/helper.py": "def show(): ...",
        "install.sh": "true",
    }
    skill = shelf.load(files=files)
    (entrypoint,) = (each for each in skill.entrypoints if each.name == skill.default_entrypoint)
    assert entrypoint.command == ("python3", "{skillDir}/scripts/heights.py")
    assert (entrypoint.description, entrypoint.takes_arguments) == ("Print the heights.", False)
    assert (skill.call_pattern, skill.result_shape) == ("script", "command")
    assert "helper" not in [each.name for each in skill.entrypoints]


@pytest.mark.parametrize(
    ("scripts", "default"), [(["a.py", "b.py"], None), (["a.py", "main.py"], "main"), (["cleanup.sh"], None)]
)
def test_a_default_among_scripts_must_be_plain(shelf, scripts, default):
    assert shelf.load(files={f"scripts/{name}": "print(1)" for name in scripts}).default_entrypoint == default


@pytest.mark.parametrize(
    ("file", "code", "body", "launcher"),
    [
        ("a.py", "import argparse\nmain()", "", ("python3",)),
        ("a.sh", 'echo "$1"', "", ("bash",)),
        ("a", "#!/usr/bin/env node\nprocess.argv", "", ("node",)),
        ("a.ts", "", "`bun scripts/a.ts Bergen`", ("bun",)),
    ],
)
def test_a_script_has_its_interpreter_and_says_that_it_takes_arguments(shelf, file, code, body, launcher):
    (entrypoint,) = shelf.load(body=body, files={f"scripts/{file}": code}).entrypoints
    assert (entrypoint.command[:-1], entrypoint.takes_arguments) == (launcher, True)


def test_hints_come_from_keys_quotes_and_lists(shelf):
    skill = shelf.load(
        front="triggers: [ebb]",
        description='Tides. Use when the user says "high water". Do not use for "weather".',
        body="## When to use\n- Planning a crossing\n\n## When not to use\n- Rivers",
    )
    assert skill.trigger_hints == ("ebb", "high water", "Planning a crossing")
