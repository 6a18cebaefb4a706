import pytest

from skillseam import Capability
from skillseam.chat.naming import Naming, named_skills
from skillseam.seams.context import ListedSkill, SkillCatalog

NAMES = {"acme-xlsx": "", "pdf": "", "weather": "", "tide-tables": "Tide Tables", "weekly": "周报"}
SKILLS = SkillCatalog(
    {
        key: ListedSkill(Capability(skill_key=key, display_name=name or key, description="x"), None, key)
        for key, name in NAMES.items()
    }
)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("使用 acme-xlsx 这个 skill，帮我分析下", ["acme-xlsx"]),
        ("用acme-xlsx分析一下", ["acme-xlsx"]),
        ("请调用「pdf」技能读一下", ["pdf"]),
        ("用周报技能写一份", ["weekly"]),
        ("Use the PDF skill on this.", ["pdf"]),
        ("Sum it with acme-xlsx.", ["acme-xlsx"]),
        ("use weather to check Oslo", ["weather"]),
        ("Run the Tide Tables skill", ["tide-tables"]),
        ("please use skill `pdf`", ["pdf"]),
        ("$weather for Oslo", ["weather"]),
        ("acme-xlsx: sum the second sheet", ["acme-xlsx"]),
        ("Use the pdf skill, then use acme-xlsx", ["pdf", "acme-xlsx"]),
        ("Don't use the pdf skill, use acme-xlsx", ["acme-xlsx"]),
        ("Use the no-such-thing skill", ["no-such-thing"]),
        ("使用 ghost 这个 skill", ["ghost"]),
        ("pdf skill, please read this", ["pdf"]),
        ("acme-xlsx 这个 skill 帮我分析下", ["acme-xlsx"]),
        ("请 acme-xlsx 帮我分析", ["acme-xlsx"]),
        ("I do not know the total so use acme-xlsx", ["acme-xlsx"]),
        ("Could we use the pdf skill?", ["pdf"]),
        ("Weather, please", []),
        ("I use pdf for reports", []),
        ("Yesterday I was using acme-xlsx and it broke", []),
        ("Never, ever use the pdf skill", []),
        ("Do anything except use the pdf skill", []),
        ("/data is full", []),
        ("Don't use acme-xlsx", []),
        ("Do it without using the pdf skill", []),
        ("不要用 acme-xlsx 这个 skill", []),
        ("不用 acme-xlsx", []),
        ("别使用 pdf 技能", []),
        ("How do I use the pdf skill?", []),
        ("What does the pdf skill do?", []),
        ("Use report.pdf for the figures", []),
        ("Use acme-xlsx.md as the template", []),
        ("Use acme-xlsx/notes as the source", []),
        ("Use pdf format", []),
        ("The weather is fine, with pdf attached", []),
        ("Use the best skill for it", []),
        ("Translate this:\n```\nuse the pdf skill\n```", []),
        ("/tmp is full", []),
        ("/home/me/a.csv is the file", []),
        ("/pdf/notes.txt is missing", []),
    ],
)
def test_only_words_that_ask_for_a_skill_name_it(text, names):
    assert [naming.name for naming in named_skills(text, SKILLS)] == names


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("/weather Oslo  now", "weather", "Oslo  now"),
        (" /PDF", "pdf", ""),
        ("/weather北京", "weather", "北京"),
        ("/ghost x", "ghost", ""),
    ],
)
def test_a_slash_command_carries_its_arguments(text, name, arguments):
    assert named_skills(text, SKILLS) == [Naming(name, arguments)]
