"""What watching a bound project adds to a command: the first call, which copies it, and each later one."""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from skillseam.seams.context import CallContext, Workspace
from skillseam.tools.changes.tracking import track_changes

FILES_PER_FOLDER = 20


def make_project(root: Path, files: int) -> None:
    for number in range(files):
        for part in ("src", "build"):
            path = root / part / f"package{number // FILES_PER_FOLDER}" / f"module{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"value = {number}\n" * 200)
    (root / ".gitignore").write_text("build/\n" + "".join(f"*.kind{number}\n" for number in range(100)))


async def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder, "project"), Path(folder, "private"), bound=True)
        make_project(workspace.root, files)
        print(f"{files:,} files, and as many ignored ones")
        for turn, label in enumerate(("first call", "second call", "third call")):
            wall, cpu = time.perf_counter(), time.process_time()
            async with track_changes(CallContext(workspace=workspace, turn=turn)) as changes:
                (workspace.root / "src/package0/module0.py").write_text(f"value = {label!r}\n")
            assert len(changes.diffs) == 1
            print(f"{label}: {time.perf_counter() - wall:.3f} s, {time.process_time() - cpu:.3f} CPU s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    asyncio.run(main(parser.parse_args().files))
