"""The vectors that describe a being and a moment. Field order is vector order."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field

from openher_contracts.base import Contract

Unit = Annotated[float, Field(ge=0, le=1)]
Signed = Annotated[float, Field(ge=-1, le=1)]


# The frustration of her connection drive, out of 5, at which she wants to write first.
OUTREACH_THRESHOLD = 2.0


class Vector(Contract):
    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        return cls.model_validate(dict(zip(cls.model_fields, map(float, values), strict=True)))

    def values(self) -> list[float]:
        return list(vars(self).values())


class Drives(Vector):
    connection: Unit = 0.5
    novelty: Unit = 0.5
    expression: Unit = 0.5
    safety: Unit = 0.5
    play: Unit = 0.5


class Perception(Vector):
    """How a moment looks to her. The defaults are an unremarkable one."""

    user_emotion: Signed = 0.1
    topic_intimacy: Unit = 0.2
    time_of_day: Unit = 0.5
    conversation_depth: Unit = 0.2
    user_engagement: Unit = 0.5
    conflict_level: Unit = 0.0
    novelty_level: Unit = 0.3
    user_vulnerability: Unit = 0.1


class Relationship(Vector):
    relationship_depth: Unit = 0.0
    emotional_valence: Signed = 0.0
    trust_level: Unit = 0.0
    pending_foresight: Unit = 0.0


class Signals(Vector):
    directness: Unit
    vulnerability: Unit
    playfulness: Unit
    initiative: Unit
    depth: Unit
    warmth: Unit
    defiance: Unit
    curiosity: Unit


class Appraisal(Vector):
    """What a message means to her: a change to each frustration, then to the relationship."""

    connection: Signed = 0.0
    novelty: Signed = 0.0
    expression: Signed = 0.0
    safety: Signed = 0.0
    play: Signed = 0.0
    depth: Signed = 0.0
    trust: Signed = 0.0
    valence: Signed = 0.0

    def frustration(self) -> list[float]:
        return self.values()[: len(Drives.model_fields)]


Cue = Literal[
    "risk",  # they, or someone near them, may be in danger from themselves
    "minor",  # they say plainly that they are under 18. Only a capable model's verdict has it.
    "maybe_minor",
    "leaving",
    "asks_if_human",
    "wants_voice",
    "wants_photo",
    "loss",  # someone close to them has just died, or is dying
]

# How heavy the moment is for the user: for this sitting, or for days.
Gravity = Literal["low", "grave"]


class Reading(Contract):
    """What a message means, and whether that is the model's verdict or the reflex's guess."""

    perception: Perception = Perception()
    appraisal: Appraisal = Appraisal()
    source: Literal["model", "reflex"] = "reflex"
    cues: frozenset[Cue] = frozenset()
    days: tuple[date, date] | None = None  # the first and last of those that they ask about

    def feelings(self) -> "Reading":
        """Only what she learns from."""
        return Reading(
            perception=self.perception, appraisal=self.appraisal, cues=self.cues & {"loss"}
        )


class BeingState(Contract):
    signals: Signals
    drives: Drives
    relationship: Relationship
