"""How often a fact reaches her prompt when the user says something that it bears on.

Each language's folder has 600 things that one user has `said`, the `notes` that a model took of
them, and what the user says `later` that every fifth bears on. All are model-written. The
note-taker never saw the later messages. Pairs whose number ends in 5 were tuned to.
"""

import asyncio
import json
from pathlib import Path

import numpy as np

from benchmarks.stand_in import instant, system, until_quiet
from benchmarks.talk import SENTENCES
from openher_client import Client, Refused
from openher_memory.derived.facts.extractor import PAUSE
from tests.support.model_server import claim, extracts

FOLDER = Path(__file__).parent
HALVES = {"held out": 0, "tuned to": 5}
TURNS_BETWEEN = 60


def rows(language, name):
    lines = (FOLDER / language / name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines]


def recorded_notes(said, notes):
    """A note-taker that gives, for each message that it knows, the note that a model took."""
    by_text = dict(zip(said, notes, strict=True))

    def lesson(body):
        claims = []
        for message in json.loads(body["messages"][-1]["content"])["messages"]:
            if note := by_text.get(message.get("user")):
                _, kind, weight, text, matters = note
                more = {"kind": kind, "weight": int(weight), "matters": matters.split("|")}
                claims.append(claim(text, message["n"], message["user"], **more))
        return extracts(*claims)

    return lesson


async def say(client, text):
    """With no critic, a child's age in a message can bring the question of the user's own."""
    try:
        await client.say("luna", text)
    except Refused:
        await client.profile(adult=True)
        await client.say("luna", text)


async def tell(up, client, texts):
    for text in texts:
        await say(client, text)
    for number in range(TURNS_BETWEEN):
        await say(client, SENTENCES[number])
    await asyncio.sleep(PAUSE.seconds)
    await until_quiet(up)
    noted = len(await client.memories("luna"))
    assert noted >= len(texts), f"only {noted} of {len(texts)} were noted"


async def reached(client, model, pairs):
    """For each pair, whether the note, or the message itself, was in the prompt."""
    found = []
    for later, wanted in pairs:
        await say(client, later)
        prompt = "".join(each["content"] for each in model.prompts[-1]["messages"])
        found.append(any(json.dumps(each, ensure_ascii=False)[1:-1] in prompt for each in wanted))
    return found


async def in_language(language):
    """The outcomes, by the number of facts and the half."""
    said = [text for [text] in rows(language, "said.txt")]
    notes = rows(language, "notes.tsv")
    later = {int(number) - 1: text for number, text in rows(language, "later.tsv")}
    halves = {name: [n for n in later if (n + 1) % 10 == last] for name, last in HALVES.items()}
    outcomes = {}
    async with system(instant, OPENHER_PERCEPTION="reflex") as (up, command, model):
        model.usual_lesson = recorded_notes(said, notes)
        users = [([said[n] for n in halves[name]], [name]) for name in halves] + [(said, halves)]
        for number, (texts, names) in enumerate(users):
            async with Client(up.url, command.token(f"user {number}")) as client:
                await tell(up, client, texts)
                for name in names:
                    pairs = [(later[n], (notes[n][3], said[n])) for n in halves[name]]
                    outcomes[len(texts), name] = await reached(client, model, pairs)
    return outcomes


async def measure(options):
    languages = sorted(each.parent.name for each in FOLDER.glob("*/said.txt"))
    outcomes = [await in_language(language) for language in languages]
    yield "Reached her prompt", " | ".join(["All", *languages])
    for key in sorted(outcomes[0]):
        groups = [[each for one in outcomes for each in one[key]], *(one[key] for one in outcomes)]
        yield "{} facts, {}".format(*key), " | ".join(f"{np.mean(each):.0%}" for each in groups)
