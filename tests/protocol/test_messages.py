import copy
import json
import pickle

import pytest

from skillseam.protocol.events import ToolFinished, parse_event
from skillseam.protocol.messages import Msg, joined, msg, on_page, plural
from skillseam.protocol.result import ToolResult
from skillseam.protocol.stored_messages import dump_with_messages, json_with_messages
from skillseam.protocol.text import counted, one_line, well_formed
from skillseam.seams.masking import Masker

NESTED = msg("{name!r} has {rows}, {share:.0%} of {{all}}.", "a {b}.csv", counted(1200, "row"), 0.5)


def data_of(text):
    if not isinstance(text, Msg):
        return text
    return str.__str__(text), text.template, text.number, {name: data_of(one) for name, one in text.values.items()}


def finished(result):
    return ToolFinished(tool_call_id="1", tool_name="read", status=result.status, result=result)


def test_a_message_is_its_english():
    assert NESTED == "'a {b}.csv' has 1,200 rows, 50% of {all}."
    assert plural("{name} is bad.", "{n} of {name} are bad.", 1, "x") == "x is bad."
    assert msg("Delete {name}").format("x") == "Delete x"
    assert joined(" {} ", [NESTED, 1]) == f"{NESTED} {{}} 1"


@pytest.mark.parametrize("keep", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), str, one_line, well_formed])
def test_it_stays_data(keep):
    assert data_of(keep(NESTED)) == data_of(NESTED)


def test_an_event_is_stored_with_its_templates_beside_the_english():
    data = {"warnings": ["plain", "A: " + NESTED], "_templates": [1]}
    event = finished(ToolResult.failure("tool", "x", NESTED, on_page("a", NESTED), structured_data=data))
    body = dump_with_messages(event)
    assert {name: value for name, value in json.loads(body).items() if name != "_templates"} == event.to_json()
    read = parse_event("tool_result", body)
    assert read.to_json() == event.to_json()
    assert data_of(read.result.error.fix) == data_of(event.result.error.fix)
    assert list(map(data_of, read.result.structured_data["warnings"])) == list(map(data_of, data["warnings"]))
    assert type(parse_event("tool_result", event.model_dump_json()).result.summary) is str


def test_a_shape_as_json_can_keep_its_messages():
    result = ToolResult(ok=True, summary=NESTED, structured_data={"warnings": [NESTED]})
    data = json_with_messages(result)
    assert data == result.to_json()
    assert data_of(data["summary"]) == data_of(data["structuredData"]["warnings"][0]) == data_of(NESTED)


@pytest.mark.parametrize(
    ("message", "stays_data"),
    [
        (msg("It said: {reason}", msg("bad key {key}", "hunter2-abcdef")), True),
        (on_page("Try again.", msg("Replace {key}.", "hunter2-abcdef")), True),
        (msg("{start}-{end}", "hunter2", "abcdef"), False),
        (msg("PIN={value}", "x7q"), False),
    ],
)
def test_no_secret_is_stored_in_the_values(message, stays_data):
    masker = Masker()
    masker.add("hunter2-abcdef")
    masker.add("x7q", "PIN")
    event = masker.shape(finished(ToolResult(ok=True, summary=message)))
    assert not any(piece in dump_with_messages(event) for piece in ("hunter2", "abcdef", "x7q"))
    assert isinstance(event.result.summary, Msg) is stays_data
