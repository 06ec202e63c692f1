"""Finds the facts that a removal bears on. With a search index, it reads no others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from openher_contracts.base import Being
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import removed_among
from openher_memory.derived.search import links
from openher_memory.derived.search.recall import Recall


@dataclass(frozen=True, slots=True)
class FactFinder:
    """Each answer may hold other facts too."""

    fact_store: FactStore
    recall: Recall

    async def near(
        self, being: Being, *, words: Sequence[str], message_ids: Sequence[str]
    ) -> list[Fact]:
        """The facts that have any of the words, or that any of the messages told."""
        knowledge = await self.fact_store.by_key(being.key)
        keys = [links.told_by(id) for id in message_ids]
        return await self._read(being, await self.recall.facts_with(being, knowledge, keys, words))

    async def touched_by(
        self,
        being: Being,
        knowledge: Knowledge,
        *,
        deleted: Sequence[str],
        hidden: Sequence[str] = (),
        ids: Sequence[str] = (),
    ) -> set[int]:
        """The seqs of the facts that `after_removal` takes or changes."""
        keys = [links.told_by(id) for id in (*deleted, *hidden)]
        facts = await self._read(being, await self.recall.facts_with(being, knowledge, keys))
        facts += [fact for id in ids if (fact := await self.fact_store.find(being, id))]
        removed = removed_among(facts, deleted=deleted, hidden=hidden, ids=ids)
        keys = [links.replaced_by(seq) for seq in removed]
        return {fact.seq for fact in facts} | await self.recall.facts_with(being, knowledge, keys)

    async def _read(self, being: Being, seqs: Collection[int]) -> list[Fact]:
        return [fact for fact in await self.fact_store.at(being.key, sorted(seqs)) if fact.text]
