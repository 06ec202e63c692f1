"""Plays the demo as a client would, while listening to the bus for what she recalled."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nats.aio.msg import Msg

from openher_cli.demo import script
from openher_cli.demo.script import Day, Exchange, ScriptedModel
from openher_cli.demo.stage import Stage
from openher_client import Client, Conversation, Refused, converse
from openher_contracts.bus.events import TurnFelt
from openher_contracts.messages import Message
from openher_host.system import Models, load_chat_model, load_embedder, open_runtime, run_services
from openher_host.up import listen, url_of
from openher_models.chat.types import ChatModel
from openher_runtime import schedule
from openher_runtime.clock import SimulatedClock
from openher_runtime.errors import SetupError
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings
from openher_runtime.tokens import Tokens

_MONDAY_MORNING = datetime(2027, 3, 1, 9, tzinfo=UTC)
_READING_SPEED = 70  # characters a second
_POLL_SECONDS = 0.05


class Play:
    def __init__(
        self, runtime: Runtime, clock: SimulatedClock, url: str, model: ScriptedModel, stage: Stage
    ) -> None:
        self._runtime, self._clock, self._url = runtime, clock, url
        self._tokens, self._model, self._stage = Tokens.of(runtime.settings), model, stage
        self._felt: list[TurnFelt] = []

    async def run(self) -> None:
        async def overhear(message: Msg) -> None:
            self._felt.append(TurnFelt.model_validate_json(message.data))

        await self._runtime.bus.client.subscribe(f"{TurnFelt.kind}.*", cb=overhear)
        async with self._as("alex") as alex, self._as("stranger") as stranger:
            for day in script.OPENING:
                await self._scene(alex, day)
            await self._two_weeks(alex)
            await self._scene(alex, script.EXAM)
            await self._outreach(alex)
            await self._scene(alex, Day(21, "Three weeks on", script.CLOSING))
            await self._same_words(stranger, alex)

    async def _scene(self, talk: Conversation, day: Day) -> None:
        await self._go_to(day.number)
        self._stage.day(day.number, day.title)
        for exchange in day.shown:
            await self._shown(talk, exchange)

    async def _two_weeks(self, talk: Conversation) -> None:
        self._stage.day(3, "Two weeks of everyday talk, not shown")
        self._stage.console.print()
        for day in range(3, 15):
            await self._go_to(day)
            for number in range(day * 4, day * 4 + 4):
                await self._say(talk, Exchange(script.EVERYDAY[number % len(script.EVERYDAY)]))
            if day % 3 == 2:
                self._stage.bond(day, self._felt[-1].state)
                await self._pause(" " * 40)

    async def _outreach(self, talk: Conversation) -> None:
        day, self._model.line = script.SILENCE, script.SILENCE.outreach
        await self._go_to(day.number)
        self._stage.day(day.number, day.title)
        self._stage.aside("She has come to miss Alex, who now allows her to write first.")
        async with Client(self._url, self._tokens.issue("alex")) as client:
            await client.profile(outreach=True)
            async with asyncio.timeout(self._runtime.settings.turn_timeout):
                while not isinstance(message := await talk.receive(), Message):
                    pass
            await client.profile(outreach=False)
        self._stage.console.print()
        self._stage.luna(message.text, self._felt[-1])
        await self._pause(message.text * 2)
        for exchange in script.AFTERWARDS:
            await self._shown(talk, exchange)

    async def _same_words(self, stranger: Conversation, friend: Conversation) -> None:
        self._stage.day(21, "The same words, from a stranger and from Alex")
        columns = {}
        for title, talk, line in [
            ("to a stranger", stranger, script.TO_A_STRANGER),
            ("to an old friend", friend, script.TO_A_FRIEND),
        ]:
            columns[title] = (
                await self._say(talk, Exchange(script.SAME_WORDS, line)),
                self._felt[-1].state,
            )
        self._stage.side_by_side(script.SAME_WORDS, columns)
        self._stage.console.print(
            "  Meet her yourself: [bold]openher[/], or [bold]openher chat[/]\n"
        )

    async def _shown(self, talk: Conversation, exchange: Exchange) -> None:
        self._stage.alex(exchange.alex)
        await self._pause(exchange.alex)
        reply = await self._say(talk, exchange)
        self._stage.luna(reply, self._felt[-1])
        await self._pause(reply + " " * 30)

    async def _say(self, talk: Conversation, exchange: Exchange) -> str:
        self._model.line = exchange.luna
        return (await talk.reply_to(await talk.say(exchange.alex))).text

    async def _go_to(self, day: int) -> None:
        """Her background work gets a moment on either side of the skip."""
        await asyncio.sleep(2 * _POLL_SECONDS)
        self._clock.skip(_MONDAY_MORNING + timedelta(days=day - 1) - self._clock())
        await asyncio.sleep(5 * _POLL_SECONDS)

    async def _pause(self, text: str) -> None:
        await asyncio.sleep(len(text) / _READING_SPEED * self._stage.console.is_terminal)

    @asynccontextmanager
    async def _as(self, user: str) -> AsyncIterator[Conversation]:
        async with converse(self._url, self._tokens.issue(user), "luna", timezone="UTC") as talk:
            yield talk


async def run_demo(settings: Settings, *, live: bool) -> int:
    """In a folder and on servers of its own, so that it touches nothing of the user's."""
    stage, clock, scripted = Stage(live=live), SimulatedClock(_MONDAY_MORNING), ScriptedModel()
    schedule.POLL_SECONDS = _POLL_SECONDS
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        apart = dict.fromkeys(["nats_url", "redis_url", "everos_url", "everos_key", "secret"])
        own: dict[str, object] = {
            "data_dir": folder,
            "personas": "",
            "messages_per_minute": 1000,
            "perception": None,
        }
        own["ai_notices"] = False  # the whole demo says so
        model: ChatModel = await load_chat_model() if live else scripted
        stack.push_async_callback(model.close)
        stage.title(model.label)
        embedder, listener = load_embedder(), stack.enter_context(listen("127.0.0.1", 0))
        runtime = await stack.enter_async_context(
            open_runtime(settings.model_copy(update=apart | own), clock)
        )
        await stack.enter_async_context(
            run_services(runtime, Models(model, embedder, embedder), listener)
        )
        try:
            await Play(runtime, clock, url_of(listener), scripted, stage).run()
        except Refused as refusal:
            raise SetupError(str(refusal)) from None
    return 0
