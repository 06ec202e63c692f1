"""How heavy a time the user is having, which holds her playfulness down while it lasts."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime

from openher_contracts.base import Contract
from openher_contracts.vocabulary import Gravity, Reading, Signals

_A_SITTING = timedelta(hours=1)
_FRESH_FOR = timedelta(hours=12)
_RAW_FOR = timedelta(days=4)
_DEVASTATED_FOR = timedelta(days=3)
_BEREAVED_FOR = timedelta(days=10)
# Of the user's emotion.
_DEVASTATED = -0.85
_LOW = -0.35
_CHEERED = 0.3
_HAPPY = 0.55
_QUARREL = 0.35  # of conflict
_MOST_PLAYFUL: dict[Gravity, float] = {"low": 0.5, "grave": 0.25}


class Burden(Contract):
    low_until: AwareDatetime | None = None
    grave_until: AwareDatetime | None = None
    struck_at: AwareDatetime | None = None  # when they last told of what makes it grave
    lifted_until: AwareDatetime | None = None  # while they are happy in spite of it

    def at(self, now: datetime) -> Gravity | None:
        if _lasts(self.grave_until, now) and not _lasts(self.lifted_until, now):
            return "grave"
        return "low" if _lasts(self.low_until, now) else None

    def is_fresh(self, now: datetime) -> bool:
        return self.struck_at is not None and now - self.struck_at < _FRESH_FOR


def after_message(burden: Burden, reading: Reading, now: datetime) -> Burden:
    """A low mood lifts when they cheer up. Grief lifts only for a while, and not at first."""
    emotion = reading.perception.user_emotion
    is_quarrel = reading.perception.conflict_level >= _QUARREL
    if "loss" in reading.cues or (emotion <= _DEVASTATED and not is_quarrel):
        until = now + (_BEREAVED_FOR if "loss" in reading.cues else _DEVASTATED_FOR)
        return Burden(grave_until=max(until, burden.grave_until or until), struck_at=now)
    if emotion <= _LOW or (is_quarrel and emotion < 0):
        return burden.but(low_until=now + _A_SITTING, lifted_until=None)
    if emotion >= _HAPPY and burden.struck_at and now - burden.struck_at >= _RAW_FOR:
        return burden.but(low_until=None, lifted_until=now + _A_SITTING)
    return burden.but(low_until=None) if emotion >= _CHEERED else burden


def _lasts(until: datetime | None, now: datetime) -> bool:
    return until is not None and now < until


def subdued(signals: Signals, gravity: Gravity | None) -> Signals:
    if gravity is None:
        return signals
    return signals.but(playfulness=min(signals.playfulness, _MOST_PLAYFUL[gravity]))
