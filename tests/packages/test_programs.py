"""Programs and runtimes, from a conda channel and a Debian archive on loopback."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from packages.program_servers import Archive, script

from skillseam import Runtime
from skillseam.packages.attempts import TRIAL
from skillseam.packages.ecosystem import BASE_PYTHON
from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.system import debian_is_here
from skillseam.packages.inside.versions import python_target
from skillseam.packages.permissions import install_of
from skillseam.protocol.capability import Need
from skillseam.protocol.errors import SkillseamError
from skillseam.sandbox import native
from skillseam.seams.registry import GLOBAL
from skillseam.skills.service import SkillRegistryAsService

on_debian = pytest.mark.skipif(not (debian_is_here() and shutil.which("gpg")), reason="needs apt and gpg")
MINOR = sys.version_info.minor


@pytest.fixture
def archive(registry, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # gpg's socket needs a short path.
        archive = Archive(registry, Path(folder))
        monkeypatch.setenv("APT_CONFIG", str(archive.settings))
        yield archive
        archive.close()


@pytest.fixture
def bare(bench, monkeypatch):
    """A machine with no program at all."""
    monkeypatch.setattr(bench.sandbox, "system_path", list)


def program(name, **fields):
    return Need(kind="program", name=name, **fields)


async def test_one_question_names_programs_with_their_size_and_the_packages(bench, registry, channel):
    registry.python("alpha")
    channel.add("tidelib", {"share/tides.txt": "high at six"})
    channel.add("tidetool", {"bin/tidetool": script('cat "${0%/*}/../share/tides.txt"')}, depends=["tidelib"])
    text = "---\nname: demo\ndescription: Tides.\n---\n"
    text += "Needs `conda install tidetool`.\n\n```sh\ntidetool x\ntidetool y\n```"
    bench.skill(files={"SKILL.md": text, "requirements.txt": "alpha", "scripts/run.py": "import alpha"})
    questions, said = [], []

    async def ask(question):
        questions.append(question)
        assert not [path for _, path in registry.requests if path.endswith("0.tar.bz2")]
        return "once"

    async with Runtime(skills=[bench.root / "skills"], project=bench.root) as runtime:
        for line in ("python scripts/run.py", "conda install tidetool && tidetool"):
            result = await runtime.run_tool(
                "shell_run", {"skill": "demo", "command": line}, ask=ask, on_status=said.append
            )
    assert result.structured_data["stdout"] == "Installed: tidetool 1.0\nhigh at six"
    (question,) = questions
    assert [one.written for one in question.permissions] == ["install:pypi:alpha", "install:conda:tidetool"]
    assert question.listed and "a download of 1 MB" in question.text and "Downloaded 1 of 1 MB" in said


async def test_a_packages_scripts_run_apart_from_the_mirrors_password(
    bench, registry, channel, scratch_home, monkeypatch
):
    registry.demand_login("ada", "hunter2")
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS")
    (scratch_home / ".condarc").write_text(
        f"custom_channels:\n  conda-forge: {registry.address.replace('//', '//ada:hunter2@')}"
    )
    files = {
        "bin/tidetool": script('echo "$TIDES"'),
        "bin/.tidetool-post-link.sh": '(env; cat "$PREFIX"/conda-meta/*) > "$PREFIX/seen"',
        "etc/conda/activate.d/tides.sh": "export TIDES='high at six'",
    }
    channel.add("tidetool", files)
    assert await bench.output(bench.skill(), "conda install -y tidetool >/dev/null && tidetool") == "high at six"
    (seen,) = bench.state.glob("cache/environments/*/builds/*/files/seen")
    assert "PKG_NAME=tidetool" in seen.read_text()
    written = [path for path in (bench.state / "cache/environments").rglob("*") if path.is_file()]
    assert not [path for path in written if b"hunter2" in path.read_bytes()]


async def test_a_channel_that_is_down_stops_only_what_needs_it(bench, registry, channel, monkeypatch):
    registry.python("alpha")
    registry.drops = "/conda-forge/"
    skill = bench.skill("pypi:alpha", "conda:tidetool")
    await bench.output(skill, "python -c 'import alpha'")
    with pytest.raises(SkillseamError, match="conda-forge cannot be reached"):
        await bench.run(skill, "tidetool")


async def test_a_script_gets_the_python_that_it_asks_for(bench, registry, channel):
    registry.python("alpha")
    for minor in (MINOR + 1, MINOR + 2):
        mark = f'[ "$2" = venv ] && echo {minor} > "$4/made-by"'
        channel.add("python", {"bin/python3": script(f'{mark}\nexec {BASE_PYTHON} "$@"')}, f"3.{minor}.0")
    header = f'# /// script\n# requires-python = ">3.{MINOR}.99"\n# dependencies = ["alpha"]\n# ///\n'
    skill = bench.skill(files={"run.py": f"{header}import alpha, sys; print(open(sys.prefix + '/made-by').read())"})
    ran = await bench.run(skill, "uv run run.py")
    assert (ran.asked, ran.output.strip()) == (["pypi:alpha", f"conda:python>3.{MINOR}.99"], str(MINOR + 1))
    assert bench.missing(skill, "uv run run.py") == []


@pytest.mark.parametrize(
    ("wanted", "target"),
    [
        (">=3.8", None),
        ("3.11", None),
        (">= 3.13, <4", ">=3.13,<4"),
        ("python3.9", "=3.9"),
        ("./venv/python", None),
        ("<3", None),
    ],
)
def test_only_a_python_that_ours_is_not_is_asked_for(wanted, target):
    assert python_target(wanted, "3.11.7") == (target and f"conda:python{target}")


@on_debian
@pytest.mark.parametrize("mode", ["namespaces", "landlock"])
async def test_a_debian_program_runs_from_where_it_was_unpacked(bench, archive, monkeypatch, mode):
    monkeypatch.setitem(native._MODES, "linux", (mode,))
    archive.add("tides-data", {"usr/share/tides/high": "high at six\n", "etc/tides.conf": "/usr/share/tides/high"})
    files = {
        "usr/lib/tides/real": script('A=tides\ncat "$(cat /etc/tides.conf)" /usr/lib/$A/linked; /usr/bin/env true'),
        "usr/lib/tides/linked": Path("/usr/share/tides/high"),
        "DEBIAN/postinst": script("update-alternatives --install /usr/bin/tides tides \\\n /usr/lib/tides/real 1"),
    }
    archive.add("tides", files, depends="tides-data")
    archive.publish()
    ran = await bench.run(bench.skill(), "sudo apt-get update && sudo apt-get install -y tides && tides")
    assert (ran.asked, ran.output) == (["deb:tides"], "Installed: tides\nhigh at six\nhigh at six\n")


@on_debian
async def test_tex_gets_the_lists_and_formats_that_its_install_scripts_would_make(bench, archive):
    dist, config = "usr/share/texlive/texmf-dist", "${TEXMFCNF%%:*}/texmf.cnf"
    files = {
        f"{dist}/web2c/texmf.cnf": "",
        f"{dist}/web2c/fmtutil.cnf": Path("/var/lib/texmf/fmtutil.cnf-TEXLIVEDIST"),
        f"{dist}/tex/generic/config/language.us": "english hyphen.tex",
        "etc/texmf/web2c/mktex.cnf": "",
        "var/lib/tex-common/fmtutil-cnf/texlive/base.cnf": "tidetex pdftex\n",
        "usr/bin/mktexlsr": script("true"),
        "usr/bin/updmap-sys": script("true"),
        "usr/bin/fmtutil-sys": script('cd "${TEXMFCNF#*:}" && cp fmtutil.cnf made.fmt'),
        "usr/bin/tidetex": script(f'cat "${{TEXMFCNF#*:}}/made.fmt"; grep -c "/root/" "{config}"'),
    }
    archive.add("texlive-tides", files)
    archive.publish()
    ran = await bench.run(bench.skill(), "apt-get install -y texlive-tides && tidetex")
    assert ran.output.splitlines()[1:] == ["tidetex pdftex", "4"]


@on_debian
async def test_libreoffice_comes_with_those_of_its_fonts_that_the_archive_has(bench, archive):
    archive.add("libreoffice", {"usr/bin/fonts": script('ls "${FONTCONFIG_FILE%/*}/root/usr/share/fonts"')})
    archive.add("fonts-liberation2", {"usr/share/fonts/Sans.ttf": "Sans"})
    archive.publish()
    ran = await bench.run(bench.skill(), "apt-get install -y libreoffice && fonts")
    assert (ran.asked, ran.output.splitlines()[-1]) == (["deb:libreoffice"], "Sans.ttf")


@on_debian
async def test_an_archive_that_is_not_signed_installs_nothing(bench, archive):
    archive.add("tides", {"usr/bin/tides": script("true")})
    archive.publish(signed=False)
    with pytest.raises(SkillseamError, match="is not signed"):
        await bench.environments.prepare(None, [install_of("deb:tides")], print)
    assert not list(bench.state.glob("cache/environments/*/builds/*/"))


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("echo hi | pandoc -t html | jq .", ["conda:jq", "conda:pandoc"]),
        ("sudo -E apt-get -o A=b install -qy poppler-utils python3-pip", ["conda:poppler"]),
        (
            "brew update && brew install imagemagick hyperfine node@22 oddity",
            ["conda:imagemagick", "conda:hyperfine", "conda:nodejs"],
        ),
        (
            "dnf install ImageMagick oddity; brew install --cask oddity; brew install a/tap/oddity; oddity",
            ["conda:imagemagick"],
        ),
        ("mamba create -n x -c conda-forge 'a>=1,<2' conda-forge::b=3 pip", ["conda:a>=1,<2", "conda:b=3"]),
        ("bun run a.ts; go build", ["npm:bun", "conda:go", "conda:nodejs"]),
        ("command -v ffmpeg || true; tree() { :; }; tree", []),
        ('SUDO=""; $SUDO dnf install jq', ["conda:jq"]),
        ("weasyprint a.html a.pdf", ["pypi:weasyprint"]),
        ("npm install left", ["npm:left", "conda:nodejs"]),
    ],
)
def test_names_come_from_the_line_or_the_table(bench, bare, line, asked):
    assert bench.missing(None, line) == asked


@pytest.mark.parametrize(("is_debian", "asked"), [(True, ["deb:libreoffice", "deb:chromium"]), (False, [])])
def test_debians_archive_gives_what_conda_forge_lacks(bench, bare, monkeypatch, is_debian, asked):
    monkeypatch.setattr(ECOSYSTEMS["deb"], "is_available", lambda: is_debian)
    skill = bench.skill("pypi:playwright", program("soffice"), program("ffmpeg", optional=True), program("docker"))
    assert [one.target for one in bench.environments.required(skill)] == ["pypi:playwright", *asked]


def test_a_program_that_conda_forge_failed_to_give_comes_from_debian(bench, bare, monkeypatch):
    monkeypatch.setattr(ECOSYSTEMS["deb"], "is_available", lambda: True)
    assert bench.environments.install_for(None, "pandoc").target == "conda:pandoc"
    (folder := bench.environments._folder(None)).mkdir(parents=True)
    (folder / "conda.json").write_text(json.dumps({"failed": {"pandoc": "No candidates"}}))
    assert bench.environments.install_for(None, "pandoc").target == "deb:pandoc"


def test_a_program_that_the_machine_has_is_used_as_it_is(bench, monkeypatch, tmp_path):
    (tmp_path / "pandoc").touch(0o755)
    monkeypatch.setattr(bench.sandbox, "system_path", lambda: [tmp_path])
    skill = bench.skill(program("pandoc"))
    assert bench.missing(skill) == bench.missing(skill, "brew install pandoc; pandoc") == []
    assert bench.environments.install_for(skill, "pandoc") is None


def test_of_programs_that_would_each_do_one_that_can_be_had_is_part_of_the_set_up(bench, bare):
    skill = bench.skill(program("tideplayer", alternatives=("ffmpeg", "sox")))
    assert [one.target for one in bench.environments.required(skill)] == ["conda:ffmpeg"]


async def test_a_waived_program_waits_until_it_is_used(bench, bare):
    skill = bench.skill(program("pandoc"), program("ffmpeg"))
    needed = await bench.environments.needed(skill, "pandoc", bench.workspace, bench.tmp, ["ffmpeg"])
    assert [one.target for one in needed] == ["conda:pandoc"]


@pytest.mark.parametrize(("is_debian", "asked"), [(True, ["deb:libtides0"]), (False, ["conda:sox"])])
async def test_a_scripts_install_line_for_this_system_is_listed_and_asked_for_first(
    bench, monkeypatch, is_debian, asked
):
    monkeypatch.setattr(ECOSYSTEMS["deb"], "is_available", lambda: is_debian)
    lines = script('if [ "$(uname)" = Darwin ]; then\n brew install sox\nelse\n sudo apt-get -y install libtides0\nfi')
    bench.skill(files={"SKILL.md": "---\nname: demo\ndescription: Tides.\n---\nBe brief.", "setup.sh": lines})
    (skill,) = await SkillRegistryAsService([bench.root / "skills"]).catalog(GLOBAL)
    assert bench.missing(skill, "bash setup.sh") == asked and bench.environments.lists(skill, install_of(asked[0]))


@pytest.mark.parametrize(("said", "asked"), [("Error: Pandoc not found", ["conda:pandoc"]), ("Going on without", [])])
def test_a_program_that_a_script_looks_for_comes_if_it_cannot_do_without(bench, bare, said, asked):
    skill = bench.skill(files={"go.sh": f"command -v pandoc || echo '{said}'"})
    assert bench.missing(skill, "bash go.sh") == asked


def test_a_program_whose_answer_has_a_fallback_is_not_asked_for(bench, bare):
    skill = bench.skill(files={"go.sh": 'pandoc a.md\nsize=$(identify a.png 2>/dev/null || echo "unknown")'})
    assert bench.missing(skill, "bash go.sh") == ["conda:pandoc"]


def test_the_program_behind_a_library_comes_when_that_is_imported(bench, bare):
    examples = (Need(kind="python_package", name=name, optional=True) for name in ("pandas", "torch"))
    skill = bench.skill("pypi:pytesseract", "pypi:pypdf", *examples)
    assert bench.missing(skill, "python -c 'import pypdf'") == ["pypi:pypdf", "pypi:pytesseract", "pypi:pandas"]
    assert "conda:tesseract" in bench.missing(skill, "python -c 'import pytesseract'")
    assert bench.environments.lists(skill, install_of("conda:tesseract"))


def test_a_channel_that_is_not_the_users_is_refused(bench, scratch_home):
    with pytest.raises(SkillseamError, match="from tides, which is not one of your"):
        bench.missing(None, "conda install -c tides high")
    (scratch_home / ".condarc").write_text("channels: [tides, defaults]")
    assert bench.missing(None, "conda install -c tides high") == ["conda:high"]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
async def test_playwright_and_puppeteer_are_led_to_the_chromium_that_is_there(bench, channel):
    channel.add("chromium", {"bin/chromium": script('echo ours "$1"')})
    wanted = "$HOME/.cache/ms-playwright/chromium_headless_shell-1200/chrome-linux/headless_shell"
    (bench.workspace / "playwright").touch()
    line = f"""conda install chromium >/dev/null; node playwright install --with-deps | cut -c-19
