"""The stand-in models that the benchmarks talk to, and the system under test."""

import asyncio
import json
import random
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import psutil

from benchmarks.talk import LABELLED, SENTENCES
from tests.support.commands import Command
from tests.support.fleet import SERVICES, running_fleet
from tests.support.model_server import (
    FRIENDLY,
    Answer,
    claim,
    instructions,
    is_critic,
    is_merge,
    is_study,
    model_server,
    says,
)

FIRST_TOKEN_SECONDS, TOKENS_A_SECOND, CHARACTERS_A_TOKEN = 0.4, 80, 4
UNLIMITED = {"OPENHER_MESSAGES_PER_MINUTE": "1000000"}


def prose(tokens):
    """Never the same twice, so that no cache flatters us."""
    return " ".join(random.choices(SENTENCES, k=tokens // 3))[: tokens * CHARACTERS_A_TOKEN]


def newest_text(body):
    """The last message of a request, on any wire."""
    last = (body.get("messages") or body["contents"])[-1]
    return last.get("content") or last["parts"][0]["text"]


def lesson(body):
    """Two facts, each with its five occasions, and a summary as long as the prompt allows."""
    theirs = [m for m in json.loads(newest_text(body))["messages"] if "user" in m]
    blank = {"when": "", "date": "", "replaces": [], "weight": 2}
    facts = [
        claim(
            f"They said {m['user']}",
            m["n"],
            m["user"],
            matters=[prose(6) for _ in range(5)],
            **blank,
        )
        for m in theirs[:2]
    ]
    is_release = "120 words" in instructions(body)
    return json.dumps({"facts": facts, "closed": [], "summary": prose(160 if is_release else 80)})


def verdict(body):
    """The message's own labels, so that she starts again wherever the reflex misreads it."""
    newest = json.loads(newest_text(body))["newest"]
    answer = json.loads(FRIENDLY)
    line = LABELLED.get(newest.rpartition(" (")[0])
    if line:
        scores = [int(each) for each in line.scores]
        answer |= {"seen": scores[:7], "needs": scores[7:12], "bond": scores[12:]}
    if "tags" in instructions(body):  # a release does not ask for them
        answer["tags"] = [line.language if line else "en"]
    return json.dumps(answer, separators=(",", ":"))


def instant(body):
    if is_merge(body):
        return says('{"themes":[]}')
    if is_critic(body) or is_study(body):
        return says(verdict(body) if is_critic(body) else lesson(body), CHARACTERS_A_TOKEN)
    return says(f"<inner>{prose(40)}</inner>\n<text>{prose(40)}</text>", CHARACTERS_A_TOKEN)


def typical(body):
    paced = [step for token in instant(body).steps for step in (token, 1 / TOKENS_A_SECOND)]
    return Answer([FIRST_TOKEN_SECONDS, *paced])


@asynccontextmanager
async def stand_in(answers):
    """Yields a scratch folder and the model server."""
    with tempfile.TemporaryDirectory() as folder:
        async with model_server() as model:
            model.usual = model.usual_lesson = answers
            yield Path(folder), model


@asynccontextmanager
async def system(answers, python=sys.executable, **environment):
    """`openher up` in a process of its own. Yields it, its command and its model server."""
    async with stand_in(answers) as (folder, model):
        command = Command(folder, model.environment() | UNLIMITED | environment)
        command.program[0] = python
        async with command.up() as up:
            up.url = up.url.partition("/#")[0]  # a release may print a sign-in link
            yield up, command, model


@asynccontextmanager
async def fleet(answers, **environment):
    """A process for each service, on NATS and Redis, as deploy/compose.yml has them."""
    async with stand_in(answers) as (folder, model):
        settings = model.environment() | UNLIMITED | environment
        async with running_fleet(folder, settings, SERVICES) as running:
            yield running, model


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(process):
    return sum(sum(each.cpu_times()[:2]) for each in family(process))


async def until_quiet(up):
    """Until the background work is done."""
    while True:
        before = cpu_seconds(up)
        await asyncio.sleep(3)
        if cpu_seconds(up) - before < 0.15:
            return


def megabytes(process):
    return sum(each.memory_info().rss for each in family(process)) / 1e6


def http_api(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=None, trust_env=False)
