"""Scores a model on tasks whose answers code can check.

    python benchmarks/evaluation/run.py [TASKS.py] [--model PROVIDER:NAME] [--only TEXT]... [--ahead] [--verbose]

A task file is Python, and may lie anywhere. The default is tuning_tasks.py. It has `TASKS`, and `write_more(folder)`
for files and skills of its own:

    from material import write_csv  # Also write_workbook, write_document and write_skill.
    from task import Task

    def write_more(folder):
        write_csv(folder / "pets.csv", [{"Pet": "Rex", "Age": 3}, {"Pet": "Tib", "Age": 9}], "utf-8")

    TASKS = [Task("en oldest", ["Which pet is oldest?"], ["Tib", 9], ["pets.csv"], unwanted=["Rex"])]

The model's address and key come from the usual variables. Each turn is timed. A first question, which warms the
engine, is left out.
"""

import argparse
import asyncio
import os
import runpy
import statistics
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from material import write_all, write_csv
from task import Task

from skillseam import Runtime

VERDICTS = ("right", "right but unsure", "wrong but unsure", "wrong")


def cpu_seconds() -> float:
    """With the engine's. On a busy machine it says more than the clock."""
    spent = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            spent += sum(process.cpu_times()[:4])
    return spent


async def until_idle() -> None:
    before = 0.0
    while (now := cpu_seconds()) - before > 0.1:
        before = now
        await asyncio.sleep(2)


async def attempt(runtime: Runtime, task: Task, folder: Path, options: argparse.Namespace) -> tuple[str, float]:
    chat, times = runtime.conversation(), []
    trace, answer, calls, unsure = [], "", 0, False
    if options.ahead and task.files:
        await runtime.turns.warm(chat.spec, folder / task.files[-1])
        await until_idle()
    for number, text in enumerate(task.turns):
        files, unsure = [] if number else [folder / name for name in task.files], False
        started, spent = time.monotonic(), cpu_seconds()
        async for event in chat.send(text, files, can_ask=False):
            if event.type == "tool_use":
                calls += 1
                trace.append(f"{event.tool_name} {event.input}")
            elif event.type == "tool_result":
                trace.append(f"{event.status}: {event.result.summary}")
            elif event.type == "notice":
                trace.append(event.error.message)
                unsure |= event.error.code in ("answer_unsure", "figure_unsupported") and not event.restart
            elif event.type == "usage":
                trace.append(f"{event.input_tokens} in, {event.cached_tokens} cached, {event.output_tokens} out")
            elif event.type in ("final", "error"):
                answer = event.text if event.type == "final" else ""
                trace.append(f"ANSWER {answer or event.to_json()}")
        times.append(f"{(seconds := time.monotonic() - started):3.0f} s {cpu_seconds() - spent:5.1f} CPU-s")
    faults = task.faults(answer, calls)
    verdict = ("wrong" if faults else "right") + " but unsure" * unsure
    print(f"{verdict:16} {', '.join(times)}  {task.name}  {'; '.join(faults)}", flush=True)
    if options.verbose or verdict != "right":
        print("\n".join(f"      {line}" for line in "\n".join(trace).splitlines() if line), flush=True)
    return verdict, seconds


async def main(options: argparse.Namespace) -> None:
    given = runpy.run_path(options.tasks)
    tasks = [task for task in given["TASKS"] if not options.only or any(text in task.name for text in options.only)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_all(folder)
        given.get("write_more", lambda _: None)(folder)
        model = options.model or os.environ.get("SKILLSEAM_MODEL")
        async with Runtime(skills=[folder / "skills"], model=model, home=folder / "home", project=folder) as runtime:
            write_csv(folder / "warm.csv", [{"n": 1}, {"n": 2}], "utf-8")
            async for event in runtime.conversation().send("What is the total of n?", [folder / "warm.csv"]):
                if event.type == "error":
                    raise SystemExit(f"Error: {event.error}")
            outcomes = [await attempt(runtime, task, folder, options) for task in tasks]
    counts, times = Counter(verdict for verdict, _ in outcomes), [seconds for _, seconds in outcomes]
    print(f"Of {len(tasks)}: {', '.join(f'{counts[verdict]} {verdict}' for verdict in VERDICTS)}")
    print(f"Last turns: median {statistics.median(times):.0f} s, longest {max(times):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="?", default=str(Path(__file__).with_name("tuning_tasks.py")))
    parser.add_argument("--model")
    parser.add_argument("--only", action="append", help="tasks whose name holds this text")
    parser.add_argument("--ahead", action="store_true", help="attach each file some time before asking, as on the page")
    parser.add_argument("--verbose", action="store_true", help="show the calls and the answer of right tasks too")
    asyncio.run(main(parser.parse_args()))
