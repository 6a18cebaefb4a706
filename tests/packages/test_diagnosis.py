from pathlib import Path

import pytest

from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.dialect import Installed
from skillseam.protocol.capability import Need

SPAWNED = "in _execute_child\n    raise fault\nFileNotFoundError: [Errno 2] No such file or directory: "


@pytest.fixture
def diagnose(bench, monkeypatch):
    monkeypatch.setattr(bench.sandbox, "system_path", list)
    tool = Need(kind="program", name="tidetool", spec="brew install shore/tap/tides")
    skill = bench.skill("npm:@mermaid-js/mermaid-cli", tool, files={"scripts/own.py": ""})
    return lambda output, code=1: bench.environments.diagnose(skill, code, output)


@pytest.mark.parametrize(
    ("output", "fix"),
    [
        ("ModuleNotFoundError: No module named 'PIL.Image'", "`pip install pillow`"),
        ("/bin/python3: No module named markitdown", "`skillseam skills setup demo --package pypi:markitdown`"),
        ("ImportError: Missing optional dependency 'openpyxl'.  Use pip", "`pip install openpyxl`"),
        ("ERROR: odd is required. Install with: pip install 'odd[all]' even", "`pip install 'odd[all]' even`"),
        ("No module named 'odd'\nTry `pip install odd-lib`.", "`pip install odd-lib`"),
        ("错误: 未安装 pillow\n请运行: pip install pillow\n", "`pip install pillow`"),
        ("Error: Cannot find module '@scope/name/deep'", "`npm install @scope/name`"),
        ("bash: line 1: mmdc: command not found", "`npm install @mermaid-js/mermaid-cli`"),
        ("sh: 1: tidetool: not found", "`brew install shore/tap/tides`"),
        ("Error: tidetool is not installed", "`brew install shore/tap/tides`"),
        ("skillseam: no package here stands for oddity", "the same program, run `conda install oddity`"),
        ("env: ‘oddity’: No such file or directory", "Install oddity"),
        ("Error: spawnSync oddity ENOENT", "Install oddity"),
        (f"{SPAWNED}'oddity'", "Install oddity"),
        ("Drawing is not available.\nTry: sudo apt install -y libdraw2.", "`apt install -y libdraw2`"),
        ("ImportError: libtide.so: cannot open shared object file", "libtide.so"),
        ("libtide.so: cannot open shared object file\nTry `pip install tide-bin`.", "`pip install tide-bin`"),
    ],
)
def test_what_is_missing_is_named_with_its_fix(diagnose, output, fix):
    error = diagnose(output)
    assert error.code == "dependency_missing" and fix in error.fix


def test_a_packages_name_is_never_guessed_from_an_import(diagnose):
    error = diagnose("ModuleNotFoundError: No module named 'oddity'")
    assert "oddity" in error.message and "oddity" not in error.fix


def test_a_program_that_needs_root_is_suggested_for_the_machines_own_manager(diagnose, monkeypatch, tmp_path):
    (tmp_path / "apt-get").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "`sudo apt-get install docker.io`" in diagnose("bash: docker: command not found").fix


@pytest.mark.parametrize(
    "output",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: 'data'",
        "Error: Cannot find module '/work/gone.js'",
        "Error: Cannot find module './gone'",
        "ModuleNotFoundError: No module named 'own'",
        "No module named json.__main__; 'json' is a package and cannot be directly executed",
        "usage: run.py FILE\nNeeds pip install odd\nerror: the following arguments are required: FILE",
        "Error: report.csv: not found",
        "error: sheet: not found",
        "bash: python3: command not found",
    ],
)
def test_other_failures_are_not_taken_for_a_missing_dependency(diagnose, output):
    assert diagnose(output) is None


def test_a_command_that_succeeded_lacks_nothing(diagnose):
    assert diagnose("No module named 'yaml'", code=0) is None


