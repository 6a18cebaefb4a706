import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillseam.skills.infer.lines import plain_line
from skillseam.skills.infer.shell import split_commands


def commands_of(text):
    return split_commands(text, lambda row: plain_line(text.split("\n"), row))


def bash(*lines):
    return "\n".join(["```bash", *lines, "```"])


def names(skill, kind, optional=False):
    return sorted(need.name for need in skill.needs_of(kind) if need.optional == optional)


@pytest.mark.parametrize(
    "body",
    [
        "## Setup\n" + bash("export TIDES_API_KEY=..."),
        "Requires the `TIDES_API_KEY` environment variable.",
        "请先设置环境变量 `TIDES_API_KEY`。",
        "## Prerequisites\n- An account, and its `TIDES_API_KEY`",
        bash('curl -H "Authorization: Bearer $TIDES_API_KEY" https://api.tides.org'),
        "## Environment\n|Name|Required|\n|---|---|\n|`TIDES_API_KEY`|Yes|\n|`MAPS_API_KEY`|No|",
        '```json\n{"env": {\n"TIDES_API_KEY": "your-key"\n}}\n```',
        "## Setup\n" + bash("export TIDES_API_KEY=your-key") + "\nIt is also read from `~/.config/tides/config.json`.",
        "Set `TIDES_API_KEY` (or `TIDES_TOKEN`) in the environment.",
        "## Setup\nCreate `.env`:\n```env\nTIDES_API_KEY=your-key\n```",
    ],
)
def test_a_key_that_the_text_asks_for_is_required(shelf, body):
    skill = shelf.load(body=body)
    assert skill.requires_env == ("TIDES_API_KEY",)
    evidence = skill.needs_of("env")[0].evidence
    assert (shelf.root / "tides/SKILL.md").read_text().split("\n")[evidence.line - 1].strip() == evidence.text


@pytest.mark.parametrize(
    "body",
    [
        "It fails with NOT_FOUND or INVALID_TOKEN for a bad PORT_NAME. See QUICK_REFERENCE.md.",
        bash('curl -H "Authorization: Bearer YOUR_API_KEY" https://api.tides.org/POST_ID'),
        bash("TIDES_TOKEN=$(tidectl token)", 'curl -H "Key: $TIDES_TOKEN" https://api.tides.org'),
        bash("docker run \\", "  -e STORE_PASSWORD=secret store"),
        "## Setup\n" + bash("export JWT_SECRET=your-secret"),
        bash('ORDER_ID="your-order"', "curl https://api.tides.org/$ORDER_ID"),
        "Only when there is no local table:\n" + bash("export TIDES_API_KEY=your-key"),
        "Optionally set `TIDES_API_KEY` for higher limits.",
        "## Setup\n" + bash("# optional", "export TIDES_API_KEY=your-key"),
        "## Setup\n" + bash("tidectl login", "export TIDES_TOKEN=your-token"),
        "Auth: `tidectl auth` or set `TIDES_TOKEN`",
        "## Setup\n" + bash("tidectl configure", "# Or use a variable", "export TIDES_TOKEN=your-token"),
        bash("#!/bin/bash", 'API_KEY="your-key"', 'curl -H "Key: $API_KEY" https://api.tides.org'),
        "## Environment\n- `TIDES_PORT`: the port (default 80)",
        "## Environment\n- `OPENAI_API_KEY`\n- `GEMINI_API_KEY`",
        "It uses the service when `TIDES_API_KEY` is set, otherwise a local table.",
        "## CI\n```yaml\nenv:\n  NPM_TOKEN: ${{ secrets.NPM_TOKEN }}\n```",
        "```js\nconst key = process.env.STRIPE_SECRET_KEY\n```",
        "## Setup\nYour app's `.env`:\n```env\nSTRIPE_SECRET_KEY=sk_your_key\n```",
        "## Environment and sources\n- `AS_OF`: today's date, mandatory for timed topics",
        "## Requirements\n- `TIDES_API_KEY` in the environment. Optional, for higher limits.",
        "## Prerequisites\nNeeds `TIDES_API_KEY` (optional).\n" + bash("export TIDES_API_KEY=your-key"),
        "## Setup\n" + bash("export TIDES_API_KEY=your-key  (optional)"),
        bash('SELL_TOKEN="0xC02aaA39b2"', "curl https://api.tides.org/$SELL_TOKEN"),
    ],
)
def test_other_capitals_block_nobody(shelf, body):
    assert shelf.load(body=body).requires_env == ()


