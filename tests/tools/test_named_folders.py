from pathlib import Path

import pytest
from support.bench import collect
from support.scripted import call
from support.talk import linux_only, shell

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
        ("Look at ~/港口-old.", call("file_read", path=TABLE)),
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


@linux_only
@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("ls ~/港口 | head", "folder:港口"),
        ("for f in ~/港口/2024/*.csv; do wc $f; done", "folder:港口/2024"),
        ('cat "$HOME/港口/old charts/a.txt"', "folder:港口/old charts"),
        ("ls ~/港口/old\\ charts", "folder:港口/old charts"),
        ("ls ~/港口/'old charts'", "folder:港口/old charts"),
        ("mkdir -p ${HOME}/港口/web/small", "folder_write:港口"),
    ],
)
async def test_a_command_asks_for_it_before_it_runs(bench, folder, line, wanted):
    (folder.parent / "old charts").mkdir()
    (folder.parent / "old charts/a.txt").touch()
    chat = bench.runtime().conversation()
    question = (await bench.turn(chat, "Tidy ~/港口.", shell(line)))[-1]
    assert [one.written.replace(f"{Path.home()}/", "") for one in question.permissions] == [wanted]
    assert not question.begun and (await collect(chat.answer("once"))).statuses == ["ok"]


@linux_only
async def test_a_write_reaches_the_users_folder_and_not_its_namesake_in_the_skills_home(bench, folder):
    chat = bench.runtime().conversation()
    await bench.turn(chat, "Look at ~/港口.", shell("ls ~/港口"))
    await collect(chat.answer("once"))
    await bench.turn(chat, "Save it there.", shell("mkdir -p ~/港口/web && echo 6.4 > ~/港口/web/high.txt"))
    await collect(chat.answer("once"))
    assert (folder.parent / "web/high.txt").read_text() == "6.4\n"


@linux_only
async def test_a_command_keeps_its_own_home_for_what_the_user_did_not_name(bench, folder):
    events = await bench.ask("Look at ~/other.", shell("mkdir -p ~/港口/web ~/.cache/x"))
    assert events.statuses == ["ok"] and not (folder.parent / "web").exists()


@linux_only
@pytest.mark.parametrize("line", ["mkdir -p ~/charts && echo 6.4 > ~/charts/a.txt", "echo 6.4 > ~/charts"])
async def test_a_write_to_a_named_place_that_is_new_says_where_it_landed(bench, line):
    events = await bench.ask("Save it in ~/charts.", shell(line))
    (warning,) = events.results[0].structured_data["warnings"]
    assert warning.startswith("~/charts was ") and "not the user's" in warning


async def test_one_who_may_not_grant_a_folder_is_not_told_whether_it_exists(bench, monkeypatch):
    monkeypatch.setattr("skillseam.seams.ports.PassingGrants.withheld", lambda *_: True)
    events = await bench.ask("Look at ~/港口.", call("file_read", path=TABLE))
    assert events.codes == ["permission_denied"] and not events.of("question")
