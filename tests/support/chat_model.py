"""A `ChatModel` in this process, for handlers on the test broker."""

import asyncio

from openher_contracts.insight import ModelStatus
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.types import TextChunk


class StandInModel:
    """Gives its `answers` in order, and keeps the `requests`.

    An answer is a list of steps: text to yield, an event to wait for, or an error to raise.
    """

    name = label = "stand-in"
    can = Capabilities()
    status = ModelStatus()

    def __init__(self):
        self.answers = []
        self.requests = []

    def will_answer(self, *steps):
        self.answers.append(steps)

    async def stream(self, request):
        self.requests.append(request)
        for step in self.answers.pop(0):
            if isinstance(step, asyncio.Event):
                await step.wait()
            elif isinstance(step, Exception):
                raise step
            else:
                yield TextChunk(step)

    async def close(self):
        pass
