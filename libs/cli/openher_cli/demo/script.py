"""The scripted part of the demo: what Alex says, and, unless it is live, what Luna answers."""

from collections.abc import AsyncGenerator
from typing import NamedTuple

from openher_models.chat.types import ChatRequest, Chunk, TextChunk


class Exchange(NamedTuple):
    alex: str
    luna: str = "Tell me more!"


class Day(NamedTuple):
    number: int
    title: str
    shown: list[Exchange]
    outreach: str = ""  # if she writes first


OPENING = [
    Day(
        1,
        "They meet",
        [
            Exchange("Hi! I'm Alex.", "Hello Alex! You've caught me interviewing an umbrella."),
            Exchange(
                "Just ordered my usual coffee: an americano, no sugar.",
                "No sugar at all? You are much braver than me.",
            ),
            Exchange(
                "I'm working on a project, a bird-song recorder for my balcony.",
                "A tiny studio for BIRDS. I love this already.",
            ),
        ],
    ),
    Day(
        2,
        "The second meeting",
        [
            Exchange("Hey, it's me again.", "Hey Alex! How's that project going?"),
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
    "Something is coming up",
    [Exchange("My driving test is on Thursday.", "You'll be GREAT. Mirrors first, panic never.")],
)
SILENCE = Day(
    19,
    "Alex has been quiet for days",
    [],
    "How did the driving test go? I've had my fingers crossed so long I typed this with my elbows.",
)
AFTERWARDS = [
    Exchange("I passed! First try.", "You PASSED! I just cheered at a man looking for his hat."),
]
CLOSING = [
    Exchange("I'm at the café. Guess my coffee order?", "Americano, no sugar, right?"),
    Exchange("I love hiking.", "You do! You still talk about Eagle Ridge."),
    Exchange("What about this weekend?", "The lake loop! It's been on your list since spring."),
]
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


class ScriptedModel:
    """A chat model that answers with `line`, which the demo sets before each turn."""

    label = "scripted"
    small = True
    sees = False
    line = ""

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        yield TextChunk(f"<text>{self.line}</text>")

    async def close(self) -> None:
        pass
