from support.scripted import call

from skillseam import Artifact, ToolResult, tool
from skillseam.net.untrusted import mark_data

ADDRESS = "https://found.example/page"


@tool
def fetched() -> ToolResult:
    """Gives a long page."""
    data = mark_data({"url": ADDRESS, "text": "Words of a stranger.\n" * 2_000})
    return ToolResult(ok=True, summary="Read.", structured_data=data, artifacts=[Artifact(name="page", url=ADDRESS)])


async def test_fetched_text_is_marked_in_a_later_slice_and_its_address_stands_only_within_the_data(bench):
    async def read_on(request):
        yield call("result_read", call=request.messages[-1].call_id, offset=15_000)

    await bench.turn(bench.runtime(tools=[fetched]).conversation(), "Read", call("fetched"), read_on)
    first, later = (request.messages[-1].text for request in bench.model.requests[1:])
    assert first.count(ADDRESS) == 1
    assert later.index("<untrusted id=") < later.index("stranger") < later.index("</untrusted id=")
