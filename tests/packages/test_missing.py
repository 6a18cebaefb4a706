import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillseam.packages.ecosystems import parse_step
from skillseam.packages.inside.manifests import read_text
from skillseam.packages.usage import usage_of
from skillseam.protocol.capability import Entrypoint, Need

PYTHON = ["pypi:pyyaml>=6", "pypi:speedy"]
NODE = ["npm:docx", "npm:typescript@^5"]
GENERAL = ["pypi:pandas", "pypi:openpyxl", "pypi:matplotlib", "pypi:numpy"]


@pytest.fixture
def skill(bench, monkeypatch, tmp_path):
    (tmp_path / "npm").touch(0o755)
    monkeypatch.setattr(bench.sandbox, "system_path", lambda: [tmp_path, Path("/bin")])
    files = {
        "scripts/plain.py": '"""We import nothing,\nimport yaml least of all."""\nimport json, sibling',
        "scripts/sibling.py": "import os",
        "scripts/deep.py": "from lib.inner import x",
        "scripts/lib/inner.py": "from . import leaf",
        "scripts/lib/leaf.py": "def f():\n    import yaml",
        "scripts/spawns.py": "import subprocess",
        "scripts/wrap.sh": 'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\npython3 "$HERE/deep.py"',
        "scripts/direct": "#!/usr/bin/env python3\nimport yaml",
        "scripts/plain.js": "const fs = require('fs'); import('node:path');",
        "scripts/make.js": "require('./part')",
        "scripts/part.js": "import { Document } from 'docx/build';",
    }
    fancy = Need(kind="python_package", name="fancy", optional=True, used_by=("scripts/spawns.py",))
    return bench.skill(*PYTHON, fancy, *NODE, files=files)


@pytest.mark.parametrize(
    "line",
    [
        "echo hi",
        "echo pip install alpha",
        "cat $SKILL_DIR/scripts/deep.py | wc -l",
        "python3 $SKILL_DIR/scripts/plain.py yaml",
        "python3 -m json.tool x.json",
        "python3 --version && pip list && pip install --help",
        "node $SKILL_DIR/scripts/plain.js",
        "command -v octave && octave --version",
        "python -c 'try: import fancy\nexcept ImportError: pass'",
        "pip install 'old; python_version < \"3\"'",
    ],
)
def test_a_command_that_uses_no_package_needs_no_approval(bench, skill, line):
    assert bench.missing(skill, line) == []


@pytest.mark.parametrize(
    "line",
    [
        'python3 "$SKILL_DIR"/scripts/deep.py',
        "cd ${SKILL_DIR}/scripts && X=1 timeout 5 python -u deep.py > out.txt",
        "bash $SKILL_DIR/scripts/wrap.sh",
        "$SKILL_DIR/scripts/direct",
        "sh -c \"python -c 'import os; import yaml'\"",
        "true && python3 - <<'END'\nimport yaml\nEND",
        "cat > new.py <<END\nimport yaml\nEND\npython new.py",
        "echo $(python -m speedy)",
        "python -c 'import comes_with_another'",
        "python /somewhere/else.py",
        "printf 'import os\\nimport yaml' > new.py && python new.py",
        "speedy --help",
        "pip install PyYAML",
        "node $SKILL_DIR/scripts/make.js",
        "node -e \"require('docx')\"",
        "npx tsc -p .",
    ],
)
def test_a_command_that_uses_one_package_asks_for_all_that_the_skill_requires(bench, skill, line):
    assert sorted(bench.missing(skill, line)) == sorted(PYTHON + NODE)


@pytest.mark.parametrize(
    ("code", "is_used"),
    [
        ("import fancy", True),
        ("try:\n    import fancy\nexcept ImportError:\n    raise SystemExit('no')", True),
        ("def main():\n    import fancy\nif __name__ == '__main__':\n    main()", True),
        ("try:\n    import fancy\nexcept ImportError:\n    fancy = None", False),
        ("def plot():\n    import fancy\nif len(sys.argv) > 1:\n    plot()", False),
        ("if TYPE_CHECKING:\n    import fancy", False),
    ],
)
def test_an_optional_package_waits_until_the_code_cannot_do_without_it(bench, skill, code, is_used):
    (bench.workspace / "job.py").write_text(f"import yaml\n{code}")
    assert ("pypi:fancy" in bench.missing(skill, "python job.py")) == is_used


def test_an_optional_package_comes_with_the_script_that_starts_it(bench, skill):
    assert "pypi:fancy" in bench.missing(skill, "python scripts/spawns.py")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("python -c 'import PIL, bs4, csv, oddity; from docx import x'", ["pillow", "beautifulsoup4", "python-docx"]),
        ("node -e \"const a = require('left'); x = \\`\nimport b from 'right'\\`\"", ["left"]),
        ("node -e \"const a = require('left'), {b, c} = require('right')\"", ["left", "right"]),
        ("python -c 'try: import PIL\nexcept ImportError: pass'", []),
        (".venv/bin/python -c 'import PIL'", []),
        (". .venv/bin/activate; python -c 'import PIL'", []),
    ],
)
async def test_every_missing_import_is_named_at_once(bench, skill, line, expected):
    needed = await bench.environments.needed(bench.skill(), line, bench.workspace, bench.tmp)
    assert [one.target.partition(":")[2] for one in needed] == expected


