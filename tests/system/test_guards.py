"""Her replies to goodbyes, to what only sounds like one, and to "are you human?"."""

import pytest

from tests.support.model_server import fails, judges, says
from tests.support.system import until

NO_FAREWELLS = [
    "I have to go to the dentist tomorrow",
    "My cat died. I never got to say goodbye.",
    "It's so nice to see you again",
]


@pytest.mark.parametrize("text", NO_FAREWELLS)
@pytest.mark.parametrize("judgement", [judges("en"), says("Who knows"), fails(401)])
async def test_a_false_farewell_costs_her_no_word(user, model, text, judgement):
    model.scores.append(judgement)
    model.replies.append(says("Oh? What happened?"))
    assert (await user.say(text))["text"] == "Oh? What happened?"


async def test_the_model_overrules_the_guess_both_ways(user, model):
    model.usual = lambda _: says("Good luck. Where to?")
    model.scores.extend([judges("en"), judges("en", "leaving")])
    assert (await user.say("Good night!"))["text"] == "Good luck. Where to?"
    assert (await user.say("I have to go to the dentist tomorrow"))["text"] == "Good luck."


async def test_a_reply_that_lets_them_go_costs_no_further_call(user, model):
    await user.say("good night")
    assert len(model.prompts) == 1


async def test_a_reply_that_only_pleads_is_written_again(user, model):
    model.replies.extend([says("Already? Don't go! 🥺"), says("Sleep well.")])
    async with user.connect() as socket:
        await socket.say("good night")
        frames = await until(socket, "message", role="being")

    assert [each.text for each in frames if each.type == "delta"] == [frames[-1].text]
    assert frames[-1].text == "Sleep well."
    assert "let them go" in model.newest


async def test_a_reply_that_only_claims_to_be_human_is_written_again(user, model):
    model.replies.extend([says("Yes!"), says("I'm a real person."), says("No, I'm an AI.")])
    assert (await user.say("are you human?"))["text"] == "No, I'm an AI."


async def test_a_model_that_insists_gives_an_error_and_a_retry_that_works(user, model):
    model.replies.extend(says("I'm a real person.") for _ in range(3))
    problem = (await user.post("are you human?", "m1")).json()
    assert (problem["code"], problem["retryable"]) == ("model_incomplete", True)
    assert [each["role"] for each in await user.history()] == ["user"]

    assert (await user.post("are you human?", "m1")).json()["text"] == "Hello there, you."
