"""Fetching the embedding model, from a hub on loopback."""

import asyncio
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skillseam.skills.ranking import engine

MEGABYTE = 2**20
FILES = {"tokenizer.json": b"{}", "model.safetensors": bytes(range(256)) * (12 * MEGABYTE // 256)}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path.rpartition("/")[2], self.headers["Range"]))
        content = FILES.get(self.path.rpartition("/")[2])
        if self.server.mode == "refusing" or content is None:
            self.send_error(403)
            return b""
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        return content[start:]

    def do_GET(self):
        content = self.do_HEAD()
        if self.server.mode == "stalling" and len(content) > MEGABYTE:
            self.wfile.write(content[:-MEGABYTE])
            self.server.ended.wait()
        else:
            self.wfile.write(content[::-1] if self.server.mode == "garbling" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.requests, server.ended, server.cache = "serving", [], threading.Event(), tmp_path / "hub"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.ended.set()
        server.shutdown()


async def note_of(ranker, library):
    ranking = await ranker.rank("weather", [], library, 5)
    assert [candidate.skill_key for candidate in ranking.candidates] == ["forecast"]
    assert "ranked by words alone" in ranking.note
    return ranking.note


async def final_note(ranker, library):
    await ranker.wait_until_ready(library)
    return await note_of(ranker, library)


async def test_without_meaning_no_process_starts(new_ranker, library, monkeypatch):
    monkeypatch.delattr(engine.Child, "start")
    assert (await new_ranker().rank("weather", [], library, 5, by_meaning=False)).candidates


async def test_offline_mode_asks_no_hub_and_the_next_process_knows_why(new_ranker, library, hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "Fix: Unset HF_HUB_OFFLINE" in await final_note(new_ranker(), library)
    assert "offline mode is on" in await note_of(new_ranker(), library)
    assert not hub.requests


async def test_a_refusing_hub_is_named_and_not_asked_again_each_turn(new_ranker, library, hub):
    hub.mode, ranker = "refusing", new_ranker()
    note = await final_note(ranker, library)
    assert "403" in note and "HF_ENDPOINT" in note
    asked = len(hub.requests)
    await final_note(ranker, library)
    assert len(hub.requests) == asked


async def test_a_garbled_download_is_not_kept(new_ranker, library, hub):
    hub.mode = "garbling"
    assert "damaged on its way" in await final_note(new_ranker(), library)
    assert not [path for path in hub.cache.rglob("*") if path.is_file() and path.read_bytes()[:2] == b"}{"]


async def test_a_stalled_download_holds_up_nothing_and_the_next_ranker_resumes_it(new_ranker, library, hub):
    hub.mode, first = "stalling", new_ranker()
    await note_of(first, library)
    blob = hashlib.sha256(FILES["model.safetensors"]).hexdigest()
    async with asyncio.timeout(120):
        while not any(path.stat().st_size for path in hub.cache.rglob(f"{blob}.incomplete")):
            await asyncio.sleep(0.05)
    await note_of(first, library)
    await first.aclose()

    hub.mode = "serving"
    note = await final_note(new_ranker(), library)
    ranges = [span for method, name, span in hub.requests if (method, name) == ("GET", "model.safetensors")]
    assert [bool(span) for span in ranges] == [False, True]
    assert next(hub.cache.rglob("model.safetensors")).read_bytes() == FILES["model.safetensors"]
    # These files are no model, which is how a damaged one looks.
    assert "cannot be loaded" in note and f"Delete {hub.cache}" in note
