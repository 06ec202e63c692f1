"""The interactive chat. Her words stream in above the line that you are typing on."""

import secrets
from contextlib import suppress

import httpx
from prompt_toolkit import PromptSession, print_formatted_text
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.styles import Style

from openher_cli import age
from openher_cli.printable import printable
from openher_client import Client, Conversation, Refused
from openher_contracts.frames import Delta, Error, ServerFrame, State, Typing
from openher_contracts.messages import Message
from openher_contracts.notices import notice
from openher_runtime.tasks import running

_STYLE = Style.from_dict(
    {"being": "ansimagenta bold", "user": "ansicyan bold", "quiet": "ansibrightblack"}
)
_HELP = "/state shows her mood, /retry tries again after an error, Ctrl-D leaves."

Fragments = list[tuple[str, str]]


class Terminal:
    def __init__(self, client: Client, conversation: Conversation, name: str) -> None:
        self._client = client
        self._conversation = conversation
        self._name = printable(name)
        self._session = PromptSession[str](self._prompt, style=_STYLE, erase_when_done=True)
        self._typing = False
        self._draft = ""  # the id of the reply that is streaming
        self._preview = ""  # its words so far
        self._state: State | None = None
        self._texts: dict[str, str] = {}  # by id, so that a message can be sent again
        self._failed: str | None = None  # the id of the message for /retry
        self._told: set[Error] = set()  # since their last line: the server's own tries repeat them
        self._held: dict[str, str] = {}  # by id: messages that wait for an answer about age

    async def run(self, recent: list[Message]) -> None:
        await self._note(f"{self._name} is an AI. {_HELP}\n")
        for message in recent:
            await self._show(message)
        with patch_stdout(raw=True):
            async with running(self._receive_frames()):
                with suppress(EOFError, KeyboardInterrupt):
                    while (line := (await self._session.prompt_async()).strip()) != "/quit":
                        await self._handle_input(line)

    async def _handle_input(self, line: str) -> None:
        self._told.clear()
        if line == "/retry" and self._failed in self._texts:
            await self._conversation.say(self._texts[self._failed], self._failed)
        elif line == "/adult" or (line == "/minor" and self._held):
            await self._answer_age(adult=age.ANSWERS[line])
        elif line == "/state":
            await self._note(_gauges(self._state) if self._state else "Say something first.")
        elif line in ("/retry", "/minor", "/help"):
            await self._note(_HELP)
        elif line:
            id = secrets.token_hex(8)
            self._texts[id] = line  # first, since the answer may come before `say` returns
            await self._conversation.say(line, id)

    async def _answer_age(self, *, adult: bool) -> None:
        """Save their answer. After a yes, send again the messages that were held back."""
        try:
            profile = await self._client.profile(adult=adult)
        except (Refused, httpx.HTTPError) as error:
            return await self._note(f"Your answer was not saved. {error}")
        held = self._held
        self._held = {}
        if not profile.adult:
            return await self._note(notice("minor", profile.language).text)
        await self._note("Thank you.")
        for id, text in held.items():
            await self._conversation.say(text, id)

    async def _receive_frames(self) -> None:
        frame: ServerFrame | None = None
        while True:
            previous = frame
            frame = await self._conversation.receive()
            match frame:
                case Typing():
                    self._typing = frame.active
                    if not frame.active:
                        self._preview = ""
                case Delta():
                    if frame.draft != self._draft:
                        self._draft = frame.draft
                        self._preview = ""
                    self._preview += frame.text
                case Message():
                    if frame.role == "being":
                        self._preview = ""
                    await self._show(frame)
                case State():
                    self._state = frame
                case Error(code=age.CONFIRM_AGE, id=str(id)) if id in self._texts:
                    self._held[id] = self._texts[id]
                    await self._note(f"{frame.message}\n{age.HOW_TO_ANSWER}")
                case Error() if frame not in self._told:
                    self._told.add(frame)
                    self._failed = frame.id
                    if not (isinstance(previous, Error) and frame.retryable):  # once for a burst
                        hint = " (/retry)" if frame.retryable else ""
                        await self._note(frame.message + hint)
            self._session.app.invalidate()

    def _prompt(self) -> FormattedText:
        above: Fragments = []
        if self._preview:
            above = [*self._line("being", self._preview), ("", "\n")]
        elif self._typing:
            above = [("class:quiet", f"{self._name} is typing…\n")]
        return FormattedText([*above, *self._line("user", "")])

    def _line(self, role: str, text: str) -> Fragments:
        if role == "notice":
            return [("class:quiet", printable(text))]
        speaker = "you" if role == "user" else self._name
        return [(f"class:{role}", f"{speaker}: "), ("", printable(text))]

    async def _show(self, message: Message) -> None:
        self._texts[message.id] = message.text
        text = message.text if message.role == "user" else f"{message.text}\n"
        await self._print(self._line(message.role, text))

    async def _note(self, text: str) -> None:
        await self._print(self._line("notice", text))

    async def _print(self, fragments: Fragments) -> None:
        await run_in_terminal(lambda: print_formatted_text(FormattedText(fragments), style=_STYLE))


async def ask_age(question: str) -> bool | None:
    """Ask whether they are an adult. Returns `None` if what they type is no answer."""
    print(printable(f"{question}\n{age.HOW_TO_ANSWER}"))
    with suppress(EOFError):
        return age.ANSWERS.get((await PromptSession[str]("> ").prompt_async()).strip())
    return None


def _gauges(state: State) -> str:
    return "\n".join(
        "".join(f"{name:>20} {value:5.2f} {'▇' * round(value * 20)}\n" for name, value in vector)
        for vector in (state.signals, state.drives, state.relationship)
    )
