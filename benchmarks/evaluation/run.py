"""Scores a model on tasks whose answers code can check.

    python benchmarks/evaluation/run.py [--model PROVIDER:NAME] [--set tuning|fresh] [--only TEXT]... [--verbose]

The model's address and key come from the usual variables. A task's time is that of all its turns; loading the model is
left out.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

import fresh_tasks
import tuning_tasks
from material import write_all
from task import Task

from skillseam import Runtime


async def attempt(runtime: Runtime, task: Task, folder: Path, verbose: bool) -> tuple[bool, float]:
    chat, started = runtime.conversation(), time.monotonic()
    trace, answer, calls, invented = [], "", 0, False
    for number, text in enumerate(task.turns):
        files = [] if number else [folder / name for name in task.files]
        async for event in chat.send(text, files, can_ask=False):
            if event.type == "tool_use":
                calls += 1
                trace.append(f"{event.tool_name} {event.input}")
            elif event.type == "tool_result":
                trace.append(f"{event.status}: {event.result.digest or event.result.summary}")
            elif event.type == "notice":
                trace.append(event.error.message)
                invented |= event.error.code == "figure_unsupported" and not event.restart
            elif event.type == "usage":
                trace.append(f"{event.input_tokens} in, {event.cached_tokens} cached, {event.output_tokens} out")
            elif event.type in ("final", "error"):
                answer = event.text if event.type == "final" else ""
                trace.append(f"ANSWER {answer or event.to_json()}")
    seconds, faults = time.monotonic() - started, task.faults(answer, calls) + ["invents a figure"] * invented
    print(f"{'wrong' if faults else 'right'}  {seconds:5.0f} s  {task.name}  {'; '.join(faults)}", flush=True)
    if verbose or faults:
        print("\n".join(f"      {line}" for line in "\n".join(trace).splitlines()), flush=True)
    return not faults, seconds


async def main(options: argparse.Namespace) -> None:
    every: list[Task] = (fresh_tasks if options.set == "fresh" else tuning_tasks).TASKS
    tasks = [task for task in every if not options.only or any(text in task.name for text in options.only)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_all(folder)
        if options.set == "fresh":
            fresh_tasks.write_more(folder)
        model = options.model or os.environ.get("SKILLSEAM_MODEL")
        async with Runtime(skills=[folder / "skills"], model=model, home=folder / "home", project=folder) as runtime:
            async for event in runtime.conversation().send("Say OK."):
                if event.type == "error":
                    raise SystemExit(f"Error: {event.error}")
            outcomes = [await attempt(runtime, task, folder, options.verbose) for task in tasks]
    times = [seconds for _, seconds in outcomes]
    right = sum(is_right for is_right, _ in outcomes)
    print(f"{right} of {len(tasks)} right; median {statistics.median(times):.0f} s, longest {max(times):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--set", choices=("tuning", "fresh"), default="tuning")
    parser.add_argument("--only", action="append", help="tasks whose name holds this text")
    parser.add_argument("--verbose", action="store_true", help="show the calls and the answer of right tasks too")
    asyncio.run(main(parser.parse_args()))