@pytest.mark.parametrize(
    ("output", "asked"),
    [
        ("bash: line 1: pdftoppm: command not found", ["conda:poppler"]),
        (f"{SPAWNED}'ffprobe'", ["conda:ffmpeg"]),
        (f"{SPAWNED}PosixPath('dot')", ["conda:graphviz"]),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/opt/homebrew/bin/gs'", ["conda:ghostscript"]),
        ("Error: tesseract is not installed.\nTry: brew install tesseract", ["conda:tesseract"]),
        ("ModuleNotFoundError: No module named 'PIL.Image'", ["pypi:pillow"]),
        ("ERROR: odd is required. Install with: pip install 'odd[all]'", ["pypi:odd[all]"]),
        ("error: An internal error occurred (CouldntReadCurrentDirectory)", ["npm:bun", "conda:nodejs"]),
        ("odd is missing, so pip install it first", []),
        ("ModuleNotFoundError: No module named 'oddity'", []),
        ("bash: line 1: oddity: command not found", []),
    ],
)
def test_what_a_failure_shows_to_be_missing_is_asked_for_with_that_line(bench, monkeypatch, output, asked):
    monkeypatch.setattr(bench.sandbox, "system_path", list)
    skill = bench.skill()
    assert [one.target for one in bench.environments.note_attempts(skill, "./go", bench.tmp, output)] == asked
    assert (bench.missing(skill, "./go"), bench.missing(skill, "./other")) == (asked, [])


@pytest.mark.parametrize(
    ("output", "is_a_dependency"),
    [
        ("tests/test_a.py:1: in <module>\nE   ModuleNotFoundError: No module named 'slugs'", False),
        ("File \"{root}/tests/test_a.py\", line 2\nModuleNotFoundError: No module named 'shop.cart'", False),
        ("Cannot find module '@/cart' from 'tests/a.test.ts'", False),
        ("tests/test_a.py:3: in <module>\nE   ModuleNotFoundError: No module named 'docx.mine'", False),
        ("tests/test_a.py:4: in <module>\nE   ModuleNotFoundError: No module named 'yaml'", True),
        ("tests/test_a.py:4: in <module>\n.venv/site-packages/lib.py:1: in <module>\nNo module named 'oddity'", True),
    ],
)
def test_a_module_that_the_users_code_has_yet_to_get_is_no_dependency(bench, output, is_a_dependency):
    files = {
        "tests/test_a.py": "from slugs import slug\nimport shop.cart\nimport docx.mine\nimport yaml, lib",
        "tests/a.test.ts": "import { cart } from '@/cart'",
        "src/docx/__init__.py": "",
        ".venv/site-packages/lib.py": "import oddity",
    }
    root = Path(bench.skill(files=files, name="project").path)
    skill = bench.skill(Need(kind="python_package", name="pillow", optional=True))
    assert bool(bench.environments.diagnose(skill, 1, output.format(root=root), root)) == is_a_dependency


def test_an_unrelated_optional_package_is_not_given_as_the_fix(bench):
    skill = bench.skill(Need(kind="python_package", name="pillow", optional=True))
    error = bench.environments.diagnose(skill, 1, "ModuleNotFoundError: No module named 'oddity'")
    assert "nothing states" in error.message and "pillow" in error.message and "pillow" not in error.fix


@pytest.mark.parametrize(
    ("caller", "fault", "blamed"),
    [
        ("/skill/run.py", "has no attribute 'plot'", "run.py"),
        ("/env/site-packages/surf/base.py", "has no attribute 'plot'", "surf"),
        ("/skill/run.py", "has no attribute 'Plot'. Did you mean: 'plot'?", None),
        ("/workspace/mine.py", "has no attribute 'plot'", None),
    ],
)
def test_code_that_was_written_for_another_version_of_a_library_is_named(caller, fault, blamed):
    output = f"  File \"{caller}\", line 3\nAttributeError: module 'tides.chart' {fault}"
    said = ECOSYSTEMS["pypi"].other_version(output, Path("/skill"), Installed(versions={"tides": "2.4.1"}))
    assert (said and said[0].split()[0]) == blamed and (not said or "'tides<2.4'" in said[1])


def test_a_library_that_has_not_kept_up_with_another_is_named_through_pythons_own_frames(tmp_path):
    old, loop, new = (f"/e/site-packages/{name}/a.py" for name in ("old", "loop", "new"))
    frames = f"{tmp_path}/run.py", old, loop, "/usr/lib/python3.11/a.py", new
    output = "".join(f'  File "{frame}", line 1\n' for frame in frames)
    output += "TypeError: Server() got an unexpected keyword argument 'port'"
    said, fix = ECOSYSTEMS["pypi"].other_version(output, tmp_path, Installed(versions={"new": "2.1.3"}))
    assert said.startswith("old was written for another version of new than 2.1.3") and "'new<2.1'" in fix
