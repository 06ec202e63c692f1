"""A turn opens on the reflex's guess, and the critic's verdict comes at any time after."""

from datetime import date

import pytest

from openher_contracts.bus.commands import ClaimTurn, DeleteMessage, Regenerate
from openher_contracts.bus.events import TurnRecalled, TurnStored
from openher_contracts.bus.queries import ReadBackground, ReadStatus
from openher_contracts.notices import Notice
from openher_contracts.vocabulary import Appraisal, Reading, Relationship
from openher_memory.conversation.relationship import moved
from openher_runtime.errors import Unavailable

GUESS = Reading(appraisal=Appraisal(valence=-1))
VERDICT = Reading(appraisal=Appraisal(valence=1), source="model")
BY_VERDICT = moved(Relationship(), VERDICT)
A_DAY = (date(2030, 4, 30),) * 2


@pytest.fixture
def tolerance():
    """The product's own."""


async def relationship(memory):
    return (await memory.ask(ReadStatus)).relationship


def tries(memory):
    return len({each.turn.attempt for each in memory.bus.published(TurnRecalled)})


async def test_she_starts_on_the_guess_and_speaks_once_the_verdict_agrees(memory):
    await memory.receive("m", guess=GUESS)
    claim = {"turn": memory.turn, "speaking": True, "patient": True}
    assert memory.recalled.reading == GUESS
    assert (await memory.ask(ClaimTurn, **claim)).awaits_verdict

    memory.drift = 0.14
    await memory.perceive("m", VERDICT)
    granted = await memory.ask(ClaimTurn, **claim)
    await memory.reply()

    assert (granted.held, granted.awaits_verdict, tries(memory)) == (True, False, 1)
    assert await relationship(memory) == BY_VERDICT
    assert memory.bus.published(TurnStored)[0].state.relationship == BY_VERDICT


@pytest.mark.parametrize(
    ("guess", "verdict", "drift", "expected"),
    [
        ({}, {}, 0.16, 2),
        ({}, {}, Unavailable("no genome"), 2),
        ({}, {"cues": {"risk"}}, 0, 2),
        ({}, {"cues": {"wants_photo"}}, 0, 2),
        ({"cues": {"leaving"}}, {}, 0, 2),
        ({}, {"days": A_DAY}, 0, 2),
        ({"days": A_DAY}, {}, 0, 1),
        ({"cues": {"leaving"}}, {"cues": {"leaving", "maybe_minor"}}, 0, 1),
    ],
)
async def test_she_starts_again_if_the_prompt_would_differ(memory, guess, verdict, drift, expected):
    await memory.receive("m", guess=Reading(**dict(GUESS) | guess))
    first = memory.turn
    memory.drift = drift
    for _ in range(2):
        await memory.perceive("m", Reading(**dict(VERDICT) | verdict))

    assert tries(memory) == expected
    assert (await memory.speak(first), memory.turn.number) == (expected == 1, 1)
    await memory.reply()
    assert await relationship(memory) == BY_VERDICT


@pytest.mark.parametrize("when", ["speaking", "stored", "stored, after the reflex's stood in"])
async def test_a_late_verdict_leaves_her_words_and_sets_the_relationship(memory, when):
    await memory.receive("m", guess=GUESS)
    await memory.speak()
    if when != "speaking":
        await memory.reply()
    if "reflex" in when:
        await memory.perceive("m", GUESS)
    memory.drift = 1
    for _ in range(2):
        await memory.perceive("m", VERDICT.but(cues=frozenset(["leaving"])))
    await memory.reply()

    assert (await memory.texts(), tries(memory)) == (["hello", "Hi."], 1)
    assert await relationship(memory) == BY_VERDICT
    assert [each.reading for each in memory.reconsidered] == [VERDICT.feelings()]
    await memory.ask(Regenerate)
    assert memory.recalled.reading.source == "model"


