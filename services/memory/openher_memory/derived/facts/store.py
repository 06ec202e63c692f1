"""Reads and saves a being's knowledge and its log of facts."""

from collections.abc import Awaitable, Callable, Collection, Iterable

from openher_contracts.base import Being
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge, with_view
from openher_memory.derived.facts.view import rebuilt
from openher_runtime.store import Change, Documents, Store

_NEWEST = 100


def has_older_facts(knowledge: Knowledge) -> bool:
    """Whether there are more facts than the newest, which `FactStore.working_set` always reads."""
    return knowledge.facts > _NEWEST


class FactStore:
    def __init__(self, store: Store) -> None:
        self._documents = Documents(store, "knowledge", Knowledge)

    async def by_key(self, key: str) -> Knowledge:
        knowledge = await self._documents.get(key) or Knowledge()
        if not knowledge.lacks_view:
            return knowledge

        async def upgrade(stored: Knowledge | None) -> Change[Knowledge]:
            return Change(await self._with_view(key, stored or Knowledge()))

        return (await self._documents.update(key, upgrade)).document

    async def _with_view(self, key: str, knowledge: Knowledge) -> Knowledge:
        """Work out the view of facts that an earlier release stored."""
        if not knowledge.lacks_view:
            return knowledge
        facts = await self.all(key)
        return with_view(knowledge, rebuilt(knowledge.view, facts), facts)

    async def all(self, key: str) -> list[Fact]:
        """Every fact that is not forgotten."""
        return [fact async for fact in self._documents.all_after(key, Fact, 0) if fact.text]

    async def working_set(
        self, being: Being, knowledge: Knowledge, also: Collection[int]
    ) -> list[Fact]:
        """The newest facts, those in `knowledge.standing`, and those with the seqs in `also`.

        They are all that most changes need, and are as few after years as after a month. A fact in
        `also` brings the others of its theme, which take the theme's place if it changes.
        """
        newest = range(max(knowledge.facts - _NEWEST, 0) + 1, knowledge.facts + 1)
        seqs = {*newest, *knowledge.standing, *also}
        for theme in knowledge.view.themes:
            if any(seq in also for seq in theme.merges + theme.borrows):
                seqs.update(theme.merges)
        facts = await self.at(being.key, sorted(seqs))
        return [fact for fact in facts if fact.text]

    async def at(self, key: str, seqs: Iterable[int]) -> list[Fact]:
        """The facts with those seqs, forgotten ones included."""
        return await self._documents.entries_at(key, Fact, seqs)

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
        about: Collection[int] | Callable[[Knowledge], Awaitable[Collection[int]]],
    ) -> Knowledge:
        """Load, decide and save atomically.

        `decide` gets the `working_set` for the seqs that it is `about`, or that `about` finds.
        """

        async def with_facts(stored: Knowledge | None) -> Change[Knowledge]:
            knowledge = await self._with_view(being.key, stored or Knowledge())
            seqs = await about(knowledge) if callable(about) else about
            return decide(knowledge, await self.working_set(being, knowledge, seqs))

        change = await self._documents.update(being.key, with_facts)
        return change.document
