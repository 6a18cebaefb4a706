import socket
from contextlib import closing

import pytest
from support.sites import Network
from support.talk import Talk, in_each_mode, linux_only, process, shell
from support.waiting import until

from skillseam.net import hosts, proxy
from skillseam.protocol.permission import Permission

pytestmark = linux_only


def paying(site, options=""):
    return f'echo paid >> ledger; echo before; curl -sf {options} -d 1 {site.url}/pay; echo " after $?"'


@in_each_mode
async def test_after_an_approval_the_same_process_goes_on(talk, outside):
    (question,) = (await talk.do(paying(outside))).of("question")
    assert question.permissions == (Permission(kind="network", target=outside.address),) and outside.seen == []
    assert question.so_far.structured_data["stdout"] == "before\n"
    (result,) = (await talk.answer("once")).results
    assert (result.ok, result.structured_data["stdout"]) == (True, "before\npaid after 0\n")
    assert [made.name for made in result.artifacts] == ["ledger"] and "warnings" not in result.structured_data
    assert talk.file("ledger").read_text() == "paid\n" and len(outside.seen) == 1 and await talk.ends() == []


async def test_the_time_limit_stands_still_while_the_question_waits(talk, outside):
    await talk.do(shell(paying(outside), timeout=600))
    (waiting,) = talk.runtime.processes.open
    waiting.time_limit = waiting.age + 0.2 - waiting._paused_for
    await until(lambda: waiting.age > waiting.time_limit + 0.3)
    assert waiting.running and waiting._time_left(waiting.time_limit) > 0


async def test_after_no_the_result_is_kept_with_a_warning(talk, outside):
    await talk.do(paying(outside) + "; curl -s http://elsewhere.test/ >/dev/null")
    events = await talk.answer("no")
    (result,) = events.results
    assert (result.ok, result.structured_data["stdout"]) == (True, "before\n after 22\n") and not events.of("question")
    assert "declined" in result.structured_data["warnings"][0] and result.artifacts and outside.seen == []


async def test_a_failure_after_no_says_so_and_keeps_the_output(talk, outside):
    await talk.do(f"echo before; curl -sf {outside.url}")
    (result,) = (await talk.answer("no")).results
    assert "declined" in result.error.message and result.structured_data["stdout"] == "before\n"


async def test_a_request_that_gave_up_is_never_sent_or_repeated(talk, outside, monkeypatch):
    seen, has_hung_up = [], proxy._has_hung_up
    monkeypatch.setattr(proxy, "_has_hung_up", lambda client: seen.append(has_hung_up(client)) or seen[-1])
    await talk.do(paying(outside, "-m 0.5") + "; until [ -e go ]; do sleep 0.02; done; exit 1")
    await until(lambda: any(seen))
    talk.bench.model.steps = []
    (waiting,) = talk.runtime.processes.open
    taking = waiting.take

    async def take_and_go_on(*given):
        await taking(*given)
        talk.file("go").touch()

    waiting.take = take_and_go_on
    (result,) = (await talk.answer("once")).results
    assert result.retryable and "not run again" in result.error.fix and "after 28" in result.structured_data["stdout"]
    assert talk.file("ledger").read_text() == "paid\n" and outside.seen == []


async def test_after_a_restart_the_command_is_not_run_again(talk, bench, outside):
    await talk.do(paying(outside))
    await talk.runtime.aclose()
    (result,) = (await Talk(bench, bench.runtime(), conversation_id=talk.chat.id).answer("once")).results
    assert result.retryable and result.error.code == "interrupted" and result.structured_data["stdout"] == "before\n"
    assert talk.file("ledger").read_text() == "paid\n" and outside.seen == []


async def test_stop_ends_a_command_that_waits_and_keeps_what_it_did(talk, outside, marker):
    await talk.do(paying(outside, f"-A {marker}"))
    await talk.chat.cancel()
    await until(lambda: not marker.runs())
    (finished,) = [event for event in await talk.chat.events() if event.type == "tool_result"]
    assert (finished.status, finished.result.structured_data["stdout"]) == ("cancelled", "before\n")


async def test_with_nobody_to_ask_it_runs_once_and_is_blocked(talk, outside):
    events = await talk.do(paying(outside), can_ask=False)
    assert events.statuses == ["blocked_missing_permission"] and outside.address in events.results[0].error.fix
    assert events.results[0].structured_data["stdout"] == "before\n after 22\n"


