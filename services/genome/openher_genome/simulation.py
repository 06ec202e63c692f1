"""A being's likely life, computed with no model and no user."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from openher_contracts.vocabulary import Appraisal, Reading, Relationship
from openher_genome import drives, mind
from openher_genome.arrays import Floats
from openher_genome.birth import Birth
from openher_genome.drives import HOUR
from openher_genome.mind import Mind
from openher_genome.situations import FRIEND, STRANGER, responses

DAYS = 30
DAYS_TOGETHER = 7
_START = datetime(2030, 1, 1, tzinfo=UTC)
_PLEASANT = Reading(appraisal=Appraisal(connection=-0.3, novelty=-0.2, play=-0.2))
_HOURS_BETWEEN_TALKS = 8
_MESSAGES_A_TALK = 5


class Life(NamedTuple):
    stranger: Floats
    friend: Floats
    month: Floats  # her drives, hour by hour
    writes_to_stranger: list[float]  # hours after the last message
    writes_to_friend: list[float]


def simulate(birth: Birth, most_unanswered: int) -> Life:
    newborn = Mind.newborn(birth, _START)
    her = _talked(newborn, birth, FRIEND)
    month = []
    for hour in range(1, DAYS_TOGETHER * 24 + 1):
        her = mind.after_silence(her, birth, until=_START + hour * HOUR)
        if hour % _HOURS_BETWEEN_TALKS == 0:
            her = _talked(her, birth, FRIEND)
        month.append(her.metabolism.drives.values())
    alone = [her, *outreaches(her, birth, most_unanswered)]
    for hour in range(DAYS_TOGETHER * 24 + 1, DAYS * 24 + 1):
        now = _START + hour * HOUR
        latest = [each for each in alone if each.metabolism.as_of <= now][-1]
        month.append(mind.after_silence(latest, birth, until=now).metabolism.drives.values())

    def hours_until_she_writes(left: Mind) -> list[float]:
        sent = outreaches(left, birth, most_unanswered)
        return [(each.metabolism.as_of - left.metabolism.as_of) / HOUR for each in sent]

    return Life(
        stranger=responses(newborn, birth, STRANGER).mean(axis=0),
        friend=responses(newborn, birth, FRIEND).mean(axis=0),
        month=np.array(month),
        writes_to_stranger=hours_until_she_writes(_talked(newborn, birth, STRANGER)),
        writes_to_friend=hours_until_she_writes(her),
    )


def outreaches(her: Mind, birth: Birth, most: int) -> Iterator[Mind]:
    """Her mind just after each outreach, if none is answered."""
    for _ in range(most):
        if due := drives.misses_them_at(her.metabolism, birth.temperament):
            her = mind.after_outreach(mind.after_silence(her, birth, until=due), birth)
            yield her


def _talked(her: Mind, birth: Birth, relationship: Relationship) -> Mind:
    for _ in range(_MESSAGES_A_TALK):
        her = mind.after_message(her, birth, _PLEASANT, relationship)
    return her