def test_a_skill_that_says_it_needs_no_key_is_not_blocked_by_one_scripts(shelf):
    files = {"scripts/live.py": "import os\nkey = os.environ['TIDES_API_KEY']"}
    body = "## Setup\n" + bash("export TIDES_API_KEY=your-key")
    assert shelf.load(description="Tides, with no external API key.", body=body, files=files).requires_env == ()


def test_a_services_address_is_required_with_its_key(shelf):
    body = bash("export TIDES_URL=https://your-host", "export TIDES_TOKEN=xxx", "export TIDES_TIMEOUT=30")
    assert set(shelf.load(body=body).requires_env) == {"TIDES_URL", "TIDES_TOKEN"}


def test_an_id_beside_a_key_is_required_too(shelf):
    body = "## Setup\n" + bash("export TENANT_ID=your-tenant", "export CLIENT_SECRET=your-secret")
    assert set(shelf.load(body=body).requires_env) == {"TENANT_ID", "CLIENT_SECRET"}


def test_an_authors_list_of_variables_is_taken_as_whole(shelf):
    skill = shelf.load(front="requires: {env: [TIDES_KEY]}", body=bash("export MAPS_API_KEY=..."))
    assert (names(skill, "env"), names(skill, "env", optional=True)) == (["TIDES_KEY"], ["MAPS_API_KEY"])


@pytest.mark.parametrize(
    ("file", "code", "required"),
    [
        ("run.py", 'key = os.environ["TIDES_KEY"]', True),
        ("run.py", 'key = os.getenv("TIDES_KEY")\nif not key:\n    sys.exit("No key")', True),
        ("run.py", 'key = os.getenv("TIDES_KEY")\nif key:\n    use(key)', False),
        ("run.py", 'key = args.key or os.getenv("TIDES_KEY")\nif not key:\n    sys.exit(1)', False),
        ("run.js", "const key = process.env.TIDES_KEY;\nif (!key) {\n  process.exit(1);\n}", True),
        ("run.js", "const key = process.env.TIDES_KEY || 'demo';", False),
        ("run.sh", ': "${TIDES_KEY:?}"', True),
        ("run.sh", 'if [ -z "$TIDES_KEY" ]; then\n  exit 1\nfi', True),
        ("run.sh", 'OUT_DIR=x\nTIDES_KEY="${TIDES_KEY:-demo}"\necho $OUT_DIR', False),
    ],
)
def test_a_script_requires_a_key_only_if_it_stops_without_it(shelf, file, code, required):
    (need,) = shelf.load(files={f"scripts/{file}": code}).needs_of("env")
    assert (need.name, need.optional, need.used_by) == ("TIDES_KEY", not required, (f"scripts/{file}",))


def test_a_key_that_one_of_several_scripts_needs_is_optional(shelf):
    files = {"scripts/read.py": "print(1)", "scripts/send.py": 'print(os.environ["MAIL_TOKEN"])'}
    assert names(shelf.load(files=files), "env", optional=True) == ["MAIL_TOKEN"]


@pytest.mark.parametrize(("word", "required"), [("Required", ["python3", "tidecam"]), ("Optional", ["python3"])])
def test_a_listed_program_that_a_script_starts_is_required(shelf, word, required):
    body = (
        bash("python3 scripts/film.py") + f"\n## Dependencies\n**{word}:** TideCam (`brew install harbour/tap/tidecam`)"
    )
    files = {"scripts/film.py": "import subprocess\nsubprocess.run(['tidecam', 'go'])"}
    assert names(shelf.load(body=body, files=files), "program") == required


def test_a_guide_requires_the_library_that_it_is_named_after(shelf):
    skill = shelf.load("sympy-guide", body="```python\n>>> from sympy import pi\n>>> import numpy\n```")
    assert (names(skill, "python_package"), names(skill, "python_package", optional=True)) == (["sympy"], ["numpy"])


def test_programs_of_the_main_use_are_required(shelf):
    body = "\n".join(
        [
            "## Install",
            bash("brew install harbour/tap/tidectl", "git clone https://host.org/tides"),
            "## Use",
            bash("tidectl show <harbour> | jq .", "tidectl list [--all] > out.txt", "mkdir out"),
            "## Troubleshooting",
            bash("docker ps"),
        ]
    )
    skill = shelf.load(body=body)
    assert (skill.requires_runtime, names(skill, "program", optional=True)) == (("tidectl",), ["docker", "git", "jq"])
    assert skill.needs_of("program")[0].spec == "brew install harbour/tap/tidectl"


