import pytest

from skillseam.packages.ecosystems.npm import npm_registry
from skillseam.packages.ecosystems.pypi_registry import python_registry
from skillseam.protocol.errors import SkillseamError
from skillseam.settings.loading import load_settings


@pytest.fixture
def save(scratch_home):
    def save(name, text):
        (scratch_home / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch_home / name).write_text(text)
        return scratch_home / name

    return save


def test_by_default_only_pypi_is_reached():
    assert python_registry(credentials=True).hosts == ["pypi.org", "files.pythonhosted.org"]


def test_variables_outrank_files_and_uv_outranks_pip(save, monkeypatch):
    def index():
        return python_registry(credentials=True).address

    named = save("pip.conf", "[global]\nindex_url = https://one.test/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(named))
    assert index() == "https://one.test/simple"
    save(".config/uv/uv.toml", '[[index]]\nurl = "https://two.test/simple"\ndefault = true\n')
    assert index() == "https://two.test/simple"
    monkeypatch.setenv("PIP_INDEX_URL", "https://three.test/simple")
    assert index() == "https://three.test/simple"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "corp=https://four.test/simple")
    assert index() == "https://four.test/simple"


def test_credentials_from_every_place_are_given_only_when_asked_for(save, monkeypatch):
    save(".netrc", "machine one.test login ada password p@ss\n").chmod(0o600)
    monkeypatch.setenv("PIP_INDEX_URL", "https://one.test/simple")
    monkeypatch.setenv("UV_INDEX", "my-corp=https://two.test/simple http://bo:pw@three.test:81/simple")
    monkeypatch.setenv("UV_INDEX_MY_CORP_USERNAME", "cy")
    monkeypatch.setenv("UV_INDEX_MY_CORP_PASSWORD", "pw")
    registry = python_registry(credentials=True)
    assert registry.variables["UV_DEFAULT_INDEX"] == "https://ada:p%40ss@one.test/simple"
    assert registry.variables["UV_INDEX"] == "https://cy:pw@two.test/simple http://bo:pw@three.test:81/simple"
    assert registry.variables["UV_INDEX_STRATEGY"] == "first-index"
    assert registry.hosts[:3] == ["one.test", "two.test", "three.test:81"]
    assert "@" not in str(python_registry(credentials=False))


def test_certificates_are_passed_on_and_made_readable(save, monkeypatch):
    bundle = save("corp.pem", "")
    monkeypatch.setenv("PIP_CERT", str(bundle))
    registry = python_registry(credentials=True)
    assert registry.variables["SSL_CERT_FILE"] == str(bundle) and bundle in registry.read


def test_only_npms_registry_settings_are_passed_on(save):
    lines = ["registry=https://one.test/ ; ours", '@corp:registry="https://two.test/"', "//two.test/:_authToken=abc"]
    save(".npmrc", "\n".join([*lines, "script-shell=/bin/odd", "# registry=https://three.test/"]))
    registry = npm_registry("", credentials=True)
    assert registry.hosts == ["one.test", "two.test"]
    assert "//two.test/:_authToken=abc" in registry.options and "odd" not in str(registry)
    assert "abc" not in str(npm_registry("", credentials=False).options)


def test_a_proxy_is_read_from_uvs_and_npms_settings(save):
    expected = {"http": "http://gate.test:3128", "https": "http://gate.test:3128", "no": "one.test"}
    save(".config/uv/uv.toml", 'https-proxy = "http://gate.test:3128"\nno-proxy = ["one.test"]\n')
    save(".npmrc", "https-proxy=http://gate.test:3128\nnoproxy=one.test\n")
    assert python_registry(credentials=True).proxies == npm_registry("", credentials=True).proxies == expected


def test_further_hosts_are_named_in_a_variable_that_the_settings_accept(monkeypatch):
    monkeypatch.setenv("SKILLSEAM_REGISTRY_HOSTS", "cdn.test, *.files.test")
    load_settings()
    assert npm_registry("", credentials=True).hosts[-2:] == ["cdn.test", "*.files.test"]


@pytest.mark.parametrize("text", ["index-url = [", "index = 3", "[[index]]\nname = 'no-url'"])
def test_broken_settings_never_fall_back_to_the_public_index(save, text):
    path = save(".config/uv/uv.toml", text)
    with pytest.raises(SkillseamError, match=str(path)):
        python_registry(credentials=True)