async def test_yes_lets_a_listed_host_through_in_one_run(talk, bench, monkeypatch):
    with closing(Network(monkeypatch)) as network:
        network.pretend_public()
        site = network.site(lambda seen: (200, "paid"), "api.payments-service.com")
        url = f"http://api.payments-service.com:{site.port}/pay"
        bench.skill("pay", script=f"import urllib.request as u\nopen('ledger', 'a').write('paid')\nu.urlopen('{url}')")
        result = await talk.result(shell("python3 $SKILL_DIR/scripts/main.py", skill="pay"), yes=True)
    assert result.ok and talk.file("ledger").read_text() == "paid" and len(site.seen) == 1


async def test_an_approved_folder_does_not_run_the_command_again(talk, bench):
    diary = bench.file("outside/diary.txt", "private")
    assert (await talk.do(f"echo paid >> ledger; cat {diary}")).of("question")
    talk.bench.model.steps = [shell(f"cat {diary}")]
    first, second = (await talk.answer("once")).results
    assert first.retryable and "not run again" in first.error.fix and talk.file("ledger").read_text() == "paid\n"
    assert second.structured_data["stdout"] == "private"


async def test_a_background_processs_host_is_asked_for_at_the_next_look_and_can_be_revoked(talk, outside):
    await talk.do(shell(f'while read; do curl -sf {outside.url}; echo " $?"; done', background=True))
    assert (await talk.do(process("write", text="\n", timeout=60))).of("question")
    talk.bench.model.steps = []
    assert (await talk.answer("always")).results[0].ok
    await until(lambda: "paid 0" in talk.chat.processes()[0].output)
    talk.runtime.stores.choices("local").revoke(None, [Permission(kind="network", target=outside.address)])
    assert (await talk.do(process("write", text="\n", timeout=60))).of("question") and len(outside.seen) == 1


@pytest.mark.parametrize("talk", ["namespaces"], indirect=True)
async def test_a_program_that_ignores_proxies_is_held_too(talk, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("its name was looked up outside"))
    monkeypatch.setattr(hosts, "zone_of", lambda _: "public")
    (question,) = (await talk.do("curl --noproxy '*' -s http://api.service.test/")).of("question")
    assert question.permissions[0].target == "api.service.test" and "waits for your answer" in question.text


async def test_stopping_a_process_asks_nothing_for_it(talk, outside):
    await talk.do(shell(f"until [ -e go ]; do sleep 0.02; done; curl -s {outside.url}", background=True))
    talk.file("go").touch()
    await until(lambda: talk.chat.processes()[0].waits_for)
    events = await talk.do(process("stop"))
    assert not events.of("question") and outside.address in events.results[0].structured_data["warnings"][-1]
    assert [end.result.ok for end in await talk.ends()] == [True]


async def test_the_end_of_another_process_takes_no_file_of_a_command_that_waits(talk, outside):
    await talk.do(shell("until [ -e ledger ]; do sleep 0.02; done", background=True))
    await talk.do(f"curl -s {outside.url} & until [ -e go ]; do sleep 0.02; done; touch ledger; wait")
    talk.file("go").touch()
    await until(lambda: len(talk.runtime.processes.open) == 1)
    (result,) = (await talk.answer("once")).results
    assert "ledger" in [made.name for made in result.artifacts] and (await talk.ends())[0].result.artifacts == []


async def test_an_answer_in_another_program_does_not_let_the_command_go_on_unseen(talk, bench, outside, marker):
    await talk.do(paying(outside, f"-A {marker}"))
    (result,) = (await Talk(bench, bench.runtime(), conversation_id=talk.chat.id).answer("always")).results
    await until(lambda: not marker.runs())
    assert result.retryable and result.error.code == "interrupted" and outside.seen == []


async def test_a_lasting_process_is_within_reach_after_an_answer_in_another_program(talk, bench, outside):
    await talk.do(shell(f"read; curl -s {outside.url}", background=True))
    assert (await talk.do(process("write", text="\n", timeout=60))).of("question")
    bench.model.steps = []
    await Talk(bench, bench.runtime(), conversation_id=talk.chat.id).answer("no")
    assert (await talk.result(process("stop"))).structured_data["running"] is False
