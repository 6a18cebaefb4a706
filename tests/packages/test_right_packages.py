"""Which packages come, and from where."""

import json
import shutil

import pytest
from packages.package_server import PackageServer, source_project, wheel
from packages.program_servers import serve_repository

from skillseam import Runtime
from skillseam.packages.ecosystems import pypi_install
from skillseam.packages.permissions import install_of
from skillseam.protocol.errors import SkillseamError


async def test_an_ancient_wheel_does_not_beat_a_newer_source_release(bench, registry):
    registry.python("alpha", "0.1")
    registry.python_source("alpha", "seen = 'from source'")
    assert await bench.output(bench.skill("pypi:alpha"), "python -c 'import alpha; print(alpha.SEEN)'") == "from source"


async def test_an_import_that_a_listed_package_brings_is_not_asked_for_apart(bench, registry):
    registry.python("alpha", requires=["pyyaml"])
    registry.python("pyyaml", module="yaml")
    line = "python -c 'import alpha, yaml, PIL'"
    needed = await bench.environments.needed(bench.skill("pypi:alpha"), line, bench.workspace, bench.tmp)
    assert [one.target for one in needed] == ["pypi:alpha", "pypi:pillow"]


async def test_a_librarys_call_for_its_extra_becomes_the_approval(bench, registry):
    said = """No module named 'yaml'. Please pip install as follows:\\n  pip install "alpha[frames]" --upgrade  # or"""
    registry.python(
        "alpha", requires=["pyyaml; extra == 'frames'"], files={"alpha.py": f"raise ImportError('''{said}''')"}
    )
    skill, line = bench.skill("pypi:alpha"), "python -c 'import alpha'"
    (asked,) = bench.environments.note_attempts(skill, line, bench.tmp, (await bench.run(skill, line)).output)
    assert asked.target == "pypi:alpha[frames]" and bench.environments.lists(skill, asked)
    assert [bench.environments.lists(skill, install_of(name)) for name in ("pyyaml", "pillow")] == [True, False]


@pytest.mark.parametrize(
    ("ecosystem", "files", "line"),
    [
        (
            "pypi",
            source_project("tides", "seen = 'high'"),
            "pip install {} && python -c 'import tides; print(tides.SEEN)'",
        ),
        pytest.param(
            "npm",
            {"package.json": json.dumps({"name": "tides", "version": "1.0.0"}), "index.js": "console.log('high')"},
            "npm install {} && node -e \"require('tides')\"",
            marks=pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed"),
        ),
    ],
)
async def test_a_git_package_installs_once_its_host_is_granted(bench, registry, ecosystem, files, line):
    address, skill = serve_repository(registry, bench.root / "tides", files), bench.skill()
    with pytest.raises(SkillseamError, match="permission to connect to"):
        await bench.environments.prepare(skill, [install_of(f"{ecosystem}:{address}")], print)
    assert registry.requests == []
    ran = await bench.run(skill, line.format(address))
    assert ran.asked == [f"{ecosystem}:{address}", registry.address.removeprefix("http://")]
    assert ran.output.endswith("high\n")


async def test_a_newer_release_is_not_worth_compiling_what_it_needs(bench, registry):
    registry.python("alpha", "0.1", requires=["beta"])
    registry.python("alpha", "0.2", requires=["beta>=1"])
    registry._offer("beta", *wheel("beta", "0.1", {"beta.py": ""}, tag="cp3-abi3-compiled"))
    registry.python_source("beta")
    assert await bench.output(bench.skill("pypi:alpha"), "python -c 'import alpha; print(alpha.VERSION)'") == "0.1"
    assert not [path for _, path in registry.requests if path.endswith(".tar.gz")]


@pytest.mark.parametrize(
    ("code", "own_date", "version"),
    [("beta.old", "", "1.0"), ("beta.never", "", "2.0"), ("beta", "", "2.0"), ("beta.old", "2999-01-01", "2.0")],
)
async def test_earlier_releases_come_only_where_they_mend_an_import(
    bench, registry, monkeypatch, code, own_date, version
):
    monkeypatch.setenv("UV_EXCLUDE_NEWER", own_date)
    registry.python("alpha", requires=["beta"], files={"alpha.py": f"import beta; {code}"})
    registry.python("beta", "1.0", files={"beta.py": "VERSION = old = '1.0'"})
    registry.python("beta", "2.0")
    registry.uploaded = {f"{name}-1.0-py3-none-any.whl": "2020-01-01" for name in ("alpha", "beta")}
    line = "pip install alpha >/dev/null; python -c 'import beta; print(beta.VERSION)'"
    assert await bench.output(bench.skill("pypi:alpha"), line) == version


@pytest.mark.parametrize("files", [{"requirements.txt": "alpha"}, {}], ids=["listed", "added"])
async def test_a_build_that_downloads_asks_for_that_host(bench, registry, files):
    questions, host = [], (other := PackageServer()).address.removeprefix("http://")
    other.plain["/tide"] = b"high"
    fetch = f"import urllib.request as web; seen = web.urlopen('{other.address}/tide').read().decode()"
    registry.python_source("alpha", f"os.environ['no_proxy'] = ''; {fetch}")
    registry.python("beta")
    bench.skill(files={"SKILL.md": "---\nname: demo\ndescription: Tides.\n---\nTides."} | files)

    async def approve(question):
        questions.append(([one.target for one in question.permissions], question.listed, len(other.requests)))
        return "once"

    async with Runtime(skills=[bench.root / "skills"], project=bench.root) as runtime:
        for name in ("alpha", "beta"):
            command = f"pip install {name} >/dev/null && python -c 'import alpha; print(alpha.SEEN)'"
            result = await runtime.run_tool("shell_run", {"skill": "demo", "command": command}, ask=approve)
            assert result.structured_data["stdout"] == "high\n"
    other.close()
    assert questions == [(["pypi:alpha"], bool(files), 0), ([host], False, 0), (["pypi:beta", host], False, 1)]


