"""Whether a reminder came from what is removed. One that the user set themselves never did."""

from openher_memory.conversation.state import StoredReminder
from openher_memory.derived.provenance.echoes import EchoFinder
from openher_memory.derived.provenance.removed_text import RemovedText
from openher_memory.derived.search.terms import stems_of


def is_from_messages(finder: EchoFinder, reminder: StoredReminder) -> bool:
    """Whether they asked for it, or it came later and has words that only they explain."""
    removed = {each.id for each in finder.removed.sources}
    if removed.isdisjoint(reminder.sources):
        return reminder.seq > finder.since and finder.is_borrowed_by(reminder.text, "")
    return removed.issuperset(reminder.sources) or bool(finder.removed_text.stems_in(reminder.text))


def is_from_fact(finder: EchoFinder, fact: str, reminder: StoredReminder) -> bool:
    """Whether it has a name from the fact, or mostly says the same as one that is forgotten."""
    text = RemovedText(fact, finder.removed.instead, encoder=None)
    shared = text.stems_in(reminder.text) if reminder.seq > finder.since else set()
    if shared & text.distinctive_stems(readable=True):
        return True
    return not finder.removed.instead and 2 * len(shared) > len(stems_of(reminder.text))
