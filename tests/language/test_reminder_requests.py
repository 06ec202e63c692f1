from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from openher_language.reminders import reminder_in

WEDNESDAY_NOON = datetime(2030, 5, 1, 12, tzinfo=ZoneInfo("Europe/London"))


@pytest.mark.parametrize(
    ("text", "what", "when"),
    [
        ("Remind me on Friday to call Mum", "call Mum", "Fri 09:00"),
        ("Long day. Can you remind me tomorrow at 6 to pay rent?", "pay rent", "Thu 18:00"),
        ("remind me to stretch in 20 minutes", "stretch in 20 minutes", "Wed 12:20"),
        ("please remind me at 7:30am about the bins", "the bins", "Thu 07:30"),
        ("remind me tonight to buy 2 loaves", "buy 2 loaves", "Wed 19:00"),
        ("明天下午三点半提醒我交房租", "交房租", "Thu 15:30"),
        ("Remind me in 1 minute to stretch", "stretch", "Wed 12:01"),
        ("remind me on Friday evening to pack", "pack", "Fri 19:00"),
        ("请明天早上8点提醒我吃药", "吃药", "Thu 08:00"),
        ("Remind me tomorrow to book a table for 8pm", "book a table for 8pm", "Thu 09:00"),
        ("Remind me tomorrow to call Jo at 8pm", "call Jo at 8pm", "Thu 20:00"),
        ("Remind me on Friday to call Mum 6pm", "call Mum 6pm", "Fri 18:00"),
        ("remind me tomorrow to run in the evening", "run in the evening", "Thu 19:00"),
        ("remind me tomorrow to be at 12 Mill Lane", "be at 12 Mill Lane", "Thu 09:00"),
        ("明天提醒我下午3点开会", "下午3点开会", "Thu 15:00"),
        ("半小时后提醒我关火", "关火", "Wed 12:30"),
    ],
)
def test_a_plain_request_is_read(text, what, when):
    found, at = reminder_in(text, WEDNESDAY_NOON)
    assert (found, f"{at:%a %H:%M}") == (what, when)


@pytest.mark.parametrize(
    "text",
    [
        "You didn't remind me on Friday to call Mum",
        "don't remind me about Monday",
        "remind me of what we said on Friday",
        "you remind me of my aunt on Sunday mornings",
        "remind me to breathe",
        "remind me every day at 8 to stretch",
        "remind me at 45 to retire",
        "Remind me in 1 hour and 30 minutes to eat",
        "Remind me at 3pm London time to join the call",
        "别提醒我明天考试",
        "Remind me tomorrow not to call him",
        "Remind me what I have to do tomorrow?",
        "Can you remind me about what we planned for Friday?",
        "妈妈提醒我明天带伞",
        "谢谢你提醒我明天有会",
    ],
)
def test_nothing_else_is(text):
    assert reminder_in(text, WEDNESDAY_NOON) is None
