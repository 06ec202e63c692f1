"""A view into her, and into what this installation can do."""

from pydantic import AwareDatetime

from openher_contracts.base import Contract
from openher_contracts.memories import Memory
from openher_contracts.vocabulary import Relationship


class Bond(Relationship):
    at: AwareDatetime


class OnHerMind(Contract):
    pseudonym: str | None  # the subject of her being events
    open_loops: tuple[Memory, ...]
    summary: str
    relationship_history: tuple[Bond, ...]


class Monologue(Contract):
    monologue: str


class Abilities(Contract):
    model: str
    small: bool
    voice: bool
    photos: bool
    transcription: bool = False
