from datetime import timedelta

import pytest

from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts import foresight
from openher_memory.derived.facts.fact import Fact
from tests.support.system import START


def day(number):
    return START.date() + timedelta(days=number)


def said(role, text, on_day):
    return StoredMessage(seq=1, id="m", role=role, text=text, at=START + timedelta(days=on_day))


EXAM = Fact(seq=1, id="fact-1", text="They have an exam", kind="plan", at=START, on=day(5))


PROJECT = EXAM.but(text="They are building a bird-song recorder", on=None)


@pytest.mark.parametrize(
    ("messages", "is_open"),
    [
        ([said("user", "the exam scares me", 5)], True),
        ([said("user", "I passed the exam", 6)], False),
        ([said("being", "Ready for the exam?", 5), said("user", "no", 5)], True),
        ([said("being", "How was the exam?", 5.3), said("user", "fine", 5.3)], False),
        ([said("being", "Ready for the exam?", 4), said("user", "yes", 5)], True),
        ([said("being", "How was the exam?", 6)], True),
    ],
)
def test_a_loop_closes_when_it_is_talked_over_after_the_event(messages, is_open):
    assert foresight.as_of(EXAM, messages, day(6), None).is_loop == is_open


def test_a_project_outlasts_an_answer_and_comes_up_again_after_a_rest():
    talk = [said("being", "How is the recorder?", 1), said("user", "not really", 1)]
    asked = foresight.as_of(PROJECT, talk, day(1), None)

    assert [foresight.has_rested(PROJECT, day(n), None) for n in (0, 1)] == [False, True]
    assert [foresight.has_rested(asked, day(n), None) for n in (1, 4, 5)] == [False, False, True]
    assert [foresight.as_of(asked, [], day(n), None).is_loop for n in (60, 61)] == [True, False]


def test_a_loop_that_nobody_mentions_closes_after_three_weeks():
    assert foresight.open_loops([EXAM], [], day(26), None) == [EXAM]
    assert foresight.open_loops([EXAM], [], day(27), None) == []