@pytest.mark.parametrize(
    ("body", "programs"),
    [
        ("Example:\ncurl -s https://api.tides.org/a\n\ncurl -s https://api.tides.org/b", ("curl",)),
        ("- Today: `tides show`\n- All: `tides list`", ("tides",)),
        ("## Requirements\n- jq (there by default)\n- Python 3 (no pip packages)", ("jq", "python3")),
        ("## Requirements\n- A player, one of:\n  - sox\n  - ffmpeg", ()),
        ("## Use\n" + bash("rsync a b", "rsync b c") + "\n## Notes\n- **rsync** (optional): for backups", ()),
        (bash("tides v1.2.0", "> Signed in"), ()),
    ],
)
def test_programs_are_read_as_a_person_would(shelf, body, programs):
    assert shelf.load(body=body).requires_runtime == programs


def test_listed_requirements_and_interpreters_are_required(shelf):
    body = "## Requirements\n- LibreOffice\n- pandoc (optional)\n\n## Use\nRun `scripts/run.py`."
    skill = shelf.load(body=body, files={"scripts/run.py": "import subprocess\nsubprocess.run(['ffmpeg', '-i'])"})
    assert (names(skill, "program"), names(skill, "program", True)) == (["ffmpeg", "python3", "soffice"], ["pandoc"])


@pytest.mark.parametrize(
    ("body", "files", "programs"),
    [
        ("It never runs `git commit`, and NEVER `git push`.", {}, ()),
        (bash("browser open a", "browser click b", "browser close") + "\nThe browser stays open.", {}, ()),
        (bash("python3 scripts/a.py", "rsync a b", "rsync b c"), {"scripts/a.py": ""}, ("python3",)),
        (bash("uv run scripts/a.py") + "\nOr `scripts/b.py`.", {"scripts/a.py": "", "scripts/b.py": ""}, ("uv",)),
        (bash("docker build .") + "\nA line of the guide." * 200, {}, ()),
        (bash("tides show", "tides list") + "\nIt is `cli.js`.", {"cli.js": "run()"}, ("node",)),
        ("## Prerequisites\nOpenSCAD must be installed.", {}, ("openscad",)),
        ("**LibreOffice Required** for recalculation.", {}, ("soffice",)),
        (bash("scripts/a.sh"), {"scripts/a.sh": "command -v sox || exit 1\nsox a b"}, ("sox",)),
        (bash("scripts/a.sh"), {"scripts/a.sh": "if command -v sox; then\n  sox a b\nfi"}, ()),
    ],
)
def test_a_program_is_required_only_if_the_main_job_runs_it(shelf, body, files, programs):
    assert shelf.load(body=body, files=files).requires_runtime == programs


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ('A=1 sudo -E foo "a; b" | bar && x=$(baz `qux`)', ["foo", "bar", "qux", "baz"]),
        ("foo <file> \\\n  --flag 'a\nb' 2>&1\nbar # baz", ["foo", "bar"]),
        ("cat <<EOF\nnot this\nEOF\nfoo", ["cat", "foo"]),
        ("case $1 in\n  a|b) foo ;;\n  *) bar ;;\nesac", ["foo", "bar"]),
        ("own() { foo; }\nif [[ a && b ]]; then own; fi\nlist=(a b)\nfor x in y; do bar; done", ["foo", "bar"]),
    ],
)
def test_shell_text_splits_into_its_commands(text, programs):
    assert sorted(command.program for command in commands_of(text)) == sorted(programs)


@given(st.text("ab $(){}[]<>|&;'\"`\\#=\n", max_size=60))
def test_any_shell_text_splits_within_its_lines(text):
    assert all(command.program for command in commands_of(text))


