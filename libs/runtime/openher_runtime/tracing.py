"""OpenTelemetry spans, and their way across the bus as a W3C `traceparent` header."""

from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from opentelemetry import context, trace
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[P, Coroutine[Any, Any, T]]

_tracer = trace.get_tracer("openher")
_propagator = TraceContextTextMapPropagator()
_ids = RandomIdGenerator()


@contextmanager
def span(name: str, parent: Mapping[str, str] | None = None) -> Iterator[None]:
    """Run the block in a current span: a child of the one in `parent`'s headers, or of this one.

    A failure is recorded by its type alone, since its text may quote a user.
    """
    own = _tracer.start_span(name, _propagator.extract(parent or {}, context.get_current()))
    if not own.get_span_context().is_valid:
        own = _unrecorded_root()
    token = context.attach(trace.set_span_in_context(own))
    try:
        yield
    except Exception as error:
        own.set_status(trace.StatusCode.ERROR, type(error.__cause__ or error).__name__)
        raise
    finally:
        context.detach(token)
        own.end()


def _unrecorded_root() -> trace.Span:
    """Start a trace where there is no collector, so that a turn's log lines still share an id."""
    return trace.NonRecordingSpan(
        trace.SpanContext(
            _ids.generate_trace_id(),
            _ids.generate_span_id(),
            is_remote=False,
            trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED),  # others may have a collector
        )
    )


def traced(name: str) -> Callable[[Work[P, T]], Work[P, T]]:
    """Run each call of a coroutine function in a span."""

    def decorate(work: Work[P, T]) -> Work[P, T]:
        @wraps(work)
        async def run(*args: P.args, **kwargs: P.kwargs) -> T:
            with span(name):
                return await work(*args, **kwargs)

        return run

    return decorate


def trace_headers() -> dict[str, str]:
    """Return the headers that make other work a child of the current span."""
    headers: dict[str, str] = {}
    _propagator.inject(headers)
    return headers


def trace_id() -> str | None:
    current = trace.get_current_span().get_span_context()
    return trace.format_trace_id(current.trace_id) if current.is_valid else None
