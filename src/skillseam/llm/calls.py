"""Turns the text of a call's arguments into a call, or into the reason why it cannot run."""

import json
import uuid

from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelCall

CUT_SHORT = msg("The reply reached its length limit before the arguments ended. Send shorter arguments.")


def parse_call(call_id: str, name: str, arguments: str, *, cut_short: bool = False) -> ModelCall:
    call = ModelCall(call_id or f"call_{uuid.uuid4().hex[:20]}", name)
    if not arguments.strip() and not cut_short:
        return call
    try:
        parsed = json.loads(arguments, strict=False, parse_constant=_refuse_constant)
        if isinstance(parsed, str):  # Some models encode the object twice.
            parsed = json.loads(parsed, strict=False, parse_constant=_refuse_constant)
        json.dumps(parsed, ensure_ascii=False).encode()  # Half of a surrogate pair could not be stored.
    except (ValueError, RecursionError) as fault:
        call.fault = CUT_SHORT if cut_short else msg("The arguments are not valid JSON: {fault}.", fault)
        return call
    if isinstance(parsed, dict):
        call.arguments = parsed
    elif parsed is not None:
        call.fault = msg("The arguments must be one JSON object.")
    return call


def _refuse_constant(name: str) -> None:
    raise ValueError(msg("{name} is not a JSON number", name))
