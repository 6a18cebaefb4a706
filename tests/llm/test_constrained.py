import asyncio
import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llm.loopback import collect, of, text_of

from skillseam.llm import constrained
from skillseam.llm.embedded.service import is_looping, stop_loops
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.model import Message, ModelCall, ModelRequest, Recovered, Text
from skillseam.seams.definitions import function_schema

QUERY = function_schema("query", "Run SQL.", {"sql": {"type": "string"}, "limit": {"type": "integer"}}, ["sql"])
CUT = Recovered(ErrorInfo(kind="provider", code="reply_cut_short", message="Cut."))
ASKED = [Message("system", "Be brief."), Message("user", "Total?")]
CALLED = [Message("assistant", calls=[ModelCall("1", "query", {"sql": "总"})]), Message("tool", "42", call_id="1")]


async def source(*pieces):
    for piece in pieces:
        yield Text(piece) if isinstance(piece, str) else piece


async def read(*pieces):
    return await collect(constrained.read_reply(source(*pieces)))


@given(st.text(min_size=1) | st.just('a "b" \\n\n😀 \\ud83d'), st.integers(1, 9), st.booleans())
def test_any_answer_streams_free_of_escapes(answer, size, ascii_only):
    reply = json.dumps({"answer": answer}, ensure_ascii=ascii_only, indent=1)
    chunks = asyncio.run(read(*(reply[start : start + size] for start in range(0, len(reply), size))))
    assert text_of(chunks) == answer


async def test_an_answer_is_passed_on_before_it_ends():
    assert await read('{"answer": "On', "e, tw", CUT) == [Text("On"), Text("e, tw"), CUT]


async def test_half_of_a_surrogate_pair_does_not_hold_up_the_rest():
    assert text_of(await read('{"answer": "a\\ud83d', ' b"}')).endswith(" b")


async def test_a_call_comes_whole():
    [call] = await read('{"name": "query", "argu', 'ments": {"sql": "answer"}}')
    assert (call.name, call.arguments, call.fault) == ("query", {"sql": "answer"}, None)


async def test_a_call_that_is_cut_off_carries_its_fault():
    [call] = await read('{"name": "query", "arguments": {"sql": "SEL', CUT)
    assert (call.name, call.arguments) == ("query", {})
    assert "length limit" in call.fault


async def test_words_outside_the_schema_are_the_answer():
    assert await read("Just ", "words.") == [Text("Just words.")]


def test_earlier_calls_become_plain_text_and_the_prefix_stays():
    first, second, last = (
        constrained.plain_request(ModelRequest("m", messages, [QUERY], answer_only))
        for messages, answer_only in [(ASKED, False), (ASKED + CALLED, False), (ASKED + CALLED, True)]
    )
    assert [message.role for message in second.messages] == ["system", "user"]
    assert first.messages[0] == second.messages[0] == last.messages[0] == ASKED[0]
    assert last.messages[1].text == 'Total?\n\nYou used query(sql="总"). It returned:\n42'
    assert second.messages[1].text.startswith(f"{last.messages[1].text}\n\nTools:\n- query(sql, limit?: integer): Run")
    assert not second.tools


@pytest.mark.parametrize(
    ("reply", "valid"),
    [
        ({"answer": "Hi"}, True),
        ({"name": "query", "arguments": {"sql": "x"}}, True),
        ({"name": "plot", "arguments": {"pattern": {"x": 1}}}, True),
        ({"name": "plot", "arguments": {"pattern": {"x": "one"}}}, False),
        ({"name": "query", "arguments": {}}, False),
        ({"name": "other", "arguments": {"sql": "x"}}, False),
        ({"answer": ""}, False),
    ],
)
def test_the_schema_admits_one_valid_call_or_an_answer(reply, valid):
    plot = function_schema("plot", "Plot.", {"pattern": {"$ref": "#/$defs/Point"}})
    plot["function"]["parameters"]["$defs"] = {"Point": {"type": "object", "properties": {"x": {"type": "number"}}}}
    schema = constrained.response_format([QUERY, plot])["json_schema"]["schema"]
    assert jsonschema.Draft202012Validator(schema).is_valid(reply) is valid


async def test_a_loop_is_stopped_with_a_notice():
    chunks = await collect(stop_loops(source("Well. ", *["The total is large. "] * 100)))
    assert len(of(Text, chunks)) < 20
    assert chunks[-1].error.code == "reply_cut_short"


def test_a_table_of_similar_rows_is_no_loop():
    table = "|" + "-" * 100 + "|\n" + "".join(f"| Region {n} |" + " 0.00 |" * 12 + "\n" for n in range(30))
    assert not any(is_looping(table[:end]) for end in range(len(table)))
