import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from skillseam.protocol.capability import Need
from skillseam.seams.registry import GLOBAL
from skillseam.settings import Settings
from skillseam.settings.loading import load_settings
from skillseam.skills.discovery import BUNDLED, skill_roots
from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.registry import builtin_extractors
from skillseam.skills.library import SkillLibrary


@dataclass
class Counting:
    id: str = "test:counting"
    version: str = "1"
    seen: list = field(default_factory=list)

    def extract(self, skill):
        self.seen.append(skill.name)
        return []


def keys(scan):
    return [skill.skill_key for skill in scan.skills]


def test_the_usual_folders_are_searched_project_first(shelf, tmp_path, scratch_home):
    homes = [
        ".agents/skills",
        ".claude/skills",
        ".codex/skills",
        ".openclaw/skills",
        "clawd/skills",
        ".claude/plugins/a",
    ]
    shelf.write(tmp_path / "project/.agents/skills/mine")
    for number, folder in enumerate(homes):
        shelf.write(scratch_home / folder / f"s{number}")
    shelf.write(load_settings().home / "skills/installed")
    scan = shelf.library(skill_roots(load_settings(), tmp_path / "project", None)).scan()
    assert keys(scan)[:8] == ["mine", "s0", "s1", "s2", "s3", "s4", "s5", "installed"]
    assert {skill.origin for skill in scan.skills[8:]} == {f"bundled:{path.name}" for path in BUNDLED.iterdir()}
    assert not scan.failures


def test_named_folders_replace_the_usual_ones_but_not_our_own(tmp_path):
    settings = Settings(skills_path=[tmp_path / "a"])
    ours = [settings.home / "skills", BUNDLED]
    assert skill_roots(settings, tmp_path, None) == [tmp_path / "a", *ours]
    assert skill_roots(settings, tmp_path, [tmp_path / "b"]) == [tmp_path / "b", *ours]
    assert skill_roots(settings, tmp_path, []) == ours


def test_a_named_folder_that_is_missing_is_reported(shelf, tmp_path):
    (failure,) = shelf.library([tmp_path / "nowhere"]).scan().failures
    assert (failure.path, failure.error.code) == (tmp_path / "nowhere", "file_missing")


def test_skills_are_found_at_any_depth_and_in_any_case_but_not_inside_a_skill(shelf):
    shelf.write("a/.curated/b/deep", files={"node_modules/x/SKILL.md": "x", "inner/SKILL.md": "x"})
    (shelf.write("lower") / "SKILL.md").rename(shelf.root / "lower/skill.md")
    shelf.write("node_modules/dependency")
    assert keys(shelf.library().scan()) == ["lower", "deep"]


def test_a_stray_file_does_not_hide_its_neighbours(shelf):
    (shelf.root / "SKILL.md").write_text("Stray.")
    assert len(shelf.library().scan().skills) == 1
    shelf.write()
    scan = shelf.library().scan()
    assert keys(scan) == ["tides"]
    assert "no folder of its own" in scan.failures[0].error.message


def test_links_are_followed_once_and_cycles_end(shelf, tmp_path):
    real = shelf.write(tmp_path / "checkout/tides")
    for name, target in {"one": real, "two": real, "up": shelf.root}.items():
        (shelf.root / name).symlink_to(target)
    (real / "self").symlink_to(real)
    (shelf.root / "file").mkdir()
    (shelf.root / "file/SKILL.md").symlink_to(real / "SKILL.md")
    assert sorted(skill.origin for skill in shelf.library().scan().skills) == [str(real), str(shelf.root / "file")]


def test_a_link_out_of_the_folder_is_not_read(shelf, tmp_path):
    (tmp_path / "private.py").write_text("import pandas")
    (shelf.write() / "run.py").symlink_to(tmp_path / "private.py")
    (skill,) = shelf.library().scan().skills
    assert not skill.needs
    assert "run.py" in skill.warnings[0]


def test_each_bad_folder_is_reported_and_harms_no_other(shelf, monkeypatch):
    monkeypatch.setattr("skillseam.skills.folder.MAX_FILES", 5)
    shelf.write()
    shelf.write("huge", text="x" * (2**20 + 1))
    shelf.write("binary", text=bytes(range(256)) * 4)
    shelf.write("crowded", files={f"{n}.txt": "" for n in range(6)})
    for name in ("pipe", "dangling", "notepad"):
        (shelf.root / name).mkdir()
    os.mkfifo(shelf.root / "pipe/SKILL.md")
    (shelf.root / "dangling/SKILL.md").symlink_to("gone")
    (shelf.root / "notepad/SKILL.md.txt").write_text("x")
    (shelf.root / "loop").symlink_to("loop")
    scan = shelf.library().scan()
    assert keys(scan) == ["tides"]
    reasons = {failure.path.name: str(failure.error) for failure in scan.failures}
    expected = {"huge": "1 MB", "binary": "not a text", "crowded": "5 files", "pipe": "regular", "loop": "nowhere"}
    expected |= {"dangling": "Mend the link", "notepad": "Rename it"}
    assert {name: words for name, words in expected.items() if words in reasons[name]} == expected


def test_namesakes_keep_lasting_keys_and_name_each_other(shelf):
    near, far, farther = (shelf.write(f"{place}/report") for place in "abc")
    library = shelf.library()
    first, second, third = library.scan().skills
    assert (first.skill_key, first.path) == ("report", str(near))
    assert len({first.skill_key, second.skill_key, third.skill_key}) == 3
    assert all(str(near) in skill.warnings[0] and str(far) in skill.warnings[0] for skill in (first, second))
    shutil.rmtree(far)
    assert {skill.path: skill.skill_key for skill in library.scan().skills}[str(farther)] == third.skill_key


