"""Chooses the messages and the known facts that fit into one call to the model. Pure."""

from collections.abc import Iterable, Sequence

from openher_contracts.messages import size
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.extraction import excerpt
from openher_memory.derived.facts.state import Fact
from openher_memory.derived.search.terms import content_words

_MESSAGES_BYTES = 9000
_FACTS_BYTES = 6000
_LASTING_FACTS_BYTES = 4000  # of those, the most for identity and open loops
_SUMMARY_BYTES = 4000
# The JSON around each text.
_MESSAGE_OVERHEAD_BYTES = 50
_FACT_OVERHEAD_BYTES = 40


def next_batch(messages: list[StoredMessage], *, failures: int) -> list[StoredMessage]:
    """The first messages that fit.

    From the second failure on, each halves the batch, until the message at fault stands alone.
    """
    batch = _messages_that_fit(messages)
    halvings = max(failures - 1, 0)
    return batch[: max(len(batch) // 2**halvings, 1)]


def related_facts(
    facts: Sequence[Fact], messages: Sequence[StoredMessage], similar: set[int]
) -> list[Fact]:
    """The facts that these messages are most likely to repeat, replace or close.

    `similar` has the seqs of those that a search has found.
    """
    words = {word for message in messages for word in content_words(message.text)}
    ids = {message.id for message in messages}

    def is_skimmed_from_these(fact: Fact) -> bool:
        return fact.skimmed and fact.sources[0] in ids

    def priority(fact: Fact) -> tuple[bool, int, int]:
        shared_words = words.intersection(content_words(fact.text))
        return fact.seq in similar, len(shared_words), fact.seq

    candidates = [fact for fact in facts if fact.current and not is_skimmed_from_these(fact)]
    ranked = sorted(candidates, key=priority, reverse=True)
    # These go first, since who the user is can change in words that share nothing with the fact.
    lasting = [fact for fact in ranked if fact.kind == "identity" or fact.is_loop]
    first = _facts_that_fit(lasting, _LASTING_FACTS_BYTES)
    by_seq = {fact.seq: fact for fact in [*first, *ranked]}
    return _facts_that_fit(by_seq.values(), _FACTS_BYTES)


def as_summary(facts: Sequence[Fact]) -> str:
    """A stand-in for the summary of messages that are too old to be read again."""
    return " ".join(fact.text for fact in _facts_that_fit(facts, _SUMMARY_BYTES))


def _messages_that_fit(messages: list[StoredMessage]) -> list[StoredMessage]:
    used = 0
    for count, message in enumerate(messages):
        used += size(excerpt(message)) + _MESSAGE_OVERHEAD_BYTES
        if used > _MESSAGES_BYTES:
            return messages[:count]
    return messages


def _facts_that_fit(facts: Iterable[Fact], room: int) -> list[Fact]:
    fitting = []
    for fact in facts:
        room -= size(fact.text) + _FACT_OVERHEAD_BYTES
        if room <= 0:
            break
        fitting.append(fact)
    return fitting
