import pytest

from openher_actor.reply.farewell import is_plain_farewell
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from tests.support.system import START


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("ok, good night!", True),
        ("ok bye Kai", True),
        ("Long day. I’m off to bed now 😴", True),
        ("bye bye, see you tomorrow", True),
        ("好的，晚安", True),
        ("I have to go to the dentist tomorrow", False),
        ("I have to go shopping", False),
        ("My cat died. I never got to say goodbye.", False),
        ("It's so nice to see you again", False),
        ("Good night, she said, and left", False),
        ("我没来得及说再见", False),
        ("good night?", False),
    ],
)
def test_without_a_model_only_a_plain_farewell_counts(text, plain):
    context = PromptContext(unanswered=[PromptMessage(role="user", text=text, at=START)])
    assert is_plain_farewell(context, "Kai") is plain
