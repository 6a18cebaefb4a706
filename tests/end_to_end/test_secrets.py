"""Masking hides secrets from the model and the transcript, and changes nothing that runs or is written."""

import json
import re

import pytest
from support.bench import collect
from support.masks import untagged
from support.scripted import call, text_of

from skillseam import Text, secrets_token
from skillseam.protocol.capability import Capability

PASSWORD = "pa$s'made-up-4711"
ENV = f'APP_ENV=production\nDB_PASSWORD="{PASSWORD}"\n'


def sh(command, **more):
    return call("shell_run", command=command, **more)


def with_mask(make):
    """A step that makes its call from the first mask that the model has seen."""

    async def step(request):
        yield make(re.search(r"\[masked:\w+\]", text_of(request))[0])

    return step


def save(bench, runtime, name, value):
    skill = Capability(skill_key="mail", description="", origin=str(bench.skill("mail")))
    runtime.resources.use(secrets_token).save("local", skill, name, value)


@pytest.fixture
def project(bench):
    bench.file("project/.gitignore", ".env\nprivate/\n")
    return bench.file("project/.env", ENV).parent


def chat_in(bench, project):
    return bench.runtime().conversation("c", workspace=project)


def stdouts(events):
    return [untagged(result.structured_data["stdout"]) for result in events.results]


async def test_a_saved_setting_is_ordinary_text(bench, project):
    save(bench, runtime := bench.runtime(), "APP_ENV", "production")
    chat = runtime.conversation(workspace=project)
    events = await bench.turn(chat, "Is production up?", sh("echo production | tee stage.txt"))
    assert events[0].text == "Is production up?" and stdouts(events) == ["production\n"]
    assert (project / "stage.txt").read_text() == "production\n"


async def test_a_word_that_is_also_a_key_runs_as_the_model_wrote_it_even_after_a_restart(bench, project):
    bench.config('shell = "ask"')
    save(bench, runtime := bench.runtime(), "MAIL_PASSWORD", "sunshine")
    write = call("file_write", path="poem.md", content="Morning sunshine.\n")
    events = await bench.turn(
        runtime.conversation("c", workspace=project), "Go.", write, sh("grep -c sunshine poem.md")
    )
    assert events[-1].type == "question" and (project / "poem.md").read_text() == "Morning sunshine.\n"
    chat = chat_in(bench, project)
    assert stdouts(await collect(chat.answer("once"))) == ["1\n"]
    assert "sunshine" not in json.dumps([event.to_json() for event in await chat.events()])


async def test_env_files_are_masked_and_commands_still_read_them(bench, project):
    bench.file("project/private/deep/.env.local", "# OLD_TOKEN=made-up-old\nURL=postgres://me:made-up-login@db/shop\n")
    bench.file("project/windows.env", "PIN=471\r\n".encode("utf-16"))
    bench.file("project/.env.example", "DB_PASSWORD=changeme\n")
    events = await bench.turn(
        chat_in(bench, project),
        "Go.",
        sh("cat .env private/deep/.env.local .env.example; tail -c +3 windows.env"),
        sh("grep DB_ .env | cut -d'\"' -f2 | wc -c"),
        sh("printf 'NEW_TOKEN=%s-new\\n' made-up > .env.new; cat .env.new"),
        call("file_read", path=".env"),
    )
    shown, length, made = (untagged(result.structured_data["stdout"]) for result in events.results[:3])
    assert shown.splitlines() == [
        "APP_ENV=production",
        'DB_PASSWORD="[masked]"',
        "# OLD_TOKEN=[masked]",
        "URL=postgres://me:[masked]@db/shop",
        "DB_PASSWORD=changeme",
        "PIN=[masked]",
    ]
    assert (length, made) == (f"{len(PASSWORD) + 1}\n", "NEW_TOKEN=[masked]\n")
    assert not re.search("made-up-(4711|old|login|new)", text_of(bench.model.requests[-1]))


