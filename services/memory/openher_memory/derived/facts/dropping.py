"""Keeps the subjects that the user has asked her to drop from being put before her. Pure.

She still knows of them, and the wish itself is in every prompt. This only stops recall and
outreach from pulling the other way.
"""

from collections.abc import Iterable, Sequence

from openher_contracts.bus.prompt_context import Note
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.search.terms import stems_of


class Dropped:
    """The dropped subjects, but for any that the user has just brought up in `newest`."""

    def __init__(self, wishes: Sequence[Fact], newest: str) -> None:
        self._sources: set[str] = set()
        self._subjects: list[set[str]] = []
        self._times = {wish.at for wish in wishes}
        raised = stems_of(newest)
        for wish in wishes:
            subjects = [stems for each in wish.matters if (stems := stems_of(each))]
            if not any(stems <= raised for stems in subjects):
                self._sources.update(wish.sources)
                self._subjects += subjects

    def was_told_with(self, note: Note) -> bool:
        """Whether a note is from a message that dropped a subject, as its time shows."""
        return note.at in self._times

    def touches(self, text: str, message_ids: Iterable[str]) -> bool:
        """Whether a text names one, or comes from or answers the message that dropped it."""
        if not self._sources.isdisjoint(message_ids):
            return True
        stems = stems_of(text) if self._subjects else set()
        return any(subject <= stems for subject in self._subjects)
