"""Plays the demo as a client would, while listening to the bus for what she recalled."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nats.aio.msg import Msg

from openher_cli.demo import script
from openher_cli.demo.display import Column, Display
from openher_cli.demo.script import Day, Exchange, ScriptedModel
from openher_client import Client, Conversation, Refused, converse
from openher_contracts.bus.events import TurnFelt
from openher_contracts.messages import Message
from openher_host.first_start import try_to_fetch_encoder
from openher_host.progress import showing_progress
from openher_host.system import Models, load_chat_models, load_encoder, open_runtime, run_services
from openher_host.up import listen, url_of
from openher_models.chat.choice import ChatModels
from openher_models.chat.readiness import until_ready
from openher_runtime import schedule
from openher_runtime.clock import SimulatedClock
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.tokens import Tokens

_MONDAY_MORNING = datetime(2027, 3, 1, 9, tzinfo=UTC)
_READING_SPEED = 70  # characters a second
_POLL_SECONDS = 0.05


class Demo:
    def __init__(
        self,
        url: str,
        tokens: Tokens,
        clock: SimulatedClock,
        model: ScriptedModel,
        display: Display,
        turn_timeout: float,
    ) -> None:
        self._url = url
        self._tokens = tokens
        self._clock = clock
        self._model = model
        self._display = display
        self._turn_timeout = turn_timeout
        self._felt: list[TurnFelt] = []

    async def record_felt(self, message: Msg) -> None:
        """Keep a `turn.felt`, for what she recalled and how she felt."""
        self._felt.append(TurnFelt.model_validate_json(message.data))

    async def run(self) -> None:
        async with self._connect_as("alex") as alex, self._connect_as("stranger") as stranger:
            for day in script.OPENING:
                await self._play_day(alex, day)
            await self._two_weeks(alex)
            await self._play_day(alex, script.EXAM)
            await self._reminder(alex)
            await self._outreach(alex)
            await self._play_day(alex, script.CLOSING)
            await self._same_words(stranger, alex)

    async def _play_day(self, conversation: Conversation, day: Day) -> None:
        await self._skip_to(day.number, day.hour)
        self._display.day(day.number, day.title)
        for exchange in day.shown:
            await self._show_exchange(conversation, exchange)

    async def _two_weeks(self, conversation: Conversation) -> None:
        self._display.day(3, "Two weeks of everyday talk, not shown")
        self._display.blank_line()
        for day in range(3, 15):
            await self._skip_to(day)
            for number in range(day * 4, day * 4 + 4):
                text = script.EVERYDAY[number % len(script.EVERYDAY)]
                await self._say(conversation, Exchange(text))
            if day % 3 == 2:
                self._display.relationship(day, self._felt[-1].state)
                await self._wait_for_reader(40)

    async def _reminder(self, conversation: Conversation) -> None:
        async with Client(self._url, self._tokens.issue("alex")) as client:
            reminders = await client.reminders("luna")
        for reminder in reminders[:1]:
            self._model.line = script.REMINDER
            await self._skip_until(reminder.at)
            self._display.day((reminder.at - _MONDAY_MORNING).days + 1, f"{reminder.at:%A, %H:%M}")
            await self._show_unasked(conversation)

    async def _show_unasked(self, conversation: Conversation, bears_on: Sequence[str] = ()) -> None:
        async with asyncio.timeout(self._turn_timeout):
            while not isinstance(message := await conversation.receive(), Message):
                pass
        self._display.blank_line()
        self._display.luna(message.text, self._felt[-1], bears_on)
        await self._wait_for_reader(2 * len(message.text))

    async def _outreach(self, conversation: Conversation) -> None:
        day = script.SILENCE
        self._model.line = script.OUTREACH.luna
        await self._skip_to(day.number)
        self._display.day(day.number, day.title)
        self._display.aside("She has come to miss Alex, who now allows her to write first.")
        async with Client(self._url, self._tokens.issue("alex")) as client:
            await client.profile(outreach=True)
            try:
                await self._show_unasked(conversation, script.OUTREACH.bears_on)
            except TimeoutError:  # a live model may choose so
                self._display.aside("She did not write.")
            await client.profile(outreach=False)
        for exchange in script.AFTERWARDS:
            await self._show_exchange(conversation, exchange)

    async def _same_words(self, stranger: Conversation, friend: Conversation) -> None:
        self._display.day(21, "The same words, from a stranger and from Alex")
        columns = []
        for title, conversation, line in [
            ("to a stranger", stranger, script.TO_A_STRANGER),
            ("to an old friend", friend, script.TO_A_FRIEND),
        ]:
            reply = await self._say(conversation, Exchange(script.SAME_WORDS, line))
            columns.append(Column(title, reply, self._felt[-1].state))
        self._display.side_by_side(script.SAME_WORDS, columns)
        self._display.invitation()

    async def _show_exchange(self, conversation: Conversation, exchange: Exchange) -> None:
        self._display.alex(exchange.alex)
        await self._wait_for_reader(len(exchange.alex))
        reply = await self._say(conversation, exchange)
        self._display.luna(reply, self._felt[-1], exchange.bears_on)
        await self._wait_for_reader(len(reply) + 30)

    async def _say(self, conversation: Conversation, exchange: Exchange) -> str:
        self._model.line = exchange.luna
        id = await conversation.say(exchange.alex)
        reply = await conversation.reply_to(id)
        return reply.text

    async def _skip_to(self, day: int, hour: int = _MONDAY_MORNING.hour) -> None:
        await self._skip_until(_MONDAY_MORNING.replace(hour=hour) + timedelta(days=day - 1))

    async def _skip_until(self, moment: datetime) -> None:
        """Move the clock, with a moment on either side for her background work."""
        await asyncio.sleep(2 * _POLL_SECONDS)
        self._clock.skip(moment - self._clock())
        await asyncio.sleep(5 * _POLL_SECONDS)

    async def _wait_for_reader(self, characters: int) -> None:
        if self._display.is_watched:
            await asyncio.sleep(characters / _READING_SPEED)

    @asynccontextmanager
    async def _connect_as(self, user: str) -> AsyncIterator[Conversation]:
        token = self._tokens.issue(user)
        async with converse(self._url, token, "luna", timezone="UTC") as conversation:
            yield conversation


async def run_demo(settings: Settings, *, live: bool) -> int:
    """Run it in a folder and on servers of its own, so that it touches nothing of the user's."""
    display = Display(live=live)
    clock = SimulatedClock(_MONDAY_MORNING)
    scripted = ScriptedModel()
    schedule.POLL_SECONDS = _POLL_SECONDS
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = _isolated(settings, folder, live=live)
        chat = ChatModels.only(scripted)
        if live:
            chat = await stack.enter_async_context(load_chat_models(settings))
        await try_to_fetch_encoder()
        with showing_progress() as show:
            await until_ready(chat.reply.current, show)
        display.title(chat.reply.current.label)
        encoder = load_encoder()
        listener = stack.enter_context(listen("127.0.0.1", 0))
        runtime = await stack.enter_async_context(open_runtime(settings, clock))
        await stack.enter_async_context(
            run_services(runtime, Models(chat, encoder, encoder), listener)
        )
        tokens = Tokens.of(settings)
        demo = Demo(url_of(listener), tokens, clock, scripted, display, settings.turn_timeout)
        await runtime.bus.client.subscribe(f"{TurnFelt.kind}.*", cb=demo.record_felt)
        try:
            await demo.run()
        except Refused as refusal:
            raise SetupError(str(refusal)) from None
    return 0


def _isolated(settings: Settings, folder: Path, *, live: bool) -> Settings:
    """Return the settings without the user's servers and data, and with what the script needs."""
    return settings.model_copy(
        update={
            "nats_url": None,
            "redis_url": None,
            "everos_url": None,
            "everos_key": None,
            "secret": None,
            "data_dir": folder,
            "personas": "",
            "services_off": (),
            "messages_per_minute": 1000,
            "perception": None if live else "reflex",
            "ai_notices": False,  # the whole demo says so
        }
    )
