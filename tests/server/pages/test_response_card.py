import pytest

from skillseam import ToolResult
from skillseam.net.untrusted import mark_data
from skillseam.protocol.result import RenderHints
from skillseam.server.rendering.cards import draw_result


@pytest.mark.parametrize(
    ("reply", "drawn"),
    [
        ({"json": {"items": "<i>"}}, "<dt>items</dt>"),
        ({"json": [{"items": "<i>"}, {"items": 2}]}, "<table"),
        ({"json": {"deep": [{"a": "<i>" * 100}]}}, "<pre"),
        ({"json": [1, {"a": "<i>"}]}, "<pre"),
        ({"json": "<i>\nlines"}, "lines</pre>"),
        ({"json": 0}, "<pre"),
        ({"json": {}}, "<pre"),
        ({"text": "<i>\n" * 9000 + "end"}, "end</pre>"),
        ({"headers": {"link": "<i>"}}, "<dt>link</dt>"),
    ],
)
def test_any_reply_is_drawn_as_text_and_without_marks(reply, drawn):
    data = mark_data({"method": "GET", "url": "https://a.example/" + "x" * 300, "status": 200} | reply)
    result = ToolResult(ok=True, summary="", structured_data=data, render_hints=RenderHints(view="response"))
    html = draw_result("zh", None, result, None).html
    assert "response-line" in html and drawn in html and "<i>" not in html and "untrusted" not in html
