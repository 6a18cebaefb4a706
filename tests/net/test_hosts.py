"""Pure text checks: nothing here opens a connection."""

import pytest

from skillseam.net.hosts import Rule, Target, is_granted, private_warning, zone_of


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


@pytest.mark.parametrize(
    ("zone", "addresses"),
    [
        ("public", "203.0.113.5 2001:db8::1 172.32.0.1 198.18.0.7 64:ff9b::cb00:7105"),
        ("private", "127.0.0.9 ::1 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1"),
        ("private", "::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:101:: ::10.0.0.1"),
        ("special", "0.0.0.0 :: 169.254.1.1 fe80::1%1 ::ffff:169.254.1.1 224.0.0.1 100.100.100.200"),
    ],
)
def test_an_address_has_its_zone_in_every_spelling(zone, addresses):
    assert {text: zone_of(text) for text in addresses.split()} == dict.fromkeys(addresses.split(), zone)


@pytest.mark.parametrize(
    ("rule", "asked", "addresses", "admitted"),
    [
        (Rule(), "a.test", ["203.0.113.5"], False),
        (Rule(["a.test"]), "a.test", ["203.0.113.5"], True),
        (Rule(["a.test"]), "a.test", ["203.0.113.5", "10.0.0.1"], False),
        (Rule(["a.test", "10.0.0.1"]), "a.test", ["10.0.0.1"], False),
        (Rule(["private:a.test"]), "a.test", ["10.0.0.1"], True),
        (Rule(["private:a.test"]), "a.test", ["203.0.113.5"], True),
        (Rule(["private:a.test"]), "a.test", ["169.254.1.1"], False),
        (Rule(["private:a.test:80", "a.test"]), "a.test", ["10.0.0.1"], False),
        (Rule(["private:*.a.test"]), "b.a.test", ["10.0.0.1"], True),
        (Rule(["10.0.0.1"]), "10.0.0.1", ["10.0.0.1"], True),
        (Rule(any_public=True), "a.test", ["203.0.113.5"], True),
        (Rule(any_public=True), "203.0.113.5", ["203.0.113.5"], True),
        (Rule(any_public=True), "a.test", ["192.168.0.1"], False),
        (Rule(any_public=True), "192.168.0.1", ["192.168.0.1"], False),
        (Rule(any_public=True), "localhost", ["127.0.0.1"], False),
        (Rule(any_public=True), "a.test", [], True),
        (Rule(any_public=True), "wiki", [], False),
        (Rule(["wiki.internal"]), "wiki.internal", [], False),
    ],
)
def test_what_the_rule_admits(rule, asked, addresses, admitted):
    target = Target.parse(asked, 443)
    assert (rule.admits_name(target) and rule.admits_addresses(target, addresses)) is admitted


def test_a_question_says_which_hosts_are_private():
    wanted = [Target.parse(text, 443).grant for text in ("a.test", "203.0.113.5", "wiki.lan", "10.0.0.1")]
    assert private_warning(wanted).startswith("wiki.lan:443, 10.0.0.1:443 is private")
    assert private_warning(wanted[:2]) == ""
