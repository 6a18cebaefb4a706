import pytest
from rich.console import Console

from skillseam import Artifact, Preflight, Problem, ToolResult
from skillseam.cli.cards import result_card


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
