"""When fact extraction may call the model: its allowance of calls, and its backoff. Pure."""

from datetime import datetime, time, timedelta

from openher_language.dates import zone_named
from openher_memory.conversation.state import Conversation
from openher_memory.derived.facts.state import Knowledge

MAX_TRIES = 3  # of a single message, before it is passed over
MAX_ROUNDS = 6  # of one batch that holds more than an answer can

_REPLIES_PER_CALL = 5  # which keeps the average under 2.3 calls a turn
_MESSAGES_PER_CALL = 12  # for a user who sends many to each reply
_IMPORTED_PER_CALL = 20
_MOST_SAVED = 2
_DAY_BEGINS = time(5)
_FIRST_BACKOFF = timedelta(minutes=5)
_MAX_BACKOFF = timedelta(hours=6)


def may_call(conversation: Conversation, knowledge: Knowledge, now: datetime) -> bool:
    """Whether a call is left: one that messages have earned, or the day's free one.

    Writing a summary again after a removal is always allowed, and so is finishing a batch.
    """
    if knowledge.is_resummarising or knowledge.rounds or next_free_call(knowledge, now) <= now:
        return True
    return knowledge.calls < _earned(conversation) + min(knowledge.failures, MAX_TRIES - 1)


def without_savings(knowledge: Knowledge, conversation: Conversation) -> Knowledge:
    """Once all is read, unused calls lapse: those of an import would be spent one on each turn."""
    return knowledge.but(calls=max(knowledge.calls, _earned(conversation) - _MOST_SAVED))


def _earned(conversation: Conversation) -> int:
    messages = conversation.seq - conversation.imported
    by_talk = max(conversation.replies // _REPLIES_PER_CALL, messages // _MESSAGES_PER_CALL)
    return by_talk + conversation.imported // _IMPORTED_PER_CALL


def next_free_call(knowledge: Knowledge, now: datetime) -> datetime:
    """When the next free call is due. It is there for the news of a user who writes little."""
    due = knowledge.next_daily_call or now
    clock_was_set_back = due > now + timedelta(days=2)
    return now if clock_was_set_back else due


def with_call_counted(knowledge: Knowledge, now: datetime, timezone: str | None) -> Knowledge:
    """Use up the day's free call if it is due, and otherwise one of the allowance.

    The next comes before the user's morning, so that a plan for that day is known in time. If
    that is within a day of the last, it is borrowed from the allowance.
    """
    if next_free_call(knowledge, now) <= now:
        there = now.astimezone(zone_named(timezone))
        day = there.date() + timedelta(days=1 if there.time() >= _DAY_BEGINS else 0)
        last = knowledge.last_daily_call
        if last and timedelta(0) <= now - last < timedelta(days=1):  # early, so it is not free
            knowledge = knowledge.but(calls=knowledge.calls + 1)
        else:
            knowledge = knowledge.but(last_daily_call=now)
        return knowledge.but(next_daily_call=datetime.combine(day, _DAY_BEGINS, there.tzinfo))
    return knowledge.but(calls=knowledge.calls + 1)


def backoff(knowledge: Knowledge) -> timedelta:
    """The wait before the next call: none after a success, and ever longer after failures."""
    in_a_row = knowledge.failures + knowledge.outages
    if in_a_row == 0:
        return timedelta(0)
    doublings = min(in_a_row - 1, 9)  # enough to reach the limit, and too few to overflow
    return min(_FIRST_BACKOFF * 2.0**doublings, _MAX_BACKOFF)
