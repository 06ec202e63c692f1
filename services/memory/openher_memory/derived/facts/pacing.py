"""When fact extraction may call the model: its allowance of calls, and its backoff. Pure."""

from datetime import datetime, timedelta

from openher_memory.conversation.state import Conversation
from openher_memory.derived.facts.state import Knowledge

MAX_TRIES = 3  # of a single message, before it is passed over

_REPLIES_PER_CALL = 5  # which keeps the average under 2.3 calls a turn
_IMPORTED_PER_CALL = 20
_DAY = timedelta(days=1)
_FIRST_BACKOFF = timedelta(minutes=5)
_MAX_BACKOFF = timedelta(hours=6)


def may_call(conversation: Conversation, knowledge: Knowledge, now: datetime) -> bool:
    """Whether a call is left: one that messages have earned, or the day's free one.

    Writing a summary again after a removal is always allowed.
    """
    if knowledge.is_resummarising or next_daily_call(knowledge, now) <= now:
        return True
    allowance = (
        conversation.replies // _REPLIES_PER_CALL
        + conversation.imported // _IMPORTED_PER_CALL
        + min(knowledge.failures, MAX_TRIES - 1)
    )
    return knowledge.calls < allowance


def next_daily_call(knowledge: Knowledge, now: datetime) -> datetime:
    """When the next free call is due. It is there for the news of a user who writes little."""
    due = knowledge.next_daily_call or now
    clock_was_set_back = due > now + _DAY
    return now if clock_was_set_back else due


def with_call_counted(knowledge: Knowledge, now: datetime) -> Knowledge:
    """Use up the day's free call if it is due, and otherwise one of the allowance."""
    if next_daily_call(knowledge, now) <= now:
        return knowledge.but(next_daily_call=now + _DAY)
    return knowledge.but(calls=knowledge.calls + 1)


def backoff(knowledge: Knowledge) -> timedelta:
    """The wait before the next call: none after a success, and ever longer after failures."""
    in_a_row = knowledge.failures + knowledge.outages
    if in_a_row == 0:
        return timedelta(0)
    doublings = min(in_a_row - 1, 9)  # enough to reach the limit, and too few to overflow
    return min(_FIRST_BACKOFF * 2.0**doublings, _MAX_BACKOFF)
