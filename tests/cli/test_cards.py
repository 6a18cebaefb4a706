import pytest
from rich.console import Console

from skillseam import Artifact, Preflight, Problem, ToolResult
from skillseam.cli.cards import result_card
from skillseam.net.untrusted import mark_data


def drawn(result):
    console = Console(width=50, color_system=None)
    with console.capture() as capture:
        console.print(result_card("tool", result), crop=False)
    return capture.get()


def test_a_path_and_a_command_stay_on_one_line_however_narrow_the_terminal():
    path, command = (
        "/data/" + "季度 收入/" * 12 + "a.xlsx",
        "`skillseam skills set a-long-name A_VERY_LONG_API_KEY_NAME`",
    )
    artifacts = [Artifact(name="a.xlsx", path=path)]
    text = drawn(
        ToolResult.failure("skill", "env_missing", "No key.", f"To mend it, run {command}.", artifacts=artifacts)
    )
    assert path in text and command in text


def test_each_blocking_problem_has_its_own_line_and_fix():
    common = {"status": "blocked_missing_env", "kind": "skill", "code": "env_missing"}
    problems = [Problem(message=f"No {name}.", fix=f"Set {name}.", **common) for name in "AB"]
    text = drawn(ToolResult.blocked("mail", Preflight.of(problems)))
    assert all(part in text for part in ("• No A.", "• No B.", "Fix: Set A.\n", "Fix: Set B.\n"))


@pytest.mark.parametrize("card", ["table", "document", "search", "browser", "command", "generic"])
@pytest.mark.parametrize(
    "data", [None, [1], {"rows": 3}, {"columns": ["a"], "rows": [{"a": 1}]}, {"text": 1, "stdout": [2]}, {"x": [{}, 1]}]
)
def test_any_data_can_be_drawn_on_any_card(card, data):
    assert "Here it is." in drawn(
        ToolResult(ok=True, summary="Here it is.", structured_data=data, render_hints={"card": card})
    )


def fetched(card, data, view=None, **fields):
    hints = {"card": card, "view": view}
    return drawn(ToolResult(ok=True, summary="Got it.", structured_data=mark_data(data), render_hints=hints, **fields))


def test_search_results_are_ranked_and_their_addresses_stay_whole():
    url = "https://tides.example/" + "dover/" * 20
    hit = {"title": "[red]Tides", "url": url, "source": "tides.example", "snippet": "At six."}
    text = fetched("search", {"answer": "Twice\na day.", "results": [hit]}, artifacts=[Artifact(name="T", url=url)])
    assert all(part in text for part in ("[1] [red]Tides tides.example", "At six.", f"[1] {url}\n", "Twice"))
    assert "untrusted" not in text


def test_a_response_shows_its_request_and_record():
    text = fetched("generic", {"method": "GET", "url": "https://a.example/", "json": {"port": "Dover"}}, "response")
    assert "GET https://a.example/" in text and '"port": "Dover"' in text and "untrusted" not in text


def test_a_page_shows_its_trail():
    trail = [{"action": "type", "target": "Port", "text": "Cork", "ok": True}, {"action": "click", "ok": False}]
    text = fetched("browser", {"title": "Tides", "trail": trail, "text": "High\nwater"})
    assert all(part in text for part in ("✓ type Port “Cork”", "✗ click", "High")) and "untrusted" not in text