async def test_a_common_word_as_a_password_is_masked_only_as_that_value(bench, project):
    bench.file("project/.env", 'DB_PASSWORD="example";\nURL=postgres://me:PASSWORD@db\nSORT_KEY=created_at\n')
    said = "Show an example of DB_PASSWORD, by created_at."
    events = await bench.turn(chat_in(bench, project), said, sh("head -n 2 .env; . ./.env; echo $DB_PASSWORD"))
    assert events[0].text == said
    assert stdouts(events) == ['DB_PASSWORD="[masked]";\nURL=postgres://me:[masked]@db\n[masked]\n']


async def test_the_prompt_and_an_idle_skills_env_file_are_masked(bench, project):
    bench.file("project/AGENTS.md", f"The database takes {PASSWORD}.")
    path = bench.file("skills/mail/.env", "MAIL_TOKEN=made-up-token-77\n")
    bench.skill("mail")
    chat = bench.runtime(project=project).conversation(workspace=project)
    events = await bench.turn(chat, "Go.", call("file_read", path=str(path)))
    sent = untagged(text_of(bench.model.requests[-1]))
    assert events.statuses == ["ok"] and "takes [masked]" in sent and "MAIL_TOKEN=[masked]" in sent


async def test_a_mask_that_comes_back_to_its_own_file_is_resolved_even_after_a_restart(bench, project):
    await bench.turn(chat_in(bench, project), "Read it.", call("file_read", path=".env"))
    events = await bench.turn(
        chat_in(bench, project),
        "Add a port.",
        with_mask(lambda mask: call("file_write", path=".env", content=f'DB_PASSWORD="{mask}"\n')),
        with_mask(lambda mask: call("file_edit", path=".env", old=f'{mask}"', new=f'{mask}"\nPORT=80')),
    )
    assert events.statuses == ["ok", "ok"]
    assert (project / ".env").read_text() == f'DB_PASSWORD="{PASSWORD}"\nPORT=80\n'
    assert "4711" not in json.dumps([event.to_json() for event in events])


@pytest.mark.parametrize(
    "make",
    [
        lambda mask: sh(f"echo 'DB_PASSWORD={mask}' > .env"),
        lambda _: sh("echo 'DB_PASSWORD=[masked]' > .env"),
        lambda _: call("file_write", path=".env", content="DB_PASSWORD=[masked]"),
        lambda _: call("file_write", path=".env", content="DB_PASSWORD=[masked:00000000]"),
        lambda mask: call("file_write", path=".env.example", content=f"DB_PASSWORD={mask}"),
        lambda mask: call("http_request", url=f"http://localhost/?p={mask}"),
    ],
)
async def test_a_mask_that_goes_anywhere_else_is_refused(bench, project, make):
    events = await bench.turn(chat_in(bench, project), "Go.", call("file_read", path=".env"), with_mask(make))
    assert events.codes == ["invalid_input"] and "stands for a secret" in events.results[1].summary
    assert (project / ".env").read_text() == ENV and not (project / ".env.example").exists()


async def test_the_word_masked_in_brackets_is_ordinary_text_until_a_mask_was_shown(bench, project):
    events = await bench.turn(chat_in(bench, project), "Redact it.", sh("echo 'Ada' | sed 's/Ada/[masked]/'"))
    assert stdouts(events) == ["[masked]\n"]


async def test_an_answer_reaches_its_tool_as_typed_and_an_attachment_keeps_its_name(bench):
    async def echo(request):
        yield Text(request.messages[-1].text)

    save(bench, runtime := bench.runtime(), "MAIL_PASSWORD", "sunshine")
    chat, file = runtime.conversation(), bench.file("sunshine.txt", "Hello.")
    bench.model.steps = [call("file_read", path="sunshine.txt"), call("ask_user", question="Which?"), echo]
    assert (await collect(chat.send("Read it.", [file]))).results[0].structured_data["text"] == "Hello."
    assert untagged((await collect(chat.answer("sunshine")))[-1].text) == "The user answered: [masked]"
