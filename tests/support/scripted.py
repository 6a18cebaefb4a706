"""A model that follows a script, as an LLMService and as a Chat Completions server on loopback."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from skillseam import ModelCall, ModelTraits, Text


def call(name, /, **arguments):
    return ModelCall("theirs", name, arguments)


def text_of(request):
    return "\n".join(message.text for message in request.messages)


def assert_paired(messages):
    """Every call is answered at once, in order, and no result stands alone."""
    owed = []
    for message in messages:
        if message.role == "tool":
            assert owed and owed.pop(0) == message.call_id
        else:
            assert not owed
            owed = [made.id for made in message.calls]
    assert not owed


class ScriptedModel:
    """A step is a text, a chunk, a list of those, an exception, or an async generator function of the request."""

    id = "tests:scripted"
    description = "Follows a script"

    def __init__(self):
        self.steps = []
        self.requests = []
        self.model_traits = ModelTraits()
        self.summary = "In short."

    def serves(self, model):
        return model.startswith("scripted:")

    async def traits(self, model):
        return self.model_traits

    async def stream(self, request):
        assert_paired(request.messages)
        if request.messages[0].text.startswith("Summarise"):
            step = self.summary
        else:
            self.requests.append(request)
            step = self.steps.pop(0) if self.steps else "Done."
        if callable(step):
            async for chunk in step(request):
                yield chunk
            return
        for item in step if isinstance(step, list) else [step]:
            if isinstance(item, Exception):
                raise item
            yield Text(item) if isinstance(item, str) else item


class ScriptedServer(ThreadingHTTPServer):
    """A step is a text, a call, or a status with its message."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps = []
        self.requests = []
        self.keys = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply_to(self, request):
        return self.steps.pop(0) if self.steps else "Done."

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill their clients.
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()

    def shown(self, number=-1):
        return "\n".join(str(message.get("content")) for message in self.requests[number]["messages"])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.server.keys.append("" if key == "none" else key)  # What a client with no key sends.
        step = self.server.reply_to(request)
        if isinstance(step, tuple):
            return self._send(step[0], "application/json", json.dumps({"error": {"message": step[1]}}))
        if isinstance(step, str):
            choice = {"delta": {"content": step}, "finish_reason": "stop"}
        else:
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            choice = {
                "delta": {"tool_calls": [{"index": 0, "id": "c", "function": function}]},
                "finish_reason": "tool_calls",
            }
        chunk = json.dumps({"choices": [{"index": 0, **choice}]})
        return self._send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
