"""What a turn is charged for, with every call counted, under each provider's rules for caching.

The system runs in this process, on a clock that is moved on between turns.
"""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.caches import BreakpointCache, PrefixCache, tokens
from benchmarks.past import give_facts, give_history
from benchmarks.stand_in import instant, lesson, newest_text, prose, stand_in
from benchmarks.talk import labelled_message
from openher_models.chat.providers import PROVIDERS
from openher_models.encoder import Encoder
from openher_runtime import schedule
from tests.support.model_server import Answer, is_critic, is_hers, is_study, says
from tests.support.provider_rules import KEY
from tests.support.system import running_system

TURNS, TURNS_A_SITTING, TURNS_TO_A_PAUSE, SECONDS_A_TURN = 200, 20, 10, 45
PAUSE, BETWEEN_SITTINGS = timedelta(minutes=10), timedelta(hours=12)
TURNS_A_MONTH = 30 * 2 * TURNS_A_SITTING
PASTS = [0, 2000]  # messages. The second leaves a full notebook.
LONG_SHARE, LONG_TOKENS = 0.25, 140
REPLACING_SHARE = 0.2  # of the calls for notes
FACT_CHARACTERS = 80
SURCHARGE = 1.25
HER_DELAY = 0.05  # seconds, in which the critic can make her start again


class Plan(NamedTuple):
    provider: str
    cache: partial
    dollars: tuple[float, float, float]  # for a million tokens: in, read from the cache, out


PLANS = {
    "claude-haiku-5-5": Plan(
        "claude", partial(BreakpointCache, least=512, minutes=5, lookback=20), (0.1, 0.01, 0.5)
    ),
    "gpt-5.4-mini": Plan("openai", partial(PrefixCache, least=1024, minutes=5), (0.75, 0.075, 4.5)),
    "gpt-6-luna": Plan(
        "openai", partial(BreakpointCache, least=1024, minutes=30, lookback=0), (0.1, 0.01, 0.5)
    ),
    "gemini-3.5-flash-lite": Plan(
        "gemini", partial(PrefixCache, least=4096, minutes=5), (0.3, 0.03, 2.5)
    ),
}


def notes_on(body, rng):
    """Two facts of a short sentence each, of which one now and then replaces an old one."""
    notes, known = json.loads(lesson(body)), json.loads(newest_text(body))["known"]
    for fact in notes["facts"]:
        fact["text"] = fact["text"][:FACT_CHARACTERS]
    if notes["facts"] and known and rng.random() < REPLACING_SHARE:
        notes["facts"][0]["replaces"] = [rng.choice(known)["id"]]
    return says(json.dumps(notes, ensure_ascii=False), 200)


def answer_to(body, rng):
    """She answers a long message at length."""
    if is_study(body):
        return notes_on(body, rng)
    if not is_hers(body):
        return instant(body)
    is_long = tokens(newest_text(body).rpartition("</notes>")[2]) > LONG_TOKENS / 2
    reply = f"<inner>{prose(25)}</inner>\n<text>{prose(100 if is_long else 35)}</text>"
    return Answer([HER_DELAY, *says(reply, 200).steps])


async def bills(name, plan, past, encoder):
    """The tokens of a mean turn, by purpose: paid in full, read from the cache, and answered.

    They are billed twice: as one talk with no break, and in sittings, between which caches lapse.
    """
    one_talk, sittings = (defaultdict(lambda: np.zeros(3)) for _ in range(2))
    caches, breaks, rng = (plan.cache(), plan.cache()), timedelta(), random.Random(past)
    models_rng = random.Random(0)
    async with stand_in(None) as (folder, model):
        prefix = PROVIDERS[plan.provider].prefix
        models = {"DEFAULT_PROVIDER": plan.provider, "DEFAULT_MODEL": name}
        models |= {
            f"{prefix}_BASE_URL": f"{model.url}/{plan.provider}/v1",
            f"{prefix}_API_KEY": KEY,
        }
        async with running_system(
            folder,
            model,
            encoder,
            models=models,
            start=datetime.now(UTC),
            messages_per_minute=10_000,
        ) as system:

            def billed(body):
                answer = answer_to(body, models_rng)
                out = tokens("".join(step for step in answer.steps if isinstance(step, str)))
                purpose = "reply" if is_hers(body) else "critic" if is_critic(body) else "notes"
                times = system.clock() - breaks, system.clock()
                for totals, cache, now in zip((one_talk, sittings), caches, times, strict=True):
                    plain, written, read = cache.bill(body, now)
                    totals[purpose] += np.array([plain + SURCHARGE * written, read, out]) / TURNS
                return answer

            model.usual = model.usual_lesson = model.usual_merge = billed
            user = system.user()
            if past:
                messages = await give_history(user.url, user.token, past)
                await give_facts(user.url, user.token, messages, data_dir=folder)
            for _ in range(12):  # until the notes on the past are taken
                await system.skip(hours=1)
            one_talk.clear()
            sittings.clear()
            for turn in range(1, TURNS + 1):
                await user.say(
                    prose(LONG_TOKENS) if rng.random() < LONG_SHARE else labelled_message(rng)
                )
                await system.skip(seconds=SECONDS_A_TURN)
                if turn % TURNS_TO_A_PAUSE == 0:
                    away = PAUSE if turn % TURNS_A_SITTING else BETWEEN_SITTINGS
                    breaks += away
                    await system.skip(seconds=away.total_seconds())
    return one_talk, sittings


async def measure(options):
    schedule.POLL_SECONDS = 0.002
    encoder = Encoder()
    heads = "In full | Her reply | Critic | Notes | From the cache | Out | In sittings | A month"
    yield "Tokens a turn", heads
    for name in options.models or PLANS:
        for past in PASTS:
            one_talk, sittings = await bills(name, PLANS[name], past, encoder)
            (full, read, out), lived = sum(one_talk.values()), sum(sittings.values())
            parts = [one_talk[purpose][0] for purpose in ("reply", "critic", "notes")]
            row = " | ".join(f"{each:,.0f}" for each in (full, *parts, read, out, lived[0]))
            month = np.dot(lived, PLANS[name].dollars) * TURNS_A_MONTH / 1e6
            yield f"`{name}`, after {past:,} messages", f"{row} | ${month:.2f}"
