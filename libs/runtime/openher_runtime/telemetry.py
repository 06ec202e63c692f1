"""Sends traces and metrics where the operator has asked, and nowhere otherwise."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from openher_runtime.settings import Settings

_EXPORT_SECONDS = 3


@contextmanager
def telemetry(name: str, settings: Settings, *, scraped: bool) -> Iterator[None]:
    """Once a process. `scraped` says that metrics will be served on `/metrics`."""
    instance = f"{socket.gethostname()}-{os.getpid()}"
    resource = Resource.create({"service.name": name, "service.instance.id": instance})
    readers: list[MetricReader] = []
    with ExitStack() as stack:
        if collector := str(settings.otlp_endpoint or "").rstrip("/"):
            from opentelemetry.exporter.otlp.proto.http import metric_exporter, trace_exporter

            tracer = TracerProvider(resource=resource, shutdown_on_exit=False)
            stack.callback(tracer.shutdown)
            spans = trace_exporter.OTLPSpanExporter(
                f"{collector}/v1/traces", timeout=_EXPORT_SECONDS
            )
            tracer.add_span_processor(BatchSpanProcessor(spans))
            trace.set_tracer_provider(tracer)
            figures = metric_exporter.OTLPMetricExporter(
                f"{collector}/v1/metrics", timeout=_EXPORT_SECONDS
            )
            readers.append(PeriodicExportingMetricReader(figures))
        if scraped:
            from opentelemetry.exporter.prometheus import PrometheusMetricReader

            readers.append(PrometheusMetricReader())
        if readers:
            meter = MeterProvider(readers, resource, shutdown_on_exit=False)
            stack.callback(meter.shutdown)
            metrics.set_meter_provider(meter)
        yield
