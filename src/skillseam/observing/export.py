"""Sets up OpenTelemetry's SDK, which reads its endpoints, headers, sampler and intervals from the OTEL_ variables."""

import os
import secrets
from importlib.metadata import entry_points, version
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import NoOpTracerProvider

from skillseam.observing.telemetry import Telemetry

_BY_PROTOCOL = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def exporting(traces: str | None, metrics: str | None) -> Telemetry:
    """The providers are not made global, where libraries would add spans with addresses and exceptions' texts.

    They send what is left when the process exits.
    """
    # Without an id for each process, the counters of two workers would overwrite each other.
    ours = {"service.name": "skillseam", "service.version": version("skillseam")}
    resource = Resource.create(ours | {"service.instance.id": secrets.token_hex(8)})
    resource = resource.merge(OTELResourceDetector().detect())
    span_exporters, metric_exporters = _exporters("traces", traces), _exporters("metrics", metrics)
    tracers = TracerProvider(resource=resource)
    for exporter in span_exporters:
        tracers.add_span_processor(BatchSpanProcessor(exporter))
    readers = [one if isinstance(one, MetricReader) else PeriodicExportingMetricReader(one) for one in metric_exporters]
    return Telemetry(
        tracers if traces else NoOpTracerProvider(),
        MeterProvider(readers, resource) if metrics else NoOpMeterProvider(),
    )


def _exporters(signal: str, names: str | None) -> list[Any]:
    variables = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, map(os.environ.get, variables)), "http/protobuf").strip()
    installed, made = entry_points(group=f"opentelemetry_{signal}_exporter"), []
    for name in map(str.strip, names.split(",") if names else ()):
        name = _BY_PROTOCOL.get(protocol, protocol) if name == "otlp" else name
        if name not in installed.names:
            raise ValueError(f"no exporter {name!r} is installed. Fix: install it, or use OTLP with http/protobuf.")
        made.append(installed[name].load()())
    return made
