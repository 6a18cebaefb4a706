import asyncio
import shutil
import socket
import threading

import pytest
from packages.package_server import PackageServer, wheel
from support.sites import Network

from skillseam.packages import disk
from skillseam.packages.manager import SkillEnvironments, folders_of, folders_of_user
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.permission import Permission
from skillseam.sandbox.protocol import SandboxReport

VERSION = "python3 -c 'import alpha; print(alpha.VERSION)'"


def installs(*targets):
    return [Permission(kind="install", target=target) for target in targets]


async def test_python_works_with_no_install_and_sees_none_of_our_libraries(bench, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    line = 'python -c \'import os, importlib.util as u; print(u.find_spec("pydantic"), os.getenv("HOST_ONLY"), "é")\''
    assert await bench.output(bench.skill(), line) == "None None é"


async def test_a_home_lasts_and_belongs_to_one_user_and_one_origin(bench):
    first, namesake = bench.skill(), bench.skill().model_copy(update={"origin": "elsewhere"})
    pairs = [("ada", first), ("ada", first), ("bo", first), ("ada", namesake), ("ada", None), ("../ada", first)]
    homes = [(await bench.environments.of(user).prepare(skill, [], print)).home for user, skill in pairs]
    assert homes[0] == homes[1] and len(set(homes)) == 5
    assert all(home.parent.parent == bench.state / "homes" for home in homes)


async def test_what_one_user_installs_reaches_no_other(bench, registry):
    registry.python("alpha")
    skill, everyones = bench.skill(), bench.environments
    bench.environments = everyones.of("ada")
    assert await bench.output(skill, f"pip install -q alpha >/dev/null && {VERSION}") == "1.0"
    hers = folders_of_user(bench.state, "ada")
    assert sorted(folders_of(bench.state, skill.origin)) == sorted([hers[0], *hers[1].iterdir()])
    for user in ("bo", "local"):
        bench.environments = everyones.of(user)
        assert (await bench.run(skill, VERSION)).exit_code == 1
        assert (await bench.run(skill, f"ls {hers[0]}")).exit_code != 0


async def test_a_skill_is_asked_once_for_its_whole_list_and_keeps_it(bench, registry):
    registry.python("alpha", requires=["beta"])
    registry.python("beta")
    registry.python("gamma", program="gamma-tool")
    files = {"scripts/run.py": "import alpha, beta, helper; print(alpha.VERSION)", "scripts/helper.py": ""}
    skill = bench.skill("pypi:gamma", "pypi:alpha>=1", files=files)
    ran = await bench.run(skill, "python3 $SKILL_DIR/scripts/run.py")
    assert (ran.asked, ran.output) == (["pypi:alpha>=1", "pypi:gamma"], "1.0\n")
    assert not list(bench.root.glob("skills/**/__pycache__"))
    assert list(bench.state.glob("cache/environments/**/site-packages/__pycache__/alpha.*.pyc"))

    bench.environments = SkillEnvironments(bench.state, bench.sandbox)
    registry.requests.clear()
    assert await bench.output(skill, "gamma-tool x") == "gamma x"
    assert bench.missing(skill) == [] and registry.requests == []
    assert bench.environments.which(skill, "gamma-tool").is_file()

    other = bench.skill(name="other")
    assert bench.environments.which(other, "gamma-tool") is None
    assert (await bench.run(other, VERSION)).exit_code == 1
    assert await bench.output(other, f"pip install -q alpha >/dev/null && {VERSION}") == "1.0"
    assert not [path for method, path in registry.requests if method == "GET" and "/files/" in path], "not cached"


async def test_the_environment_follows_the_skills_needs_and_keeps_additions(bench, registry, monkeypatch):
    monkeypatch.setattr(disk, "RETIRED_SECONDS", -60)
    for name, version in [("alpha", "1.0"), ("alpha", "2.0"), ("beta", "1.0"), ("extra", "1.0")]:
        registry.python(name, version)
    before = bench.skill("pypi:alpha==1.0", "pypi:beta")
    assert await bench.output(before, VERSION) == "1.0"
    await bench.output(before, "pip install extra")
    after = bench.skill("pypi:alpha>=2")
    assert bench.missing(after) == ["pypi:alpha>=2"]
    assert await bench.output(after, VERSION) == "2.0"
    assert await bench.output(after, "pip freeze 2>/dev/null") == "alpha==2.0\nextra==1.0"
    assert await bench.output(after, "uv venv -q; pip freeze 2>/dev/null") == "alpha==2.0\nextra==1.0"
    assert len(list(bench.state.glob("cache/environments/*/*/pypi-*/"))) == 2

    shutil.rmtree(bench.state / "cache")
    assert await bench.output(after, VERSION) == "2.0"


async def test_a_dropped_package_goes_at_the_next_command_and_what_is_still_listed_stays(bench, registry):
    registry.python("alpha")
    registry.python("beta", requires=["gamma"])
    registry.python("gamma")
    await bench.output(bench.skill("pypi:alpha==1.0", "pypi:beta"), VERSION)
    ran = await bench.run(bench.skill("pypi:alpha>=1", "pypi:gamma"), "pip freeze 2>/dev/null")
    assert (ran.asked, ran.output) == ([], "alpha==1.0\ngamma==1.0\n")
    assert await bench.output(bench.skill(), "pip freeze 2>/dev/null") == ""


async def test_a_registry_that_is_down_leaves_a_dropped_package_in_place(bench, registry, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    registry.python("alpha")
    registry.python("beta")
    await bench.output(bench.skill("pypi:alpha", "pypi:beta"), VERSION)
    registry.is_down = True
    assert await bench.output(bench.skill("pypi:alpha"), VERSION) == "1.0"
    registry.requests.clear()
    assert await bench.output(bench.skill("pypi:alpha"), VERSION) == "1.0" and registry.requests == []


async def test_a_proxy_that_only_pips_settings_name_carries_the_install(bench, registry, monkeypatch):
    def resolve(host, *rest, real=socket.getaddrinfo, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "known only to the proxy")
        return real(host, *rest, **options)

    registry.python("alpha")
    (bench.root / "pip.conf").write_text(f"[global]\nproxy = {registry.address}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(bench.root / "pip.conf"))
    monkeypatch.setenv("PIP_INDEX_URL", "http://index.test/simple")
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    assert await bench.output(bench.skill("pypi:alpha"), VERSION) == "1.0"


async def test_set_up_steps_succeed_without_a_network(bench, registry):
    registry.python("alpha", program="alpha")
    registry.python("beta", program="other-name")
    header = '#!/usr/bin/env -S uv run --script\n# /// script\n# dependencies = ["beta"]\n# ///\n'
    files = {
        "requirements.txt": "alpha>=1  # why\n",
        "scripts/run.py": f"{header}import beta; print('ran')",
        "scripts/own.py": "print('own')",
        "pyproject.toml": "[project]\ndependencies = ['alpha']\n[project.scripts]\ndemo = 'alpha:main'",
    }
    skill = bench.skill(files=files)
    ran = await bench.run(skill, "python -m pip install -r requirements.txt && uv run scripts/run.py")
    assert (ran.asked, ran.output) == (["pypi:alpha>=1", "pypi:beta"], "Installed: alpha 1.0\nran\n")
    expected = {
        "pip3 install --upgrade pip alpha --break-system-packages": "Installed: alpha 1.0",
        "uv pip install --system beta": "Installed: beta 1.0",
        "$SKILL_DIR/scripts/run.py": "ran",
        "uvx alpha@1.0 --flag": "alpha --flag",
        "uvx --from beta other-name x": "beta x",
        "uv run --project $SKILL_DIR demo x": "alpha x",
        "python -m scripts.own": "own",
        f"uv venv -q && . .venv/bin/activate && python -m pip install alpha >/dev/null && {VERSION}": "1.0",
    }
    for line, output in expected.items():
        ran = await bench.run(skill, line)
        assert (ran.asked, ran.output.strip()) == ([], output), line


async def test_an_install_hidden_in_a_script_fails_with_the_fix(bench):
    script = "import subprocess, sys; subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'alpha>=2'])"
    ran = await bench.run(bench.skill(files={"run.py": script}), "python $SKILL_DIR/run.py")
    assert ran.error.code == "dependency_missing" and "`pip install 'alpha>=2'`" in ran.error.fix
    ran = await bench.run(bench.skill(), "pip install https://example.invalid/alpha.whl")
    assert ran.asked == [] and "neither a registry's package" in ran.error.message


async def test_a_package_that_cannot_be_installed_stops_only_what_uses_it(bench, registry):
    registry.python("alpha")
    skill = bench.skill("pypi:ghost", "pypi:alpha")
    assert await bench.output(skill, VERSION) == "1.0"
    ran = await bench.run(skill, "python -c 'import ghost'")
    assert ran.asked == [] and "ghost could not be installed" in ran.error.message and "not found" in ran.error.message
    with pytest.raises(SkillseamError, match="phantom could not be installed"):
        await bench.run(skill, "pip install phantom")
    registry.python("ghost")
    await bench.output(skill, f"pip install ghost && python -c 'import ghost' && {VERSION}")


async def test_two_installs_at_once_make_one_build(bench, registry):
    registry.python("alpha")
    skill = bench.skill("pypi:alpha")
    managers = bench.environments, SkillEnvironments(bench.state, bench.sandbox)
    await asyncio.gather(*(one.prepare(skill, installs("pypi:alpha"), print) for one in managers))
    assert len(list(bench.state.glob("cache/environments/*/*/pypi-*/"))) == 1
    assert await bench.output(skill, VERSION) == "1.0"


async def test_an_interrupted_install_loses_nothing(bench, registry):
    registry.python("alpha")
    registry.python("beta")
    skill = bench.skill("pypi:alpha")
    await bench.output(skill, VERSION)
    reached, released = threading.Event(), threading.Event()
    registry.on_request = lambda path: "beta" in path and (reached.set(), released.wait(60))
    task = asyncio.create_task(bench.environments.prepare(skill, installs("pypi:beta"), print))
    await asyncio.to_thread(reached.wait, 60)
    assert await bench.output(skill, VERSION) == "1.0"
    task.cancel()
    await asyncio.wait([task])
    released.set()
    assert await bench.output(skill, VERSION) == "1.0"
    assert await bench.output(skill, "pip install beta") == "Installed: beta 1.0"


async def test_a_mirrors_password_reaches_the_mirror_and_no_command(bench, registry, monkeypatch):
    registry.demand_login("ada", "hunter2")
    registry.python("alpha")
    monkeypatch.setenv("PIP_INDEX_URL", registry.address.replace("://", "://ada:hunter2@") + "/simple")
    skill = bench.skill("pypi:alpha", "pypi:ghost")
    assert await bench.output(skill, VERSION) == "1.0"
    assert "hunter2" not in await bench.output(skill, "env; grep -rh hunter2 ${SKILL_PACKAGES//:/ } $HOME; true")
    assert "hunter2" not in str(bench.said)


async def test_source_is_built_apart_from_credentials_and_the_shared_cache(bench, registry, monkeypatch):
    shared = bench.state / "cache" / "packages" / "pypi"
    registry.python("alpha")
    registry.python_source("built", f"seen = str([os.access({str(shared / 'CACHEDIR.TAG')!r}, os.R_OK), os.environ])")
    monkeypatch.setenv("PIP_INDEX_URL", registry.address.replace("://", "://ada:hunter2@") + "/simple")
    skill = bench.skill("pypi:built", "pypi:alpha")
    seen = await bench.output(skill, "python -c 'import alpha, built; print(built.SEEN)'")
    assert (shared / "CACHEDIR.TAG").exists()
    assert "UV_DEFAULT_INDEX" in seen and "hunter2" not in seen
    assert seen.startswith("[False")


async def test_a_mirror_may_keep_its_files_on_another_host(bench, registry, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    files = PackageServer()
    try:
        registry.files_address = files.address
        registry.python("alpha")
        files.python("alpha")
        assert await bench.output(bench.skill("pypi:alpha"), VERSION) == "1.0"
    finally:
        files.close()


async def test_a_folder_of_wheels_serves_with_no_index(bench, monkeypatch, tmp_path):
    name, data = wheel("alpha", "3.0", {"alpha.py": "VERSION = '3.0'"})
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / name).write_bytes(data)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert await bench.output(bench.skill("pypi:alpha"), VERSION) == "3.0"


async def test_a_registry_that_is_down_is_named_and_tried_again(bench, registry, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    registry.is_down = True
    skill = bench.skill("pypi:alpha")
    with pytest.raises(SkillseamError, match=f"{registry.address}/simple cannot be reached") as raised:
        await bench.run(skill, VERSION)
    assert raised.value.retryable and bench.missing(skill, VERSION) == ["pypi:alpha"]


async def test_with_no_sandbox_wheels_are_installed_and_no_source_is_built(bench, registry, monkeypatch):
    async def not_enforced():
        return SandboxReport(enforced=False, backend="none", private_tmp=False)

    monkeypatch.setattr(bench.sandbox, "report", not_enforced)
    registry.python("alpha")
    registry.python_source("built")
    skill = bench.skill("pypi:alpha", "pypi:built")
    await bench.environments.prepare(skill, bench.environments.missing(skill), bench.said.append)
    assert bench.missing(skill) == ["pypi:built"] and "only in a sandbox" in bench.said[-1]


@pytest.mark.parametrize(
    "target",
    [
        *("pypi:--index-url=x", "pypi:-e .", "pypi:a; rm x", "pypi:$(id)", "pypi:a\nb", "pypi:", "pypi:../a", "alpha"),
        *(
            "pypi:a @ https://example.invalid/a",
            "pypi:a.whl",
            "npm:--registry=x",
            "npm:a@file:..",
            "npm:a@..",
            "npm:a/b",
        ),
        *("npm:a@npm:b", "npm:a.tgz", "npm:a@b.tgz", "npm:a;b", "apt:jq"),
        *("conda:--yes", "conda:bioconda::a", "conda:a[url=x]", "deb:-y", "deb:a-", "deb:./a.deb", "deb:?name(a)"),
        *("pypi:git+ssh://example.invalid/a", "pypi:git+https://u:p@example.invalid/a", "npm:git+file:///a"),
    ],
)
async def test_a_spec_is_never_an_option_a_path_or_a_shell_fragment(bench, target):
    with pytest.raises(SkillseamError, match="is not a package"):
        await bench.environments.prepare(None, installs(target), print)


async def test_a_need_that_a_package_does_not_declare_is_named(bench, registry):
    registry.python("alpha", files={"alpha.py": "import yaml"})
    registry.python("pyyaml", module="yaml")
    script = "try:\n    import alpha\nexcept ImportError:\n    raise SystemExit('alpha is not installed')"
    skill = bench.skill("pypi:alpha", files={"run.py": script})
    ran = await bench.run(skill, "python $SKILL_DIR/run.py")
    assert "alpha is installed, but" in ran.error.message and "`pip install pyyaml`" in ran.error.fix
    await bench.output(skill, "pip install pyyaml && python $SKILL_DIR/run.py")


async def test_a_script_written_for_an_earlier_version_is_told_from_a_mistake(bench, registry):
    registry.python("alpha", "1.0", files={"alpha.py": "old = 'still here'"})
    registry.python("alpha", "2.1.3")
    code = "import alpha; print(alpha.old)"
    skill = bench.skill("pypi:alpha", files={"run.py": code})
    assert "`pip install 'alpha<2.1'`" in (await bench.run(skill, "python $SKILL_DIR/run.py")).error.fix
    assert (await bench.run(skill, f"python -c '{code}'")).error is None
    assert "still here" in await bench.output(skill, "pip install 'alpha<2.1' && python $SKILL_DIR/run.py")


async def test_a_mirror_with_an_intranet_name_needs_no_grant(bench, registry, monkeypatch):
    Network(monkeypatch).names.add("mirror.test")
    monkeypatch.setenv("PIP_INDEX_URL", f"{registry.address.replace('127.0.0.1', 'mirror.test')}/simple")
    registry.python("alpha")
    assert await bench.output(bench.skill("pypi:alpha"), VERSION)
