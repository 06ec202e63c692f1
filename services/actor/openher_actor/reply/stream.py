"""Sends her words to the user's screens while the model is still writing them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from openher_actor.reply.parser import preview
from openher_contracts.frames import Delta

_PAUSE_SECONDS = 0.1  # the first words go at once, and the rest a few at a time


class Screen:
    """Where her words go in one turn. `before_first_words` may raise to stop them."""

    def __init__(
        self,
        before_first_words: Callable[[], Awaitable[None]],
        send: Callable[[Delta], Awaitable[None]],
    ) -> None:
        self._before_first_words = before_first_words
        self._send = send
        self.has_words = False

    async def show(self, delta: Delta) -> None:
        if not self.has_words:
            await self._before_first_words()
            self.has_words = True
        await self._send(delta)


class Draft:
    """A reply as far as it has been shown. If what was shown proves wrong, it starts again under
    a new id, which tells clients to drop the old text.
    """

    def __init__(self, screen: Screen, *, trust_plain: bool) -> None:
        """With `trust_plain`, text with no tag or label is taken for words and not a thought."""
        self._screen = screen
        self._trust_plain = trust_plain
        self._answer = ""
        self._shown = ""
        self._id = ""
        self._grown = asyncio.Event()
        self._showing = asyncio.Lock()

    def grow(self, answer: str) -> None:
        """Take the model's answer so far, monologue and all."""
        self._answer = answer
        self._grown.set()

    async def follow(self) -> None:
        """Send the words of the growing answer, until cancelled."""
        while True:
            await self._grown.wait()
            self._grown.clear()
            await self._show(preview(self._answer, trust_plain=self._trust_plain))
            if self._shown:
                await asyncio.sleep(_PAUSE_SECONDS)

    async def finish(self, words: str) -> None:
        """Send whatever of her final words has not been shown."""
        self._answer = ""
        await self._show(words)

    async def _show(self, words: str) -> None:
        """Send what is new in `words` as a delta, or start a new draft if they have changed."""
        async with self._showing:
            if self._shown.startswith(words):
                return
            if not self._id or not words.startswith(self._shown):
                self._shown = ""
                self._id = secrets.token_hex(4)
            await self._screen.show(Delta(text=words[len(self._shown) :], draft=self._id))
            self._shown = words
