"""A message that waits through a model's outage is answered when that ends, unless it is stale."""

from datetime import datetime, timedelta

from openher_contracts.bus.events import TurnFailed
from openher_contracts.insight import OUTAGES
from openher_memory.conversation import turn_taking
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation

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


def with_promise(event: TurnFailed) -> TurnFailed:
    """The failure, with word that they need not send their message again."""
    if event.code not in OUTAGES - {"model_loading"}:  # that one says so itself
        return event
    message = event.message.removesuffix(" Try again shortly.")
    return event.but(message=f"{message} If that is put right soon, she will answer by herself.")
