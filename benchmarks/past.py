"""A long past for a being: its messages, and the facts that living through them would leave."""

import random
from datetime import UTC, datetime, timedelta

import jwt

from benchmarks.talk import SENTENCES
from openher_client import Client
from openher_contracts.base import Being, digest
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_runtime.settings import Settings, load
from openher_runtime.store import using_store

MESSAGES_A_FACT = 10
MESSAGES_A_DAY = 40
MESSAGES_AN_IMPORT = 25_000


def long_history(count, seed=""):
    """Messages to import, each made of a pair of our own sentences."""
    rng = random.Random(f"{count}{seed}")
    start = datetime.now(UTC) - timedelta(days=count // MESSAGES_A_DAY + 1)
    messages = []
    for number in range(count):
        text = f"{rng.choice(SENTENCES)[:30]} {rng.choice(SENTENCES)}"
        day, minute = divmod(number, MESSAGES_A_DAY)
        messages.append(
            {
                "id": str(number),
                "role": "user" if number % 2 == 0 else "being",
                "text": text[: rng.randrange(35, 90)],
                "at": (start + timedelta(days=day, minutes=minute)).isoformat(),
            }
        )
    return messages


async def give_history(url, token, count):
    messages = long_history(count, token)
    async with Client(url, token) as client:
        for start in range(0, count, MESSAGES_AN_IMPORT):
            await client.import_history("luna", messages[start : start + MESSAGES_AN_IMPORT])
    return messages


async def give_facts(url, token, messages, **store):
    """Write facts straight into the store, since only the end of an import is read for them."""
    user = jwt.decode(token, options={"verify_signature": False})["sub"]
    rng = random.Random(len(messages))

    def add(knowledge, facts):
        new = [
            Fact(
                seq=seq,
                id=f"fact-{seq}",
                text=f"They said {message['text']}",
                kind=(kind := rng.choices(["identity", "fact", "plan"], [1, 16, 3])[0]),
                sources=[message["id"]],
                at=message["at"],
                closed=kind == "plan",
                weight=rng.randint(1, 3),
                replaced_by=seq - 1 if seq % 10 == 0 else None,
            )
            for seq, message in enumerate(messages[::MESSAGES_A_FACT], knowledge.facts + 1)
        ]
        return change_of_facts(knowledge, facts, [*facts, *new])

    async with using_store(load(Settings, **store)) as opened:
        await FactStore(opened).update(Being(user=digest(user), persona="luna"), add, about=())
    async with Client(url, token) as client:  # which returns once all is indexed
        await client.import_history("luna", messages[-1:])
