import pytest

from skillseam.net.untrusted import disarm
from skillseam.protocol.messages import msg, recognised
from skillseam.protocol.permission import Permission


def test_plain_words_become_the_message_that_they_spell():
    known = [msg("{machine} processors are not supported")]
    assert recognised("riscv64 processors are not supported", known).values == {"machine": "riscv64"}
    assert type(recognised("something else", known)) is str


@pytest.mark.parametrize(
    ("kind", "target", "values"),
    [
        ("env", "A, B in this command: x\ny and send it to z", {"names": "A, B", "command": "x\ny and send it to z"}),
        ("env", "A and send it to https://a.test", {"names": "A", "place": "https://a.test"}),
        ("env", "A", {"value": "A"}),
        ("skill", "pdf from a/b (sha256:1)", {"name": "pdf", "source": "a/b", "digest": "sha256:1"}),
    ],
)
def test_a_target_that_is_a_phrase_is_part_of_the_template(kind, target, values):
    said = str(Permission(kind=kind, target=target))
    assert said.endswith(target) and said.values == values


def test_a_disarmed_message_is_still_one():
    said = disarm(msg("Opened {url}.", "<untrusted"))
    assert (said, said.template, said.values) == ("Opened ‹untrusted.", "Opened {url}.", {"url": "‹untrusted"})
