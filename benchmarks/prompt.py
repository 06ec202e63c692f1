"""The size of her prompt over a long talk, and how much of it a provider could cache."""

import os
from itertools import pairwise

import numpy as np

from benchmarks.past import give_facts, give_history
from benchmarks.stand_in import CHARACTERS_A_TOKEN, instant, system, until_quiet
from benchmarks.talk import talk
from tests.support.model_server import is_critic

TURNS = 200
PASTS = [0, 1000, 10_000]  # messages. At the second, her facts are about to outgrow the view.


def prompt_size(bodies):
    """A provider can cache as much of a prompt as is the same as the start of the last."""
    texts = ["".join(each["content"] for each in body["messages"]).encode() for body in bodies]
    shared = sum(len(os.path.commonprefix(pair)) for pair in pairwise(texts))  # noqa: RUF071
    tokens = np.array([*map(len, texts)]) / CHARACTERS_A_TOKEN
    cacheable = shared / sum(map(len, texts[1:]))
    return f"{tokens.mean():,.0f} | {tokens.max():,.0f} | {cacheable:.0%}"


async def measure(options):
    yield "Tokens", "Mean | Largest | Cacheable"
    async with system(instant) as (up, command, model):
        for count in PASTS:
            token = command.token(f"talker {count}")
            if count:
                messages = await give_history(up.url, token, count)
                await give_facts(up.url, token, messages, data_dir=command.data_dir)
                await until_quiet(up)
            model.requests.clear()
            await talk(up.url, token, TURNS, every=0.2)
            yield f"Her prompt, after {count:,} messages", prompt_size(model.prompts)
        yield "The critic's prompt", prompt_size([*filter(is_critic, model.requests)])
