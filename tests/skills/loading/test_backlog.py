import os
import sys
from pathlib import Path

import pytest

from skillseam.skills import backlog, loader
from skillseam.skills.infer.registry import BUILTIN_EXTRACTORS
from skillseam.skills.library import SkillLibrary


class Silent:
    id = "test:silent"

    def extract(self, skill):
        return []


@pytest.fixture
def five(shelf, monkeypatch):
    """As with hundreds of new skills. The scan of a library that can share nothing."""
    monkeypatch.setattr(backlog, "MANY", 2)
    monkeypatch.setattr(backlog, "MOST_CHILDREN", 2)
    for number in range(5):
        shelf.write(f"s{number}", "Run `python3 scripts/absent.py`.", files={"scripts/run.py": "import pandas"})
    shelf.write("bad", text=b"\0\1\0\0binary\0\0\0x")
    scan = SkillLibrary([shelf.root], Path(os.devnull), shelf.overlays, lambda: BUILTIN_EXTRACTORS).scan()
    assert (len(scan.skills), len(scan.failures)) == (5, 1)
    return scan


def test_children_read_many_new_skills_as_this_process_would(shelf, five, monkeypatch):
    read_here, load = [], loader.loading
    monkeypatch.setattr(loader, "loading", lambda at, *rest: read_here.append(at.path.name) or load(at, *rest))
    library = shelf.library()
    with library.glancing() as glance:
        assert (library.scan().skills, glance.unread) == ((), 6)
    assert library.scan() == five
    assert read_here == ["bad"]
    assert library.scan().skills[0].warnings[0].template == five.skills[0].warnings[0].template


@pytest.mark.parametrize("python", ["/usr/bin/false", "/absent/python"])
def test_children_that_fail_cost_no_skill(shelf, five, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert shelf.library().scan() == five


def test_with_a_plugins_extractor_each_glance_reads_some_more(shelf, five):
    library, unread = shelf.library(extractors=[*BUILTIN_EXTRACTORS, Silent()]), []
    with library.glancing() as glance:
        for _ in range(3):
            scan = library.scan()
            unread.append(glance.unread)
    assert (unread, scan) == ([4, 2, 0], five)
