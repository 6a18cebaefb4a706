import asyncio
import json
import random
from contextlib import aclosing

import pytest
from llm.loopback import Hub, ask, closed_address

from skillseam.llm.embedded.hub import gguf_files
from skillseam.llm.embedded.location import is_downloaded, locate
from skillseam.llm.embedded.service import EmbeddedService
from skillseam.protocol.errors import SkillseamError
from skillseam.settings import Settings

MODEL = "local:maker/tiny"
CONTENT = random.Random(1).randbytes(2_000_000)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as running:
        running.repositories["maker/tiny"] = {"tiny-Q8_0.gguf": b"larger", "tiny-Q4_K_M.gguf": CONTENT}
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_ASSETS_CACHE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield running


async def fetch(model=MODEL, on_step=None):
    """Run a request up to the point where the model would load."""
    steps = []
    async with aclosing(EmbeddedService(Settings()).stream(ask(model))) as chunks:
        async for step in chunks:
            if step.text.startswith("Loading"):
                break
            steps.append(step)
            if on_step:
                on_step(step)
    return steps


async def failure(model=MODEL):
    with pytest.raises(SkillseamError) as caught:
        await fetch(model)
    assert not is_downloaded(model)
    return caught.value.error


async def until_half_is_saved():
    while not any(part.stat().st_size == len(CONTENT) // 2 for part in locate(MODEL).folder.glob("*/*.part")):
        await asyncio.sleep(0.02)


async def test_the_size_comes_first_and_a_second_start_needs_no_network(hub, scratch_home):
    assert not is_downloaded(MODEL)
    progress = [step for step in await fetch() if step.total]
    assert progress[0].text == "Downloading tiny (2 MB, once)"
    assert (progress[0].done, progress[-1].done, progress[-1].total) == (0, len(CONTENT), len(CONTENT))
    assert locate(MODEL).ready_file().read_bytes() == CONTENT
    hub.requests.clear()
    assert (await fetch(), hub.requests, is_downloaded(MODEL)) == ([], [], True)
    assert not (scratch_home / "skillseam").exists()


async def test_a_cancelled_download_goes_on_where_it_stopped_in_the_process_that_waited(hub):
    hub.troubles = ["stall"]
    first = asyncio.create_task(fetch())
    await asyncio.wait_for(until_half_is_saved(), 120)
    steps = await fetch(on_step=lambda step: step.text.startswith("Waiting") and first.cancel())
    assert first.cancelled()
    assert hub.downloads == [("tiny-Q4_K_M.gguf", None), ("tiny-Q4_K_M.gguf", "bytes=1000000-")]
    assert next(step.done for step in steps if step.total) == 1_000_000
    assert locate(MODEL).ready_file().read_bytes() == CONTENT


@pytest.mark.parametrize("ranges", [True, False])
async def test_a_dropped_connection_is_survived(hub, ranges):
    hub.troubles, hub.ranges = ["drop", "drop"], ranges
    await fetch()
    assert locate(MODEL).ready_file().read_bytes() == CONTENT


async def test_a_damaged_download_is_not_kept(hub):
    hub.troubles = ["damage"]
    assert "damaged" in (await failure()).message
    assert not list(locate(MODEL).folder.glob("*/*"))


async def test_a_full_disk_is_found_before_any_download(hub):
    hub.claimed_size = 10**16
    assert ((await failure()).code, hub.downloads) == ("disk_full", [])


async def test_a_proxy_is_used(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", closed_address())
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", hub.url)
    await fetch()
    assert is_downloaded(MODEL)


async def test_an_unreachable_hub_is_a_clear_error(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", closed_address())
    error = await failure("local:default")
    assert error.code == "download_failed"
    assert "HF_ENDPOINT" in error.fix


async def test_an_unknown_repository_is_a_clear_error(hub):
    assert (await failure("local:maker/other")).code == "model_unknown"


async def test_the_default_takes_a_ready_file_where_there_is_one(hub):
    hub.repositories["ggml-org/SmolLM3-3B-GGUF"] = {"SmolLM3-Q4_K_M.gguf": CONTENT}
    await fetch("local:default")
    assert is_downloaded("local:default")


async def test_the_default_falls_back_to_weights_but_fetches_none_that_it_cannot_convert(hub):
    files = {"config.json": json.dumps({"model_type": "mamba"}).encode(), "model.safetensors": CONTENT}
    hub.repositories["HuggingFaceTB/SmolLM3-3B"] = files | {"tokenizer.json": b"{}", "tokenizer_config.json": b"{}"}
    assert "its architecture is mamba" in (await failure("local:default")).message
    assert "model.safetensors" not in dict(hub.downloads)


@pytest.mark.parametrize("name", ["", "missing.gguf", "models/missing.gguf", "/no/such.gguf", "../x/y", "a/b" * 999])
async def test_a_name_that_is_no_file_and_no_repository_never_reaches_the_hub(hub, name):
    assert ((await failure(f"local:{name}")).code, hub.requests) == ("model_unknown", [])


SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
NAMES = ["README.md", "mmproj-F16.gguf", "m-BF16.gguf", "m-F16.gguf", "m.q4_k_m.gguf", *SPLIT]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("a/b", ["m.q4_k_m.gguf"]),
        ("a/b:f16", ["m-F16.gguf"]),
        ("a/b:Q8_0", SPLIT),
        (f"a/b/{SPLIT[1]}", SPLIT),
        ("https://huggingface.co/a/b/blob/main/m-BF16.gguf", ["m-BF16.gguf"]),
    ],
)
def test_a_quantisation_or_file_picks_its_files(name, files):
    assert gguf_files("a/b", NAMES, locate(f"local:{name}").choice) == files


def test_a_missing_quantisation_lists_what_there_is():
    with pytest.raises(SkillseamError, match=r"m-F16\.gguf"):
        gguf_files("a/b", NAMES, "Q4_K")
