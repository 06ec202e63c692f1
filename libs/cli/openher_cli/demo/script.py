"""The scripted part of the demo: what Alex says and, unless it is live, what the model answers."""

import json
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple

from openher_contracts.insight import ModelStatus
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.types import ChatRequest, Chunk, TextChunk


class Exchange(NamedTuple):
    alex: str
    luna: str = "Tell me more!"
    bears_on: tuple[str, ...] = ()  # words by which to show lines of what her prompt held


class Day(NamedTuple):
    number: int
    title: str
    shown: list[Exchange]
    hour: int = 9


OPENING = [
    Day(
        1,
        "They meet",
        [
            Exchange("Hi! I'm Alex.", "Hello Alex! You've caught me interviewing an umbrella."),
            Exchange(
                "I always take my coffee as an americano, no sugar.",
                "No sugar at all? You are much braver than me.",
            ),
            Exchange(
                "I'm working on a project, a bird-song recorder. It keeps me up late most nights.",
                "A tiny studio for BIRDS. Mine is a zine: I have a stall at the fair on the 13th.",
            ),
        ],
    ),
    Day(
        2,
        "The second meeting",
        [
            Exchange("Hey, it's me again.", "Hey Alex! How's that project going?", ("recorder",)),
            Exchange("It recorded a magpie!", "Your first signing! Get that magpie a contract."),
            Exchange(
                "Last spring I hiked the Eagle Ridge trail. The lake loop is still on my list.",
                "Then it goes on my list too, right under finding my keys.",
            ),
        ],
    ),
]
EXAM = Day(
    15,
    "Her news, and something coming up",
    [
        Exchange(
            "Morning! What's new with you?",
            "The fair! I sold ELEVEN zines, and one buyer recognised her own lost glove.",
            ("zine",),
        ),
        Exchange("My driving test is on Thursday.", "You'll be GREAT. Mirrors first, panic never."),
        Exchange(
            "Remind me on Wednesday at 6pm to find my licence.",
            'Wednesday at six it is.<remind at="2027-03-17 18:00">find their licence</remind>',
        ),
    ],
)
REMINDER = "It's six! Go and find your licence. As a professional, I'd try the other coat."
SILENCE = Day(19, "Alex has been quiet for days", [])
OUTREACH = Exchange(
    "",
    "How did the driving test go? I've had my fingers crossed so long I typed this with my elbows.",
    ("driving",),
)
AFTERWARDS = [
    Exchange("I passed! First try.", "You PASSED! I just cheered at a man looking for his hat."),
]
CLOSING = Day(
    21,
    "Three weeks on, in the evening",
    [
        Exchange(
            "I'm so tired.",
            "Those late nights again? I'd bring you an americano, no sugar, but bed would do more.",
            ("late", "americano"),
        ),
        Exchange("I love hiking.", "You do! You still talk about Eagle Ridge."),
        Exchange(
            "What about next weekend?",
            "The lake loop! It's been on your list since spring.",
            ("lake loop",),
        ),
    ],
    hour=21,
)
SAME_WORDS = "I had a rough day."
TO_A_STRANGER = "Oh no, I'm sorry to hear it. Would you like to tell me what happened today?"
TO_A_FRIEND = (
    "Oh, Alex. I hate it when your days are rotten. Start with the worst bit, I'm all yours."
)

# Played each day between the scenes, and not shown. This is where the friendship is made.
EVERYDAY = [
    "I really like talking with you, you always cheer me up.",
    "I don't tell many people this, but I get lonely in this city.",
    "Thank you for listening yesterday, it meant a lot to me.",
    "Sometimes I worry that I chose the wrong career. What do you think matters in a life?",
    "I trust you, so honestly: I still miss my dad every day.",
    "You made me laugh so much, you're wonderful.",
    "I was scared to admit it, but I've been struggling lately.",
]

# The notes that the model takes, by the words that each quotes.
_NOTES: dict[str, dict[str, Any]] = {
    "I'm Alex": {"text": "Their name is Alex", "kind": "identity"},
    "americano, no sugar.": {"text": "They take their coffee as an americano, no sugar"},
    "bird-song recorder": {"text": "They are building a bird-song recorder", "kind": "ongoing"},
    "keeps me up late": {"text": "They work late most nights"},
    "a stall at the fair": {
        "text": "Luna has a stall for her zine at a fair",
        "kind": "hers",
        "when": "on the 13th",
        "date": "2027-03-13",
    },
    "still on my list": {"text": "They hike, and have yet to do the lake loop at Eagle Ridge"},
    "driving test is": {"text": "They have a driving test", "kind": "plan", "when": "on Thursday"},
}


class ScriptedModel:
    """A chat model that answers with `line`, which the demo sets before each turn."""

    name = "scripted"
    label = "scripted"
    can = Capabilities(sees=False)
    status = ModelStatus()
    line = ""

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        yield TextChunk(_notes_on(request) if request.schema else f"<text>{self.line}</text>")

    async def close(self) -> None:
        pass


def _notes_on(request: ChatRequest) -> str:
    facts = [
        note | {"message": message["n"], "quote": quote}
        for message in json.loads(request.messages[0]["content"])["messages"]
        for quote, note in _NOTES.items()
        if quote in message.get("user", message.get("companion"))
    ]
    return json.dumps({"facts": facts})
