"""A place to try skills: a skills folder, a scripted model, and runtimes that share one home."""

import json
import os
from pathlib import Path

from skillseam import Runtime
from support.command import run
from support.scripted import ScriptedModel


class Events(list):
    def of(self, kind):
        return [event for event in self if event.type == kind]

    @property
    def kinds(self):
        return [event.type for event in self if hasattr(event, "seq")]

    @property
    def results(self):
        return [event.result for event in self.of("tool_result")]

    @property
    def statuses(self):
        return [event.status for event in self.of("tool_result")]

    @property
    def codes(self):
        return [result.error.code for result in self.results if result.error]


async def collect(events):
    return Events([event async for event in events])


class Bench:
    def __init__(self, root):
        self.root = root
        self.skills = root / "skills"
        self.skills.mkdir()
        self.home = Path(os.environ["SKILLSEAM_HOME"])
        self.model = ScriptedModel()
        self.runtimes = []

    def file(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def config(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def skill(self, name, body="Be brief.", *, description=None, script=None, **front):
        if script is not None:
            self.file(f"skills/{name}/scripts/main.py", script)
        fields = {"name": name, "description": description or f"Does what {name} does."}
        fields |= {key.replace("_", "-"): value for key, value in front.items()}
        lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        return self.file(f"skills/{name}/SKILL.md", f"---\n{lines}---\n{body}\n").parent

    def runtime(self, **options):
        """A new one each time, as after a restart."""
        runtime = Runtime(**{"skills": [self.skills], "model": "scripted:one", "project": self.root} | options)
        runtime.seams.register_llm_service("global", self.model)
        self.runtimes.append(runtime)
        return runtime

    async def turn(self, chat, text, *steps, **options):
        self.model.steps, self.model.requests = list(steps), []
        return await collect(chat.send(text, **options))

    async def ask(self, text, *steps, **options):
        return await self.turn(self.runtime().conversation(), text, *steps, **options)

    def command(self, *args, stdin=""):
        done = run(list(map(str, args)), self.root, stdin)
        assert "Traceback" not in done.stderr, done.stderr
        return done
