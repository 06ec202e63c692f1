"""A view into her, and into what this installation can do."""

from typing import Literal

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract
from openher_contracts.memories import Memory
from openher_contracts.vocabulary import Relationship

# The codes of a model that is away, as opposed to one that fails on a certain text.
OUTAGES = frozenset(
    {
        *("model_unavailable", "model_timeout", "model_busy", "model_loading"),
        *("model_auth", "model_quota", "model_not_found"),
    }
)


class Bond(Relationship):
    at: AwareDatetime


class OnHerMind(Contract):
    pseudonym: str | None  # the subject of her being events
    open_loops: tuple[Memory, ...]
    summary: str
    relationship_history: tuple[Bond, ...]


class Monologue(Contract):
    monologue: str


class ModelStatus(Contract):
    """Whether a model can answer now, and if not, how it is coming along."""

    state: Literal["ready", "downloading", "preparing", "loading", "resting", "failed"] = "ready"
    progress: float | None = Field(None, ge=0, le=1, description="Of this step, where known.")
    message: str = ""
    retry_after: int | None = Field(
        None, ge=0, description="While resting: the seconds until it may be tried again."
    )


class Abilities(Contract):
    model: str
    status: ModelStatus = ModelStatus()
    small: bool
    voice: bool
    photos: bool
    transcription: bool = False