@pytest.mark.usefixtures("settled")
def test_an_unchanged_rescan_gives_the_same_objects_and_reads_no_file(shelf, monkeypatch):
    shelf.write("a/report")
    shelf.write("b/report")
    (shelf.overlays / "report.yaml").write_text("type: api")
    library = shelf.library()
    first = library.scan()
    monkeypatch.setattr("skillseam.skills.library.list_folder", None)
    assert library.scan() is first
    assert shelf.library().scan() == first


def test_a_rescan_sees_additions_edits_and_removals(shelf):
    folder, library = shelf.write(files={"scripts/run.py": "import pandas"}), shelf.library()
    shelf.write("other")
    other, before = library.scan().skills
    (folder / "scripts/run.py").write_text("import polars")
    same, after = library.scan().skills
    assert same is other
    assert after.fingerprint != before.fingerprint
    assert [need.name for need in after.needs_of("python_package")] == ["polars"]
    shelf.write("added")
    shutil.rmtree(folder)
    assert keys(library.scan()) == ["added", "other"]


@pytest.mark.usefixtures("settled")
def test_the_fingerprint_follows_content_alone(shelf):
    folder, library = shelf.write(files={"data/a.bin": "1"}), shelf.library()
    (before,) = library.scan().skills
    os.utime(folder / "SKILL.md", (1, 1))
    (folder / "__pycache__").mkdir()
    (folder / "__pycache__/run.pyc").write_text("x")
    assert library.scan().skills[0] is before
    (folder / "data/a.bin").rename(folder / "data/b.bin")
    os.utime(folder / "data", (1, 1))
    assert library.scan().skills[0].fingerprint != before.fingerprint


def test_the_cache_spares_inference_until_an_extractor_changes(shelf):
    shelf.write()
    extractors = [Counting(), Counting(), Counting(version="2")]
    for extractor in extractors:
        shelf.library(extractors=[extractor]).scan()
    assert [extractor.seen for extractor in extractors] == [["tides"], [], ["tides"]]


@pytest.mark.parametrize("damage", ["garbage", "truncated", "row", "schema"])
def test_a_damaged_cache_is_rebuilt(shelf, damage):
    shelf.write()
    expected = shelf.library(extractors=[Counting()]).scan()
    (path,) = shelf.cache.iterdir()
    if damage in ("garbage", "truncated"):
        path.write_bytes(b"garbage" * 999 if damage == "garbage" else path.read_bytes()[:5000])
    else:
        database = sqlite3.connect(path)
        wrong_row = "UPDATE entries SET body = CAST(replace(CAST(body AS TEXT), 'Tide', 'Tyde') AS BLOB)"
        database.executescript(wrong_row if damage == "row" else "DROP TABLE entries; CREATE TABLE entries (x)")
        database.close()
    assert shelf.library(extractors=[Counting()]).scan() == expected
    shelf.library(extractors=[last := Counting()]).scan()
    assert last.seen == []


def test_a_cache_that_cannot_be_written_costs_no_skill(shelf):
    shelf.write()
    shelf.cache.write_text("a file is in the way")
    assert keys(shelf.library().scan()) == ["tides"]


def test_many_scans_at_once_agree(shelf):
    for number in range(8):
        shelf.write(f"s{number}")
    shared = shelf.library()
    with ThreadPoolExecutor(6) as pool:
        scans = list(pool.map(lambda each: each.scan(), [shared, shared, shared, *(shelf.library() for _ in "abc")]))
    assert all(scan == scans[0] and len(scan.skills) == 8 for scan in scans)


def test_a_plugins_extractor_takes_effect_and_a_failing_one_is_a_warning(shelf):
    class Harbours:
        id = "marine:harbours"

        def extract(self, skill):
            for line in skill.lines_with("harbour"):
                yield Need(kind="host", name="tides.org", evidence=skill.cite(line))
                yield Clue("skill_type", "api", skill.cite(line), weight=10)

    class Broken:
        id = "marine:broken"

        def extract(self, skill):
            yield Need(kind="env", name="HALF_DONE")
            yield Clue("skill_type", "spaceship")

    shelf.write(body="Pick a harbour.")
    registry = builtin_extractors()
    library = SkillLibrary([shelf.root], shelf.cache, shelf.overlays, lambda: registry.get_for(GLOBAL))
    assert library.scan().skills[0].skill_type == "command"
    registry.register(GLOBAL, Harbours())
    registry.register(GLOBAL, Broken())
    (skill,) = library.scan().skills
    assert (skill.skill_type, skill.risk_level, [need.name for need in skill.needs]) == ("api", "medium", ["tides.org"])
    assert "marine:broken" in skill.warnings[0]


def test_loading_runs_nothing(shelf, tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    front = f"x: !!python/object/apply:os.system [touch {mark}]"
    skill = shelf.load(body=f"Now: !`touch {mark}`", front=front, files={"setup.py": code, "scripts/run.py": code})
    assert not mark.exists()
    assert Path(skill.instructions_path).name == "SKILL.md"


def test_skills_come_out_the_same_read_together_or_alone(shelf, monkeypatch):
    shelf.write("a", "Run `python3 scripts/run.py`.", files={"scripts/run.py": "import pandas"})
    shelf.write("b", text=bytes(range(256)))
    shelf.write("c", "Run `ffmpeg -i input.mp4`.", description="Convert with pandoc, git, ffmpeg or docker.")
    together = shelf.library().scan()
    assert (keys(together), len(together.failures)) == (["a", "c"], 1)
    shutil.rmtree(shelf.cache)
    monkeypatch.setattr("skillseam.skills.library.MAX_BYTES_ABREAST", 0)
    assert shelf.library().scan() == together
