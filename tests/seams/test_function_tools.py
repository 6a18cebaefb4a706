import subprocess
import sys
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from skillseam import CallContext, SeamIntegration, tool


class Guest(BaseModel):
    name: str


@tool
def book(
    guest: Guest,
    day: date,
    schema: Literal["in", "out"] = "in",
    seats: Annotated[int, Field(gt=0, description="How many")] = 2,
):
    """Book a table."""
    return {"who": guest.name, "weekday": day.weekday(), "where": schema, "seats": seats}


async def run(function_tool, **args):
    seams = SeamIntegration()
    seams.register_tool_service("global", function_tool)
    return await seams.execute_tool("global", function_tool.name, args)


def test_the_schema_comes_from_the_hints_and_the_docstring():
    function = book.schema("global")[0]["function"]
    assert (function["name"], function["description"]) == ("book", "Book a table.")
    assert function["parameters"]["required"] == ["guest", "day"]
    assert function["parameters"]["properties"]["schema"]["enum"] == ["in", "out"]
    assert function["parameters"]["properties"]["seats"]["description"] == "How many"


async def test_arguments_arrive_as_their_types():
    result = await run(book, guest={"name": "Ada"}, day="2026-01-05")
    assert result.structured_data == {"who": "Ada", "weekday": 0, "where": "in", "seats": 2}


@pytest.mark.parametrize("wrong", [{"day": "Monday"}, {"seats": 0}, {"schema": "up"}, {"guest": {}}, {"other": 1}])
async def test_bad_arguments_never_reach_the_function(wrong):
    result = await run(book, **{"guest": {"name": "Ada"}, "day": "2026-01-05"} | wrong)
    assert result.error.code == "invalid_input"
    assert next(iter(wrong)) in result.error.message


async def test_the_context_is_filled_in_and_not_offered():
    @tool
    async def whoami(context: CallContext) -> str:
        return context.user

    assert whoami.schema("global")[0]["function"]["parameters"]["properties"] == {}
    assert (await run(whoami)).summary == "local"


def test_the_function_can_still_be_called():
    assert book(Guest(name="Ada"), date(2026, 1, 6))["weekday"] == 1


def test_a_signature_that_cannot_be_offered_is_refused_at_once():
    def spread(*words: str):
        return words

    with pytest.raises(TypeError, match="by name"):
        tool(spread)


STUCK = """
import asyncio, threading
from skillseam import CallContext, tool

@tool
def stuck():
    started.set()
    threading.Event().wait()

async def main():
    asyncio.create_task(stuck.execute(CallContext(), "stuck", {}))
    await asyncio.to_thread(started.wait)

started = threading.Event()
asyncio.run(main())
"""


def test_a_cancelled_function_that_never_returns_does_not_keep_the_program_alive():
    assert subprocess.run([sys.executable, "-c", STUCK], timeout=120).returncode == 0


async def test_a_function_that_runs_out_of_an_iterator_fails_and_does_not_hang():
    @tool
    def first() -> str:
        return next(iter([]))

    seams = SeamIntegration()
    seams.register_tool_service("global", first)
    assert "StopIteration" in (await seams.execute_tool("global", "first", {})).error.message
