import asyncio
import io
import json
import logging

import pytest
from support.masks import untagged

from skillseam.observing.logs import ServiceLog


@pytest.fixture(params=[False, True], ids=["text", "json"])
def log(request):
    handler = ServiceLog(as_json=request.param, debug=False)
    handler.setStream(written := io.StringIO())
    handler.masker.add("sk-a-real-key")
    logging.getLogger().addHandler(handler)
    yield written
    logging.getLogger().removeHandler(handler)
    assert not request.param or all(json.loads(line)["level"] for line in written.getvalue().splitlines())


async def test_an_unexpected_fault_is_logged_with_its_place_and_without_its_text(log, bench, site, monkeypatch):
    words = "private words"

    def broken(*_):
        raise KeyError(words)

    bench.model.steps = [RuntimeError(words)]
    await site.send(path := await site.new(), words)
    await site.stored(path)
    monkeypatch.setattr("skillseam.conversations.conversation.Conversation.rename", broken)
    assert (await site.client.patch(path, json={"title": words})).status_code == 500
    await asyncio.sleep(0)
    written = log.getvalue()
    assert words not in written
    assert all(shown in written for shown in ("RuntimeError", "scripted.py", "KeyError", "in broken"))
    assert written.count(path.rpartition("/")[2]) >= 2


def test_a_warning_is_one_masked_line_and_is_not_repeated_at_once(log):
    for _ in range(3):
        logging.getLogger("other").warning("Refused sk-a-real-key\nERROR forged")
    (line,) = log.getvalue().splitlines()
    assert "Refused [masked] ERROR forged" in untagged(line)
