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


@pytest.mark.parametrize(
    ("today", "description"),
    [
        (1, ""),
        (2, "They have an exam (that is in 3 days)"),
        (5, "They have an exam (that is today)"),
        (7, "They have an exam (that was 2 days ago)"),
    ],
)
def test_a_plan_is_described_as_of_today_once_it_is_near(today, description):
    assert foresight.describe([EXAM], day(today), None) == description


@pytest.mark.parametrize(
    ("messages", "is_open"),
    [
        ([said("user", "the exam scares me", 5)], True),
        ([said("user", "I passed the exam", 6)], False),
        ([said("being", "How was the exam?", 5), said("user", "fine", 5)], False),
        ([said("being", "Ready for the exam?", 4), said("user", "yes", 5)], True),
        ([said("being", "How was the exam?", 6)], True),
    ],
)
def test_a_loop_closes_when_it_is_talked_over_after_the_event(messages, is_open):
    assert foresight.is_open(EXAM, messages, day(6), None) == is_open


def test_a_loop_that_nobody_mentions_closes_after_three_weeks():
    assert foresight.open_loops([EXAM], [], day(26), None) == [EXAM]
    assert foresight.open_loops([EXAM], [], day(27), None) == []
