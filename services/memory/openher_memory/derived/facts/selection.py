"""Chooses the messages and the known facts that fit into one call to the model. Pure."""

from collections.abc import Iterable, Sequence

from openher_contracts.messages import size
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.note_prompt import excerpt
from openher_memory.derived.search.terms import content_words

_MESSAGES_BYTES = 10_000
# Of known facts, beside those that were noted from the same messages:
_LASTING_FACTS_BYTES = 5000  # identity, open loops, wishes and her life
_LEAST_OTHER_FACTS_BYTES = 1600  # the others get as much room as the messages take, or this
_MOST_FACTS_BYTES = 7000
_SUMMARY_BYTES = 4000
# The JSON around each text.
_MESSAGE_OVERHEAD_BYTES = 50
_FACT_OVERHEAD_BYTES = 40


def next_batch(messages: list[StoredMessage], *, failures: int) -> list[StoredMessage]:
    """The first messages that fit, or the first alone.

    From the second failure on, each halves the batch, until the message at fault stands alone.
    """
    batch = _messages_that_fit(messages) or messages[:1]
    halvings = max(failures - 1, 0)
    return batch[: max(len(batch) // 2**halvings, 1)]


def fill_a_call(messages: list[StoredMessage]) -> bool:
    return len(_messages_that_fit(messages)) < len(messages)


def related_facts(
    facts: Sequence[Fact], messages: Sequence[StoredMessage], similar: set[int]
) -> list[Fact]:
    """The facts that these messages are most likely to repeat, replace or close.

    `similar` has the seqs of those that a search has found.
    """
    words = {word for message in messages for word in content_words(message.text)}
    ids = {message.id for message in messages}

    def is_from_these(fact: Fact) -> bool:
        return bool(fact.sources) and fact.sources[0] in ids

    def priority(fact: Fact) -> tuple[bool, int, int]:
        shared_words = words.intersection(content_words(fact.text))
        return fact.seq in similar, len(shared_words), fact.seq

    noted = [fact for fact in facts if is_from_these(fact) and not fact.skimmed]
    candidates = [
        fact for fact in facts if fact.current and not (fact.closed or is_from_these(fact))
    ]
    ranked = sorted(candidates, key=priority, reverse=True)
    # These go first, since who the user is can change in words that share nothing with the fact.
    lasting = [
        fact for fact in ranked if fact.kind in ("identity", "hers") or fact.is_loop or fact.is_wish
    ]
    first = _facts_that_fit(lasting, _LASTING_FACTS_BYTES)
    by_seq = {fact.seq: fact for fact in [*first, *ranked]}
    room = max(sum(size(message.text) for message in messages), _LEAST_OTHER_FACTS_BYTES)
    room += sum(size(fact.text) + _FACT_OVERHEAD_BYTES for fact in first)
    return [*_facts_that_fit(by_seq.values(), min(room, _MOST_FACTS_BYTES)), *noted]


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
