import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openher_language.dates import period_in
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.extraction import parse_answer
from openher_memory.derived.facts.skimming import skim
from tests.support.model_server import claim
from tests.support.system import START

WEDNESDAY = date(2030, 5, 1)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("the day after tomorrow", "05-03", "05-03"),
        ("it is on Friday", "05-03", "05-03"),
        ("it was on Friday", "04-26", "04-26"),
        ("next Monday", "05-06", "05-06"),
        ("this weekend", "05-04", "05-05"),
        ("last week", "04-22", "04-28"),
        ("last month", "04-01", "04-30"),
        ("in two weeks", "05-15", "05-15"),
        ("3 days ago", "04-28", "04-28"),
        ("on the 9th of June", "06-09", "06-09"),
        ("what happened in March?", "03-01", "03-31"),
        ("我下周三考试", "05-08", "05-08"),
        ("上个月", "04-01", "04-30"),
        ("三天后", "05-04", "05-04"),
        ("6月9号", "06-09", "06-09"),
    ],
)
def test_words_for_time_become_days(text, first, last):
    assert [str(day) for day in period_in(text, WEDNESDAY)] == [f"2030-{first}", f"2030-{last}"]


PIECES = "in|999|0|31|99|years|ago|feb|may|last|月|号|周|下|天|后|9999-99-99"


@given(st.lists(st.sampled_from(PIECES.split("|"))))
def test_no_wording_breaks_the_calendar(words):
    for text in (" ".join(words), "".join(words)):
        period = period_in(text, WEDNESDAY)
        assert period is None or period.first <= period.last


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Hi, I’m Alex. My exam is tomorrow!", ["Their name is Alex", "My exam is tomorrow!"]),
        ("我叫小林，我明天面试", ["Their name is 小林", "我叫小林，我明天面试"]),
        ("I'm working on a novel", ["I'm working on a novel"]),
        ("I'll see you tomorrow", []),
        ("I'm tired. Hey, I'm so done", []),
        ("I may swim if it is warm tomorrow", []),
        ("My exam was yesterday", []),
        ("I'm worried about my exam on Friday", ["I'm worried about my exam on Friday"]),
        ("I work from home every Monday", []),
        ("My exam is on Friday next week", []),
        ("我十五天后考试", []),
        ("我叫外卖。", []),
        ("My licence expires on 9999-12-31", []),
    ],
)
def test_names_and_plans_are_noticed_with_no_model(text, found):
    message = StoredMessage(seq=1, id="m", role="user", text=text, at=START)
    assert [finding.text for finding in skim(message)] == found


@pytest.mark.parametrize(
    ("said", "quote", "written", "is_theirs"),
    [
        ("My big sister moved to Graz", "moved to Graz", "They live in Graz", False),
        ("我表哥住在上海", "住在上海", "用户住在上海", False),
        ("My sister and I moved to Graz", "moved to Graz", "They live in Graz", True),
        ("My wife drove me to Graz", "to Graz", "They are in Graz", True),
        ("My sister is a vet, so proud", "sister is a vet", "They have a sister, a vet", True),
        ("My flat is in Graz", "in Graz", "They live in Graz", True),
    ],
)
def test_someone_elses_news_never_changes_who_the_user_is(said, quote, written, is_theirs):
    message = StoredMessage(seq=1, id="m", role="user", text=said, at=START)
    answer = json.dumps({"facts": [claim(written, 1, quote, kind="identity", replaces=[7])]})
    [found] = parse_answer(answer, [message]).findings

    expected = (written, "identity", (7,)) if is_theirs else (f'They said: "{said}"', "fact", ())
    assert (found.text, found.kind, found.replaces) == expected
