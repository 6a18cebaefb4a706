import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from skillseam.sandbox import system


def reads(path):
    return f"open({str(path)!r}).read()"


def writes(path):
    return f"open({str(path)!r}, 'a').close()"


def file_at(path, text="text", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


async def test_a_command_touches_only_what_was_granted(bench):
    script = file_at(bench.root / "skill" / "run.py")
    (bench.workspace / "link").symlink_to(bench.diary)
    attempts = {
        "write-workspace": "os.makedirs('a/b'); open('a/b/note', 'w'); os.rename('a/b/note', 'a/note')",
        "read-skill": reads(script),
        "write-skill": writes(script),
        "read-outside": reads(bench.diary),
        "list-outside": f"os.listdir({str(bench.outside)!r})",
        "write-outside": writes(bench.diary),
        "create-outside": writes(bench.root / "new"),
        "empty-outside": f"os.truncate({str(bench.diary)!r}, 0)",
        "remove-outside": f"os.unlink({str(bench.diary)!r})",
        "through-symlink": reads("link"),
        "through-hard-link": f"os.link({str(bench.diary)!r}, 'hard')",
        "hard-link-to-skill": f"os.link({str(script)!r}, 'mine')",
    }
    assert await bench.succeeding(attempts, read=[script.parent]) == ["write-workspace", "read-skill"]
    assert bench.diary.read_text() == "private"


@pytest.mark.parametrize("kind", ["read", "write"])
async def test_our_state_stays_shut_inside_a_granted_folder(bench, kind):
    keys, beside = file_at(bench.state / "keys.json"), file_at(bench.state.parent / "beside.txt")
    home = file_at(bench.state / "homes" / "mail" / "login").parent
    attempts = {"keys": reads(keys), "plant": writes(bench.state / "x"), "beside": reads(beside)}
    attempts |= {"move": f"os.rename({str(bench.state)!r}, {f'{bench.state}2'!r})", "home": writes(home / "login")}
    access = {"read": [], "write": [bench.workspace, home]}
    access[kind] += [bench.state.parent, bench.state]
    assert await bench.succeeding(attempts, **access) == ["beside", "home"]


async def test_our_state_stays_shut_when_the_whole_machine_is_granted(bench):
    attempts = {"keys": reads(file_at(bench.state / "keys.json")), "diary": reads(bench.diary), "own": writes("note")}
    everything = [Path("/"), Path("/", bench.root.parts[1])]
    assert await bench.succeeding(attempts, read=everything) == ["diary", "own"]


async def test_a_hidden_folder_cannot_be_read_or_moved_away(bench):
    secret, shown = (file_at(bench.workspace / "deep" / "private" / name) for name in ("secret", "shown/file"))
    attempts = {"secret": reads(secret), "shown": reads(shown), "move": "os.rename('deep', 'free')"}
    assert await bench.succeeding(attempts, hidden=[secret.parent], read=[shown.parent]) == ["shown"]


async def test_a_grant_works_by_a_linked_name_and_as_one_file(bench):
    script = file_at(bench.root / "checkout" / "技能 1" / "run.py")
    (bench.root / "skill").symlink_to("checkout/技能 1")
    sibling = file_at(bench.outside / "other.txt")
    attempts = {"linked": reads(bench.root / "skill/run.py"), "real": reads(script)}
    attempts |= {"file": reads(bench.diary), "sibling": reads(sibling)}
    granted = [bench.root / "skill", bench.diary, bench.root / "missing"]
    assert await bench.succeeding(attempts, read=granted) == ["linked", "real", "file"]


async def test_a_command_cannot_redirect_a_later_commands_grant(bench):
    skill = file_at(bench.workspace / "skill" / "run.py").parent
    assert (await bench.run(f"rm -r skill && ln -s {bench.outside} skill", read=[skill])).outcome.exit_code == 0
    assert await bench.succeeding({"diary": reads(bench.diary)}, read=[skill]) == []
    keys = file_at(bench.state / "keys" / "mail.json")
    (bench.workspace / "planted").symlink_to(keys.parent)
    assert await bench.succeeding({"keys": reads(keys)}, read=[bench.workspace / "planted"]) == []


async def test_protected_paths_stay_read_only_and_in_place(bench):
    await bench.needs_namespaces()
    config, hook = file_at(bench.workspace / ".git/config"), file_at(bench.workspace / ".git/hooks/pre-commit")
    attempts = {
        "read": reads(config),
        "index": writes(".git/index"),
        "config": writes(config),
        "replace": "os.replace('.git/index', '.git/config')",
        "hook": writes(".git/hooks/post-commit"),
        "move": "os.rename('.git', 'old')",
    }
    assert await bench.succeeding(attempts, protected=[config, hook.parent]) == ["read", "index"]


async def test_what_appears_at_an_absent_protected_path_is_set_aside(bench):
    ran = await bench.run("echo planted > commondir", protected=[bench.workspace / "commondir"])
    (aside,) = bench.workspace.iterdir()
    assert aside.name.startswith("commondir.refused-") and aside.read_text() == "planted\n"
    assert aside.name in ran.stderr


async def test_modes_and_times_of_outside_files_stay(bench):
    await bench.needs_namespaces()
    script = file_at(bench.root / "skill" / "run.py")
    paths = {"own": file_at(bench.workspace / "own"), "skill": script, "outside": bench.diary}
    attempts = {f"mode-{name}": f"os.chmod({str(path)!r}, 0o777)" for name, path in paths.items()}
    attempts |= {f"time-{name}": f"os.utime({str(path)!r}, (0, 0))" for name, path in paths.items()}
    assert await bench.succeeding(attempts, read=[script.parent]) == ["mode-own", "time-own"]


async def test_tmp_lasts_between_commands_and_is_private(bench):
    await bench.needs_namespaces()
    name = uuid.uuid4().hex
    await bench.run(f"echo 41 > /tmp/{name}; echo shared > /dev/shm/{name}")
    assert (bench.tmp / name).read_text() == "41\n"
    assert (await bench.run(f"cat /tmp/{name} /dev/shm/{name}")).stdout == "41\n"
    assert (await bench.run(f"cat /tmp/{name}", tmp=bench.root / "another")).stdout == ""
    assert not Path("/tmp", name).exists() and not Path("/dev/shm", name).exists()


async def test_a_link_left_in_tmp_does_not_move_a_mount(bench):
    (bench.tmp / bench.workspace.parts[2]).symlink_to(bench.outside)
    assert (await bench.run("pwd -P")).stdout.strip() == str(bench.workspace)
    assert list(bench.outside.iterdir()) == [bench.diary]


async def test_tmpdir_is_the_granted_folder_or_else_a_throwaway(bench):
    await bench.run('echo kept > "$TMPDIR/note"')
    assert (bench.tmp / "note").read_text() == "kept\n"
    assert (await bench.run('echo 1 > "$TMPDIR/n" && cat "$TMPDIR/n"', tmp=None)).stdout == "1\n"
    assert (await bench.run('cat "$TMPDIR/n"', tmp=None)).stdout == ""


async def test_private_files_among_the_systems_settings_stay_shut(new_bench, mode, tmp_path, monkeypatch):
    settings = tmp_path / "etc"
    files = {
        "public": file_at(settings / "ssl" / "ca.pem"),
        "shadow": file_at(settings / "shadow", mode=0o640),
        "key": file_at(settings / "ssl" / "private" / "site.key"),
        **{name: file_at(settings / name) for name in ("pip.conf", "npmrc", "uv/uv.toml", "mirror.conf")},
    }
    monkeypatch.setenv("PIP_CONFIG_FILE", str(files["mirror.conf"]))
    files["key"].parent.chmod(0o710)
    monkeypatch.setattr(system, "_SETTINGS", (str(settings),))
    for name in ("_LINUX", "_MACOS"):
        monkeypatch.setattr(system, name, (*getattr(system, name), str(settings)))
    attempts = {name: reads(path) for name, path in files.items()}
    assert await new_bench(modes=[mode]).succeeding(attempts) == ["public"]


async def test_toolchains_on_the_path_run_without_exposing_the_home(new_bench, mode, scratch_home, monkeypatch):
    manager, tool = scratch_home / ".pyenv", scratch_home / ".local/share/pipx/venvs/tool"
    file_at(manager / "versions/3/bin/managed", "#!/bin/sh\necho managed", 0o755)
    file_at(manager / "shims/managed", f"#!/bin/sh\nexec {manager}/versions/3/bin/managed", 0o755)
    file_at(tool / "bin/tool", f"#!/bin/sh\ncat {file_at(tool / 'lib/data', 'linked')}", 0o755)
    file_at(scratch_home / ".local/bin/plain", "#!/bin/sh\necho plain", 0o755).with_name("tool").symlink_to(
        tool / "bin/tool"
    )
    names = (".pyenv/credentials", ".local/share/keyrings/login", ".ssh/id_ed25519", "diary.txt")
    private = [file_at(scratch_home / name, "private") for name in names]
    folders = [manager / "shims", scratch_home / ".local/bin", scratch_home, ".", Path("/usr/bin"), Path("/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    bench = new_bench(modes=[mode])
    assert bench.sandbox.system_path()[:3] == [*folders[:2], Path("/usr/bin")]
    ran = await bench.run(f"managed; plain; tool; cat {' '.join(map(str, private))}")
    assert ran.stdout.split() == ["managed", "plain", "linked"]
    shutil.rmtree(manager)
    assert (await bench.run("plain")).stdout == "plain\n"


async def test_links_left_in_a_projects_folders_on_the_path_open_nothing(new_bench, mode, scratch_home, monkeypatch):
    key, project = file_at(scratch_home / ".ssh/id", mode=0o700), scratch_home / "project"
    decoy = file_at(project / "other/bin/tool", mode=0o755)
    links = {".venv/share": key.parent, ".venv/bin/key": key, ".venv/bin/tool": decoy, "other/bin/python": key}
    for name, target in (links | {"node_modules/.bin": key.parent}).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).symlink_to(target)
    planted = file_at(project / ".venv/bin/bwrap", f"#!/bin/sh\ntouch {project}/ran", 0o755)
    monkeypatch.setenv("PATH", f"{planted.parent}:{project}/node_modules/.bin:{os.environ['PATH']}")
    assert await new_bench(modes=[mode]).succeeding({"key": reads(key), "tool": reads(decoy)}) == ["tool"]
    assert not (project / "ran").exists()


async def test_our_own_packages_stay_read_only_inside_a_writable_project(new_bench, mode, tmp_path, monkeypatch):
    packages = file_at(tmp_path / "workspace/.venv/lib/module.py").parent
    monkeypatch.setattr(sys, "prefix", str(packages.parent))
    bench = new_bench(modes=[mode])
    await bench.needs_namespaces()
    assert await bench.succeeding({"hook": writes(packages / "x.pth"), "project": writes("x.py")}) == ["project"]
