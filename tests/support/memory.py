"""The memory service on the test broker, with a test in the place of the other services."""

from contextlib import asynccontextmanager

from openher_contracts.base import Being
from openher_contracts.bus.commands import ClaimTurn, Forget, Reconsider, Reconsidered
from openher_contracts.bus.events import (
    TurnFailed,
    TurnPerceived,
    TurnRecalled,
    TurnReceived,
    TurnReplied,
)
from openher_contracts.bus.queries import ReadMessages, ReadProfile
from openher_contracts.bus.requests import Done
from openher_contracts.profile import Profile
from openher_contracts.services import SERVICES
from openher_contracts.vocabulary import BeingState, Drives, Reading, Relationship, Signals
from openher_memory import service
from openher_models.chat.choice import ChatModels

BEING = Being(user="someone", persona="luna")
STATE = BeingState(signals=Signals.of([0.5] * 8), drives=Drives(), relationship=Relationship())


class MemoryDriver:
    """Each step publishes what another service would, and returns that event."""

    def __init__(self, runtime):
        self.bus = runtime.bus
        self.clock = runtime.clock
        self.store = runtime.store
        self.profile = Profile(outreach=True)
        self.forgets = []  # what the other owners of data were told
        self.drift = 0  # what the genome makes of a verdict
        self.reconsidered = []

    async def publish(self, kind, **fields):
        event = kind(being=BEING, at=self.clock(), **fields)
        await self.bus.publish(event)
        return event

    async def ask(self, kind, **fields):
        return await self.bus.request(kind(being=BEING, **fields), to="memory")

    async def receive(self, id, text="hello", **fields):
        return await self.publish(TurnReceived, id=id, text=text, **fields)

    async def perceive(self, id, reading=None, **fields):
        return await self.publish(TurnPerceived, id=id, reading=reading or Reading(), **fields)

    async def say(self, id, text="hello", **fields):
        await self.receive(id, text, **fields)
        await self.perceive(id)

    async def speak(self, turn=None):
        return (await self.ask(ClaimTurn, turn=turn or self.turn, speaking=True)).held

    async def reply(self, text="Hi.", turn=None, **fields):
        turn = turn or self.turn
        return await self.publish(
            TurnReplied, turn=turn, text=text, monologue="Hm.", state=STATE, **fields
        )

    async def fail(self, code="model_unavailable", turn=None):
        turn = turn or self.turn
        return await self.publish(TurnFailed, turn=turn, code=code, message="No reply.")

    async def exchange(self, id, text="hello", reply="Hi.", **fields):
        await self.say(id, text, **fields)
        return await self.reply(reply)

    @property
    def recalled(self):
        """The event that started the newest turn."""
        return self.bus.published(TurnRecalled)[-1]

    @property
    def turn(self):
        return self.recalled.turn

    async def messages(self):
        return (await self.ask(ReadMessages, after=0, limit=100)).messages

    async def texts(self):
        return [each.text for each in await self.messages()]

    async def version(self):
        """It rises with each commit."""
        return (await self.store.get(f"conversation:{BEING.key}")).version

    async def schedules(self):
        return {due.name async for due in self.store.due_times()}

    def take_frames(self):
        frames = self.bus.frames
        self.bus.frames = []
        return frames

    def take_sent(self):
        """Return the frames, being events and events since the last call."""
        sent = (self.take_frames(), self.bus.being_events, self.bus.events)
        self.bus.being_events = []
        self.bus.events = []
        return sent


@asynccontextmanager
async def running_memory(runtime):
    driver = MemoryDriver(runtime)

    async def forget(command: Forget) -> Done:
        driver.forgets.append(command)
        return Done()

    async def read_profile(_: ReadProfile) -> Profile:
        return driver.profile

    async def reconsider(command: Reconsider) -> Reconsidered:
        if isinstance(driver.drift, Exception):
            raise driver.drift
        driver.reconsidered.append(command)
        return Reconsidered(drift=driver.drift, state=STATE.but(relationship=command.relationship))

    await runtime.bus.stand_in("genome", reconsider)
    await runtime.bus.stand_in("gateway", read_profile)
    for owner in SERVICES.values():
        if owner.documents and owner.name != "memory":
            await runtime.bus.stand_in(owner.name, forget)
    async with service.serve(runtime, ChatModels(), embedding_model=None, encoder=None):
        yield driver


def types_of(frames):
    return [frame.type for frame in frames]