@pytest.mark.parametrize(
    ("files", "body", "specs"),
    [
        ({"requirements.txt": "# c\ntidelib[x]>=2  # why\n-e .\nhttps://a.b/c.whl\n"}, "", ["tidelib[x]>=2"]),
        ({}, "Run `pip install git+https://a.b/c.git`.", ["git+https://a.b/c.git"]),
        ({}, "```sh\npip install tidelib\npip install 'tidelib[all]'\n```", ["tidelib"]),
        (
            {},
            "Never run `pip install tides`. `pip install tide` gets the wrong one. `pip install tidelib`",
            ["tidelib"],
        ),
        ({"scripts/pyproject.toml": '[project]\ndependencies = ["tidelib~=1.0"]'}, "", ["tidelib~=1.0"]),
        ({"run.py": '# /// script\n# dependencies = ["tidelib"]\n# ///\nimport tidelib'}, "", ["tidelib"]),
        ({"package.json": '{"dependencies": {"sharp": "^0.33", "own": "file:../x"}}'}, "", ["sharp@^0.33"]),
        (
            {},
            "Run `pip install -U 'tidelib>=2' rich` first, or pip install -r requirements.txt",
            ["rich", "tidelib>=2"],
        ),
        ({}, "Use pip install tidelib and then go on.", ["tidelib"]),
        ({}, bash("pip install tidelib \\", "    rich", "npm install -g @sea/cli"), ["@sea/cli", "rich", "tidelib"]),
        ({}, bash("pip install -i https://private.host/simple tidelib", "pip install <package>"), []),
        ({"run.py": 'sys.exit("Run: pip install openpyxl")'}, "", ["openpyxl"]),
        ({"run.py": 'import os, cv2\nfrom PIL import Image\n"""\nimport numpy\n"""'}, "", ["opencv-python", "pillow"]),
        ({"run.py": "import cv2"}, "`pip install opencv-python-headless`", ["opencv-python-headless"]),
        ({"run.mjs": "import fs from 'fs'\nimport a from '@sea/tides/x'\n// require('no')"}, "", ["@sea/tides"]),
        ({"tests/test_a.py": "import pytest", "requirements-dev.txt": "ruff"}, "", []),
        ({}, "```python\nfrom openpyxl import Workbook\nimport myapp\n```", ["openpyxl"]),
    ],
)
def test_packages_come_from_wherever_they_are_stated(shelf, files, body, specs):
    needs = shelf.load(body=body, files=files).needs_of("python_package", "npm_package")
    assert sorted(need.spec.removesuffix("" if "headless" in body else "-headless") for need in needs) == specs


@pytest.mark.parametrize(
    ("files", "body", "specs"),
    [
        ({}, bash("npx -y @sea/tides@2 show"), ["@sea/tides@2"]),
        ({}, bash("uvx gauge@1.2 read", "uvx gauge@1.2 list"), ["gauge==1.2"]),
        ({}, bash("uvx --from 'sea-tools[all]' gauge a", "uvx --from 'sea-tools[all]' gauge b"), ["sea-tools[all]"]),
        ({"scripts/run.ts": ""}, bash("npx -y bun scripts/run.ts"), ["bun"]),
        ({"run.sh": 'npx -y gauge "$1"\nnpx "$TOOL"'}, "", ["gauge"]),
        ({"run.py": 'subprocess.run(["uvx", "gauge", path])\nsubprocess.run(["npx", "-y", tool])'}, "", ["gauge"]),
        ({"run.js": "spawn('npx', ['-y', 'gauge']); log('Try npx other')"}, "", ["gauge"]),
        ({}, bash("npx tsc", "npx tsc --watch"), []),
        ({}, bash("npm install -D @sea/gauge-cli", "npx sg init", "npx sg start"), ["@sea/gauge-cli"]),
        ({}, bash("git pull", "npx migrate", "make test"), []),
        ({}, bash("npx --registry https://private.host tides"), []),
        ({}, "## Related\n" + bash("npx other add a", "npx other add b"), []),
    ],
)
def test_a_launched_package_is_listed_only_where_it_does_the_skills_work(shelf, files, body, specs):
    assert [need.spec for need in shelf.load(body=body, files=files).needs_of("python_package", "npm_package")] == specs


def test_an_unknown_import_is_never_guessed(shelf):
    skill = shelf.load(files={"scripts/run.py": "import tidelib"})
    assert not skill.needs_of("python_package")
    assert "tidelib" in skill.warnings[0]


def test_a_package_is_traced_through_local_imports(shelf):
    files = {
        "requirements.txt": "pandas>=2",
        "scripts/report.py": "from lib import tables",
        "scripts/lib/tables.py": "from . import frames",
        "scripts/lib/frames.py": "try:\n    import pandas\nexcept ImportError:\n    raise SystemExit(1)",
        "scripts/other.py": "try:\n    import tqdm\nexcept ImportError:\n    tqdm = None",
    }
    pandas, tqdm = shelf.load(files=files).needs_of("python_package")
    assert (pandas.spec, pandas.optional, tqdm.optional) == ("pandas>=2", False, True)
    assert pandas.used_by == ("scripts/lib/frames.py", "scripts/lib/tables.py", "scripts/report.py")


@pytest.mark.parametrize(("path", "declared"), [("requirements.txt", True), ("extras/requirements.txt", False)])
def test_a_list_at_the_top_of_the_folder_is_a_declaration(shelf, path, declared):
    (need,) = shelf.load(files={path: "rich", "run.py": "import rich"}).needs_of("python_package")
    assert (need.declared, need.used_by) == (declared, ("run.py",))


def test_a_broken_package_file_is_a_warning(shelf):
    skill = shelf.load(files={"package.json": "{", "requirements.txt": "rich"})
    assert (names(skill, "python_package"), "package.json" in skill.warnings[0]) == (["rich"], True)


