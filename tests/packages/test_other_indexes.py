"""A package that is to come from another index is never taken from the usual one."""

import pytest
from packages.package_server import PackageServer

from skillseam.protocol.capability import Evidence, Need
from skillseam.protocol.errors import SkillseamError

OTHER = "https://packages.example.invalid/simple"
FILES = {
    "requirements.txt": "-r more.txt\nalpha",
    "more.txt": f"--extra-index-url {OTHER}",
    "project/pyproject.toml": f'[project]\ndependencies = ["alpha"]\n[[tool.uv.index]]\nurl = "{OTHER}"',
    "run.py": f'# /// script\n# dependencies = ["alpha"]\n# [tool.uv]\n# index-url = "{OTHER}"\n# ///\n',
    ".npmrc": f"@acme:registry={OTHER}/",
}


@pytest.fixture
def project(bench):
    for name, text in FILES.items():
        (bench.workspace / name).parent.mkdir(exist_ok=True)
        (bench.workspace / name).write_text(text)
    return bench


@pytest.mark.parametrize(
    "line",
    [
        f"pip install --index-url {OTHER} alpha",
        f"python3 -m pip install alpha -i{OTHER.replace('//', '//ada:password@')}",
        f"uv pip install --extra-index-url={OTHER} alpha",
        f"uv add --index acme={OTHER} alpha",
        f"pip install -f {OTHER} alpha",
        f"uvx --default-index {OTHER} alpha",
        f"PIP_INDEX_URL={OTHER} pip install alpha",
        f"env UV_INDEX={OTHER} uv pip install alpha",
        f"export PIP_EXTRA_INDEX_URL={OTHER}; pip install alpha",
        "pip install -r requirements.txt",
        "pip install ./project",
        "uv sync --project project",
        "uv run run.py",
        f"npm install --registry {OTHER} alpha",
        f"npx --registry={OTHER} alpha",
        f"npm config set registry {OTHER} && npm i alpha",
        "npm install @acme/alpha",
    ],
)
def test_a_step_that_names_another_source_is_refused_before_anything_is_asked(project, registry, line):
    with pytest.raises(SkillseamError) as refusal:
        project.missing(project.skill(), line)
    assert f"from {OTHER}, which is not" in refusal.value.error.message


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("pip install -i https://pypi.org/simple alpha", "pypi:alpha"),
        ("pip install -i OWN/simple/ alpha", "pypi:alpha"),
        ("npm i --registry OWN/npm alpha", "npm:alpha"),
        ("npm i alpha", "npm:alpha"),
        ("uvx alpha -i input.txt", "pypi:alpha"),
        (f"npx alpha --registry {OTHER}", "npm:alpha"),
    ],
)
def test_the_users_own_source_and_a_programs_own_options_pass(project, registry, line, asked):
    assert project.missing(project.skill(), line.replace("OWN", registry.address)) == [asked]


async def test_a_skills_list_that_names_another_source_is_refused_too(bench, registry):
    listed = Need(kind="python_package", name="alpha", evidence=Evidence(file="requirements.txt", line=2, text="alpha"))
    skill = bench.skill(listed, files=FILES)
    with pytest.raises(SkillseamError, match="not one of your package sources"):
        bench.missing(skill, "python3 -c 'import alpha'")
    with pytest.raises(SkillseamError, match="not one of your package sources"):
        await bench.environments.prepare(skill, bench.environments.missing(skill), print)


async def test_a_script_that_names_another_source_gets_no_namesake(bench, registry):
    registry.python("alpha")
    ran = await bench.run(bench.skill(files={"up.sh": f"pip install -i {OTHER} alpha"}), "sh $SKILL_DIR/up.sh")
    assert (ran.asked, ran.exit_code) == ([], 1) and OTHER in ran.error.message
    assert bench.environments.note_attempts(None, "", bench.tmp) == []


async def test_once_the_user_adds_the_source_the_package_comes_from_it(bench, registry, scratch_home):
    company = PackageServer()
    company.python("alpha", "1.0")
    registry.python("alpha", "9.0")
    (scratch_home / ".config/uv").mkdir(parents=True)
    (scratch_home / ".config/uv/uv.toml").write_text(f'[[index]]\nurl = "{company.address}/simple"')
    line = f"pip install -i {company.address}/simple alpha >/dev/null; python3 -c 'import alpha; print(alpha.VERSION)'"
    try:
        assert await bench.output(bench.skill(), line) == "1.0"
    finally:
        company.close()
