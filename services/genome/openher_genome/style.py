"""Style memory: her own habits of speech, found by the kind of moment they came from."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate

from pydantic import AwareDatetime

from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import clip, size
from openher_contracts.persona import BirthExample, EngineParams, Moment, StyleExample
from openher_contracts.vocabulary import Perception
from openher_genome.drives import HOUR

Point = tuple[float, ...]

# Emotion, intimacy, depth, engagement, conflict, novelty and vulnerability.
MOMENTS: dict[Moment, Point] = {
    "greeting": (0.2, 0.0, 0.0, 0.45, 0.0, 0.05, 0.0),
    "small_talk": (0.1, 0.15, 0.15, 0.5, 0.0, 0.25, 0.05),
    "good_news": (0.8, 0.4, 0.25, 0.85, 0.0, 0.65, 0.15),
    "low": (-0.55, 0.5, 0.35, 0.5, 0.0, 0.3, 0.5),
    "confiding": (-0.5, 0.85, 0.75, 0.7, 0.0, 0.5, 0.85),
    "teasing": (0.5, 0.15, 0.1, 0.75, 0.1, 0.4, 0.05),
    "affection": (0.6, 0.6, 0.4, 0.7, 0.0, 0.25, 0.45),
    "hostile": (-0.6, 0.25, 0.2, 0.45, 0.75, 0.25, 0.1),
    "apology": (-0.15, 0.6, 0.5, 0.7, 0.1, 0.3, 0.6),
    "idea": (0.25, 0.3, 0.65, 0.8, 0.0, 0.65, 0.1),
    "distant": (-0.15, 0.0, 0.0, 0.1, 0.15, 0.0, 0.0),
    "goodbye": (0.15, 0.1, 0.0, 0.3, 0.0, 0.05, 0.0),
    "reaching_out": (0.0, 0.3, 0.3, 0.0, 0.0, 0.3, 0.0),
}
_SAME_PLACE = 0.25
_LIKE_MOMENT = 0.5
_CRYSTALS_IN_ROTATION = 4
_MAX_BYTES = 19_000
_OVERHEAD = 225
_UNPRINTABLE = re.compile(r'[\x00-\x1f"\\\\]+')  # which JSON would lengthen


class Crystal(StyleExample):
    """Something she said that went down well. It holds none of the user's words."""

    seq: int  # of the reply
    said_at: AwareDatetime | None = None
    point: Point
    mass: float
    as_of: AwareDatetime

    def mass_at(self, now: datetime, engine: EngineParams) -> float:
        """Hawking decay: mass radiates away, down to that of a birth example."""
        hours = max((now - self.as_of) / HOUR, 0)
        return 1 + (self.mass - 1) * math.exp(-engine.hawking_gamma * hours)


def point_of(perception: Perception) -> Point:
    return tuple(round(value, 2) for name, value in perception if name != "time_of_day")


def crystallised(
    crystals: tuple[Crystal, ...],
    moment: Perception,
    reply: PromptMessage,
    reward: float,
    engine: EngineParams,
    now: datetime,
) -> tuple[Crystal, ...]:
    """Keep her `reply` to `moment` if it was good enough. The lightest make room."""
    interest = moment.novelty_level * moment.user_engagement
    score = 0.4 * min(reward, 1) + 0.3 * interest + 0.3 * (1 - moment.conflict_level)
    if score <= engine.crystal_threshold:
        return crystals
    point = point_of(moment)
    near = min(crystals, key=lambda each: math.dist(each.point, point), default=None)
    if near and math.dist(near.point, point) < _SAME_PLACE:
        new = near.but(mass=near.mass_at(now, engine) + 1, as_of=now)
        crystals = tuple(each for each in crystals if each is not near)
    else:
        thought, said = (
            clip(_UNPRINTABLE.sub(" ", text), limit)
            for text, limit in [(reply.monologue, 140), (reply.text, 260)]
        )
        new = Crystal(
            thought=thought,
            said=said,
            seq=reply.seq,
            said_at=reply.at,
            point=point,
            mass=2,
            as_of=now,
        )
    kept = [new, *sorted(crystals, key=lambda each: -each.mass_at(now, engine))]
    totals = accumulate(size(each.thought + each.said) + _OVERHEAD for each in kept)
    return tuple(each for each, total in zip(kept, totals, strict=True) if total <= _MAX_BYTES)


def examples(
    innate: Sequence[BirthExample],
    crystals: Sequence[Crystal],
    point: Point,
    engine: EngineParams,
    now: datetime,
    turn_number: int,
) -> tuple[StyleExample, ...]:
    """Two examples near `point`, in rotation: a line seen in every prompt would become a tic.

    At most one is a crystal, whose mass counts as nearness.
    """
    distances = [(math.dist(MOMENTS[each.moment], point), each) for each in innate]
    nearest = sorted(distances, key=lambda pair: pair[0])[:2]
    born_with = [each for distance, each in nearest if distance <= nearest[0][0] + _SAME_PLACE]
    if turn_number % 2:
        born_with.reverse()
    learned = sorted(
        (each for each in crystals if math.dist(each.point, point) <= _LIKE_MOMENT),
        key=lambda each: math.dist(each.point, point) / math.sqrt(each.mass_at(now, engine)),
    )
    place = turn_number % _CRYSTALS_IN_ROTATION
    return (*learned[place : place + 1], *born_with)[:2]


def since(crystals: tuple[Crystal, ...], wished_at: datetime) -> tuple[Crystal, ...]:
    """Those that she said after a wish of the user's. An earlier one may well go against it."""
    return tuple(each for each in crystals if each.said_at and each.said_at > wished_at)
