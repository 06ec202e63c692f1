"""The keys under which an index lists a fact, so that a removal need not read the rest."""

from openher_contracts.base import digest
from openher_memory.derived.facts.fact import Fact


def told_by(message_id: str) -> str:
    return digest("told by", message_id)


def once_told_by(message_id: str) -> str:
    """Of a fact that is no longer true."""
    return digest("once told by", message_id)


def replaced_by(seq: int) -> str:
    return f"replaced by {seq}"


def links_of(fact: Fact) -> list[str]:
    links = [told_by(id) for id in fact.sources]
    if fact.replaced_by:
        links += [replaced_by(fact.replaced_by), *map(once_told_by, fact.sources)]
    return links