def test_hosts_are_those_that_it_calls_and_never_local_ones(shelf):
    body = "See [the site](https://tides.org).\n" + bash(
        "curl https://api.tides.org/v1", "curl http://localhost:80 http://192.168.1.5/ https://api.example.com"
    )
    code = '# https://blog.net\nget("https://gauges.net/x")\nNS = "http://schemas.openxmlformats.org/x"'
    assert names(shelf.load(body=body, files={"run.py": code}), "host") == ["api.tides.org", "gauges.net"]


def test_folders_the_browser_the_system_and_missing_scripts(shelf):
    body = "Saves to ~/Documents/Tides/today.csv, not ~/.ssh/id.\n" + bash("python3 {baseDir}/scripts/gone.py")
    files = {"scripts/run.py": "from playwright.sync_api import sync_playwright"}
    skill = shelf.load(body=body, files=files, description="Tide tables. macOS only.")
    found = {need.kind: need.name for need in skill.needs_of("folder", "browser", "os", "script")}
    assert found == {"folder": "~/Documents/Tides", "browser": "browser", "os": "darwin", "script": "scripts/gone.py"}
    assert not any(need.declared for need in skill.needs)
    assert "scripts/gone.py" in skill.warnings[0]


@pytest.mark.parametrize(
    ("files", "body", "required", "optional"),
    [
        ({"run.py": "import tidelib"}, "## Dependencies\n- `tidelib`: tides\n- other", ["tidelib"], []),
        ({"run.py": "import tidelib", "README.md": "`pip install python-tidelib other`"}, "", ["python-tidelib"], []),
        ({"run.py": "import tidelib"}, "## Features\n- tidelib", [], []),
        ({"run.sh": "python3 - <<E\nimport yaml, tidelib\nE"}, "", [], ["pyyaml"]),
        ({"examples/a.py": "import yaml", "examples/b.py": "import rich"}, "Run examples/a.py.", [], ["pyyaml"]),
        ({"run.py": "import pandas\nprint(table.to_markdown())"}, "", ["pandas"], ["tabulate"]),
        ({"run.py": "import pymupdf4llm\npymupdf4llm.to_markdown(path)"}, "", ["pymupdf4llm"], []),
        ({}, "```python\nimport bs4\nbs4.BeautifulSoup(page, 'lxml')\n```", [], ["beautifulsoup4", "lxml"]),
    ],
)
def test_a_package_with_no_install_line_is_found_in_the_skills_files(shelf, files, body, required, optional):
    skill = shelf.load(body=body, files=files)
    assert (names(skill, "python_package"), names(skill, "python_package", optional=True)) == (required, optional)


def test_a_well_known_program_that_only_a_script_names_is_listed_as_optional(shelf):
    skill = shelf.load(body=bash("bash run.sh"), files={"run.sh": "qrencode -o a.png $(bc <<<1+1)\noddity"})
    assert (names(skill, "program"), names(skill, "program", optional=True)) == ([], ["bc", "qrencode"])


@pytest.mark.parametrize(
    ("files", "body", "packages"),
    [
        ({"scripts/a.py": "import docx", "scripts/checks/docx.py": ""}, "", ["python-docx"]),
        ({"scripts/a.py": "import docx", "scripts/docx/__init__.py": ""}, "", []),
        ({"references/scipy.md": ""}, "```python\nimport scipy\n```", ["scipy"]),
        ({"references/setup.md": "`pip install tidelib`"}, "```python\nimport tidelib\n```", ["tidelib"]),
    ],
)
def test_a_file_hides_a_package_only_if_the_import_finds_that_file(shelf, files, body, packages):
    assert [need.name for need in shelf.load(body=body, files=files).needs_of("python_package")] == packages


def test_a_scripts_install_line_may_go_on_over_several_lines(shelf):
    skill = shelf.load(files={"setup.sh": "set -e\npip install \\\n  rich \\\n  typer\necho done"})
    assert [(need.name, need.evidence.line) for need in skill.needs_of("python_package")] == [("rich", 2), ("typer", 2)]


def test_a_guides_later_groups_of_installs_wait_until_they_are_used(shelf):
    lines = (
        "# Core",
        "pip install shapely",
        "pip install pyproj",
        "# Learning",
        "pip install torch",
        "pip install xgboost",
    )
    skill = shelf.load(body=bash(*lines))
    assert names(skill, "python_package") == ["pyproj", "shapely"]
    assert names(skill, "python_package", optional=True) == ["torch", "xgboost"]