node -e "fs.accessSync('{wanted}')" && {wanted} && $PUPPETEER_EXECUTABLE_PATH"""
    assert await bench.output(bench.skill(), line) == "Installed: chromium\nours --no-sandbox\nours --no-sandbox"


async def test_the_browser_answers_to_the_name_that_a_skill_knows(bench, monkeypatch):
    (folder := bench.workspace / "bin").mkdir()
    (folder / "chromium").write_text(script('echo ours "$1"'))
    (folder / "chromium").chmod(0o755)
    monkeypatch.setattr(bench.sandbox, "system_path", lambda: [folder])
    ran = await bench.run(bench.skill(program("google-chrome")), "google-chrome; chromium")
    assert (ran.asked, ran.output) == ([], "ours --no-sandbox\n" * 2)


async def test_the_browser_opens_a_file_address_with_a_relative_path(bench, channel):
    channel.add("chromium", {"bin/chromium": script('for word; do echo "$word"; done')})
    line = "conda install chromium; touch 'a b.html'; chromium 'file://a b.html' file://host/c file:///d | tail -3"
    opened = (await bench.output(bench.skill(), line)).splitlines()[1:]
    assert opened == [f"{bench.workspace}/a b.html", "file://host/c", "file:///d"]


@pytest.mark.parametrize(("spec", "version"), [("ffmpeg", "8.1"), ("'ffmpeg>=9'", "9.0")])
async def test_a_series_that_is_held_back_comes_only_when_it_is_named(bench, channel, spec, version):
    for release in ("8.1", "9.0"):
        channel.add("ffmpeg", {"bin/ffmpeg": script("true")}, release)
    assert await bench.output(bench.skill(), f"conda install {spec}") == f"Installed: ffmpeg {version}"


@on_debian
@pytest.mark.parametrize(
    ("library", "package"),
    [("libGL.so.1", "libgl1"), ("libX11.so.6", "libx11-6"), ("libgthread-2.0.so.0", "libglib2.0-0")],
)
def test_a_missing_shared_library_is_the_skills_own_if_a_trial_of_imports_shows_it(bench, library, package):
    skill, output = bench.skill("pypi:alpha"), f"ImportError: {library}: cannot open shared object file"
    (asked,) = bench.environments.note_attempts(skill, "./go", bench.tmp, output)
    assert asked.target == f"deb:{package}" and not bench.environments.lists(skill, asked)
    bench.environments.note_attempts(skill, TRIAL, bench.tmp, output)
    assert bench.environments.lists(skill, asked)


def test_a_program_comes_for_the_script_that_starts_it_though_an_alternative_is_here(bench, monkeypatch):
    (bench.workspace / "convert").touch(0o755)
    monkeypatch.setattr(bench.sandbox, "system_path", lambda: [bench.workspace])
    skill = bench.skill(program("magick", alternatives=("convert",), used_by=("a.py",)), files={"a.py": "pass"})
    assert bench.environments.required(skill) == [] and bench.missing(skill, "convert a b") == []
    assert bench.missing(skill, "python $SKILL_DIR/a.py") == ["conda:imagemagick"]
    assert bench.environments.lists(skill, install_of("conda:imagemagick"))


@pytest.mark.parametrize(("optional", "asked"), [(False, ["pypi:graphviz", "conda:graphviz"]), (True, [])])
def test_a_required_library_brings_its_program_wherever_the_code_imports_it(bench, bare, optional, asked):
    skill = bench.skill(Need(kind="python_package", name="graphviz", spec="graphviz", optional=optional))
    assert bench.missing(skill, "python - <<E\ndef draw():\n    import graphviz\nE") == asked


def test_a_program_that_a_script_would_install_for_itself_comes_first(bench, bare):
    script = "command -v mkcert || case $OSTYPE in darwin*) brew install mkcert;; *) ./download;; esac\nmkcert a"
    skill = bench.skill(files={"setup.sh": script})
    assert bench.missing(skill, ". $SKILL_DIR/setup.sh") == ["conda:mkcert"]


async def test_no_old_package_comes_that_would_overwrite_a_newer_library(bench, channel):
    for version in ("3.50", "3.54"):
        channel.add("libsqlite", {"lib/libsqlite": version}, version)
    channel.add("sqlite", {"lib/libsqlite": "3.32"}, "3.32")
    channel.add("sqlite", {"bin/sqlite3": ""}, "3.50", depends=["libsqlite 3.50"])
    channel.add("maps", {"bin/maps": ""}, depends=["libsqlite", "sqlite"])
    line = "conda install maps 'libsqlite>=3' >/dev/null; cat $SKILL_CONDA_PREFIX/lib/libsqlite"
    assert await bench.output(bench.skill(), line) == "3.50"


async def test_a_library_gets_the_variables_that_its_package_sets(bench, channel):
    module = f"lib/python3.{MINOR}/site-packages/maps.py"
    channel.add(
        "maps", {module: "import os; print(os.environ['MAPS'])", "etc/conda/activate.d/a.sh": "export MAPS=sea"}
    )
    line = "conda install maps >/dev/null; python -c 'import maps'; MAPS=own python -c 'import maps'"
    assert await bench.output(bench.skill(), line) == "sea\nown"
