"""Her words on their way to the user's screens, while the model is still writing them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from openher_actor.reply.parser import preview
from openher_contracts.frames import Delta

_PACE = 0.1  # the first words go at once, and the rest a few at a time


class Draft:
    def __init__(
        self,
        begin: Callable[[], Awaitable[None]],
        send: Callable[[Delta], Awaitable[None]],
        *,
        trust_plain: bool,
    ) -> None:
        """`begin` is awaited before the first words, and may raise to stop them."""
        self._begin, self._send, self._trust_plain = begin, send, trust_plain
        self._text = self._shown = self._id = ""
        self._grown, self._showing = asyncio.Event(), asyncio.Lock()

    def grow(self, text: str) -> None:
        """The model's answer so far, monologue and all."""
        self._text = text
        self._grown.set()

    async def follow(self) -> None:
        while True:
            await self._grown.wait()
            self._grown.clear()
            await self._show(preview(self._text, trust_plain=self._trust_plain))
            if self._shown:
                await asyncio.sleep(_PACE)

    async def finish(self, words: str) -> None:
        self._text = ""
        await self._show(words)

    async def _show(self, words: str) -> None:
        async with self._showing:
            if self._shown.startswith(words):
                return
            if not self._id:
                await self._begin()
            if not self._id or not words.startswith(self._shown):
                self._shown, self._id = "", secrets.token_hex(4)
            await self._send(Delta(text=words[len(self._shown) :], draft=self._id))
            self._shown = words
