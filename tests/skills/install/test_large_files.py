"""Files that a repository keeps in Git LFS."""

import pytest
from support.registry import sha256, skill_files

CHART = "The whole chart."
BATCH = "/ada/skills.git/info/lfs/objects/batch"


def pointer(content):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256(content)}\nsize {len(content)}\n"


@pytest.fixture(autouse=True)
def published(registry):
    files = skill_files("tides", under="tides", chart_txt=pointer(CHART))
    registry.push("ada/skills", files | skill_files("other", under="other", film_txt=pointer("A film.")))
    download = {"download": {"href": f"{registry.url}/objects/chart"}}
    registry.files |= {BATCH: {"objects": [{"oid": sha256(CHART), "actions": download}]}, "/objects/chart": CHART}


async def test_the_chosen_skills_files_arrive_in_place_of_their_pointers(shop, registry):
    await shop.install("github:ada/skills", "tides")
    assert shop.files("tides")["chart.txt"] == CHART
    assert [batch["objects"] for batch in registry.posted] == [[{"oid": sha256(CHART), "size": len(CHART)}]]


async def test_other_content_is_refused(shop, registry):
    registry.files["/objects/chart"] = "Another chart..."
    with shop.refuses("digest_mismatch", "chart.txt"):
        await shop.install("github:ada/skills", "tides")


async def test_a_file_that_the_server_withholds_is_a_finding(shop, registry):
    registry.files[BATCH] = (401, "Sign in")
    (finding,) = (await shop.review("github:ada/skills", "tides")).skills[0].vetting.findings
    assert finding.file == "chart.txt" and "LFS pointer" in finding.message
