"""What is read on the way into the store: a schedule's timing, .env files, secrets in a text, and words for search."""

import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from skillseam.conversations.schedules import timing
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.spellings import SHORTEST_MASKED
from skillseam.seams.masking import MASK, Masker
from skillseam.store.env_files import WorkspaceMasker
from skillseam.store.schedules import Schedule
from skillseam.store.search import words_in
from targets.target import assert_storable, target, text_of

_ZONE = "America/New_York"
_AS_CLOCKS_GO_BACK = datetime(2026, 11, 1, 5, 30, tzinfo=UTC)


@target(
    *("30 1 * * *", "0 9 * * MON,friday", "*/15 0-6/2 L JAN-MAR 5#2", "0 0 31 * *", "@daily", "2031-03-09T02:30+01:00"),
    words="* / - , # L W ? 7 0 60 SUN ² ٣ 9999-12-31 0001-01-01 Z",
)
def cron(data):
    text = text_of(data)
    with suppress(SkillseamError):
        timing.shown(timing.moment_of(text, _ZONE), _ZONE)
    schedule = Schedule(owner="a", name="a", text="a", cron=text, time_zone=_ZONE)
    try:
        first = timing.next_after(schedule, _AS_CLOCKS_GO_BACK)
    except SkillseamError:
        return
    assert first > _AS_CLOCKS_GO_BACK and first.second == 0
    if said := re.search(r" at (\d\d:\d\d) \(", timing.in_words(schedule)):
        assert timing.shown(first, _ZONE).endswith(said[1]) or said[1].startswith("02")  # That hour may be skipped.


_KEY = "q7Rv2LmX9cTb4WzK8nPd"


@target(
    "export A_TOKEN='a b#c' # d\n# OLD_SECRET=\"e\\nf\"\nURL=postgres://u:p%40ss-word@h/d?password=x\nB: ${C}\r\n",
    'PEM="-----BEGIN\nMIIBVQIBADANBgkqhkiG9w0BAQEFAASCAT8wggE7AgEAAkEA\n"\n密码=茶\nbroken line "\n',
    words="PASSWORD _KEY= \" ' \\ # \n export :// @",
)
def env_file(data):
    """No line, however broken, hides the key that follows it."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, ".env")).write_text(text := text_of(data).replace("\0", "") + f"\nAPI_KEY={_KEY}\n")
        (masker := WorkspaceMasker(Masker(), Path(folder))).see(path)
    assert _KEY not in masker.text(text)


@target(
    "p@ss\\wörd 1&2\fp%40ss%5Cw%C3%B6rd+1%262 p@ss\\\\w\\u00f6rd 1&amp;2",
    f"{_KEY}\fa {_KEY[:12]}… [masked:0123abcd]\ncTdSdjJMbVg5Y1RiNFd6SzhuUGQ=",
    words="\f \\ \n % &#x [masked: ...",
)
def masking(data):
    """A secret, and after a form feed the text around it."""
    secret, _, around = text_of(data).partition("\f")
    secret = secret[:80].strip()
    text = f"{around} {secret} {around}"
    if len(secret) < SHORTEST_MASKED or not secret.isprintable():
        return
    (masker := Masker()).add(secret)
    assert_storable(masked := masker.text(text))
    assert not any(secret in part for part in MASK.split(masked))
    stream, size = masker.stream(), len(data) % 9 + 1
    pieces = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    assert not any(secret in part for part in MASK.split("".join(pieces) + stream.feed("", final=True)))


@target("Café's ＡＢＣ booked_twice 潮汐表 ภาษาไทย हिन्दी 🌊 İß", words="\" ' * : \\ OR \u0301 ² ǅ ﷺ")
def search(data):
    """What was said is found by its own words, and none of them holds a sign of either database's queries."""
    said = text_of(data)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create virtual table said using fts5(words, tokenize = 'ascii')")
        database.execute("insert into said values (?)", [" ".join(words_in(said))])
        for word in words_in(said, sought=True):
            assert not re.search(r"""[\s'"\\:*&|!()]""", word)
            assert database.execute("select 1 from said where said match ?", [f'"{word}"*']).fetchall()
