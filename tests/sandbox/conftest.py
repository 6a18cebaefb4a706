"""A real sandbox in each mode that holds here, and a workspace beside things that must stay out of reach."""

import asyncio
import http.server
import os
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from skillseam.sandbox.native import NativeSandbox
from skillseam.sandbox.protocol import Access, Command, Outcome

MODES = ["seatbelt"] if sys.platform == "darwin" else ["namespaces", "bubblewrap", "landlock"]


@dataclass
class Ran:
    outcome: Outcome
    stdout: str
    stderr: str


class Bench:
    def __init__(self, sandbox, root, state):
        self.sandbox, self.root, self.state = sandbox, root, state
        self.workspace, self.tmp, self.outside = root / "workspace", root / "tmp", root / "outside"
        for folder in (self.workspace, self.tmp, self.outside):
            folder.mkdir(exist_ok=True)
        self.diary = self.outside / "diary.txt"
        self.diary.write_text("private")

    def command(self, line, *, timeout=60, env=None, unconfined=False, **access):
        path = os.pathsep.join(map(str, [Path(sys.executable).parent, *self.sandbox.system_path()]))
        variables = {"PATH": path, "HOME": str(self.workspace), **(env or {})}
        argv = ["bash", "--norc", "-c", line] if isinstance(line, str) else line
        granted = replace(Access(write=[self.workspace], tmp=self.tmp), **access)
        return Command(argv, self.workspace, variables, granted, timeout, unconfined=unconfined)

    async def run(self, line, **options):
        said = {"stdout": bytearray(), "stderr": bytearray()}
        outcome = await self.sandbox.run(self.command(line, **options), lambda name, data: said[name].extend(data))
        return Ran(outcome, *(data.decode(errors="replace") for data in said.values()))

    async def python(self, code, **options):
        return await self.run([sys.executable, "-c", code], **options)

    async def succeeding(self, attempts, **options):
        """The names of those lines of Python that raise no OSError."""
        ran = await self.python(
            "import os, socket\n"
            f"for name, code in {attempts!r}.items():\n"
            "    try: exec(code); print(name)\n"
            "    except OSError: pass\n",
            **options,
        )
        assert ran.outcome.exit_code == 0, ran.stderr
        return ran.stdout.split()

    async def needs_namespaces(self):
        if not (await self.sandbox.report()).private_tmp:
            pytest.skip("only namespaces give this")


@pytest.fixture(scope="session", params=MODES)
def shared_sandbox(request, tmp_path_factory):
    state = tmp_path_factory.mktemp("holder") / "state"
    sandbox = NativeSandbox(state, modes=[request.param])
    report = asyncio.run(sandbox.report())
    if report.enforced:
        yield sandbox, state, request.param
    asyncio.run(sandbox.aclose())
    if not report.enforced:
        pytest.skip(report.weaknesses[0].message)


@pytest.fixture
def mode(shared_sandbox):
    return shared_sandbox[2]


@pytest.fixture
def bench(shared_sandbox, tmp_path):
    return Bench(shared_sandbox[0], tmp_path, shared_sandbox[1])


@pytest.fixture
async def new_bench(tmp_path):
    """For tests that need a sandbox with settings of its own."""
    made = []

    def make(**options):
        made.append(NativeSandbox(tmp_path / "state", **options))
        return Bench(made[-1], tmp_path, tmp_path / "state")

    yield make
    for sandbox in made:
        await sandbox.aclose()


@pytest.fixture
def eventually():
    async def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            await asyncio.sleep(0.02)

    return wait


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


class Echo(http.server.BaseHTTPRequestHandler):
    """Answers as a web server, and as a proxy whose tunnels lead back to itself."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        body = b"hello" + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection &= not self.server.ignores_close

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as started:
        started.seen, started.ignores_close, started.port = [], False, started.server_port
        started.address = f"127.0.0.1:{started.port}"
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()
