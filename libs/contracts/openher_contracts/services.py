"""The one list of the services. It imports nothing slow, since `openher --help` reads it."""

from typing import NamedTuple


class Service(NamedTuple):
    """What every process must know of a service, even while that service is not running."""

    name: str
    # The kinds of event that it handles. Any process makes their consumers, so that events wait
    # for a service that has never started. Its router refuses a handler for any other.
    hears: tuple[str, ...] = ()
    # What it stores for each being. With any documents it is an owner of data.
    documents: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    # A turn does not need it, so `OPENHER_SERVICES_OFF` may name it. While it is off it hears of
    # no removal but a start over, so it must store no text.
    optional: bool = False


# In the order in which they start.
SERVICES = {
    service.name: service
    for service in [
        Service(
            "memory",
            hears=(
                "turn.received",
                "turn.perceived",
                "turn.replied",
                "turn.stored",
                "turn.failed",
                "turn.passed",
                "notice.raised",
                "outreach.requested",
            ),
            # Stored names cannot change. `knowledge` holds facts, `study` extracts them, and
            # `forgetting` finishes scrubs.
            documents=("conversation", "knowledge", "media", "everos"),
            schedules=("turn-deadlines", "study", "forgetting", "everos", "reminders"),
        ),
        Service("critic", hears=("turn.received", "verdict.wanted")),
        Service(
            "genome",
            hears=("turn.recalled", "turn.stored"),
            documents=("genome",),
            schedules=("hunger",),
        ),
        Service("actor", hears=("turn.felt", "media.requested")),
        Service("gateway"),
        Service(
            "proactive",
            hears=("turn.stored", "turn.passed", "drive.tick", "days.planned", "profile.changed"),
            documents=("longing",),
            schedules=("outreach",),
            optional=True,
        ),
    ]
}
