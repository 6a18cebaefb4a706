from pathlib import Path

import pytest
from support.bench import collect
from support.scripted import call

TABLE = "~/港口/2024/tides.csv"


@pytest.fixture(autouse=True)
def folder():
    folder = Path.home() / "港口" / "2024"
    folder.mkdir(parents=True)
    (folder / "tides.csv").write_text("day,height\n1,6.4\n")
    (folder / "notes.md").write_text("High water is at six.")
    return folder


@pytest.mark.parametrize(
    "step",
    [
        call("file_read", path=TABLE),
        call("file_read", path="~/港口/2024"),
        call("table_profile", file=TABLE),
        call("document_read", file="~/港口/2024/notes.md"),
        call("skill_use", skill="spreadsheet", input={"file": TABLE}),
    ],
)
async def test_a_folder_that_the_user_names_is_asked_for_and_then_read(bench, folder, step):
    chat = bench.runtime().conversation()
    question = (await bench.turn(chat, "看看~/港口里的表。", step))[-1]
    assert [one.written for one in question.permissions] == [f"folder:{folder}"]
    assert (await collect(chat.answer("once"))).statuses == ["ok"]


@pytest.mark.parametrize(
    ("message", "step"),
    [
        ("Look at ~/other.", call("file_read", path=TABLE)),
        ("Look at ~/港口.", call("file_read", path="~/港口/absent.csv")),
        ("Look at ~/港口.", call("file_write", path=TABLE, content="")),
        ("Look at /etc/passwd.", call("file_read", path="/etc/passwd")),
    ],
)
async def test_any_other_place_and_any_write_is_refused_with_no_question(bench, message, step):
    events = await bench.ask(message, step)
    assert events.codes == ["permission_denied"] and not events.of("question")


async def test_yes_does_not_open_it(bench):
    events = await bench.ask("Look at ~/港口.", call("file_read", path=TABLE), yes=True, can_ask=False)
    assert events.codes == ["permission_denied"] and "skills grant" in events.results[0].error.fix
