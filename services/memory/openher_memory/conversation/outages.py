"""A message that waits through a model's outage is answered when that ends, unless it is stale."""

from datetime import datetime, timedelta

from openher_contracts.bus.events import TurnFailed
from openher_contracts.insight import OUTAGES
from openher_memory.conversation import turn_taking
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, Waiting

_MOST_JUDGED_AGAIN = 10
SOONEST_TRY = timedelta(seconds=5)
_LATEST_TRY = timedelta(minutes=5)
_LONGEST_SET_UP = timedelta(days=1)  # of the local model, which a slow line takes hours to fetch


def is_waiting(conversation: Conversation, now: datetime, stale_after: timedelta) -> bool:
    failure = conversation.failure
    if failure is None or failure.code not in OUTAGES or conversation.heard_at is None:
        return False
    if failure.code == "model_loading":
        stale_after = _LONGEST_SET_UP
    return abs(now - conversation.heard_at) < stale_after


def next_try(conversation: Conversation, now: datetime) -> datetime:
    """The longer it has failed the rarer the tries, since the message itself may be the cause."""
    waited = now - (conversation.heard_at or now)
    return now + min(max(waited / 4, SOONEST_TRY), _LATEST_TRY)


def try_again(conversation: Conversation, now: datetime, stale_after: timedelta) -> Outcome:
    if not is_waiting(conversation, now, stale_after):
        return Outcome(conversation)
    retried = turn_taking.start_timing(conversation, now)
    return turn_taking.proceed(turn_taking.open_turn_if_ready(retried, now))


def to_judge_again(before: Conversation, after: Conversation) -> list[Waiting]:
    """If a change takes up what an outage stopped: the messages that no model has read for risk."""
    if before.failure is None or before.failure.code not in OUTAGES or after.failure:
        return []
    return [
        each
        for each in before.waiting[-_MOST_JUDGED_AGAIN:]
        if after.awaits(each.id)
        and (reading := after.readings.get(each.id))
        and reading.source == "reflex"
        and "risk" not in reading.cues
    ]


def awaiting_verdicts(before: Conversation, outcome: Outcome) -> Outcome:
    """The outcome, with her reply waiting a moment for the verdicts on those messages."""
    after = outcome.conversation
    if not (ids := [each.id for each in to_judge_again(before, after)]):
        return outcome
    return outcome._replace(
        conversation=after.but(unjudged=tuple(dict.fromkeys([*after.unjudged, *ids])))
    )


def with_promise(event: TurnFailed, stale_after: timedelta) -> TurnFailed:
    """The failure, with word that they need not send their message again."""
    if event.code not in OUTAGES - {"model_loading"}:  # that one says so itself
        return event
    message = event.message.removesuffix(" Try again shortly.")
    minutes = stale_after / timedelta(minutes=1)
    promise = f"If it is back within {minutes:g} min of your message, she answers by herself."
    return event.but(message=f"{message} {promise}")
