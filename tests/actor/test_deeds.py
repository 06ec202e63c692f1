"""What her answer does besides speak."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openher_actor.prompts.quoting import escaped
from openher_actor.reply import deeds
from openher_actor.reply.parser import TAG, parse, preview
from openher_contracts.bus.prompt_context import Note, PromptContext, Subject
from openher_contracts.reminders import Reminder
from tests.support.system import START

PENDING = [Reminder(id=id, text=id, at=START + timedelta(days=1)) for id in "abc"]
CONTEXT = PromptContext(pending_reminders=PENDING, timezone="Europe/London")


def done(answer, is_whole=True):
    return deeds.of_reply(answer, CONTEXT, START, is_whole=is_whole)


@pytest.mark.parametrize(
    ("at", "moment"),
    [
        ("2030-05-03 09:30", "05-03 09:30+0100"),
        ("2030-5-3T6:00 pm", "05-03 18:00+0100"),
        ("2030-12-03", "12-03 09:00+0000"),
        ("2030-05-03 24:00", "05-04 00:00+0100"),
    ],
)
def test_a_time_is_the_users_own_however_it_is_written(at, moment):
    [reminder] = done(f'<text>Ok</text><remind at="{at}">call Mum</remind>').reminders
    assert f"{reminder.at:%m-%d %H:%M%z}" == moment


@pytest.mark.parametrize(
    "tag",
    [
        '<remind at="2029-05-03 09:00">call M</remind>',
        '<remind at="2030-02-31 09:00">call M</remind>',
        '<remind at="Friday">call M</remind>',
        '<remind at="2030-05-03 09:00">call M',
    ],
)
def test_a_promise_that_cannot_be_set_is_owned_up_to(tag):
    result = done(f"<text>Will do</text>{tag}", is_whole=False)
    assert (result.reminders, result.with_marks("Will do")) == ((), "Will do\n⏰❌ call M")


@pytest.mark.parametrize(
    ("answer", "cancelled"),
    [
        ("<cancel>1. dentist, 3 May</cancel>", ("a",)),
        ("<cancel>1, 3</cancel>", ("a", "c")),
        ("<cancel>1 and 2</cancel>", ("a", "b")),
        ("<cancel>9</cancel>", ()),
        ("<cancel>B</cancel>", ("b",)),
        ("<inner>Should I <cancel>1</cancel>? No.</inner><text>Which?</text>", ()),
    ],
)
def test_only_what_she_names_is_cancelled(answer, cancelled):
    assert done(answer).cancelled == cancelled


def test_a_cancellation_of_nothing_and_a_tag_with_no_words_are_both_marked():
    assert done("<text>Gone</text><cancel>9</cancel>").marks == ("⏰❓ 9",)
    assert done('<reminder at="2030-05-03 09:00">tea</reminder>').marks == (
        "⏰ tea · 2030-05-03 09:00",
    )


@pytest.mark.parametrize(
    ("text", "words", "is_said"),
    [
        ("take insulin", "Hey! How was your day?", False),
        ("take insulin", "Insulin time!", True),
        ("call Mum", "I basically slept all day.", False),
        ("go to gym", "Good morning!", False),
        ("交房租", "该交房租啦", True),
        ("交房租", "今天怎么样", False),
    ],
)
def test_a_reminder_that_she_leaves_unsaid_follows_her_words(text, words, is_said):
    context = CONTEXT.but(due_reminders=[Reminder(id="a", text=text, at=START)])
    assert deeds.of_reminding(words, context, is_trusted=True).marks == (
        () if is_said else (f"⏰ {text}",)
    )


def test_no_part_of_a_deed_reaches_her_words_while_they_stream():
    answer = '<inner>Ok</inner><text>Sure <remind at="2030-05-03">call Mum <3</remind>thing</text>'
    for end in range(len(answer)):
        assert "Sure thing".startswith(
            preview(deeds.without_deeds(answer[:end]), trust_plain=False)
        )
    assert parse(deeds.without_deeds(answer)).words == "Sure thing"


def test_a_plan_for_today_is_retired_whatever_she_writes_about():
    subjects = [
        Subject(key="today", kind="plan", note=Note("exam", START, START.date())),
        Subject(key="boat", kind="news", note=Note("boat", START)),
    ]
    context = CONTEXT.but(subjects=subjects)

    assert deeds.of_outreach("<about>3</about>Hi", context, START).raised == ("today",)
    assert deeds.of_outreach("Hi", context, START).raised == ("today", "boat")
    assert deeds.of_outreach("<about>none</about>", context, START).raised == ("today",)


@given(st.lists(st.sampled_from(["<", "</", ">", " ", "notes", "text", "time", "remind", "x"])))
def test_no_text_of_the_users_passes_as_a_tag(parts):
    text = escaped("".join(parts))
    assert not TAG.search(text)
    assert deeds.without_deeds(text) == text
