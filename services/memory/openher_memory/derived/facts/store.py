"""Reads and saves a being's knowledge and its log of facts."""

from collections.abc import Callable, Collection, Iterable

from openher_contracts.base import Being
from openher_memory.derived.facts.state import Fact, Knowledge
from openher_runtime.store import Change, Documents, Store

_NEWEST = 100


def has_older_facts(knowledge: Knowledge) -> bool:
    """Whether there are more facts than the newest, which `FactStore.working_set` always reads."""
    return knowledge.facts > _NEWEST


class FactStore:
    def __init__(self, store: Store) -> None:
        self._documents = Documents(store, "knowledge", Knowledge)

    async def by_key(self, key: str) -> Knowledge:
        return await self._documents.get(key) or Knowledge()

    async def all(self, key: str, after: int = 0) -> list[Fact]:
        """Every fact past seq `after` that is not forgotten."""
        return [fact async for fact in self._documents.all_after(key, Fact, after) if fact.text]

    async def working_set(
        self, being: Being, knowledge: Knowledge, also: Iterable[int]
    ) -> list[Fact]:
        """The newest facts, those in `knowledge.standing`, and those with the seqs in `also`.

        They are all that most changes need, and are as few after years as after a month.
        """
        newest = range(max(knowledge.facts - _NEWEST, 0) + 1, knowledge.facts + 1)
        facts = await self.at(being, sorted({*newest, *knowledge.standing, *also}))
        return [fact for fact in facts if fact.text]

    async def at(self, being: Being, seqs: Iterable[int]) -> list[Fact]:
        """The facts with those seqs, forgotten ones included."""
        return await self._documents.entries_at(being.key, Fact, seqs)

    async def find(self, being: Being, id: str) -> Fact | None:
        fact = await self._documents.entry(being.key, Fact, id)
        return fact if fact and fact.text else None

    async def clear(self, being: Being, fresh: Knowledge) -> None:
        """Replace what is from an earlier generation, or damaged, without reading its facts."""

        def replace(stored: Knowledge | None) -> Change[Knowledge]:
            if stored and stored.generation >= fresh.generation:
                return Change(stored)
            return Change(fresh, clear=True)

        await self._documents.update(being.key, replace, if_damaged=lambda _: replace(None))

    async def update(
        self,
        being: Being,
        decide: Callable[[Knowledge, list[Fact]], Change[Knowledge]],
        *,
        about: Collection[int] | None = None,
    ) -> Knowledge:
        """Load, decide and save atomically.

        `decide` gets every fact or, given the seqs that it is `about`, what `working_set` reads.
        """

        async def with_facts(stored: Knowledge | None) -> Change[Knowledge]:
            knowledge = stored or Knowledge()
            if about is None:
                return decide(knowledge, await self.all(being.key))
            return decide(knowledge, await self.working_set(being, knowledge, about))

        change = await self._documents.update(being.key, with_facts)
        return change.document
