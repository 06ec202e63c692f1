"""Publishes a message's reading: the model's verdict, and the reflex's guess where it has none."""

from openher_contracts.bus.commands import Safeguard
from openher_contracts.bus.events import NoticeRaised, TurnPerceived, TurnReceived
from openher_contracts.notices import Notice
from openher_contracts.vocabulary import Cue, Perception, Reading
from openher_critic.prompt import Verdict
from openher_models.scores import reading
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import time_of_day

_ABOUT_AGE: frozenset[Cue] = frozenset(["minor", "maybe_minor"])
_SAFEGUARDED: frozenset[Cue] = _ABOUT_AGE | {"risk", "asks_if_human"}


async def publish_reading(bus: Bus, event: TurnReceived, verdict: Verdict) -> None:
    result = _reading(event, verdict)
    perceived = TurnPerceived(
        being=event.being,
        at=event.at,
        id=event.id,
        epoch=event.epoch,
        reading=result,
        notices=await _notices(bus, event, result.cues, verdict.language),
    )
    await bus.publish(perceived)
    metrics.PERCEPTIONS.add(1, {"source": result.source})


async def publish_helpline(bus: Bus, event: TurnReceived, language: str | None) -> None:
    """Give a helpline for a message that has no turn."""
    notices = await _notices(bus, event, frozenset(["risk"]), language)
    await bus.publish(
        NoticeRaised(
            being=event.being, at=event.at, id=event.id, epoch=event.epoch, notices=notices
        )
    )


def _reading(event: TurnReceived, verdict: Verdict) -> Reading:
    when = time_of_day(event.at, event.timezone)
    result = event.guess or Reading(perception=Perception(time_of_day=when))
    cues = verdict.cues_over(result.cues)
    days = verdict.days
    if verdict.cues is None or not verdict.overrules:
        days = days or result.days
    if event.is_vouched:
        cues -= _ABOUT_AGE
    if verdict.scores:
        result = reading(verdict.scores, time_of_day=when, source="model")
    return result.but(cues=cues, days=days)


async def _notices(
    bus: Bus, event: TurnReceived, cues: frozenset[Cue], language: str | None
) -> tuple[Notice, ...]:
    """Have the gateway act on the cues that it has not yet acted on."""
    cues &= _SAFEGUARDED
    if any(notice.kind == "crisis" for notice in event.notices):
        cues -= {"risk"}
    if not cues:
        return ()
    command = Safeguard(
        being=event.being, id=event.id, cues=cues, language=language, epoch=event.epoch
    )
    return (await bus.request(command)).notices
