"""What a fuzzer found in a model's calls and in a tool's schema."""

from jsonschema import Draft202012Validator

from skillseam.llm.calls import parse_call
from skillseam.llm.schemas import Mender
from skillseam.protocol.model import ModelRequest


def test_half_of_a_surrogate_pair_in_a_tools_name_can_be_stored():
    assert parse_call("c", "\ud800read", "{}").name == "\ufffdread"


def test_a_list_of_schemas_is_never_left_empty():
    shape = {"type": "object", "properties": {"pair": {"type": "array", "prefixItems": [False], "anyOf": [False]}}}
    request = ModelRequest("a", [], [{"type": "function", "function": {"name": "b", "parameters": shape}}])
    (sent,) = Mender()(request)[0].tools
    Draft202012Validator.check_schema(parameters := sent["function"]["parameters"])
    assert parameters["properties"] == {"pair": {"type": "array", "items": {}}}
