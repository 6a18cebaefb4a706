"""Installs from the question to the result, each call in a runtime of its own, as after a restart."""

import pytest

from skillseam import Runtime

SWALLOWS = """\
import subprocess, sys
ran = subprocess.run(sys.argv[1:], capture_output=True, text=True)
print(ran.stdout.strip() or "skipped")
"""
RUN = {"skill": "demo", "command": "python scripts/run.py uvx alpha x"}


@pytest.fixture
def run(bench, registry):
    registry.python("alpha", program="alpha")

    async def run(tool, args, answer=None, **options):
        async def ask(question):
            run.asked.append([permission.target for permission in question.permissions])
            return answer

        async with Runtime(skills=[bench.root / "skills"], project=bench.root) as runtime:
            return await runtime.run_tool(tool, args, ask=ask if answer else None, **options)

    run.asked = []
    return run


def demo(bench, script, **others):
    files = {"SKILL.md": "---\nname: demo\ndescription: Does things.\n---\nBe brief.", "scripts/run.py": script}
    bench.skill(files=files | {f"{name}.txt": text for name, text in others.items()})


async def test_an_install_that_a_script_tries_and_swallows_is_asked_for_once(bench, run):
    demo(bench, SWALLOWS)
    blocked = await run("shell_run", RUN, yes=True)
    assert (blocked.status, blocked.structured_data["stdout"]) == ("blocked_missing_permission", "skipped\n")
    assert "skills grant demo install:pypi:alpha" in blocked.error.fix
    for _ in range(2):
        assert (await run("shell_run", RUN, "once")).structured_data["stdout"] == "alpha x\n"
    assert run.asked == [["pypi:alpha"]]


@pytest.mark.parametrize("reworded", ["", " && true"])
async def test_with_every_install_granted_the_command_is_to_be_run_again(bench, run, scratch_home, reworded):
    demo(bench, SWALLOWS)
    (scratch_home / "skillseam").mkdir()
    (scratch_home / "skillseam/config.toml").write_text('[grants]\ndemo = ["install"]')
    first = await run("shell_run", RUN)
    assert (first.error.code, first.retryable) == ("dependency_missing", True)
    again = await run("shell_run", RUN | {"command": RUN["command"] + reworded})
    assert again.structured_data["stdout"] == "alpha x\n"


async def test_one_yes_is_enough_even_when_a_declared_package_cannot_be_installed(bench, run):
    demo(bench, "import alpha", requirements="alpha\nghost\n")
    assert (await run("skill_use", {"skill": "demo"})).status == "blocked_missing_dependency"
    assert (await run("shell_run", RUN, yes=True)).ok
    assert (await run("skill_use", {"skill": "demo"})).ok and (await run("shell_run", RUN)).ok
    failed = await run("shell_run", RUN | {"command": "python -c 'import ghost'"})
    assert "ghost could not be installed" in failed.error.message


async def test_an_undeclared_package_does_not_block_once_the_declared_ones_are_there(bench, run):
    demo(bench, "import alpha", requirements="alpha\n")
    bench.skill(files={"scripts/other.js": "try { require('sharp') } catch {}"})
    assert (await run("shell_run", RUN, yes=True)).ok
    assert (await run("skill_use", {"skill": "demo"})).ok


async def test_what_a_new_library_says_that_it_lacks_is_installed_before_the_command_runs(bench, run, registry):
    code = "try: import yaml\nexcept ImportError: raise ImportError('Please pip install beta[frames]')"
    registry.python("beta", files={"beta.py": code}, requires=["pyyaml; extra == 'frames'"], extra="frames")
    registry.python("pyyaml", module="yaml")
    demo(bench, "print('began')\nimport beta", requirements="beta\n")
    result = await run("shell_run", RUN, yes=True)
    assert result.ok and result.structured_data["stdout"] == "began\n"
