"""Chooses afresh which facts are in view, when they no longer all fit. Nobody waits for it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import structlog

from openher_contracts.base import Being
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts import themes
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.note_taker import give_way_to_removal
from openher_memory.derived.facts.state import Knowledge, with_view
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.view import Line, rebuilt
from openher_models.chat.chain import ModelChain
from openher_models.chat.precedence import GaveWay
from openher_models.chat.types import complete
from openher_runtime.store import Change

log = structlog.get_logger()


class Tidier:
    """With no model it makes no themes. `call_timeout` is in seconds."""

    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        models: ModelChain,
        call_timeout: float,
    ) -> None:
        self._transcript = transcript
        self._fact_store = fact_store
        self._models = models
        self._call_timeout = call_timeout

    async def tidy(self, being: Being, start: Knowledge) -> None:
        """Read every fact, merge some if that is due, and fill the view."""
        facts = await self._fact_store.all(being.key)
        new: list[Line] = []
        if self._models and start.view.needs_merging:
            check = partial(give_way_to_removal, self._transcript, being, start.revision)
            await check()
            new = await self._merge(themes.candidates(start.view, facts), check)

        def decide(knowledge: Knowledge, _: list[Fact]) -> Change[Knowledge]:
            if (knowledge.edition, knowledge.view) != (start.edition, start.view):
                return Change(knowledge)
            view = rebuilt(knowledge.view, facts, new)
            if start.view.needs_merging:
                view = view.but(merged_at=view.total)
            return Change(with_view(knowledge, view, facts))

        await self._fact_store.update(being, decide, about=())

    async def _merge(
        self, lines: Sequence[Line], check: Callable[[], Awaitable[None]]
    ) -> list[Line]:
        """A failure costs nothing but room, and the next batch of facts brings another try."""
        if not lines:
            return []
        try:
            async with asyncio.timeout(self._call_timeout):
                answer = await self._models.ask(
                    partial(complete, request=themes.request(lines)), before_another=check
                )
            return themes.parse_answer(answer, lines)
        except GaveWay:
            raise
        except Exception as error:
            log.warning("merging failed", exc_info=error)
            return []
