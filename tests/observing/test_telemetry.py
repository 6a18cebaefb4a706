import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support.fleet import TOKEN, Fleet
from support.scripted import call
from support.tools import Door
from support.web import Stream

from skillseam import SkillseamError
from skillseam.observing import turns as observing
from skillseam.observing.telemetry import Telemetry
from skillseam.protocol.model import Usage


@pytest.fixture
def recorded(monkeypatch):
    spans, metrics, traces = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider(shutdown_on_exit=False)
    traces.add_span_processor(SimpleSpanProcessor(spans))
    telemetry = Telemetry(traces, MeterProvider([metrics], shutdown_on_exit=False))
    monkeypatch.setattr(observing, "telemetry", lambda: telemetry)
    return spans, metrics


async def test_a_turn_is_one_trace_with_its_requests_and_calls_and_no_content(bench, recorded):
    spans, metrics = recorded
    chat = bench.runtime().conversation("mine")
    steps = [call("file_read", path="private-words"), Usage(100, 7, 60)], ["private-words", Usage(120, 3)]
    events = await bench.turn(chat, "private-words", *steps)

    *children, turn = finished = spans.get_finished_spans()
    assert [span.name for span in finished] == ["chat one", "execute_tool file_read", "chat one", "invoke_agent"]
    assert {span.parent.span_id for span in children} == {turn.context.span_id}
    assert {span.attributes["gen_ai.conversation.id"] for span in finished} == {"mine"}
    assert {name: value for name, value in children[0].attributes.items() if name.startswith("gen_ai.")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "scripted",
        "gen_ai.request.model": "one",
        "gen_ai.conversation.id": "mine",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 60,
    }
    assert children[1].attributes["gen_ai.tool.call.id"] == events.of("tool_use")[0].tool_call_id
    assert [span.attributes.get("error.type") for span in finished] == [None, "file_missing", None, None]

    data = metrics.get_metrics_data()
    points = {one.name: one.data.data_points[0] for one in data.resource_metrics[0].scope_metrics[0].metrics}
    used = [points[f"gen_ai.client.inference.usage.{kind}_tokens"] for kind in ("input", "output", "cache_read.input")]
    assert [point.value for point in used] == [220, 10, 60]
    timed = [points[f"gen_ai.{what}.duration"] for what in ("invoke_agent", "client.inference", "execute_tool")]
    assert [point.count for point in timed] == [1, 2, 1]
    assert "private-words" not in data.to_json() + "".join(span.to_json() for span in finished)


async def test_a_fallback_and_a_failure_are_traced_by_their_codes(bench, recorded):
    bench.config('fallback_models = ["scripted:two"]')
    await bench.ask("Hi", SkillseamError("provider", "provider_down", "private-words"), ValueError("private-words"))
    spans = recorded[0].get_finished_spans()
    assert [(span.name, span.attributes["error.type"], span.status.is_ok) for span in spans] == [
        ("chat one", "provider_down", False),
        ("chat two", "ValueError", False),
        ("invoke_agent", "internal_error", False),
    ]
    assert "private-words" not in "".join(span.to_json() for span in spans)


async def test_a_question_is_no_failure(bench, recorded):
    await bench.turn(bench.runtime(tools=[Door()]).conversation(), "Open", call("open"))
    spans = recorded[0].get_finished_spans()
    assert [(span.attributes["skillseam.status"], span.status.is_ok) for span in spans[1:]] == [("question", True)] * 2


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"OTEL_SDK_DISABLED": "true"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "none"}, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "otlp_proto_grpc"),
    ],
)
def test_variables_that_switch_it_off_or_cannot_be_used_stop_nothing(variables, said, monkeypatch, closed_port, caplog):
    for name, value in (variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": closed_port}).items():
        monkeypatch.setenv(name, value)
    assert observing.telemetry.__wrapped__() is None
    assert said in caplog.text and bool(caplog.text) == bool(said)


def test_nothing_of_it_is_imported_when_it_is_off(server):
    command = [sys.executable, "-X", "importtime", "-m", "skillseam", "ask", "Hello"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL).stderr
    assert "skillseam.observing.turns" in imported
    assert "opentelemetry" not in imported


class Collecting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got[self.path] += self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


async def test_a_server_sends_everything_over_otlp_before_it_exits(server, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Collecting) as collector:
        collector.got = got = {"/v1/traces": b"", "/v1/metrics": b""}
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.server_port}")
        monkeypatch.setenv("OTEL_SERVICE_NAME", "ours")
        async with Fleet(tmp_path) as fleet:
            member = await fleet.server()
            await fleet.client.get(f"{member.url}/?token={TOKEN}")
            path = f"{member.url}/api/conversations"
            path += "/" + (await fleet.client.post(path)).json()["id"]
            await fleet.client.post(f"{path}/messages", json={"text": "private-words"})
            async with fleet.client.stream("GET", f"{path}/events") as response:
                await Stream(response.aiter_lines()).until("final")
            member.process.terminate()
            assert await member.process.wait() == 0
        collector.shutdown()

    sent = ExportTraceServiceRequest.FromString(got["/v1/traces"]).resource_spans
    assert [span.name for one in sent for span in one.scope_spans[0].spans] == ["chat scripted", "invoke_agent"]
    assert {one.key: one.value.string_value for one in sent[0].resource.attributes}["service.name"] == "ours"
    scopes = ExportMetricsServiceRequest.FromString(got["/v1/metrics"]).resource_metrics[-1].scope_metrics
    names = {metric.name for scope in scopes for metric in scope.metrics}
    assert {"gen_ai.invoke_agent.duration", "http.server.request.duration"} < names
    assert not any(secret.encode() in body for secret in (TOKEN, "private-words") for body in got.values())
