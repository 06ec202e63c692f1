"""Every metric. Labels are words of ours or models' names, never a user, a being or text."""

from opentelemetry.metrics import get_meter

_meter = get_meter("openher")
_SECONDS = [0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 5, 10, 20, 60]

FIRST_WORDS = _meter.create_histogram(
    "openher.first_words",
    "s",
    "From a message to the first words of its reply",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
TURNS = _meter.create_counter("openher.turns", description="Stored replies")
OUTREACH = _meter.create_counter("openher.outreach", description="Messages that she sent first")
PERCEPTIONS = _meter.create_counter("openher.perceptions", description="By the model or reflex")
RESTARTS = _meter.create_counter("openher.restarts", description="Drafts that a verdict dropped")
MODEL_CALLS = _meter.create_counter("openher.model.calls", description="By model and outcome")
MODEL_RESTS = _meter.create_counter("openher.model.rests", description="By model and cause")
MODEL_TOKENS = _meter.create_counter("openher.model.tokens", description="As providers report them")
EVEROS_UP = _meter.create_gauge("openher.everos.up", description="Whether the last call worked")
QUEUE_DEPTH = _meter.create_gauge("openher.queue.depth", description="Events, by consumer")
DEAD_LETTERS = _meter.create_gauge("openher.dead_letters", description="Events that were given up")
REFERRALS = _meter.create_counter("openher.referrals", description="Helplines given")
REFUSALS = _meter.create_counter("openher.refusals", description="Messages refused, by code")
SOCKETS = _meter.create_up_down_counter("openher.sockets", description="Open WebSockets")
FAILURES = _meter.create_counter("openher.failures", description="Warnings and errors logged")
