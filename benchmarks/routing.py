"""Warm start, routing time and memory with many skills: python benchmarks/routing.py [--skills N]

The skills and their vectors are synthetic. The embedding model is the real one, and is downloaded if need be.
Each start is a new process that runs whole turns through Runtime, with a model that answers at once.
"""

import argparse
import asyncio
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from itertools import accumulate, product
from pathlib import Path

from skillseam import Capability, ModelRequest, ModelTraits, Runtime, Text
from skillseam.seams.ports import ranker_token
from skillseam.seams.registry import GLOBAL
from skillseam.settings import settings_token
from skillseam.skills.service import library_token

TOPICS = "spreadsheet formula weather forecast invoice calendar video translate database browser search deploy"
REQUESTS = (
    "Add a formula column to this spreadsheet and chart the totals by region",
    "What will the weather be in Lisbon this weekend?",
    "帮我把这段视频的字幕翻译成英文",
    "The deploy failed again after the database migration, find out why",
)
DESCRIPTION_WORDS = 30
BODY_WORDS = 900
TURNS = 20


class InstantModel:
    id = "benchmark:model"
    description = "Answers at once"

    def serves(self, model: str) -> bool:
        return model == "instant:model"

    async def traits(self, model: str) -> ModelTraits:
        return ModelTraits()

    async def stream(self, request: ModelRequest) -> AsyncIterator[Text]:
        yield Text("Done.")


def open_runtime(folder: Path) -> Runtime:
    runtime = Runtime(skills=[folder / "skills"], home=folder / "home", project=folder, model="instant:model")
    runtime.seams.register_llm_service(GLOBAL, InstantModel())
    return runtime


def skills_of(runtime: Runtime) -> list[Capability]:
    return list(runtime.resources.use(library_token).scan().skills)


def write_skills(folder: Path, count: int) -> None:
    """Words follow Zipf's law, as they do in real text."""
    syllables = [consonant + vowel for consonant, vowel in product("bdklmnprt", "aeiou")]
    vocabulary = TOPICS.split() + ["".join(parts) for parts in product(syllables, repeat=3)]
    weights = list(accumulate(1 / rank for rank in range(20, len(vocabulary) + 20)))
    chance = random.Random(0)

    def sentence(length: int) -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=weights, k=length)) + "."

    for number in range(count):
        body = "\n".join(sentence(15) for _ in range(BODY_WORDS // 15))
        path = folder / "skills" / f"skill-{number}" / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\nname: skill-{number}\ndescription: {sentence(DESCRIPTION_WORDS)}\n---\n\n{body}\n")


async def warm_caches(folder: Path) -> None:
    import numpy as np

    from skillseam.skills.ranking.encoder import WIDTH, unit
    from skillseam.skills.ranking.profile import Profile
    from skillseam.skills.ranking.store import Store
    from skillseam.skills.ranking.vectors import Model, pack

    async with open_runtime(folder) as runtime:
        skills, ranker = skills_of(runtime), runtime.resources.use(ranker_token)
        await ranker.wait_until_ready(skills[:1])
        store = Store(runtime.resources.use(settings_token).cache, lock_seconds=30)
        if not store.recall("model"):
            raise SystemExit((await ranker.rank("", [], skills[:1], 1)).note)
        model = Model(Path(store.recall("model")))
        for seed, kind in enumerate((model.summaries, model.details)):
            vectors = unit(np.random.default_rng(seed).standard_normal((len(skills), WIDTH), np.float32))
            store.put(kind, {Profile.of(s).key: pack(vector) for s, vector in zip(skills, vectors, strict=True)})
        await ranker.wait_until_ready(skills)


async def shortlisted_at(runtime: Runtime, text: str) -> float:
    events = [(time.time(), event) async for event in runtime.conversation().send(text)]
    moment, thinking = next((moment, event) for moment, event in events if event.type == "thinking")
    if "close in meaning" not in thinking.text or "words alone" in thinking.text or events[-1][1].type != "final":
        raise SystemExit(f"The turn was not routed by meaning, or did not finish: {thinking.text} {events[-1][1]}")
    return moment


async def measure(folder: Path, started: float) -> dict[str, float]:
    async with open_runtime(folder) as runtime:
        warm_start = await shortlisted_at(runtime, REQUESTS[0]) - started
        warm_start_cpu = time.process_time()
        skills, ranker = skills_of(runtime), runtime.resources.use(ranker_token)
        turns, rankings = [], []
        for text in REQUESTS * (TURNS // len(REQUESTS)):
            sent = time.time()
            turns.append(await shortlisted_at(runtime, text) - sent)
            asked = time.perf_counter()
            await ranker.rank(text, ["sales.xlsx"], skills, 20)
            rankings.append(time.perf_counter() - asked)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "warm start: a new process to its first shortlist (s)": warm_start,
        "processor time to the end of the first turn (s)": warm_start_cpu,
        "routing, median (ms)": statistics.median(rankings) * 1000,
        "routing, slowest (ms)": max(rankings) * 1000,
        "a later message to its shortlist, with the look for edited skills (ms)": statistics.median(turns) * 1000,
        "peak memory (MB)": peak / 2**20,
    }


def run_step(step: str, folder: str) -> str:
    """In a process of its own, so that no step inherits the imports or the peak memory of another."""
    command = [sys.executable, __file__, "--step", step, folder, str(time.time())]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=10_000, help="at least 100")
    parser.add_argument("--starts", type=int, default=3, help="each figure is the median of this many processes")
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        step, place, started = options.step
        work = warm_caches(Path(place)) if step == "warm" else measure(Path(place), float(started))
        print(json.dumps(asyncio.run(work)))
        return
    with tempfile.TemporaryDirectory() as folder:
        write_skills(Path(folder), options.skills)
        run_step("warm", folder)
        runs = [json.loads(run_step("measure", folder)) for _ in range(options.starts)]
    print(f"{options.skills:,} skills")
    for name in runs[0]:
        print(f"{statistics.median(run[name] for run in runs):9.2f}  {name}")


if __name__ == "__main__":
    main()