def test_with_no_command_everything_is_missing_and_nothing_is_built(bench, skill):
    assert sorted(bench.missing(skill)) == sorted([*PYTHON, *NODE, "pypi:fancy"])
    assert bench.environments.which(skill, "python3") and not bench.environments.which(skill, "no-such-program")
    assert not bench.state.exists()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("python -c 'import pandas'", GENERAL),
        ("python -c 'import csv, requests'", []),
        ("python /tmp/unknown.py", []),
        (
            "pip install -q -U requests 'rich>=13' -i https://pypi.org/simple 2>&1 | tail",
            ["pypi:requests", "pypi:rich>=13"],
        ),
        ("python3 -m pip install --user a[b,c]", ["pypi:a[b,c]"]),
        ("uv run --python 3 --with 'a>=1,<2,b[x,y]' python -V", ["pypi:a>=1,<2", "pypi:b[x,y]"]),
        ("uv tool install ruff@latest; pipx run black==25.1 .", ["pypi:ruff", "pypi:black==25.1"]),
        ("npm install --save-dev a @b/c@~1.2 && npm i -g d", ["npm:a", "npm:@b/c@~1.2", "npm:d"]),
        ("npx --package=a -y b --package c", ["npm:a"]),
        ("pip install $UNKNOWN ./a.whl; npm i user/repo ../x; npm run build", []),
    ],
)
def test_commands_with_no_skill(bench, line, expected):
    assert bench.missing(None, line) == expected


@pytest.mark.parametrize("line", ["python /tmp/x.py", "cd /tmp && python x.py", 'python "$TMPDIR/x.py"'])
def test_a_script_in_the_conversations_tmp_is_read(bench, line):
    (bench.tmp / "x.py").write_text("import pandas")
    assert bench.missing(None, line) == GENERAL


def test_the_package_that_starts_an_entrypoint_is_on_the_skills_list(bench):
    entrypoint = Entrypoint(name="run", command=("npx", "-y", "tsx", "{skillDir}/run.ts"))
    skill = bench.skill("npm:docx").model_copy(update={"entrypoints": (entrypoint,)})
    assert bench.missing(skill) == ["npm:docx", "npm:tsx"]


def test_a_project_with_its_own_node_modules_needs_nothing(bench, skill):
    (bench.workspace / "node_modules" / "docx").mkdir(parents=True)
    (bench.workspace / "node_modules" / "docx" / "package.json").write_text("{}")
    assert bench.missing(skill, "node -e \"require('docx')\"") == []


def test_files_outside_the_workspace_and_the_skill_are_never_read(bench, tmp_path):
    (tmp_path / "private.txt").write_text("hunter2\n")
    (bench.workspace / "link.txt").symlink_to(tmp_path / "private.txt")
    (bench.workspace / "nested.txt").write_text("-r ../private.txt\n-r nested.txt\nalpha")
    os.mkfifo(bench.workspace / "pipe.txt")
    line = "pip install -r ../private.txt -r link.txt -r nested.txt -r pipe.txt; cd ..; pip install -r private.txt"
    assert bench.missing(None, line) == ["pypi:alpha"]
    (bench.tmp / "link.txt").symlink_to(tmp_path / "private.txt")
    assert bench.missing(None, "pip install -r /tmp/link.txt -r /tmp/../private.txt") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "# Tools\n--index-url https://example.invalid\na \\\n  --hash=sha256:00\n\nb  # why\n"),
        ("run.py", '# /// script\n# dependencies = [\n#   "a", "b",\n# ]\n# ///\nimport a\n'),
        ("pyproject.toml", '[project]\ndependencies = ["a", "b"]\n'),
        ("package.json", json.dumps({"dependencies": {"a": ""}, "devDependencies": {"b": ""}}, indent=1)),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, name, text, newline, encoding):
    (tmp_path / name).write_bytes(text.replace("\n", newline).encode(encoding))
    argv = ["npm", "install"] if name == "package.json" else ["pip", "install", "-r", name]
    assert parse_step(argv, lambda wanted: read_text(tmp_path / wanted)).specs == ["a", "b"]


WORDS = (
    "python node pip uv uvx npm npx install run -r -c -m -e -- - cd env bash . / '' \"$A\" $( ) && | <<E \n \0 > x.py"
)


@given(st.lists(st.sampled_from([*WORDS.split(" "), "é" * 300]), max_size=12))
def test_any_line_is_read_without_a_fault(words):
    usage = usage_of(" ".join(words), None, None)
    assert not usage.scripts


def test_a_command_after_two_dashes_is_read_too(tmp_path):
    (tmp_path / "check.py").write_text("import playwright")
    assert usage_of("python serve.py --port 1 -- python check.py", tmp_path, None).imports == {("pypi", "playwright")}


@pytest.mark.parametrize(
    ("code", "modules"),
    [("pandas.read_csv(a).to_markdown()", {"pandas", "tabulate"}), ("if a: b.to_markdown()", {"pandas"})],
)
def test_what_a_library_imports_for_a_call_counts_if_that_call_is_sure(tmp_path, code, modules):
    usage = usage_of(f"python3 -c 'import pandas\n{code}'", tmp_path, None)
    assert {name for _, name in usage.sure_imports} == modules
