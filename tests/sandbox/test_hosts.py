"""Pure text checks: nothing here opens a connection."""

import pytest

from skillseam.sandbox.hosts import Target, is_granted, is_local


@pytest.mark.parametrize(
    ("grant", "asked", "granted"),
    [
        ("a.test", "A.TEST.:8443", True),
        ("a.test", "b.a.test", False),
        ("a.test", "a.test.evil.test", False),
        ("a.test", "a.test@evil.test", False),
        ("*.a.test", "x.y.a.test", True),
        ("*.a.test", "a.test", False),
        ("*.a.test", "evila.test", False),
        ("a.test:8443", "a.test:8443", True),
        ("a.test:8443", "a.test", False),
        ("bücher.test", "xn--bcher-kva.test", True),
        ("[::1]:80", "[0:0::1]:80", True),
        ("localhost", "127.0.0.1", False),
        ("*", "a.test", False),
        ("", "a.test", False),
    ],
)
def test_what_a_grant_covers(grant, asked, granted):
    assert is_granted(Target.parse(asked, 443), [grant]) is granted


@pytest.mark.parametrize(
    "text", ["", "a b.test", "a.test:x", "a.test:70000", "2130706433", "0x7f.1", "a..test", "\x1b[2J"]
)
def test_disguised_and_malformed_hosts_are_refused(text):
    with pytest.raises(ValueError):
        Target.parse(text, 443)


@pytest.mark.parametrize("text", ["a.test", "a.test:8443", "127.0.0.1:80", "localhost:443", "[::1]:80"])
def test_the_offered_grant_is_narrow_and_suffices(text):
    target = Target.parse(text, 443)
    assert target.grant == text and is_granted(target, [target.grant])


def test_local_addresses_are_known_in_every_spelling():
    local = ["127.0.0.9", "::1", "0.0.0.0", "::", "169.254.1.1", "fe80::1%1", "::ffff:127.0.0.1", "64:ff9b::7f00:1"]
    assert [text for text in local if not is_local(text)] == []
    assert not any(map(is_local, ["203.0.113.5", "10.1.2.3", "2001:db8::1"]))
