"""How heavy a time the user is having, which holds her playfulness down while it lasts."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime

from openher_contracts.base import Contract
from openher_contracts.vocabulary import Gravity, Reading, Signals

_LOW_FOR = timedelta(hours=1)
_DEVASTATED_FOR = timedelta(days=3)
_BEREAVED_FOR = timedelta(days=10)
# Of the user's emotion.
_DEVASTATED = -0.85
_LOW = -0.35
_CHEERED = 0.3
_QUARREL = 0.35  # of conflict
_MOST_PLAYFUL: dict[Gravity, float] = {"low": 0.5, "grave": 0.25}


class Burden(Contract):
    low_until: AwareDatetime | None = None
    grave_until: AwareDatetime | None = None

    def at(self, now: datetime) -> Gravity | None:
        if self.grave_until and now < self.grave_until:
            return "grave"
        return "low" if self.low_until and now < self.low_until else None


def after_message(burden: Burden, reading: Reading, now: datetime) -> Burden:
    """A low mood lifts when they cheer up. A loss stays for days, whatever they say."""
    emotion = reading.perception.user_emotion
    is_quarrel = reading.perception.conflict_level >= _QUARREL
    if "loss" in reading.cues or (emotion <= _DEVASTATED and not is_quarrel):
        until = now + (_BEREAVED_FOR if "loss" in reading.cues else _DEVASTATED_FOR)
        return burden.but(grave_until=max(until, burden.grave_until or until))
    if emotion <= _LOW or (is_quarrel and emotion < 0):
        return burden.but(low_until=now + _LOW_FOR)
    return burden.but(low_until=None) if emotion >= _CHEERED else burden


def subdued(signals: Signals, gravity: Gravity | None) -> Signals:
    if gravity is None:
        return signals
    return signals.but(playfulness=min(signals.playfulness, _MOST_PLAYFUL[gravity]))
