"""The names that docs/reference.md shows. At a release, `.venv/bin/python scripts/shown.py` records them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs" / "reference.md"
RELEASED = ROOT / "tests" / "promises" / "released.txt"
PROSE_COLUMNS = ("Meaning", "Does", "Note", "Default")

Names = dict[str, list[str]]
"""By command, route, event, tool or table of settings, what it takes or gives. `!` follows a required name."""


def shown(reference: str) -> Names:
    names: Names = {}
    for heading, section in re.findall(r"(?ms)^##+ `?(.*?)`?$(.*?)(?=^#|\Z)", reference):
        names[heading] = []
        for table in re.findall(r"(?m)(?:^\|.*\n)+", section):
            head, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
            for row in rows:
                cells = [cell for title, cell in zip(head, row, strict=True) if title not in PROSE_COLUMNS]
                if heading in ("Routes", "Events", "Python"):
                    found = re.findall(r"(\*\*)?`(.*?)`|\b(\d{3})$", " ".join(cells[1:]))
                    names[cells[0].strip("`")] = [name + "!" * bool(bold) or status for bold, name, status in found]
                else:
                    names[heading] += _inputs(cells, required="yes" in cells or row[-1].endswith("Required."))
    return names


def _inputs(cells: list[str], required: bool) -> list[str]:
    """A row's flags, or its name, and the values that it lists. What an argument is called is only wording."""
    first = cells[0].strip("`")
    values = re.findall(r"`(.*?)`", " ".join(cells[1:])) + re.findall(r"(?:(?<= )|(?<=\|))[a-z]+", first)
    own = re.findall(r"(?<!\S)-[\w-]+|^[a-z]\w*$|^SKILLSEAM_\w+$", first)
    return [name + "!" * required for name in own] + [f"{own[0]}={value}" for value in values if own]


def released() -> Names:
    lines = (line.rpartition(":") for line in RELEASED.read_text("utf-8").splitlines())
    return {subject: names.split() for subject, _, names in lines}


def breaks(old: Names, new: Names, changelog: str) -> list[tuple[str, str]]:
    """What is gone or newly required, unless an unreleased change with an upgrade step names it as code."""
    found = [(subject, subject) for subject in old if subject not in new]
    for subject in old.keys() & new.keys():
        kept = {name.rstrip("!") for name in new[subject]}
        found += [(subject, name) for name in old[subject] if name.rstrip("!") not in kept]
        found += [(subject, name) for name in new[subject] if name[-1] == "!" and name not in old[subject]]
    unreleased = changelog.partition("\n## Unreleased")[2].partition("\n## ")[0]
    steps = [entry for entry in unreleased.split("\n- ") if "**Upgrade:**" in entry]
    code = " ".join(re.findall(r"`([^`]+)`", " ".join(steps)))
    return sorted(one for one in found if not _is_named(one[1], code))


def _is_named(name: str, code: str) -> bool:
    word = name.removeprefix("skillseam ").rpartition("=")[2].strip("?!")
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", code))


if __name__ == "__main__":
    present = shown(REFERENCE.read_text("utf-8"))
    RELEASED.write_text("".join(" ".join([f"{key}:", *names]) + "\n" for key, names in present.items()), "utf-8")