async def test_a_newer_release_that_is_slow_to_build_is_not_waited_for(bench, registry, monkeypatch):
    monkeypatch.setattr(pypi_install, "UPGRADE_SECONDS", 0.5)
    registry.python("alpha", "0.1")
    registry.python_source("alpha", "import signal; signal.pause()")
    assert await bench.output(bench.skill("pypi:alpha"), "python -c 'import alpha; print(alpha.VERSION)'") == "0.1"


async def test_a_skill_whose_package_cannot_be_imported_is_not_ready(bench, registry):
    codes = {"alpha": "import os; os.gone", "gamma": "open('/no/key')", "delta": "import odd"}
    for name, code in codes.items():
        registry.python(f"py-{name}", module=name, files={f"{name}.py": code})
    text = "---\nname: demo\ndescription: Tides.\n---\nRun `python run.py`."
    files = {"SKILL.md": text, "requirements.txt": "py-alpha\npy-gamma\npy-delta", "run.py": "import alpha"}
    bench.skill(files=files)

    async def approve(_):
        return "once"

    async with Runtime(skills=[bench.root / "skills"], project=bench.root) as runtime:
        command = "python run.py 2>/dev/null; echo 请运行: pip install py-gamma; exit 1"
        hiding = (await runtime.run_tool("shell_run", {"skill": "demo", "command": command}, ask=approve)).error
        preflight = (await runtime.skill_admin().status("demo")).preflight
    assert hiding.code == "runtime_failed" and "py-gamma, which is installed" in hiding.message
    assert hiding.code == "runtime_failed" and "py-gamma, which is installed" in hiding.message
    assert preflight.status == "blocked_missing_dependency" and not preflight.blockers
    first, second = sorted(problem.message for problem in preflight.problems)
    assert first.startswith("py-alpha is installed, but cannot be imported. AttributeError")
    assert second.startswith("py-delta is installed, but cannot be imported. The module odd is missing")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_an_installer_that_came_from_npm_has_its_stand_in(bench, registry):
    registry.node("bun", files={"bun.sh": "#!/bin/sh\necho real"}, bin={"bun": "bun.sh"})
    registry.node("alpha")
    assert await bench.output(bench.skill(), "bun add alpha && bun a.ts") == "Installed: alpha 1.0.0\nreal"


async def test_what_a_library_lacks_comes_before_its_first_use_though_it_was_installed_earlier(bench, registry):
    registry.python("alpha", files={"alpha_more.py": "import yaml"})
    registry.python("pyyaml", module="yaml")
    bench.skill(files={"SKILL.md": "---\nname: demo\ndescription: Tides.\n---\nTides."})

    async def approve(_):
        return "once"

    async with Runtime(skills=[bench.root / "skills"], project=bench.root) as runtime:
        for command in ("pip install alpha", "python -c 'import alpha_more; print(1)'"):
            result = await runtime.run_tool("shell_run", {"skill": "demo", "command": command}, ask=approve)
    assert result.ok and result.structured_data["stdout"] == "1\n"


async def test_a_builds_host_is_no_part_of_a_set_up_and_passes_to_no_other_skill(bench, registry):
    host = (other := PackageServer()).address.removeprefix("http://")
    other.plain["/tide"] = b"high"
    registry.python_source(
        "alpha", f"os.environ['no_proxy'] = ''; import urllib.request as w; w.urlopen('{other.address}/tide')"
    )
    registry.python("beta")
    first, second, environments = (
        bench.skill("pypi:alpha"),
        bench.skill("pypi:alpha", name="second"),
        bench.environments,
    )
    assert "Run its install as a command" in (await bench.run(first, "pip install alpha")).error.message
    assert environments.required(first) == environments.missing(first) == [install_of("alpha")]
    assert bench.missing(first, "pip install alpha") == ["pypi:alpha"] and not other.requests
    assert (await bench.run(first, "pip install alpha")).asked == ["pypi:alpha", host]
    assert (await bench.run(second, "pip install alpha")).asked == ["pypi:alpha"]
    needed = await environments.needed(second, "pip install beta", bench.workspace, bench.tmp)
    assert [one.target for one in needed] == ["pypi:beta", host] and not environments.lists(second, needed[1])
    await environments.prepare(second, [install_of("beta")], print)
    other.close()
    assert len(other.requests) == 1


async def test_the_newest_releases_stay_if_the_registry_fails_before_earlier_ones_come(bench, registry, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    registry.python("alpha", files={"alpha.py": "import os; os.gone"})

    def go_down(said):
        registry.is_down |= "Trying the releases" in said

    await bench.environments.prepare(skill := bench.skill("pypi:alpha"), [install_of("alpha")], go_down)
    assert registry.is_down and bench.missing(skill) == []