async def test_the_reflexs_own_reading_only_ends_the_wait(memory):
    await memory.receive("m", guess=GUESS)
    await memory.perceive("m", GUESS)
    claim = await memory.ask(ClaimTurn, turn=memory.turn, speaking=True, patient=True)
    assert (claim.awaits_verdict, memory.reconsidered, tries(memory)) == (False, [], 1)


async def test_a_verdict_that_comes_first_opens_the_turn_itself(memory):
    await memory.perceive("m", VERDICT)
    await memory.receive("m", guess=GUESS)
    claim = await memory.ask(ClaimTurn, turn=memory.turn, speaking=False)
    assert (memory.recalled.reading, claim.awaits_verdict) == (VERDICT, False)


async def test_a_burst_waits_for_every_verdict_and_only_its_last_word_is_a_goodbye(memory):
    await memory.receive("a", guess=GUESS.but(cues=frozenset(["leaving", "wants_photo"])))
    await memory.receive("b", guess=GUESS)
    await memory.perceive("b", VERDICT)

    assert memory.recalled.context.cues == {"wants_photo"}
    assert (await memory.ask(ClaimTurn, turn=memory.turn, speaking=False)).awaits_verdict


async def test_a_message_that_is_answered_before_the_critic_begins_is_still_judged(memory):
    async def is_perceived(id):
        return (await memory.ask(ReadBackground, id=id, is_edit=False)).perceived

    for id in ["kept", "deleted"]:
        await memory.receive(id, id, guess=GUESS)
        await memory.reply()
    await memory.ask(DeleteMessage, id="deleted")
    assert (await is_perceived("kept"), await is_perceived("deleted")) == (False, True)

    await memory.perceive("kept", VERDICT)
    assert await is_perceived("kept")


@pytest.mark.parametrize("steps", ["message verdict", "verdict message", "message reply verdict"])
async def test_a_minor_is_stopped_and_their_words_reach_no_later_prompt(memory, steps):
    verdict = VERDICT.but(cues=frozenset(["minor"]))
    for step in steps.split():
        if step == "message":
            await memory.receive("m", "I am 15", guess=GUESS)
        elif step == "reply":
            await memory.reply()
        else:
            await memory.perceive("m", verdict, notices=[Notice(kind="minor", text="Adults only.")])

    errors = [(each.id, each.code) for each in memory.take_frames() if each.type == "error"]
    if "reply" in steps:
        assert (await memory.ask(ReadBackground, id="m", is_edit=False)).perceived
    else:
        assert errors == [("m", "minor")]
        assert not tries(memory) or not await memory.speak()
    await memory.say("later")
    assert "15" not in repr([each.text for each in memory.recalled.context.history])


async def test_a_reply_can_be_written_again_after_a_late_helpline(memory):
    await memory.receive("m", guess=GUESS)
    await memory.reply()
    verdict = VERDICT.but(cues=frozenset(["risk"]))
    await memory.perceive("m", verdict, notices=[Notice(kind="crisis", text="Call.")])
    await memory.ask(Regenerate)
    assert memory.recalled.context.in_crisis
    await memory.reply("I am here.")
    assert await memory.texts() == ["hello", "Call.", "I am here."]


async def test_an_edits_reply_comes_with_her_state_by_the_verdict(memory):
    await memory.exchange("m")
    await memory.receive("edit", "better", guess=GUESS, replaces="m")
    await memory.perceive("edit", VERDICT)
    await memory.reply()
    assert memory.bus.published(TurnStored)[-1].state.relationship == BY_VERDICT


async def test_a_late_helpline_joins_a_notice_that_the_message_already_has(memory):
    notices = [Notice(kind="crisis", text="Call."), Notice(kind="not_human", text="An AI.")]
    await memory.receive("m", guess=GUESS)
    await memory.perceive("m", GUESS, notices=notices[1:])
    await memory.perceive("m", VERDICT, notices=notices)
    assert await memory.texts() == ["hello", "An AI.", "Call."]
